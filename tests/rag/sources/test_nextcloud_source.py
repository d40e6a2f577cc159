import shutil
import unicodedata

import pytest

from istok.config.errors import SettingsError
from istok.rag.ingest.sync import ingest, sync
from tests.support.indexed import counts, files_holding, indexed_hits, indexed_texts
from tests.support.loopback import LoopbackServer
from tests.support.nextcloud_server import LOGIN, PASSWORD, NextcloudServer


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    with NextcloudServer(tmp_path / "kb").running() as server:
        monkeypatch.setenv("NEXTCLOUD_URL", server.url)
        monkeypatch.setenv("NEXTCLOUD_USER", LOGIN)
        monkeypatch.setenv("NEXTCLOUD_PASSWORD", PASSWORD)
        yield server


def test_every_kind_of_name_is_fetched_and_cited(base, cloud, write_files, tmp_path):
    decomposed = unicodedata.normalize("NFD", "мой.txt")
    names = ["Отчёт за год.txt", "100%.txt", "a%20b.txt", "#1/c++ и c#.txt", "что?;.txt", decomposed]
    write_files({f"Общая папка/{name}": name for name in names} | {"Общая папка 2/other.txt": "other"})

    assert counts(ingest(base, ["nextcloud://Общая папка/"])) == {"added": 6}

    cited = [
        "Отчёт%20за%20год.txt",
        "100%25.txt",
        "a%2520b.txt",
        "%231/c++%20и%20c%23.txt",
        "что%3F;.txt",
        decomposed,
    ]
    found = {hit.document.uri: hit.document.path for hit in indexed_hits()}
    assert found == {f"nextcloud://Общая%20папка/{uri}": name for uri, name in zip(cited, names, strict=True)}
    assert files_holding(tmp_path / "home", PASSWORD) == []


def test_the_web_link_uses_the_file_id_or_else_the_folder(base, cloud, write_files):
    folder = write_files({"a b/c+d.txt": "one"})
    ingest(base, ["nextcloud://"])
    assert (
        indexed_hits()[0].document.url == f"{cloud.url}/index.php/f/{(folder / 'a b/c+d.txt').stat().st_ino}"
    )
    cloud.files.gives_ids = False
    sync(base)
    assert (
        indexed_hits()[0].document.url == f"{cloud.url}/index.php/apps/files/?dir=%2Fa%20b&scrollto=c%2Bd.txt"
    )


def test_only_changed_files_are_downloaded(base, cloud, write_files):
    files = {
        "keep.md": "same",
        "deep/edit.md": "old",
        "deep/gone.md": "bye",
        "picture.png": b"\x89PNG\0\0\0\1",
    }
    folder = write_files({f"docs/{name}": content for name, content in files.items()})
    ingest(base, ["nextcloud://docs"])
    cloud.requests.clear()
    write_files({"docs/deep/edit.md": "newer"})
    (folder / "docs/deep/gone.md").unlink()

    assert counts(sync(base)) == {"updated": 1, "unchanged": 1, "removed": 1, "skipped": 1}
    assert cloud.downloads() == ["docs/deep/edit.md"]
    assert indexed_texts("nextcloud://docs") == {"keep.md": "same", "deep/edit.md": "newer"}


def test_oversized_and_unwanted_files_are_never_downloaded(base, cloud, write_files, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_FILE_MB", "0.01")
    names = ("big.txt", "film.mp4", ".env", "~$plan.docx", "node_modules/a.js", "py/pyvenv.cfg")
    write_files(dict.fromkeys(names, "word " * 5000))

    report = ingest(base, ["nextcloud://"])

    assert counts(report) == {"skipped": 5, "failed": 1}
    assert cloud.downloads() == []


def test_a_download_stops_at_the_limit_whatever_the_listing_said(base, cloud, write_files, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_FILE_MB", "0.01")
    write_files({"a.txt": "small"})
    cloud.fail("GET /cloud/remote.php", 200, body=b"word " * 5000)
    assert "too large" in ingest(base, ["nextcloud://"]).problems[0].reason


def test_one_file_can_be_a_source(base, cloud, write_files):
    write_files({"docs/a.md": "one", "docs/b.md": "two"})
    ingest(base, ["nextcloud://docs/a.md"])
    assert [(hit.document.uri, hit.document.path) for hit in indexed_hits()] == [
        ("nextcloud://docs/a.md", "a.md")
    ]


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 500},
        {"status": 403},
        {"status": 207, "body": b'<d:multistatus xmlns:d="DAV:"><d:response>'},
        {"status": 207, "body": b'<d:multistatus xmlns:d="DAV:"/>'},
        {"status": 200, "body": b"<html>Maintenance</html>"},
    ],
)
def test_a_folder_that_cannot_be_listed_holds_back_deletions_but_not_updates(base, cloud, write_files, fault):
    folder = write_files({"docs/broken/a.md": "one", "docs/broken2/b.md": "two"})
    ingest(base, ["nextcloud://docs"])
    shutil.rmtree(folder / "docs/broken2")
    write_files({"docs/c.md": "three"})
    cloud.fail("docs/broken", **fault)

    report = sync(base)

    assert counts(report) == {"added": 1, "failed": 1}
    assert report.problems[0].uri == "nextcloud://docs/broken"
    assert set(indexed_texts("nextcloud://docs")) == {"broken/a.md", "broken2/b.md", "c.md"}


