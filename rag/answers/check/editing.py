"""Follows the structure of a model's reply, has each piece judged in place, and passes on what stays."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from istok.rag.answers.check.framing import leads_in, section_of
from istok.rag.answers.check.layout import Layout
from istok.rag.answers.check.markers import Marked, read_markers
from istok.rag.answers.check.page import Opening
from istok.rag.answers.check.pieces import Piece
from istok.rag.answers.check.verdicts import MAX_SENTENCE_CHARS, Judge, Verdict
from istok.rag.answers.markup import CODE_SPAN, IMAGE, LINK, LINK_DEFINITION, cells, printable
from istok.rag.routes import METHODS, routes_in
from istok.rag.values import Removed

_DEEPEST_LIST = 5
_SUBJECT_WORDS = 6
_SOURCE_LINE = re.compile(
    r"\W{0,3}\^?\d{1,3}[\]】]:?\s+\S{0,300}(?:://|\.[A-Za-z]\w{0,4}\b)\S{0,300}(?: \(.*\))?$"
)
_SOURCE_FIELD = re.compile(r"[*_]{0,2}(?:источник|source)[*_]{0,2}:", re.IGNORECASE)
_IN_A_SOURCE_LIST = re.compile(r"\W{0,3}\d|\S+$|\S{0,300}(?:://|\.\w+\b)")


@dataclass(slots=True)
class _Parent:
    """A heading or a list item: what the lines under it are about, and what it cited."""

    indent: int = -1
    opening: Opening = field(default_factory=Opening)
    subject: str = ""
    cited: tuple[int, ...] = ()


class Editor:
    def __init__(self, judge: Judge, layout: Layout) -> None:
        self._judge, self._layout = judge, layout
        self.removed: dict[Removed, None] = {}
        # The verdict on the first piece that said anything; it tells a refusal from a failed answer.
        self.opening = ""
        self._seen: Counter[tuple[str, str]] = Counter()
        self._parents = [_Parent()]
        # The list item that the current line opens.
        self._item: _Parent | None = None
        # Sentences that failed with no marker; the one at the end of their paragraph may be theirs too.
        self._waiting: list[Marked] = []
        self._line_is_dropped = self._in_sources = False
        self._header: list[str] | None = None
        # Only the line after it tells whether a table's first row is a header.
        self._first_row: Piece | None = None

    def remove(self, text: str, reason: str) -> None:
        self.removed[Removed(text=printable(text), reason=printable(reason))] = None

    def take(self, piece: Piece) -> None:
        if first_row := self._first_row:
            self._first_row = None
            self._open_table(first_row, is_header=piece.kind == "rule")
        if self.opening == "refusal":
            return
        if piece.kind not in ("row", "rule"):
            self._header = None
        match piece.kind:
            case "end":
                self._settle(())
            case "heading":
                self._heading(piece.text)
            case "sentence":
                self._sentence(piece)
            case "code" if not self._in_sources:
                self._code(piece)
            case "row" if self._header is not None:
                self._row(piece.text, self._header)
            case "row" if not self._in_sources:
                self._first_row = piece

    def _enter_section(self, text: str) -> str | None:
        """Open the standard section that the text names, if it does, and give what follows the name."""
        named = section_of(text)
        if named is None:
            return None
        self._in_sources = named[0] == "sources"
        self._parents = [_Parent()]
        self._layout.enter(named[0])
        return named[1]

    def _heading(self, text: str) -> None:
        marked = self._read(text)
        rest = self._enter_section(marked.text)
        if rest == "" or (rest is not None and self._in_sources):
            return
        self._in_sources = False
        cited = self._judge.cited(marked)
        marked = Marked(rest or marked.text)
        verdict = self._judge.sentence(marked.text, cited, is_title=True)
        self._parents = [_Parent(subject=_subject(marked.text), cited=cited or _numbers(verdict))]
        if self._stays(marked, verdict) and not self._repeats(
            marked.text, "#", allowed=20 if verdict.kind == "frame" else 1
        ):
            self._layout.heading(marked, verdict, opens_section=rest is None)

    def _sentence(self, piece: Piece) -> None:
        text = piece.text
        if piece.opens_line:
            rest = None if piece.mark == "-" else self._enter_section(text)
            text = text if rest is None else rest
            self._in_sources &= bool(piece.mark or rest is not None or _IN_A_SOURCE_LIST.match(text))
            self._line_is_dropped = bool(
                self._in_sources or _SOURCE_LINE.match(text) or LINK_DEFINITION.match(text)
            )
            self._open_line(piece.indent, piece.mark if rest is None else "")
        # A "Source:" field repeats what the checked markers before it already say.
        if self._line_is_dropped or not text or (len(text) < 300 and _is_source_field(text)):
            return
        marked = self._read(text)
        if cited := self._judge.cited(marked):
            self._settle(cited)
        verdict = self._verdict(marked, cited)
        if self._waiting or (verdict.kind == "unsupported" and not marked.references):
            self._waiting.append(marked)
        else:
            self._write(marked, verdict)

    def _open_line(self, indent: int, mark: str) -> None:
        parents = self._parents
        while len(parents) > 1 and (parents[-1].indent >= indent or len(parents) > _DEEPEST_LIST):
            parents.pop()
        opening = Opening(mark, parents[-1].opening.inner_indent)
        self._item = _Parent(indent, opening) if mark else None
        parents += [self._item] if self._item else []
        self._layout.open_line(opening)

    def _inherited_markers(self) -> tuple[int, ...]:
        return next((parent.cited for parent in reversed(self._parents) if parent.cited), ())

    def _subject_above(self) -> str:
        above = (parent for parent in reversed(self._parents) if parent is not self._item)
        return next((parent.subject for parent in above if parent.subject), "")

    def _verdict(self, marked: Marked, cited: Sequence[int]) -> Verdict:
        is_label = self._item and not self._item.subject and re.fullmatch(r"\*\*[^*]+\*\*\W*", marked.text)
        is_title = bool(is_label) or leads_in(marked.text)
        cited = cited or (() if is_title else self._inherited_markers())
        subject = (self._subject_above() or self._item.subject) if self._item else ""
        return self._judge.sentence(marked.text, cited, subject, is_title=is_title)

    def _settle(self, cited: Sequence[int]) -> None:
        waiting, self._waiting = self._waiting, []
        for marked in waiting:
            self._write(marked, self._verdict(marked, self._judge.cited(marked) or cited))

    def _write(self, marked: Marked, verdict: Verdict) -> None:
        item = self._item
        if item and not item.subject:
            item.subject, item.cited = _subject(marked.text), _numbers(verdict) or self._judge.cited(marked)
        elif not item and leads_in(marked.text):
            self._parents[-1].cited = self._judge.cited(marked) or self._parents[-1].cited
        if not self._stays(marked, verdict):
            if verdict.kind == "unsupported":
                self._layout.leave_out_sentence()
            return
        # "Example:" and a step such as "Press OK" may fairly come again.
        is_short_step = item is not None and item.opening.mark != "-" and len(marked.text) < 60
        allowed = 20 if verdict.kind == "frame" and leads_in(marked.text) else 4 if is_short_step else 1
        setting = self._subject_above() + (item.subject if item else self._layout.section)
        if not self._repeats(marked.text, setting, allowed=allowed):
            self._layout.sentence(marked, verdict)

    def _stays(self, marked: Marked, verdict: Verdict) -> bool:
        if self.opening == "refusal":
            return False
        if not self.opening and verdict.kind in ("claim", "gap", "unsupported", "refusal"):
            self.opening = verdict.kind
        if verdict.kind == "unsupported":
            self.remove(marked.text, verdict.reason)
        # Under a list item, "no data" is about that item.
        is_field = verdict.kind == "refusal" and len(self._parents) > 2 and self.opening != "refusal"
        return is_field or verdict.kind not in ("unsupported", "refusal", "noise")

    def _repeats(self, text: str, setting: str, *, allowed: int = 1) -> bool:
        """Whether the model is going round in circles."""
        key = (" ".join(re.findall(r"\w+", text.lower())), setting)
        self._seen[key] += 1
        return self._seen[key] > allowed

    def _read(self, text: str) -> Marked:
        """The text apart from its markers, and without images or links that the sources do not have."""
        if len(text) > 4 * MAX_SENTENCE_CHARS:
            return Marked(text)

        def checked_link(link: re.Match[str]) -> str:
            if link[1].strip("^[]").isdigit() or self._judge.holds_address(link[2]):
                return link[0]
            self.remove(link[2], "the link is not in the sources")
            return "" if "://" in link[1] else link[1]

        outside_code = CODE_SPAN.sub("", text)
        for image in IMAGE.finditer(outside_code):
            self.remove(image[0], "an answer shows no images")
        text = IMAGE.sub("", text)
        return read_markers(LINK.sub(checked_link, text) if "](" in outside_code else text)

    def _code(self, piece: Piece) -> None:
        code = (
            re.sub(r" \[\d{1,2}\]$", "", piece.text) if piece.text.lstrip().startswith("curl") else piece.text
        )
        verdict = self._judge.code(code, piece.mark, self._inherited_markers())
        indent = self._parents[-1].opening.inner_indent if piece.indent else ""
        if not self._stays(Marked(code), verdict):
            self._layout.leave_out_code(indent)
        elif not self._repeats(code, self._parents[-1].subject):
            self._layout.code(code, piece.mark, indent, verdict)

    def _open_table(self, row: Piece, *, is_header: bool) -> None:
        if not is_header:
            self._sentence(Piece("sentence", " — ".join(cells(row.text)), opens_line=True, mark="-"))
            self._settle(())
            return
        names = [self._read(cell) for cell in cells(row.text)]
        verdicts = [self._judge.sentence(name.text, (), is_title=True) for name in names]
        self._header = [n.text if self._stays(n, v) else "" for n, v in zip(names, verdicts, strict=True)]
        self._layout.open_table(self._header)

    def _row(self, row: str, header: Sequence[str]) -> None:
        """Each cell is a claim about its row's label and its column's name. A row stays or goes whole."""
        read = [self._read(cell) for cell in cells(row)[: len(header)]]
        texts = [cell.text for cell in read]
        if len(texts) > 1 and re.fullmatch(rf"\W*(?:{METHODS})\W*", texts[0]):
            texts[:2] = [f"{texts[0].strip('*` ')} {texts[1]}", ""]
        cited = tuple(dict.fromkeys(n for cell in read for n in self._judge.cited(cell)))
        is_numbered = texts[0].strip("*. ").isdigit() and len(texts[0]) <= 3
        verdicts = [Verdict("frame") if is_numbered else self._judge.sentence(texts[0], cited, is_title=True)]
        # Code seldom says what a route is for, so a bare label beside a real one stands as a title does.
        is_route = verdicts[0].kind == "claim" and bool(routes_in(texts[0]))
        for cell, text, name in zip(read[1:], texts[1:], header[1:], strict=False):
            markers = self._judge.cited(cell) or _numbers(verdicts[0]) or cited or self._inherited_markers()
            verdicts.append(self._judge.sentence(text, markers, f"{texts[0]} {name}", is_title=is_route))
        whole = Marked(" | ".join(cell.text for cell in read))
        failed = next((verdict for verdict in verdicts if verdict.kind == "unsupported"), None)
        if not self._stays(whole, failed or Verdict("claim")):
            self._layout.leave_out_row()
        elif not self._repeats(whole.text, "|".join(header)):
            self._layout.row(read, verdicts)


def _is_source_field(text: str) -> bool:
    rest = _SOURCE_FIELD.match(text)
    return rest is not None and len(text[rest.end() :].split()) <= 6


def _subject(text: str) -> str:
    """A list item's title, and the first thing that it names in code."""
    title = " ".join(re.split(r":\s| [—–-] ", text[:300])[0].split()[:_SUBJECT_WORDS])
    code = CODE_SPAN.search(text[:300])
    return f"{title} {code[2]}" if code and code[2] not in title else title


def _numbers(verdict: Verdict) -> tuple[int, ...]:
    return tuple(dict.fromkeys(span.n for span in verdict.spans))
