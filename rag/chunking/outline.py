"""A document's headings into sections, and the structure of reStructuredText and plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from istok.rag.chunking import cuts
from istok.rag.chunking.packing import WHOLE_CHARS, Line, Section, keep_whole, mark_table

MAX_TITLE_CHARS = 150

BATCH_LINES = 5000
# A list or a table that goes on for longer than this is parted where it stands.
_LONGEST_PART = 50_000
# Towards both limits, a long line counts once more for every so many characters.
_LINE_CHARS = 200

_RULE = re.compile(r"""([=\-~^"'`#*+_.:<>])\1+""")
_ITEM = re.compile(r"(?:[-*+•–]|\d{1,3}[.)]|#\.)\s")
_LABEL = re.compile(r"\.\. (?:_.+:$|index::)")
_GRID_BORDER = re.compile(r"\+[-=+]{3,}\+")
_COLUMN_RULES = re.compile(r"=+(?: +=+)+")
_ROLE = re.compile(r"(?::[\w:.-]{1,30}:)?`+~?([^`]+?)(?: <[^`<>]+>)?`+_{0,2}")
_EMPHASIS = re.compile(r"(\*{1,2})(\w[^*]*)\1")


@dataclass(frozen=True, slots=True)
class Heading:
    # It takes up lines[start:end], with its underline if it has one.
    start: int
    end: int
    level: int
    title: str


def outline_sections(
    lines: Sequence[Line], headings: Sequence[Heading], path: list[Heading] | None = None
) -> list[Section]:
    """One section a heading. A heading with no text of its own joins the section below, or else the last.

    For a document that comes in parts, `path` holds the headings in force, and is kept up to date.
    """
    bounds: list[tuple[int, str]] = []
    path = [] if path is None else path
    start = body = 0
    for heading in (*headings, Heading(len(lines), len(lines), 0, "")):
        filled = next((line for line in lines[body : heading.start] if line.text.strip()), None)
        if filled:
            bounds.append((start, _path_text(path)))
            for line in lines[start:body]:
                line.cost_before += cuts.AFTER_HEADING
                line.cost_within += cuts.AFTER_HEADING
            filled.cost_before += cuts.AFTER_HEADING
            start = heading.start
        if heading.start < len(lines):
            path[:] = [*(above for above in path if above.level < heading.level), heading]
        body = heading.end
    for line in lines[start:] if bounds else ():
        line.cost_before += cuts.AFTER_HEADING
    bounds = bounds or [(0, _path_text(path))]
    ends = [*(first for first, _ in bounds[1:]), len(lines)]
    return [Section(lines[first:end], title) for (first, title), end in zip(bounds, ends, strict=True)]


def _path_text(path: Sequence[Heading]) -> str:
    titles = dict.fromkeys(heading.title[:MAX_TITLE_CHARS] for heading in path if heading.title)
    return " > ".join(titles)


def underlined_sections(lines: Iterable[Line]) -> Iterator[Section]:
    for _, run in groupby(_numbered_sections(lines), key=lambda pair: pair[0]):
        pieces = (section for _, section in run)
        yield replace(next(pieces), more=(line for piece in pieces for line in piece.lines))


def _numbered_sections(source: Iterable[Line]) -> Iterator[tuple[int, Section]]:
    """A section that goes on from one part into the next comes in pieces with the same number."""
    number = 0
    levels: dict[tuple[str, bool], int] = {}
    path: list[Heading] = []
    for index, lines in enumerate(_parts(source)):
        texts = [line.text.rstrip() for line in lines]
        _mark_lists(lines, texts)
        _mark_literal_blocks(lines, texts)
        _mark_tables(lines, texts)
        first_cost = lines[0].cost_before
        sections = outline_sections(lines, list(_headings(texts, levels)), path)
        if index:
            # The outline has taken this line for the first below a heading.
            lines[0].cost_before = first_cost
        yield from enumerate(sections, number)
        number += len(sections) - 1


def _parts(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Batches of lines, parted only where no heading, list, block or table can reach across."""
    part: list[Line] = []
    size = 0
    in_table = follows_text = may_part = False
    for line in lines:
        text = line.text.rstrip()
        is_rule = bool(_RULE.fullmatch(text))
        # Whether the line above is a title shows only now.
        if (may_part and not is_rule) or (size > _LONGEST_PART and len(part) > 1):
            yield part[:-1]
            part, size = part[-1:], 1
        in_table = bool(text) and (in_table or _is_border(text.lstrip()))
        may_part = size >= BATCH_LINES and follows_text and not (in_table or is_rule)
        may_part = may_part and bool(text[:1].strip()) and not (_ITEM.match(text) or _LABEL.match(text))
        follows_text = not is_rule if text else follows_text
        part.append(line)
        size += 1 + len(text) // _LINE_CHARS
    yield part


def _is_border(text: str) -> bool:
    return text.startswith(("+", "=")) and bool(_GRID_BORDER.fullmatch(text) or _COLUMN_RULES.fullmatch(text))


def _headings(texts: Sequence[str], levels: dict[tuple[str, bool], int]) -> Iterator[Heading]:
    """`levels` gathers the styles: a style's level is the order in which the document first uses it."""
    taken = 0
    for index in range(1, len(texts)):
        rule, title = texts[index], texts[index - 1]
        is_rule = index > taken and _RULE.fullmatch(rule) and len(rule) >= min(len(title), 4)
        if not is_rule or len(title) > MAX_TITLE_CHARS or not any(map(str.isalnum, title)):
            continue
        overlined = index - 2 >= taken and texts[index - 2] == rule
        start = index - 2 if overlined else index - 1
        stands_apart = start == taken or not texts[start - 1] or _LABEL.match(texts[start - 1])
        if not stands_apart or (title[0].isspace() and not overlined):
            continue
        # Link targets above a heading belong to it.
        while start > taken and (not texts[start - 1] or _LABEL.match(texts[start - 1])):
            start -= 1
        level = levels.setdefault((rule[0], overlined), len(levels) + 1)
        yield Heading(start, index + 1, level, _EMPHASIS.sub(r"\2", _ROLE.sub(r"\1", title.strip())))
        taken = index + 1


def _indented_end(texts: Sequence[str], start: int) -> int:
    """Where the lines indented below texts[start] end."""
    indent = len(texts[start]) - len(texts[start].lstrip())
    end = start + 1
    while end < len(texts) and not texts[end][: indent + 1].strip():
        end += 1
    return end


def _mark_lists(lines: Sequence[Line], texts: Sequence[str]) -> None:
    index = 0
    while index < len(texts):
        first = index
        while index < len(texts) and _ITEM.match(texts[index].lstrip()):
            end = _indented_end(texts, index)
            keep_whole(lines[index:end], WHOLE_CHARS["prose"])
            index = end
        if index == first:
            index += 1
        else:
            keep_whole(lines[first:index])


def _mark_literal_blocks(lines: Sequence[Line], texts: Sequence[str]) -> None:
    end = 0
    for index, text in enumerate(texts):
        if index >= end and (text.endswith("::") or text.lstrip().startswith(".. ")):
            block_end = _indented_end(texts, index)
            keep_whole(lines[index:block_end])
            # A long directive, such as a class's description, has blocks of its own inside.
            end = block_end if block_end - index < 40 or text.startswith(" " * 12) else index


def _mark_tables(lines: Sequence[Line], texts: Sequence[str]) -> None:
    end = 0
    for start, text in enumerate(texts):
        border = text.lstrip()
        if start < end or not _is_border(border):
            continue
        end = next((index for index in range(start, len(texts)) if not texts[index]), len(texts))
        rules = (at for at in range(start + 1, end - 1) if texts[at].lstrip().startswith(("+=", "==")))
        body = next(rules, start - 1) + 1
        mark_table(lines[start:body], lines[body:end])
        if border.startswith("+"):
            # A grid's row runs from one border to the next.
            for index in range(body + 1, end):
                if not _GRID_BORDER.fullmatch(texts[index - 1].lstrip()):
                    lines[index].cost_before += cuts.WORD
