"""Numbers that are not in the sources but follow from them: conversions, sums, differences and counts."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, permutations

from istok.rag.answers.check.literals import Claim
from istok.rag.answers.check.quantities import Quantity, same_measure
from istok.rag.answers.markup import LIST_MARK
from istok.rag.answers.passages import Passage, Statement, roots
from istok.rag.answers.quoting.components import definitions
from istok.rag.routes import routes_in

_SUM = re.compile(
    r"\b(?:всего|итого|сумм|вместе|общ[иае]|совокупн|total|together|combined|sum\b|overall)|\+", re.IGNORECASE
)
_DIFFERENCE = re.compile(
    r"\b(?:разниц|оста[ленв]|эконом|сэконом|спустя|differen|remain|left|sav[ei])|[-−][^=]+="
    r"|^(?=.*\b(?:на|by) \S)(?=.*(?:ше|же|ле|ее)\b"
    r"|.*\b(?:вырос|сниз|увелич|уменьш|сократ|increas|decreas|gr[eo]w))"
    r"|(?<!no )(?<!not )\b(?:more|less|fewer|\w+er)\b(?! than \d)(?:.*\bthan\b|\W*$)",
    re.IGNORECASE,
)
_PRODUCT = re.compile(r"[×*=]|\b(?:за|по|for|per|each)\b|кажд|то есть|обойд|состав|всего|итого|total", re.I)
_MOST_OPERANDS = 8
_ROUTE_NOUNS = roots(
    "эндпоинт эндпойнт маршрут интерфейс метод операция ручка точка endpoint route interface operation"
)
_DEFINITION_NOUNS = roots("функция метод класс интерфейс function method class interface")
_STEP_NOUNS = roots("шаг этап пункт действие вариант step stage item option")
_FILE_NOUNS = roots("файл документ источник модуль file document source module")


def is_same(claimed: Quantity, given: Quantity) -> bool:
    if claimed.measure and given.measure:
        return same_measure(claimed, given)
    return bool(claimed.keys & (given.keys | given.implies))


def is_converted(claimed: Quantity, given: Quantity) -> bool:
    """Whether a bare number in code, read as seconds, milliseconds or bytes, is the claimed one."""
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
    of the few `statements` that it is about, best first.
    """
    own = [quantity for quantity in verified if quantity.amount][:_MOST_OPERANDS]
    if claimed.amount is None:
        return None
    start = max((other.end for other in claim.quantities if other.end <= claimed.start), default=0)
    end = min(
        (other.start for other in claim.quantities if other.start >= claimed.end), default=len(claim.prose)
    )
    # What follows "of" is the whole, as in "20% of the total", and names no operation.
    end = claimed.end + len(re.split("[,;(]| (?:of|от) ", claim.prose[claimed.end : end])[0])
    # In "45 in all: 8, 22 and 15", the words of a sum belong to the greatest number.
    is_a_part = any(
        _may_give(other, claimed) and _in_base_unit(other, [claimed]) > _in_base_unit(claimed, [other])
        for other in own
    )
    words = claim.prose
    if is_a_part and not _SUM.search(words[start:end]) and "=" not in words:
        words = _SUM.sub("", words)
    if any(_gives(claimed, chosen, words, is_shown=True) for chosen in _choices(own)):
        return []
    unsaid = {
        quantity: statement
        for statement in statements
        for quantity in statement.quantities
        if quantity.amount and not quantity.figurative and not any(is_same(quantity, other) for other in own)
        if _may_give(quantity, claimed)
    }
    # Where the closest statement has a value of the claimed kind, the claim has changed it or else uses it.
    stated = {
        q for q, statement in unsaid.items() if statement is statements[0] and q.measure == claimed.measure
    }
    for chosen in _choices([*own, *unsaid][:_MOST_OPERANDS]):
        uses_stated = not stated or not claimed.measure or stated & set(chosen)
        if uses_stated and _gives(claimed, chosen, claim.prose[start:end], is_shown=False):
            return [unsaid[quantity] for quantity in chosen if quantity in unsaid]
    return None


def _may_give(operand: Quantity, result: Quantity) -> bool:
    if not operand.measure or not result.measure:
        return True
    return result.measure.dimension in (operand.measure.dimension, "share")


def _choices(operands: Sequence[Quantity]) -> Iterator[Sequence[Quantity]]:
    yield from combinations(operands, 2)
    # A longer sum takes all the numbers, or all those of one unit, never a pick of them.
    yield operands
    for measure in dict.fromkeys(quantity.measure for quantity in operands):
        yield [quantity for quantity in operands if quantity.measure == measure]


