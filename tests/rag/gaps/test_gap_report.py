from datetime import UTC, datetime, timedelta

import pytest

from istok.rag.base import open_base
from istok.rag.gaps import report as reporting
from istok.rag.store.access.callers import Caller
from istok.rag.store.chats.sessions import Chats, Feedback
from istok.rag.store.tables import messages
from tests.support.gaps import chat_of, report, wordings

TIMEOUT = "Какой таймаут у billing?"


def rate_badly(message_id, comment=None):
    Chats(open_base().database, Caller("user1")).rate(message_id, Feedback(helpful=False, comment=comment))


def test_meaning_joins_languages_and_keeps_services_apart(monkeypatch):
    chat_of("Привет! Как оформить отпуск?", "Which port does billing use?")
    chat_of("How do I take a vacation?", "Which port does notifier use?", "добрый вечер", user="user2")
    chat_of("How do I take a vacation?")
    found = report()

    assert wordings(found) == [
        ["How do I take a vacation?", "Привет! Как оформить отпуск?"],
        ["Which port does billing use?"],
        ["Which port does notifier use?"],
    ]
    assert (found.grouped_by, found.gaps[0].count, found.gaps[0].users) == ("meaning", 3, 2)
    # The stored vectors give the same groups, and are of no use to another embedder.
    assert report() == found
    monkeypatch.setenv("ISTOK_EMBEDDER", "none")
    assert report().grouped_by == "terms"
    assert ["How do I take a vacation?"] in wordings(report())


@pytest.mark.parametrize("embedder", [None, "none"])
def test_questions_that_share_only_a_frame_stay_apart(embedder, monkeypatch):
    if embedder:
        monkeypatch.setenv("ISTOK_EMBEDDER", embedder)
    for question in (
        "Who calls users?",
        "Who is on call?",
        "Когда выплачивают зарплату?",
        "Когда выплачивают премию?",
    ):
        chat_of(question)
    assert len(report().gaps) == 4


def test_a_loanword_is_read_again_once_someone_has_asked_in_english():
    chat_of("Сколько хранятся логи?")
    assert len(report().gaps) == 1
    chat_of("How long are logs kept?")
    assert wordings(report()) == [["How long are logs kept?", "Сколько хранятся логи?"]]


def test_terms_join_endings_and_spellings(no_encoders):
    for question in ("Как создать топик в Kafka?", "создать топики в кафке", "Где парковка?", "???"):
        chat_of(question)
    assert wordings(report())[0] == ["Как создать топик в Kafka?", "создать топики в кафке"]
    assert [gap.count for gap in report().gaps] == [2, 1, 1]


def test_a_follow_up_alone_brings_its_earlier_questions(no_encoders):
    earlier = ["Сколько дней хранятся логи?", TIMEOUT, "а где он задаётся?"]
    chat_of(*earlier, "спасибо", "а в проде?", answered=earlier)
    chat_of("Сколько реплик у orders?", "а в проде?", answered=["Сколько реплик у orders?"])
    chat_of(TIMEOUT, "Как оформить командировку?", answered=[TIMEOUT])

    assert sorted(wordings(report())) == [
        ["Как оформить командировку?"],
        [f"{TIMEOUT} → а где он задаётся? → а в проде?"],
        ["Сколько реплик у orders? → а в проде?"],
    ]


def test_the_period_counts_from_the_refusal_or_the_rating(no_encoders):
    _, [_, answered] = chat_of("Где парковка?", TIMEOUT, answered=[TIMEOUT])
    with open_base().database.writing() as connection:
        connection.execute(messages.update().values(created_at=datetime.now(UTC) - timedelta(days=40)))
    rate_badly(answered)

    assert wordings(report()) == [[TIMEOUT]]
    assert len(report(days=50).gaps) == 2


def test_what_is_cut_is_counted(no_encoders, monkeypatch):
    for question in ("Где парковка?", "Кто дежурит?", "Что на обед?", "слово " * 200):
        chat_of(question)
    monkeypatch.setattr(reporting, "MAX_QUESTIONS", 3)
    monkeypatch.setattr(reporting, "_BATCH", 2)
    hurried, finished = report(seconds=0), report(seconds=0)

    assert (len(hurried.gaps), hurried.pending, hurried.left_out) == (2, 1, 1)
    assert (finished.pending, finished.left_out) == (0, 1)
    assert wordings(finished) == [["Кто дежурит?"], ["Что на обед?"], [("слово " * 200)[:500] + "…"]]


@pytest.mark.team
def test_a_chat_that_is_deleted_during_a_report_leaves_no_trace(no_encoders, monkeypatch):
    chat_of("Где парковка?")
    read = reporting.QuestionReader.read

    def read_and_delete(*arguments):
        with open_base().database.writing() as connection:
            connection.execute(messages.delete())
        return read(*arguments)

    monkeypatch.setattr(reporting.QuestionReader, "read", read_and_delete)
    assert len(report().gaps) == 1
    assert report().gaps == []
