"""The review as text: the request that lists the claims and their chunks, and the verdicts in the reply."""

import hashlib
import re
from collections.abc import Mapping, Sequence

from istok.config.errors import Code
from istok.rag.answers.check.context import Passage, Verdict, words_of
from istok.rag.answers.check.draft import Claim
from istok.rag.answers.check.exact import Literals
from istok.rag.answers.citations import Span, whole_chunk
from istok.rag.answers.markup import printable
from istok.rag.limits import MAX_CONTEXT_CHUNKS

# One of the request's own tags, or a chat template's special token such as <|im_start|>.
_DELIMITER = re.compile(r"<(?=\s*/?\s*(?:chunks?|claims|question|think)\b|[|｜])", re.IGNORECASE)
_LINES = re.compile(r"(\d{1,4})\.(\d{1,4})(?: ?[–-] ?(?:(\d{1,4})\.)?(\d{1,4}))?")


class Review:
    """Every line of the request starts with text of our own, and every claim's id with a hash of the request.

    So a document or a draft can neither pass for a part of the request nor hold a verdict that would be read.
    """

    def __init__(
        self, question: str, claims: Mapping[int, tuple[Claim, Literals]], passages: Sequence[Passage]
    ) -> None:
        chosen = _chunks_for(list(claims.values()), passages)
        self._shown = {passage.n: passage for passage in passages if passage.n in chosen}
        self._numbers = {index: number for number, index in enumerate(claims, 1)}
        self.has_derived_names = any(literals.derived for _, literals in claims.values())
        # The reviewer's reply so far. Only a line that has ended is read.
        self.reply = ""
        material = ["<chunks>", *(line for p in self._shown.values() for line in _chunk(p)), "</chunks>"]
        material.append(f"<question>{_one_line(question)}</question>")
        listed = [_claim(*each) for each in claims.values()]
        digest = hashlib.sha256("\n".join(material + listed).encode()).digest()
        self._key = "".join("bcdfghjkmnpqrstvwxz"[byte % 19] for byte in digest[:4])
        listed = [f"{self._key}-{number}{text}" for number, text in enumerate(listed, 1)]
        task = f"Give one line for each claim, from {self._key}-1 to {self._key}-{len(listed)}."
        self.request = "\n".join([*material, "<claims>", *listed, "</claims>", task])

    def verdict(self, index: int) -> Verdict | None:
        """By the claim's index in the draft. None until the reviewer has given one."""
        name = rf"^(?:[^\w\n]|\d)*{self._key}-{self._numbers[index]}"
        found = re.search(
            rf"(?im){name}[^\w\n]+(supported|unsupported|contradicted|neutral)\b(.*)\n", self.reply
        )
        if not found:
            return None
        word, rest = found[1].lower(), found[2]
        if word == "neutral":
            return Verdict()
        if word != "supported":
            return Verdict(reason=Code.CONTRADICTED() if word == "contradicted" else Code.NOT_SUPPORTED())
        spans: list[Span] = []
        labels: list[Span] = []
        # A remark after the lines may well hold a number such as 3.10.
        for n, first, other, last in _LINES.findall(re.split(r"[^\W\d]", re.sub(r"^\D*", "", rest))[0]):
            passage, start, end = self._shown.get(int(n)), int(first), int(last or first)
            if not passage or other not in ("", n) or not start <= end <= len(passage.lines):
                return Verdict(reason=Code.NO_SUCH_LINES())
            spans += passage.lines[max(start - 1, 0) : end]
            labels += [whole_chunk(passage.n, passage.hit)] * (start == 0)
        spans += [label for label in labels if all(span.n != label.n for span in spans)]
        return Verdict(tuple(spans)) if spans else Verdict(reason=Code.NO_SUCH_LINES())


def _chunks_for(claims: Sequence[tuple[Claim, Literals]], passages: Sequence[Passage]) -> list[int]:
    """The cited chunks first, then those that hold a claim's names or suit a claim with no marker.

    No encoder has a say, since its figures vary with the processor and the request must not.
    """
    known = {passage.n for passage in passages}
    cited = [n for claim, _ in claims for n in claim.cited if n in known]
    wanted = cited.copy()
    for claim, literals in claims:
        wanted += [each[0] for each in literals.holders.values() if each and not set(each) & set(wanted)]
        if not cited or not (claim.is_title or set(claim.cited or claim.nearby) & set(cited)):
            words = words_of(claim.text)
            best = max(passages, key=lambda passage: len(words & passage.words))
            wanted += [best.n] if words & best.words else []
    wanted += [] if cited else [passage.n for passage in passages]
    return list(dict.fromkeys(wanted))[:MAX_CONTEXT_CHUNKS]


def _chunk(passage: Passage) -> list[str]:
    labels = "; ".join(f"{name}: {value}" for name, value in passage.labels.items())
    lines = [labels, *map(passage.text_of, passage.lines)]
    return ["<chunk>", *(f"{passage.n}.{at}| {_one_line(line)}" for at, line in enumerate(lines)), "</chunk>"]


def _claim(claim: Claim, literals: Literals) -> str:
    form = {"header": "table header", "row": "table row"}.get(claim.form, claim.form)
    place = f", list item {'/'.join(mark for _, mark in claim.items)}" if claim.items else ""
    markers = "".join(f"[{n}]" for n in claim.cited)
    lines = "\n    | ".join(map(_one_line, claim.text.split("\n")))
    derived = "".join(f", composed {_one_line(name)}" for name in literals.derived)
    return f" ({form}{place}{', cites ' * bool(markers)}{markers}{derived}): {lines}"


def _one_line(text: str) -> str:
    return _DELIMITER.sub("&lt;", printable(text).replace("\n", " "))
