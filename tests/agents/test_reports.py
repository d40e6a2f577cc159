"""The analysis mode: a plan, a section at a time, one source list; and the overview with no model."""

import asyncio
import re

import pytest

from istok.agents import answer
from istok.agents.asking import stream_answer
from istok.config.errors import ModelError
from istok.rag.answers.report import survey_sources
from istok.rag.base import open_base
from istok.rag.values import Scope, Stage
from tests.support.entry_points import EXAMPLES, REFUSAL, fill
from tests.support.evidence import verdicts
from tests.support.model_servers import Failure, calling, model_server

pytestmark = pytest.mark.usefixtures("no_encoders")

PLAN = "1. Backups | How long are backups kept?\nMars | What is the weather on Mars?\nPort | billing port"


@pytest.fixture
def server(no_encoders, monkeypatch):
    fill(EXAMPLES)
    with model_server("openai", monkeypatch) as server:
        monkeypatch.delenv("ISTOK_CHECK")
        yield server


def capable(request):
    if "<claims>" in request.prompt:
        [n] = re.findall(r"cites \[(\d+)\]", request.prompt)
        return verdicts(*["neutral"] * ("(heading" in request.prompt), f"supported {n}.1")(request.prompt)
    if "You plan a report" in request.system:
        return PLAN
    question = re.search("<question>(.*)</question>", request.prompt)[1]
    if "backups" in question:
        return f"Backups are kept for 35 days {request.cite('35 days')}."
    if "port" in question and len(request.body["messages"]) == 2:
        return calling("grep", pattern="8443")
    return f"It uses port 8443 {request.cite('8443')}." if "port" in question else "It takes payments [1]."


def test_sections_are_researched_apart_and_joined_under_one_numbering(server):
    async def collect():
        return [piece async for piece in stream_answer("Summarise this", mode="analysis", stages=True)]

    server.script(capable)
    *pieces, result = asyncio.run(collect())
    assert "".join(piece for piece in pieces if isinstance(piece, str)) == result.answer
    assert re.findall(r"(?m)^\*\*(\w+)\*\*$", result.answer) == [
        "Summary",
        "Backups",
        "Port",
        "Conclusion",
        "Sources",
    ]
    assert re.search(r"```mermaid\nflowchart LR\n.*storefront.*-->", result.answer, re.S)
    steps = [piece.step for piece in pieces if isinstance(piece, Stage) and piece.step]
    assert steps == result.steps
    assert [step.subject for step in steps if step.tool == "section"] == ["Backups", "Mars", "Port"]
    assert "service billing" in server.requests[0].prompt
    sent = {}
    for request in server.requests:
        assert len(request.chunks) <= 20
        assert all(sent.setdefault(chunk.n, chunk.text) == chunk.text for chunk in request.chunks)
    assert len(sent) > 20
    assert (result.checked, len(result.citations)) == ("review", 3)
    assert all(citation.quote in sent[citation.n] for citation in result.citations)


def test_a_failure_keeps_the_sections_that_are_written_and_is_never_a_refusal(server):
    server.script(lambda request: Failure(401) if "billing port" in request.prompt else capable(request))
    result = answer("Summarise this", mode="analysis")
    assert "35 days" in result.answer
    assert [notice.code for notice in result.notices] == ["report_stopped"]
    server.script(PLAN, Failure(401))
    with pytest.raises(ModelError):
        answer("Summarise this", mode="analysis")
    server.script(PLAN, REFUSAL)
    assert not answer("Summarise this", mode="analysis").found


def test_with_no_model_a_system_is_told_by_its_readmes_and_its_map():
    fill(EXAMPLES)
    result = answer("Summarise this", mode="analysis")
    assert "```mermaid" in result.answer
    assert re.search(r"\*\*storefront\*\*\n\n(- .*\n)*- Calls: `billing` \[\d+\]", result.answer)
    assert "README.md" in [citation.source for citation in result.citations]
    assert all(citation.quote.strip() for citation in result.citations)


def test_a_readmes_opening_is_its_first_words_and_not_its_badges(base_of):
    badges = "[![build](https://ci.example/b.svg)](https://ci.example) ![cover](https://ci.example/c.svg)"
    base_of({"README.md": f"# Shop\n\n{badges}\n\n<p align=center></p>\n\nThe shop sells kettles.\n"})
    assert [each.quote for each in answer("Summarise this", mode="analysis").citations] == [
        "The shop sells kettles."
    ]


def test_a_survey_is_spread_over_files_and_sections_or_follows_its_topic(base_of):
    filler = "Wait until the dashboard settles and write down what you saw in the journal. " * 6
    book = "".join(f"# Part {n}\n\n{filler}\n\n{filler}\n\n" for n in range(30))
    base_of({"docs/book.md": book, "docs/note.md": "A note on turbines.", "other/x.md": "Elsewhere."})
    evidence = survey_sources(open_base(), "", Scope(("docs",)))
    headings = [hit.chunk.heading for hit in evidence.hits]
    assert len(headings) == len(set(headings)) == evidence.coverage.chunks == 20
    assert {"Part 0", "Part 29", ""} <= set(headings)
    assert (evidence.coverage.documents, evidence.coverage.total_documents) == (2, 2)
    assert [each.source for each in answer("A report on turbines", mode="analysis").citations] == ["note.md"]
    assert not answer("A report on the weather on Mars", mode="analysis").found
