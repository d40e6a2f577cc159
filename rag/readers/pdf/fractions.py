"""Fractions, which a PDF draws as two short lines of text with a rule between them."""

from bisect import bisect_left

from istok.rag.readers.inline import grouped
from istok.rag.readers.pdf.pages import Page
from istok.rag.readers.pdf.words import Row, Rule, Word

# In points: how far from its bar the words of a fraction are looked for.
_REACH = 30


def join_fractions(page: Page) -> None:
    """Each becomes one word on the line of its bar. Shorter bars go first, as fractions may be nested."""
    words = sorted(page.words, key=lambda word: word.middle)
    middles = [word.middle for word in words]
    taken: set[int] = set()
    made: list[Word] = []
    for bar in sorted((rule for rule in page.rules if rule.is_horizontal), key=lambda r: r.end - r.start):
        band = words[bisect_left(middles, bar.at - _REACH) : bisect_left(middles, bar.at + _REACH)]
        near = [word for word in (*band, *made) if id(word) not in taken]
        if not any(_stands_beside(word, bar) for word in near):
            continue
        upper, lower = _term(near, bar, -1), _term(near, bar, 1)
        if upper and lower and min(upper.left, lower.left) - bar.start < 0.5 * upper.size:
            parts = [*upper.words, *lower.words]
            half = max(max(bar.at - word.top, word.bottom - bar.at) for word in parts)
            text = f"({grouped(upper.text)}/{grouped(lower.text)})"
            first = upper.words[0]
            made.append(Word(text, bar.start, bar.at - half, bar.end, bar.at + half, first.order, upper.size))
            taken.update(map(id, parts))
            page.rules.remove(bar)
    page.words = [word for word in (*page.words, *made) if id(word) not in taken]


def _stands_beside(word: Word, bar: Rule) -> bool:
    """A bar is level with the middle of its line's letters. An underline or a table's border is not."""
    gap = max(bar.start - word.right, word.left - bar.end)
    return abs(word.middle - bar.at) < 0.25 * word.size and -1 < gap < 1.5 * word.size


def _term(words: list[Word], bar: Rule, side: int) -> Row | None:
    """The words just above or below the bar, if they are centred on it and keep within its ends."""
    found = [
        word
        for word in words
        if side * (word.middle - bar.at) > 0.25 * word.size
        and (word.top - bar.at if side > 0 else bar.at - word.bottom) < 0.6 * word.size
        and word.left < bar.end - 1
        and word.right > bar.start + 1
    ]
    if not found:
        return None
    row = Row(found)
    before, after = row.left - bar.start, bar.end - row.right
    return row if min(before, after) > -1.5 and abs(before - after) < 0.6 * row.size else None
