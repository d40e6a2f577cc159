"""The one place that builds a model's request: chunks, never documents; pointers; and a short history."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from google.adk.models.llm_request import LlmRequest
from google.genai import types
from more_itertools import interleave_longest

from istok.agents import prompts
from istok.agents.history import for_model
from istok.agents.models import calls_in
from istok.rag.limits import MAX_CHUNK_CHARS, MAX_CONTEXT_CHUNKS, MAX_POINTERS
from istok.rag.navigation.view import Findings, Pointer
from istok.rag.retrieval.context import bounded
from istok.rag.values import Hit, Turn

_LONGEST_LABEL = 200
# The start of one of our own tags, or of a chat template's special token such as <|im_start|>.
_DELIMITER = re.compile(r"<(?=\s*/?\s*(?:context|chunk|history|turn|question|map)\b|[|｜])", re.IGNORECASE)
# While the model keeps nothing, a round leaves this many places to the best of what it had.
_LEFT_TO_OLDER = 8
_BEST_OF_FIRST_SEARCH = 4


class WorkingSet:
    """The chunks that a model holds while it follows the code: twenty at most, under lasting numbers."""

    def __init__(self, note_chunks: int, earlier: Sequence[Hit] = ()) -> None:
        """`earlier` are the chunks of a report's earlier sections, whose numbering goes on."""
        self._note_chunks = note_chunks
        # `hits[0]` is `[1]`.
        self.hits = list(earlier)
        self._numbers = {hit.chunk_id: n for n, hit in enumerate(earlier, 1)}
        self.shown: list[int] = []
        self.kept: set[int] = set()
        self.seen: set[int] = set()
        # Those that the model is likeliest to need: the first search's best, and what it has asked for.
        self._best: set[int] = set()
        self._prized: set[int] = set()

    def start(self, hits: Iterable[Hit]) -> None:
        self.shown = [*map(self._number, bounded(hits, note_chunks=self._note_chunks, shown=self.hits))]
        self.seen.update(self.shown)
        self._best = set(self.shown[:_BEST_OF_FIRST_SEARCH])

    def keep(self, numbers: Collection[int], dropped: Collection[int]) -> None:
        """A chunk that has been pushed out comes back when it is kept."""
        self.kept.difference_update(dropped)
        self._prized.difference_update(dropped)
        # A model that chooses has seen the first search's best, and has kept those that it needs.
        self._best = set() if numbers else self._best
        for n in numbers:
            if n in self.seen and len(self.kept) < MAX_CONTEXT_CHUNKS:
                self.kept.add(n)
        self.shown = [n for n in self.shown if n not in dropped]

    def add(self, brought: Sequence[Findings], prized: Collection[Hit]) -> list[Findings]:
        """Takes a round's chunks, and gives what each call is told. The calls take turns to get theirs in."""
        numbers, no_room, withheld = defaultdict(list), defaultdict(list), set()
        room = MAX_CONTEXT_CHUNKS - (len(self.kept) or _LEFT_TO_OLDER)
        new: set[int] = set()
        offers = [[(call, hit) for hit in found.hits] for call, found in enumerate(brought)]
        for call, hit in interleave_longest(*offers):
            if not bounded([hit], note_chunks=self._note_chunks, shown=self.hits):
                # It would complete a long document, which a model never gets whole.
                withheld.add(call)
            elif len(new) >= room and self._numbers.get(hit.chunk_id) not in new | self.kept:
                no_room[call].append(Pointer.to(hit))
            else:
                numbers[call].append(n := self._number(hit))
                new |= {n} - self.kept
                self._prized |= {n} if hit in prized else set()
        older = sorted(self.shown, key=lambda n: (n not in self._best, n not in self._prized))
        self.shown = list(dict.fromkeys([*sorted(self.kept), *sorted(new), *older]))[:MAX_CONTEXT_CHUNKS]
        self.seen.update(self.shown)
        told = []
        for call, found in enumerate(brought):
            note = prompts.call_result(found.note, numbers[call], len(no_room[call]), call in withheld)
            told.append(Findings(note, (), (*no_room[call], *found.pointers), found.more))
        return told

    @property
    def held(self) -> tuple[Hit, ...]:
        return tuple(self.hits[n - 1] for n in self.shown)

    def _number(self, hit: Hit) -> int:
        if hit.chunk_id not in self._numbers:
            self.hits.append(hit)
        return self._numbers.setdefault(hit.chunk_id, len(self.hits))


