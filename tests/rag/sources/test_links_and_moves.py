import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

from istok.rag import uris
from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.store.access.callers import Tokens
from istok.rag.store.access.scopes import scope_condition
from istok.rag.store.chats.sessions import Chats
from istok.rag.store.tables import documents
from istok.rag.values import Answer, Citation, Scope
from tests.support.indexed import counts, files_holding, indexed_hits, indexed_texts
from tests.support.released import run_released


def link(name, target):
    Path(name).unlink(missing_ok=True)
    Path(name).symlink_to(target)


def texts():
    """What is in search. Also checks that each uri leads to a file with that text."""
    found = {hit.document.uri: hit.chunk.text for hit in indexed_hits()}
    assert {uri: uris.local_path(uri).read_text() for uri in found} == found
    return sorted(found.values())


def reached(base, *sources, token=None):
    allowed = token and Tokens(base.database).caller(token).allowed
    with base.database.reading() as connection:
        scope = scope_condition(connection, Scope(sources=sources, allowed=allowed))
        return sorted(connection.scalars(sa.select(documents.c.path).where(documents.c.current, scope)))


@pytest.mark.team
def test_a_switched_link_is_followed_with_tokens_chats_and_forgotten_parts(base, write_files, tmp_path):
    for version in ("v1", "v2", "v3"):
        write_files({"pub/a.md": f"port {version}", "b.md": "same", "hr/c.md": f"pay {version}"}, version)
    link("current", "v1")
    ingest(base, ["current"])
    forget(base, "current/hr")
    tokens = Tokens(base.database)
    token = tokens.create("user1", ["current/pub"])
    hit = next(hit for hit in indexed_hits() if "port" in hit.chunk.text)
    citation = Citation(n=1, uri=hit.uri_at(), source="a.md", chunk_id=hit.chunk_id, quote=hit.chunk.text)
    chats = Chats(base.database, tokens.caller(token))
    chat = chats.create().id
    chats.record(chat, "Port?", Answer(mode="rag", answer="[1]", found=True, citations=[citation]), list)

    for version in ("v2", "v3"):
        link("current", version)
        assert reached(base, str(tmp_path / "current/pub")) == ["pub/a.md"]
        assert counts(sync(base)) == {"updated": 1, "unchanged": 1}
        assert texts() == [f"port {version}", "same"]
        for one in (token, tokens.create("user2", ["current/pub"])):
            assert reached(base, token=one) == ["pub/a.md"]
        assert counts(ingest(base, ["current"])) == {"unchanged": 2} and len(status(base).sources) == 1

    assert "port v1" in str(Chats(base.database, tokens.caller(token)).read(chat))
    assert forget(base, "current/pub/a.md", purge=True).cited_chunks == 1


def test_a_dangling_link_is_reported_and_a_removed_one_is_let_go(base, write_files):
    write_files({"a.md": "one"}, "v1")
    link("current", "v1")
    ingest(base, ["current"])
    link("current", "unmounted")
    assert counts(sync(base)) == {"failed": 1}
    link("current", "v1")
    assert counts(sync(base)) == {"unchanged": 1}
    Path("current").unlink()
    assert counts(sync(base)) == {"unchanged": 1} and texts() == ["one"]


def test_two_links_may_meet_and_part(base, write_files):
    for name, version in (("stable", "v1"), ("latest", "v2"), ("next", "v3")):
        write_files({"a.md": version}, version)
        link(name, version)
    ingest(base, ["stable", "latest"])
    link("stable", "v2")
    sync(base)
    assert texts() == ["v2", "v2"]
    link("latest", "v3")
    sync(base)
    assert texts() == ["v2", "v3"]


@pytest.mark.parametrize("released", [False, True])
def test_a_folder_that_moved_behind_a_link_keeps_its_uris(no_encoders, write_files, tmp_path, released):
    folder = write_files({"a.md": "one", "b.md": "zqxjkvbw", "hr/c.md": "three"})
    root = uris.file_uri(folder)
    if released:
        run_released("ingest", folder)
    else:
        ingest(open_base(), ["kb"])
    base = open_base()
    forget(base, "kb/hr")
    folder.rename(tmp_path / "new")
    link("kb", "new")

    assert reached(base, str(tmp_path / "new")) == ["a.md", "b.md"]
    assert forget(base, "kb/b.md", purge=True).removed == 1
    assert files_holding(tmp_path / "home", "zqxjkvbw") == []
    for name in ("kb", "new"):
        assert ingest(base, [name]).added == 0
    assert indexed_texts(root) == {"a.md": "one"}
    assert ingest(base, ["kb/hr"]).added == 1
    assert counts(sync(base)) == {"unchanged": 2} and [one.uri for one in status(base).sources] == [root]

    Path("kb").unlink()
    assert counts(sync(base)) == {"unchanged": 2} and texts() == ["one", "three"]


@pytest.mark.team
@pytest.mark.parametrize("first", [None, "kb/hr"])
def test_purged_content_stays_out_under_any_name_until_it_is_asked_for(base, write_files, first):
    folder = write_files({"a.md": "one", "hr/pay.md": "salaries"})
    ingest(base, ["kb"])
    if first:
        forget(base, first)
    forget(base, first or "kb/hr/pay.md", purge=True)
    (folder / "hr").rename(folder / "people")

    for report in (sync(base), sync(base), ingest(base, ["kb"])):
        assert report.skipped_by_reason == {"purged": 1} and texts() == ["one"]

    ingest(base, ["kb/people/pay.md"])
    sync(base)
    assert texts() == ["one", "salaries"]


def test_a_purge_outlives_the_name_of_its_source_but_not_a_new_ingest_of_it(base, write_files, tmp_path):
    folder = write_files({"a.md": "one", "pay.md": "salaries"})
    ingest(base, ["kb"])
    forget(base, "kb/pay.md", purge=True)
    shutil.copytree(folder, tmp_path / "kb2")
    ingest(base, ["kb2"])
    forget(base, "kb")
    sync(base)
    assert texts() == ["one"]
    ingest(base, ["kb"])
    assert texts() == ["one", "one", "salaries"]


def test_a_purge_names_copies_and_a_plain_forget_keeps_no_content_out(base, write_files):
    folder = write_files({"a.md": "one", "copy.md": "one", "draft.md": "two"})
    ingest(base, ["kb"])
    assert uris.file_uri(folder / "copy.md") in forget(base, "kb/a.md", purge=True).warnings[0]
    forget(base, "kb/draft.md")
    (folder / "draft.md").rename(folder / "final.md")
    assert counts(sync(base)) == {"added": 1, "unchanged": 1}
