"""What lines and annotations do to a page's words: strokes, underscores, fractions, links and fields."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from istok.rag.readers.inline import grouped, linked, struck
from istok.rag.readers.pdf.words import Box, Page, Row, Rule, Word, between, by_height

# In points. The second is how far from its bar the words of a fraction are looked for.
_LONGEST_UNDERSCORE = 10
_REACH = 30


class Annotation(NamedTuple):
    kind: Literal["link", "comment", "stroke", "field"]
    box: Box
    text: str


def apply_marks(page: Page, annotations: Sequence[Annotation], box_of: Callable[[int], Box]) -> None:
    """`box_of` gives the box of a character of the text layer."""
    words, lines = page.words, [rule for rule in page.rules if rule.is_horizontal]
    strokes = [note.box for note in annotations if note.kind == "stroke"]
    _mark_struck(words, [*((line.start, line.at, line.end, line.at) for line in lines), *strokes], box_of)
    _restore_underscores(words, [line for line in lines if line.end - line.start < _LONGEST_UNDERSCORE])
    links: list[tuple[list[int], str]] = []
    for kind, (left, top, right, bottom), text in annotations:
        if kind == "comment":
            page.comments.append(text)
        elif kind == "link":
            row = ((index, word) for index, word in enumerate(words) if top < word.middle < bottom)
            if under := [index for index, word in row if word.left + 1 < right and left < word.right - 1]:
                links.append((under, text))
        elif kind == "field":
            # A gap, or it would be joined to a label that touches it.
            own = Word(text, left + 1, top, right - 1, bottom, 0, max(bottom - top, 1))
            # It takes its turn and its size from the nearest word, which is most likely its label.
            near = min(words or [own], key=lambda w: 9 * abs(w.middle - own.middle) + abs(w.left - right))
            own.order, own.size = near.order, near.size
            words.append(own)
    # A link has an annotation for each of its lines, or even of its words.
    joint: list[tuple[list[int], str]] = []
    for under, address in sorted(links):
        if joint and joint[-1][1] == address and under[0] <= joint[-1][0][-1] + 1:
            under = sorted({*joint.pop()[0], *under})
        joint.append((under, address))
    for under, address in joint:
        _add_address(words, under, address)


def _mark_struck(words: Sequence[Word], strokes: Iterable[Box], box_of: Callable[[int], Box]) -> None:
    """Letters under a reviewer's stroke, or under a drawn line that begins and ends with them."""
    words = by_height(word for word in words if word.text.strip("_"))
    letters: set[int] = set()
    for left, top, right, bottom in strokes:
        near = (w for w in between(words, top - 6, bottom + 6) if left < w.right and w.left < right)
        crossed = [word for word in near if top - 0.17 * word.size < word.middle < bottom + 0.17 * word.size]
        boxes = {i: box_of(i) for word in crossed for i in range(word.order, word.order + word.length)}
        if under := {i: box for i, box in boxes.items() if left < (box[0] + box[2]) / 2 < right}:
            spare = max(min(b[0] for b in under.values()) - left, right - max(b[2] for b in under.values()))
            letters.update(under if top < bottom or spare < crossed[0].size / 2 else ())
    for word in words if letters else ():
        marks = [word.order + offset in letters for offset in range(word.length)]
        # The signs of its scripts leave no way to tell a word's letters apart.
        if len(word.text) != word.length:
            marks = [2 * sum(marks) > len(marks)] * len(word.text)
        runs = groupby(zip(marks, word.text, strict=True), key=lambda pair: pair[0])
        parts = ((is_struck, "".join(letter for _, letter in run)) for is_struck, run in runs)
        word.text = "".join(struck(part) if is_struck else part for is_struck, part in parts)


