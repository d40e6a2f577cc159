"""Excerpts and the map's lists as Markdown, each with its citation."""

import re
from collections.abc import Iterator, Sequence

from istok.rag.answers.citations import Citations, Span
from istok.rag.answers.markup import blockquote, code_block, code_span, inert
from istok.rag.answers.quoting.excerpts import Excerpt
from istok.rag.answers.wording import Wording
from istok.rag.values import Entry, Evidence, Place

_INDENT = "  "
_LONGEST_NAME = 200
_LONGEST_ROW = 600


def quotations(excerpts: Sequence[Excerpt], citations: Citations, wording: Wording) -> str:
    """Short ones share a line."""
    if any(map(_is_block, excerpts)):
        return "\n\n".join(
            f"{wording.quotation} {citations.mark([each.span])}:\n\n{_as_block(each)}"
            if _is_block(each)
            else quotations([each], citations, wording)
            for each in excerpts
        )
    quotes = [f"{_in_quotes(each, wording)} {citations.mark([each.span])}" for each in excerpts]
    return f"{wording.quotation}: {'; '.join(quotes)}."


def dated_quotations(excerpts: Sequence[Excerpt], citations: Citations, wording: Wording) -> str:
    items = []
    for each in excerpts:
        title = f"- **{each.date}** {citations.mark([each.span])}"
        is_block = _is_block(each)
        items.append(
            f"{title}\n{_as_block(each, _INDENT)}" if is_block else f"{title}: {_in_quotes(each, wording)}"
        )
    return "\n".join(items)


def entries(evidence: Evidence, citations: Citations, wording: Wording) -> str:
    def item(entry: Entry) -> Iterator[str]:
        spans = list(spans_of(evidence, entry.places))
        yield f"- **{code_span(entry.name[:_LONGEST_NAME])}** {citations.mark(spans)}"
        for detail, text in entry.details:
            yield f"{_INDENT}- {wording.details[detail]}: {code_span(text)}"
        for span in spans if entry.shows_lines else ():
            yield code_block(evidence.hits[span.n - 1].chunk.text[span.start : span.end], indent=_INDENT)

    return "\n".join(line for entry in evidence.listing for line in item(entry))


def spans_of(evidence: Evidence, places: Sequence[Place]) -> Iterator[Span]:
    numbers = {hit.chunk_id: n for n, hit in enumerate(evidence.hits, 1)}
    for place in (place for place in places if place.chunk_id in numbers):
        chunk = evidence.hits[numbers[place.chunk_id] - 1].chunk
        lines = chunk.text.split("\n")
        wanted = {f"L{line}" for line in range(place.lines[0], place.lines[1] + 1)}
        if held := [at for at, own in enumerate(chunk.places) if own in wanted and lines[at].strip()]:
            start = sum(len(line) + 1 for line in lines[: held[0]])
            yield Span(numbers[place.chunk_id], start, len("\n".join(lines[: held[-1] + 1])))


def _is_block(excerpt: Excerpt) -> bool:
    forms = [statement.form for statement in excerpt.statements]
    has_items = re.search(r"\n\s*(?:[-*+]|\d+[.)]) |\n\n", excerpt.text)
    return "code" in forms or (len(forms) > 1 and bool({"row", "message"} & set(forms))) or bool(has_items)


def _in_quotes(excerpt: Excerpt, wording: Wording) -> str:
    """On one line, between quotation marks, with an ellipsis where it was cut."""
    first, last = excerpt.statements[0], excerpt.statements[-1]
    if first.form == "row":
        text = inert(first.labelled_text[:_LONGEST_ROW]) + "…" * (len(first.labelled_text) > _LONGEST_ROW)
    else:
        text = "…" * (excerpt.span.start > first.span.start) + inert(
            re.sub(r"^(?:[-*+•>]|#+) +", "", excerpt.text)
        )
        text = f"{text.rstrip(',;:')}…" if excerpt.span.end < last.span.end else text
    return wording.quote_marks[0] + re.sub(r"(?<!\.)\.$", "", text) + wording.quote_marks[1]


def _as_block(excerpt: Excerpt, indent: str = "") -> str:
    statements, text = excerpt.statements, excerpt.hit.chunk.text
    if all(statement.form == "code" for statement in statements):
        margin = text[: excerpt.span.start].rpartition("\n")[2]
        return code_block((margin if margin.isspace() else "") + excerpt.text, indent=indent)
    lines: list[str] = []
    for before, statement in zip((None, *statements), statements, strict=False):
        gap = text[before.span.end : statement.span.start] if before else ""
        was_code, is_code = before is not None and before.form == "code", statement.form == "code"
        if is_code != was_code:
            lines.append("\n````\n" if before else "````\n")
            gap = gap.rpartition("\n")[2] if is_code else ""
        elif before and statement.form in ("row", "message"):
            gap = "\n" if statement.form == "row" else "\n\n"
        elif not is_code:
            gap = gap if gap.isspace() else "\n\n" if gap else ""
        lines += [gap, f"- {statement.labelled_text}" if statement.form == "row" else statement.text]
    return blockquote("".join(lines), indent)
