"""Source code, cited by line."""

from pathlib import PurePosixPath

from istok.rag.chunking.code import code_sections
from istok.rag.chunking.indentation import mark_indentation
from istok.rag.chunking.packing import Section, numbered_lines, pack
from istok.rag.readers.reading import Reading


def read(name: str, text: str) -> Reading:
    return Reading(pack(code_sections(numbered_lines(text), PurePosixPath(name).suffix.lower())))


def read_lines(name: str, text: str) -> Reading:
    lines = numbered_lines(text)
    mark_indentation(lines)
    return Reading(pack([Section(lines, kind="code")]))
