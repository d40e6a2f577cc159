import pytest

from istok.rag.answers.citations import refusal
from istok.rag.text.language import language_of


@pytest.mark.parametrize(
    ("question", "language"),
    [
        ("Какой секретный код?", "ru"),
        ("Что делает get_invoice в billing/api.py при HTTP 404 Not Found?", "ru"),
        ("kubectl rollout restart deployment зависает", "ru"),
        ("почему Connection to the server was refused?", "ru"),
        ("Что значит «the file is not in the index»?", "ru"),
        ("What does «счёт на оплату» mean?", "en"),
        ("Who is Иванов?", "en"),
        ("Explain отпуск", "en"),
        ("ERR_4017", "en"),
        ("???", "en"),
    ],
)
def test_the_language_is_that_of_the_grammar(question, language):
    assert language_of(question) == language


def test_the_refusal_adds_english_for_other_languages():
    assert refusal("Какая погода?", mode="rag").answer == "Я не знаю: данные не найдены."
    assert refusal("Quel temps fait-il ?", mode="rag").answer.startswith(
        "Я не знаю: данные не найдены. I don't"
    )
