"""Numbers as people write them: digits, words, dates, versions, and the units that follow."""

import re
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Measure:
    dimension: str
    # In the dimension's base unit. A kilobyte has two sizes.
    sizes: tuple[Fraction, ...]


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


def _measure(dimension: str, *sizes: float) -> Measure:
    return Measure(dimension, tuple(Fraction(str(size)) for size in sizes))


_DAY = 86400
_MEASURES = {
    r"мс|миллисекунд\w*|ms|millis\w*": _measure("time", 0.001),
    r"сек|секунд\w*|с(?= *(?:[.,;)|]|$))|(?<=\d)s|secs?|seconds?": _measure("time", 1),
    r"мин|минут\w*|mins?|minutes?": _measure("time", 60),
    r"ч|час(?:а|ов|ам|ах|ами|у)?|h|hrs?|hours?": _measure("time", 3600),
    r"дн(?:я|ей|ям|ях|ями)?|день|сут(?:ок|ки)?|(?<=\d)d|days?": _measure("time", _DAY),
    r"недел\w+|weeks?": _measure("time", 7 * _DAY),
    r"мес|месяц\w*|months?": _measure("time", 30 * _DAY, 365 * _DAY // 12),
    r"лет|года?|years?": _measure("time", 365 * _DAY),
    r"байт\w*|bytes?": _measure("size", 1),
    r"ки?б|килобайт\w*|ki?b|kilobytes?": _measure("size", 1e3, 2**10),
    r"ми?б|мегабайт\w*|mi?b|mi|megabytes?": _measure("size", 1e6, 2**20),
    r"ги?б|гигабайт\w*|gi?b|gi|gigabytes?": _measure("size", 1e9, 2**30),
    r"ти?б|терабайт\w*|ti?b|terabytes?": _measure("size", 1e12, 2**40),
    r"мм|миллиметр\w*|mm": _measure("length", 0.001),
    r"см|сантиметр\w*|cm": _measure("length", 0.01),
    r"м|метр\w*|met(?:er|re)s?": _measure("length", 1),
    r"км|километр\w*|km|kilomet(?:er|re)s?": _measure("length", 1000),
    r"грамм\w*|grams?": _measure("mass", 1),
    r"кг|килограмм\w*|kg|kilograms?": _measure("mass", 1000),
    r"тонн\w*|tonnes?": _measure("mass", 1e6),
    r"коп|копе[ей]\w+|kopecks?": _measure("roubles", 0.01),
    r"₽|руб|рубл\w+|rub|ro?ubles?": _measure("roubles", 1),
    r"\$|доллар\w*|usd|dollars?": _measure("dollars", 1),
    r"€|евро|eur|euros?": _measure("euros", 1),
    r"%|процент\w*|percent": _measure("share", 0.01),
}
_UNIT = re.compile(
    r"[ -]?(?:(?:рабоч|календарн)\w+ |(?:business|working|calendar) )?(?:"
    + "|".join(f"({pattern})" for pattern in _MEASURES)
    + r")(?!\w)",
    re.IGNORECASE,
)
_MULTIPLIER = re.compile(
    r" ?(?:(тыс\.?|тысяч\w*|thousand|(?<=\d)k)|(млн\.?|миллион\w*|million)|(млрд\.?|миллиард\w*|billion))(?!\w)",
    re.IGNORECASE,
)

_MONTHS = (
    "январ[ьяею]|January|Jan феврал[ьяею]|February|Feb март[аеу]?|March апрел[ьяею]|April|Apr ма[йяею]|May "
    "июн[ьяею]|June июл[ьяею]|July август[аеу]?|August|Aug сентябр[ьяею]|September|Sept? "
    "октябр[ьяею]|October|Oct ноябр[ьяею]|November|Nov декабр[ьяею]|December|Dec"
).split()
_MONTH = "|".join(_MONTHS)
# «Среда» is an environment as well, so Wednesday needs its preposition.
_WEEKDAYS = (
    r"понедельник\w*|mondays? вторник\w*|tuesdays? (?<=по\s)средам|(?<=\bв\s)среду(?!\s\w{4})|(?<=каждую\s)среду|wednesdays? "
    r"четверг\w*|thursdays? пятниц\w+|fridays? суббот\w+|saturdays? воскресень\w+|sundays?"
).split()

_TEENS = "один две три четыр пят шест сем восем девят".split()
_ENGLISH = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
_ENGLISH_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_CARDINALS = {
    **{word: amount for amount, word in enumerate(_ENGLISH)},
    **{word: 10 * amount for amount, word in enumerate(_ENGLISH_TENS, 2)},
    **{f"{root}надцат(?:ь|и|ью)": amount for amount, root in enumerate(_TEENS, 11)},
    **{
        f"{root}(?:ь|и|ью)": amount for root, amount in {"пят": 5, "шест": 6, "девят": 9, "десят": 10}.items()
    },
    **{
        f"{root}[ьи]десяти?": amount
        for root, amount in {"пят": 50, "шест": 60, "сем": 70, "вос[еь]м": 80}.items()
    },
    **{f"{root}(?:ьсот|исот)": amount for root, amount in {"пят": 500, "шест": 600, "сем": 700}.items()},
    "вос[еь]м[ьи]сот": 800,
    "девят[ьи]сот": 900,
    "один|одн(?:а|о|у|ой|ого|ому|им|ом)": 1,
    "дв(?:а|е|ух|ум|умя|ое|ажды)|вдвое|twice": 2,
    "тр(?:и|ех|ем|емя|ое|ижды)|втрое": 3,
    "четыр(?:е|ех|ем|ьмя)|четверо|вчетверо": 4,
    "сем[ьи]": 7,
    "восемь|восьми": 8,
    "двадцат(?:ь|и|ью)": 20,
    "тридцат(?:ь|и|ью)": 30,
    "сорока?": 40,
    "девяност[оа]": 90,
    "ст[оа]|hundred": 100,
    "двести|двухсот": 200,
    "триста|трехсот": 300,
    "четыреста|четырехсот": 400,
}
_CARDINAL = re.compile("|".join(f"({pattern})" for pattern in _CARDINALS), re.IGNORECASE)
_ANY_CARDINAL = "(?:" + "|".join(_CARDINALS) + r")\b"
_ORDINALS = (
    "перв[ыоау]|first втор[ыоау][йяеюмгх]|second|об[ае]|both трет[иь]|third четверт[ыоа]|fourth пят[ыоа]|fifth "
    "шест[ыоа]|sixth седьм[ыоа]|seventh восьм[ыоа]|eighth девят[ыоа]|ninth десят[ыоа]|tenth"
).split()
_PERIODS = {
    "полчаса": 1800,
    "час|ежечасно|hour|hourly": 3600,
    "сутки|суток|день|ежедневно|day|daily": _DAY,
    "недел[яюи]|еженедельно|week|weekly": 7 * _DAY,
    "минут[ау]|minute": 60,
    "полгода": 180 * _DAY,
    "месяц|ежемесячно|month|monthly": 30 * _DAY,
    "год|ежегодно|year|yearly|annually|annual": 365 * _DAY,
}
_SCHEDULE = re.compile(r"(?:\b(?:кажд\w+|every|once an?) \w+|\bеже\w+|ly)$", re.IGNORECASE)
_ROMAN = {"I": 1, "V": 5, "X": 10}

_QUANTITY = re.compile(
    rf"""(?<![^\W_])(?:
    (?P<iso>\d{{4}}-\d\d-\d\d)(?!\d)
    |(?P<dotted>\d\d?[./]\d\d?[./](?:19|20)\d\d)(?!\d|\.\d)
    |(?P<day_first>\d\d?(?:-?го|st|nd|rd|th)?\ (?:of\ )?(?:{_MONTH}))\b
    |(?P<month_first>(?:{_MONTH})\.?\ \d\d?)(?:st|nd|rd|th)?(?![\w:]|[.,]\d)
    |(?P<month>(?!may\b(?!,?\ \d)|(?-i:march|august))(?:{_MONTH}))\b
    |(?P<weekday>{"|".join(_WEEKDAYS)})\b
    |(?P<time>\d\d?:\d\d(?::\d\d)?)(?!\d)
    |v?(?P<version>\d{{1,12}}(?:\.\d{{1,12}}){{2,8}})
    |(?:(?<!/)v)?(?P<digits>[1-9]\d{{0,2}}(?:(?:\ \d{{3}}){{1,6}}|(?:,\d{{3}}){{1,6}}|(?:_\d{{3}}){{1,6}})(?:[.,]\d{{1,9}})?(?!\d)
        |(?<!\d,)\d{{1,40}},\d{{1,3}}(?!,?\d)|\d{{1,40}}(?:\.\d{{1,40}})?)(?![a-z]{{0,9}}\d)
    |(?P<roman>(?-i:X{{0,2}}(?:IX|IV|V?I{{1,3}}|V|X)))(?=\ (?:в\.|век|centur))
    |(?P<words>{_ANY_CARDINAL}(?:[\ -]{_ANY_CARDINAL}){{0,3}})
    |(?P<ordinal>{"|".join(_ORDINALS)})[а-я]{{0,3}}\b
    |(?P<period>{"|".join(_PERIODS)})\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def quantities(text: str) -> list[Quantity]:
    """Every number in `text`, which has been through `terms.plain` and has ё as е."""
    found: list[Quantity] = []
    position = 0
    while match := _QUANTITY.search(text, position):
        read = _read(text, match)
        found += read
        position = max([match.end(), *(quantity.end for quantity in read)])
    return found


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
        month = next(n for n, name in enumerate(_MONTHS, 1) if re.search(rf"\b(?:{name})\b", written, re.I))
        return [date(numbers[0], month) if numbers else exactly(f"month {month}")]
    if kind == "weekday":
        day = next(n for n, name in enumerate(_WEEKDAYS) if re.compile(name, re.I).match(text, match.start()))
        return [exactly(f"weekday {day}")]
    if kind == "time":
        clock = f"time {numbers[0]}:{numbers[1]}"
        on_the_hour = (str(numbers[0]),) if numbers[1] == 0 else ()
        seconds = f":{numbers[2]}" if numbers[2:] and numbers[2] else ""
        return [exactly(clock + seconds, implies=(clock, *on_the_hour))]
    if kind == "version":
        return [exactly(written)]
    if kind == "roman":
        values = [_ROMAN[letter] for letter in written]
        return [exactly(str(sum(-v if v < max(values[i:]) else v for i, v in enumerate(values))))]
    if kind == "ordinal":
        keys = frozenset(
            str(n) for n, pattern in enumerate(_ORDINALS, 1) if re.match(pattern, match[0], re.I)
        )
        return [Quantity(match[0], match.start(), match.end(), keys, figurative=True)]
    if kind == "period":
        size = next(size for pattern, size in _PERIODS.items() if re.fullmatch(pattern, written, re.I))
        measure = _measure("time", size)
        # "Every week" is a schedule; "every day" is as often loose talk, or a source's "every night".
        is_schedule = size != _DAY and _SCHEDULE.search(text[max(0, match.start() - 9) : match.end()])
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
    amounts, total = list(_CARDINALS.values()), 0
    for word in re.split("[ -]", words):
        match = _CARDINAL.fullmatch(word)
        amount = amounts[match.lastindex - 1] if match and match.lastindex else 0
        if total and amount == 100:
            total *= 100
        elif not total or (total % 10 == 0 and amount < total):
            total += amount
    return [str(total)]


def _measured(text: str, match: re.Match[str], keys: list[str]) -> Quantity:
    start, end = match.span()
    amount, implies = Fraction(keys[0]), []
    if (multiplier := _MULTIPLIER.match(text, end)) and multiplier.lastindex:
        amount *= 1000**multiplier.lastindex
        keys, end = [str(amount)], multiplier.end()
    if re.search(r"(?:^|[ (=])[-−]$", text[max(0, start - 2) : start]) and not re.search(
        r"\d ", text[start - 3 : start - 1]
    ):
        amount, implies, keys = -amount, keys, [f"-{key}" for key in keys]
    measure = None
    unit = _UNIT.match(text, end) or (
        _UNIT.fullmatch(text[start - 1]) if text[start - 1 : start] in ("$", "€") else None
    )
    # In "1990s" and "2020 года" the number is a year, not a length of time.
    if unit and unit.lastindex and not (1000 < amount < 2100 and unit[0].strip() in ("s", "год", "года")):
        measure, end = list(_MEASURES.values())[unit.lastindex - 1], max(end, unit.end())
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
