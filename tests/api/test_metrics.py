import shutil
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from istok.rag.base import open_base
from istok.rag.ingest.sync import sync
from tests.support.model_servers import Failure
from tests.support.service import QUESTION, events_of, make_token


def samples(client):
    text = client.get("/metrics").raise_for_status().text
    return Counter(
        {
            (sample.name, *sample.labels.values()): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }
    )


def grown(client, before, name):
    return {key[1:]: value for key, value in (samples(client) - before).items() if key[0] == name}


def test_questions_are_counted_by_outcome_and_timed_by_stage_without_their_text(client):
    before, chat = samples(client), client.new_chat()
    client.ask(chat)
    client.ask(chat, mode="search")
    client.ask(client.new_chat(), "Где зимуют пингвины?")
    client.ask(chat, "Привет")
    assert client.send_message(chat, sources=["nowhere"]).status_code == 422

    assert grown(client, before, "istok_questions_total") == {
        ("rag", "answered"): 1,
        ("search", "answered"): 1,
        ("rag", "refused"): 1,
        ("rag", "pleasantry"): 1,
        ("rag", "invalid"): 1,
    }
    assert grown(client, before, "istok_stage_seconds_count") == {
        ("routing",): 5,
        ("searching",): 3,
        ("quoting",): 2,
    }
    assert grown(client, before, "istok_model_calls_total") == {}
    text = client.get("/metrics").text
    assert not any(word in text for word in (*QUESTION.split(), "пингвины", "nowhere", "default_user"))


@pytest.mark.parametrize("stream", [False, True])
def test_model_calls_and_their_tokens_are_counted(client, model, stream):
    before = samples(client)
    if stream:
        with client.streamed(client.new_chat()) as response:
            assert [name for name, _ in events_of(response)][-1] == "answer"
    else:
        client.ask(client.new_chat())

    name, calls = model.requests[0].body["model"], len(model.requests)
    assert grown(client, before, "istok_model_calls_total") == {(name, "answered"): calls}
    assert grown(client, before, "istok_model_tokens_total") == {
        ("input", name): 100 * calls,
        ("output", name): 10 * calls,
    }
    assert {("writing",), ("checking",)} <= grown(client, before, "istok_stage_seconds_count").keys()


def test_a_failure_is_not_counted_as_a_refusal(client, model):
    model.script(Failure(401))
    before = samples(client)
    assert client.send_message(client.new_chat()).status_code == 502
    assert grown(client, before, "istok_questions_total") == {("rag", "failed"): 1}
    assert grown(client, before, "istok_model_calls_total") == {
        (model.requests[0].body["model"], "failed"): 1
    }


def test_a_failing_source_grows_old(kb, client):
    age, incomplete = ("istok_sync_age_seconds", kb.as_uri()), ("istok_sync_incomplete", kb.as_uri())
    fresh = samples(client)
    assert 0 < fresh[age] < 300
    assert fresh[incomplete] == 0

    shutil.rmtree(kb)
    sync(open_base())
    stale = samples(client)
    assert stale[age] > fresh[age]
    assert stale[incomplete] == 1


def test_metrics_are_closed_to_strangers_and_to_ordinary_tokens(client):
    token = make_token("reader")
    assert client.get("/metrics").status_code == 401
    assert client.acting_as(token).get("/metrics").status_code == 403
