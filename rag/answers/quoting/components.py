"""The structured list of an answer, written from the passages themselves."""

import re
from collections.abc import Sequence

from istok.rag.answers.citations import Citations, Span
from istok.rag.answers.markup import blockquote, code_block, code_span, file_name, inert
from istok.rag.answers.passages import Passage
from istok.rag.answers.quoting.excerpts import Excerpt, Finder
from istok.rag.answers.wording import Wording
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.routes import prefixes_in, routes_in
from istok.rag.values import Intent

_INDENT = "  "
_LONGEST_SIGNATURE = 200
_MOST_METHODS = 12
_DEFINITION = re.compile(
    r"^[ \t]*(?:(?:export|default|async|pub|public|protected|static|final|suspend|override|data|abstract) )*"
    r"(?:(?:def|class|func|function|fn|fun|interface|struct|trait|type) +"
    r"(?:\([^()\n]*\) *)?(?P<name>[^\W\d]\w*)"
    r"|(?<=public |static )[\w<>\[\],.? ]{1,80} (?P<method>\w+)(?=\())"
    r"(?:\((?:[^()]|\([^()]*\)){0,600}\))?(?: *-> *[^:{\n]{1,80})?",
    re.MULTILINE,
)
_DOCSTRING = re.compile(r"[^\n]*\n\s*r?(?:\"\"\"|''')\s*([^\n]+?)(?:\"\"\"|'''|$)", re.MULTILINE)
_HANDLER = re.compile(r", (?:\w+\.)*([^\W\d]\w*)\);?$")
_COMMENT = re.compile(r"\s*(?:///?|/?\*+|#) *(\w.*?)\s*(?:\*/)?$")


def definitions(text: str) -> list[re.Match[str]]:
    """The public functions and types that code defines."""
    return [match for match in _DEFINITION.finditer(text) if not (match["name"] or "").startswith("_")]


def is_shown_as_block(excerpt: Excerpt) -> bool:
    forms = [statement.form for statement in excerpt.statements]
    has_items = re.search(r"\n\s*(?:[-*+]|\d+[.)]) ", excerpt.text)
    return "code" in forms or (len(forms) > 1 and "row" in forms) or bool(has_items)


def in_quotes(excerpt: Excerpt, wording: Wording, room: int = 1500) -> str:
    """An excerpt on one line, between quotation marks, with an ellipsis where it was cut."""
    statements = excerpt.statements
    if statements and statements[0].form == "row":
        text = inert("; ".join(f"{name}: {value}" if name else value for name, value in statements[0].fields))
        text = text if len(text) <= room else inert(text[: room - 1].rpartition(" ")[0]) + "…"
    else:
        text = inert(re.sub(r"^(?:[-*+•>]|#+) +", "", excerpt.text))
        if statements and excerpt.span.start > statements[0].span.start:
            text = f"…{text}"
        text = f"{text.rstrip(',;:')}…" if statements and excerpt.span.end < statements[-1].span.end else text
    return wording.quote_marks[0] + re.sub(r"(?<!\.)\.$", "", text) + wording.quote_marks[1]


def as_block(excerpt: Excerpt, indent: str = "") -> str:
    passage, statements = excerpt.passage, excerpt.statements
    text = passage.hit.chunk.text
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
        elif statement.form == "row" or (before and passage.hit.chunk.kind == "chat" and "\n" in gap):
            gap = "\n" if statement.form == "row" else "\n\n"
        elif not is_code:
            gap = gap if gap.isspace() else "\n\n" if gap else ""
        lines += [gap, f"- {statement.reading}" if statement.form == "row" else statement.text]
    return blockquote("".join(lines), indent)


