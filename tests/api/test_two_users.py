"""Two signed-in users with a project each, through every route: neither learns anything of the other's."""

import json
from dataclasses import dataclass

import pytest
from fastapi.routing import iter_route_contexts

from istok.api.app import create_app
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from tests.support.gitlab_users import REPORTER, browser_of, pass_minutes, signed_in
from tests.support.mcp_client import call_tools, tool_names
from tests.support.model_servers import Failure
from tests.support.service import QUESTION, SESSIONS, ServiceClient

TOKENS = "/api/v1/tokens"
# They reach passages, an issue, the map, the fixed reply to "help", and the near misses of a refusal.
QUESTIONS = [QUESTION, "Почему сменили код?", "Какие есть сервисы?", "help", "Кто продал секретный рецепт?"]
SERVICE = """\
from fastapi import FastAPI
app = FastAPI()

@app.get("/{word}-orders")
def list_orders():
    return []
"""
COMPOSE = """\
services:
  {word}-api:
    build: .
    environment:
      STORE_URL: http://{word}-store:1
  {word}-store:
    image: store
"""


@dataclass
class Member:
    """Everything in their project holds `word`: its path, its files' names, their text and its services."""

    word: str
    account: object
    browser: ServiceClient = None
    bearer: ServiceClient = None
    chat: str = ""
    answer: dict = None
    unanswered: str = ""
    token_id: str = ""

    @property
    def project(self):
        return f"gitlab://team/{self.word}"

    @property
    def clients(self):
        return self.browser, self.bearer


def add_project(gitlab, word):
    files = {
        f"{word}-safe.txt": f"Секретный код: {word}1234\n",
        f"{word}-broken.pdf": b"%PDF-1.7 and nothing more",
        "compose.yaml": COMPOSE.format(word=word),
        "main.py": SERVICE.format(word=word),
    }
    gitlab.push(f"team/{word}", files)
    gitlab.tracker(f"team/{word}").open("issues", "Почему сменили код", f"Код сменили после утечки в {word}.")
    return Member(word, gitlab.add_user(f"user{len(gitlab.people) + 1}", {f"team/{word}": REPORTER}))


def settle_in(member, service, model):
    """Signs in, and leaves one of everything that has an id."""
    member.browser = browser = signed_in(service, member.account)
    made = browser.post(TOKENS).json()
    member.token_id, member.bearer = made["id"], browser_of(service).acting_as(made["token"])
    member.chat = browser.new_chat()
    model.script(Failure(400))
    assert browser.send_message(member.chat, "Где секретный код?").status_code == 502
    member.unanswered = browser.unanswered(member.chat)[0]["id"]
    # This model repeats all that it is given, and what it is given is read too.
    model.script(lambda request: " ".join(f"{chunk.text} [{chunk.n}]" for chunk in request.chunks))
    member.answer = browser.ask(member.chat)


def read(me, path, **query):
    return [client.get(path, params=query).raise_for_status().text for client in me.clients]


def refused(me, method, path, status=404, **request):
    responses = [client.request(method, path, **request) for client in me.clients]
    assert [response.status_code for response in responses] == [status, status]
    return [response.text for response in responses]


def as_if_absent(send, word):
    """A request that names the other's things is answered just like one that names what does not exist."""
    assert send(word).replace(word, "absent") == send("absent")
    return []


def chat_reading(me, other):
    return read(me, f"{SESSIONS}/{me.chat}", html=True) + refused(me, "GET", f"{SESSIONS}/{other.chat}")


def messages(me, other):
    browser, bearer = me.clients
    seen = refused(me, "POST", f"{SESSIONS}/{other.chat}/message", json={"content": QUESTION})
    chat = browser.new_chat()
    seen += [json.dumps(browser.ask(chat, question), ensure_ascii=False) for question in QUESTIONS]
    for mode in ("search", "analysis"):
        seen.append(bearer.send_message(chat, mode=mode, sources=["gitlab://team"], stream=True).text)

    def within(word):
        reply = browser.send_message(browser.new_chat(), sources=[f"gitlab://team/{word}"])
        return json.dumps({**reply.json(), "message_id": None})

    return seen + as_if_absent(within, other.word)


