"""Jupyter notebooks: cells and their text output, cited by their lines in the .ipynb file."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from pydantic import BaseModel

from istok.config.errors import ReadError
from istok.rag.chunking.markdown import markdown_sections
from istok.rag.chunking.packing import Line, pack
from istok.rag.readers.decoding import strip_colours
from istok.rag.readers.markdown import written_out
from istok.rag.readers.reading import Reading

# Longer output is a log or a dump of data.
MAX_OUTPUT_CHARS = 3000
# The closing quote is optional, or an unclosed string would be scanned again from every quote within it.
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?(\s*:)?')
_OBJECT_ADDRESS = re.compile(r"\[?<[^\n]*>\]?")


class _String(BaseModel):
    line: int
    text: str


_Text = _String | list[_String]


class _Output(BaseModel):
    text: _Text = []
    data: dict[str, Any] = {}
    ename: _String | None = None
    evalue: _String | None = None


class _Shown(BaseModel):
    text: _Text


class _Cell(BaseModel):
    cell_type: _String
    source: _Text = []
    # The name of a code cell's source before format 4.
    input: _Text = []
    outputs: list[_Output] = []


class _Notebook(BaseModel):
    cells: list[_Cell]


def read(name: str, text: str) -> Reading:
    try:
        lines = [line for cell in _cells(text) for line in _cell_lines(cell)]
    except json.JSONDecodeError as error:
        raise ReadError(
            f"the notebook is not valid JSON at line {error.lineno}: mend it, or save it again from Jupyter"
        ) from error
    except (ValueError, RecursionError) as error:
        raise ReadError("not a Jupyter notebook: its cells are missing or malformed") from error
    return Reading(pack(markdown_sections(written_out(lines))))


def _cells(text: str) -> list[_Cell]:
    # A JSON parser forgets where values stood, so each string is first wrapped with its line's number.
    numbered = "\n".join(_numbered(line, number) for number, line in enumerate(text.split("\n"), 1))
    notebook = json.loads(numbered, strict=False)
    sheets = notebook.get("worksheets") if isinstance(notebook, dict) else None
    parts = sheets if isinstance(sheets, list) else [notebook]
    return [cell for part in parts for cell in _Notebook.model_validate(part).cells]


def _numbered(line: str, number: int) -> str:
    return _STRING.sub(
        lambda string: string[0] if string[1] else f'{{"line":{number},"text":{string[0]}}}', line
    )


def _cell_lines(cell: _Cell) -> Iterator[Line]:
    source = _lines(cell.source or cell.input)
    if cell.cell_type.text == "markdown":
        yield from (*source, *(Line("", last.place) for last in source[-1:]))
        return
    yield from _fenced(source)
    for output in cell.outputs:
        lines = _output_lines(output)
        sizes = accumulate(len(line.text) + 1 for line in lines)
        yield from _fenced(
            [line for line, size in zip(lines, sizes, strict=True) if size <= MAX_OUTPUT_CHARS]
        )


def _output_lines(output: _Output) -> list[Line]:
    if output.ename and output.evalue:
        return _lines(_String(line=output.evalue.line, text=f"{output.ename.text}: {output.evalue.text}"))
    shown = output.data.get("text/markdown") or output.data.get("text/plain")
    lines = _lines(_Shown(text=shown).text if shown else output.text)
    # <Figure size 640x480> stands in for a picture.
    return [] if shown and len(lines) == 1 and _OBJECT_ADDRESS.fullmatch(lines[0].text) else lines


def _lines(text: _Text) -> list[Line]:
    lines = []
    for string in text if isinstance(text, list) else [text]:
        clean = strip_colours(string.text).replace("\r\n", "\n").removesuffix("\n")
        # A progress bar redraws its line after each carriage return.
        lines += [
            Line(line.rstrip("\r").rpartition("\r")[2], f"L{string.line}") for line in clean.split("\n")
        ]
    return lines


def _fenced(lines: Sequence[Line]) -> list[Line]:
    if not any(line.text.strip() for line in lines):
        return []
    longest = max((len(run) for line in lines for run in re.findall("`{3,}", line.text)), default=2)
    fence = "`" * (longest + 1)
    return [Line(fence, lines[0].place), *lines, Line(fence, lines[-1].place), Line("", lines[-1].place)]
