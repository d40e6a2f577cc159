"""A spreadsheet's value as people see it: 0.155 as 15.5%, a date as 15.03.2024.

Two things are left plain on purpose. Thousands are not grouped and the decimal mark is a point, since both
depend on the viewer's locale; and so does the default date format, which becomes ISO.
"""

import math
import re
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

# How openpyxl and xlrd spell the formats that stand for "a date, as this computer writes dates".
_LOCAL_DATES = ("mm-dd-yy", "m/d/yy", "m/d/yy h:mm")

_PIECE = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|.', re.DOTALL)
_SECTION = re.compile(rf"(?s)(?:^|;)((?:(?!;)(?>{_PIECE.pattern}))*)")
_NUMERIC_DATE = re.compile(
    r"(?<![dmy])(d{1,2}|m{1,2}|y{2,4})([./-])(d{1,2}|m{1,2})\2(d{1,2}|y{2,4})(?![dmy])"
)
_DATE_FIELDS = {"d": "%d", "m": "%m", "y": "%Y"}
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_is_date_format = lru_cache(is_date_format)


def shown_value(value: object, code: str, from_1904: bool = False) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            with suppress(OverflowError, ValueError):
                if _is_date_format(code):
                    epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
                    return shown_value(from_excel(value, epoch, is_timedelta_format(code)), code)
            return _shown_number(value, code)
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in code.lower())
        case date() | time():
            return _moment(value, code)
    return str(value)


def _shown_number(value: float, code: str) -> str:
    # An exporter may write a long identifier as a number, with more digits than a float keeps.
    if abs(value) >= 1e15 or not math.isfinite(value):
        return str(int(value) if abs(value) < 1e30 else value)
    general, sections = f"{value:.15g}", _sections(code)
    # A section with a condition, such as [<=9999999], is for the exception; the last is for the rest.
    pieces = sections[-1] if re.search(r"\[[<>=]", code) else sections[0]
    return _number(value, pieces) or general


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[list[str]]:
    return [_PIECE.findall(section) for section in _SECTION.findall(code)]


def _literal(piece: str) -> str:
    if piece.startswith("[$"):
        return piece[2:-1].partition("-")[0]
    if len(piece) == 1:
        return piece
    return {'"': piece[1:-1], "\\": piece[1], "_": " "}.get(piece[0], "")


def _moment(value: date | time, code: str) -> str:
    if code == "General":
        return str(value).removesuffix(" 00:00:00")
    pieces = _sections(code)[0]
    symbols = "".join(piece for piece in pieces if len(piece) == 1).lower()
    order = _NUMERIC_DATE.search("".join(map(_literal, pieces)).lower())
    has_time = "h" in symbols or "s" in symbols or isinstance(value, time)
    parts = []
    if isinstance(value, date) and order and code not in _LOCAL_DATES:
        parts.append(order[2].join(_DATE_FIELDS[order[group][0]] for group in (1, 3, 4)))
    elif isinstance(value, date) and ("d" in symbols or "y" in symbols or not has_time):
        parts.append("%Y-%m-%d" if "d" in symbols else "%Y-%m" if "m" in symbols else "%Y")
    if has_time:
        parts.append("%H:%M:%S" if "s" in symbols else "%H:%M")
    return value.strftime(" ".join(parts))


def _number(value: float, pieces: list[str]) -> str | None:
    """None where the plain value says more: for exponents, fractions, and figures in thousands."""
    places = [index for index, piece in enumerate(pieces) if piece in ("0", "#", "?")]
    if not places or {"E", "e", "/"} & set(pieces) or pieces[places[-1] + 1 : places[-1] + 2] == [","]:
        return None
    first = places[0] - (pieces[places[0] - 1 : places[0]] == ["."])
    mask = pieces[first : places[-1] + 1]
    number = abs(Decimal(f"{value:.15g}")) * (100 if "%" in pieces else 1)
    if "." in mask or not any(_literal(piece) in "-)" for piece in mask):
        whole, _, fraction = "".join(piece for piece in mask if piece in ("0", "#", "?", ".")).partition(".")
        rounded = _EXACT.quantize(number, Decimal(1).scaleb(-len(fraction)))
        integer, _, decimals = f"{rounded:f}".partition(".")
        decimals = decimals.rstrip("0").ljust(fraction.count("0"), "0")
        digits = integer.zfill(whole.count("0")) + (f".{decimals}" if decimals else "")
    else:
        digits = _masked(f"{number:.0f}", mask)
    before, after = ("".join(map(_literal, part)) for part in (pieces[:first], pieces[places[-1] + 1 :]))
    return ("-" if value < 0 else "") + f"{before}{digits}{after}".strip()


def _masked(digits: str, mask: list[str]) -> str:
    """Digits laid from the right into a mask such as 000-000-000 00."""
    left, shown = list(digits), []
    for piece in reversed(mask):
        if piece in ("0", "#", "?"):
            shown.append(left.pop() if left else piece.strip("#?"))
        else:
            shown.append(_literal(piece))
    return "".join([*left, *reversed(shown)])
