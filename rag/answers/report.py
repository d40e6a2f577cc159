"""A report's checked sections, joined under one numbering and one source list."""

from collections.abc import Sequence
from dataclasses import replace

from istok.config.environment import Style
from istok.config.errors import IstokError
from istok.config.notices import Code, Notice
from istok.rag.answers.citations import Citations, Span, source_list
from istok.rag.answers.plain import cited_answer, limits_of, refusal
from istok.rag.answers.wording import WORDING
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Coverage, Evidence, Hit


class Report:
    def __init__(self, question: str, style: Style, coverage: Coverage, diagram: str) -> None:
        self._question, self._coverage, self._diagram = question, coverage, diagram
        self._language = language_of(question)
        self._wording, self._has_headings = WORDING[self._language], style == "engineering"
        self._sections: list[Answer] = []
        self._stopped: list[Notice] = []
        self.text = ""

    def add(self, section: Answer, hits: Sequence[Hit], *, is_summary: bool) -> str:
        """Gives the text that the section adds: none, if the sources have nothing on it."""
        self._sections.append(section)
        if not section.found:
            return ""
        blocks = [section.answer.removesuffix(source_list(section.citations, self._wording)).rstrip()]
        if not self.text:
            names = Citations(hits, self._wording).names(each.n for each in section.citations)
            opening = blocks if is_summary else [self._wording.found_in.format(names=names)]
            blocks = [
                f"**{self._wording.summary}**" * self._has_headings,
                *opening,
                self._diagram,
                *blocks * (not is_summary),
            ]
        added = "\n\n" * bool(self.text) + "\n\n".join(filter(None, blocks))
        self.text += added
        return added

    def stop(self, error: IstokError) -> None:
        self._stopped = [Code.REPORT_STOPPED(f"{Code.REPORT_STOPPED()} {error}")]

    def finish(self, hits: Sequence[Hit]) -> Answer:
        found = [each for each in self._sections if each.found]
        warnings = [*(warning for each in self._sections for warning in each.raised), *self._stopped]
        if not found:
            answer = refusal(self._question, mode="analysis", warnings=warnings)
        else:
            citations = Citations(hits, self._wording)
            for cited in (cited for each in found for cited in each.citations):
                start = hits[cited.n - 1].chunk.text.index(cited.quote)
                citations.mark([Span(cited.n, start, start + len(cited.quote))])
            read = replace(
                self._coverage, chunks=len(hits), documents=len({hit.document.uri for hit in hits})
            )
            blocks = [self.text, *limits_of(Evidence(coverage=read), self._wording)]
            if self._has_headings:
                blocks += [f"**{self._wording.conclusion}**", citations.reading_advice(with_others=True)]
            answer = cited_answer("\n\n".join(blocks), citations, mode="analysis", warnings=warnings)
        return answer.model_copy(
            update={
                "model": next((each.model for each in self._sections if each.model), None),
                "checked": next((each.checked for each in found if each.checked), None),
                "removed": [removed for each in self._sections for removed in each.removed],
                "own_words": " ".join(each.own_words for each in found[:1]),
            }
        )
