"""One draft through the check: the exact tests, then the review or the local check, then the layout."""

import re
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import islice

from istok.config.environment import Style
from istok.config.errors import Code, Notice
from istok.rag.answers.check.context import Passage, Verdict, numbers_of
from istok.rag.answers.check.draft import Claim, read_draft
from istok.rag.answers.check.exact import Literals, find_literals, holds
from istok.rag.answers.check.local import LocalCheck, literal_lines
from istok.rag.answers.check.review import Review
from istok.rag.answers.citations import (
    Citations,
    Span,
    cited_answer,
    limits_of,
    passage_block,
    reading_note,
    refusal,
    whole_chunk,
)
from istok.rag.answers.markup import code_block, code_span
from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.answers.wording import REFUSAL, REFUSAL_IN_ENGLISH, WORDING, Wording
from istok.rag.encoders.loading import Encoders
from istok.rag.limits import DEFAULT_TOP_K
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Evidence, Hit, Mode, Removed

# Far more than any answer has. They bound what a runaway model can cost.
MAX_DRAFT_CHARS = 40_000
MAX_CLAIMS = 300
MAX_SENTENCE_CHARS = 1500
MAX_CODE_CHARS = 6000

# The two forms in which the prompt has a model say what it did not find.
_GAP = re.compile(r"Про (.{1,200}) данные не найдены\.?|No data was found on ([^;]{1,200})")
_REFUSALS = {form for text in (REFUSAL, REFUSAL_IN_ENGLISH) for form in (text[:-1], text.partition(":")[0])}


def _is_refusal(claim: Claim) -> bool:
    return claim.text.strip("*_ .").replace("’", "'") in _REFUSALS


