"""One question on its way to an answer: the chunks in hand, the rounds of tool calls, and the draft."""

import asyncio
import re
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from istok.agents import prompts
from istok.agents.briefing import Round, brief, result_of
from istok.agents.models import Ending, Piece, Retry
from istok.agents.review import reviewer_of
from istok.agents.state import Request
from istok.agents.thinking import StartOver
from istok.config.environment import current_settings
from istok.config.errors import IstokError, ModelError, UsageError
from istok.config.logs import explained, redact
from istok.config.metrics import STAGE_SECONDS
from istok.config.notices import Code
from istok.rag.answers.check.checking import Check
from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.base import open_base
from istok.rag.navigation.contacts import whom_to_ask
from istok.rag.navigation.findings import MAX_BROUGHT, Findings, Pointer
from istok.rag.navigation.view import viewing
from istok.rag.navigation.working_set import WorkingSet
from istok.rag.providers.deadline import Deadline
from istok.rag.providers.models import Provider, chat_provider
from istok.rag.text.language import language_of
from istok.rag.understanding.message import Message
from istok.rag.values import Answer, Effort, Evidence
from istok.tools.state import Task

T = TypeVar("T")

MAX_CALLS = 4
# The draft and its review take longer than a round, so this much of the time is left to them.
_TIME_TO_ANSWER, _CALLS_TO_ANSWER = 0.35, 3


def call(tool: str, **arguments: str) -> LlmResponse:
    """A call that code makes in the model's place."""
    part = types.Part.from_function_call(name=tool, args=arguments)
    return LlmResponse(content=types.Content(role="model", parts=[part]))


