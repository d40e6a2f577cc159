"""Claims made of a source's own words that still say something else: with another name, or with a "not"."""

import re
from collections.abc import Iterator, Sequence

from istok.rag.answers.check.arithmetic import is_same
from istok.rag.answers.check.framing import FRAMING_ROOTS
from istok.rag.answers.check.literals import Claim, holds_name, holds_token, read_claim
from istok.rag.answers.check.quantities import Quantity
from istok.rag.answers.passages import Passage, Statement, neighbours_of, roots

_NEGATION = re.compile(
    r"\b(?:не|нельзя|невозможно|запрещ\w+|никогда|not|cannot|never|no longer|\w+n['’]t|no|нет|без|without)\b",
    re.I,
)
# A sentence can deny in other words, and then its "not" says nothing about agreement.
_DENIES_OTHERWISE = re.compile(
    r"\b(?:не\w+|ни|отсутств\w+|отключ\w+|выключ\w+|только|лишь|кроме|избега\w+|вместо|исключ\w+|отказ\w+|отмен\w+"
    r"|un\w+|dis\w+|non\w*|im\w+|only|except|avoid\w*|instead|prohibit\w*|forbid\w*|lack\w*|fail\w*|neither|nor|rather"
    r"|optional|prevent\w*|deprecated|little|few)\b",
    re.IGNORECASE,
)
_BOUND = re.compile(
    r"\b(?P<denied>не |not? )?(?:(?P<lower>более|больше|выше|свыше|дольше|минимум"
    r"|(?:more|greater|longer) than|above|over|at least)"
    r"|менее|меньше|ниже|максимум|(?:less|fewer) than|below|under|at most)(?: чем)? $",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"//|/?\*|#|\"{3}")
_CONDITION = re.compile(r"\b(?:если|пока|при|когда|иначе|if|unless|until|when|while|otherwise)\b", re.I)
_OPPOSITES = [
    tuple(re.compile(rf"\b(?:{side})", re.IGNORECASE) for side in pair.split("/"))
    for pair in (
        "включ[еа]н|enabled/отключ[еа]н|выключен|disabled",
        "разреш[еа]|allowed|permitted/запрещ|forbidden|prohibited",
        "обязател|required|mandatory/необязател|optional",
        "доступ[ен]|available/недоступ|unavailable",
        "newest|latest/oldest|earliest",
        "larger|greater|bigger/smaller|lesser",
        "максим|maximum/миним|minimum",
        "увелич|вырос|increas/уменьш|сниз|сократ|decreas",
    )
]


def says_the_opposite(claim: Claim, supporting: Sequence[Passage]) -> bool:
    """Whether the statement that the claim repeats differs from it by a negation."""
    statements = [statement for passage in supporting for statement in passage.statements]
    # A comment in code does not repeat the route or the name that it stands over.
    said = claim.prose if all(passage.is_code for passage in supporting) else claim.text
    words = (roots(said) - FRAMING_ROOTS).difference(*(passage.label_roots for passage in supporting))
    most = max((len(words & statement.roots) for statement in statements), default=0)
    if not most or most < 0.6 * len(words):
        return False
    return all(_is_negated(claim, each) for each in statements if len(words & each.roots) == most)


def denies_anything(text: str) -> bool:
    return bool(_NEGATION.search(text) or _DENIES_OTHERWISE.search(text))


def reverses_a_bound(claim: Claim, supporting: Sequence[Passage]) -> bool:
    """Whether the claim has "over 16" where the source has only "under 16", in either language."""
    for claimed in claim.quantities:
        side = _side(claim.prose, claimed)
        given = [
            _side(each.reading, quantity)
            for passage in supporting
            for each in passage.statements
            for quantity in each.quantities
            if side and is_same(claimed, quantity)
        ]
        if given and all(each == -side for each in given):
            return True
    return False


def _side(text: str, quantity: Quantity) -> int:
    """1 for a lower bound, -1 for an upper one; 0 for neither, or where other words may turn it round."""
    before = text[: quantity.start]
    bound = _BOUND.search(before[-30:])
    if bound is None or _CONDITION.search(text) or _NEGATION.search(before[: -len(bound[0])]):
        return 0
    return (1 if bound["lower"] else -1) * (-1 if bound["denied"] else 1)


