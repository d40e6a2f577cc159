"""A sheet as the cells that it really has, each with its value as people see it."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

from openpyxl.styles.numbers import is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from istok.rag.chunking.packing import Section
from istok.rag.readers.blocks import Block, block_sections, clean
from istok.rag.readers.inline import comment, linked
from istok.rag.readers.tables import Merges, merged_rows, table_sections
from istok.rag.uris import locator

# A string, or a cell as Excel and OpenDocument name it: $A2, [.$A2].
_TERM = re.compile(r'"([^"]*)"|(?:\[\.)?\$?([A-Z]{1,3})\$?(\d+)\]?')
_LINK_FORMULA = re.compile(rf"HYPERLINK\(((?:\s*(?:{_TERM.pattern})\s*&?)+)[,;)]")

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


@dataclass(slots=True)
class Sheet:
    """One cell in the far corner costs no more than any other."""

    name: str
    # By row from 1, then by column from 0.
    cells: dict[int, dict[int, str]] = field(default_factory=dict)
    merges: Merges = field(default_factory=dict)
    # The row at which each text box or picture stands, and its text.
    boxes: list[tuple[int, Sequence[Block]]] = field(default_factory=list)
    # What is written after a cell's text, and the terms of its link's address, wait until all cells are in.
    remarks: list[tuple[int, int, str]] = field(default_factory=list)
    links: dict[tuple[int, int], list[tuple[str, str, str]]] = field(default_factory=dict)

    def add(self, row: int, column: int, text: str) -> None:
        if text := clean(text).strip():
            self.cells.setdefault(row, {})[column] = f"{self._text(row, column)} {text}".lstrip()

    def merge(self, row: int, column: int, down: int, across: int) -> None:
        if down * across > 1:
            self.merges[row, column] = (row + down - 1, column + across - 1)

    def comment(self, row: int, column: int, text: str) -> None:
        self.remarks.append((row, column, comment(text)))

    def link(self, row: int, column: int, address: str) -> None:
        self.links.setdefault((row, column), [(address, "", "")])

    def formula(self, row: int, column: int, formula: str) -> None:
        """A HYPERLINK's address is mostly put together from a fixed part and a cell of the same row."""
        if link := _LINK_FORMULA.search(formula):
            self.links[row, column] = _TERM.findall(link[1])

    def sections(self) -> Iterator[Section]:
        addresses = {spot: [self._term(*term) for term in terms] for spot, terms in self.links.items()}
        for (row, column), parts in addresses.items():
            if all(parts) and (text := self._text(row, column)):
                self.cells[row][column] = linked(text, clean("".join(parts)))
        for remark in self.remarks:
            self.add(*remark)
        rows = merged_rows(self.cells, self.merges)
        yield from table_sections(((row, locator(sheet=self.name, row=n)) for row, n in rows), self.name)
        for number, blocks in self.boxes:
            for section in block_sections(blocks, locator(sheet=self.name, row=number)):
                yield replace(section, heading=self.name)

    def _text(self, row: int, column: int) -> str:
        return self.cells.get(row, {}).get(column, "")

    def _term(self, text: str, letters: str, row: str) -> str:
        return self._text(int(row), column_index_from_string(letters) - 1) if letters else text


def shown_value(value: object, code: str, from_1904: bool = False) -> str:
    """0.155 as 15.5%. Grouping, the decimal mark and default dates depend on the locale, and stay plain."""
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
            # An exporter may write a long identifier as a number, with more digits than a float keeps.
            if abs(value) >= 1e15 or not math.isfinite(value):
                return str(int(value) if abs(value) < 1e30 else value)
            # A section with a condition, such as [<=9999999], is for the exception; the last is for the rest.
            pieces = _sections(code)[-1 if re.search(r"\[[<>=]", code) else 0]
            return _number(value, pieces) or f"{value:.15g}"
        case timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            sign = "-" if value.days < 0 else ""
            return f"{sign}{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in code.lower())
        case date() | time():
            return _moment(value, code)
    return str(value)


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