@dataclass
class Research:
    request: Request
    task: Task
    # What the model is asked, and what it is told about the job and the form of its reply.
    question: str
    instruction: str
    provider: Provider | None
    chunks: WorkingSet
    rounds_left: int
    # The first search's result; None until it has run.
    evidence: Evidence | None = None
    # Places from the map, for the plan of a report.
    pointers: Sequence[Pointer] = ()
    # A section's title. The model has made it up, so it is checked with the draft.
    title: str = ""
    outcome: Answer | IstokError = field(
        default_factory=lambda: IstokError("The turn ended without an answer.")
    )

    def __post_init__(self) -> None:
        settings = current_settings()
        self.deadline = Deadline(settings.ISTOK_QUESTION_TIMEOUT)
        self.reviewer = reviewer_of(settings) if self.provider else None
        self.failure: IstokError | None = None
        self.draft = ""
        self.ending = Ending()
        self.sent_chars = 0
        self._rounds: list[Round] = []
        # The model's turn whose calls ADK is running, and their results by id.
        self._calling: types.Content | None = None
        self._results: dict[str | None, Findings] = {}
        self._check: Check | None = None
        # What has been shown cannot be taken back, so the text that it came from opens every later draft.
        self._shown_from = ""
        self._asked_at = self._slowest = 0.0
        if self.evidence:
            self.chunks.start(self.evidence.hits)

    @classmethod
    def of(cls, request: Request, message: Message) -> Self:
        settings = current_settings()
        return cls(
            request,
            Task(message.scope, message.query, message.mode, request.top_k),
            request.question,
            prompts.answering(request.style, message.language),
            None if message.mode == "search" else chat_provider(settings),
            WorkingSet(settings.ISTOK_SHORT_NOTE_CHUNKS),
            settings.ISTOK_EXTRA_SEARCHES,
        )

    @property
    def first_call(self) -> LlmResponse:
        if self.task.mode == "analysis" and not self.chunks.hits:
            return call("survey_knowledge_base", topic=self.task.query.text)
        return call("search_knowledge_base", query=self.task.query.text)

    @property
    def calls_model(self) -> bool:
        return bool(self.provider and self.chunks.shown and not self.failure)

    @property
    def found(self) -> Evidence:
        """The first search's evidence, with every chunk that has a number."""
        assert self.evidence
        return (
            self.evidence
            if self.task.mode == "search"
            else replace(self.evidence, hits=tuple(self.chunks.hits))
        )

    async def wait_for(self, work: Awaitable[T]) -> T:
        is_searching = self.evidence is None or self._calling
        return await self.deadline.wait_for(work, "the search" if is_searching else self.provider)

    def as_result(self, error: Exception) -> dict[str, str]:
        """A bad argument is for the model to mend. Anything else ends the question, and is no "not found"."""
        if not (self._calling and isinstance(error, UsageError)):
            self.failure = error = explained(error)
        return {"error": redact(str(error))}

    def note_result(self, call_id: str | None, result: Evidence | Findings | dict[str, Any]) -> None:
        if isinstance(result, dict):
            result = Findings(f"Error: {result.get('error')}"[:500])
        elif isinstance(result, Evidence) and self.evidence is None:
            self.evidence = result
            self.chunks.start(result.hits)
            return
        elif isinstance(result, Evidence):
            best, spare = result.hits[:MAX_BROUGHT], result.hits[MAX_BROUGHT:]
            note = "The best passages." if best else "No match."
            result = Findings(note, best, tuple(map(Pointer.to, spare)), spare=spare)
        self._results[call_id] = result.beside({self.chunks.hits[n - 1].chunk_id for n in self.chunks.shown})

    def take_results(self) -> None:
        """Numbers a round's chunks in the order of its calls, however those have raced."""
        if self.failure:
            raise self.failure
        if not (calling := self._calling):
            return
        calls = [part.function_call for part in calling.parts or () if part.function_call]
        self.chunks.keep(_numbers(calls, "keep"), _numbers(calls, "drop"))
        found = [self._results.get(self._call_id(at), Findings(prompts.NOT_RUN)) for at in range(len(calls))]
        pairs = zip(calls, found, strict=True)
        prized = [hit for call, each in pairs for hit in each.hits[: None if call.name == "read" else 1]]
        placed = self.chunks.add([each.hits for each in found], prized)
        self._rounds.append(Round(calling, [*map(result_of, found, placed)]))
        self._calling = None
        self.rounds_left -= 1
        if self.deadline.left < max(
            _TIME_TO_ANSWER * self.deadline.seconds, _CALLS_TO_ANSWER * self._slowest
        ):
            self.rounds_left = 0

    def brief(self, llm_request: LlmRequest) -> None:
        assert self.provider
        self.sent_chars += brief(
            llm_request,
            instruction=self.instruction,
            question=self.question,
            task="" if self.instruction == prompts.PLAN else prompts.TASK[language_of(self.request.question)],
            history=self.request.history,
            chunks=self.chunks,
            pointers=self.pointers,
            rounds=self._rounds,
            rounds_left=self.rounds_left,
        )
        llm_request.model = self.provider.model
        llm_request.config.http_options = types.HttpOptions(timeout=int(1000 * self.deadline.left))
        self._asked_at = time.monotonic()
        self._start_over()

    async def take_piece(self, response: Piece) -> LlmResponse:
        """What ADK gets in place of a piece of the reply: checked text, the tool calls, or nothing."""
        match response.piece:
            case Retry(error=error) if self._shown_from:
                # A second attempt would word things anew.
                raise error
            case Retry() | StartOver():
                self._start_over()
            case str(text):
                self.draft += text
                if response.streams and self.task.mode == "rag" and not self.reviewer:
                    return await asyncio.to_thread(self._release, text)
            case Ending() as ending:
                self.ending = replace(ending, cut_prompt=ending.cut_prompt or self.ending.cut_prompt)
                self._slowest = max(self._slowest, time.monotonic() - self._asked_at)
                content = types.Content(role="model", parts=self._calls_in(ending.calling))
                return LlmResponse(content=content, usage_metadata=ending.usage)
        return LlmResponse(partial=True)

    def break_off(self, error: ModelError) -> None:
        """A failure ends the question, unless a part of its answer has been read already."""
        if not self._shown_from:
            raise error
        self.ending = Ending(cut_off=Code.REPLY_BROKE_OFF(f"The answer broke off. {error}"))

    def end_draft(self) -> Check:
        check = self._check or self._new_check()
        check.end_draft(self.ending.cut_off)
        return check

    @STAGE_SECONDS.labels("quoting").time()
    def quote(self) -> Answer:
        evidence = self.found if self.chunks.shown else replace(self.found, hits=())
        style, encoders = self.request.style, open_base().encoders
        return quoted_answer(
            self.request.question, evidence, mode=self.task.mode, style=style, encoders=encoders
        )

    def complete(self) -> None:
        """Adds to the answer what only the research knows."""
        answer, ending = self.outcome, self.ending
        assert isinstance(answer, Answer)
        if not answer.found and (problem := ending.cut_prompt or ending.cut_off):
            # The model never read or wrote it all, so nobody can say that the sources are silent.
            raise ModelError(problem)
        held = tuple(self.chunks.hits[n - 1] for n in self.chunks.shown if self.provider)
        changes: dict[str, object] = {
            "read_as": self.task.query.text if self.task.query.is_follow_up else None,
            "effort": Effort(len(self._rounds), self.sent_chars, held),
        }
        if self.chunks.shown and (answer.is_partial or not answer.found):
            cited = [self.chunks.hits[each.n - 1] for each in answer.citations]
            with viewing(open_base(), self.task.scope) as view:
                changes["contacts"] = whom_to_ask(view, cited or self.found.related or self.found.hits)
        self.outcome = answer.warned([ending.cut_prompt]).model_copy(update=changes)

    def _calls_in(self, calling: types.Content | None) -> list[types.Part]:
        """The calls for ADK to run, without the unchecked words that came with them."""
        if not (calling and self.rounds_left):
            return []
        self._calling = calling
        calls = [part.function_call for part in calling.parts or () if part.function_call][:MAX_CALLS]
        return [
            types.Part(function_call=types.FunctionCall(id=self._call_id(at), name=each.name, args=each.args))
            for at, each in enumerate(calls)
        ]

    def _call_id(self, at: int) -> str:
        return f"call-{len(self.chunks.hits)}-{len(self._rounds)}-{at}"

    def _start_over(self) -> None:
        self.draft, self._check = self._shown_from + "\n\n" * bool(self._shown_from), None

    def _release(self, text: str) -> LlmResponse:
        """The local check needs no whole draft, so what it passes is shown at once."""
        if self._check:
            self._check.write(text)
        self._check = self._check or self._new_check()
        if not (passed := self._check.release()):
            return LlmResponse(partial=True)
        self._shown_from = self.draft
        return LlmResponse(content=types.Content(role="model", parts=[types.Part(text=passed)]), partial=True)

    def _new_check(self) -> Check:
        check = Check(
            self.request.question,
            self.found,
            mode=self.task.mode,
            style=self.request.style,
            encoders=open_base().encoders,
            review=self.reviewer is not None,
            numbers=self.chunks.seen,
            title=self.title,
            ran_out=bool(self._rounds and not self.rounds_left),
        )
        check.write(self._shown_from)
        check.release()
        check.write(self.draft[len(self._shown_from) :])
        return check


def _numbers(calls: Sequence[types.FunctionCall], argument: str) -> list[int]:
    """Models send a list of numbers, but also `3`, `"3, 5"` and `["[3]"]`."""
    given = " ".join(str((call.args or {}).get(argument) or "") for call in calls)
    return [int(number) for number in re.findall(r"(?<![\d.])\d{1,4}(?!\d)", given)]
