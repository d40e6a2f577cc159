"""A checked answer as it is written, a claim at a time. What has been written never changes."""

import re
from collections.abc import Sequence

from istok.config.environment import Style
from istok.rag.answers.check.context import Verdict
from istok.rag.answers.check.draft import Claim
from istok.rag.answers.check.exact import Literals, holds
from istok.rag.answers.citations import Citations, Span
from istok.rag.answers.markup import code_block, code_span
from istok.rag.answers.wording import Wording
from istok.rag.values import Hit


class Layout:
    def __init__(self, hits: Sequence[Hit], wording: Wording, style: Style) -> None:
        self.citations = Citations(hits, wording)
        self._names = {hit.document.name for hit in hits}
        self._wording, self._has_sections = wording, style == "engineering"
        # The conclusion is kept back, because the notices go before it.
        self._body, self._conclusion = "", ""
        self._opening: str | None = None
        self._last: Claim | None = None
        self._opened: set[int] = set()
        # Written only once something follows them.
        self._heading = self._header = ""
        self._has_advice = False
        # A composed name is labelled where it first stands.
        self._derived: set[str] = set()
        # What has passed, without markers and code blocks.
        self.sentences: list[str] = []

    @property
    def shown(self) -> str:
        """Nothing is shown until a first claim has passed: the answer may yet be a refusal."""
        return "" if self._opening is None else self._opening + self._body.lstrip("\n")

    def add(self, claim: Claim, verdict: Verdict, literals: Literals) -> None:
        wording = self._wording
        new = [name for name in literals.derived if verdict.spans and name not in self._derived]
        self._derived.update(new)
        derived = f" _({wording.derived.format(names=', '.join(map(code_span, new)))})_" if new else ""
        if claim.form == "heading":
            self._heading = "" if verdict.reason else f"**{claim.text.replace('**', '')}**"
        elif claim.form == "header":
            titles = ["" if verdict.reason else title for title, _ in claim.parts]
            self._header = f"{_row(titles)}\n{_row(['---'] * len(titles))}\n"
        elif claim.form == "row":
            cells = [cell for cell, _ in claim.parts]
            if verdict.reason:
                cells = [f"_{wording.item_left_out}_", *[""] * (len(cells) - 1)]
            else:
                cells[-1] = f"{cells[-1]} {self.citations.mark(verdict.spans)}{derived}".strip()
            self._write(claim, self._header + _row(cells))
            self._header = ""
        elif claim.form == "code" and not verdict.reason:
            label = f"_{wording.composed if literals.composed else wording.copied}_"
            block = code_block(claim.text, claim.language)
            self._write(claim, f"{block}\n\n{label} {self.citations.mark(verdict.spans)}")
        elif claim.form == "code":
            self._write(claim, f"_{wording.code_left_out}_")
        elif not verdict.reason:
            self._has_advice |= claim.section == "conclusion" and any(
                holds(claim.text, n) for n in self._names
            )
            self._write(claim, self._sentence(claim, verdict.spans) + derived)
            self.sentences.append(claim.text)
        elif claim.items and claim.form == "sentence":
            # A list must not look complete when it is not.
            is_step = claim.items[-1][1] != "-" and claim.items[-1][0] not in self._opened
            self._write(claim, f"_{wording.step_left_out if is_step else wording.item_left_out}_")
        # A heading or a lead-in opens no answer, since all that follows it may fail.
        if self._opening is None and verdict.spans and not claim.is_title:
            self._open(has_summary=claim.form == "sentence" and not self._opened)

    def finish(self, notices: Sequence[str]) -> str:
        blocks = [self.shown, *notices, f"**{self._wording.conclusion}**" * self._has_sections]
        blocks.append(self._conclusion.lstrip("\n"))
        if self._has_sections and not self._has_advice:
            blocks.append(self.citations.reading_advice(with_others=True))
        return "\n\n".join(filter(None, blocks))

    def _open(self, *, has_summary: bool) -> None:
        found_in = self._wording.found_in.format(names=self.citations.names(self.citations.numbers))
        summary = f"**{self._wording.summary}**\n\n" + ("" if has_summary else f"{found_in}\n\n")
        self._opening = summary if self._has_sections else ""

    def _sentence(self, claim: Claim, spans: Sequence[Span]) -> str:
        """A marker in mid-sentence stays there if it was right. The others go before the full stop."""
        if not spans:
            return claim.text
        text, inner = claim.text, [n for _, numbers in claim.parts[:-1] for n in numbers]
        if inner and set(inner) <= {span.n for span in spans}:
            text = ""
            for part, numbers in claim.parts:
                text += part if not text or part.startswith((",", ";")) else f" {part}"
                if (part, numbers) != claim.parts[-1]:
                    text += f" {self.citations.mark(span for span in spans if span.n in numbers)}"
            spans = [span for span in spans if span.n not in inner]
        start = text.rstrip(".!?…:,")
        return f"{start} {self.citations.mark(spans)}{text[len(start) :]}" if spans else text

    def _write(self, claim: Claim, text: str) -> None:
        marks = "".join(
            f"{mark} " if item not in self._opened else " " * (len(mark) + 1) for item, mark in claim.items
        )
        last, self._last = self._last, claim
        text = re.sub(r"\n(?=.)", "\n" + " " * len(marks), text)
        if last and last.block == claim.block:
            text = f"\n{marks}{text}" if claim.form == "row" else f" {text}"
        elif self._heading:
            text = f"\n\n{self._heading}\n\n{marks}{text}"
        else:
            in_list = last and last.items and last.form == "sentence" and marks.strip()
            text = ("\n" if in_list else "\n\n") + marks + text
        self._heading = ""
        self._opened |= {item for item, _ in claim.items}
        is_conclusion = claim.section == "conclusion" and self._opening is not None
        if is_conclusion or self._conclusion:
            self._conclusion += text
        else:
            self._body += text


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(re.sub(r"\\*\|", r"\\|", cell) for cell in cells) + " |"
