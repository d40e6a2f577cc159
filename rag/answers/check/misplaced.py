"""A number that the source does hold, but for something else: another row, setting or sentence."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from istok.rag.answers.check.arithmetic import is_same
from istok.rag.answers.check.framing import FRAMING_ROOTS
from istok.rag.answers.check.literals import Claim, without_quantities
from istok.rag.answers.check.quantities import Quantity, in_column, quantities
from istok.rag.answers.check.topics import shares_language
from istok.rag.answers.passages import LEANS_BACK, Passage, Statement, neighbours_of, roots
from istok.rag.text.terms import folded

_CLAUSE_END = re.compile(r"[,;] |,? (?:а|и|но|или|тогда как|против|and|but|or|while|whereas|versus) | \(|\) ")
_ASSIGNMENT = re.compile(r"[\w.\"' -]+(?::[^=]+)?[=:] ?[\"']?[\d._]+\w*[\"']?[,;]?(?: *(?:#|//).*)?")
_NUMBERED_NAME = re.compile(r"[\w,:] ([A-ZА-Я][^\W\d]+ )$")
# Without a like place in the sentence, a rival must share this much more with the claim.
_CLEAR_LEAD = 3


@dataclass(frozen=True, slots=True)
class _Value:
    """A number and the words that say what it is the value of."""

    quantity: Quantity
    words: frozenset[str]
    neighbours: frozenset[str]


class Values:
    """Every number of the passages, with what it belongs to."""

    def __init__(self, passages: Sequence[Passage]) -> None:
        self._statements: list[tuple[Passage, list[_Value]]] = []
        for passage in passages:
            subject: frozenset[str] = frozenset()
            for statement in passage.statements:
                if not LEANS_BACK.match(statement.reading):
                    subject = roots(statement.reading.partition(" ")[0])
                self._statements.append((passage, _of_statement(statement, subject)))
        self._values = [(passage, value) for passage, values in self._statements for value in values]

    def misplaced(self, claim: Claim, supporting: Sequence[Passage]) -> Quantity | None:
        """A number of the claim, if another value of its kind fits the claim's words better."""
        stated = _of_sentence(claim.text)
        if changed := self._changed_in_a_series([value.quantity for value in stated], supporting):
            return changed
        for value in stated:
            if _renumbers_a_name(claim.text, value.quantity, supporting):
                return value.quantity
            if not any(value.quantity.keys == quantity.keys for quantity in claim.quantities):
                continue
            holders = [
                (p, v) for p, v in self._values if p in supporting and is_same(value.quantity, v.quantity)
            ]
            # Code says what a number is for over many lines, so only its plain assignments are compared.
            in_code = any(is_same(value.quantity, q) for p in supporting if p.is_code for q in p.quantities)
            if not holders or (in_code and not any(passage.is_code for passage, _ in holders)):
                continue
            # In "from 10 to 20" the other number is no rival: the claim has it, in this very clause.
            beside = [other.quantity for other in stated if other.words <= value.words]
            for rival in self._values:
                other = rival[1].quantity
                is_rival = _is_of_one_kind(value.quantity, other) and not any(
                    is_same(q, other) for q in beside
                )
                if is_rival and all(_fits_better(claim, value, rival, holder) for holder in holders):
                    return value.quantity
        return None

    def _changed_in_a_series(
        self, claimed: Sequence[Quantity], supporting: Sequence[Passage]
    ) -> Quantity | None:
        """The one number that differs where a claim repeats the numbers of a sentence or row."""
        changed = None
        for passage, values in self._statements if len(claimed) >= 3 else ():
            given = [value.quantity for value in values]
            if passage in supporting and len(given) == len(claimed):
                differing = [pair for pair in zip(claimed, given, strict=True) if not is_same(*pair)]
                if not differing:
                    return None
                is_held = any(is_same(differing[0][0], each) for p in supporting for each in p.quantities)
                if len(differing) == 1 and is_held and _is_of_one_kind(*differing[0]):
                    changed = differing[0][0]
        return changed


