from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from istok.config.errors import UsageError
from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.store import tables as stored
from istok.rag.store.access.callers import Caller
from istok.rag.store.browsing import read_passage
from istok.rag.store.chats.redaction import erase_evidence
from istok.rag.store.chats.sessions import ERASED, Chats, NotFoundError
from istok.rag.store.tables import chunks, documents
from istok.rag.uris import file_uri
from istok.rag.values import Answer, Citation, Removed
from tests.support.service import ingested, wait_until

pytestmark = pytest.mark.team


@pytest.fixture
def kb(setup, no_encoders, write_files):
    return ingested(write_files({"secret.txt": "Кличка кота: hunter2", "public.txt": "Обед в полдень"}))


@pytest.fixture
def chats(kb):
    return Chats(open_base().database, Caller("user1"))


def rows(query):
    with open_base().database.reading() as connection:
        return connection.execute(query).all()


def quoting(*names, removed=()):
    found = {
        row.path: row for row in rows(sa.select(chunks, documents.c.uri, documents.c.path).join(documents))
    }
    citations = [
        Citation(
            n=n, uri=f"{row.uri}#L1", source=row.path, chunk_id=str(row.id), lines=(1, 1), quote=row.text
        )
        for n, row in enumerate(map(found.get, names), 1)
    ]
    text = " ".join(citation.quote for citation in citations)
    return Answer(mode="rag", answer=text, found=True, citations=citations, removed=list(removed))


def purge(answer):
    ids = [int(citation.chunk_id) for citation in answer.citations]
    with open_base().database.writing() as connection:
        erased = erase_evidence(connection, ids)
        connection.execute(chunks.delete().where(chunks.c.id.in_(ids)))
    return erased


def everything_stored():
    tables = (stored.messages, stored.message_citations, stored.session_memory, chunks)
    return repr([rows(table.select()) for table in tables])


def test_a_purge_erases_the_text_wherever_a_chat_holds_it(chats, kb):
    chat, other = chats.create().id, chats.create().id
    chats.record(chat, "Пароль?", quoting("secret.txt", "public.txt"), list)
    chats.record(
        other, "Обед?", quoting("public.txt", removed=[Removed(text="hunter2", reason="uncited")]), list
    )

    forget(open_base(), str(kb / "secret.txt"), purge=True)

    assert "hunter2" not in everything_stored()
    question, answer = chats.read(chat)[1]
    assert (question.content, answer.content, answer.erased, answer.citations) == (
        "Пароль?",
        ERASED,
        True,
        [],
    )
    assert chats.read(other)[1][1].citations[0].quote == "Обед в полдень"


@pytest.mark.parametrize(("limit", "stays"), [("public.txt", True), ("secret.txt", False), (".", False)])
def test_removed_text_outlives_a_purge_only_where_the_source_was_out_of_reach(kb, limit, stays):
    chats = Chats(open_base().database, Caller("user2", (file_uri(kb / limit),)))
    chat, removed = chats.create().id, [Removed(text="Обед в час", reason="unsupported")]
    chats.record(chat, "Обед?", quoting(removed=removed), list)
    forget(open_base(), str(kb / "secret.txt"), purge=True)
    assert chats.read(chat)[1][1].removed == (removed if stays else [])


def test_a_purge_after_a_plain_forget_still_erases_removed_text(chats, kb):
    uncited = Removed(text="hunter2", reason="uncited")
    chats.record(chats.create().id, "Обед?", quoting("public.txt", removed=[uncited]), list)
    (kb / "secret.txt").unlink()
    ingested(kb)
    with pytest.raises(UsageError, match="have been erased"):
        forget(open_base(), str(kb / "secret.txt"), purge=True)
    assert "hunter2" not in everything_stored()


def test_an_answer_under_way_cannot_bring_purged_text_back(chats):
    answer = quoting("secret.txt")
    purge(answer)
    assert chats.record(chats.create().id, "Пароль?", answer, list).erased
    assert "hunter2" not in everything_stored()


