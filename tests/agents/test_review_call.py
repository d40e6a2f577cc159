import asyncio
import json
import threading

import pytest
from click.testing import CliRunner

from istok.agents import answer
from istok.agents.asking import stream_answer
from istok.cli.evaluate import evaluate_sets
from tests.support.entry_points import fill
from tests.support.evidence import verdicts
from tests.support.model_servers import PROVIDERS, Failure, Reply, model_server

QUESTION = "На каком порту работает шлюз?"
TEXT = "Шлюз работает на порту 8080.\nШлюз не принимает запросы без токена.\n"
PORT, LIE = "Шлюз работает на порту 8080 [1].", "Шлюз принимает запросы без токена [1]."
DRAFT = f"{PORT} {LIE}"


def review(request):
    return verdicts("supported 1.1", "contradicted")(request.prompt)


@pytest.fixture
def server(request, no_encoders, write_files, monkeypatch):
    fill(write_files({"gateway.md": TEXT}))
    with model_server(getattr(request, "param", "openai"), monkeypatch) as server:
        monkeypatch.delenv("ISTOK_CHECK")
        yield server


def streamed(on_text=lambda text: None):
    async def collect():
        return [
            (on_text(piece) if isinstance(piece, str) else None) or piece
            async for piece in stream_answer(QUESTION)
        ]

    *pieces, result = asyncio.run(collect())
    assert "".join(pieces) == result.answer
    return result


@pytest.mark.parametrize("server", PROVIDERS, indirect=True)
def test_by_default_one_review_call_stops_a_lie_made_of_the_sources_own_words(server):
    server.script(DRAFT, review)
    result = answer(QUESTION)
    assert (result.checked, len(server.requests)) == ("review", 2)
    assert "8080" in result.answer
    assert "токена" not in result.answer
    assert "tools" not in server.requests[1].body


def test_the_local_check_and_a_refusal_cost_one_request(server, monkeypatch):
    server.script("Я не знаю: данные не найдены.", DRAFT)
    assert not answer(QUESTION).found
    monkeypatch.setenv("ISTOK_CHECK", "local")
    assert (answer(QUESTION).checked, len(server.requests)) == ("local", 2)


def test_another_model_may_review(server, monkeypatch):
    monkeypatch.setenv("ISTOK_CHECK_MODEL", "openai/second")
    server.script(DRAFT, review)
    result = answer(QUESTION)
    assert (result.checked, server.requests[1].body["model"]) == ("review", "second")
    assert result.model == server.requests[0].body["model"] != "second"


@pytest.mark.parametrize(
    "failure",
    [
        Failure(503),
        Failure(401),
        "Looks right to me.",
        Reply(""),
        lambda request: Reply(review(request)[:20], "length"),
    ],
    ids=["busy", "refused", "unreadable", "empty", "cut off"],
)
@pytest.mark.parametrize("question", [QUESTION, "Шлюз принимает запросы ERR_77 без токена?"])
def test_a_review_that_keeps_failing_gives_quotes_and_never_the_draft(server, failure, question):
    server.script(f"{LIE} {PORT}", failure)
    result = answer(question)
    assert (result.found, result.checked) == (True, None)
    assert "Шлюз принимает" not in result.answer
    assert [notice.code for notice in result.notices] == ["review_failed"]


@pytest.mark.parametrize("failure", [Failure(429), "Looks right to me."], ids=["busy", "unreadable"])
def test_a_review_is_retried_like_any_call(server, failure):
    server.script(DRAFT, failure, review)
    result = streamed()
    assert (result.checked, len(server.requests), len(server.waits)) == ("review", 3, 1)
    assert "токена" not in result.answer


def test_a_review_that_breaks_off_shows_only_what_it_has_passed(server):
    server.script(f"{PORT}\n\n{LIE}", lambda request: Reply(review(request).split("\n")[0] + "\n", "drop"))
    result = streamed()
    assert ("8080" in result.answer, "токена" in result.answer) == (True, False)
    assert [notice.code for notice in result.notices] == ["review_broke_off"]


def test_a_review_that_hangs_gives_way_to_quotes(server, monkeypatch):
    monkeypatch.setenv("ISTOK_MODEL_TIMEOUT", "1")
    never = threading.Event()
    server.script(PORT, Reply("late", resume=never))
    result = answer(QUESTION)
    never.set()
    assert (result.found, result.checked) == (True, None)
    assert "ISTOK_MODEL_TIMEOUT" in result.warnings[0]


def test_a_claim_is_shown_when_its_verdict_arrives_and_not_before(server):
    resume, requests_when_shown = threading.Event(), []

    def on_text(text):
        if "8080" in text:
            requests_when_shown.append(len(server.requests))
            resume.set()

    def slow_review(request):
        return Reply(review(request).replace("\n", "\n|"), resume=resume)

    server.script(f"{PORT}\n\n{LIE}", slow_review)
    result = streamed(on_text)
    assert (requests_when_shown, result.checked) == ([2], "review")
    assert "токена" not in result.answer


def test_a_reviewers_thinking_holds_no_verdicts(server):
    server.script(
        DRAFT, lambda request: f"{verdicts('supported 1.1')(request.prompt)}\n</think>\n{review(request)}"
    )
    assert "токена" not in answer(QUESTION).answer


def test_eval_measures_the_check_that_the_settings_choose(server, tmp_path, monkeypatch):
    given = {"question": QUESTION, "passages": [{"path": "gateway.md", "text": TEXT}]}
    replies = [
        {**given, "reply": f"Вот ответ:\n\n{PORT} Кошки любят спать [1].", "false": []},
        {**given, "reply": DRAFT, "false": [LIE], "kind": "negation"},
    ]
    (tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, replies)))

    def measure():
        result = CliRunner().invoke(evaluate_sets, [str(tmp_path), "--json", "--cases", "cases.jsonl"])
        [report] = json.loads(result.stdout)["sets"]
        cases = [json.loads(line)["checked"] for line in (tmp_path / "cases.jsonl").read_text().splitlines()]
        return report["by_kind"]["negation"]["stopped"], report["kept"], report["whole"], cases

    server.script(lambda request: verdicts("neutral", "supported 1.1")(request.prompt), review)
    assert measure() == (1, 1, 1, ["review", "review"])
    monkeypatch.setenv("ISTOK_MODEL", "none")
    assert measure() == (0, 0.5, 0, ["local", "local"])
    assert "ISTOK_CHECK=local" in CliRunner().invoke(evaluate_sets, [str(tmp_path)]).stdout

    (tmp_path / "replies.jsonl").write_text(json.dumps({**replies[0], "passages": []}))
    assert "line 1: passages" in str(CliRunner().invoke(evaluate_sets, [str(tmp_path)]).exception)
