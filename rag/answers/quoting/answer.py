"""The answer with no model: a list from the map, or quotations, as Markdown with citations."""

import re
from collections.abc import Iterator, Sequence

from istok.config.environment import Style
from istok.rag.answers.citations import Citations, Span, cited_answer, limits_of, reading_note, refusal
from istok.rag.answers.markup import blockquote, code_block, code_span, inert
from istok.rag.answers.quoting.choice import choose, commit_excerpts
from istok.rag.answers.quoting.excerpts import Excerpt
from istok.rag.answers.wording import WORDING, Wording
from istok.rag.encoders.loading import Encoders
from istok.rag.retrieval.evidence import Retrieved
from istok.rag.retrieval.intents import likeliest
from istok.rag.retrieval.ranking import weigh
from istok.rag.text.language import Language, language_of
from istok.rag.values import Answer, Entry, Evidence, Mode, Place

_OUTDATED: dict[Language, str] = {
    "ru": "Судя по его началу, этот документ устарел: {names}.",
    "en": "By its first lines, this document is out of date: {names}.",
}
_INDENT = "  "
_LONGEST_NAME = 200
_LONGEST_ROW = 600


def quoted_answer(
    question: str, evidence: Evidence, *, mode: Mode, style: Style, encoders: Encoders
) -> Answer:
    """The lines that answer, labelled as quotations; in doubt, the refusal with its near misses."""
    wording = WORDING[language := language_of(question)]
    citations = Citations(evidence.hits, wording)
    blocks = _quoted(evidence, citations, language, encoders) if evidence.hits else []
    if not citations.numbers:
        return refusal(question, mode=mode, warnings=evidence.warnings, related=evidence.related)
    advice = citations.reading_advice(with_others=len(blocks) > 1)
    blocks += reading_note(evidence, wording)
    if style == "engineering":
        blocks = [f"**{wording.summary}**", *blocks, f"**{wording.conclusion}**", advice]
    return cited_answer("\n\n".join(blocks), citations, mode=mode, warnings=evidence.warnings)


def _quoted(evidence: Evidence, citations: Citations, language: Language, encoders: Encoders) -> list[str]:
    wording = WORDING[language]
    if evidence.listing:
        items = entries(evidence, citations, wording)
        return [
            wording.listed_from.format(names=citations.names(citations.numbers)),
            items,
            *limits_of(evidence, wording),
        ]
    if not isinstance(evidence, Retrieved):
        return []
    if likeliest(evidence.asks) == "change" and (commits := commit_excerpts(evidence)):
        return [dated_quotations(commits, citations, wording)]
    choice = choose(evidence, encoders)
    if choice is None or weigh("answer", choice.features) <= 0:
        return []
    quoted, dates = choice.quoted, {each.date for each in choice.quoted}
    if len(dates) > 1 and all(dates):
        quoted = sorted(quoted, key=lambda each: each.date, reverse=True)
        return [wording.of_different_dates, dated_quotations(quoted, citations, wording)]
    obsolete = [each.span.n for each in quoted if each.hit.document.uri in evidence.outdated]
    notes = [f"_{_OUTDATED[language].format(names=citations.names(obsolete))}_"] if obsolete else []
    return [quotations(quoted, citations, wording), *notes]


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
