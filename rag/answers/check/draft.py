"""A model's Markdown as a list of claims: its sentences, headings, table rows and code blocks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from istok.rag.answers.markup import INDEXED, code_span, inert_line, inline_parts, joined, printable
from istok.rag.answers.wording import WORDING
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.text.sentences import is_wrapped, sentence_ends

Form = Literal["sentence", "heading", "header", "row", "code", "image"]

# Blocks alone. The rules that are switched off would hide text, or take indented prose for code.
_BLOCKS = MarkdownIt().enable("table").disable(["inline", "reference", "lheading", "html_block", "code"])
_NUMBERS = r"(?!0)\d{1,3}(?: ?[,;–-] ?\^?\d{1,3}){0,20}"
_MARKER = rf"[\[【]{{1,2}}(?:[^\W\d]{{3,10}}:? )?\^?({_NUMBERS})(?:†[^\]】]{{0,80}})?[\]】]{{1,2}}"
_SOURCE = r"(?:источник|source)\w?"
# Code writes its own notes, so a source that the model made up is never shown.
_NOTE = rf"[*_]?[(\[]{_SOURCE} ?:[^()]{{0,400}}[)\]][*_]?|^\W{{0,3}}{_SOURCE}\W{{0,2}}:\W{{0,3}}\S+$"
_CITATION = re.compile(
    rf"(?P<code>(?a-i:{INDEXED.pattern}))| ?(?:\({_MARKER}\)|{_MARKER}|{_NOTE})(?:,(?= ?{_MARKER}))?", re.I
)
_SECTIONS = {
    name.lower(): section
    for w in WORDING.values()
    for section, name in {"summary": w.summary, "conclusion": w.conclusion, "sources": w.sources}.items()
}
_SECTION = re.compile(rf"[*_]*({'|'.join(_SECTIONS)})(?:[*_]*:[*_]*|[*_]+|$)(?:\s+|$)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Claim:
    form: Form
    # Safe Markdown with no markers, exactly as it would be shown. A row's cells are joined by " | ".
    text: str
    # Its own markers; then the ones it may share, of its paragraph or of the line that leads into it.
    cited: tuple[int, ...] = ()
    nearby: tuple[int, ...] = ()
    # A row's cells, or a sentence's text cut at the markers inside it; and the markers after each part.
    parts: tuple[tuple[str, tuple[int, ...]], ...] = ()
    # The sentences of a paragraph share a number, and so do the rows of a table.
    block: int = 0
    # The list items that it stands in, outermost first: a number for each, and its mark ("-" or "3.").
    items: tuple[tuple[int, str], ...] = ()
    section: str = ""
    language: str = ""

    @property
    def is_title(self) -> bool:
        """Whether its place in the text is to introduce what follows."""
        is_label = not self.cited and re.fullmatch(r"\*\*[^*]+\*\*", self.text) is not None
        leads_in = self.form == "sentence" and (is_label or self.text.rstrip("*_").endswith(":"))
        return leads_in or self.form in ("heading", "header")


def read_draft(text: str) -> Iterator[Claim]:
    """The model's own list of sources is left out, and so is a sentence that it repeats."""
    seen = set()
    for claim in _Reader().document(text):
        key = (claim.text, claim.cited, claim.section)
        may_repeat = claim.items or claim.is_title or claim.form != "sentence"
        if claim.section != "sources" and (may_repeat or key not in seen):
            seen.add(key)
            yield claim


