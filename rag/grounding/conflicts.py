"""Claims made of a source's own words that still say something else: another row's value, another name, a "not"."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from istok.rag.grounding.arithmetic import is_same
from istok.rag.grounding.framing import FRAMING_ROOTS
from istok.rag.grounding.literals import Claim, holds_name, holds_token, read_claim
from istok.rag.grounding.passages import Passage, Statement, folded, roots
from istok.rag.grounding.quantities import Quantity, quantities

_CLAUSE_END = re.compile(r"[,;] |,? (?:а|и|но|тогда как|and|but|while|whereas|or|или) | \(|\) ")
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
_OPPOSITES = [
    tuple(re.compile(rf"\b(?:{side})", re.IGNORECASE) for side in pair.split("/"))
    for pair in (
        "включ[еа]н|enabled/отключ[еа]н|выключен|disabled",
        "разреш[еа]|allowed|permitted/запрещ|forbidden|prohibited",
        "обязател|required|mandatory/необязател|optional",
        "доступ[ен]|available/недоступ|unavailable",
        "максим|maximum/миним|minimum",
        "увелич|вырос|increas/уменьш|сниз|сократ|decreas",
    )
]


@dataclass(frozen=True, slots=True)
class _Setting:
    """A number in a source and the words that say what it is the value of."""

    quantity: Quantity
    statement: Statement
    words: frozenset[str]
    neighbours: frozenset[str]


def conflict(claim: Claim, supporting: Sequence[Passage], context: Sequence[Passage]) -> str | None:
    """The reason why the passages say otherwise, if code can see one."""
    for quantity in claim.quantities:
        if _is_misplaced(quantity, claim, supporting, context):
            return f"the sources give {quantity.text.strip()} for something else"
    statements = [statement for passage in supporting for statement in passage.statements]
    words = roots(claim.text) - FRAMING_ROOTS
    if not statements or not words:
        return None
    most = max(len(words & statement.roots) for statement in statements)
    closest = [statement for statement in statements if len(words & statement.roots) == most]
    labels = frozenset().union(*(passage.label_roots for passage in supporting))
    if most >= 2 and most >= 0.6 * len(words - labels) and all(_is_negated(claim, each) for each in closest):
        return "the source says the opposite"
    if swapped := _swapped_name(claim, statements, labels):
        return f"the source says this of another name than {swapped}"
    return None


def _around(text: str, start: int, end: int) -> frozenset[str]:
    """The words on either side of a stretch of text, each marked with its side."""
    before = [each for word in re.findall(r"\w+", text[max(0, start - 40) : start]) if (each := roots(word))]
    after = [
        each
        for word in re.findall(r"\w+", re.split(r"[,;.]", text[end : end + 40])[0])
        if (each := roots(word))
    ]
    return frozenset(
        [*(f"{w}<" for each in before[-1:] for w in each), *(f">{w}" for each in after[:1] for w in each)]
    )


def _clause_words(text: str, quantity: Quantity, all_of: Sequence[Quantity]) -> frozenset[str]:
    """The words that go with one number of a sentence: from the end of the clause of the number before it."""
    earlier = [other.end for other in all_of if other.end <= quantity.start]
    later = [other.start for other in all_of if other.start >= quantity.end]
    start, end = 0, len(text)
    for previous_end in reversed(earlier):
        if cut := _CLAUSE_END.search(text, previous_end, quantity.start):
            start = cut.end()
            break
    if later and (cut := _CLAUSE_END.search(text, quantity.end, later[-1])):
        end = cut.start()
    return roots(text[start:end])


@lru_cache(maxsize=2000)
def _settings(statement: Statement) -> list[_Setting]:
    if statement.form == "row":
        labels = roots(" ".join(value for _, value in statement.fields if not re.match(r"\W*\d", value)))
        return [
            _Setting(quantity, statement, labels | roots(folded(f"{name} {value}")), frozenset(["|"]))
            for name, value in statement.fields
            for quantity in quantities(folded(value))
            if not quantity.figurative
        ]
    text = statement.reading
    stated = [quantity for quantity in statement.quantities if not quantity.figurative]
    if statement.form == "code":
        is_assignment = re.fullmatch(
            r"[\w.\"' -]+(?::[^=]+)?[=:] ?[\"']?[\d._]+\w*[\"']?[,;]?(?: *(?:#|//).*)?", text
        )
        return [
            _Setting(each, statement, statement.roots, frozenset(["="])) for each in stated if is_assignment
        ]
    return [
        _Setting(each, statement, _clause_words(text, each, stated), _around(text, each.start, each.end))
        for each in stated
    ]


def _is_misplaced(
    claimed: Quantity, claim: Claim, supporting: Sequence[Passage], context: Sequence[Passage]
) -> bool:
    stated = [each for each in quantities(claim.text) if not each.figurative]
    place = next((each for each in stated if each.keys == claimed.keys), None)
    if place is None:
        return False
    words = _clause_words(claim.text, place, stated) | roots(claim.subject)
    neighbours = _around(claim.text, place.start, place.end)
    names = roots(" ".join([*claim.names, *(exact.text for exact in claim.exact), claim.subject]))
    holders = [
        (passage, setting)
        for passage in supporting
        for statement in passage.statements
        for setting in _settings(statement)
        if is_same(claimed, setting.quantity)
    ]
    in_code = any(is_same(claimed, each) for p in supporting if p.is_code for each in p.quantities)
    if not holders or (in_code and not any(passage.is_code for passage, _ in holders)):
        return False

    def weight(found: frozenset[str]) -> int:
        return len(found) + len(found & names)

    def outweighs(passage: Passage, rival: _Setting, home: Passage, holder: _Setting) -> bool:
        # A subject is often named once, so what another passage says must be news to this one.
        known = holder.words | (home.label_roots if home is passage else home.roots)
        gain = weight((words & (rival.words | passage.label_roots)) - known - FRAMING_ROOTS)
        loss = weight((words & holder.words) - rival.words - passage.label_roots - FRAMING_ROOTS)
        same_unit = claimed.measure is not None and claimed.measure == rival.quantity.measure
        is_parallel = rival.neighbours & (holder.neighbours | neighbours) or same_unit
        return gain > loss and bool(is_parallel) if loss else gain >= (1 if is_parallel else 3)

    for passage in context:
        for rival in (setting for statement in passage.statements for setting in _settings(statement)):
            if not _is_alternative(claimed, rival.quantity):
                continue
            # In "from 10 to 20" or "5 of 7" the other number is no rival: the claim has it, in this very clause.
            if any(
                is_same(each, rival.quantity) and _clause_words(claim.text, each, stated) <= words
                for each in stated
            ):
                continue
            if all(outweighs(passage, rival, home, holder) for home, holder in holders):
                return True
    return False


def _is_alternative(claimed: Quantity, other: Quantity) -> bool:
    """Whether `other` is a different value of the same kind: a date for a date, a size for a size."""

    def kind(quantity: Quantity) -> str:
        return "" if quantity.amount is not None else re.sub(r"[\d.:-]", "", min(quantity.keys))

    units_differ = claimed.measure and other.measure and claimed.measure.dimension != other.measure.dimension
    return not is_same(claimed, other) and not units_differ and kind(claimed) == kind(other)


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
    if statement.form == "code":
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


def _swapped_name(claim: Claim, statements: Sequence[Statement], labels: frozenset[str]) -> str | None:
    """A name that stands where the statement which the claim repeats has another."""
    words = roots(claim.text)
    identifiers = [exact.text for exact in claim.exact if exact.kind == "identifier"]
    for name in [*claim.names, *identifiers, *_opening_name(claim.text, statements)]:
        rest, at = words - roots(name) - FRAMING_ROOTS, claim.text.find(name)
        if len(rest) < 2 or at < 0 or holds_name(labels, name):
            continue
        holders = {
            each
            for each in statements
            if (holds_token(each.reading, name) if name in identifiers else holds_name(each.roots, name))
        }
        best = max(statements, key=lambda statement: (len(rest & statement.roots), statement in holders))
        if best in holders or best.form == "code" or len(rest & best.roots) < max(2, 0.75 * len(rest)):
            continue
        source = read_claim(best.reading, claim.language)
        others = [exact.text for exact in source.exact]
        if name not in identifiers:
            others = [*source.names, *_opening_name(best.reading, statements)]
        neighbours = _around(claim.text, at, at + len(name))
        for other in others:
            place = best.reading.find(other)
            in_its_place = best.form == "row" or neighbours & _around(best.reading, place, place + len(other))
            if place >= 0 and in_its_place and not roots(other) <= words:
                return name
    return None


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
