"""The rounds of tool calls in which a model follows the code."""

import asyncio
import json
import re
import time

import pytest

from istok.agents import answer
from istok.agents.asking import answer_async, stream_answer
from istok.agents.briefing import _chunk
from istok.config.errors import StoreError
from istok.rag.values import Chunk, Document, Hit, Stage
from istok.tools import navigation
from tests.support.entry_points import REFUSAL, Chat, fill, text_of
from tests.support.model_servers import (
    PROVIDERS,
    Failure,
    Reply,
    calling,
    model_server,
    searching,
    signature_of,
)

QUESTION = "List all queues that keep messages"
ZEBRA = "The zebra exporter listens on port 7431."
FILES = {
    **{f"ops/queue{n}.md": f"The queue number {n} keeps messages {n + 50} hours.\n" for n in range(30)},
    **{f"ops/walrus{n}.md": f"The walrus worker {n} sleeps.\n" for n in range(10)},
    "ops/zebra.md": ZEBRA,
    "hr/pay.md": "The zebra bonus is 9000 roubles.",
}


def about_zebra(request):
    return f"{ZEBRA[:-1]} {request.cite('7431')}."


@pytest.fixture(autouse=True)
def folder(setup, no_encoders, write_files, monkeypatch):
    # These tests count the requests for a draft.
    monkeypatch.setenv("ISTOK_CHECK", "local")
    return fill(write_files(FILES))


@pytest.fixture
def server(request, monkeypatch):
    with model_server(getattr(request, "param", "openai"), monkeypatch) as server:
        yield server


on_every_provider = pytest.mark.parametrize("server", [*PROVIDERS, "litellm"], indirect=True)


def streamed(**options):
    async def collect():
        return [piece async for piece in stream_answer(QUESTION, **options)]

    *pieces, result = asyncio.run(collect())
    assert "".join(piece for piece in pieces if isinstance(piece, str)) == result.answer
    return [piece.name for piece in pieces if isinstance(piece, Stage)], result


@on_every_provider
@pytest.mark.parametrize("stream", [False, True])
def test_a_number_means_one_chunk_in_all_three_requests_and_in_the_answer(server, stream):
    server.script(searching("walrus worker"), searching("zebra exporter"), about_zebra)
    result = streamed()[1] if stream else answer(QUESTION)

    assert ["tools" in request.body for request in server.requests] == [True, True, True]
    files = {}
    for request in server.requests:
        assert len(request.chunks) <= 20
        assert len(re.findall(r"The (queue number|walrus|zebra)", json.dumps(request.body))) <= 20
        assert all(files.setdefault(chunk.n, chunk.file) == chunk.file for chunk in request.chunks)
    assert len(set(files.values())) == len(files) > 20
    assert any("walrus" in chunk.file for chunk in server.requests[2].chunks)
    [citation] = result.citations
    assert citation.n > 20
    assert citation.source == files[citation.n] == "zebra.md"
    assert f"7431 [{citation.n}]" in result.answer


def test_the_searches_are_calls_of_the_adk_tool(server):
    server.script(searching("zebra exporter"), about_zebra)
    chat = Chat()
    assert "7431 [" in chat.say(QUESTION)
    assert "review" in [event.author for event in chat.events]
    calls = [(call.name, call.args) for event in chat.events for call in event.get_function_calls()]
    assert calls[1:] == [("search_knowledge_base", {"query": q}) for q in (QUESTION, "zebra exporter")]
    listing = [each.response["result"] for event in chat.events for each in event.get_function_responses()]
    assert "source: zebra.md" in listing[-1]

    server.script(REFUSAL)
    chat.say(QUESTION)
    assert not [chunk for chunk in server.requests[-1].chunks if "zebra" in chunk.file]


