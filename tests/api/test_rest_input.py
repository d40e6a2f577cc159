import re

import pytest

from istok.api.http import MAX_BODY_BYTES
from istok.rag.uris import file_uri
from tests.support.service import SESSIONS, ingested

JSON = {"Content-Type": "application/json"}
BAD_BODIES = [
    b"",
    b"{",
    b"[]",
    b"\xff\xfe{",
    b"[" * 100_000,
    b"{}",
    b'{"content": 5}',
    b'{"content": ' + b"9" * 5000 + b"}",
    b'{"content": NaN}',
    b'{"content": " \\n "}',
    b'{"content": "a\\u0000b"}',
    b'{"content": "a\\ud800b"}',
    b'{"content": "' + b"a" * 4001 + b'"}',
    b'{"content": "a", "mode": "chat"}',
    b'{"content": "a", "source": ["x"]}',
    b'{"content": "a", "\\ud800": 1}',
    b'{"content": "a", "sources": "x"}',
    b'{"content": "a", "sources": ["\\u0000"]}',
    b'{"content": "a", "sources": ["file:///\\udfff"]}',
    b'{"content": "a", "sources": ["~nobody-at-all/x"]}',
]


@pytest.mark.team
def test_bad_bodies_get_a_one_line_422(client):
    chat = client.new_chat()
    for body in BAD_BODIES:
        response = client.post(f"{SESSIONS}/{chat}/message", content=body, headers=JSON)
        assert response.status_code == 422, body[:50]
        assert re.fullmatch(r".{10,200}", response.json()["detail"]), body[:50]
    for body in (b'{"title": "\\u0000"}', b'{"title": "\\ud800"}', b'{"title": "%b"}' % (b"a" * 201)):
        assert client.post(SESSIONS, content=body, headers=JSON).status_code == 422
    assert client.messages(chat) == []


@pytest.mark.team
def test_odd_ids_are_not_found(client):
    for odd in ("9" * 19, "9" * 5000, "-1", "%00", "%ED%A0%80", "١", "1%0A", "1'--"):
        for route in (SESSIONS, "/api/v1/chunks"):
            response = client.get(f"{route}/{odd}")
            assert response.status_code == 404 and response.json()["detail"], odd[:30]
    assert client.get(SESSIONS, params={"offset": 10**30}).status_code == 422
    assert client.get("/api/v1/sources", params={"under": "file:///\0"}).json() == {"sources": []}


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_gets_413(client, chunked):
    def post(size):
        body = b"{}".ljust(size)
        return client.post(SESSIONS, content=iter([body[:9], body[9:]]) if chunked else body, headers=JSON)

    assert post(MAX_BODY_BYTES).status_code == 201
    refused = post(MAX_BODY_BYTES + 1)
    assert refused.status_code == 413 and "256 KB" in refused.json()["detail"]


def test_nothing_is_loaded_from_elsewhere(client):
    page = client.get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"] and "//" not in page.text
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404
    assert client.get("/static/%00").status_code == client.get("/static/..%2Fapp.py").status_code == 404


@pytest.mark.team
def test_sources_unfold_a_level_at_a_time(client, kb):
    def level(**query):
        entries = client.get("/api/v1/sources", params=query).json()["sources"]
        return [
            (entry["uri"].removeprefix(file_uri(kb)), entry["documents"], entry["folder"])
            for entry in entries
        ]

    assert level() == [("", 3, True)]
    assert level(under=file_uri(kb)) == [("/pay", 2, True), ("/payroll", 1, True)]
    assert level(under=file_uri(kb / "pay")) == [("/pay/deploy.md", 1, False), ("/pay/secret.txt", 1, False)]


@pytest.mark.team
def test_a_chunk_comes_with_its_neighbours(client, write_files):
    sections = [f"# Part {n}\n\n" + f"The word of this part is marker{n}x. " * 25 for n in range(7)]
    ingested(write_files({"long.md": "\n\n".join(sections)}, "long"))
    cited = client.ask(client.new_chat(), "marker3x", mode="search")["citations"][0]
    passage = client.get(f"/api/v1/chunks/{cited['chunk_id']}", params={"neighbours": 2}).json()
    in_order = [*passage["before"], passage, *passage["after"]]
    assert [chunk["heading"] for chunk in in_order] == [f"Part {n}" for n in range(1, 6)]
    assert (passage["text"], passage["places"][0]) == (cited["quote"], "L13")