class _Reader:
    def __init__(self) -> None:
        self._numbers = count()
        self._section = ""

    def document(self, text: str) -> Iterator[Claim]:
        return self._blocks(SyntaxTreeNode(_BLOCKS.parse(printable(text))), (), ())

    def _blocks(
        self, parent: SyntaxTreeNode, items: tuple[tuple[int, str], ...], above: tuple[int, ...]
    ) -> Iterator[Claim]:
        for node in parent.children:
            if node.type == "fence" and node.info.strip() in ("markdown", "md") and not items:
                yield from self.document(node.content)
            elif node.type in ("fence", "table", "heading", "paragraph"):
                for claim in self._leaf(node):
                    yield replace(claim, items=items, nearby=claim.nearby or above, section=self._section)
                    if claim.form != "row":
                        above = claim.cited or claim.nearby or (above if items else ())
            elif node.type == "list_item":
                mark = f"{node.info}." if node.info else "-"
                yield from self._blocks(node, (*items, (next(self._numbers), mark)), above)
            else:
                yield from self._blocks(node, items, above)

    def _leaf(self, node: SyntaxTreeNode) -> Iterator[Claim]:
        if node.type == "fence":
            yield from self._code(node.content, re.findall(r"[\w+#-]{0,20}", node.info.strip())[0])
        elif node.type == "table":
            block = next(self._numbers)
            for index, row in enumerate(row for part in node.children for row in part.children):
                cells = [_without_markers(cell.children[0].content) for cell in row.children]
                parts = tuple((inert_line(cell.text), _flat(cell.markers)) for cell in cells)
                text, cited = " | ".join(part for part, _ in parts), _flat(parts)
                yield from (Claim("image", image) for cell in cells for image in cell.images)
                yield Claim("row" if index else "header", text, cited, parts=parts, block=block)
        else:
            for line in _unwrapped(node.children[0].content):
                if named := _SECTION.match(line):
                    self._section, line = _SECTIONS[named[1].lower()], line[named.end() :]
                elif node.type == "heading":
                    self._section = ""
                if line.startswith(("curl -", "curl http", "$ ")):
                    yield from self._code(line, "bash")
                else:
                    yield from self._sentences(line, is_heading=node.type == "heading" and not named)

    def _code(self, code: str, language: str) -> Iterator[Claim]:
        marker = re.search(r"\A\s*curl .* \[(\d{1,2})\]\s*\Z", code, re.DOTALL)
        code, cited = (code[: marker.start(1) - 2], (int(marker[1]),)) if marker else (code, ())
        if code.strip():
            yield Claim("code", code.strip("\n"), cited, block=next(self._numbers), language=language)

    def _sentences(self, markdown: str, *, is_heading: bool) -> Iterator[Claim]:
        line, block = _without_markers(markdown), next(self._numbers)
        yield from (Claim("image", image) for image in line.images)
        text, markers = line.text, line.markers
        # "[1] notes.md" is a line of the model's own list of sources.
        if markers and markers[0][0] == 0 and " " not in text.strip(": "):
            return
        # A marker beside a full stop ends a sentence, whatever letter the next one starts with.
        stops = (re.compile(r"[.!?](?= )|(?<=[.!?])(?= )").match(text, offset) for offset, _ in markers)
        ends = {*sentence_ends(line.masked), *(stop.end() for stop in stops if stop)}
        for start, end in pairwise(sorted({0, len(text), *(() if is_heading else ends)})):
            own = [(at, numbers) for at, numbers in markers if start < max(at, 1) <= end]
            inner = {at for at, _ in own if at > start and re.search(r"\w", text[at:end])}
            parts = tuple(
                (inert_line(text[first:last]), _flat([marker for marker in own if marker[0] == last]))
                for first, last in pairwise([start, *sorted(inner), end])
            )
            later = [marker for marker in markers if marker[0] > end] or markers
            nearby = _flat([marker for marker in later if marker[0] == later[0][0]])
            sentence = text[start:end]
            shown = inert_line(sentence.replace("**", "") if sentence.count("**") % 2 else sentence)
            if re.search(r"[^\W_]", shown):
                yield Claim("heading" if is_heading else "sentence", shown, _flat(own), nearby, parts, block)


@dataclass(frozen=True, slots=True)
class _Line:
    text: str
    # The same, with letters in place of code, so that no sentence ends inside code.
    masked: str
    # Each marker's offset in `text`, and its numbers.
    markers: list[tuple[int, tuple[int, ...]]]
    images: list[str]


def _without_markers(markdown: str) -> _Line:
    text, masked, markers, images = "", "", [], []
    for kind, part in inline_parts(re.sub(r"<sup>\[?(\d{1,2})\]?</sup>", r"[\1]", markdown)):
        if kind == "image":
            images.append(part)
        elif kind == "code":
            text = joined([text, code_span(part)])
            masked = masked.ljust(len(text), "X")
        else:
            done = 0
            for found in (found for found in _CITATION.finditer(part) if not found["code"]):
                text += part[done : found.start()]
                markers += [(len(text), _numbers(marker)) for marker in re.findall(_MARKER, found[0])]
                done = found.end()
                text += " " * part[done : done + 1].isalnum()
            text += part[done:]
            masked += text[len(masked) :]
    return _Line(text, masked, markers, images)


def _numbers(marker: str) -> tuple[int, ...]:
    ranges = ((int(a), int(b or a)) for a, b in re.findall(r"(\d+)(?: ?[–-] ?(\d+))?", marker))
    return tuple(n for first, last in ranges for n in range(first, min(last, first + MAX_CONTEXT_CHUNKS) + 1))


def _flat(markers: Sequence[tuple[object, tuple[int, ...]]]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(n for _, numbers in markers for n in numbers))


def _unwrapped(paragraph: str) -> list[str]:
    """Models end a line where they mean to, unless it stops in mid-sentence or only a marker follows."""
    lines: list[str] = []
    for before, line in pairwise(["", *paragraph.split("\n")]):
        if before and (is_wrapped(before, line) or re.fullmatch(r"[\[\]\d ]+", line)):
            lines[-1] += f" {line.strip()}"
        else:
            lines.append(line.strip())
    return lines