@pytest.mark.parametrize("override", ["", "gemini/gemini-3.5-flash"])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("server", ["gemini"], indirect=True)
def test_gemini_gets_its_signatures_back_and_no_call_that_it_did_not_make(
    server, stream, override, monkeypatch
):
    monkeypatch.setenv("ISTOK_MODEL", override)
    server.script(searching("walrus"), searching("zebra exporter"), about_zebra)
    assert (streamed()[1] if stream else answer(QUESTION)).found
    parts = [part for content in server.requests[2].body["contents"] for part in content["parts"]]
    assert [part["thoughtSignature"] for part in parts if {"functionCall", "function_call"} & set(part)] == [
        signature_of({"query": query}) for query in ("walrus", "zebra exporter")
    ]
    assert "adk-" not in json.dumps(parts)


@on_every_provider
def test_a_round_runs_four_calls_and_each_call_gets_a_result(server):
    calls = [
        ("grep", {"pattern": "zebra exp"}),
        ("read", {"path": "walrus3.md"}),
        ("outline", {"path": "hr"}),
    ]
    server.script(Reply(calls=(*calls, ("map", {}), ("symbol", {"name": "zebra"}))), about_zebra)
    result = answer(QUESTION)
    assert "7431" in result.answer
    assert [step.tool for step in result.steps] == ["search_knowledge_base", "grep", "read", "outline", "map"]
    _, second = server.requests
    assert (second.prompt.count("Now in the context"), second.prompt.count("not run")) == (2, 1)
    assert "kb/hr/pay.md" in second.prompt
    assert "9000" not in second.prompt


def four_reads(round_number, **more):
    paths = [f"part{4 * round_number + n}.md" for n in range(4)]
    return Reply(calls=tuple(("read", {"path": path, **more}) for path in paths))


@pytest.fixture
def parts(write_files):
    text = "".join(f"## Stage {n}\n\n" + f"The crane lifts load {n}. " * 30 + "\n\n" for n in range(8))
    fill(write_files({f"part{n}.md": text for n in range(24)}, "yard"))


def test_kept_chunks_are_never_pushed_out_and_every_request_stays_within_its_limits(server, parts):
    kept = [17, 18, 19, 20]
    server.script(four_reads(0, keep=kept), *map(four_reads, range(1, 5)), four_reads(5, drop=[20]), REFUSAL)
    answer(QUESTION)
    held = [{chunk.n for chunk in request.chunks} for request in server.requests]
    assert [set(kept) <= numbers for numbers in held] == [True] * 6 + [False]
    assert {17, 18, 19} <= held[-1]
    assert max(map(len, held)) == 20
    for request in server.requests:
        said = "\n".join(each["content"] for each in request.body["messages"] if each["role"] == "tool")
        assert len(re.findall(r"\.md:\d", said)) <= 80
        assert "crane" not in said
    assert "more places are not listed" in said


def test_a_model_that_keeps_nothing_still_has_the_best_of_its_first_search(server, parts):
    server.script(*map(four_reads, range(3)), REFUSAL)
    answer(QUESTION)
    assert {1, 2, 3, 4} <= {chunk.n for chunk in server.requests[-1].chunks}


def test_a_model_that_keeps_twenty_chunks_is_told_that_there_is_no_room(server):
    server.script(
        calling("grep", pattern="zebra exp", keep="[1, 2]" + ", ".join(map(str, range(3, 21)))), REFUSAL
    )
    answer(QUESTION)
    assert [chunk.n for chunk in server.requests[1].chunks] == list(range(1, 21))
    assert re.search(r"(?s)No room for 1 .*kb/ops/zebra\.md:1", server.requests[1].prompt)


def test_the_start_of_the_request_is_the_same_in_every_round(server):
    server.script(calling("grep", pattern="walrus"), calling("grep", pattern="zebra exp"), about_zebra)
    answer(QUESTION)
    starts = {
        (r.system, json.dumps(r.body["tools"]), r.prompt.partition('cite="[5]"')[0]) for r in server.requests
    }
    assert len(starts) == 1


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_that_ran_out_of_rounds_says_so_and_not_that_the_sources_are_silent(
    server, monkeypatch, stream
):
    monkeypatch.setenv("ISTOK_EXTRA_SEARCHES", "1")
    server.script(
        searching("zebra exporter"), lambda r: f"{about_zebra(r)}\n\nNo data was found on the walrus."
    )
    result = streamed()[1] if stream else answer(QUESTION)
    assert "answer now with what you have" in server.requests[-1].prompt
    assert "No data was found" not in result.answer
    assert "stopped before it got to the walrus." in result.answer
    assert "ran out of rounds" in result.answer
    server.script(searching("zebra exporter"), REFUSAL)
    assert [notice.code for notice in answer(QUESTION).notices] == ["ran_out"]