@dataclass
class Briefing:
    """All that a model is told. `task` is the line that stands between the context and the question."""

    instruction: str
    task: str
    question: str
    chunks: WorkingSet
    rounds_left: int
    history: Sequence[Turn] = ()
    # Places from the map, for the plan of a report.
    pointers: Sequence[Pointer] = ()
    # The model's whole turn, which must go back as it came, with its thought signatures; and each call's
    # result, whose chunks stand in the context and are named here by number.
    rounds: list[tuple[types.Content, list[Findings]]] = field(init=False, default_factory=list)

    def add_round(self, calling: types.Content, results: Sequence[Findings]) -> None:
        calls, chunks = calls_in(calling), self.chunks
        found = [each.beside({hit.chunk_id for hit in chunks.held}) for each in results]
        chunks.keep(_numbers(calls, "keep"), _numbers(calls, "drop"))
        pairs = zip(calls, found, strict=True)
        prized = [hit for call, each in pairs for hit in each.hits[: None if call.name == "read" else 1]]
        self.rounds.append((calling, chunks.add(found, prized)))
        self.rounds_left -= 1

    def write(self, llm_request: LlmRequest) -> None:
        """Replaces all that ADK has gathered from the session.

        Every chunk stands in the first message, so a request stays within its limit after any number of
        rounds. What changes least comes first, for the providers' prompt caches: the oldest chunks lead.
        """
        turns = [f'<turn by="{turn.role}">{_inert(turn.content)}</turn>' for turn in for_model(self.history)]
        pointers = self.pointers[:MAX_POINTERS]
        blocks = [
            *(["<history>", *turns, "</history>\n"] if turns else []),
            "<context>",
            *(_chunk(n, self.chunks.hits[n - 1]) for n in sorted(self.chunks.shown)),
            "</context>\n",
            *(["<map>", *map(_pointer, pointers), "</map>\n"] if pointers else []),
            *([prompts.LAST_ROUND] if self.rounds and not self.rounds_left else []),
            self.task,
            f"<question>{_inert(self.question)}</question>",
        ]
        room = MAX_POINTERS - len(pointers)
        later: list[types.Content] = []
        for calling, results in reversed(self.rounds):
            shares = _shares([len(result.pointers) for result in results], room)
            room -= sum(shares)
            texts = [*map(_result, results, shares)]
            if not later:
                texts[-1] += f"\n{prompts.status(sorted(self.chunks.kept), self.rounds_left)}"
            parts = [*map(_response, calls_in(calling), texts)]
            later = [calling, types.UserContent(parts), *later]
        llm_request.contents = [types.UserContent("\n".join(blocks)), *later]
        tools = llm_request.config.tools if self.rounds_left else None
        llm_request.config = types.GenerateContentConfig(system_instruction=self.instruction, tools=tools)


def _numbers(calls: Sequence[types.FunctionCall], argument: str) -> list[int]:
    """Models send a list of numbers, but also `3`, `"3, 5"` and `["[3]"]`."""
    given = " ".join(str((call.args or {}).get(argument) or "") for call in calls)
    return [int(number) for number in re.findall(r"(?<![\d.])\d{1,4}(?!\d)", given)]


def _shares(wanted: Sequence[int], room: int) -> list[int]:
    """Equal parts of the room, and what a short list leaves goes to the longer ones."""
    shares = [0] * len(wanted)
    for done, at in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[at] = min(wanted[at], (room - sum(shares)) // (len(wanted) - done))
    return shares


def _result(found: Findings, listed: int) -> str:
    more = found.more + len(found.pointers) - listed
    lines = [_inert(found.note), *map(_pointer, found.pointers[:listed])]
    return "\n".join([*lines, *([prompts.MORE.format(count=more)] if more else [])])


def _response(call: types.FunctionCall, text: str) -> types.Part:
    response = types.FunctionResponse(id=call.id, name=call.name, response={"result": text})
    return types.Part(function_response=response)


def _pointer(pointer: Pointer) -> str:
    return _inert(" ".join(f"{pointer.place} {pointer.label[:_LONGEST_LABEL]}".split()))


def _chunk(n: int, hit: Hit) -> str:
    labels = {
        "file": hit.document.name,
        "path": Pointer.to(hit).place,
        "heading": hit.chunk.heading,
        "service": hit.service,
        "date": hit.date,
    }
    attributes = "".join(f' {name}="{_label(value)}"' for name, value in labels.items() if value)
    return f'<chunk cite="[{n}]"{attributes}>\n{_inert(hit.chunk.text[:MAX_CHUNK_CHARS])}\n</chunk>'


def _label(text: str) -> str:
    return _inert(" ".join(text.split())[-_LONGEST_LABEL:]).replace('"', "'").replace(">", "›")


def _inert(text: str) -> str:
    """`text`, unable to close its block or open another. All other markup stays, since code is full of it."""
    return _DELIMITER.sub("&lt;", text)
