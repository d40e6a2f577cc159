"""JSON, YAML, TOML, XML and their kin, as text with lines. JSON that holds a chat is read as one."""

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from istok.rag.chunking.blocks import block_sections
from istok.rag.chunking.indentation import key_paths
from istok.rag.chunking.packing import MAX_HEADING_CHARS, numbered_lines, pack
from istok.rag.readers.chat_lines import read_chat_lines
from istok.rag.readers.reading import Reading
from istok.rag.readers.telegram import read_export
from istok.rag.readers.workspaces import read_mattermost
from istok.rag.systems.config.documents import read_documents
from istok.rag.systems.config.tree import Node, parse_json, parse_yaml
from istok.rag.values import Chunk

_JSON_ESCAPE = re.compile(
    r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}"
)
_DIAGRAM = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<mx(?:file|GraphModel)\b")
_XML_ESCAPE = re.compile(r"&#(?:(\d{3,5})|x([0-9a-fA-F]{2,4}));")


def read(name: str, text: str) -> Reading:
    if _DIAGRAM.match(text):
        from istok.rag.readers import diagrams

        return diagrams.read(name, text)
    return _by_indentation(_unescaped(text))


def read_yaml(name: str, text: str) -> Reading:
    return _by_structure(name, _unescaped(text), parse_yaml)


def read_json(name: str, text: str) -> Reading:
    return (
        read_mattermost(text)
        or read_export(text)
        or read_chat_lines(text)
        or _by_structure(name, _unescaped(text), parse_json)
    )


def _by_structure(name: str, text: str, parse: Callable[[str], list[Node]]) -> Reading:
    blocks, facts = read_documents(name, parse(text))
    if not blocks:
        return _by_indentation(text)
    return Reading(pack(block_sections(numbered_lines(text), blocks)), facts=tuple(facts))


def _by_indentation(text: str) -> Reading:
    """For the formats that have no parser here, and for a file that is broken or too large to parse."""
    lines = numbered_lines(text)
    paths = key_paths(lines)

    def headed(chunk: Chunk) -> Chunk:
        keys = " > ".join(paths[int(chunk.places[0][1:]) - 1])[-MAX_HEADING_CHARS:]
        return replace(chunk, heading=chunk.heading or keys)

    return Reading(tuple(map(headed, pack(block_sections(lines, ())))))


def _unescaped(text: str) -> str:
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
