import os
import shutil
from pathlib import Path

import pytest

from istok.config.errors import ReadError, UsageError
from istok.rag import uris
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.readers.signatures import file_skip
from istok.rag.sources import local
from tests.support.indexed import counts, indexed_hits, indexed_texts, uris_with


def test_what_is_no_knowledge_is_skipped_and_counted_by_reason(base, write_files, tmp_path):
    unwanted = (".git/config", "sub/.svn/entries", "web/node_modules/a.js", "py3/pyvenv.cfg", "py3/lib/a.py")
    unwanted += ("~$plan.docx", ".env", "deploy/id_rsa", "build/out.txt")
    kept = {"a.md": "one", ".env.example": "KEY=", ".gitlab-ci.yml": "stages: [test]", ".gitignore": "build/"}
    write_files(dict.fromkeys(unwanted, "text") | kept | {"photo.png": b"\x89PNG\0\0\0\1", "blank.txt": ""})

    # The folder above holds ISTOK_HOME as well.
    report = ingest(base, [str(tmp_path)])

    assert indexed_texts(uris.file_uri(tmp_path / "kb")) == kept
    assert report.skipped_by_reason == {
        "knowledge base": 1,
        "version control": 2,
        "dependencies": 2,
        "temporary file": 1,
        "env file": 1,
        "private key": 1,
        "gitignore": 1,
        "binary": 1,
        "empty": 1,
    }
    assert sync(base).skipped_by_reason == report.skipped_by_reason


@pytest.mark.parametrize(
    "name", [".env.local", ".ENV", "prod.env", ".envrc", ".env.distributor", "id_ed25519", "tls.key"]
)
def test_secrets_are_known_by_name(name):
    assert file_skip(name) in ("env file", "private key")


@pytest.mark.parametrize(
    "name",
    [".env.example", ".env.prod.sample", "example.env", "env.py", ".environment.md", "id_rsa.pub", "keys.md"],
)
def test_their_look_alikes_are_read(name):
    assert file_skip(name) is None


def test_links_and_special_files_are_never_opened(base, write_files):
    outside = write_files({"private.txt": "outside"}, "outside")
    folder = write_files({"a.md": "one", ".env": "A=1"})
    targets = {
        "out": outside,
        "out.txt": outside / "private.txt",
        "loop": folder,
        "self": "self",
        "env.txt": ".env",
    }
    for name, target in targets.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.txt")

    report = ingest(base, [str(folder)])

    assert indexed_texts(uris.file_uri(folder)) == {"a.md": "one"}
    assert report.skipped_by_reason == {"link": 5, "not a regular file": 1, "env file": 1}


@pytest.mark.parametrize("swap", [os.mkfifo, lambda path: path.symlink_to("b.md")])
def test_a_file_swapped_after_the_listing_is_refused(base, write_files, swap):
    folder = write_files({"a.md": "one", "b.md": "two"})
    file = next(local.LocalSource(folder, "file:///kb", base.settings).entries((), lambda uri: True))
    (folder / "a.md").unlink()
    swap(folder / "a.md")
    with pytest.raises(ReadError):
        file.fetch()


def test_names_that_are_not_utf8_stay_distinct_and_sync(base, write_files):
    first, second = (os.fsdecode(name.encode("cp1251")) for name in ("да/да.txt", "да/не.txt"))
    folder = write_files({first: "yes", second: "no"})
    source = (folder / first).parent

    assert counts(ingest(base, [str(source)])) == {"added": 2}
    assert indexed_texts(uris.file_uri(folder)) == {"%E4%E0/%E4%E0.txt": "yes", "%E4%E0/%ED%E5.txt": "no"}
    assert counts(sync(base)) == {"unchanged": 2}


def test_one_file_can_be_a_source_however_it_is_named(base, write_files, tmp_path):
    path = write_files({"100% a#b.md": "one", "other.md": "two"}) / "100% a#b.md"
    (tmp_path / "link").symlink_to(path.parent)

    report = ingest(base, [str(path), "kb/../kb/100% a#b.md", "link/100% a#b.md", path.as_uri()])

    assert counts(report) == {"added": 1}
    assert [hit.document.path for hit in indexed_hits()] == ["100% a#b.md"]


def test_a_missing_folder_deletes_nothing(base, write_files):
    folder = write_files({"a.md": "one"})
    ingest(base, [str(folder)])
    shutil.rmtree(folder)

    for report in (sync(base), ingest(base, [str(folder)])):
        assert counts(report) == {"failed": 1}
        assert "istok forget" in report.problems[0].reason
    assert uris_with("one")


