"""A page's words and ruled lines, in points from its top left corner, and their way into paragraphs."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from statistics import median, median_low
from typing import NamedTuple

from istok.rag.readers.blocks import Table
from istok.rag.readers.inline import Script, resolved, scripted

# Stands for the dots that lead to a page number in a table of contents.
LEADER = " … "
_EXPONENT = re.compile(r"[-−]?\d+")
_DOTS = re.compile(r"(?: ?\.){6,} ?")

# Left, top, right and bottom.
Box = tuple[float, float, float, float]

LIST_MARK = re.compile(r"[-–—*•]|\(?(?:\d{1,3}|[a-zа-я]|[ivx]{1,4})\)|(?:\d{1,3}\.)+|[a-z]\.|\[\d{1,3}\]")

# Stands where a line ended in a hyphen, until the whole document can tell whether the hyphen belongs.
_BREAK = "\ufffe"
_BROKEN_WORD = re.compile(rf"(\w*){_BREAK}(?=(\w*))")
_LONGEST_COMMAND = 45
_CLOSED = re.compile(r"[.!?:;…][)\"»”]?$")
_ALWAYS_HYPHENATED = re.compile(
    r"(?:кто|что|где|когда|как|как[ои]\w{1,3}|какая|куда|почему|чей|кого|чего|кому|чем)-то|\w+-(?:либо|нибудь)"
    r"|из-(?:за|под)|кое-\w+|в[о]?-(?:первых|вторых|третьих)|(?:self|non|well|cross)-\w{4,}"
    r"|\w{2,}(?:но|ко|во)-\w{4,}(?:ск|н|в)(?:ий|ый|ой|ая|ое|ые|ие|ых|их|ого|ому|ую|ым|им|ом|ыми|ими)"
)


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


@dataclass(frozen=True, slots=True)
class Passage:
    text: str
    size: float
    is_bold: bool = False
    # Whether it starts on the next line, with no space above it.
    follows_closely: bool = False


Part = Passage | Table


def joined(lines: Iterable[str]) -> str:
    text = ""
    for line in filter(None, lines):
        if len(text) > 1 and text[-1] == "-" and text[-2].isalnum():
            text = text[:-1] + _BREAK + line
        else:
            text = f"{text} {line}" if text else line
    return text


def passages(rows: Sequence[Row], right: float) -> Iterator[Passage]:
    """`right` is the column's right edge."""
    steps = [(below.middle - above.middle) / below.size for above, below in pairwise(rows)]
    # Double spacing is the widest that is not a gap.
    leading = min(median_low(steps), 2.1) if steps else 1
    groups = [([row], False) for row in rows[:1]]
    for (above, row), step in zip(pairwise(rows), steps, strict=True):
        is_next_line = step < 1.25 * max(leading, 1) and _same_size(above.size, row.size)
        if not (is_next_line and _runs_on(above, row, right)):
            groups.append(([], is_next_line))
        groups[-1][0].append(row)
    for lines, is_close in groups:
        is_bold = all(line.is_bold for line in lines)
        yield Passage(joined(line.text for line in lines), lines[0].size, is_bold, is_close)


def continued(above: Part, below: Part) -> Passage | None:
    """The two as one, if a sentence runs from the foot of one column to the head of the next."""
    if isinstance(above, Table) or isinstance(below, Table) or not _same_size(above.size, below.size):
        return None
    if _CLOSED.search(above.text) or not (below.text[0].islower() or above.text[-1] in ",-"):
        return None
    return replace(above, text=joined([above.text, below.text]))


def _same_size(first: float, second: float) -> bool:
    return max(first, second) < 1.2 * min(first, second)


def _runs_on(above: Row, row: Row, right: float) -> bool:
    first, last = row.words[0], above.words[-1].text
    is_closed = bool(_CLOSED.search(last))
    # The next word would not have fitted.
    is_full = right - above.right < first.right - first.left + 0.6 * row.size
    if LIST_MARK.fullmatch(first.text) and len(row.words) > 1:
        is_dash_in_sentence = first.text in "–—" and is_full and not is_closed
        return is_dash_in_sentence and not LIST_MARK.fullmatch(above.words[0].text)
    if last[-1] in "{};" and last[-2:-1] in ("", ")", "]", '"'):
        return False
    if LEADER in above.text or (above.is_bold != row.is_bold and not first.text[0].islower()):
        return False
    if last[-1] == "-" and last[-2:-1].isalpha() and first.text[0].islower():
        return True
    filled = (above.right - above.left) / max(right - above.left, 1)
    if is_closed:
        return is_full and (first.text[0].islower() or abs(row.left - above.left) < 0.5 * row.size)
    is_centred = abs(above.left + above.right - row.left - row.right) < row.size < abs(above.left - row.left)
    if first.text.lstrip('("«')[:1].islower() or last[-1] in ",-":
        is_code = bool(re.search(r"[=_{}<>$]|--|\w\(", above.text))
        if is_code and len(above.text) < _LONGEST_COMMAND:
            return False
        return is_full or is_centred or (len(above.words) > 3 and filled > 0.45 and not is_code)
    return (is_full or filled > 0.85) and len(above.words) > 1


class Hyphens:
    """Decides whether a hyphen at a line's end is part of the word, by its spelling elsewhere."""

    def __init__(self, parts: Iterable[Part]) -> None:
        rows = (row for part in parts for row in (part.rows if isinstance(part, Table) else [[part.text]]))
        tokens = {token for row in rows for token in " ".join(row).lower().split() if _BREAK not in token}
        words = [word for token in tokens for word in re.findall(r"\w+(?:-\w+)*", token)]
        self._words = {part for word in words for part in word.split("-")}
        self._pairs = {pair for word in words for pair in pairwise(word.split("-"))}

    def mended(self, part: Part) -> Part:
        if isinstance(part, Table):
            return Table([list(map(self._mended, row)) for row in part.rows])
        return replace(part, text=self._mended(part.text))

    def _mended(self, text: str) -> str:
        return _BROKEN_WORD.sub(lambda match: match[1] + "-" * self._belongs(match[1], match[2]), text)

    def _belongs(self, head: str, tail: str) -> bool:
        if not (head[-1:].isalpha() and tail[:1].isalpha()) or head[-1].isupper() != tail[0].isupper():
            return True
        head, tail = head.lower(), tail.lower()
        if head + tail in self._words:
            return False
        if (head, tail) in self._pairs or _ALWAYS_HYPHENATED.fullmatch(f"{head}-{tail}"):
            return True
        return len(head) == 1 or all(len(part) > 3 and part in self._words for part in (head, tail))