def _restore_underscores(words: Sequence[Word], strokes: Sequence[Rule]) -> None:
    """TeX draws the underscore of max_connections as a line, and leaves a gap in the text."""
    for word, following in pairwise(words) if 0 < len(strokes) < 500 else ():
        in_gap = (r for r in strokes if word.right - 0.5 < r.start < r.end < following.left + 0.5)
        is_close = 0 < following.left - word.right < 0.7 * word.size
        if is_close and any(word.middle < stroke.at < word.bottom + 1 for stroke in in_gap):
            word.text, word.right = word.text + "_", following.left


def _add_address(words: list[Word], link: Sequence[int], address: str) -> None:
    """Where the sentence goes on after the link, the address waits for its end and names the link's text."""
    label = " ".join(words[index].text for index in link)
    # An address that is printed in full may be broken over lines.
    if linked(label, address) == label or label.replace(" ", "").strip(".,()") in address:
        return
    last = words[link[-1]]
    for word in words[link[-1] + 1 :]:
        is_beside = abs(word.middle - last.middle) < last.size / 2 and word.left - last.right < last.size
        if last.text.endswith((".", "!", "?", ";", ":")) or not (is_beside or _is_wrapped(words, last, word)):
            break
        last = word
    text = last.text.rstrip(".!?;:")
    note = address if last is words[link[-1]] else f"{label}: {address}"
    last.text = f"{text} ({note}){last.text[len(text) :]}"


def _is_wrapped(words: Sequence[Word], last: Word, following: Word) -> bool:
    """Whether a full line goes on below. The next row of a table begins under a gap between cells."""
    if not following.text[0].islower() or not 0 < following.middle - last.middle < 1.5 * last.size:
        return False
    line = (word for word in words if abs(word.middle - last.middle) < last.size / 2)
    filled = sum(word.right - word.left for word in line if following.left < word.right <= last.right)
    return following.left < last.left and filled > 0.6 * (last.right - following.left)


def join_fractions(page: Page) -> None:
    """Each becomes one word on the line of its bar. Shorter bars go first, as fractions may be nested."""
    words, taken, made = by_height(page.words), set[Word](), list[Word]()
    for bar in sorted((rule for rule in page.rules if rule.is_horizontal), key=lambda r: r.end - r.start):
        near = [w for w in (*between(words, bar.at - _REACH, bar.at + _REACH), *made) if w not in taken]
        if not any(_stands_beside(word, bar) for word in near):
            continue
        upper, lower = _term(near, bar, -1), _term(near, bar, 1)
        if upper and lower and min(upper.left, lower.left) - bar.start < 0.5 * upper.size:
            parts = [*upper.words, *lower.words]
            half = max(max(bar.at - word.top, word.bottom - bar.at) for word in parts)
            text = f"({grouped(upper.text)}/{grouped(lower.text)})"
            first = upper.words[0]
            made.append(Word(text, bar.start, bar.at - half, bar.end, bar.at + half, first.order, upper.size))
            taken.update(parts)
            page.rules.remove(bar)
    page.words = [word for word in (*page.words, *made) if word not in taken]


def _stands_beside(word: Word, bar: Rule) -> bool:
    """A bar is level with the middle of its line's letters. An underline or a table's border is not."""
    gap = max(bar.start - word.right, word.left - bar.end)
    return abs(word.middle - bar.at) < 0.25 * word.size and -1 < gap < 1.5 * word.size


def _term(words: list[Word], bar: Rule, side: int) -> Row | None:
    """The words just above or below the bar, if they are centred on it and keep within its ends."""
    over = (word for word in words if word.left < bar.end - 1 and word.right > bar.start + 1)
    gaps = ((word, word.top - bar.at if side > 0 else bar.at - word.bottom) for word in over)
    found = [w for w, gap in gaps if side * (w.middle - bar.at) > 0.25 * w.size and gap < 0.6 * w.size]
    if not found:
        return None
    row = Row(found)
    before, after = row.left - bar.start, bar.end - row.right
    return row if min(before, after) > -1.5 and abs(before - after) < 0.6 * row.size else None