@dataclass
class Check:
    """Blocking and CPU-heavy. The steps, in order:

    add to `draft`, and `end_draft`; `start_review` and set its `reply`, unless the check is local; `finish`.
    Between any two, `release` gives the text that has passed since it was last called.
    """

    question: str
    evidence: Evidence
    _: KW_ONLY
    mode: Mode
    style: Style
    encoders: Encoders
    review: bool
    draft: str = ""
    # The chunks that the model has seen, by default all, and whether it had to stop reading.
    numbers: Collection[int] | None = None
    ran_out: bool = False
    # It is checked as the draft's heading.
    title: str = ""

    def __post_init__(self) -> None:
        self._wording, hits = WORDING[language_of(self.question)], enumerate(self.evidence.hits, 1)
        self._passages = [Passage(n, hit) for n, hit in hits if self.numbers is None or n in self.numbers]
        self._local = LocalCheck(self.question, self._passages, self.encoders)
        self._layout = Layout(self.evidence.hits, self._wording, self.style)
        self._review: Review | None = None
        self._cut_off: Notice | None = None
        self._parsed = self._written = self._released = 0
        self._has_ended = self._refuses = False
        self._claims: list[tuple[Claim, Literals]] = []
        # By the claim's index: what code has settled, which no review changes.
        self._settled: dict[int, Verdict] = {}
        self._removed: dict[Removed, None] = {}

    def end_draft(self, cut_off: Notice | None = None) -> None:
        """`cut_off` is the warning for a draft that stops short."""
        claims = self._read(len(self.draft))
        if len(self.draft) > MAX_DRAFT_CHARS or len(claims) > MAX_CLAIMS:
            cut_off = cut_off or Code.DRAFT_TOO_LONG()
        self._has_ended, self._cut_off = True, cut_off
        self._take(claims)
        last = len(self._claims) - 1
        if cut_off and last >= self._written and not self._claims[last][0].text.endswith((".", "!", "?")):
            self._settled[last] = Verdict(reason=Code.CUT_OFF_CLAIM())

    def start_review(self) -> Review | None:
        """None when the check is local, or there is nothing for a reviewer to judge."""
        claims = {index: each for index, each in enumerate(self._claims) if index not in self._settled}
        if self.review and not all(_GAP.fullmatch(claim.text) for claim, _ in claims.values()):
            self._review = Review(self.question, claims, self._passages)
        return self._review

    def end_review(self) -> str:
        """What is wrong with a review that has ended; empty if it has judged every claim."""
        if not self._review:
            return ""
        self._review.reply += "\n"
        left = set(range(self._written, len(self._claims))) - self._settled.keys()
        unjudged = sum(self._review.verdict(index) is None for index in left)
        return f"The reviewer gave no verdict on {unjudged} of the claims." if unjudged else ""

    def release(self) -> str:
        if not (self.review or self._has_ended):
            # What a blank line has closed cannot be changed by the text after it, unless it is code.
            end = self.draft.rfind("\n\n", 0, MAX_DRAFT_CHARS)
            # A long draft is read again less often, or the time would grow with the square of its length.
            if end > max(self._parsed, 1.2 * self._parsed - 1000):
                self._parsed, claims = end, self._read(end)
                self._take(claims[:-1] if claims and claims[-1].form == "code" else claims)
        self._advance()
        new = self._layout.shown[self._released :]
        self._released += len(new)
        return new

    def finish(self, model: str, failure: str = "") -> Answer:
        """The whole answer, whose text starts with all that was released. `failure` is the review's."""
        warnings = [*self.evidence.warnings, *filter(None, [self._cut_off])]
        warnings += [Code.RAN_OUT()] * self.ran_out
        if failure := failure or self.end_review():
            # What the reviewer has not passed is never shown: the local check lets most lies through.
            self._cut_off = Code.REVIEW_BROKE_OFF(f"{Code.REVIEW_BROKE_OFF()} {failure}")
            if not self._released:
                return self._unreviewed([*warnings, Code.REVIEW_FAILED(f"{Code.REVIEW_FAILED()} {failure}")])
            warnings.append(self._cut_off)
        else:
            self.review = self._review is not None
            self._advance()
        answer = self._answer(warnings)
        checked = ("review" if self._review else "local") if self._layout.shown else None
        return answer.model_copy(update={"model": model, "removed": list(self._removed), "checked": checked})

    def _read(self, end: int) -> list[Claim]:
        claims = list(islice(read_draft(self.draft[: min(end, MAX_DRAFT_CHARS)]), MAX_CLAIMS + 1))
        if self.title and claims and not _is_refusal(claims[0]):
            claims = [*read_draft(f"## {self.title}"), *claims[claims[0].form == "heading" :]]
        return claims

    def _take(self, claims: Sequence[Claim]) -> None:
        for index, claim in list(enumerate(claims[:MAX_CLAIMS]))[len(self._claims) :]:
            is_refusal = _is_refusal(claim)
            self._refuses |= is_refusal and not self._claims
            literals = Literals()
            if self._refuses or (is_refusal and not claim.items) or not self._passages:
                claim, self._settled[index] = replace(claim, form="heading", text=""), Verdict()
            elif claim.form == "image":
                self._settled[index] = Verdict(reason=Code.IMAGE())
            elif len(claim.text) > (MAX_CODE_CHARS if claim.form == "code" else MAX_SENTENCE_CHARS):
                self._settled[index] = Verdict(reason=Code.TOO_LONG_TO_CHECK())
            else:
                literals = find_literals(claim, self._passages)
                # A name from the question is no evidence, but the answer may report it as not found.
                unknown = (each for each in literals.missing if not holds(self.question, each))
                made_up = (each for each in unknown if not (self.review and each in literals.derived))
                if name := next(made_up, None):
                    self._settled[index] = Verdict(reason=Code.NOT_IN_SOURCES(what=name))
            self._claims.append((claim, literals))

    def _verified(self, claim: Claim, literals: Literals, verdict: Verdict) -> Verdict:
        """A verdict, once the exact tests have had the last word."""
        if verdict.reason:
            return verdict
        if verdict.spans:
            if unknown := [each for each in literals.missing if not self._may_lack(claim, literals, each)]:
                return Verdict(reason=Code.NOT_IN_SOURCES(what=unknown[0]))
            # A chunk that merely has the same name may be about something else: only the draft's count.
            given = [each for each in self._passages if each.n in (claim.cited or claim.nearby)]
            more = literal_lines(literals, given, [span.n for span in verdict.spans])
            return Verdict((*verdict.spans, *more))
        places = " ".join(place for passage in self._passages for place in passage.hit.chunk.places)
        known = numbers_of(f"{self.question}; {places}").union(*(each.numbers for each in self._passages))
        derived = [each for each in literals.derived if not holds(self.question, each)]
        if lacking := [*derived, *sorted(literals.numbers - known)]:
            return Verdict(reason=Code.NOT_IN_SOURCES(what=lacking[0]))
        return Verdict(reason=Code.NOT_SUPPORTED()) if claim.form in ("row", "code") else verdict

    def _may_lack(self, claim: Claim, literals: Literals, literal: str) -> bool:
        """A reviewer may pass a name made from the chunks' parts, and the asker's own id within a step."""
        is_step = claim.form == "code" or any(mark != "-" for _, mark in claim.items)
        is_askers = is_step and " " not in literal and holds(self.question, literal)
        return self._review is not None and (literal in literals.derived or is_askers)

    def _advance(self) -> None:
        """Write out the claims in order, as far as they have verdicts."""
        for claim, literals in self._claims[self._written :]:
            if (verdict := self._settled.get(self._written)) is None:
                if not self.review:
                    verdict = (
                        Verdict() if _GAP.fullmatch(claim.text) else self._local.verdict(claim, literals)
                    )
                elif not (self._review and (verdict := self._review.verdict(self._written))):
                    return
                verdict = self._verified(claim, literals, verdict)
            self._written += 1
            if verdict.reason:
                self._removed[Removed.of(claim.text, verdict.reason)] = None
            if self.ran_out and (gap := _GAP.fullmatch(claim.text)):
                # The sources may well speak of what the model did not get to.
                text = self._wording.not_reached.format(subject=(gap[1] or gap[2]).rstrip("."))
                claim = replace(claim, text=text, parts=((text, ()),))
            if claim.text:
                self._layout.add(claim, verdict, literals)

    def _answer(self, warnings: list[Notice]) -> Answer:
        wording, evidence = self._wording, self.evidence
        if self._layout.shown:
            has_losses = any(each.code != Code.CUT_OFF_CLAIM().wording.code for each in self._removed)
            flags = {
                wording.some_left_out: has_losses,
                wording.cut_off: self._cut_off,
                Code.RAN_OUT().wording.text(language_of(self.question)): self.ran_out,
            }
            notices = [f"_{notice}_" for notice, applies in flags.items() if applies]
            notices = [*reading_note(evidence, wording), *notices, *limits_of(evidence, wording)]
            warnings += [Code.LEFT_OUT()] * has_losses
            answer = cited_answer(
                self._layout.finish(notices), self._layout.citations, mode=self.mode, warnings=warnings
            )
            is_partial = self.ran_out or any(_GAP.fullmatch(claim.text) for claim, _ in self._claims)
            own_words = " ".join(self._layout.sentences)
            return answer.model_copy(update={"own_words": own_words, "is_partial": is_partial})
        # A draft that cites nothing and names nothing is the model's own way of saying that it does not know.
        tried = any(claim.cited or each.holders or each.numbers for claim, each in self._claims)
        if self._claims and not (self._removed and tried):
            warnings += [Code.NOTHING_CONFIRMED()] * bool(self._removed)
            return refusal(self.question, mode=self.mode, warnings=warnings, related=evidence.related)
        answer = self._quoted()
        return answer.warned([*warnings, Code.QUOTED_INSTEAD() if answer.found else Code.NOTHING_CONFIRMED()])

    def _quoted(self) -> Answer:
        return quoted_answer(
            self.question, self.evidence, mode=self.mode, style=self.style, encoders=self.encoders
        )

    def _unreviewed(self, warnings: list[Notice]) -> Answer:
        """Quotes in place of a draft that could not be reviewed. A failure must not end as "not found"."""
        if (answer := self._quoted()).found:
            return answer.warned(warnings)
        known = [passage.n for passage in self._passages]
        cited = [n for claim, _ in self._claims for n in claim.cited if n in known]
        citations, blocks = Citations(self.evidence.hits, self._wording), []
        for n in list(dict.fromkeys(cited or known))[:DEFAULT_TOP_K]:
            hit = self.evidence.hits[n - 1]
            blocks.append(f"{self._wording.quotation} {citations.mark([whole_chunk(n, hit)])}:")
            blocks.append(passage_block(hit))
        return cited_answer("\n\n".join(blocks), citations, mode=self.mode, warnings=warnings)


class Layout:
    """A checked answer as it is written, a claim at a time. What has been written never changes."""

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
            has_summary = claim.form == "sentence" and not self._opened
            found_in = wording.found_in.format(names=self.citations.names(self.citations.numbers))
            summary = f"**{wording.summary}**\n\n" + ("" if has_summary else f"{found_in}\n\n")
            self._opening = summary if self._has_sections else ""

    def finish(self, notices: Sequence[str]) -> str:
        blocks = [self.shown, *notices, f"**{self._wording.conclusion}**" * self._has_sections]
        blocks.append(self._conclusion.lstrip("\n"))
        if self._has_sections and not self._has_advice:
            blocks.append(self.citations.reading_advice(with_others=True))
        return "\n\n".join(filter(None, blocks))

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
