"""Numbers that are not in the sources but follow from them: conversions, sums, differences and counts."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, permutations

from istok.rag.grounding.components import definitions
from istok.rag.grounding.literals import Claim
from istok.rag.grounding.markup import LIST_MARK
from istok.rag.grounding.passages import Passage, Statement, roots
from istok.rag.grounding.quantities import Quantity, same_measure
from istok.rag.grounding.routes import routes_in

_SUM = re.compile(r"всего|итого|сумм|вместе|общ[иае]|совокупн|total|together|combined|sum\b|overall|\+", re.I)
_DIFFERENCE = re.compile(
    r"разниц|больше|меньше|дороже|дешевле|дольше|выше|ниже|быстрее|раньше|позже|оста[ленв]|вырос|сниз|увелич|уменьш"
    r"|сократ|эконом|спустя|differ|more|less|fewer|cheaper|longer|higher|lower|later|earlier|remain|left|sav|[ ][-−] ",
    re.IGNORECASE,
)
_PRODUCT = re.compile(r"[×*=]|\b(?:за|по|for|per|each)\b|кажд|то есть|обойд|состав|всего|итого|total", re.I)
_MOST_OPERANDS = 8
_ROUTE_NOUNS = roots(
    "эндпоинт эндпойнт маршрут интерфейс метод операция ручка точка endpoint route interface operation"
)
_DEFINITION_NOUNS = roots("функция метод класс интерфейс function method class interface")
_FILE_NOUNS = roots("файл документ источник модуль file document source module")


def is_same(claimed: Quantity, given: Quantity) -> bool:
    if claimed.measure and given.measure:
        return same_measure(claimed, given)
    return bool(claimed.keys & (given.keys | given.implies))


def is_converted(claimed: Quantity, given: Quantity) -> bool:
    """Whether a bare number in code, in the seconds, milliseconds or bytes usual there, is the claimed one."""
    if not claimed.measure or given.measure or claimed.amount is None or not given.amount:
        return False
    scales = {"time": (1, 1000), "size": (1,), "share": (1,)}.get(claimed.measure.dimension, ())
    return any(
        claimed.amount * size * scale == given.amount for size in claimed.measure.sizes for scale in scales
    )


def computed_from(
    claimed: Quantity, claim: Claim, verified: Sequence[Quantity], statements: Sequence[Statement]
) -> list[Statement] | None:
    """The statements whose values give `claimed` by the operation that the claim's words name.

    Any number can be had from enough others, so the operands are the claim's own `verified` numbers and those
    of the few `statements` that it is about.
    """
    if claimed.amount is None:
        return None
    operands: list[tuple[Quantity, Statement | None]] = [(quantity, None) for quantity in verified]
    operands += [
        (quantity, statement)
        for statement in statements
        for quantity in statement.quantities
        if not any(is_same(quantity, other) for other in verified) and not quantity.figurative
    ]
    usable = [(quantity, statement) for quantity, statement in operands if quantity.amount][:_MOST_OPERANDS]
    for chosen in _choices(usable):
        if _gives(claimed, [quantity for quantity, _ in chosen], claim.prose):
            return [statement for _, statement in chosen if statement]
    return None


def _choices(
    operands: Sequence[tuple[Quantity, Statement | None]],
) -> Iterator[Sequence[tuple[Quantity, Statement | None]]]:
    yield from combinations(operands, 2)
    # A longer sum takes the claim's own numbers or all those of one unit, never a pick of them.
    yield [operand for operand in operands if operand[1] is None]
    for measure in {quantity.measure for quantity, _ in operands}:
        yield [operand for operand in operands if operand[0].measure == measure]


def _gives(claimed: Quantity, operands: Sequence[Quantity], words: str) -> bool:
    if len(operands) < 2:
        return False
    target = _in_base_unit(claimed, operands)
    values = [_in_base_unit(operand, [claimed, *operands]) for operand in operands]
    dimensions = {quantity.measure.dimension for quantity in operands if quantity.measure}
    alike = len(dimensions | ({claimed.measure.dimension} if claimed.measure else set())) <= 1
    if alike and _SUM.search(words) and sum(values) == target:
        return True
    if len(operands) > 2:
        return False
    is_ratio = re.match(r" ?(?:раз|times|x\b)", words[claimed.end :]) or re.match(
        "вдвое|втрое|вчетв|twice", claimed.text
    )
    is_share = claimed.measure is not None and claimed.measure.dimension == "share"
    for (one, first), (other, second) in permutations(zip(values, operands, strict=True)):
        if is_ratio or (is_share and not alike) or (is_share and not dimensions):
            shares = [one / other] if is_ratio else [100 * one / other, 100 * abs(one - other) / other]
            if len(dimensions) <= 1 and any(_rounds_to(share, claimed) for share in shares):
                return True
        elif alike and _DIFFERENCE.search(words) and one - other == target:
            return True
        elif _PRODUCT.search(words) and (first.measure == claimed.measure or not first.measure):
            factor = other if second.measure and second.measure.dimension == "share" else second.amount
            amounts = (first.amount or 0) * (factor or 0), (first.amount or 0) * (1 - (factor or 0))
            if claimed.amount in amounts and (second.measure != first.measure or not first.measure):
                return True
    return False


def _in_base_unit(quantity: Quantity, others: Sequence[Quantity]) -> Fraction:
    # A number with no unit, as in a table's cell, is in the unit of those beside it.
    measure = quantity.measure or next((other.measure for other in others if other.measure), None)
    if measure and not quantity.measure and measure.dimension == "share":
        measure = None
    return (quantity.amount or Fraction(0)) * (measure.sizes[-1] if measure else 1)


def _rounds_to(value: Fraction, claimed: Quantity) -> bool:
    decimals = max(len(key.partition(".")[2]) for key in claimed.keys)
    is_coarse = not decimals and not claimed.measure
    return value == claimed.amount if is_coarse else round(value, decimals) == claimed.amount


def counted_noun(quantity: Quantity, text: str) -> frozenset[str]:
    return roots(" ".join(re.split(r"[,.;:()]", text[quantity.end :][:60])[0].split()[:2]))


def is_count(claimed: Quantity, claim: Claim, passages: Sequence[Passage]) -> bool:
    """Whether the passages, or the claim itself, list that many things."""
    noun = counted_noun(claimed, claim.prose)
    if claimed.measure or claimed.amount is None or not noun:
        return False
    for statement in (statement for passage in passages for statement in passage.statements):
        stated = (each for each in statement.quantities if each.amount and not each.figurative)
        if statement.form == "sentence" and any(
            noun & counted_noun(each, statement.reading) for each in stated
        ):
            return False
    own = re.split(r"[:(—]", claim.prose[claimed.end :], maxsplit=1)[1:]
    return claimed.amount in {*map(_enumerated, own), *_counts(noun, passages)} - {0, 1}


def _counts(noun: frozenset[str], passages: Sequence[Passage]) -> Iterator[int]:
    documents = {passage.hit.document for passage in passages}
    if noun & _FILE_NOUNS:
        yield len(documents)
        yield len({passage.hit.document for passage in passages if routes_in(passage.text)})
    for group in [passages, *([p for p in passages if p.hit.document == document] for document in documents)]:
        if noun & _ROUTE_NOUNS:
            yield len(
                {(p.hit.document, route.methods, route.path) for p in group for route in routes_in(p.text)}
            )
        if noun & _DEFINITION_NOUNS:
            yield sum(len(definitions(passage.hit.chunk.text)) for passage in group if passage.is_code)
        statements = [statement for passage in group for statement in passage.statements]
        is_about = any(noun & passage.roots for passage in group)
        if is_about or noun & roots("шаг этап пункт действие step stage item"):
            yield sum(each.form == "sentence" and bool(LIST_MARK.match(each.text)) for each in statements)
            yield sum(each.form == "row" for each in statements)
        yield from (_enumerated(each.reading.rpartition(":")[2]) for each in statements if noun & each.roots)


def _enumerated(text: str) -> int:
    return len(
        [item for item in re.split(r",? (?:и|или|and|or) |[,;] ", re.sub(r"\([^()]*\)", "", text)) if item]
    )