def test_a_slow_model_is_asked_to_answer_before_the_time_is_up(server, monkeypatch):
    server.script(searching("zebra exporter"), about_zebra)
    answer(QUESTION)
    monkeypatch.setenv("ISTOK_QUESTION_TIMEOUT", "7")
    server.script(
        lambda r: time.sleep(2) or searching("zebra exporter") if "tools" in r.body else about_zebra(r)
    )
    result = answer(QUESTION)
    assert (result.found, result.effort.rounds, result.notices[0].code) == (True, 1, "ran_out")


def test_a_bad_pattern_gets_a_message_that_the_model_can_act_on(server):
    server.script(calling("grep", pattern="zebra("), calling("grep", pattern="zebra exp"), about_zebra)
    assert answer(QUESTION).found
    assert "Put a backslash" in server.requests[1].prompt


@pytest.mark.parametrize(("allowed", "requests"), [(0, 1), (1, 2), ("", 7)])
def test_a_model_that_never_stops_searching_is_stopped(server, allowed, requests, monkeypatch):
    monkeypatch.setenv("ISTOK_EXTRA_SEARCHES", str(allowed))
    server.script(lambda request: searching(f"walrus {len(server.requests)}"))
    assert answer(QUESTION).warnings
    assert len(server.requests) == requests
    assert "tools" not in server.requests[-1].body


@pytest.mark.parametrize("server", ["openai", "litellm"], indirect=True)
@pytest.mark.parametrize(
    "call",
    [
        ("transfer_to_agent", {"agent_name": "istok"}),
        ("search_knowledge_base", {"query": ["a"]}),
        ("search_knowledge_base", '{"query": "zeb'),
        ("search_knowledge_base", {"query": "zebra " * 2000}),
    ],
)
def test_a_bad_call_still_ends_in_an_answer(server, call):
    server.script(Reply(calls=(call,)), lambda request: f"{request.chunks[0].text[:-1]} [1].")
    assert [citation.n for citation in answer(QUESTION).citations] == [1]
    assert len(server.requests) == 2


@pytest.mark.parametrize("limit", ["sources", "allowed"])
def test_the_scope_holds_whatever_the_model_passes(server, folder, limit):
    arguments = {"query": "zebra bonus in:hr", "sources": ["hr"], "tool_context": None}
    others = [("read", {"path": "hr/pay.md"}), ("grep", {"pattern": "zebra"}), ("outline", {"path": ""})]
    server.script(Reply(calls=(("search_knowledge_base", arguments), *others)), searching("zebra"), REFUSAL)
    result = asyncio.run(answer_async(QUESTION, **{limit: [(folder / "ops").as_uri()]}))
    assert "7431" in server.requests[-1].prompt
    assert "9000" not in "".join(request.prompt for request in server.requests) + result.model_dump_json()


def test_a_refusal_at_once_costs_one_request_and_offers_near_misses(server):
    server.script(REFUSAL)
    result = answer(QUESTION)
    assert (result.found, result.citations, len(server.requests)) == (False, [], 1)
    assert 0 < len(result.related) <= 3
    assert "queue" not in result.answer


def test_a_search_that_fails_is_no_refusal(server, monkeypatch):
    def break_the_base(request):
        monkeypatch.setattr(navigation, "find_passages", fail)
        return searching("zebra")

    def fail(*arguments, **options):
        raise StoreError("The database is down.")

    server.script(break_the_base, REFUSAL)
    with pytest.raises(StoreError):
        answer(QUESTION)


