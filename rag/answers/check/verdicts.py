"""What becomes of one sentence, heading or table cell of a model's text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from istok.rag.answers.check import framing
from istok.rag.answers.check.claims import ClaimChecker
from istok.rag.answers.check.commands import UnsupportedError, check_code
from istok.rag.answers.check.literals import Claim, holds_name, holds_token, read_claim
from istok.rag.answers.check.markers import Marked
from istok.rag.answers.check.ticks import tick_of, ticks_about
from istok.rag.answers.citations import Span
from istok.rag.answers.markup import inert
from istok.rag.answers.passages import Passage, roots
from istok.rag.encoders.loading import Encoders
from istok.rag.text.language import language_of
from istok.rag.text.terms import folded

MAX_SENTENCE_CHARS = 1500
MAX_CODE_CHARS = 6000
# Far more than any answer has; it bounds the time that a runaway model can cost.
MAX_CLAIMS = 500

_PLACE = re.compile(
    r"(?:\b(?:строк\w+|стр\.|страниц\w+|слайд\w*|lines?|pages?|slides?|rows?) |#?\bL|\bmessage_)"
    r"(\d+)(?: ?[–-] ?L?(\d+))?",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Verdict:
    # "frame", "advice" and "gap" stay without a source; "refusal" and "noise" go without a notice.
    kind: Literal["claim", "frame", "advice", "gap", "refusal", "noise", "unsupported"]
    spans: tuple[Span, ...] = ()
    composed: bool = False
    reason: str = ""


class Judge:
    def __init__(self, question: str, passages: Sequence[Passage], encoders: Encoders) -> None:
        self._passages = passages
        self._checker = ClaimChecker(question, passages, encoders)
        self._language = language_of(question)
        self._question = folded(question)
        self._asked = roots(question)
        self._known = frozenset().union(*(passage.roots for passage in passages))
        self._verdicts: dict[tuple[str, tuple[int, ...], str, bool], Verdict] = {}
        self._code_blocks = 0
        # Over sources in another language, or code, every word of a title is its own.
        is_translated = any(p.is_code or p.language != self._language for p in passages)
        self._words_of_a_title = 3 if is_translated else 2

    def cited(self, marked: Marked) -> tuple[int, ...]:
        """The passages that a sentence points at, by number or else by file name."""
        numbers = [
            n for reference in marked.references for n in reference.numbers if n <= len(self._passages)
        ]
        notes = folded(" ".join(reference.note for reference in marked.references))
        named = [p.n for p in self._passages if notes and holds_token(notes, folded(p.hit.document.name))]
        return tuple(dict.fromkeys(numbers or named))

    def sentence(
        self, text: str, cited: Sequence[int], subject: str = "", *, is_title: bool = False
    ) -> Verdict:
        """`is_title` is for a heading, a lead-in or a label, which may name a topic in words of its own."""
        key = (text, tuple(cited), subject, is_title)
        if key not in self._verdicts:
            if len(text) > MAX_SENTENCE_CHARS or len(self._verdicts) >= MAX_CLAIMS:
                return Verdict("unsupported", reason="it is too long to check")
            # What is checked is what would be shown.
            self._verdicts[key] = self._judge(inert(text), cited, subject, is_title)
        return self._verdicts[key]

    def code(self, code: str, language: str, cited: Sequence[int]) -> Verdict:
        self._code_blocks += 1
        if len(code) > MAX_CODE_CHARS or self._code_blocks > MAX_CLAIMS:
            return Verdict("unsupported", reason="it is too long to check")
        try:
            support = check_code(
                code, language, sorted(self._passages, key=lambda passage: passage.n not in cited)
            )
        except UnsupportedError as error:
            return Verdict("unsupported", reason=str(error))
        return Verdict("claim", support.spans, support.composed)

    def holds_address(self, address: str) -> bool:
        return any(holds_token(passage.text, address) for passage in self._passages)

    def _judge(self, text: str, cited: Sequence[int], subject: str, is_title: bool) -> Verdict:
        if not re.search(r"[^\W_]", text):
            return Verdict("noise")
        if text.rstrip("*_").endswith("?") and not is_title:
            return Verdict("noise")
        if (tick := tick_of(text)) is not None and (rows := ticks_about(subject, self._passages)):
            if tick not in rows:
                return Verdict("unsupported", reason="the source says the opposite")
            return Verdict("claim", (rows[tick].span,))
        claim = read_claim(_PLACE.sub(self._without_known_place, text), self._language, subject)
        # A source may itself speak of data not found, as the description of an error does.
        is_quoted = any(framing.tells_of_a_gap(self._passages[n - 1].text) for n in cited)
        if framing.is_gap(text, self._asked) and self._names_nothing_new(claim):
            if framing.is_refusal(text):
                return Verdict("refusal")
            if not is_quoted:
                return Verdict("gap")
        may_name_a_topic = bool(claim.exact) or framing.points_at_something(text)
        own_words = self._words_of_a_title - 1 if may_name_a_topic else 0
        if framing.is_advice(text) and self._is_only_framing(claim, own_words=own_words):
            return Verdict("advice")
        has_substance = claim.roots or claim.exact or claim.quantities
        is_label = is_title and self._is_only_framing(claim, own_words=self._words_of_a_title)
        names_only_files = all(
            any(holds_token(p.hit.document.path, e.text) for p in self._passages) for e in claim.exact
        )
        if not cited and (not has_substance or (is_label and names_only_files)):
            return Verdict("frame")
        try:
            support = self._checker.check(claim, [self._passages[n - 1] for n in cited])
        except UnsupportedError as error:
            if is_label or not has_substance:
                return Verdict("frame")
            return Verdict("unsupported", reason=str(error))
        return Verdict("claim", support.spans, support.composed)

    def _without_known_place(self, place: re.Match[str]) -> str:
        """Line and page numbers are not in a chunk's text, but in its locators."""
        known = {
            n for p in self._passages for each in set(p.hit.chunk.places) for n in re.findall(r"\d+$", each)
        }
        return " " if {place[1], place[2] or place[1]} <= known else place[0]

    def _names_nothing_new(self, claim: Claim) -> bool:
        literals = [*(exact.text for exact in claim.exact), *(each.text.strip() for each in claim.quantities)]
        return all(
            holds_token(self._question, literal) or (not literal[0].isdigit() and self.holds_address(literal))
            for literal in literals
        )

    def _is_only_framing(self, claim: Claim, *, own_words: int) -> bool:
        """Whether the text names only what the sources or the question do, and states nothing about it."""
        is_command = any(exact.kind == "command" or exact.method for exact in claim.exact)
        if claim.quantities or is_command or not self._names_nothing_new(claim):
            return False
        familiar = self._known | self._asked
        is_title_case = claim.language == "en" and not re.search(r"\b[a-z]{4}", claim.prose)
        if not is_title_case and not all(holds_name(familiar, name) for name in claim.names):
            return False
        unasked = " ".join(
            word for word in claim.prose.split() if not roots(word) or not roots(word) <= self._asked
        )
        return len(claim.roots - familiar) <= own_words and not (
            claim.roots - self._asked and framing.has_verb(unasked)
        )
