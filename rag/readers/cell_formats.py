"""A spreadsheet's stored number as people see it: 0.155 as 15.5%, 45366 as 15.03.2024.

Two things are left plain on purpose. Thousands are not grouped and the decimal mark is a point, since both
depend on the viewer's locale; and so does the default date format, which becomes ISO.
"""

import math
import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

_ISO_DATE = "yyyy-mm-dd"
BUILT_IN_FORMATS = {
    **{1: "0", 2: "0.00", 3: "0", 4: "0.00", 9: "0%", 10: "0.00%", 22: f"{_ISO_DATE} hh:mm", 46: "[h]:mm:ss"},
    **{17: "mm.yyyy", 18: "hh:mm", 19: "hh:mm:ss", 20: "hh:mm", 21: "hh:mm:ss", 45: "mm:ss", 47: "mm:ss"},
    **{37: "0", 38: "0", 39: "0.00", 40: "0.00"},
    **dict.fromkeys((14, 15, 16, *range(27, 37), *range(50, 59)), _ISO_DATE),
}

_PIECE = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|.', re.DOTALL)
_NUMERIC_DATE = re.compile(
    r"(?<![dmy])(d{1,2}|m{1,2}|y{2,4})([./-])(d{1,2}|m{1,2})\2(d{1,2}|y{2,4})(?![dmy])"
)
_DATE_FIELDS = {"d": "%d", "m": "%m", "y": "%Y"}
_LAST_DAY = 2958465
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def shown_number(value: float, code: str, *, from_1904: bool = False) -> str:
    if not math.isfinite(value):
        return ""
    general = f"{value:.0f}" if value.is_integer() and abs(value) < 1e18 else f"{value:.15g}"
    if not code:
        return general
    sections = _sections(code)
    symbols = "".join(piece for piece in sections[0] if len(piece) == 1).lower().replace("general", "")
    is_duration = any(re.fullmatch(r"(?i)\[(h+|m+|s+)\]", piece) for piece in sections[0])
    if is_duration or (re.search("[dmyhs]", symbols) and not re.search(r"#|(?<![.0])0", symbols)):
        if not 0 <= value <= _LAST_DAY:
            return general
        return _duration(value, symbols) if is_duration else _moment(value, sections[0], symbols, from_1904)
    # A section with a condition, such as [<=9999999], is for the exception; the last is for the rest.
    pieces = sections[-1] if re.search(r"\[[<>=]", code) else sections[0]
    return _number(value, pieces) or general


@lru_cache(maxsize=1024)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for piece in _PIECE.findall(code):
        if piece == ";":
            sections.append([])
        else:
            sections[-1].append(piece)
    return sections


def _literal(piece: str) -> str:
    if piece.startswith("[$"):
        return piece[2:-1].partition("-")[0]
    if len(piece) == 1:
        return piece
    return {'"': piece[1:-1], "\\": piece[1], "_": " "}.get(piece[0], "")


def _duration(days: float, symbols: str) -> str:
    minutes, seconds = divmod(round(days * 86400), 60)
    return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in symbols else "")


def _moment(days: float, pieces: list[str], symbols: str, from_1904: bool) -> str:
    # Excel counts a 29 February 1900 that never was.
    start = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30 if days >= 60 else 31)
    moment = start + timedelta(seconds=round(days * 86400))
    has_time = "h" in symbols or "s" in symbols
    parts = []
    if order := _NUMERIC_DATE.search("".join(map(_literal, pieces)).lower()):
        parts.append(order[2].join(_DATE_FIELDS[order[group][0]] for group in (1, 3, 4)))
    elif "d" in symbols or "y" in symbols or not has_time:
        parts.append("%Y-%m-%d" if "d" in symbols else "%Y-%m" if "m" in symbols else "%Y")
    if has_time:
        parts.append("%H:%M:%S" if "s" in symbols else "%H:%M")
    return moment.strftime(" ".join(parts))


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
