"""A model's reply, checked piece by piece as it arrives and written out in the answer's format."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from istok.config.environment import Style
from istok.rag.encoders.loading import Encoders
from istok.rag.grounding.answers import quoted_answer, refusal
from istok.rag.grounding.framing import section_of
from istok.rag.grounding.layout import Layout
from istok.rag.grounding.markers import Marked, read_markers
from istok.rag.grounding.markup import CODE_SPAN, IMAGE, LINK, LINK_DEFINITION, cells, printable
from istok.rag.grounding.page import Opening
from istok.rag.grounding.passages import passages_of
from istok.rag.grounding.pieces import Piece, Splitter
from istok.rag.grounding.verdicts import MAX_SENTENCE_CHARS, Judge, Verdict
from istok.rag.values import Answer, Evidence, Mode, Removed

_DEEPEST_LIST = 5
_TITLE_WORDS = 6
_SOURCE_LINE = re.compile(r"\W{0,3}\^?\d{1,3}[\]】]:?\s+\S*(?:://|\.\w{1,5}\b)\S*(?: \(.*\))?$")
_SOURCE_FIELD = re.compile(r"[*_]{0,2}(?:источник|source)[*_]{0,2}:", re.IGNORECASE)


@dataclass(slots=True)
class _Lead:
    """A heading, a lead-in or a list item: what the lines under it are about, and what it cited."""

    indent: int
    opening: Opening
    subject: str = ""
    cited: tuple[int, ...] = ()


class CheckedAnswer:
    """Feed it the model's text; it gives back only what has passed the check. Blocking and CPU-heavy."""

    def __init__(
        self, question: str, evidence: Evidence, *, mode: Mode, style: Style, encoders: Encoders, model: str
    ) -> None:
        self._question, self._evidence, self._encoders, self._model = question, evidence, encoders, model
        self._mode: Mode = mode
        self._style: Style = style
        passages = passages_of(evidence.hits)
        self._splitter = Splitter()
        self._judge = Judge(question, passages, encoders)
        self._layout = Layout(question, evidence, passages, mode=mode, style=style, encoders=encoders)
        self._removed: dict[Removed, None] = {}
        self._seen: Counter[tuple[str, str]] = Counter()
        self._leads = [_Lead(-1, Opening())]
        # Sentences that failed with no marker; the one at the end of their paragraph may be theirs too.
        self._waiting: list[Marked] = []
        self._line_is_dropped = self._line_has_lead = self._in_sources = False
        self._header: list[str] | None = None
        self._first_row: Piece | None = None
        self._first_verdict = ""
        self._has_refused = not evidence.hits

    def feed(self, delta: str) -> str:
        for piece in self._splitter.feed(delta):
            self._take(piece)
        return self._layout.take_new()

    def finish(self, *, cut_off: bool = False, warnings: Sequence[str] = ()) -> Answer:
        for piece in self._splitter.finish():
            if cut_off and piece.unfinished and piece.text:
                self._remove(piece.text, "the reply was cut off in the middle of it")
            else:
                self._take(piece)
        self._take(Piece("end"))
        self._take(Piece("break"))
        notes = [*self._evidence.warnings, *warnings]
        if self._layout.has_claim:
            answer = self._layout.answer(cut_off=cut_off, has_losses=self._has_losses(), warnings=notes)
            if self._removed:
                notes.append("Part of the model's reply was left out, because the sources do not support it.")
        elif self._has_refused or self._first_verdict == "gap":
            answer = refusal(self._question, mode=self._mode)
        else:
            answer = quoted_answer(
                self._question, self._evidence, mode=self._mode, style=self._style, encoders=self._encoders
            )
            outcome = ", so the sources are quoted instead" if answer.found else ""
            notes.append(f"Nothing in the model's reply could be confirmed by the sources{outcome}.")
        update = {
            "model": self._model,
            "removed": list(self._removed),
            "warnings": list(dict.fromkeys(notes)),
        }
        return answer.model_copy(update=update)

    def _has_losses(self) -> bool:
        return any("cut off" not in removed.reason for removed in self._removed)

    def _remove(self, text: str, reason: str) -> None:
        self._removed[Removed(text=printable(text), reason=printable(reason))] = None

    def _take(self, piece: Piece) -> None:
        if self._has_refused:
            return
        if first_row := self._first_row:
            self._first_row = None
            self._open_table(first_row, is_header=piece.kind == "rule")
        if piece.kind not in ("row", "rule"):
            self._header = None
        if piece.kind == "end":
            self._settle(())
        elif piece.kind == "heading":
            self._heading(piece.text)
        elif piece.kind == "sentence":
            self._sentence(piece)
        elif piece.kind == "code":
            self._code(piece)
        elif piece.kind == "row" and not self._in_sources:
            if self._header is None:
                self._first_row = piece
            else:
                self._row(piece.text, self._header)

    def _enter(self, text: str) -> str | None:
        """Open the standard section that the text names, if it does, and give what follows the name."""
        named = section_of(text)
        if named is None:
            return None
        self._in_sources = named[0] == "sources"
        self._leads = [_Lead(-1, Opening())]
        self._layout.enter(named[0])
        return named[1]

    def _heading(self, text: str) -> None:
        marked = self._read(text)
        rest = self._enter(marked.text)
        if rest == "" or (rest is not None and self._in_sources):
            return
        self._in_sources = False
        marked = marked if rest is None else Marked(rest)
        cited = self._judge.cited(marked)
        verdict = self._judge.sentence(marked.text, cited, is_title=True)
        self._leads = [_Lead(-1, Opening(), marked.text[:100], cited or _numbers(verdict))]
        if self._stays(marked, verdict) and not self._repeats(marked.text, "#"):
            self._layout.heading(marked, verdict, opens_section=rest is None)

    def _sentence(self, piece: Piece) -> None:
        text = piece.text
        if piece.opens_line:
            rest = None if piece.mark == "-" else self._enter(text)
            text = text if rest is None else rest
            is_listed = piece.mark or rest is not None or re.match(r"\W{0,3}\d|\S+$|\S*(?:://|\.\w+\b)", text)
            self._in_sources = self._in_sources and bool(is_listed)
            looks_like_source = len(text) < 600 and (_SOURCE_LINE.match(text) or LINK_DEFINITION.match(text))
            self._line_is_dropped = bool(self._in_sources or looks_like_source)
            self._open_line(piece.indent, piece.mark if rest is None else "")
        if self._line_is_dropped or not text:
            return
        if _SOURCE_FIELD.match(text):
            # The sentence before it carries a marker that code has checked.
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
        while len(self._leads) > 1 and (self._leads[-1].indent >= indent or len(self._leads) > _DEEPEST_LIST):
            self._leads.pop()
        opening = Opening(mark, self._leads[-1].opening.inner_indent)
        if mark:
            self._leads.append(_Lead(indent, opening))
        self._line_has_lead = bool(mark)
        self._layout.open_line(opening)

    def _verdict(self, marked: Marked, cited: Sequence[int]) -> Verdict:
        text, lead = marked.text, self._leads[-1]
        is_label = self._line_has_lead and not lead.subject and re.fullmatch(r"\*\*[^*]+\*\*\W*", text)
        above = self._leads[:-1] if self._line_has_lead and not lead.subject else self._leads
        subject = next((each.subject for each in reversed(above) if each.subject), "")
        is_title = bool(is_label) or text.rstrip("*_ ").endswith(":")
        if not cited and not is_title:
            cited = next((each.cited for each in reversed(self._leads) if each.cited), ())
        return self._judge.sentence(text, cited, subject if self._line_has_lead else "", is_title=is_title)

    def _settle(self, cited: Sequence[int]) -> None:
        waiting, self._waiting = self._waiting, []
        for marked in waiting:
            self._write(marked, self._verdict(marked, self._judge.cited(marked) or cited))

    def _write(self, marked: Marked, verdict: Verdict) -> None:
        lead = self._leads[-1]
        above = self._leads[-2].subject if self._line_has_lead else ""
        if self._line_has_lead and not lead.subject:
            lead.subject = " ".join(re.split(r":| [—–-] ", marked.text)[0].split()[:_TITLE_WORDS])
            lead.cited = _numbers(verdict)
        elif not self._line_has_lead and marked.text.rstrip("*_ ").endswith(":"):
            lead.cited = self._judge.cited(marked) or lead.cited
        if not self._stays(marked, verdict):
            if verdict.kind == "unsupported":
                self._layout.leave_out_sentence()
        elif verdict.kind == "frame" and marked.text.rstrip("*_ ").endswith(":") and not self._line_has_lead:
            self._layout.sentence(marked, verdict)
        elif not self._repeats(
            marked.text,
            above or lead.subject * (len(self._leads) > 1 and not self._line_has_lead),
            lead.opening.mark,
        ):
            self._layout.sentence(marked, verdict)

    def _stays(self, marked: Marked, verdict: Verdict) -> bool:
        if verdict.kind in ("claim", "gap", "unsupported", "refusal") and not self._first_verdict:
            self._first_verdict = verdict.kind
            self._has_refused = verdict.kind == "refusal"
        if verdict.kind == "unsupported":
            self._remove(marked.text, verdict.reason)
        # Under a list item, "no data" is about that item.
        is_field = verdict.kind == "refusal" and len(self._leads) > 2 and not self._has_refused
        return is_field or verdict.kind not in ("unsupported", "refusal", "noise")

    def _repeats(self, text: str, subject: str, mark: str = "") -> bool:
        """Whether the model is going round in circles. A step such as "Press OK" may fairly come again."""
        key = (" ".join(re.findall(r"\w+", text.lower())), subject or self._layout.section)
        self._seen[key] += 1
        return self._seen[key] > (3 if mark.endswith(".") and len(text) < 40 else 1)

    def _read(self, text: str) -> Marked:
        if len(text) > 4 * MAX_SENTENCE_CHARS:
            return Marked(text)

        def without_link(link: re.Match[str]) -> str:
            if link[1].strip("^[]").isdigit() or self._judge.holds_address(link[2]):
                return link[0]
            self._remove(link[2], "the link is not in the sources")
            return "" if "://" in link[1] else link[1]

        outside_code = CODE_SPAN.sub("", text)
        for image in IMAGE.finditer(outside_code):
            self._remove(image[0], "an answer shows no images")
        text = IMAGE.sub("", text)
        return read_markers(LINK.sub(without_link, text) if "](" in outside_code else text)

    def _code(self, piece: Piece) -> None:
        if self._in_sources:
            return
        cited = next((lead.cited for lead in reversed(self._leads) if lead.cited), ())
        code = (
            re.sub(r" +\[\d{1,2}\]$", "", piece.text)
            if piece.text.lstrip().startswith("curl")
            else piece.text
        )
        verdict = self._judge.code(code, piece.mark, cited)
        indent = self._leads[-1].opening.inner_indent
        if not self._stays(Marked(code), verdict):
            self._layout.leave_out_code(indent)
        elif not self._repeats(code, self._leads[-1].subject):
            self._layout.code(code, piece.mark, indent, verdict)

    def _open_table(self, row: Piece, *, is_header: bool) -> None:
        names = [self._read(cell).text for cell in cells(row.text)]
        if not is_header:
            self._sentence(Piece("sentence", " — ".join(cells(row.text)), opens_line=True, mark="-"))
            self._settle(())
            return
        kept = [self._stays(Marked(name), self._judge.sentence(name, (), is_title=True)) for name in names]
        self._header = [name if stays else "" for name, stays in zip(names, kept, strict=True)]
        self._layout.open_table(self._header)

    def _row(self, row: str, header: Sequence[str]) -> None:
        read = [self._read(cell) for cell in cells(row)[: len(header)]]
        cited = tuple(n for cell in read for n in self._judge.cited(cell)) or self._leads[-1].cited
        verdicts = []
        for index, (cell, name) in enumerate(zip(read, header, strict=False)):
            own = self._judge.cited(cell) or tuple(dict.fromkeys(cited))
            subject = f"{read[0].text} {name}" if index else ""
            if index == 0 and cell.text.strip("*. ").isdigit():
                verdicts.append(Verdict("frame"))
            else:
                verdicts.append(
                    self._judge.sentence(cell.text, own if index else (), subject, is_title=index == 0)
                )
        whole = Marked(" | ".join(cell.text for cell in read))
        failed = next((verdict for verdict in verdicts if verdict.kind == "unsupported"), None)
        if failed:
            self._stays(whole, failed)
            self._layout.leave_out_row()
        elif not self._repeats(whole.text, "|".join(header)):
            self._first_verdict = self._first_verdict or "claim"
            self._layout.row(read, verdicts)


def _numbers(verdict: Verdict) -> tuple[int, ...]:
    return tuple(dict.fromkeys(span.n for span in verdict.spans))
