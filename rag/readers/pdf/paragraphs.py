"""Printed lines back into paragraphs, and words broken at the ends of lines back into words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median_low

from istok.rag.readers.blocks import Table
from istok.rag.readers.pdf.words import LEADER, Row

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
