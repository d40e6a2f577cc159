"""The sections of a checked answer. Code writes whichever of them the model has left out."""

import re
from collections.abc import Sequence

from istok.config.environment import Style
from istok.rag.answers.check.framing import Section, is_advice, leads_in
from istok.rag.answers.check.markers import Marked
from istok.rag.answers.check.page import Opening, Page
from istok.rag.answers.check.verdicts import Verdict
from istok.rag.answers.citations import Citations
from istok.rag.answers.markup import code_block, inert, inert_line
from istok.rag.answers.passages import Passage
from istok.rag.answers.plain import cited_answer, limits_of
from istok.rag.answers.quoting.components import ComponentList
from istok.rag.answers.quoting.excerpts import Finder
from istok.rag.answers.wording import WORDING
from istok.rag.encoders.loading import Encoders
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Evidence, Mode

# A private-use character holds a marker's place while the text around it is made inert.
_SLOT = "\ue000"
_ENDING = re.compile(r"(?<![.!?…:;,])[.!?…:;,]{0,3}$")
_ITEM_CHARS = 240


class Layout:
    def __init__(
        self,
        question: str,
        evidence: Evidence,
        passages: Sequence[Passage],
        *,
        mode: Mode,
        style: Style,
        encoders: Encoders,
    ) -> None:
        self._question, self._evidence, self._passages, self._encoders = (
            question,
            evidence,
            passages,
            encoders,
        )
        self._mode: Mode = mode
        self._is_engineering = style == "engineering"
        self._wording = WORDING[language_of(question)]
        self._citations = Citations(evidence.hits, self._wording)
        # The conclusion is kept back, because the notices and a missing list go before it.
        self._body, self._conclusion = Page(), Page()
        self._page = self._body
        self._opening: Opening | None = None
        self._line = Opening()
        self._columns = 0
        self._header = self._preamble = ""
        self._last_was_notice = False
        self._has_heading = self._has_list = self._has_advice = self._has_begun = False
        self.has_claim = False

    @property
    def section(self) -> Section:
        return "summary" if self._page is self._body else "conclusion"

    def take_new(self) -> str:
        """Nothing is given out before a claim has passed: until then the answer may yet be a refusal."""
        if not self.has_claim:
            return ""
        opening = "" if self._has_begun else self._preamble
        self._has_begun = True
        return opening + self._body.take_new()

    def enter(self, section: Section) -> None:
        self._page.drop_headings()
        self._page = self._conclusion if section == "conclusion" and self.has_claim else self._body

    def heading(self, marked: Marked, verdict: Verdict, *, opens_section: bool) -> None:
        if opens_section:
            self._page = self._body
        self._has_heading = True
        title = inert_line(marked.text.replace("**", "")).rstrip(":")
        if verdict.kind == "claim":
            self._page.block(f"**{title}** {self._cite(verdict)}")
        elif title:
            self._page.heading(f"**{title}**")

    def open_line(self, opening: Opening) -> None:
        self._opening = self._line = opening

    def sentence(self, marked: Marked, verdict: Verdict) -> None:
        if self.section == "conclusion" and is_advice(marked.text):
            self._has_advice = True
            if verdict.kind == "advice" and not self._is_engineering:
                return
        self._add(self._with_markers(marked, verdict))
        if verdict.kind == "claim" and not leads_in(marked.text):
            self._open_answer(has_summary=not self._has_list and not self._has_heading)
        self._last_was_notice = False

    def leave_out_sentence(self) -> None:
        """A list must not look complete when it is not, so there the notice stands in place."""
        if (self._line.mark or self._line.indent) and (self._opening or not self._last_was_notice):
            is_step = self._line.mark.endswith(".") and self._opening
            self._add(f"_{self._wording.step_left_out if is_step else self._wording.item_left_out}_")
            self._last_was_notice = True

    def code(self, code: str, language: str, indent: str, verdict: Verdict) -> None:
        self._page.block(code_block(code, language, indent))
        label = self._wording.composed if verdict.composed else self._wording.copied
        self._page.block(f"{indent}_{label}_ {self._cite(verdict)}")
        self._open_answer()

    def leave_out_code(self, indent: str) -> None:
        self._page.block(f"{indent}_{self._wording.code_left_out}_")

    def open_table(self, header: Sequence[str]) -> None:
        self._columns = len(header)
        self._header = _table_row([inert(name) for name in header]) + "\n" + _table_row(["---"] * len(header))

    def row(self, cells: Sequence[Marked], verdicts: Sequence[Verdict]) -> None:
        texts = [inert(cell.text) for cell in cells]
        texts += [""] * (self._columns - len(texts))
        spans = tuple(span for verdict in verdicts for span in verdict.spans)
        if spans:
            whole = Verdict("claim", spans, any(verdict.composed for verdict in verdicts))
            texts[-1] = f"{texts[-1]}{self._composed_note(whole)} {self._cite(whole)}".strip()
            self._open_answer()
        self._add_row(texts)

    def leave_out_row(self) -> None:
        self._add_row([f"_{self._wording.item_left_out}_", *[""] * (self._columns - 1)])

    def answer(self, *, cut_off: bool, has_losses: bool) -> Answer:
        body, wording = self._body, self._wording
        body.drop_headings()
        if self._is_engineering and self._evidence.intent != "fact" and not self._has_list:
            self._list_components()
        notices = [wording.some_left_out] * has_losses + [wording.cut_off] * cut_off
        for notice in [*(f"_{notice}_" for notice in notices), *limits_of(self._evidence, wording)]:
            body.block(notice)
        closing = [self._conclusion.text]
        if self._is_engineering:
            with_others = self._evidence.intent != "fact"
            advice = "" if self._has_advice else self._citations.reading_advice(with_others=with_others)
            closing = [f"**{wording.conclusion}**", *closing, advice]
        text = "\n\n".join([self._preamble + body.text, *filter(None, closing)])
        return cited_answer(text, self._citations, mode=self._mode, warnings=())

    def _cite(
        self, verdict: Verdict, numbers: Sequence[int] | None = None, *, name_again: bool = False
    ) -> str:
        spans = [span for span in verdict.spans if numbers is None or span.n in numbers]
        return self._citations.mark(spans, name_again=name_again)

    def _open_answer(self, *, has_summary: bool = False) -> None:
        """A first claim has passed. A heading or a lead-in is not one: what follows it may all fail."""
        if self.has_claim:
            return
        self.has_claim = True
        if self._is_engineering:
            found_in = self._wording.found_in.format(names=self._citations.names(self._citations.numbers))
            self._preamble = f"**{self._wording.summary}**\n\n" + ("" if has_summary else f"{found_in}\n\n")

    def _composed_note(self, verdict: Verdict) -> str:
        return f" _({self._wording.composed.lower()})_" if verdict.composed else ""

    def _with_markers(self, marked: Marked, verdict: Verdict) -> str:
        text = marked.text.replace(_SLOT, " ")
        supporting = {span.n for span in verdict.spans}
        inner = [ref for ref in marked.references if ref.offset and re.search(r"\w", text[ref.offset :])]
        # A marker in mid-sentence stays there if it was right.
        inner = [
            reference for reference in inner if reference.numbers and set(reference.numbers) <= supporting
        ]
        for reference in reversed(inner):
            text = f"{text[: reference.offset]}{_SLOT}{text[reference.offset :]}"
        text = inert_line(text if text.count("**") % 2 == 0 else text.replace("**", ""))
        if verdict.kind != "claim":
            return text
        if text.count(_SLOT) != len(inner):
            text, inner = text.replace(_SLOT, ""), []
        for reference in inner:
            marker = self._cite(verdict, reference.numbers, name_again=bool(reference.note))
            before, _, after = text.partition(_SLOT)
            # A bracket straight after a marker would make a link of it.
            text = f"{before} {marker}{' ' * after.startswith(('(', '['))}{after}"
        last = [reference for reference in marked.references if reference not in inner]
        rest = supporting - {n for reference in inner for n in reference.numbers}
        rest |= supporting & {n for reference in last for n in reference.numbers}
        if not rest:
            return text
        marker = self._cite(verdict, sorted(rest), name_again=any(reference.note for reference in last))
        ending = _ENDING.search(text)
        cut = ending.start() if ending and not text.endswith("&lt;") else len(text)
        return f"{text[:cut].rstrip()}{self._composed_note(verdict)} {marker}{text[cut:]}"

    def _add(self, text: str) -> None:
        if self._opening is None:
            self._page.continue_line(text)
        elif text:
            self._has_list |= bool(self._opening.mark) and self._page is self._body
            self._page.open_line(self._opening, text)
            self._opening = None

    def _add_row(self, texts: Sequence[str]) -> None:
        if self._header:
            self._page.block(f"{self._header}\n{_table_row(texts)}")
            self._header = ""
        else:
            self._page.continue_table(_table_row(texts))
        self._has_list = True

    def _list_components(self) -> None:
        finder = Finder(self._evidence.query or self._question, self._passages, self._encoders)
        cited = [self._passages[n - 1] for n in self._citations.numbers]
        components = ComponentList(self._passages, finder, self._citations, self._wording)
        if items := components.items(cited, _ITEM_CHARS, self._evidence.intent):
            self._body.block(f"**{self._wording.components}**")
            self._body.block("\n".join(items))


def _table_row(texts: Sequence[str]) -> str:
    return "| " + " | ".join(re.sub(r"\\*\|", r"\\|", text) for text in texts) + " |"