def test_a_missing_folder_or_a_server_that_is_down_deletes_nothing(base, cloud, write_files, monkeypatch):
    folder = write_files({"docs/a.md": "one"})
    ingest(base, ["nextcloud://docs"])
    (folder / "docs").rename(folder / "moved")
    assert "no folder or file /docs" in sync(base).problems[0].reason

    with LoopbackServer().running() as stopped:
        monkeypatch.setenv("NEXTCLOUD_URL", stopped.origin)
    assert "cannot be reached" in sync(base).problems[0].reason
    assert indexed_texts() == {"nextcloud://docs/a.md": "one"}


def test_a_failed_download_keeps_the_old_text_and_is_tried_at_the_next_sync(base, cloud, write_files):
    write_files({"a.md": "old", "b.md": "old"})
    ingest(base, ["nextcloud://"])
    write_files({"a.md": "newer", "b.md": "newer"})
    cloud.fail("/a.md", 503)
    cloud.fail("/b.md", 429, times=2, headers={"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"})

    assert counts(sync(base)) == {"updated": 1, "failed": 1}
    assert indexed_texts("nextcloud://") == {"a.md": "old", "b.md": "newer"}
    cloud.faults.clear()
    assert counts(sync(base)) == {"updated": 1, "unchanged": 1}


def test_a_wrong_password_is_sent_once_however_many_sources_there_are(base, cloud, write_files, monkeypatch):
    write_files({"a/a.md": "one", "b/b.md": "two"})
    ingest(base, ["nextcloud://a", "nextcloud://b"])
    monkeypatch.setenv("NEXTCLOUD_PASSWORD", "revoked-password")
    cloud.requests.clear()

    report = sync(base)

    assert counts(report) == {"failed": 2}
    assert all("app password" in problem.reason for problem in report.problems)
    assert len(cloud.requests) == 1


def test_a_redirect_to_another_server_is_not_followed(base, cloud, write_files):
    write_files({"a.md": "one"})
    with LoopbackServer().running() as other:
        cloud.fail("/a.md", 302, headers={"Location": f"{other.origin}/a.md"})
        assert counts(ingest(base, ["nextcloud://"])) == {"failed": 1}
        assert other.requests == []


def test_the_webdav_address_from_the_settings_page_serves_as_the_url(base, cloud, write_files, monkeypatch):
    write_files({"a.md": "one"})
    monkeypatch.setenv("NEXTCLOUD_URL", f"{cloud.url}/remote.php/dav/files/someone/")
    assert counts(ingest(base, ["nextcloud://"])) == {"added": 1}


def test_missing_settings_are_named_and_fail_only_their_own_source(base, cloud, write_files, monkeypatch):
    folder = write_files({"a.md": "one"})
    ingest(base, ["nextcloud://", str(folder)])
    monkeypatch.delenv("NEXTCLOUD_URL")
    monkeypatch.delenv("NEXTCLOUD_PASSWORD")

    with pytest.raises(SettingsError, match="NEXTCLOUD_URL, NEXTCLOUD_PASSWORD"):
        ingest(base, ["nextcloud://docs"])
    assert counts(sync(base)) == {"unchanged": 1, "failed": 1}


def test_storage_that_is_listed_as_empty_loses_nothing_until_that_is_confirmed(base, cloud, write_files):
    folder = write_files({f"smb/{number}.md": f"note {number}" for number in range(21)})
    ingest(base, ["nextcloud://"])
    for path in (folder / "smb").iterdir():
        path.unlink()

    report = sync(base)

    assert (report.held_back, report.removed, report.problems[0].uri) == (21, 0, "nextcloud://smb")
    assert counts(sync(base, ["nextcloud://smb"])) == {"removed": 21}
