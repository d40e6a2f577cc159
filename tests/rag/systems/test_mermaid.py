"""`istok map --format mermaid`."""

import json
import re

import pytest

from istok.rag.systems.listing import ServiceListing, flowchart
from tests.support.entry_points import run_istok
from tests.support.systems import services_of

COMPOSE = """services:
  web: {image: web, depends_on: [api], environment: {API_URL: "http://api"}}
  api: {image: api, depends_on: [db]}
  db: {image: db}
  cron: {image: cron}
"""


def drawn(chart):
    names = dict(re.findall(r'(s\d+)\["(.*)"\]', chart))
    return list(names.values()), [(names[a], names[b]) for a, b in re.findall(r"(s\d+) --> (s\d+)", chart)]


def test_the_chart_has_each_service_and_one_arrow_for_a_pair(setup, no_encoders, write_files, capsys):
    empty = run_istok(capsys, "map", "--format", "mermaid")
    assert (empty.out, "no services" in empty.err) == ("flowchart LR\n", True)
    services_of(write_files({"compose.yml": COMPOSE}))
    whole = run_istok(capsys, "map", "--format", "mermaid").out
    assert drawn(whole) == (["api", "db", "web", "cron"], [("api", "db"), ("web", "api")])
    assert drawn(run_istok(capsys, "map", "db", "--format", "mermaid").out) == (
        ["api", "db"],
        [("api", "db")],
    )
    assert run_istok(capsys, "map", "--format", "mermaid", "--json").code == 2


@pytest.mark.parametrize(
    "name", ['a"] --> b["c', "<img src=x>", "`**b**`", "%%{init: {}}%%", "a\nclick s1", "#35;", "счёт_1"]
)
def test_a_name_stays_text(name):
    nothing = {field: [] for field in ServiceListing.model_fields}
    chart = flowchart([ServiceListing(**{**nothing, "name": name, "kind": "own"})])
    label = re.fullmatch(r'flowchart LR\n    s1\["((?:[^\W_]|-|#\d+;)+)"\]', chart)[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name


def test_messages_are_dotted_arrows_and_are_in_the_json(setup, no_encoders, write_files, capsys):
    files = {
        "billing/main.py": "import nats\nbus.publish('paid', b'')\n",
        "mailer/main.py": "import nats\nbus.subscribe('paid')\n",
    }
    services_of(write_files(files | {f"{name}/Dockerfile": "FROM x" for name in ("billing", "mailer")}))
    assert "s1 -.-> s2" in run_istok(capsys, "map", "--format", "mermaid").out
    [topic] = json.loads(run_istok(capsys, "map", "mailer", "--json").out)["consumes"]
    assert (topic["name"], topic["services"], topic["uri"][-10:]) == ("paid", ["billing"], "main.py#L2")