def _denied(text: str) -> Iterator[frozenset[str]]:
    """For each negation, the word or two that it denies."""
    for negation in _NEGATION.finditer(text):
        rest = re.split(r"[,;.:]", text[negation.end() :][:80])[0]
        if not re.match(
            r" (?:только|only|более|менее|больше|меньше|позднее|позже|ранее|more|less|later)\b", rest
        ):
            following = [found for word in rest.split() if (found := roots(word))]
            yield following[0] if following else roots(" ".join(text[: negation.start()].split()[-2:]))


def _is_negated(claim: Claim, statement: Statement) -> bool:
    # "No, it listens on 8080" denies the question, not the source.
    said, source = re.sub(r"^\W*(?:нет|no)[,.:]", "", claim.text, flags=re.I), statement.reading
    if statement.form == "code" and not _COMMENT.match(statement.text):
        return False
    for one, other in ((said, source), (source, said)):
        words, other_words = roots(one), roots(other)
        if not _NEGATION.search(other):
            own_words = " ".join(word for word in other.split() if not roots(word) <= words)
            if not _DENIES_OTHERWISE.search(own_words) and any(each & other_words for each in _denied(one)):
                return True
        if not _NEGATION.search(one) and not _NEGATION.search(other):
            for first, second in _OPPOSITES:
                if (
                    first.search(one)
                    and second.search(other)
                    and not second.search(one)
                    and not first.search(other)
                ):
                    return True
    return False


def swapped_name(claim: Claim, supporting: Sequence[Passage], context: Sequence[Passage]) -> str | None:
    """A name that stands where the statement which the claim repeats has another."""
    words = roots(claim.text)
    identifiers = [exact.text for exact in claim.exact if exact.kind == "identifier"]
    own = [statement for passage in supporting for statement in passage.statements]
    for name in [*claim.names, *identifiers, *_opening_name(claim.text, own)]:
        rest, at = words - roots(name) - FRAMING_ROOTS, claim.text.find(name)
        if len(rest) < 2 or at < 0:
            continue
        # Another passage contradicts the claim only if it is about something else that the claim names.
        other_names = rest & roots(" ".join(claim.names))
        fits = {
            statement: (
                len(rest & (statement.roots | passage.label_roots)),
                len(rest & statement.roots),
                _names_it(statement, name, identifiers),
            )
            for passage in context
            for statement in passage.statements
            if passage in supporting or other_names & (statement.roots | passage.label_roots)
        }
        best = max(fits, key=fits.__getitem__, default=None)
        if best is None or best.form == "code" or fits[best][2] or fits[best][0] < max(2, 0.75 * len(rest)):
            continue
        source = read_claim(best.reading, claim.language)
        others = [exact.text for exact in source.exact if exact.kind == "identifier"]
        if name not in identifiers:
            others = [*source.names, *_opening_name(best.reading, own)]
        label = context[best.span.n - 1].label_roots
        for other in others:
            place = best.reading.find(other)
            # A passage's title may supply the name, unless it has both, as the title of a comparison does.
            if (
                place < 0
                or roots(other) <= words
                or (holds_name(label, name) and not holds_name(label, other))
            ):
                continue
            around = neighbours_of(best.reading, place, place + len(other))
            if best.form == "row" or around & neighbours_of(claim.text, at, at + len(name)):
                return name
    return None


def _names_it(statement: Statement, name: str, identifiers: Sequence[str]) -> bool:
    return holds_token(statement.reading, name) if name in identifiers else holds_name(statement.roots, name)


def _opening_name(text: str, statements: Sequence[Statement]) -> list[str]:
    """The first word, whose capital proves nothing, if the source shows it to be a name: by a capital in
    mid-sentence, or by sentences built alike, as in a list of who does what."""
    first, second, *_ = [*re.findall(r"\w+", text[:80]), "", ""]
    if not first.istitle() or not roots(first) - FRAMING_ROOTS:
        return []
    openings = {tuple(re.findall(r"\w+", each.reading[:80])[:2]) for each in statements}
    is_listed = len({opening for opening in openings if opening[1:] == (second,)}) > 1 and len(second) > 3
    in_mid_sentence = any(re.search(rf"[a-zа-я,] {first}\b", each.reading) for each in statements)
    return [first] if is_listed or in_mid_sentence else []
