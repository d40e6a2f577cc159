"""Whole files, exact search and symbols over REST."""

import pytest

from istok.api.chat.reading import coloured_lines
from tests.support.service import ingested, make_token

CODE = {
    "pay/fees.py": 'def fee(total):\n    """Комиссия:\n    процент."""\n    return total * 0.02\n',
    "pay/orders.py": "from fees import fee\n\n\ndef price(total):\n    return total + fee(total)  # coffee\n",
    "payroll/bonus.py": "def bonus():\n    return fee(1)\n",
}


@pytest.fixture
def reader(client, kb, write_files):
    ingested(write_files(CODE))
    return client.acting_as(make_token("user1", kb / "pay"))


def places(lines):
    return [f"{line['uri'].rpartition('/')[2]} {line['match']}" for line in lines]


@pytest.mark.team
def test_a_file_comes_with_its_colours_and_only_within_the_limit(reader, kb):
    def read(path):
        return reader.get("/api/v1/files", params={"uri": (kb / path).as_uri()})

    [chunk] = read("pay/fees.py").json()["chunks"]
    assert chunk["colours"][0][:3] == [["keyword", "def"], ["", " "], ["defined", "fee"]]
    assert chunk["colours"][2] == [["string", '    процент."""']]
    assert ["".join(text for _, text in line) for line in chunk["colours"]] == CODE[
        "pay/fees.py"
    ].splitlines()
    refusals = [read(path) for path in ("payroll/bonus.py", "pay/absent.py", "pay")]
    assert {(each.status_code, each.text) for each in refusals} == {(404, refusals[0].text)}


@pytest.mark.parametrize("name", ["a.py", "a.go", "a.yaml", "a.html", "a.sh-session", "a.unknown"])
def test_colours_never_change_the_text(name):
    lines = ["", "\ufeff$ x = '😀\r", "\t\x0c/* <b", "", "key: |"]
    coloured = ["".join(text for _, text in line) for line in coloured_lines(name, "\n".join(lines))]
    assert coloured == lines[: len(coloured)]


@pytest.mark.team
def test_exact_search_and_patterns_find_every_line_within_the_limit(reader):
    def grep(pattern, **body):
        return reader.post("/api/v1/grep", json={"pattern": pattern, **body})

    assert places(grep("fee(").json()["lines"]) == ["fees.py#L1 fee(", "orders.py#L5 fee("]
    assert grep("КОМИССИЯ").json()["lines"] == []
    assert places(grep("КОМИССИЯ", ignore_case=True).json()["lines"]) == ["fees.py#L2 Комиссия"]
    pages = [grep(r"^def \w+", regex=True, limit=1, offset=offset).json() for offset in (0, 1)]
    assert [(places(page["lines"]), page["more"]) for page in pages] == [
        (["fees.py#L1 def fee"], True),
        (["orders.py#L4 def price"], False),
    ]
    assert grep("fee(", regex=True).json()["code"] == "bad_pattern"
    assert [grep(pattern).status_code for pattern in ("", "a\0", "a" * 1001)] == [422] * 3


def test_a_symbol_has_its_definition_and_its_uses_within_the_limit(reader):
    found = reader.get("/api/v1/symbols", params={"name": "fee"}).json()
    assert places(found["definitions"]) == ["fees.py#L1 fee"]
    assert places(found["uses"]["lines"]) == ["orders.py#L1 fee", "orders.py#L5 fee"]
    assert reader.get("/api/v1/symbols", params={"name": "bonus"}).json()["definitions"] == []
