"""Words and ruled lines on a page, in points from its top left corner."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from istok.rag.readers.blocks import Table
from istok.rag.readers.inline import Script, resolved, scripted

# Stands for the dots that lead to a page number in a table of contents.
LEADER = " … "
_EXPONENT = re.compile(r"[-−]?\d+")
_DOTS = re.compile(r"(?: ?\.){6,} ?")

# Left, top, right and bottom.
Box = tuple[float, float, float, float]


@dataclass(slots=True, eq=False)
class Word:
    text: str
    left: float
    top: float
    right: float
    bottom: float
    # Its turn in the order that the page was drawn in, which is usually the order it was written in.
    order: int
    # The height of its font, which the page's distances are measured against.
    size: float
    # False where the font does not say which letters its glyphs are.
    is_mapped: bool = True
    is_bold: bool = False
    # The line that its largest letters stand on, and how many of the text layer's characters it has.
    baseline: float = 0
    length: int = 0
    # A ruled table stands among the page's words as one more box, in the place of its first line.
    table: Table | None = None

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2


class Rule(NamedTuple):
    """A horizontal or vertical line: where it lies across its direction, and its two ends along it."""

    is_horizontal: bool
    at: float
    start: float
    end: float


@dataclass(slots=True)
class Page:
    number: int
    height: float
    words: list[Word] = field(default_factory=list)
    # Words that run another way than the rest: a stamp in the margin, a turned column title.
    turned: list[Word] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    # The share of the page under pictures.
    pictured: float = 0
    paths: int = 0
    # Text that is not drawn, which is how a scan carries its own recognised words.
    has_hidden_text: bool = False
    # Words that were taken out as garbled.
    doubted: list[Word] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)

    def remove(self, words: Iterable[Word]) -> None:
        gone = set(words)
        self.words, self.turned = ([w for w in group if w not in gone] for group in (self.words, self.turned))


class Row:
    """Words side by side, from the left."""

    def __init__(self, words: Iterable[Word]) -> None:
        self.words = sorted(words, key=lambda word: word.left)
        self.left = self.words[0].left
        self.right = max(word.right for word in self.words)
        self.size = median(word.size for word in self.words)
        self.middle = median(word.middle for word in self.words)
        self.is_bold = all(word.is_bold for word in self.words)
        self.has_table = any(word.table for word in self.words)

    @cached_property
    def text(self) -> str:
        rest = (_separator(before, word) + word.text for before, word in pairwise(self.words))
        text = _DOTS.sub(LEADER, "".join([self.words[0].text, *rest]))
        return text.replace("~~ ~~", " ").replace("~~~~", "")


def _separator(before: Word, word: Word) -> str:
    """Touching words are one, which a change of font or level has split."""
    if not -0.1 * before.size < word.left - before.right < 0.06 * before.size:
        return " "
    script = script_of(word.text, word.baseline - before.baseline, word.size, before.size)
    return script if script and resolved(scripted(word.text, script)).startswith(script) else ""


def script_of(text: str, drop: float, size: float, line_size: float) -> Script:
    """By how far below the line the text stands. A raised number is an exponent in type of any size."""
    if text.startswith(("^", "_")):
        return ""
    if size < 0.9 * line_size and abs(drop) > 0.05 * line_size:
        return "_" if drop > 0 else "^"
    return "^" if drop < -0.2 * line_size and _EXPONENT.fullmatch(text) else ""


def rows_of(words: Iterable[Word]) -> list[Row]:
    groups: list[list[Word]] = []
    anchor = None
    for word in by_height(words):
        # A drop cap or a large title beside small text must not gather several of its lines.
        small, large = sorted((word.size, (anchor or word).size))
        if anchor and word.middle - anchor.middle < 0.45 * min(large, 1.6 * small):
            groups[-1].append(word)
            # A superscript comes first, but must not decide where the line is.
            anchor = word if word.size > 1.15 * anchor.size else anchor
        else:
            groups.append([anchor := word])
    return [Row(group) for group in groups]


def words_of(rows: Iterable[Row]) -> list[Word]:
    return [word for row in rows for word in row.words]


def by_height(words: Iterable[Word]) -> list[Word]:
    return sorted(words, key=lambda word: word.middle)


def between(words: Sequence[Word], top: float, bottom: float) -> Sequence[Word]:
    """Of words that are sorted by height."""
    start, end = (bisect_left(words, at, key=lambda word: word.middle) for at in (top, bottom))
    return words[start:end]
