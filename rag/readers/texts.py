"""Prose, code and data that are indexed as they are written, and cited by line."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from more_itertools import unique_justseen

from istok.rag.chunking.blocks import Block, block_sections
from istok.rag.chunking.outline import underlined_sections
from istok.rag.chunking.packing import MAX_HEADING_CHARS, Line, numbered, numbered_lines, pack
from istok.rag.chunking.roles import is_marked_generated
from istok.rag.chunking.spool import spooled
from istok.rag.chunking.symbols import code_blocks, is_hand_written, parse
from istok.rag.facts import Fact, unparsed
from istok.rag.readers.markdown import markdown_sections
from istok.rag.readers.reading import Reading, Text
from istok.rag.systems.code.extract import code_facts
from istok.rag.systems.config.documents import named_file_facts, read_documents
from istok.rag.systems.config.tree import MAX_PARSED_CHARS, parse_json, parse_yaml
from istok.rag.values import Chunk

DATA = ("data", "yaml", "json")
# What undoes a migration is not run with the others. Flyway's begin with U.
_UNDOING = re.compile(r"(?i:(?:.*[._])?(?:down|rollback)\.sql)|U\d[\d._]*__.*")
_ESCAPE = re.compile(
    r"\\\\|\\u(?i:d[89ab][\da-f]{2}\\ud[c-f][\da-f]{2}|[\da-f]{4})|&#(?:(\d{3,5})|x([\da-fA-F]{2,4}));",
    re.ASCII,
)
_TABLE_NAME = re.compile(r"\[\[?([^\[\],]{1,100})\]\]?")
_KEY = re.compile(r"""(?:- )?(?:"([^"]{1,80})"\s*:|([\w./{}'-]{1,80}):(?!\S)|<([\w:.-]{1,80}))""")
_MAX_KEYS = 8


def read(kind: str, name: str, text: Text) -> Reading:
    """Markdown and parsed code are held whole. The memory of the others does not grow with the file."""
    head = text.head(MAX_PARSED_CHARS)
    blocks, facts = _outline(kind, name, head)
    if kind == "parsed code":
        chunks, facts = read_code(name, text.whole())
    elif kind == "markdown":
        chunks = pack(markdown_sections(numbered_lines(text.whole())))
    elif kind == "plain":
        chunks = pack(underlined_sections(numbered(text.lines())))
    else:
        chunks = pack(block_sections(numbered(text.lines()), blocks))
    if kind in DATA and not blocks:
        chunks = spooled(_headed_by_keys(chunks, text))
    facts = (*facts, *named_file_facts(name, head))
    return Reading(chunks, tuple(fact.name for fact in facts if fact.kind == "gap"), facts=facts)


def read_code(name: str, text: str) -> tuple[Sequence[Chunk], Sequence[Fact]]:
    source = text.encode(errors="replace")
    root = parse(PurePosixPath(name).suffix.lower(), source)
    facts = code_facts(name, root, source) if root else [unparsed(1)] * is_hand_written(source)
    if is_marked_generated(text):
        # A generated client or server lists all that it could serve or call, not what the service does.
        facts = [fact for fact in facts if fact.kind not in ("endpoint", "link", "gap", "constant")]
    lines = numbered_lines(text)
    return pack(block_sections(lines, [*code_blocks(root, lines)] if root else [], is_code=True)), facts


def _outline(kind: str, name: str, head: str) -> tuple[Sequence[Block], Sequence[Fact]]:
    """The schemas' parsers are slow to load, and are imported on first use."""
    if kind == "sql":
        from istok.rag.systems.schemas.sql import read_sql

        blocks, facts = read_sql(head)
        return blocks, () if _UNDOING.fullmatch(name) else facts
    if kind == "proto":
        from istok.rag.systems.schemas.proto import read_proto

        return read_proto(head)
    parser = {"yaml": parse_yaml, "json": parse_json}.get(kind)
    return read_documents(name, parser(head)) if parser else ((), ())


def _headed_by_keys(chunks: Sequence[Chunk], text: Text) -> Iterator[Chunk]:
    """For the formats that have no parser here, and for a file that is broken or too large to parse."""
    paths, place = _key_paths(numbered(text.lines())), ""
    for chunk in chunks:
        if chunk.places[0] != place:
            place = chunk.places[0]
            keys = next(path for at, path in paths if at == place)
        yield replace(chunk, heading=chunk.heading or " > ".join(keys)[-MAX_HEADING_CHARS:])


def _key_paths(lines: Iterable[Line]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each line of JSON, YAML, TOML, INI or XML, with the keys that enclose it by their indentation."""
    enclosing: list[tuple[int, tuple[str, ...]]] = [(-1, ())]
    for line in unique_justseen(lines, lambda line: line.place):
        code = line.text.lstrip()
        if table := _TABLE_NAME.fullmatch(line.text.rstrip()):
            enclosing = [(-1, (table[1],))]
        # YAML lets a list's items stand level with their key.
        indent = len(line.text) - len(code) + (2 if code.startswith("- ") else 0)
        while code[:1] not in "#;" and enclosing[-1][0] >= indent:
            enclosing.pop()
        yield line.place, (path := enclosing[-1][1])
        if key := _KEY.match(code):
            enclosing.append((indent, (*path, key[1] or key[2] or key[3])[-_MAX_KEYS:]))


def unescaped(text: str) -> str:
    """Many programs write every Cyrillic letter as an escape, which no search would find."""
    return _ESCAPE.sub(_character, text)


def _character(escape: re.Match[str]) -> str:
    number = int(escape[1]) if escape[1] else int(escape[2] or "0", 16)
    character: str = chr(number) if escape[0][0] == "&" else json.loads(f'"{escape[0]}"')
    is_unreadable = character.isascii() or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
    return escape[0] if is_unreadable else character
