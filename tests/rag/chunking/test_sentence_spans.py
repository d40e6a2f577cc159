import pytest
from hypothesis import given
from hypothesis import strategies as st

from istok.rag.text.sentences import sentence_spans


@pytest.mark.parametrize(
    "expected",
    [
        ["Сервер упал.", "Почему?", "Кончилось место!"],
        ["Автор — А. С. Пушкин.", "Он жил в г. Москве на ул. Арбат."],
        ["См. Приложение, т. е. Раздел 2.", "Там логи, метрики и т. д.", "Потом отчёт."],
        ["Это стоит 5 тыс. руб.", "Оплата в конце месяца."],
        ["Use a client, e.g. Postman.", "Version 1.2.3 of api.py works."],
        [r"Use a client, e\.g\. Postman\.", r"It works\."],
        ["Он сказал: «Готово.»", "**Все ушли.**", "Конец."],
        ["It was founded in 1990.[1]", "It grew. [2]", "It closed."],
        ["The answer is no.", "See No. 5 instead."],
        ["Open it in VS.", "Then build."],
    ],
)
def test_a_line_splits_at_sentence_ends_only(expected):
    text = " ".join(expected)
    assert [text[start:end] for start, end in sentence_spans(text)] == expected


def test_items_and_headings_stand_alone_but_a_wrapped_sentence_is_one():
    expected = [
        "# Setup",
        "1. Install it",
        "2. Run it",
        "The service reads its settings from\nthe environment.",
    ]
    text = "\n".join([*expected, "host: db", "port: 5432"])
    assert [text[start:end] for start, end in sentence_spans(text)] == [*expected, "host: db", "port: 5432"]


@given(st.text("аБ aB1.!?…»[]\n-"))
def test_spans_cover_all_the_text_in_order(text):
    pieces = [text[start:end] for start, end in sentence_spans(text)]
    assert all(piece and piece == piece.strip() for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())
