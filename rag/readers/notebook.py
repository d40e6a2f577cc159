"""Jupyter notebooks: cells and their text output, cited by their lines in the .ipynb file."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from istok.config.errors import ReadError
from istok.rag.chunking.packing import Line, pack
from istok.rag.readers.inline import strip_colours
from istok.rag.readers.markdown import markdown_sections
from istok.rag.readers.reading import MALFORMED, Reading

# Longer output is a log or a dump of data.
MAX_OUTPUT_CHARS = 3000
# The closing quote is optional, or an unclosed string would be scanned again from every quote within it.
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?(\s*:)?')


def read(text: str) -> Reading:
    # A JSON parser forgets where values stood, so each string is first wrapped with its line's number.
    wrapped = "\n".join(_wrapped(line, number) for number, line in enumerate(text.split("\n"), 1))
    try:
        notebook = json.loads(wrapped, strict=False)
        cells = [cell for sheet in notebook.get("worksheets") or [notebook] for cell in sheet["cells"]]
        lines = [line for cell in cells for line in _cell_lines(cell)]
    except json.JSONDecodeError as error:
        advice = "mend it, or save it again from Jupyter"
        raise ReadError(f"the notebook is not valid JSON at line {error.lineno}: {advice}") from error
    except MALFORMED as error:
        raise ReadError("not a Jupyter notebook: its cells are missing or malformed") from error
    return Reading(pack(markdown_sections(lines)))


def _wrapped(line: str, number: int) -> str:
    return _STRING.sub(lambda each: each[0] if each[1] else f'{{"line":{number},"text":{each[0]}}}', line)


def _cell_lines(cell: Any) -> Iterator[Line]:
    # Before format 4, a code cell's source was its "input".
    source = list(_lines(cell.get("source") or cell.get("input")))
    if cell["cell_type"]["text"] == "markdown":
        yield from (*source, *(Line("", last.place) for last in source[-1:]))
        return
    yield from _fenced(source)
    for lines in map(_output_lines, cell.get("outputs", ())):
        sizes = accumulate(len(line.text) + 1 for line in lines)
        yield from _fenced(lines[: sum(size <= MAX_OUTPUT_CHARS for size in sizes)])


def _output_lines(output: Any) -> list[Line]:
    if (name := output.get("ename")) and (error := output.get("evalue")):
        return list(_lines({**error, "text": f"{name['text']}: {error['text']}"}))
    data = output.get("data", {})
    lines = list(_lines(data.get("text/markdown") or data.get("text/plain") or output.get("text")))
    # <Figure size 640x480> stands in for a picture.
    return [] if data and len(lines) == 1 and re.fullmatch(r"\[?<.*>\]?", lines[0].text) else lines


def _lines(strings: Any) -> Iterator[Line]:
    for string in [strings] if isinstance(strings, dict) else strings or ():
        for line in strip_colours(string["text"]).removesuffix("\n").split("\n"):
            # A progress bar redraws its line after each carriage return.
            yield Line(line.rstrip("\r").rpartition("\r")[2], f"L{string['line']}")


def _fenced(lines: Sequence[Line]) -> list[Line]:
    if not any(line.text.strip() for line in lines):
        return []
    fence = "`" + max((run for line in lines for run in re.findall("`{3,}", line.text)), default="``")
    return [Line(fence, lines[0].place), *lines, Line(fence, lines[-1].place), Line("", lines[-1].place)]