class ComponentList:
    def __init__(
        self, passages: Sequence[Passage], finder: Finder, citations: Citations, wording: Wording
    ) -> None:
        self._passages = passages
        self._finder = finder
        self._citations = citations
        self._wording = wording

    def items(self, chosen: Sequence[Passage], room: int, intent: Intent) -> list[str]:
        """An item for each route, definition or passage of prose; `room` is for one passage's quotation."""
        items: list[str] = []
        seen: set[str] = set()
        for passage in _in_reading_order(chosen):
            if passage.hit.chunk.text not in seen and not _holds_only_handlers(passage, chosen):
                seen.add(passage.hit.chunk.text)
                # The steps or the list that was asked for are quoted in full.
                is_of_best = passage.hit.document == chosen[0].hit.document
                whole = is_of_best if intent == "procedure" else intent == "list" and passage is chosen[0]
                of_code = self._code_items(passage) if passage.is_code else []
                items += of_code or self._quoted_item(passage, 2 * MAX_CHUNK_CHARS if whole else room)
        return items

    def _quoted_item(self, passage: Passage, room: int) -> list[str]:
        excerpt = self._finder.gist(passage, room)
        if excerpt is None:
            return []
        title = f"- **{_title(passage)}** {self._citations.mark([excerpt.span])}"
        if is_shown_as_block(excerpt) or (passage.hit.chunk.kind == "chat" and "\n" in excerpt.text):
            is_cut = excerpt.statements[-1] != passage.statements[-1]
            return [f"{title}\n{as_block(excerpt, _INDENT)}" + f"\n\n{_INDENT}…" * is_cut]
        return [f"{title}: {in_quotes(excerpt, self._wording, room)}"]

    def _code_items(self, passage: Passage) -> list[str]:
        text = passage.hit.chunk.text
        defined, routes = definitions(text), routes_in(text)
        if not routes:
            return [self._item(passage, _title(passage), defined[0].start(), defined)] if defined else []
        same_file = (
            other.hit.chunk.text for other in self._passages if other.hit.document == passage.hit.document
        )
        prefixes = {prefix for other in same_file for prefix in prefixes_in(other)}
        prefix = prefixes.pop() if len(prefixes) == 1 else ""
        items = []
        for route, end in zip(routes, [*(later.start for later in routes[1:]), len(text)], strict=True):
            path = route.path.rstrip("/") if route.is_grouped else prefix + route.path
            name = code_span(f"{', '.join(sorted(route.methods))} {path or '/'}".strip())
            handler = [match for match in defined if route.start < match.start() < end][:1]
            item = self._item(passage, name, route.start, handler)
            items.append(item + self._named_handler(text[route.start :].partition("\n")[0]))
        return items

    def _named_handler(self, declaration: str) -> str:
        """The fields of a route that names its handler, which is defined somewhere else."""
        named = _HANDLER.search(declaration)
        if named is None:
            return ""
        field = f"\n{_INDENT}- {self._wording.methods}: {code_span(named[1])}"
        for passage in (passage for passage in self._passages if passage.is_code):
            text = passage.hit.chunk.text
            for match in (match for match in definitions(text) if match["name"] == named[1]):
                if purpose := _purpose(text, match.start(), [match]):
                    marker = self._citations.mark([Span(passage.n, *purpose)])
                    return f"\n{_INDENT}- {self._purpose_field(text, purpose)} {marker}{field}"
        return field

    def _purpose_field(self, text: str, purpose: tuple[int, int]) -> str:
        opening, closing = self._wording.quote_marks
        return f"{self._wording.purpose}: {opening}{inert(text[purpose[0] : purpose[1]])}{closing}"

    def _item(self, passage: Passage, title: str, start: int, defined: Sequence[re.Match[str]]) -> str:
        text, wording = passage.hit.chunk.text, self._wording
        start = text.rfind("\n", 0, start + 1) + 1
        end = defined[-1].end() if defined else start + len(text[start:].partition("\n")[0])
        fields = []
        if purpose := _purpose(text, start, defined):
            start, end = min(start, purpose[0]), max(end, purpose[1])
            fields.append(self._purpose_field(text, purpose))
        if defined:
            signatures = [code_span(_signature(match[0])) for match in defined[:_MOST_METHODS]]
            fields.append(f"{wording.methods}: {', '.join(signatures)}")
        if example := re.search(r"(?:>>> |\$ |(?=curl ))(\S.{5,300})", text[start:]):
            end = max(end, start + example.end())
            fields.append(f"{wording.example}: {code_span(example[1])}")
        marker = self._citations.mark([Span(passage.n, start, end)])
        return "\n".join([f"- **{title}** {marker}", *(f"{_INDENT}- {field}" for field in fields)])


def _holds_only_handlers(passage: Passage, listed: Sequence[Passage]) -> bool:
    """Such a passage is told of under its routes."""
    defined = {match["name"] for match in definitions(passage.hit.chunk.text)}
    if not passage.is_code or not defined or routes_in(passage.hit.chunk.text):
        return False
    texts = [other.hit.chunk.text for other in listed if other.is_code]
    lines = (text[route.start :].partition("\n")[0] for text in texts for route in routes_in(text))
    return defined <= {named[1] for line in lines if (named := _HANDLER.search(line))}


def _in_reading_order(passages: Sequence[Passage]) -> list[Passage]:
    """The best document first, and each document from its top, so that steps stay in order."""
    documents = list(dict.fromkeys(passage.hit.document.uri for passage in passages))
    return sorted(passages, key=lambda each: (documents.index(each.hit.document.uri), each.hit.position))


def _title(passage: Passage) -> str:
    heading = passage.hit.chunk.heading.rpartition(" > ")[2][:100]
    if passage.is_code and heading:
        return code_span(heading)
    return file_name(heading or passage.hit.document.name)


def _signature(definition: str) -> str:
    signature = re.sub(r"\( | ?, ?\)| \)", lambda gap: gap[0].strip(" ,"), " ".join(definition.split()))
    return signature if len(signature) <= _LONGEST_SIGNATURE else signature.partition("(")[0] + "(…)"


def _purpose(text: str, start: int, defined: Sequence[re.Match[str]]) -> tuple[int, int] | None:
    """Where the first line of the docstring is, or of the comment above `start`."""
    if defined and (docstring := _DOCSTRING.match(text, defined[0].end())):
        return docstring.span(1)
    found = None
    while start > 0:
        end, start = start - 1, text.rfind("\n", 0, start - 1) + 1
        if comment := _COMMENT.match(text[:end], start):
            found = comment.span(1)
        elif not text[start:end].strip().startswith(("*", "/*", "@")):
            break
    return found