def sources(me, other):
    seen = read(me, "/api/v1/sources")
    for place in ("gitlab://", "gitlab://team", me.project):
        seen += read(me, "/api/v1/sources", under=place)
    return seen + read(me, "/api/v1/sources", under=other.project)


def chunks(me, other):
    own, foreign = (f"/api/v1/chunks/{each.answer['citations'][0]['chunk_id']}" for each in (me, other))
    seen = [client.get(own, params={"neighbours": 5}).text for client in me.clients]
    return seen + refused(me, "GET", foreign)


def files(me, other):
    seen = [
        client.get("/api/v1/files", params={"uri": f"{me.project}/main.py"}).text for client in me.clients
    ]
    return seen + refused(me, "GET", "/api/v1/files", params={"uri": f"{other.project}/main.py"})


def grep(me, other):
    body = {"pattern": ".", "regex": True}
    return [client.post("/api/v1/grep", json=body).raise_for_status().text for client in me.clients]


def completions(me, other):
    def complete(content, model="istok", **body):
        body |= {"model": model, "messages": [{"role": "user", "content": content}]}
        return me.bearer.post("/v1/chat/completions", json=body)

    def within(word):
        reply = complete(f"in:gitlab://team/{word} {QUESTION}").json()
        return json.dumps(reply.get("choices") or reply)

    seen = [complete(question).raise_for_status().text for question in QUESTIONS]
    for model in ("istok-search", "istok-analysis"):
        seen.append(complete(f"in:gitlab://team {QUESTION}", model, stream=True).text)
    return seen + as_if_absent(within, other.word)


def mcp_tools(me, other):
    def results(*calls):
        called = call_tools(me.bearer, *calls, headers={"Authorization": me.bearer.headers["Authorization"]})
        return [result.model_dump_json() for result in called]

    def naming(word):
        place = [f"gitlab://team/{word}"]
        calls = [("map", {"service": f"{word}-api"}), ("map", {"sources": place})]
        calls += [(tool, {"path": f"{place[0]}/main.py"}) for tool in ("read", "outline", "history")]
        calls += [("grep", {"pattern": f"{word}1234"}), ("symbol", {"name": "list_orders", "path": word})]
        return "".join(results(*calls, ("search", {"query": QUESTION, "sources": place})))

    calls = {"search": {"query": QUESTION, "top_k": 20}, "ask": {"question": QUESTION}, "map": {}}
    calls |= {"grep": {"pattern": "."}, "symbol": {"name": "list_orders"}}
    calls |= {tool: {"path": "main.py"} for tool in ("read", "outline", "history")}
    assert tool_names(me.bearer, {"Authorization": me.bearer.headers["Authorization"]}) == set(calls)
    return results(*calls.items(), ("map", {"service": "api"})) + as_if_absent(naming, other.word)


def token_listing(me, other):
    assert [token["id"] for token in me.browser.get(TOKENS).json()["tokens"]] == [me.token_id]
    return []


def token_making(me, other):
    made = me.browser.post(TOKENS).json()
    seen = browser_of(me.browser).acting_as(made["token"]).get("/api/v1/services").raise_for_status().text
    me.browser.delete(f"{TOKENS}/{made['id']}").raise_for_status()
    return [seen]


def token_revoking(me, other):
    assert me.browser.delete(f"{TOKENS}/{other.token_id}").status_code == 404
    assert other.bearer.get("/api/v1/me").status_code == 200
    return []


def chat_listing(me, other):
    seen = read(me, SESSIONS) + read(me, SESSIONS, q="код")
    assert all(me.chat in text and other.chat not in text for text in seen)
    return seen


def plain(method, path):
    return lambda me, other: [client.request(method, path).text for client in me.clients]


def for_administrators(route):
    return lambda me, other: refused(me, *route.format(gap_id=1).split(), 403)


