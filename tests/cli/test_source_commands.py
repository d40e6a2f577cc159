import json
import subprocess
import sys

import pytest

from istok.cli.main import main

pytestmark = pytest.mark.usefixtures("no_encoders")


@pytest.fixture
def istok(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code, stdout and stderr."""
    monkeypatch.setattr("istok.config.logs.configure_logging", lambda: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["istok", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_every_command_reports_as_json(istok, write_files):
    root = write_files({"a.md": "one", ".env": "A=1"}).as_uri()

    def report(*arguments):
        code, output, _ = istok(*arguments, "--json")
        assert code == 0
        return json.loads(output)

    assert report("ingest", "kb") == {
        "sources": [root],
        "added": 1,
        "updated": 0,
        "unchanged": 0,
        "removed": 0,
        "skipped": 1,
        "failed": 0,
        "skipped_by_reason": {"env file": 1},
        "commits": 0,
        "chunks_embedded": 0,
        "problems": [],
        "warnings": [],
        "held_back": 0,
        "with_secrets": [],
    }
    assert report("sync")["unchanged"] == 1
    assert [(source["uri"], source["documents"]) for source in report("status")["sources"]] == [(root, 1)]
    assert report("reindex")["chunks"] == 1
    assert report("forget", "kb", "--purge")["removed"] == 1
    assert report("status")["documents"] == 0


def test_a_partial_failure_exits_with_1_and_names_the_file(istok, write_files, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_FILE_MB", "0.001")
    write_files({"a.md": "one", "большой.md": "word " * 1000, ".env": "A=1"})

    code, output, _ = istok("ingest", "kb")

    assert code == 1
    assert "1 added" in output and "1 failed" in output and "env file (1)" in output
    assert "большой.md: the file is too large" in output
    assert "большой.md: the file is too large" in istok("status")[1]


@pytest.mark.parametrize(
    ("arguments", "expected", "cause"),
    [
        (["ingest", "nowhere"], 2, "does not exist"),
        (["forget", "nowhere"], 2, "istok status"),
        (["ingest", "gitlab://pay"], 1, "GITLAB_URL"),
        (["ingest", "nextcloud://docs"], 1, "NEXTCLOUD_URL"),
    ],
)
def test_a_mistake_gets_one_line(istok, arguments, expected, cause):
    code, output, errors = istok(*arguments)
    assert (code, output) == (expected, "")
    assert cause in errors and errors.count("\n") == 1


@pytest.mark.parametrize("command", ["status", "sync"])
def test_an_empty_base_says_what_to_do(istok, command):
    code, output, errors = istok(command)
    assert code == 0 and "istok ingest" in output + errors


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ImportError("KeyboardInterrupt: <EMPTY MESSAGE>")])
def test_ctrl_c_says_that_the_work_is_kept(istok, write_files, monkeypatch, error):
    def interrupt(*_):
        raise error

    write_files({"a.md": "one"})
    monkeypatch.setattr("istok.rag.store.index.vectors.VectorIndex.update", interrupt)
    code, _, errors = istok("ingest", "kb")
    assert code == 1 and "run the command again" in errors


def test_two_ingests_at_once_index_each_file_once(istok, write_files):
    write_files({f"{number}.md": f"note {number}" for number in range(200)})
    command = [sys.executable, "-m", "istok.cli.main", "ingest", "kb", "--json"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]

    assert sorted(json.loads(run.communicate()[0])["added"] for run in runs) == [0, 200]
    assert json.loads(istok("status", "--json")[1])["chunks"] == 200