def test_an_empty_folder_in_the_place_of_a_full_one_deletes_nothing(base, write_files, tmp_path):
    folder = write_files({"deep/a.md": "one"})
    ingest(base, [str(folder)])
    # What unmounting looks like: the same path, another folder.
    folder.rename(tmp_path / "volume")
    folder.mkdir()

    for leftovers in ({}, {".keep": "", "deep/.DS_Store": ""}):
        write_files(leftovers)
        report = sync(base)
        assert counts(report) == {"failed": 1} and "mounted" in report.problems[0].reason

    shutil.rmtree(folder)
    (tmp_path / "volume").rename(folder)
    assert counts(sync(base)) == {"unchanged": 1}
    assert status(base).sources[0].error is None


def test_a_folder_replaced_by_a_new_edition_syncs(base, write_files, tmp_path):
    folder = write_files({"a.md": "one"})
    ingest(base, [str(folder)])
    folder.rename(tmp_path / "old")
    write_files({"sub/b.md": "two"})
    assert counts(sync(base)) == {"added": 1, "removed": 1}


def test_deleting_the_last_file_empties_the_source(base, write_files):
    folder = write_files({"a.md": "one", "sub/b.md": "two"})
    ingest(base, [str(folder)])
    (folder / "sub/b.md").unlink()
    assert counts(sync(base)) == {"unchanged": 1, "removed": 1}
    (folder / "sub").rmdir()
    (folder / "a.md").unlink()
    assert counts(sync(base)) == {"removed": 1}


def test_a_closed_subfolder_holds_back_deletions_and_a_change_of_name(base, write_files, monkeypatch):
    folder = write_files({"closed/a.md": "one", "closed2/b.md": "two"})
    ingest(base, [str(folder)])
    (folder / "closed2/b.md").unlink()
    listdir = os.listdir

    # Permissions do not stop root, whom containers run tests as.
    def guarded(path):
        if Path(path).name == "closed":
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", guarded)
    report = sync(base)

    assert counts(report) == {"failed": 1}
    assert "permission denied" in report.problems[0].reason
    assert "old name" in ingest(base, [str(folder)], alias="gitlab://pay/kb").problems[0].reason
    assert indexed_texts(uris.file_uri(folder)) == {"closed/a.md": "one", "closed2/b.md": "two"}
    monkeypatch.setattr(os, "listdir", listdir)
    assert counts(sync(base)) == {"unchanged": 1, "removed": 1}


@pytest.mark.parametrize(
    ("locations", "options", "cause"),
    [
        (["kb", "nowhere"], {}, "nowhere does not exist"),
        ([""], {}, "blank"),
        (["home"], {}, "ISTOK_HOME"),
        (["https://user1:hunter2@gitlab.example.com/pay"], {}, "holds a password"),
        (["gitlab://hunter2@pay/a"], {}, "GITLAB_TOKEN"),
        (["gitlab://"], {}, "group or a project"),
        (["nextcloud://a/../b"], {}, r"\.\."),
        (["kb"], {"ref": "main"}, "--ref"),
        (["kb"], {"alias": "gitlab://pay"}, "gitlab://group/repo"),
        (["kb/a.md"], {"alias": "gitlab://pay/a"}, "one local folder"),
        (["kb", "."], {"alias": "gitlab://pay/a"}, "one local folder"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(base, write_files, locations, options, cause):
    write_files({"a.md": "one"})
    with pytest.raises(UsageError, match=cause) as refusal:
        ingest(base, locations, **options)
    assert "hunter2" not in str(refusal.value)
    assert status(base).sources == []


def test_lock_files_and_drawings_are_read_only_when_named(base, write_files):
    noise = ["uv.lock", "web/package-lock.json", "web/pnpm-lock.yaml", "go.sum", "logo.SVG", "app.js.map"]
    folder = write_files(dict.fromkeys([*noise, "lock.py", "deadlock.json", "site.map"], "text"))
    report = ingest(base, [str(folder)])
    assert report.added == 3
    assert report.skipped_by_reason == {"lock file": 4, "drawing": 1, "source map": 1}

    assert counts(ingest(base, [str(folder / "uv.lock")])) == {"added": 1}
    assert counts(sync(base))["unchanged"] == 4


@pytest.mark.parametrize(("rules", "source"), [("", ""), ("sub", ""), ("", "sub")])
def test_an_unreadable_gitignore_is_named_and_deletes_nothing(base, write_files, monkeypatch, rules, source):
    folder = write_files({".git/HEAD": "", "sub/a.md": "one", Path(rules, ".gitignore"): "*.log"})
    ingest(base, [str(folder / source)])

    def closed(path):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "read_bytes", closed)
    [problem] = sync(base).problems

    assert problem.reason.startswith(f"{folder / rules / '.gitignore'} cannot be read (permission denied)")
    assert uris_with("one")
