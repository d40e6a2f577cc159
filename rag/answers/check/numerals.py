"""The words for numbers, units and dates, in Russian and English."""

import re
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True, slots=True)
class Measure:
    dimension: str
    # In the dimension's base unit. A kilobyte has two sizes.
    sizes: tuple[Fraction, ...]


def _words(text: str) -> list[str]:
    return text.split()


def measure_of(dimension: str, *sizes: float) -> Measure:
    return Measure(dimension, tuple(Fraction(str(size)) for size in sizes))


DAY = 86400
MEASURES = {
    r"мс|миллисекунд\w*|ms|millis\w*": measure_of("time", 0.001),
    r"сек|секунд\w*|с(?= *(?:[.,;)|]|$))|(?<=\d)s|secs?|seconds?": measure_of("time", 1),
    r"мин|минут\w*|mins?|minutes?": measure_of("time", 60),
    r"ч|час(?:а|ов|ам|ах|ами|у)?|h|hrs?|hours?": measure_of("time", 3600),
    r"дн(?:я|ей|ям|ях|ями)?|день|сут(?:ок|ки)?|(?<=\d)d|days?": measure_of("time", DAY),
    r"недел\w+|weeks?": measure_of("time", 7 * DAY),
    r"мес|месяц\w*|months?": measure_of("time", 30 * DAY, 365 * DAY // 12),
    r"лет|года?|years?": measure_of("time", 365 * DAY),
    r"байт\w*|bytes?": measure_of("size", 1),
    r"ки?б|килобайт\w*|ki?b|kilobytes?": measure_of("size", 1e3, 2**10),
    r"ми?б|мегабайт\w*|mi?b|mi|megabytes?": measure_of("size", 1e6, 2**20),
    r"ги?б|гигабайт\w*|gi?b|gi|gigabytes?": measure_of("size", 1e9, 2**30),
    r"ти?б|терабайт\w*|ti?b|terabytes?": measure_of("size", 1e12, 2**40),
    r"мм|миллиметр\w*|mm": measure_of("length", 0.001),
    r"см|сантиметр\w*|cm": measure_of("length", 0.01),
    r"м|метр\w*|met(?:er|re)s?": measure_of("length", 1),
    r"км|километр\w*|km|kilomet(?:er|re)s?": measure_of("length", 1000),
    r"грамм\w*|grams?": measure_of("mass", 1),
    r"кг|килограмм\w*|kg|kilograms?": measure_of("mass", 1000),
    r"тонн\w*|tonnes?": measure_of("mass", 1e6),
    r"коп|копе[ей]\w+|kopecks?": measure_of("roubles", 0.01),
    r"₽|руб|рубл\w+|rub|ro?ubles?": measure_of("roubles", 1),
    r"\$|доллар\w*|usd|dollars?": measure_of("dollars", 1),
    r"€|евро|eur|euros?": measure_of("euros", 1),
    r"%|процент\w*|percent": measure_of("share", 0.01),
}
UNIT = re.compile(
    r"[ -]?(?:(?:рабоч|календарн)\w+ |(?:business|working|calendar) )?(?:"
    + "|".join(f"({pattern})" for pattern in MEASURES)
    + r")(?!\w)",
    re.IGNORECASE,
)
MULTIPLIER = re.compile(
    r" ?(?:(тыс\.?|тысяч\w*|thousand|(?<=\d)k)|(млн\.?|миллион\w*|million)|"
    r"(млрд\.?|миллиард\w*|billion))(?!\w)",
    re.IGNORECASE,
)

MONTHS = _words(r"""
январ[ьяею]|January|Jan феврал[ьяею]|February|Feb март[аеу]?|March апрел[ьяею]|April|Apr
ма[йяею]|May июн[ьяею]|June июл[ьяею]|July август[аеу]?|August|Aug сентябр[ьяею]|September|Sept?
октябр[ьяею]|October|Oct ноябр[ьяею]|November|Nov декабр[ьяею]|December|Dec
""")
MONTH = "|".join(MONTHS)
# «Среда» is an environment as well, so Wednesday needs its preposition.
WEEKDAYS = _words(r"""
понедельник\w*|mondays? вторник\w*|tuesdays?
(?<=по\s)средам|(?<=\bв\s)среду(?!\s\w{4})|(?<=каждую\s)среду|wednesdays? четверг\w*|thursdays?
пятниц\w+|fridays? суббот\w+|saturdays? воскресень\w+|sundays?
""")

_TEENS = _words(r"""
один две три четыр пят шест сем восем девят
""")
_ENGLISH = _words(r"""
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen
""")
_ENGLISH_TENS = _words(r"""
twenty thirty forty fifty sixty seventy eighty ninety
""")
CARDINALS = {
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
CARDINAL = re.compile("|".join(f"({pattern})" for pattern in CARDINALS), re.IGNORECASE)
ANY_CARDINAL = "(?:" + "|".join(CARDINALS) + r")\b"
ORDINALS = _words(r"""
перв[ыоау]|first втор[ыоау][йяеюмгх]|second|об[ае]|both трет[иь]|third четверт[ыоа]|fourth
пят[ыоа]|fifth шест[ыоа]|sixth седьм[ыоа]|seventh восьм[ыоа]|eighth девят[ыоа]|ninth
десят[ыоа]|tenth
""")
PERIODS = {
    "полчаса": 1800,
    "час|ежечасно|hour|hourly": 3600,
    "сутки|суток|день|ежедневно|day|daily": DAY,
    "недел[яюи]|еженедельно|week|weekly": 7 * DAY,
    "минут[ау]|minute": 60,
    "полгода": 180 * DAY,
    "месяц|ежемесячно|month|monthly": 30 * DAY,
    "год|ежегодно|year|yearly|annually|annual": 365 * DAY,
}
SCHEDULE = re.compile(r"(?:\b(?:кажд\w+|every|once an?) \w+|\bеже\w+|ly)$", re.IGNORECASE)
ROMAN = {"I": 1, "V": 5, "X": 10}
