"""The one place that builds a model's request: chunks, never documents; pointers; and a short history."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from google.adk.models.llm_request import LlmRequest
from google.genai import types

from istok.agents import prompts
from istok.agents.history import for_model
from istok.agents.models import request_text
from istok.rag.limits import MAX_CHUNK_CHARS, MAX_POINTERS
from istok.rag.navigation.findings import Findings, Pointer
from istok.rag.navigation.working_set import Placed, WorkingSet
from istok.rag.values import Hit, Turn

_LONGEST_LABEL = 200
# The start of one of our own tags, or of a chat template's special token such as <|im_start|>.
_DELIMITER = re.compile(r"<(?=\s*/?\s*(?:context|chunk|history|turn|question|map)\b|[|｜])", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Round:
    # The model's whole turn. It must go back as it came, with its thought signatures.
    calling: types.Content
    # One for each call. Their chunks stand in the context, and are named here by number.
    results: Sequence[Findings]


def result_of(found: Findings, placed: Placed) -> Findings:
    note = prompts.call_result(found.note, placed.numbers, len(placed.no_room), len(placed.withheld))
    return Findings(note, (), (*map(Pointer.to, placed.no_room), *found.pointers), found.more)


def brief(
    llm_request: LlmRequest,
    *,
    instruction: str,
    question: str,
    task: str,
    history: Sequence[Turn],
    chunks: WorkingSet,
    pointers: Sequence[Pointer],
    rounds: Sequence[Round],
    rounds_left: int,
) -> int:
    """Replaces all that ADK has gathered from the session, and gives the request's length.

    Every chunk stands in the first message, so a request stays within its limit after any number of rounds.
    What changes least comes first, for the providers' prompt caches: the oldest chunks, and not the newest.
    """
    turns = [f'<turn by="{turn.role}">{_inert(turn.content)}</turn>' for turn in for_model(history)]
    blocks = [
        *(["<history>", *turns, "</history>\n"] if turns else []),
        "<context>",
        *(_chunk(n, chunks.hits[n - 1]) for n in sorted(chunks.shown)),
        "</context>\n",
        *(["<map>", *map(_pointer, pointers[:MAX_POINTERS]), "</map>\n"] if pointers else []),
        *([prompts.LAST_ROUND] if rounds and not rounds_left else []),
        task,
        f"<question>{_inert(question)}</question>",
    ]
    llm_request.contents = [types.Content(role="user", parts=[types.Part(text="\n".join(blocks))])]
    room = MAX_POINTERS - len(pointers[:MAX_POINTERS])
    later: list[types.Content] = []
    for each in reversed(rounds):
        shares = _shares([len(result.pointers) for result in each.results], room)
        room -= sum(shares)
        texts = [*map(_result, each.results, shares)]
        if each is rounds[-1]:
            texts[-1] += f"\n{prompts.status(sorted(chunks.kept), rounds_left)}"
        later = [each.calling, _responses(each.calling, texts), *later]
    llm_request.contents += later

    llm_request.tools_dict.pop("transfer_to_agent", None)
    declared = [tool for tool in llm_request.config.tools or () if isinstance(tool, types.Tool)]
    offered = [
        each
        for tool in declared
        for each in tool.function_declarations or ()
        if each.name in llm_request.tools_dict
    ]
    llm_request.config = types.GenerateContentConfig(
        system_instruction=instruction,
        tools=[types.Tool(function_declarations=offered)] if rounds_left else None,
    )
    return len(request_text(llm_request))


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


def _responses(calling: types.Content, texts: Sequence[str]) -> types.Content:
    calls = [part.function_call for part in calling.parts or () if part.function_call]
    parts = [
        types.Part(
            function_response=types.FunctionResponse(id=call.id, name=call.name, response={"result": text})
        )
        for call, text in zip(calls, texts, strict=True)
    ]
    return types.Content(role="user", parts=parts)


def _pointer(pointer: Pointer) -> str:
    return _inert(" ".join(f"{pointer.place} {pointer.label[:_LONGEST_LABEL]}".split()))


def _chunk(n: int, hit: Hit) -> str:
    pointer = Pointer.to(hit)
    labels = {
        "file": hit.document.name,
        "path": pointer.place,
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
