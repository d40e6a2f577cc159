"""Numbers as people write them: digits, words, dates, versions, and the units that follow."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from http import HTTPStatus

from istok.rag.answers.check.numerals import (
    ANY_CARDINAL,
    CARDINAL,
    CARDINALS,
    DAY,
    MEASURES,
    MONTH,
    MONTHS,
    MULTIPLIER,
    ORDINALS,
    PERIODS,
    ROMAN,
    SCHEDULE,
    UNIT,
    WEEKDAYS,
    Measure,
    measure_of,
)


@dataclass(frozen=True, slots=True)
class Quantity:
    text: str
    start: int
    end: int
    # Its readings: "2,125" is 2125 or 2.125. Two quantities that share one are the same.
    keys: frozenset[str]
    amount: Fraction | None = None
    measure: Measure | None = None
    # What else it vouches for in a source: "2024-03-15" holds the day 15 and the month March.
    implies: frozenset[str] = frozenset()
    # "one", "first" and "a week" are too often figures of speech to be held against a claim.
    figurative: bool = False


_QUANTITY = re.compile(
    rf"""(?<![^\W_])(?:
    (?P<iso>\d{{4}}-\d\d-\d\d)(?!\d)
    |(?P<dotted>\d\d?[./]\d\d?[./](?:19|20)\d\d)(?!\d|\.\d)
    |(?P<day_first>\d\d?(?:-?го|st|nd|rd|th)?\ (?:of\ )?(?:{MONTH}))\b
    |(?P<month_first>(?:{MONTH})\.?\ \d\d?)(?:st|nd|rd|th)?(?![\w:]|[.,]\d)
    |(?P<month>(?!may\b(?!,?\ \d)|(?-i:march|august))(?:{MONTH}))\b
    |(?P<weekday>{"|".join(WEEKDAYS)})\b
    |(?P<time>\d\d?(?::\d\d)?\ ?[ap]\.?m\b|\d\d?:\d\d(?::\d\d)?)(?!\d)
    |v?(?P<version>\d{{1,12}}(?:\.\d{{1,12}}){{2,8}})
    |(?:(?<!/)v)?(?P<digits>[1-9]\d{{0,2}}(?:(?:\ \d{{3}}){{1,6}}|(?:,\d{{3}}){{1,6}}|(?:_\d{{3}}){{1,6}})
        (?:[.,]\d{{1,9}})?(?!\d)
        |(?<!\d,)\d{{1,40}},\d{{1,3}}(?!,?\d)|\d{{1,40}}(?:\.\d{{1,40}})?)(?![a-z]{{0,9}}\d)
    |(?P<roman>(?-i:X{{0,2}}(?:IX|IV|V?I{{1,3}}|V|X)))(?=\ (?:в\.|век|centur))
    |(?P<words>{ANY_CARDINAL}(?:[\ -]{ANY_CARDINAL}){{0,3}})
    |(?P<ordinal>{"|".join(ORDINALS)})[а-я]{{0,3}}\b
    |(?P<period>{"|".join(PERIODS)})\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)

_STATUS_NAME = re.compile(r"Status(?:Codes?)?(?:\.|::)?([A-Z]\w+)|\b([A-Z][A-Za-z]+)Exception\b")
_STATUSES = {name.replace("_", "").lower(): status.value for name, status in HTTPStatus.__members__.items()}


def quantities(text: str) -> list[Quantity]:
    """Every number in `text`, which has been through `terms.folded`."""
    found: list[Quantity] = []
    position = 0
    while match := _QUANTITY.search(text, position):
        read = _read(text, match)
        found += read
        position = max([match.end(), *(quantity.end for quantity in read)])
    return found


def in_column(quantity: Quantity, name: str) -> Quantity:
    """A cell's number with the unit that its column names, as "Term, days" and "Size (GB)" do."""
    unit = re.search(r"[,(] ?([^,()]+)\)?$", name)
    if unit is None or quantity.measure or quantity.amount is None:
        return quantity
    return replace(quantity, measure=quantities(f"1 {unit[1]}")[0].measure)


def status_codes(code: str) -> list[Quantity]:
    """The HTTP statuses that code names: `http.StatusConflict` and `HttpStatus.CONFLICT` are 409."""
    return [
        Quantity(match[0], *match.span(), frozenset([str(status)]), Fraction(status))
        for match in _STATUS_NAME.finditer(code)
        if (status := _STATUSES.get((match[1] or match[2]).replace("_", "").lower()))
    ]


