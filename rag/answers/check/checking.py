"""One draft through the check: the exact tests, then the review or the local check, then the layout."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice

from istok.config.environment import Style
from istok.config.notices import Code, Notice
from istok.rag.answers.check.context import Passage, numbers_of
from istok.rag.answers.check.draft import Claim, read_draft
from istok.rag.answers.check.exact import Literals, find_literals, holds
from istok.rag.answers.check.layout import Layout
from istok.rag.answers.check.local import LocalCheck, Verdict, literal_lines
from istok.rag.answers.check.review import Review
from istok.rag.answers.citations import Citations, passage_block, whole_chunk
from istok.rag.answers.plain import cited_answer, limits_of, reading_note, refusal
from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.answers.wording import REFUSAL, REFUSAL_IN_ENGLISH, WORDING
from istok.rag.encoders.loading import Encoders
from istok.rag.limits import DEFAULT_TOP_K
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Evidence, Mode, Removed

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


class Check:
    """Blocking and CPU-heavy. The steps, in order:

    `write` and `end_draft`; `start_review` and `read_review`, unless the check is local; `finish`.
    Between any two, `release` gives the text that has passed since it was last called.
    """

    def __init__(
        self,
        question: str,
        evidence: Evidence,
        *,
        mode: Mode,
        style: Style,
        encoders: Encoders,
        review: bool,
        numbers: Collection[int] | None = None,
        ran_out: bool = False,
        title: str = "",
    ) -> None:
        """`numbers` are the chunks that the model has seen, by default all; `ran_out` means that it had to
        stop reading. A `title` is checked as the draft's heading."""
        self._ran_out, self._title = ran_out, title
        self._question, self._evidence, self._encoders = question, evidence, encoders
        self._mode: Mode = mode
        self._style: Style = style
        self._wording = WORDING[language_of(question)]
        self._passages = [
            Passage(n, hit) for n, hit in enumerate(evidence.hits, 1) if numbers is None or n in numbers
        ]
        self._local = LocalCheck(question, self._passages, encoders)
        self._layout = Layout(evidence.hits, self._wording, style)
        self._awaits_review = review
        self._review: Review | None = None
        self.draft = ""
        self._cut_off: Notice | None = None
        self._parsed = self._written = self._released = 0
        self._has_ended = self._refuses = False
        self._claims: list[tuple[Claim, Literals]] = []
        # By the claim's index: what code has settled, which no review changes, and what the review said.
        self._settled: dict[int, Verdict] = {}
        self._reviewed: dict[int, Verdict] = {}
        self._removed: dict[Removed, None] = {}

    def write(self, delta: str) -> None:
        self.draft += delta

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

    def start_review(self) -> str | None:
        """The review's request; None when the check is local, or there is nothing for a reviewer to judge."""
        claims = {index: each for index, each in enumerate(self._claims) if index not in self._settled}
        if self._awaits_review and not all(_GAP.fullmatch(claim.text) for claim, _ in claims.values()):
            self._review = Review(self._question, claims, self._passages)
        return self._review.request if self._review else None

    @property
    def has_derived_names(self) -> bool:
        return any(
            literals.derived for index, (_, literals) in enumerate(self._claims) if index not in self._settled
        )

    def read_review(self, delta: str) -> None:
        for index, verdict in self._review.read(delta) if self._review else ():
            self._reviewed.setdefault(index, self._verified(*self._claims[index], verdict))

    def end_review(self) -> str:
        """What is wrong with a review that has ended; empty if it has judged every claim."""
        self.read_review("\n")
        unjudged = len(self._claims) - len(self._settled) - len(self._reviewed)
        return (
            f"The reviewer gave no verdict on {unjudged} of the claims." if self._review and unjudged else ""
        )

    def restart_review(self) -> None:
        """The review so far was thinking, or a failed attempt. Only what has been written out stands."""
        self.read_review("\n")
        self._reviewed = {index: each for index, each in self._reviewed.items() if index < self._written}

    def release(self) -> str:
        if not (self._awaits_review or self._has_ended):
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

    def finish(self, model: str, review_failure: str = "") -> Answer:
        """The whole answer, whose text starts with all that was released."""
        warnings = [*self._evidence.warnings, *filter(None, [self._cut_off])]
        warnings += [Code.RAN_OUT()] * self._ran_out
        if review_failure := review_failure or self.end_review():
            # What the reviewer has not passed is never shown: the local check lets most lies through.
            self._cut_off = Code.REVIEW_BROKE_OFF(f"{Code.REVIEW_BROKE_OFF()} {review_failure}")
            if not self._released:
                return self._quoted(
                    [*warnings, Code.REVIEW_FAILED(f"{Code.REVIEW_FAILED()} {review_failure}")]
                )
            warnings.append(self._cut_off)
        else:
            self._awaits_review = False
            self._advance()
        answer = self._answer(warnings)
        checked = ("review" if self._review else "local") if self._layout.shown else None
        return answer.model_copy(update={"model": model, "removed": list(self._removed), "checked": checked})

    def _read(self, end: int) -> list[Claim]:
        claims = list(islice(read_draft(self.draft[: min(end, MAX_DRAFT_CHARS)]), MAX_CLAIMS + 1))
        if self._title and claims and not _is_refusal(claims[0]):
            claims = [*read_draft(f"## {self._title}"), *claims[claims[0].form == "heading" :]]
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
                unknown = (each for each in literals.missing if not holds(self._question, each))
                if made_up := [
                    each for each in unknown if not (self._awaits_review and each in literals.derived)
                ]:
                    self._settled[index] = Verdict(reason=Code.NOT_IN_SOURCES(what=made_up[0]))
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
        known = numbers_of(f"{self._question}; {places}").union(*(each.numbers for each in self._passages))
        derived = [each for each in literals.derived if not holds(self._question, each)]
        if lacking := [*derived, *sorted(literals.numbers - known)]:
            return Verdict(reason=Code.NOT_IN_SOURCES(what=lacking[0]))
        return Verdict(reason=Code.NOT_SUPPORTED()) if claim.form in ("row", "code") else verdict

    def _may_lack(self, claim: Claim, literals: Literals, literal: str) -> bool:
        """A reviewer may pass a name made from the chunks' parts, and the asker's own id within a step."""
        is_step = claim.form == "code" or any(mark != "-" for _, mark in claim.items)
        is_askers = is_step and " " not in literal and holds(self._question, literal)
        return self._review is not None and (literal in literals.derived or is_askers)

    def _advance(self) -> None:
        """Write out the claims in order, as far as they have verdicts."""
        for claim, literals in self._claims[self._written :]:
            verdict = self._settled.get(self._written) or self._reviewed.get(self._written)
            if verdict is None:
                if self._awaits_review:
                    return
                verdict = Verdict() if _GAP.fullmatch(claim.text) else self._local.verdict(claim, literals)
                verdict = self._verified(claim, literals, verdict)
            self._written += 1
            if verdict.reason:
                self._removed[Removed.of(claim.text, verdict.reason)] = None
            if self._ran_out and (gap := _GAP.fullmatch(claim.text)):
                # The sources may well speak of what the model did not get to.
                text = self._wording.not_reached.format(subject=(gap[1] or gap[2]).rstrip("."))
                claim = replace(claim, text=text, parts=((text, ()),))
            if claim.text:
                self._layout.add(claim, verdict, literals)

    def _answer(self, warnings: list[Notice]) -> Answer:
        wording, evidence = self._wording, self._evidence
        if self._layout.shown:
            has_losses = any(each.code != Code.CUT_OFF_CLAIM().wording.code for each in self._removed)
            flags = {
                wording.some_left_out: has_losses,
                wording.cut_off: self._cut_off,
                Code.RAN_OUT().wording.text(language_of(self._question)): self._ran_out,
            }
            notices = [f"_{notice}_" for notice, applies in flags.items() if applies]
            text = self._layout.finish(
                [*reading_note(evidence, wording), *notices, *limits_of(evidence, wording)]
            )
            warnings += [Code.LEFT_OUT()] * has_losses
            answer = cited_answer(text, self._layout.citations, mode=self._mode, warnings=warnings)
            is_partial = self._ran_out or any(_GAP.fullmatch(claim.text) for claim, _ in self._claims)
            own_words = " ".join(self._layout.sentences)
            return answer.model_copy(update={"own_words": own_words, "is_partial": is_partial})
        # A draft that cites nothing and names nothing is the model's own way of saying that it does not know.
        tried = any(claim.cited or each.holders or each.numbers for claim, each in self._claims)
        if self._claims and not (self._removed and tried):
            warnings += [Code.NOTHING_CONFIRMED()] * bool(self._removed)
            return refusal(self._question, mode=self._mode, warnings=warnings, related=evidence.related)
        answer = quoted_answer(
            self._question, evidence, mode=self._mode, style=self._style, encoders=self._encoders
        )
        warnings.append(Code.QUOTED_INSTEAD() if answer.found else Code.NOTHING_CONFIRMED())
        return answer.warned(warnings)

    def _quoted(self, warnings: list[Notice]) -> Answer:
        """In place of a draft that could not be reviewed. A failure must not end as "not found"."""
        evidence = replace(self._evidence, warnings=tuple(warnings))
        answer = quoted_answer(
            self._question, evidence, mode=self._mode, style=self._style, encoders=self._encoders
        )
        if answer.found:
            return answer
        known = [passage.n for passage in self._passages]
        cited = [n for claim, _ in self._claims for n in claim.cited if n in known]
        citations = Citations(evidence.hits, self._wording)
        blocks = [
            f"{self._wording.quotation} {citations.mark([whole_chunk(n, evidence.hits[n - 1])])}:\n\n"
            + passage_block(evidence.hits[n - 1])
            for n in list(dict.fromkeys(cited or known))[:DEFAULT_TOP_K]
        ]
        return cited_answer("\n\n".join(blocks), citations, mode=self._mode, warnings=warnings)