def _gives(claimed: Quantity, operands: Sequence[Quantity], words: str, *, is_shown: bool) -> bool:
    """`is_shown`: the operands stand in the claim, where the reader can check the working."""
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
    is_ratio = bool(
        re.search(rf"{re.escape(claimed.text)}(?:(?<=вдвое|втрое|twice)| ?(?:раз|times|x\b))", words)
    )
    is_share = (
        claimed.measure is not None and claimed.measure.dimension == "share" and "share" not in dimensions
    )
    for (one, first), (other, second) in permutations(zip(values, operands, strict=True)):
        if is_ratio or is_share:
            ratios = [one / other] if is_ratio else [100 * one / other, 100 * abs(one - other) / other]
            is_like = first.measure == second.measure or (is_shown and len(dimensions) <= 1)
            if is_like and any(_rounds_to(ratio, claimed) for ratio in ratios):
                return True
            continue
        if alike and _DIFFERENCE.search(words) and one - other == target:
            return True
        if is_shown and _PRODUCT.search(words) and _is_product(claimed, first, second):
            return True
    return False


def _is_product(claimed: Quantity, value: Quantity, factor: Quantity) -> bool:
    if not value.amount or not factor.amount or value.measure not in (claimed.measure, None):
        return False
    if factor.measure and factor.measure.dimension == "share":
        return claimed.amount in (
            value.amount * factor.amount / 100,
            value.amount * (1 - factor.amount / 100),
        )
    return claimed.amount == value.amount * factor.amount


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


def counted_in(
    claimed: Quantity, claim: Claim, passages: Sequence[Passage], context: Sequence[Passage]
) -> Sequence[Passage]:
    """The passages that list that many things, if any do, or if the claim itself does."""
    noun = counted_noun(claimed, claim.prose)
    if claimed.measure or claimed.amount is None or claimed.amount < 2 or not noun:
        return ()
    for statement in (statement for passage in passages for statement in passage.statements):
        stated = (each for each in statement.quantities if each.amount and not each.figurative)
        if statement.form == "sentence" and any(
            noun & counted_noun(each, statement.reading) for each in stated
        ):
            return ()
    for group, counts in _counts(noun, passages, context):
        if sum(counts) == claimed.amount:
            return [passage for passage, count in zip(group, counts, strict=True) if count]
    own_list = re.split(r"[:(—]", claim.prose[claimed.end :], maxsplit=1)[1:]
    return passages if own_list and _enumerated(own_list[0]) == claimed.amount else ()


def _counts(
    noun: frozenset[str], passages: Sequence[Passage], context: Sequence[Passage]
) -> Iterator[tuple[Sequence[Passage], list[int]]]:
    """Each way to count the noun: some passages, and how many of the things each holds."""
    # A file is counted as a whole: how it was cut into chunks means nothing to the reader.
    documents = dict.fromkeys(passage.hit.document for passage in passages)
    files = [[passage for passage in context if passage.hit.document == document] for document in documents]
    # The context may hold another service's routes too, and those are in another folder.
    folders = {_top_folder(passage) for passage in passages}
    nearby = [p for p in context if noun & _FILE_NOUNS or _top_folder(p) in folders]
    with_code = [passage for passage in nearby if passage.is_code]
    for group in [*files, [passage for file in files for passage in file], with_code, nearby]:
        if noun & _FILE_NOUNS:
            last = {passage.hit.document: passage for passage in group}
            yield list(last.values()), [1] * len(last)
        if noun & _ROUTE_NOUNS:
            yield group, [len({(each.methods, each.path) for each in routes_in(p.text)}) for p in group]
        if noun & _DEFINITION_NOUNS:
            yield group, [len(definitions(p.hit.chunk.text)) * p.is_code for p in group]
    for group in [list(passages), *files]:
        if noun & _STEP_NOUNS or any(noun & passage.roots for passage in group):
            yield group, [sum(bool(LIST_MARK.match(each.text)) for each in p.statements) for p in group]
            yield group, [sum(each.form == "row" for each in p.statements) for p in group]
    for passage in passages:
        for each in passage.statements:
            if each.form == "sentence" and noun & each.roots:
                yield [passage], [_enumerated(each.reading.rpartition(":")[2])]


def _top_folder(passage: Passage) -> str:
    folder, is_nested, _ = passage.hit.document.path.partition("/")
    return folder if is_nested else ""


def _enumerated(text: str) -> int:
    return len(
        [item for item in re.split(r",? (?:и|или|and|or) |[,;] ", re.sub(r"\([^()]*\)", "", text)) if item]
    )


def scaled_by_question(claim: Claim, given: Sequence[Quantity], asked: Sequence[Quantity]) -> list[Quantity]:
    """The factor and the result in "10 seats at 150 cost 1500", where the question supplied the 10.

    A number from the question counts only here, inside a product with a value from the source.
    """
    for factor, price, result in permutations(claim.quantities[:_MOST_OPERANDS], 3):
        is_months = factor.amount == 12 and re.search(r"год|year|annual", claim.prose)
        is_supplied = is_months or any(is_same(factor, each) for each in asked)
        if is_supplied and price in given and factor.amount and price.amount:
            product = factor.amount * price.amount
            if product == result.amount and price.measure in (result.measure, None) and factor.amount != 1:
                return [factor, result]
    return []
