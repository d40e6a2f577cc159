"""Opening a file at a line, and the outline of a file or a folder."""

import posixpath
from collections.abc import Sequence
from itertools import groupby, takewhile

from more_itertools import ilen

from istok.rag import uris
from istok.rag.chunking.blocks import LICENCE_HEADING
from istok.rag.limits import MAX_POINTERS
from istok.rag.navigation.view import MAX_BROUGHT, Findings, Pointer, View, line_in
from istok.rag.store.browsing import ChunkRow, FileRow, chunks_of
from istok.rag.store.index.map_facts import facts_in

_NEARBY = 12


def read(view: View, path: str, line: int = 1) -> Findings:
    """The chunk at that line with the rest of its function or section. Line 1 opens the file's start."""
    file = view.file(path)
    line = line if line > 1 else line_in(path) or 1
    rows = chunks_of(view.connection, file.document.uri)
    spans = [row.lines for row in rows]
    # The chunk that holds the line, or else the nearest after it, or else before it.
    distances = [(end < line, 0 if start <= line <= end else abs(start - line)) for start, end in spans]
    at = distances.index(min(distances))
    if line == 1:
        at += rows[0].heading == LICENCE_HEADING and len(rows) > 1
        chosen = list(range(at, len(rows)))[:MAX_BROUGHT]
    else:
        whole = _function_at(view, rows, at, line) or _section_at(rows, at)
        # A long one is shown from its start if that reaches the line, and else from the line on.
        start = whole[0] if at - whole[0] < MAX_BROUGHT else min(at, whole[-1] - MAX_BROUGHT + 1)
        chosen = [each for each in whole if each >= start][:MAX_BROUGHT]
    others = _headings(file, rows[chosen[-1] + 1 :])[:_NEARBY]
    others += _headings(file, rows[: chosen[0]])[::-1][: _NEARBY - len(others)]
    unit = "Lines" if rows[0].place.startswith("L") else "Passages"
    note = f"{unit} {spans[chosen[0]][0]}-{spans[chosen[-1]][1]} of {max(end for _, end in spans)}."
    return Findings(note, view.labelled(view.hits(rows[each].id for each in chosen)), tuple(others))


def outline(view: View, path: str = "", line: int = 1) -> Findings:
    """A folder's subfolders and files, the files that match a glob, or a file's symbols from `line` on."""
    is_named = bool(path.strip("./ "))
    below = view.at(path) if is_named else view.files()
    if not below:
        found = view.files(path)
        if is_named and not found:
            raise view.missing(path)
        return _listing(f"Matching files: {len(found)}.", [_file_pointer(each) for each in found])
    folder = uris.decode(path).strip().removeprefix("./").strip("/").casefold() if is_named else ""
    if entries := _entries(below, folder):
        return _listing(f"Files at or below it: {len(below)}.", entries)
    file = view.file(path)
    rows = chunks_of(view.connection, file.document.uri)
    defined = facts_in(view.connection, (row.id for row in rows), ["definition"])
    defined.sort(key=lambda each: each.fact.line)
    pointers = [*map(Pointer.to_definition, defined)] or _headings(file, rows)
    later = [each for each in pointers if each.lines and each.lines[1] >= line]
    return _listing(f"Symbols and headings: {len(later)}. Pass `line` to list them from a line on.", later)


def _listing(note: str, pointers: Sequence[Pointer]) -> Findings:
    return Findings(note, (), tuple(pointers[:MAX_POINTERS]), len(pointers[MAX_POINTERS:]))


def _entries(files: Sequence[FileRow], folder: str) -> list[Pointer]:
    """The subfolders come first, so that a folder of many files cannot hide them."""
    inside: dict[str, list[FileRow]] = {}
    own = []
    for file in files:
        uri, path = uris.decode(file.document.uri), file.document.full_path
        rest = f"/{uri}".casefold().partition(f"/{folder}/")[2] if folder else path
        # A folder above the source's own has no place in a file's path.
        depth = min(rest.count("/"), path.count("/"))
        if depth:
            inside.setdefault(path.rsplit("/", depth)[0], []).append(file)
        elif rest:
            own.append(_file_pointer(file))
    return [*map(_folder_pointer, inside.values()), *own]


def _folder_pointer(files: Sequence[FileRow]) -> Pointer:
    """A chain of folders that hold nothing else, as Java's packages are, is one entry."""
    if len(files) == 1:
        return _file_pointer(files[0])
    common = posixpath.commonpath([posixpath.dirname(each.document.full_path) for each in files])
    return Pointer(f"{common}/", label=f"({len(files)} files)")


def _file_pointer(file: FileRow) -> Pointer:
    label = "" if file.chunk_count else f"(not indexed: {file.reason[:100]})"
    return Pointer(file.document.full_path, label=label, uri=file.document.uri)


def _headings(file: FileRow, rows: Sequence[ChunkRow]) -> list[Pointer]:
    pointers = []
    for heading, group in groupby(rows, key=lambda row: row.heading):
        run = list(group)
        uri = f"{file.document.uri}#{run[0].place}".removesuffix("#")
        pointers.append(Pointer(file.document.full_path, (run[0].lines[0], run[-1].lines[1]), heading, uri))
    return pointers


def _function_at(view: View, rows: Sequence[ChunkRow], at: int, line: int) -> list[int]:
    """The chunks of the outermost function around the line, by their places in `rows`."""
    if rows[at].heading:
        for each in facts_in(view.connection, (row.id for row in rows[: at + 2]), ["definition"]):
            first, last = each.fact.lines
            if each.fact.value == "function" and first <= line <= last:
                within = (n for n, row in enumerate(rows) if row.lines[0] <= last and first <= row.lines[1])
                return sorted({at, *within})
    return []


def _section_at(rows: Sequence[ChunkRow], at: int) -> list[int]:
    """The chunks under the same heading, and those of its subsections or its methods."""
    heading = rows[at].heading
    within = (f"{heading} > ", f"{heading.rpartition(', ')[2]}.")
    above = takewhile(lambda row: heading and row.heading == heading, reversed(rows[:at]))
    below = takewhile(lambda row: row.heading == heading or row.heading.startswith(within), rows[at:])
    return list(range(at - ilen(above), at + ilen(below)))