ADMINISTRATION = [
    "GET /metrics",
    "GET /api/v1/gaps",
    "DELETE /api/v1/gaps/{gap_id}",
    "POST /api/v1/gaps/{gap_id}/answer",
    "POST /api/v1/sources",
    "DELETE /api/v1/sources",
    "POST /api/v1/sources/example",
    "POST /api/v1/sync",
    "POST /api/v1/uploads",
]
# Each case gives what the user has seen. Those that show a project must show the user their own.
SHOWING = {
    f"GET {SESSIONS}/{{session_id}}": chat_reading,
    f"POST {SESSIONS}/{{session_id}}/message": messages,
    "GET /api/v1/sources": sources,
    "GET /api/v1/chunks/{chunk_id}": chunks,
    "GET /api/v1/files": files,
    "POST /api/v1/grep": grep,
    "GET /api/v1/symbols": lambda me, other: read(me, "/api/v1/symbols", name="list_orders"),
    "GET /api/v1/services": lambda me, other: read(me, "/api/v1/services"),
    "GET /api/v1/sync": lambda me, other: read(me, "/api/v1/sync"),
    f"POST {TOKENS}": token_making,
    "POST /v1/chat/completions": completions,
    "POST /mcp": mcp_tools,
}
SILENT = {
    f"POST {SESSIONS}": plain("POST", SESSIONS),
    f"GET {SESSIONS}": chat_listing,
    f"DELETE {SESSIONS}/{{session_id}}": lambda me, other: refused(me, "DELETE", f"{SESSIONS}/{other.chat}"),
    f"DELETE {SESSIONS}/{{session_id}}/unanswered/{{question_id}}": lambda me, other: [
        text
        for chat in (me.chat, other.chat)
        for text in refused(me, "DELETE", f"{SESSIONS}/{chat}/unanswered/{other.unanswered}")
    ],
    "POST /api/v1/chat/messages/{message_id}/feedback": lambda me, other: refused(
        me, "POST", f"/api/v1/chat/messages/{other.answer['message_id']}/feedback", json={"helpful": False}
    ),
    f"PATCH {SESSIONS}/{{session_id}}": lambda me, other: refused(
        me, "PATCH", f"{SESSIONS}/{other.chat}", json={"title": "a"}
    ),
    "DELETE /api/v1/chat/messages/{message_id}/feedback": lambda me, other: refused(
        me, "DELETE", f"/api/v1/chat/messages/{other.answer['message_id']}/feedback"
    ),
    **{route: for_administrators(route) for route in ADMINISTRATION},
    "POST /api/v1/hooks/gitlab": lambda me, other: refused(me, "POST", "/api/v1/hooks/gitlab", json={}),
    f"GET {TOKENS}": token_listing,
    f"DELETE {TOKENS}/{{token_id}}": token_revoking,
    "GET /v1/models/{model}": plain("GET", "/v1/models/istok"),
    "POST /auth/logout": lambda me, other: [me.bearer.post("/auth/logout").text],
    "GET /static": plain("GET", "/static/index.html"),
    **{
        f"GET {path}": plain("GET", path)
        for path in (
            *("/", "/healthz", "/openapi.json", "/api/v1/me", "/v1/models"),
            *("/auth/provider", "/auth/login", "/auth/callback"),
        )
    },
}


def routes_that_show(me, other, model):
    """The routes through which `me`, or the model that answers them, meets each member's word."""
    shown = {me.word: set(), other.word: set()}
    for route, case in (SHOWING | SILENT).items():
        model.requests.clear()
        seen = "".join([*case(me, other), *(request.prompt for request in model.requests)]).lower()
        for word, routes in shown.items():
            if word in seen:
                routes.add(route)
    return shown[me.word], shown[other.word]


def test_every_route_has_a_case():
    routes = {
        f"{method.replace('HEAD', 'GET')} {route.path}"
        for route in iter_route_contexts(create_app().routes)
        for method in route.methods or ["GET"]
    }
    assert routes == set(SHOWING | SILENT)


@pytest.mark.team
def test_each_sees_their_own_project_alone_and_only_while_they_are_in_it(gitlab, service, model):
    first, second = add_project(gitlab, "walrus"), add_project(gitlab, "condor")
    ingest(open_base(), ["gitlab://team"], features={"issues": True})
    for member in (first, second):
        settle_in(member, service, model)

    assert routes_that_show(first, second, model) == (set(SHOWING), set())
    assert routes_that_show(second, first, model) == (set(SHOWING), set())

    first.account.roles.clear()
    pass_minutes(10)
    assert routes_that_show(first, second, model) == (set(), set())
