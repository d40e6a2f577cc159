import threading

import pytest

from tests.support.leaving import abandoned
from tests.support.mcp_client import call_tools
from tests.support.model_servers import Failure, Reply
from tests.support.service import QUESTION, SECRET, ingested, make_token, running_service, wait_until

ACCEPT = {"Accept": "application/json, text/event-stream"}
PROXIED = {"Host": "istok.example.com", "X-Forwarded-For": "192.0.2.7"}
COMPOSE = """\
services:
  {0}:
    build: .
    environment:
      DB_URL: http://{0}-db:1
  {0}-db:
    image: db
"""


def raw_call(tool, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }


@pytest.mark.team
def test_behind_a_proxy_every_tool_keeps_to_its_callers_limit(setup, no_encoders, write_files, model):
    files = {
        "pay/secret.txt": SECRET,
        "pay/compose.yaml": COMPOSE.format("billing"),
        "staff/salaries.txt": "Секретный код бухгалтера: 777000\n",
        "staff/compose.yaml": COMPOSE.format("wages"),
    }
    kb = ingested(write_files(files))
    model.script(lambda request: f"{request.chunks[0].text} [1]")
    calls = [("search", {"query": QUESTION}), ("ask", {"question": QUESTION}), ("map", {})]
    calls += [("map", {"service": "billing"}), ("map", {"service": "wage"}), ("map", {"sources": ["staff"]})]
    stages = []

    async def progress(done, total, message):
        stages.append(message)

    with running_service() as service:
        # The two eras of the protocol take different paths through the SDK.
        pay, staff = (
            call_tools(
                service,
                *calls,
                mode=mode,
                headers={**PROXIED, "Authorization": f"Bearer {make_token(name, kb / name)}"},
                progress=progress,
            )
            for name, mode in (("pay", "auto"), ("staff", "legacy"))
        )
        assert service.post("/mcp", json=raw_call("map"), headers=ACCEPT).status_code == 401

    assert all(": 1234" in each.content[0].text for each in pay[:2])
    assert all("777000" in each.content[0].text for each in staff[:2])
    assert not [word for word in ("777000", "salaries", "wages") if word in str(pay)]
    assert not [word for word in (": 1234", "secret.txt", "billing-db") if word in str(staff)]
    listed = {each["name"]: each["calls"] for each in pay[2].structured_content["services"]}
    assert listed == {"billing": ["billing-db"], "billing-db": []}
    assert pay[3].structured_content["details"]["settings"][0]["uri"].endswith("pay/compose.yaml#L5")
    assert [each.is_error for each in (*pay[3:], *staff[3:])] == [False, True, True, True, True, False]
    assert "nearest names: wages" in staff[4].content[0].text
    assert stages[0] == "Ищу в источниках…" and stages.count("Пишу ответ…") == 2


def test_a_call_needs_no_session_and_counts_against_the_workload_until_its_client_leaves(
    kb, model, monkeypatch
):
    monkeypatch.setenv("ISTOK_MAX_CONCURRENT", "1")
    resume = threading.Event()
    model.script(Reply("Секретный код — 1234 [1].", resume=resume), Failure(400))

    with running_service() as service:

        def post(tool, headers=(), **arguments):
            return service.post("/mcp", json=raw_call(tool, **arguments), headers={**ACCEPT, **dict(headers)})

        with abandoned(service, "/mcp", raw_call("ask", question=QUESTION), ACCEPT):
            wait_until(lambda: model.requests)
            assert "limit of 1" in post("map").text and "limit of 1" in post("search", query=QUESTION).text
        wait_until(lambda: "1234" in post("search", query=QUESTION).text)
        resume.set()

        assert "mcp-session-id" not in post("map").headers
        assert post("map", {"Origin": "https://other.example"}).status_code == 403
        assert service.get("/mcp", headers=ACCEPT).status_code == 405
        [failed] = call_tools(service, ("ask", {"question": QUESTION}))
    assert failed.is_error and "scripted failure" in failed.content[0].text
