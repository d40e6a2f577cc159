import os

import pytest

from istok.config.errors import ReadError
from istok.rag import uris
from istok.rag.base import open_base
from istok.rag.formats import dispatch
from istok.rag.formats.isolation import IsolatedReader
from istok.rag.ingest import files as ingest_files
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import reindex, status
from istok.rag.readers.reading import Reading
from istok.rag.sources import local
from istok.rag.values import Chunk
from tests.support.indexed import counts, indexed_hits, indexed_texts, uris_with

BINARY = b"\0\1\2\3" * 10


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that have been opened."""
    names, read = [], local._read
    monkeypatch.setattr(local, "_read", lambda path, *rest: names.append(path.name) or read(path, *rest))
    return names


@pytest.fixture
def on_reading(monkeypatch):
    """{name: function to call in place of that file's reader}"""
    replaced, read = {}, IsolatedReader.read
    monkeypatch.setattr(
        IsolatedReader,
        "read",
        lambda self, name, *rest: replaced[name]() if name in replaced else read(self, name, *rest),
    )
    return replaced


def raising(error):
    def read():
        raise error

    return read


@pytest.mark.team
def test_a_sync_adds_updates_and_removes_and_leaves_nothing_stale(base, write_files):
    folder = write_files({"a/note.md": "apple", "b/note.md": "banana", "gone.md": "cherry"})
    assert counts(ingest(base, [str(folder)])) == {"added": 3}
    write_files({"b/note.md": "damson", "new.md": "elder"})
    (folder / "gone.md").unlink()

    assert counts(sync(base)) == {"added": 1, "updated": 1, "unchanged": 1, "removed": 1}
    assert indexed_texts(uris.file_uri(folder)) == {
        "a/note.md": "apple",
        "b/note.md": "damson",
        "new.md": "elder",
    }
    assert not uris_with("banana cherry")
    assert [(source.documents, source.error) for source in status(base).sources] == [(3, None)]


def test_unchanged_files_are_not_opened_again(base, write_files, opened):
    folder = write_files({"a.md": "one", "photo.png": BINARY})
    ingest(base, [str(folder)])
    assert counts(ingest(base, [str(folder)])) == {"unchanged": 1, "skipped": 1}
    assert opened == ["a.md", "photo.png"]


def test_a_touched_file_is_opened_once_and_is_not_updated(base, write_files, opened):
    folder = write_files({"a.md": "one"})
    ingest(base, [str(folder)])
    os.utime(folder / "a.md", (1, 1))
    assert counts(sync(base)) == counts(sync(base)) == {"unchanged": 1}
    assert opened == ["a.md", "a.md"]


def test_an_edit_that_keeps_size_and_time_is_noticed(base, write_files):
    path = write_files({"a.md": "code 1234"}) / "a.md"
    before = path.stat()
    ingest(base, [str(path)])
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("code 5678")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert counts(sync(base)) == {"updated": 1}
    assert uris_with("5678")


def test_new_readers_read_everything_again(base, write_files, opened, monkeypatch):
    ingest(base, [str(write_files({"a.md": "one", "photo.png": BINARY}))])
    monkeypatch.setattr(dispatch, "READER_VERSION", dispatch.READER_VERSION + 1)
    assert counts(sync(base)) == {"updated": 1, "skipped": 1}
    assert counts(sync(base)) == {"unchanged": 1, "skipped": 1}
    assert opened == ["a.md", "photo.png"] * 2


def test_a_partly_read_file_is_a_problem_until_a_new_tool_reads_it(
    base, write_files, on_reading, opened, monkeypatch
):
    on_reading["scan.txt"] = lambda: Reading((Chunk("page one", ("page=1",)),), ("page 2 is a scan",))
    monkeypatch.setattr(ingest_files, "installed_tools", lambda: "converter")
    first = ingest(base, [str(write_files({"scan.txt": "both pages", "whole.txt": "text"}))])
    assert counts(first) == {"added": 2}
    assert [problem.reason for problem in first.problems] == ["page 2 is a scan"]
    opened.clear()

    monkeypatch.setattr(ingest_files, "installed_tools", lambda: "")
    assert sync(base).problems == status(base).problems == first.problems
    assert opened == []

    on_reading.clear()
    monkeypatch.setattr(ingest_files, "installed_tools", lambda: "converter ocr")
    report = sync(base)
    assert counts(report) == {"updated": 1, "unchanged": 1} and not report.problems
    assert opened == ["scan.txt"]


def test_a_file_that_turns_into_a_skip_leaves_the_index(base, write_files):
    ingest(base, [str(write_files({"a.txt": "one", "b.txt": "two", "c.txt": "three"}))])
    write_files({"a.txt": BINARY, "b.txt": "", ".gitignore": "c.txt\n.gitignore"})
    assert counts(sync(base)) == {"removed": 3, "skipped": 4}
    assert indexed_hits() == [] and status(base).documents == 0

    write_files({"a.txt": "back"})
    assert counts(sync(base)) == {"added": 1, "skipped": 3}


@pytest.mark.team
@pytest.mark.parametrize(
    "read",
    [
        raising(ReadError("it is\nbroken\0")),
        raising(RecursionError("broken")),
        lambda: Reading(notes=("broken",)),
    ],
)
def test_a_file_that_now_fails_keeps_its_last_good_version(base, write_files, on_reading, read):
    folder = write_files({"a.md": "good", "b.md": "one"})
    ingest(base, [str(folder)])
    write_files({"a.md": "bad bytes", "b.md": "two"})
    on_reading["a.md"] = read

    report = sync(base)

    assert counts(report) == {"updated": 1, "failed": 1}
    [problem] = report.problems
    assert problem.uri.endswith("/a.md") and "broken" in problem.reason and problem.reason.isprintable()
    assert indexed_texts(uris.file_uri(folder)) == {"a.md": "good", "b.md": "two"}
    on_reading.clear()
    write_files({"a.md": "good"})
    assert not sync(base).problems and not status(base).problems


def test_a_failed_file_is_reported_by_every_sync_but_retried_only_when_that_can_help(
    base, write_files, opened, monkeypatch
):
    folder = write_files({"a.docx": b"PK\3\4" + BINARY})
    first = ingest(base, [str(folder)])
    assert counts(first) == {"failed": 1}
    assert sync(base).problems == first.problems
    assert len(opened) == 1

    monkeypatch.setenv("ISTOK_FILE_TIMEOUT", "1200")
    sync(base)
    assert len(opened) == 2
    ingest(base, [str(folder)])
    assert len(opened) == 3


def test_an_oversized_file_is_refused_unopened(base, write_files, opened, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_FILE_MB", "0.001")
    report = ingest(base, [str(write_files({"big.txt": "word " * 1000, "small.txt": "word"}))])
    assert counts(report) == {"added": 1, "failed": 1}
    assert "0.001 MB (ISTOK_MAX_FILE_MB)" in report.problems[0].reason
    assert opened == ["small.txt"]


def test_what_has_been_read_is_searchable_while_a_slow_file_is_read(base, write_files, on_reading):
    seen = []
    on_reading["b.pdf"] = lambda: seen.extend(uris_with("apple")) or Reading(skipped="empty")
    folder = write_files({"a.md": "apple", "b.pdf": "slow"})
    ingest(base, [str(folder)])
    assert seen == [uris.file_uri(folder / "a.md")]


def test_an_interrupted_ingest_is_finished_by_a_sync(base, write_files, on_reading):
    on_reading["b.md"] = raising(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        ingest(base, [str(write_files({"a.md": "one", "b.md": "two", "c.md": "three"}))])
    assert "not finished" in status(base).sources[0].error

    on_reading.clear()
    assert counts(sync(base)) == {"added": 2, "unchanged": 1}


@pytest.mark.team
def test_only_new_text_is_embedded(write_files):
    base = open_base()
    sections = [
        "# Деплой\n\n" + "Сервис ставится пакетом. " * 25,
        "# Откат\n\n" + "Верните прошлый пакет. " * 25,
    ]
    folder = write_files({"a.md": "\n\n".join(sections)})
    first = ingest(base, [str(folder)]).chunks_embedded
    assert first == len(indexed_hits()) > 1

    (folder / "a.md").rename(folder / "z.md")
    report = sync(base)
    assert (counts(report), report.chunks_embedded) == ({"added": 1, "removed": 1}, 0)

    write_files({"z.md": "\n\n".join([sections[0], sections[1].replace("прошлый", "старый", 1)])})
    assert sync(base).chunks_embedded == 1
    rebuilt = reindex(base)
    assert (rebuilt.chunks, rebuilt.chunks_embedded, rebuilt.problems) == (first, 0, [])
    assert (status(base).vectors, status(base).vectors_pending) == (first, 0)