def _read(text: str, match: re.Match[str]) -> list[Quantity]:
    kind, written = match.lastgroup, match[match.lastgroup or 0]
    numbers = [int(digits) for digits in re.findall(r"\d+", written)]

    def exactly(*keys: str, implies: tuple[str, ...] = ()) -> Quantity:
        return Quantity(match[0], match.start(), match.end(), frozenset(keys), implies=frozenset(implies))

    def date(day: int, month: int, *other_keys: str) -> Quantity:
        return exactly(f"date {month}-{day}", *other_keys, implies=(str(day), f"month {month}"))

    if kind == "iso":
        return [date(numbers[2], numbers[1]), exactly(str(numbers[0]))]
    if kind == "dotted":
        american = [f"date {numbers[0]}-{numbers[1]}"] if "/" in written else []
        return [date(numbers[0], numbers[1], *american), exactly(str(numbers[2]))]
    if kind in ("day_first", "month_first", "month"):
        month = next(n for n, name in enumerate(MONTHS, 1) if re.search(rf"\b(?:{name})\b", written, re.I))
        return [date(numbers[0], month) if numbers else exactly(f"month {month}")]
    if kind == "weekday":
        day = next(n for n, name in enumerate(WEEKDAYS) if re.compile(name, re.I).match(text, match.start()))
        return [exactly(f"weekday {day}")]
    if kind == "time":
        hour, minute, second = [*numbers, 0, 0][:3]
        if "m" in written.lower():
            hour = hour % 12 + 12 * ("p" in written.lower())
        clock = f"time {hour}:{minute}"
        on_the_hour = () if minute else (str(hour), str(numbers[0]))
        return [exactly(f"{clock}:{second}" if second else clock, implies=(clock, *on_the_hour))]
    if kind == "version":
        return [exactly(written)]
    if kind == "roman":
        values = [ROMAN[letter] for letter in written]
        return [exactly(str(sum(-v if v < max(values[i:]) else v for i, v in enumerate(values))))]
    if kind == "ordinal":
        keys = frozenset(str(n) for n, pattern in enumerate(ORDINALS, 1) if re.match(pattern, match[0], re.I))
        return [Quantity(match[0], match.start(), match.end(), keys, figurative=True)]
    if kind == "period":
        size = next(size for pattern, size in PERIODS.items() if re.fullmatch(pattern, written, re.I))
        measure = measure_of("time", size)
        # "Every week" is a schedule; "every day" is as often loose talk, or a source's "every night".
        is_schedule = size != DAY and SCHEDULE.search(text[max(0, match.start() - 9) : match.end()])
        if is_schedule:
            return [Quantity(written, match.start(), match.end(), frozenset(["every"]), Fraction(1), measure)]
        return [
            Quantity(written, match.start(), match.end(), frozenset(), Fraction(1), measure, figurative=True)
        ]
    return [_measured(text, match, _spelt_out(written) if kind == "words" else _readings(written))]


def _readings(digits: str) -> list[str]:
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", digits):
        return [digits.replace(",", "")] + ([] if digits.endswith("00") else [digits.replace(",", ".")])
    digits = re.sub(r"[ _]|(?<=\d),(?=\d{3}[,.])", "", digits)
    if re.search(r"\d{4},\d{3}$", digits):
        digits = digits.replace(",", "")
    whole, _, fraction = digits.replace(",", ".").partition(".")
    # Zeros count in 3.10, which is not 3.1, and in the code 0042; they do not in 100.00 or 05.
    whole = whole if len(whole) > 2 else str(int(whole))
    return [f"{whole}.{fraction.replace('.', '')}" if fraction.strip("0") else whole]


def _spelt_out(words: str) -> list[str]:
    amounts, total = list(CARDINALS.values()), 0
    for word in re.split("[ -]", words):
        match = CARDINAL.fullmatch(word)
        amount = amounts[match.lastindex - 1] if match and match.lastindex else 0
        if total and amount == 100:
            total *= 100
        elif not total or (total % 10 == 0 and amount < total):
            total += amount
    return [str(total)]


def _measured(text: str, match: re.Match[str], keys: list[str]) -> Quantity:
    start, end = match.span()
    amount, implies = Fraction(keys[0]), []
    if (multiplier := MULTIPLIER.match(text, end)) and multiplier.lastindex:
        amount *= 1000**multiplier.lastindex
        keys, end = [str(amount)], multiplier.end()
    if re.search(r"(?:^|[ (=])[-−]$", text[max(0, start - 2) : start]) and not re.search(
        r"\d ", text[start - 3 : start - 1]
    ):
        amount, implies, keys = -amount, keys, [f"-{key}" for key in keys]
    measure = None
    unit = UNIT.match(text, end) or (
        UNIT.fullmatch(text[start - 1]) if text[start - 1 : start] in ("$", "€") else None
    )
    # In "1990s" and "2020 года" the number is a year, not a length of time.
    if unit and unit.lastindex and not (1000 < amount < 2100 and unit[0].strip() in ("s", "год", "года")):
        measure, end = list(MEASURES.values())[unit.lastindex - 1], max(end, unit.end())
    figurative = match.lastgroup == "words" and amount <= 1 and measure is None
    return Quantity(
        text[start:end], start, end, frozenset(keys), amount, measure, frozenset(implies), figurative
    )


def same_measure(first: Quantity, second: Quantity) -> bool:
    """Whether two quantities with units are equal, as 90 minutes and 1.5 hours are."""
    if not (first.measure and second.measure) or first.amount is None or second.amount is None:
        return False
    return first.measure.dimension == second.measure.dimension and any(
        first.amount * one == second.amount * other
        for one in first.measure.sizes
        for other in second.measure.sizes
    )
