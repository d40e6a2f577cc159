import pytest

from istok.rag.base import open_base
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.understanding.message import understand
from tests.support.asking import ask, chat, first_source

FILES = {
    "mailer.md": "Сервис mailer рассылает письма клиентам. Он слушает порт 7001.",
    "indexer.md": "Сервис indexer строит поисковый индекс. Он слушает порт 7002.",
    "lunch.md": "Столовая открыта с 12 до 15 часов.",
    "backups.md": "Backups are kept for 35 days.\n\nBackups are stored in the bucket `cold-copies`.",
    "reports.md": "Reports are stored on the shared drive.",
}


@pytest.fixture(autouse=True)
def base(base_of):
    base_of(FILES)


def test_a_follow_up_takes_its_subject_from_the_chat():
    expected = {
        ("Что делает mailer?", "…", "а на каком порту он работает?"): "7001",
        ("Что делает indexer?", "…", "а на каком порту он работает?"): "7002",
        ("Что делает indexer?", "…", "а порт?"): "7002",
        ("Что делает mailer?", "…", "А кто его писал?", "…", "Какой у него порт?"): "7001",
        ("Какой порт слушает mailer?", "…", "а indexer?"): "7002",
        ("Какой порт слушает mailer?", "…", "а indexer?", "…", "Что он строит?"): "поисковый индекс",
        ("Кто рассылает письма?", "**Резюме**\n\nСервис mailer [1].", "Какой у него порт?"): "7001",
        ("How long are backups kept?", "35 days [1].", "Where are they stored?"): "cold-copies",
        ("Какой порт слушает indexer?", "…", "подробнее"): "7002",
    }
    answers = {turns: ask(turns[-1], history=chat(*turns[:-1])).answer for turns in expected}
    assert {turns: text for turns, text in answers.items() if expected[turns] not in text} == {}


def test_the_history_is_no_evidence_and_does_not_hold_back_a_new_topic():
    history = chat("Что делает mailer?", "…")
    assert first_source("А когда открыта столовая?", history=history) == "lunch.md"
    assert first_source("а сколько он стоит?", history=history) is None
    message = understand(open_base(), "А какая погода на Марсе?", history=history)
    assert gather_evidence(open_base(), message.query).hits == ()


def test_a_numbered_name_takes_the_place_of_the_one_asked_about_before():
    history = chat("Where is db11?", "In rack 51.", "thanks", "Any time.")
    assert understand(open_base(), "and db12?", history=history).read_as == "Where is db12?"
