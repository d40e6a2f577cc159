import pytest

from istok.rag.base import open_base
from istok.rag.store.access.callers import Tokens
from istok.rag.uris import file_uri
from tests.support.mcp_client import call_tools
from tests.support.service import SESSIONS, ingested, make_token, running_service

SALARY = "Какой оклад главного бухгалтера?"


def test_without_tokens_only_local_requests_pass(client):
    own = str(client.base_url).rstrip("/")
    foreign = [
        {"Host": "docs.example"},
        {"Host": "localhost.example"},
        {"Host": "127.0.0.1.example:80"},
        {"Origin": "https://docs.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"X-Forwarded-For": "192.0.2.1"},
    ]
    linked = {"Sec-Fetch-Site": "cross-site"}
    assert [client.get(path, headers=linked).status_code for path in ("/", SESSIONS)] == [200, 403]
    for headers in foreign:
        for path in ("/", SESSIONS):
            assert client.get(path, headers=headers).status_code == 403, headers
    for headers in ({"Origin": own}, {"Host": "LOCALHOST:9"}, {"Host": "[::1]:8080"}):
        assert client.post(SESSIONS, headers=headers).status_code == 201, headers


def test_another_site_changes_nothing_without_tokens(client):
    paths = client.get("/openapi.json").json()["paths"]
    changing = [(method, path) for path in paths for method in paths[path] if method != "get"]
    assert len(changing) >= 7
    for method, path in changing:
        for headers in ({"Origin": "https://docs.example"}, {"Sec-Fetch-Site": "same-site"}):
            for files in (None, {"files": ("note.txt", b"text")}):
                refused = client.request(method, path, headers=headers, files=files)
                assert (refused.status_code, refused.json().get("code", "local_only")) == (403, "local_only")


@pytest.mark.team
def test_the_first_token_closes_every_api_route_at_once(client):
    paths = client.get("/openapi.json").json()["paths"]
    guarded = [path for path in paths if path.startswith("/api/") and "/hooks/" not in path]
    routes = [(method, path) for path in guarded for method in paths[path]]
    assert len(routes) >= 9
    token = make_token("user1")
    for method, path in routes:
        for headers in ({}, {"Authorization": f"Bearer {token}x"}, {"Authorization": token}):
            response = client.request(method, path, headers=headers, content=b"{")
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert client.get("/healthz").status_code == client.get("/").status_code == 200
    me = client.acting_as(token).get("/api/v1/me", headers={"Host": "istok.example"})
    assert me.json().items() >= {"user": "user1", "sources": None, "token_required": True}.items()


def test_revoking_the_last_token_does_not_open_the_service(kb):
    token = make_token("user1")
    with running_service() as client:
        assert client.acting_as(token).get(SESSIONS).status_code == 200
        Tokens(open_base().database).revoke("user1")
        assert client.get(SESSIONS).status_code == 401
    with running_service() as client:
        assert client.get(SESSIONS).status_code == 401


@pytest.mark.team
def test_a_user_sees_only_their_own_sessions(client):
    owner = make_token("user1")
    chat = client.acting_as(owner).new_chat()
    client.acting_as(make_token("user2"))
    assert client.get(SESSIONS).json() == {"sessions": []}
    absent = client.get(f"{SESSIONS}/absent")
    for response in (
        client.get(f"{SESSIONS}/{chat}"),
        client.send_message(chat),
        client.delete(f"{SESSIONS}/{chat}"),
    ):
        assert (response.status_code, response.json()) == (404, absent.json())
    assert client.acting_as(owner).messages(chat) == []


@pytest.mark.team
def test_a_limited_token_gets_nothing_from_other_sources(client, kb):
    [salary] = client.ask(client.new_chat(), SALARY)["citations"]
    chat = client.acting_as(make_token("user1", kb / "pay")).new_chat()

    assert client.ask(chat)["found"]
    for mode in ("search", "rag", "analysis"):
        for sources in ([], [str(kb)], ["file:///"]):
            for stream in (False, True):
                text = client.send_message(chat, SALARY, mode=mode, sources=sources, stream=stream).text
                assert "777000" not in text and "salaries" not in text
    hidden, absent = (client.send_message(chat, sources=[name]) for name in ("salaries.txt", "absent.txt"))
    assert hidden.status_code == 422 and hidden.text.replace("salaries", "absent") == absent.text
    hidden, absent = (client.get(f"/api/v1/chunks/{number}") for number in (salary["chunk_id"], 999))
    assert (hidden.status_code, hidden.text) == (404, absent.text)

    only_pay = {"sources": [{"uri": file_uri(kb / "pay"), "documents": 2, "folder": True}]}
    assert client.get("/api/v1/sources").json() == only_pay
    assert client.get("/api/v1/sources", params={"under": file_uri(kb)}).json() == only_pay
    assert client.get("/api/v1/sources", params={"under": file_uri(kb / "payroll")}).json() == {"sources": []}


@pytest.mark.team
def test_a_limited_token_cannot_read_what_a_wider_one_asked(client, kb):
    narrow, wide = make_token("user1", kb / "pay"), make_token("user1", kb)
    untouched, widened = client.acting_as(narrow).new_chat(), client.new_chat()
    made_wide = client.acting_as(wide).new_chat()
    assert "777000" in client.ask(widened, SALARY)["answer"]
    assert len(client.get(SESSIONS).json()["sessions"]) == 3

    assert [chat["id"] for chat in client.acting_as(narrow).get(SESSIONS).json()["sessions"]] == [untouched]
    for chat in (widened, made_wide):
        assert client.get(f"{SESSIONS}/{chat}").status_code == client.send_message(chat).status_code == 404


def test_text_that_left_the_sources_is_only_for_those_who_cited_it(client, kb):
    [cited] = client.ask(client.acting_as(make_token("user1")).new_chat())["citations"]
    (kb / "pay/secret.txt").unlink()
    ingested(kb)
    address = f"/api/v1/chunks/{cited['chunk_id']}"
    assert client.get(address).status_code == 200
    assert client.acting_as(make_token("user2")).get(address).status_code == 404


def test_a_rate_limit_counts_each_users_questions_through_every_door(kb, monkeypatch):
    monkeypatch.setenv("ISTOK_RATE_LIMIT", "2")
    completion = {"model": "istok", "messages": [{"role": "user", "content": "Какой секретный код?"}]}
    with running_service() as client:
        chat = client.acting_as(make_token("user1")).new_chat()
        client.ask(chat)
        assert client.post("/v1/chat/completions", json=completion).status_code == 200

        refused = client.acting_as(make_token("user1")).send_message(chat)
        assert (refused.status_code, refused.json()["code"]) == (429, "rate_limited")
        assert 0 < int(refused.headers["Retry-After"]) <= 60
        assert client.post("/v1/chat/completions", json=completion).status_code == 429
        assert call_tools(client, ("map", {}), headers={"Authorization": client.headers["Authorization"]})[
            0
        ].is_error
        assert len(client.messages(chat)) == 2
        assert client.acting_as(make_token("user2")).ask(client.new_chat())["found"]
