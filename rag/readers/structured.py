"""JSON, YAML, TOML, XML and their kin, as text with lines. JSON that holds a chat is read as one."""

import json
import re
import unicodedata
from dataclasses import replace

from istok.rag.chunking.indentation import key_paths, mark_indentation
from istok.rag.chunking.packing import MAX_HEADING_CHARS, Section, numbered_lines, pack
from istok.rag.readers.chat_lines import read_chat_lines
from istok.rag.readers.reading import Reading
from istok.rag.readers.telegram import read_export

_JSON_ESCAPE = re.compile(
    r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}"
)
_XML_ESCAPE = re.compile(r"&#(?:(\d{3,5})|x([0-9a-fA-F]{2,4}));")


def read(name: str, text: str) -> Reading:
    lines = numbered_lines(_unescaped(text))
    mark_indentation(lines)
    paths = key_paths(lines)
    chunks = pack([Section(lines, kind="code")])
    headings = (" > ".join(paths[int(chunk.places[0][1:]) - 1])[-MAX_HEADING_CHARS:] for chunk in chunks)
    return Reading(
        tuple(replace(chunk, heading=heading) for chunk, heading in zip(chunks, headings, strict=True))
    )


def read_json(name: str, text: str) -> Reading:
    return read_export(text) or read_chat_lines(text) or read(name, text)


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
