"""JSON, YAML, TOML, XML and their kin, as text with lines. JSON that holds a chat is read as one."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, tee

from istok.rag.chunking.blocks import block_sections
from istok.rag.chunking.indentation import key_paths
from istok.rag.chunking.packing import MAX_HEADING_CHARS, numbered, pack, section_chunks
from istok.rag.chunking.spool import spooled
from istok.rag.readers.chat_lines import read_chat_lines
from istok.rag.readers.decoding import Text
from istok.rag.readers.mattermost import read_mattermost
from istok.rag.readers.reading import Reading
from istok.rag.readers.telegram import read_export
from istok.rag.systems.config.documents import read_documents
from istok.rag.systems.config.tree import MAX_PARSED_CHARS, Node, parse_json, parse_yaml
from istok.rag.values import Chunk

_SAMPLE_CHARS = 500_000
# An object on each of the first two lines, and not the version with which Mattermost's export begins.
_LINES_OF_DATA = re.compile(r'\s*\{(?![^\n]*"type": ?"version")[^\n]*\}\s*\n\{')
_JSON_ESCAPE = re.compile(
    r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}"
)
_DIAGRAM = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<mx(?:file|GraphModel)\b")
_XML_ESCAPE = re.compile(r"&#(?:(\d{3,5})|x([0-9a-fA-F]{2,4}));")


def read(name: str, text: Text) -> Reading:
    return _by_structure(name, text, lambda _: [])


def read_yaml(name: str, text: Text) -> Reading:
    return _by_structure(name, text, parse_yaml)


def read_json(name: str, text: Text) -> Reading:
    return _by_structure(name, text, parse_json)


def is_diagram(text: Text) -> bool:
    return bool(_DIAGRAM.match(text.head(_SAMPLE_CHARS)))


def as_chat(text: Text) -> Reading | None:
    # A chat is read whole, for its threads. JSON Lines show in their first lines whether they are one.
    head = text.head(_SAMPLE_CHARS)
    if _LINES_OF_DATA.match(head) and not read_chat_lines(head):
        return None
    whole = text.whole()
    return read_mattermost(whole) or read_export(whole) or read_chat_lines(whole)


def _by_structure(name: str, text: Text, parse: Callable[[str], list[Node]]) -> Reading:
    blocks, facts = read_documents(name, parse(text.head(MAX_PARSED_CHARS)))
    if not blocks:
        return Reading(spooled(_by_indentation(text)), facts=tuple(facts))
    return Reading(pack(block_sections(numbered(text.lines()), blocks)), facts=tuple(facts))


def _by_indentation(text: Text) -> Iterator[Chunk]:
    """For the formats that have no parser here, and for a file that is broken or too large to parse."""
    lines, same = tee(numbered(text.lines()))
    paths, place = enumerate(key_paths(same), 1), ""
    for chunk in chain.from_iterable(map(section_chunks, block_sections(lines, ()))):
        if chunk.places[0] != place:
            place = chunk.places[0]
            keys = next(path for number, path in paths if f"L{number}" == place)
        yield replace(chunk, heading=chunk.heading or " > ".join(keys)[-MAX_HEADING_CHARS:])


def unescaped(text: str) -> str:
    """Many programs write every Cyrillic letter as an escape, which no search would find."""
    return _XML_ESCAPE.sub(_xml_character, _JSON_ESCAPE.sub(_json_character, text))


def _json_character(escape: re.Match[str]) -> str:
    character: str = json.loads(f'"{escape[0]}"')
    return character if _is_readable(character) else escape[0]


def _xml_character(escape: re.Match[str]) -> str:
    character = chr(int(escape[1]) if escape[1] else int(escape[2], 16))
    return character if _is_readable(character) else escape[0]


def _is_readable(character: str) -> bool:
    return not character.isascii() and unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp")
