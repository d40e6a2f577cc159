import json
import subprocess
import sys

import pytest

from tests.support.entry_points import ASK_MARS, ASK_SECRET, REFUSAL, SECRET, SECRET_REPLY, fill, run_istok
from tests.support.model_servers import Failure, calling, model_server

pytestmark = pytest.mark.usefixtures("no_encoders")

PORTS = {f"{team}/port.txt": f"The gateway port of {team} is 80{n}0.\n" for n, team in enumerate("abcdefg")}


def test_ask_can_ingest_first_and_keeps_stdout_for_the_answer(write_files, capsys):
    outcome = run_istok(capsys, "ask", "--ingest", write_files(SECRET), ASK_SECRET, "--json")
    assert outcome.code == 0
    assert json.loads(outcome.out)["citations"][0]["lines"] == [1, 1]
    assert "1 added" in outcome.err


def test_an_unreadable_file_is_named_and_the_answer_still_comes(write_files, capsys):
    folder = write_files({**SECRET, "broken.pdf": b"%PDF-1.7 broken"})
    outcome = run_istok(capsys, "ask", ASK_SECRET, "--ingest", folder, "--style", "concise")
    assert outcome.code == 1
    assert "broken.pdf" in outcome.err
    assert "1234" in outcome.out
    assert "Резюме" not in outcome.out


def test_search_lists_as_many_passages_as_asked_and_calls_no_model(write_files, capsys, monkeypatch):
    fill(write_files(PORTS))
    with model_server("gemini", monkeypatch) as server:
        counts = [
            len(json.loads(run_istok(capsys, "search", "gateway port", "--json", *options).out)["citations"])
            for options in ([], ["--top-k", "7"])
        ]
    assert (counts, server.requests) == ([5, 7], [])


@pytest.mark.parametrize(
    "arguments",
    [
        ["gateway port", "--source", "kb/a", "--source", "kb/c"],
        ["gateway port", "--source", "kb/a", "kb/c"],
        ["--source", "kb/a", "kb/c", "gateway port"],
        ["--source=kb/a", "kb/c", "gateway port"],
    ],
)
@pytest.mark.parametrize("command", ["search", "analyze"])
def test_source_takes_several_values(command, arguments, write_files, capsys):
    fill(write_files(PORTS))
    citations = json.loads(run_istok(capsys, command, *arguments, "--json").out)["citations"]
    assert sorted(citation["uri"].split("/")[-2] for citation in citations) == ["a", "c"]


def test_a_refusal_is_a_success_and_an_empty_base_says_what_to_do(capsys):
    outcome = run_istok(capsys, "ask", ASK_MARS)
    assert (outcome.code, outcome.out) == (0, f"{REFUSAL}\n")
    assert "istok ingest" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ask", " "], "blank"),
        (["search", "x" * 5000], "limit is 4000"),
        (["ask", "q", "--ingest", "no/such/folder"], "no/such/folder"),
        (["analyze", "Summarise this", "--source", "nowhere"], "nowhere"),
        (["ask", "what", "is", "this"], "quotes"),
    ],
)
def test_wrong_usage_exits_with_2_and_says_why(arguments, words, write_files, capsys):
    fill(write_files(SECRET))
    outcome = run_istok(capsys, *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err.splitlines()[-1]


def test_a_providers_failure_is_one_line_after_three_attempts(write_files, capsys, monkeypatch):
    fill(write_files(SECRET))
    with model_server("openai", monkeypatch) as server:
        server.script(Failure(503))
        outcome = run_istok(capsys, "ask", ASK_SECRET)
        assert (outcome.code, outcome.out, len(server.requests)) == (1, "", 3)
        assert outcome.err.startswith("Error: ")
        assert outcome.err.count("\n") == 1

        server.script(SECRET_REPLY)
        assert "1234 [1]" in run_istok(capsys, "ask", ASK_SECRET).out
        assert server.requests[-1].streams


@pytest.mark.parametrize("on_terminal", [False, True])
def test_the_check_goes_to_stderr_and_so_do_stages_on_a_terminal(
    on_terminal, write_files, capsys, monkeypatch
):
    fill(write_files(SECRET))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    with model_server("openai", monkeypatch) as server:
        server.script(SECRET_REPLY)
        outcome = run_istok(capsys, "ask", ASK_SECRET)
    assert ("Пишу ответ…" in outcome.err) == on_terminal
    assert outcome.err.endswith("\nПроверено только кодом.\n")
    assert outcome.out.endswith("secret.txt#L1\n")


def test_a_refusals_places_to_look_go_to_stderr(write_files, capsys, monkeypatch):
    fill(write_files(SECRET))
    with model_server("openai", monkeypatch) as server:
        server.script(REFUSAL)
        outcome = run_istok(capsys, "ask", "Кто придумал секретный код?")
    assert outcome.out == f"{REFUSAL}\n"
    assert outcome.err.startswith("\nГде можно поискать:\n- file://")
    assert outcome.err.endswith("secret.txt#L1\n")


def test_a_search_loads_no_providers_sdk(write_files, monkeypatch):
    fill(write_files(SECRET))
    program = (
        "import atexit, sys; from istok.cli.main import main;"
        "atexit.register(lambda: print({'openai', 'litellm'} & set(sys.modules))); main()"
    )
    with model_server("litellm", monkeypatch):
        done = subprocess.run(
            [sys.executable, "-c", program, "search", ASK_SECRET], capture_output=True, text=True
        )
    assert "Секретный код: 1234" in done.stdout
    assert done.stdout.endswith("set()\n")
    assert done.stderr == ""


def test_grep_lists_every_matching_line_with_its_uri(write_files, capsys):
    folder = fill(write_files(PORTS))
    assert len(run_istok(capsys, "grep", r"80\d0").out.splitlines()) == len(PORTS)
    outcome = run_istok(capsys, "grep", "-iF", "PORT OF", "--path", "c/*.txt")
    assert outcome.out == f"{folder.as_uri()}/c/port.txt#L1: The gateway port of c is 8020.\n"
    lines = json.loads(run_istok(capsys, "grep", "port", "--source", "a", "b", "--json").out)["lines"]
    assert [(line["path"], line["line"]) for line in lines] == [("kb/a/port.txt", 1), ("kb/b/port.txt", 1)]
    assert (run_istok(capsys, "grep", "mars").err, run_istok(capsys, "grep", "(").code) == ("No match.\n", 2)


def test_ask_shows_each_of_the_models_steps_on_stderr(write_files, capsys, monkeypatch):
    fill(write_files(SECRET))
    with model_server("openai", monkeypatch) as server:
        server.script(calling("read", path="secret.txt"), SECRET_REPLY)
        outcome = run_istok(capsys, "ask", ASK_SECRET)
    assert outcome.err.startswith("· Чтение файла: secret.txt\n")
    assert outcome.out.startswith("**Резюме**")
