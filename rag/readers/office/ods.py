"""The cells of OpenDocument spreadsheets, which store each one's text as it is shown."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from odfdo import Element

from istok.config.errors import ReadError
from istok.rag.readers.blocks import plain_text
from istok.rag.readers.office.grids import Grid
from istok.rag.readers.office.odt import ROWS, Flow, count, open_document, value_of

# A file can say "this cell, a billion times" in a few bytes.
_MAX_REPEATED_CELLS = 1_000_000


def ods_grids(data: bytes) -> Iterator[Grid]:
    """Empty rows are counted, never unfolded."""
    document = open_document(data)
    flow, repeated = Flow(document), 0
    for table in document.body.get_elements("table:table"):
        grid, number = Grid(value_of(table, "table:name")), 1
        grid.boxes += [(1, plain_text(flow.blocks(shapes))) for shapes in table.get_elements("table:shapes")]
        # A cell that names no style has its column's.
        defaults = table.get_elements(ROWS.replace("row", "column"))
        ends = list(accumulate(count(default, "table:number-columns-repeated") for default in defaults))
        styles = [*(value_of(default, "table:default-cell-style-name") for default in defaults), ""]
        formulas = []
        for row in table.get_elements(ROWS):
            rows, column = count(row, "table:number-rows-repeated"), 0
            for cell in row.children:
                columns = count(cell, "table:number-columns-repeated")
                style = value_of(cell, "table:style-name") or styles[bisect_right(ends, column)]
                if text := _text(cell, flow, style):
                    if "HYPERLINK" in (formula := value_of(cell, "table:formula")):
                        formulas.append((number, column, formula))
                    repeated += rows * columns - 1
                    if repeated > _MAX_REPEATED_CELLS:
                        raise ReadError(f"it repeats cells more than {_MAX_REPEATED_CELLS:,} times")
                    for offset in range(rows * columns):
                        grid.put(number + offset // columns, column + offset % columns, text)
                    down, across = (count(cell, f"table:number-{way}-spanned") for way in ("rows", "columns"))
                    if down * across > 1:
                        grid.merges.append((number, number + down - 1, column, column + across - 1))
                for child in cell.children:
                    if child.tag == "office:annotation":
                        grid.comment(number, column, plain_text(flow.blocks(child)))
                    elif shown := flow.inline_object(child):
                        grid.put(number, column, f"{grid.text(number, column)} {shown}")
                    elif child.tag.startswith("draw:"):
                        grid.boxes.append((number, plain_text(flow.blocks(child))))
                column += columns
            number += rows
        grid.link_by_formulas(formulas)
        yield grid


def _text(cell: Element, flow: Flow, style: str) -> str:
    paragraphs = [child for child in cell.children if child.tag == "text:p"]
    is_struck = flow.is_struck(style)
    text = " ".join(flow.text(paragraph, [], is_struck) for paragraph in paragraphs)
    # A column that is too narrow shows ###, and a generator may write the value alone.
    if not is_struck and not text.strip("#") and (text or not any(p.children for p in paragraphs)):
        values = (value_of(cell, f"office:{kind}value") for kind in ("", "date-", "string-"))
        return next(filter(None, values), text)
    return text
