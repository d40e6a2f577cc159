import json
import re
import shutil

import pytest

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest, sync
from istok.rag.store.rows import HIT_ROWS, hit_of
from istok.rag.store.tables import chunks
from istok.rag.uris import file_uri
from tests.support.chat_exports import GRID, MATTERMOST, NOON, SLACK, TELEGRAM, TELEGRAM_PAGES
from tests.support.nextcloud_server import LOGIN, PASSWORD, NextcloudServer
from tests.support.office_files import zipped

pytestmark = pytest.mark.usefixtures("no_encoders")

EXPORTS = {"slack": SLACK, "grid": GRID, "telegram": TELEGRAM, "pages": TELEGRAM_PAGES, "mm": MATTERMOST}
EXPORTS["mm renamed"] = {name.replace(".jsonl", ".json"): text for name, text in MATTERMOST.items()}


def hits():
    with open_base().database.reading() as connection:
        return [hit_of(row) for row in connection.execute(HIT_ROWS.where(chunks.c.current))]


def indexed():
    return "\n".join(hit.chunk.text for hit in hits())


@pytest.mark.parametrize("form", ["folder", "zip"])
@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export_gives_its_public_chats_and_their_files_alone(kind, form, write_files):
    files = {f"Мой экспорт/{path}": text for path, text in EXPORTS[kind].items()}
    folder = write_files({"export.zip": zipped(files)} if form == "zip" else files)

    report = ingest(open_base(), [str(folder)])

    public = set(re.findall(r"public[a-z ]*[a-z]", "\n".join(files.values())))
    assert [text for text in public if text not in indexed()] == []
    assert "hidden" not in indexed()
    assert not report.problems
    assert any("ISTOK_PRIVATE_CHATS" in warning for warning in report.warnings)


@pytest.mark.parametrize("kind", EXPORTS)
def test_the_setting_brings_private_chats_in_and_takes_them_out(kind, write_files, monkeypatch):
    ingest(open_base(), [str(write_files(EXPORTS[kind]))])
    before = indexed()
    monkeypatch.setenv("ISTOK_PRIVATE_CHATS", "true")
    close_bases()
    sync(open_base())
    hidden = set(re.findall(r"hidden[a-z ]*[a-z]", "\n".join(EXPORTS[kind].values()))) - {"hidden purpose"}
    assert [text for text in hidden if text not in indexed()] == []
    monkeypatch.setenv("ISTOK_PRIVATE_CHATS", "false")
    close_bases()
    sync(open_base())
    assert sorted(indexed().split("\n")) == sorted(before.split("\n"))


def test_a_slack_channels_days_are_one_document_with_names_and_threads(write_files):
    folder = write_files(SLACK)
    ingest(open_base(), [str(folder)])
    (hit,) = (hit for hit in hits() if hit.chunk.kind == "chat")
    assert hit.chunk.text == "2024-01-10 12:00 Ann: public question @bob\n2024-01-11 12:00 Ann: public reply"
    assert hit.uri_at() == f"{file_uri(folder)}/релизы-маи\u0306#message_{NOON}.1"
    again = sync(open_base())
    assert (again.added, again.updated, again.removed) == (0, 0, 0)


def test_an_export_on_a_disk_that_is_not_mounted_stays(write_files):
    folder = write_files({path: text for path, text in SLACK.items() if path.endswith(".json")})
    ingest(open_base(), [str(folder)])
    folder.rename(folder.with_name("away"))
    folder.mkdir()
    assert sync(open_base()).failed == 1 and "public question" in indexed()


def test_a_channel_that_becomes_private_leaves_though_its_files_are_the_same(write_files):
    ingest(open_base(), [str(write_files(SLACK))])
    write_files({"channels.json": "[]"})
    sync(open_base())
    assert indexed() == "public notes"


def test_a_direct_chat_that_is_left_alone_is_no_export_of_one_chat(write_files):
    folder = write_files(SLACK)
    ingest(open_base(), [str(folder)])
    for name in ("hr", "unlisted", "релизы-маи\u0306"):
        shutil.rmtree(folder / name)
    sync(open_base())
    assert "hidden" not in indexed()


@pytest.mark.parametrize(
    ("files", "damaged"),
    [(SLACK, "channels.json"), (TELEGRAM, "result.json"), (TELEGRAM_PAGES, "lists/chats.html")],
    ids=["slack", "telegram", "pages"],
)
def test_a_damaged_list_gives_nothing_away(files, damaged, write_files):
    report = ingest(open_base(), [str(write_files(files | {damaged: files[damaged][:20]}))])
    assert "hidden" not in indexed()
    assert report.warnings or "channels.json is damaged" in report.problems[0].reason


def test_an_account_with_something_after_its_json_is_not_read_as_plain_text(write_files):
    report = ingest(open_base(), [str(write_files({"result.json": TELEGRAM["result.json"] + "}"}))])
    assert (indexed(), report.failed) == ("", 1)


def test_a_mattermost_channel_whose_line_is_damaged_is_left_out(write_files):
    export = MATTERMOST["import.jsonl"].replace('"P"}}', '"P')
    assert ingest(open_base(), [str(write_files({"import.jsonl": export}))]).warnings
    assert "hidden" not in indexed()


def test_direct_chats_that_were_copied_without_the_lists_are_left_out(write_files):
    day = SLACK["D1/2024-01-10.json"]
    report = ingest(
        open_base(), [str(write_files({"D024BE91L/2024-01-10.json": day, "hr/2024-01-10.json": day}))]
    )
    assert (indexed(), len(report.warnings)) == ("", 1)


EVERY_KIND = {f"docs/{kind}/{path}": text for kind, files in EXPORTS.items() for path, text in files.items()}


def assert_public_alone(source):
    report = ingest(open_base(), [source])
    public = set(re.findall(r"public[a-z ]*[a-z]", "\n".join(EVERY_KIND.values())))
    assert [text for text in public if text not in indexed()] == []
    assert "hidden" not in indexed() and not report.problems
    again = sync(open_base())
    assert (again.added, again.updated, again.removed, again.warnings) == (0, 0, 0, [])


def test_exports_in_a_gitlab_project(gitlab):
    gitlab.push("pay/a", EVERY_KIND)
    assert_public_alone("gitlab://pay")


def test_exports_in_nextcloud(write_files, monkeypatch):
    with NextcloudServer(write_files(EVERY_KIND)).running() as server:
        for name, value in {"URL": server.url, "USER": LOGIN, "PASSWORD": PASSWORD}.items():
            monkeypatch.setenv(f"NEXTCLOUD_{name}", value)
        assert_public_alone("nextcloud://")


def test_files_that_are_only_named_like_an_exports_are_read(write_files):
    files = {
        "users.json": json.dumps([{"login": "first"}]),
        "channels.json": json.dumps({"sms": "second"}),
        "rates/2024-01-10.json": json.dumps([{"ts": NOON, "usd": "third"}]),
        "train.jsonl": json.dumps({"prompt": "fourth"}),
        "data/readme.md": "fifth",
        "chats/chat_1/design.md": "sixth",
    }
    report = ingest(open_base(), [str(write_files(files))])
    assert (report.added, report.warnings) == (len(files), [])
