"""Plain text, reStructuredText and Markdown, cited by line."""

from istok.rag.chunking.markdown import markdown_sections
from istok.rag.chunking.packing import numbered, numbered_lines, pack
from istok.rag.chunking.underlined import underlined_sections
from istok.rag.readers.decoding import Text
from istok.rag.readers.markdown import written_out
from istok.rag.readers.reading import Reading


def read_plain(name: str, text: Text) -> Reading:
    return Reading(pack(underlined_sections(numbered(text.lines()))))


def read_markdown(name: str, text: str) -> Reading:
    return Reading(pack(markdown_sections(written_out(numbered_lines(text)))))