def _renumbers_a_name(text: str, claimed: Quantity, supporting: Sequence[Passage]) -> bool:
    """The number in "PostgreSQL 16" is part of a name, and a 16 elsewhere does not vouch for it."""
    name = _NUMBERED_NAME.search(text[: claimed.start][-40:])
    if name is None or claimed.measure or not claimed.text[:1].isdigit():
        return False
    given = [
        (quantity, statement.reading[: quantity.start].endswith(name[1]))
        for passage in supporting
        for statement in passage.statements
        if name[1].strip() in statement.reading
        for quantity in statement.quantities
    ]
    numbers = [quantity for quantity, follows in given if follows and not quantity.measure]
    is_listed = any(is_same(claimed, each) and each.text[:1].isdigit() for each, _ in given)
    return bool(numbers) and not is_listed


def _fits_better(
    claim: Claim, claimed: _Value, rival: tuple[Passage, _Value], holder: tuple[Passage, _Value]
) -> bool:
    (passage, other), (home, own) = rival, holder
    words = claimed.words | roots(claim.subject)
    names = roots(" ".join([*claim.names, *(exact.text for exact in claim.exact), claim.subject]))
    is_row = "|" in other.neighbours
    loss = (words & own.words) - other.words - passage.label_roots
    # A subject is often named once, so what another passage says must be news to this one.
    known = home.roots if home is not passage else own.words | (home.label_roots if loss else frozenset())
    gain = (words & (other.words | (passage.label_roots if home is not passage else frozenset()))) - known
    # Words shared with a stranger prove nothing against a source in another language; only names do.
    if home is not passage and not shares_language(claim, [home]):
        gain &= names
    # Words that neither has may be the claim's way of saying what the holder says.
    doubt = 0 if is_row else min(2, len(words - home.roots - passage.roots - FRAMING_ROOTS)) / 2
    lead = len(gain) + len(gain & names) - len(loss) - len(loss & names) - doubt
    same_unit = claimed.quantity.measure is not None and claimed.quantity.measure == other.quantity.measure
    # A bare 5 is poor support for "5 TB" beside a value that is in terabytes.
    # A table's cell is bare as a rule, since its column names the unit.
    lead += same_unit and own.quantity.measure is None and (home is passage or "|" not in own.neighbours)
    leading = {word for word in claimed.neighbours if word.startswith("before")}
    if own.words == other.words and leading & other.neighbours and not claimed.neighbours & own.neighbours:
        return True
    if same_unit or other.neighbours & (own.neighbours | claimed.neighbours):
        return lead > 0
    return not loss and lead >= _CLEAR_LEAD


def _is_of_one_kind(claimed: Quantity, other: Quantity) -> bool:
    """A date for a date, a size for a size."""

    def kind(quantity: Quantity) -> str:
        return "" if quantity.amount is not None else re.sub(r"[\d.:-]", "", min(quantity.keys))

    units_differ = claimed.measure and other.measure and claimed.measure.dimension != other.measure.dimension
    return not units_differ and kind(claimed) == kind(other)


def _of_statement(statement: Statement, subject: frozenset[str]) -> list[_Value]:
    if statement.form == "row":
        labels = roots(" ".join(value for _, value in statement.fields if not re.match(r"\W*\d", value)))
        return [
            _Value(
                in_column(value.quantity, folded(name)),
                labels | roots(folded(name)) | value.words,
                frozenset("|"),
            )
            for name, cell in statement.fields
            for value in _of_sentence(folded(cell))
        ]
    if statement.form != "code":
        return _of_sentence(statement.reading, subject)
    if len(statement.reading) < 200 and _ASSIGNMENT.fullmatch(statement.reading):
        return [
            _Value(each.quantity, statement.roots, frozenset("=")) for each in _of_sentence(statement.reading)
        ]
    return []


def _of_sentence(text: str, subject: frozenset[str] = frozenset()) -> list[_Value]:
    """A number's words run from the clause break after the number before it to the one before the next."""
    stated = [quantity for quantity in quantities(text) if not quantity.figurative]
    cuts = [0]
    for before, after in pairwise(stated):
        if before.end < after.start and (cut := _CLAUSE_END.search(text, before.end, after.start)):
            cuts.append(cut.start())
    values = []
    for start, end in pairwise([*cuts, len(text)]):
        words = roots(without_quantities(text[start:end]))
        words |= subject if LEANS_BACK.match(text[start:end].lstrip(",; ")) else frozenset()
        inside = (quantity for quantity in stated if start <= quantity.start < end)
        values += [_Value(each, words, neighbours_of(text, each.start, each.end)) for each in inside]
    return values
