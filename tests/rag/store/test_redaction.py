import json

import pytest

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest, sync
from istok.rag.store.access.callers import Caller
from istok.rag.store.browsing import read_passage
from istok.rag.store.chats.sessions import ERASED, Chats, Feedback, NotFoundError
from istok.rag.store.tables import metadata
from tests.support.chat_exports import SLACK, TELEGRAM, TELEGRAM_PAGES
from tests.support.gitlab_server import TOKEN, GitLabServer
from tests.support.indexed import files_holding, indexed_hits, uris_with
from tests.support.office_files import zipped
from tests.support.released import FIRST_RELEASE, LAST_RELEASE, run_released, run_released_python

pytestmark = [pytest.mark.team, pytest.mark.usefixtures("setup", "no_encoders")]

USER = Caller("user1")
PASSWORD = "Vq7_zr#2Lm9x"
# Every release can run this: it quotes each chunk in a chat of its own.
QUOTE_ALL = """
import json, sys
import sqlalchemy as sa
from istok.rag.base import open_base
from istok.rag.store.chats import Chats
from istok.rag.store.tables import chunks, documents
from istok.rag.store.tokens import Caller
from istok.rag.values import Answer, Citation, Removed

def quote_all():
    base = open_base()
    with base.database.reading() as connection:
        rows = connection.execute(sa.select(chunks, documents.c.uri).join(documents)).all()
    chats, quoted = Chats(base.database, Caller("user1")), {}
    for row in rows:
        cited = Citation(n=1, uri=row.uri, source="a", chunk_id=str(row.id), quote=row.text)
        text, removed = row.text.replace("_", "\\\\_"), [Removed(text=row.text, reason="uncited")]
        quoted[row.text] = chats.create().id
        answer = Answer(mode="rag", answer=text, found=True, citations=[cited], removed=removed)
        chats.record(quoted[row.text], "What is there?", answer, list)
    return quoted
"""


def quote_all(source, release=None, *, issues=False):
    """Ingests the source. Gives each chat's id by the text that it quotes."""
    if release:
        run_released("ingest", source, *["--issues"] * issues, release=release)
        return json.loads(run_released_python(f"{QUOTE_ALL}print(json.dumps(quote_all()))", release=release))
    ingest(open_base(), [str(source)], features={"issues": True} if issues else None)
    moved = QUOTE_ALL.replace("store.chats", "store.chats.sessions").replace(
        "store.tokens", "store.access.callers"
    )
    exec(moved, names := {})
    return names["quote_all"]()


def answer_with(quoted, words):
    chat = next(chat for text, chat in quoted.items() if words in text)
    return Chats(open_base().database, USER).read(chat)[1][1]


def everything_stored():
    with open_base().database.reading() as connection:
        return repr([connection.execute(table.select()).all() for table in metadata.tables.values()])