@pytest.mark.parametrize(("note_chunks", "sections"), [(5, 8), (2, 3)])
def test_no_series_of_searches_brings_a_long_document_whole(
    server, write_files, monkeypatch, note_chunks, sections
):
    monkeypatch.setenv("ISTOK_SHORT_NOTE_CHUNKS", str(note_chunks))
    words = ["otter" if n % 2 else "heron" for n in range(sections)]
    text = "\n\n".join(f"## Part {n}\n\n" + f"The {word} {n} swims. " * 45 for n, word in enumerate(words))
    fill(write_files({"animals.md": text}, "zoo"))
    server.script(searching("otter swims"), searching("heron swims"), REFUSAL)
    answer(QUESTION)
    sent = {
        chunk.text for request in server.requests for chunk in request.chunks if chunk.file == "animals.md"
    }
    assert len(sent) == sections - 1


@on_every_provider
@pytest.mark.parametrize(
    "rejection",
    [
        Failure(400, "registry/library/gemma3 does not support tools"),
        Failure(404, "No endpoints found that support tool use."),
        Failure(500, "tools param requires --jinja flag"),
        Failure(422, "Extra inputs are not permitted"),
    ],
    ids=lambda failure: str(failure.status),
)
def test_a_server_with_no_tool_calling_answers_and_is_offered_none_again(server, rejection):
    server.script(
        lambda request: rejection if "tools" in request.body else f"{request.chunks[0].text[:-1]} [1]."
    )
    for result in (answer(QUESTION), streamed()[1]):
        assert ([citation.n for citation in result.citations], result.warnings) == ([1], [])
    assert (["tools" in request.body for request in server.requests], server.waits) == (
        [True, False, False],
        [],
    )


def test_a_server_that_rejects_its_own_earlier_call_gets_the_new_chunks_without_it(server):
    server.script(
        searching("zebra exporter"), Failure(400, "Function call is missing a signature"), about_zebra
    )
    assert "7431" in answer(QUESTION).answer
    assert [message["role"] for message in server.requests[-1].body["messages"]] == ["system", "user"]
    answer("zebra exporter")
    assert "tools" in server.requests[-1].body


def test_words_before_a_call_are_dropped_unless_they_have_been_shown(server):
    server.script(searching("zebra exporter", text="Let me look that up."), about_zebra)
    result = streamed()[1]
    assert ("look" in result.answer, result.removed) == (False, [])

    def claim_then_search(request):
        return searching("zebra exporter", text=f"{request.chunks[0].text[:-1]} [1].\n\nNow the exporter.")

    server.script(claim_then_search, about_zebra)
    assert streamed()[1].citations[-1].source == "zebra.md"


def test_the_stages_follow_the_work_and_come_only_when_asked_for(server, monkeypatch):
    server.script(searching("zebra exporter"), about_zebra)
    stages, result = streamed(stages=True)
    assert stages == ["searching", "searching", "writing", "searching", "writing", "checking"]
    assert [step.en for step in result.steps] == [
        f"Searching by meaning: {q}" for q in (QUESTION, "zebra exporter")
    ]
    server.script(REFUSAL)
    assert streamed()[0] == []
    chat = Chat()
    chat.say(QUESTION, stream=True)
    assert all(text_of(event) for event in chat.events if event.partial)
    assert all(event.model_dump_json() for event in chat.events)
    monkeypatch.setenv("ISTOK_MODEL", "none")
    assert streamed(stages=True)[0] == ["searching"]


def test_a_chunk_is_labelled_with_its_service_and_date():
    hit = Hit(
        "1", Chunk("45 days", ("L1",)), Document("file:///a.md", "a.md"), service="vets", date="2026-09-14"
    )
    assert _chunk(3, hit).startswith(
        '<chunk cite="[3]" file="a.md" path="a.md:1" service="vets" date="2026-09-14">'
    )


def test_a_path_as_the_model_was_shown_it_passes_the_check_and_results_are_plain_text(server):
    reply = lambda request: f"{ZEBRA[:-1]}, says `kb/ops/zebra.md` {request.cite('7431')}."  # noqa: E731
    server.script(Reply(calls=(("read", {"path": "zebra.md"}), ("read", {"path": "зебра"}))), reply)
    assert answer(QUESTION).removed == []
    assert "There is no “зебра”" in server.requests[1].prompt
