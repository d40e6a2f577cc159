import json
import shlex
import shutil

import pytest
from click.testing import CliRunner

from istok.cli import sources as commands
from istok.rag import uris
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from tests.support.indexed import counts, indexed_hits


def notes(folder, count, text="note"):
    return {f"{folder}/{number}.md": f"{text} {folder} {number}" for number in range(count)}


@pytest.mark.team
def test_an_unmounted_share_with_a_stray_file_loses_nothing(base, write_files, tmp_path):
    folder = write_files(notes("a", 11) | notes("b", 10))
    ingest(base, ["kb"])
    folder.rename(tmp_path / "volume")
    write_files({"NOT_MOUNTED.txt": "stray"})

    report = sync(base)

    assert counts(report) == {"added": 1} and report.held_back == 21
    assert report.problems[0].uri == uris.file_uri(folder) and "21" in status(base).sources[0].error
    # A job goes on writing into the bare mount point.
    write_files({f"log{number}.txt": f"line {number}" for number in range(25)})
    assert [sync(base).held_back, ingest(base, ["kb"]).held_back, sync(base).held_back] == [21] * 3

    shutil.rmtree(folder)
    (tmp_path / "volume").rename(folder)
    assert counts(sync(base, ["kb"])) == {"unchanged": 21, "removed": 26}
    assert status(base).sources[0].error is None


def test_the_reported_command_confirms_its_own_folder_alone(base, write_files):
    folder = write_files(notes("мои & твои", 21) | notes("other", 21) | notes("rest", 45))
    ingest(base, ["kb"])
    shutil.rmtree(folder / "мои & твои")
    shutil.rmtree(folder / "other")
    (folder / "rest/0.md").unlink()

    report = sync(base)
    assert (report.removed, report.held_back) == (1, 42)
    reason = next(problem.reason for problem in report.problems if "мои" in problem.uri)
    result = CliRunner().invoke(commands.sync, [*shlex.split(reason.split("`")[1])[2:], "--json"])

    confirmed = json.loads(result.stdout)
    assert (result.exit_code, confirmed["removed"], confirmed["held_back"]) == (1, 21, 21)
    assert [problem["uri"] for problem in confirmed["problems"]] == [uris.file_uri(folder / "other")]


@pytest.mark.parametrize(("total", "deleted"), [(20, 20), (42, 21)])
def test_few_files_or_half_of_a_folder_go_unasked(base, write_files, total, deleted):
    folder = write_files(notes("a", total))
    ingest(base, ["kb"])
    for name in notes("a", deleted):
        (folder / name).unlink()
    report = sync(base)
    assert report.removed == deleted and not report.problems


@pytest.mark.parametrize("change", ["name", "text"])
def test_files_that_only_moved_are_not_held_back(base, write_files, change):
    files = notes("a", 21)
    folder = write_files(files)
    ingest(base, ["kb"])
    shutil.rmtree(folder / "a")
    write_files(
        notes("b", 21) if change == "text" else {f"b/{name}.txt": text for name, text in files.items()}
    )
    assert counts(sync(base)) == {"added": 21, "removed": 21} and len(indexed_hits()) == 21