def changed(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    close_bases()


@pytest.mark.parametrize("release", [FIRST_RELEASE, LAST_RELEASE])
def test_private_chats_that_a_release_indexed_leave_its_answers(release, write_files, tmp_path):
    exports = {"slack": SLACK, "json": TELEGRAM, "html": TELEGRAM_PAGES}
    files = {f"{name}/{path}": text for name, export in exports.items() for path, text in export.items()}
    quoted = quote_all(write_files(files | {"html.zip": zipped(TELEGRAM_PAGES)}), release)
    assert answer_with(quoted, "hidden salary").citations

    report = sync(open_base())

    for name in (*exports, "html.zip"):
        assert any(f"{name} are left out" in warning for warning in report.warnings)
    assert "hidden" not in everything_stored().replace("'hidden'", "")
    assert files_holding(tmp_path / "home", "hidden talk") == []
    assert answer_with(quoted, "hidden salary").content == ERASED
    for kept in ("public question", "public talk", "public notes", "public first page"):
        assert kept in answer_with(quoted, kept).citations[0].quote


def test_a_renamed_group_keeps_its_evidence_and_a_chat_that_became_private_does_not(write_files):
    def export(*kinds):
        said = [
            [{"id": n, "date": "2024-01-10T12:00:00", "from": "Ann", "text": f"talk {n}"}] for n in range(3)
        ]
        chats = [{"name": name, "type": kind, "messages": said.pop(0)} for name, kind in kinds]
        return {"result.json": json.dumps({"chats": {"list": chats}})}

    quoted = quote_all(write_files(export(("A", "private_group"), ("B", "private_group"))))
    write_files(export(("Renamed", "private_group"), ("B", "personal_chat")))
    sync(open_base())
    assert answer_with(quoted, "talk 0").citations[0].outdated
    assert answer_with(quoted, "talk 1").content == ERASED


@pytest.mark.parametrize("release", [FIRST_RELEASE, LAST_RELEASE])
def test_a_password_that_is_now_masked_leaves_old_answers(release, write_files, monkeypatch, tmp_path):
    files = {
        "kept.yaml": f'host: db1\npassword: "{PASSWORD}"',
        "edited.yaml": 'host: db2\npassword: "Hn4!kd8Rw2pz"',
        "deleted.yaml": 'host: db3\npassword: "Tb6$yu3Qe7mc"',
    }
    changed(monkeypatch, "ISTOK_MASK_SECRETS", "false")
    folder = write_files(files)
    quoted = quote_all(folder, release)
    before = answer_with(quoted, "db1")
    Chats(open_base().database, USER).rate(before.id, Feedback(helpful=False, comment=f"{PASSWORD} fails"))
    write_files({"edited.yaml": "host: db4"})
    (folder / "deleted.yaml").unlink()
    changed(monkeypatch, "ISTOK_MASK_SECRETS", "true")

    sync(open_base())

    for piece in ("2Lm9x", "kd8Rw2pz", "yu3Qe7mc"):
        assert piece.lower() not in everything_stored().lower()
        assert files_holding(tmp_path / "home", piece) == []
    for host in ("db1", "db2", "db3"):
        answer = answer_with(quoted, host)
        assert answer.content == answer.citations[0].quote == f'host: {host}\npassword: "***"'
    assert (
        "***" in read_passage(open_base().database, USER, before.citations[0].chunk_id, 0).model_dump_json()
    )


def test_a_password_that_touches_its_option_leaves_too(write_files, monkeypatch):
    changed(monkeypatch, "ISTOK_MASK_SECRETS", "false")
    quoted = quote_all(write_files({"a.sh": "mysql -u root -pKx81mQz7Lw app"}))
    changed(monkeypatch, "ISTOK_MASK_SECRETS", "true")
    sync(open_base())
    assert answer_with(quoted, "mysql").content == "mysql -u root -p*** app"


def test_an_edit_does_not_mask_a_word_that_is_also_the_password(write_files):
    compose = "image: postgres:{}\nPOSTGRES_PASSWORD: postgres"
    quoted = quote_all(write_files({"a.yaml": compose.format(15)}))
    write_files({"a.yaml": compose.format(16)})
    sync(open_base())
    assert answer_with(quoted, "postgres:15").content.startswith("image: postgres:15")


@pytest.fixture
def tracker(tmp_path, monkeypatch):
    with GitLabServer(tmp_path / "server").running() as server:
        monkeypatch.setenv("GITLAB_URL", server.url)
        changed(monkeypatch, "GITLAB_TOKEN", TOKEN)
        server.add("pay/a", None, empty_repo=True)
        yield server.tracker("pay/a")


def test_an_issue_that_became_confidential_leaves_and_a_deleted_one_stays(tracker):
    first, second = tracker.open("issues", "Breach"), tracker.open("issues", "Duplicate")
    quoted = quote_all("gitlab://pay/a", issues=True)
    chunk_id = answer_with(quoted, "Breach").citations[0].chunk_id
    tracker.edit(first, confidential=True)
    del tracker.issues[second["iid"]]

    assert sync(open_base()).removed == 2

    assert "breach" not in everything_stored().lower()
    assert answer_with(quoted, "Duplicate").citations[0].outdated
    with pytest.raises(NotFoundError):
        read_passage(open_base().database, USER, chunk_id, 0)


def test_an_issue_that_the_last_release_removed_is_withheld_until_it_is_back(tracker):
    first, _ = tracker.open("issues", "Breach"), tracker.open("issues", "Open")
    quoted = quote_all("gitlab://pay/a", LAST_RELEASE, issues=True)
    tracker.edit(first, confidential=True)
    run_released("sync", release=LAST_RELEASE)
    before = answer_with(quoted, "Breach")

    ingest(open_base(), ["gitlab://pay/a"])

    assert "breach" not in answer_with(quoted, "Breach").model_dump_json().lower()
    with pytest.raises(NotFoundError):
        read_passage(open_base().database, USER, before.citations[0].chunk_id, 0)
    assert answer_with(quoted, "Open").citations
    tracker.edit(first, confidential=False)
    ingest(open_base(), ["gitlab://pay/a"])
    assert answer_with(quoted, "Breach") == before


def indexed(words):
    return [hit for hit in indexed_hits() if words in hit.chunk.text]


@pytest.mark.parametrize("trouble", ["too big", "out of reach"])
def test_files_that_cannot_be_read_again_keep_no_password_or_private_chat(
    trouble, write_files, monkeypatch, tmp_path
):
    files = {
        "db.yaml": f'host: db1\npassword: "{PASSWORD}"',
        "lunch.txt": "Lunch is at noon.",
        "html.zip": zipped(TELEGRAM_PAGES),
    }
    changed(monkeypatch, "ISTOK_MASK_SECRETS", "false")
    quoted = quote_all(folder := write_files(files), LAST_RELEASE)
    changed(monkeypatch, "ISTOK_MASK_SECRETS", "true")
    assert indexed("hidden") and uris_with("2Lm9x")
    if trouble == "too big":
        changed(monkeypatch, "ISTOK_MAX_FILE_MB", "0.00001")
    else:
        folder.rename(tmp_path / "away")

    report = sync(open_base())

    assert {hit.chunk.text for hit in indexed_hits()} == {'host: db1\npassword: "***"', "Lunch is at noon."}
    assert uris_with("db1") and not uris_with("2Lm9x") and files_holding(tmp_path / "home", "2Lm9x") == []
    assert answer_with(quoted, "db1").content == 'host: db1\npassword: "***"'
    assert [one.uri.rpartition("/")[2] for one in report.problems if "out of search" in one.reason] == [
        "html.zip"
    ]
    assert answer_with(quoted, "public first page").withheld and answer_with(quoted, "hidden").withheld
    assert sync(open_base()).with_secrets == []

    changed(monkeypatch, "ISTOK_MAX_FILE_MB", "1")
    write_files(files)
    assert sync(open_base()).failed == 0
    assert indexed("public first page") and not indexed("hidden")
    assert answer_with(quoted, "public first page").citations
    assert not answer_with(quoted, "hidden").citations