def refusing(*names):
    return Answer(mode="rag", answer="Не знаю", found=False, related=quoting(*names).citations)


def test_a_refusal_keeps_its_near_misses_until_they_are_purged(chats, kb):
    chat, refusal = chats.create().id, refusing("secret.txt", "public.txt")
    chats.record(chat, "Логин?", refusal, list)
    (kb / "secret.txt").write_text("Пароля нет")
    ingested(kb)
    stored = chats.read(chat)[1][1]
    assert stored.citations == []
    assert [(place.quote, place.outdated) for place in stored.related] == [
        ("Кличка кота: hunter2", True),
        ("Обед в полдень", False),
    ]

    forget(open_base(), str(kb / "secret.txt"), purge=True)
    # This refusal was under way during the purge.
    chats.record(chat, "Логин?", refusal, list)

    assert "hunter2" not in everything_stored()
    for stored in chats.read(chat)[1][1::2]:
        assert (stored.content, [place.source for place in stored.related]) == ("Не знаю", ["public.txt"])


def test_a_purge_erases_help_that_may_name_the_source(chats, kb):
    chat = chats.create().id
    for kind, text in (("greeting", "Привет"), ("help", "В базе есть secret.txt")):
        chats.record(chat, kind, Answer(mode="rag", answer=text, found=False, pleasantry=kind), list)
    forget(open_base(), str(kb / "secret.txt"), purge=True)
    assert [message.content for message in chats.read(chat)[1][1::2]] == ["Привет", ERASED]


def test_near_misses_are_closed_to_a_narrower_token(chats, kb):
    chat, refusal = chats.create().id, refusing("secret.txt")
    chats.record(chat, "Логин?", refusal, list)
    narrow = Caller("user1", (file_uri(kb / "public.txt"),))
    with pytest.raises(NotFoundError):
        Chats(open_base().database, narrow).read(chat)
    with pytest.raises(NotFoundError):
        read_passage(open_base().database, narrow, refusal.related[0].chunk_id, 1)


def test_retired_text_goes_with_the_last_chat_that_cites_it(chats, kb):
    first, second = chats.create().id, chats.create().id
    for chat in (first, second):
        chats.record(chat, "Пароль?", quoting("secret.txt", "public.txt"), list)
    (kb / "secret.txt").unlink()
    ingested(kb)

    chats.delete(first)
    assert [citation.outdated for citation in chats.read(second)[1][1].citations] == [True, False]
    chats.delete(second)
    assert "hunter2" not in everything_stored()
    assert rows(sa.select(documents.c.path)) == [("public.txt",)]


def test_a_failure_while_storing_leaves_no_half_of_an_exchange(chats):
    def broken(_turns):
        raise RuntimeError

    chat = chats.create().id
    with pytest.raises(RuntimeError):
        chats.record(chat, "Пароль?", quoting("secret.txt"), broken)
    assert chats.read(chat)[1] == [] and rows(stored.message_citations.select()) == []


def test_a_chat_gives_way_to_an_ingest_that_locks_in_the_other_order(chats, setup):
    if setup == "embedded":
        pytest.skip("SQLite has one writer at a time")
    chat, answer = chats.create().id, quoting("secret.txt", "public.txt")
    low, high = sorted(int(citation.chunk_id) for citation in answer.citations)
    with ThreadPoolExecutor(1) as pool, open_base().database.writing() as ingest:
        ingest.execute(chunks.delete().where(chunks.c.id == high))
        storing = pool.submit(chats.record, chat, "Всё?", answer, list)
        wait_until(lambda: rows(sa.text("SELECT 1 FROM pg_locks WHERE NOT granted")))
        ingest.execute(chunks.delete().where(chunks.c.id == low))
    assert not storing.result().erased
    assert [citation.outdated for citation in chats.read(chat)[1][1].citations] == [True, True]
