import pytest

from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.retrieval.followups import readings_in_chat
from istok.rag.values import Turn

FILES = {
    "mailer.md": "Сервис mailer рассылает письма клиентам. Он слушает порт 7001.",
    "indexer.md": "Сервис indexer строит поисковый индекс. Он слушает порт 7002.",
    "lunch.md": "Столовая открыта с 12 до 15 часов.",
}


def chat(*texts):
    return [Turn("assistant" if at % 2 else "user", text) for at, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("history", "question", "searched"),
    [
        (["Что делает mailer?", "…"], "а на каком порту он работает?", "а на каком порту mailer работает?"),
        (["Что делает mailer?", "…", "А кто его писал?", "…"], "Где его логи?", "Где mailer логи?"),
        (["На каком порту mailer?", "…"], "а indexer?", "а indexer порту?"),
        (["На каком порту mailer?", "…", "а indexer?", "…"], "Что он делает?", "Что indexer делает?"),
        (["Что делает mailer?", "…"], "а порт?", "а порт mailer?"),
        (["Что делает mailer?", "…"], "А на каком порту работает?", "А на каком порту работает mailer?"),
        (["Кто шлёт письма?", "**Резюме**\n\nСервис mailer [1]."], "Где он?", "Где шлет письма mailer?"),
        (["What is the rate limiter?", "…"], "How do I tune it?", "How do I tune rate limiter?"),
    ],
)
def test_a_follow_up_takes_its_subject_from_the_chat(history, question, searched):
    assert readings_in_chat(question, chat(*history))[0].text == searched


@pytest.mark.parametrize(
    "question",
    [
        "Когда открыта столовая?",
        "А когда открыта столовая?",
        "А какая погода на Марсе?",
        "Что такое indexer и где он работает?",
        "Кто дежурит в субботу?",
        "How do I call IT support?",
        "Is it possible to rotate the keys?",
    ],
)
def test_a_question_that_stands_by_itself_is_left_alone(question):
    assert readings_in_chat(question, chat("Что делает mailer?", "Рассылает письма."))[0].text == question


def test_the_history_picks_the_passage_but_is_no_evidence(write_files):
    ingest(open_base(), [str(write_files(FILES))])

    def best(question, about):
        evidence = gather_evidence(open_base(), question, history=chat(f"Что делает {about}?", "…"))
        return evidence.hits[0].document.name if evidence.confident else None

    assert best("а на каком порту он работает?", "mailer") == "mailer.md"
    assert best("а на каком порту он работает?", "indexer") == "indexer.md"
    assert best("А когда открыта столовая?", "mailer") == "lunch.md"
    assert best("А столовая?", "mailer") == "lunch.md"
    assert best("а сколько он стоит?", "mailer") is None
    assert (
        gather_evidence(open_base(), "А какая погода на Марсе?", history=chat("Что делает mailer?")).hits
        == ()
    )
