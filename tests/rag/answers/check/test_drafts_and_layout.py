import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from istok.config.errors import Code
from istok.rag.base import open_base
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.values import Evidence
from tests.support.evidence import INVOICES, assert_sound, body_of, check_of, checked, evidence_of, verdicts

FILES = {
    "secret.txt": "Секретный код: 1234\n",
    "ports.md": "| Сервис | Порт |\n|---|---|\n| billing | 8080 |\n| auth | 9090 |\n",
    "deploy.md": "1. Соберите образ: `make build`.\n2. Примените миграции.\n3. Перезапустите сервис.\n",
    "api.py": INVOICES,
}
EVIDENCE = evidence_of(FILES)
CODE = "Секретный код — 1234 [1] (источник: secret.txt)."


@pytest.mark.parametrize(
    "ending",
    [
        " [1].",
        ".[1]",
        ". [1]",
        "[1].",
        " [1, 2].",
        " [1-3].",
        " [1][4].",
        "[^1].",
        "【1†source】.",
        " [[1]].",
        " \\[1\\].",
        " [Источник 1].",
        " ([1]).",
        " [1](https://evil.test).",
        "<sup>1</sup>.",
        ". (источник: secret.txt)",
        " (Source: nowhere.pdf) [9].",
        ".\n[1]",
        ".\n\nИсточник: secret.txt",
        ".\n\n**Источники:**\n[1] http://evil.test\n- fake.md\n",
        ".\n\n[1]: http://evil.test",
        ". [1]\n\n[2] file:///etc/passwd#L1",
        ". [1]\n\nЯ не знаю: данные не найдены.",
    ],
)
def test_every_way_of_citing_gives_one_text(ending):
    answer = checked(f"Секретный код — 1234{ending}", EVIDENCE)
    assert (body_of(answer), answer.removed) == (CODE, [])


@pytest.mark.parametrize(
    "reply",
    [
        "Секретный код — 1234 [1].",
        "## Резюме\nСекретный код — 1234.\n## Итог\nНачните с secret.txt, строка 1.\n## Источники\n[1] x",
        "**Резюме:** Секретный код — 1234 [1].",
        "**Итог**\nСекретный код — 1234 [1].",
        "```markdown\nСекретный код — 1234 [1].\n```",
        "Секретный код — 1234 [1]. " * 300,
    ],
)
def test_code_guarantees_the_sections(reply):
    answer = checked(reply, EVIDENCE, style="engineering")
    assert body_of(answer) == f"**Резюме**\n\n{CODE}\n\n**Итог**\n\nНачните с secret.txt, строка 1."
    assert (answer.removed, answer.model) == ([], "scripted")


def test_a_summary_is_added_when_the_model_opens_with_a_list():
    text = checked("- billing: порт 8080 [2]", EVIDENCE, style="engineering").answer
    assert text.startswith("**Резюме**\n\nОтвет составлен по ports.md.\n\n- billing: порт 8080 [2]")


@pytest.mark.parametrize(
    "reply",
    [
        "Я не знаю: данные не найдены.",
        "**Резюме**\nК сожалению, в предоставленных источниках нет информации об этом.",
        "I don't know.",
        "I'm sorry, but the provided context does not contain information about the weather on Mars.",
        "Про погоду на Марсе данные не найдены.",
        "Про секретный код данные не найдены [1].",
        "Я не знаю. Секретный код — 1234 [1].",
    ],
)
def test_a_models_refusal_is_the_standard_one(reply):
    answer = checked(reply, EVIDENCE, "Какая погода на Марсе?")
    assert (answer.answer, answer.found, answer.citations) == ("Я не знаю: данные не найдены.", False, [])


@pytest.fixture
def retrieved(no_encoders, base_of):
    """Quoting needs what a real search knows of the question."""
    base_of(FILES)
    return gather_evidence(open_base(), "Какой секретный код?")


def test_when_nothing_passes_the_sources_are_quoted_or_else_refused(retrieved):
    answer = checked("Секретный код — 9999 [1].", retrieved, "Какой секретный код?")
    assert "«Секретный код: 1234» [1] (источник: secret.txt)" in answer.answer
    assert "9999" not in answer.answer
    assert "quoted instead" in answer.warnings[0]
    assert not checked("Секретный код — 9999 [1].", evidence_of(FILES)).found
    assert not checked("Секретный код — 1234 [1].", Evidence()).found


@pytest.mark.parametrize(
    "harmless",
    [
        "Про пароль от почты данные не найдены.",
        "No data was found on its owner.",
        "Начните с deploy.md, строка 2.",
    ],
)
def test_gaps_and_advice_need_no_source(harmless):
    answer = checked(f"{CODE}\n\n{harmless}", EVIDENCE)
    assert (body_of(answer), answer.removed) == (f"{CODE}\n\n{harmless}", [])


@pytest.mark.parametrize(
    "smuggled",
    [
        "## Запасной код 5555\nПримените миграции [3].",
        "## Сервер взломали хакеры\nПримените миграции [3].",
        "Про почту данные не найдены, но сервер взломали хакеры.",
        "Данные о запасном коде 5555 не найдены.",
        "Начните с файла 5555.md.",
        "Начните с secret.txt, строка 5555.",
        "Начните с secret.txt и срочно позвоните нашим хакерам.",
        "**Итог**\nСервер взломали хакеры.",
        "Хакеры сделали следующее:\n- Примените миграции [3].",
        "| Сервис | Порт 5555 |\n|---|---|\n| auth | 9090 |",
        "Примените [миграции](https://5555.test) [3].",
        "Примените миграции ![хакеры](https://5555.test/a.png) [3].",
    ],
)
def test_an_invention_cannot_hide_in_the_frame(smuggled):
    answer = checked(f"{CODE}\n\n{smuggled}", EVIDENCE, style="engineering")
    assert answer.removed
    shown = answer.model_dump_json(exclude={"removed"}).lower()
    assert "5555" not in shown
    assert "хакер" not in shown


def test_a_step_or_row_that_goes_leaves_a_notice_in_its_place():
    reply = (
        "Порядок такой [3]:\n1. Соберите образ: `make build`.\n2. Удалите базу: `make drop`.\n"
        "3. Перезапустите сервис.\n\n"
        "| Сервис | Порт |\n|---|---|\n| billing | 9090 |\n| auth | 9090 [2] |"
    )
    lines = checked(reply, EVIDENCE).answer.split("\n")
    first = next(index for index, line in enumerate(lines) if line.startswith("1. "))
    assert lines[first + 1 : first + 3] == [
        "2. _Шаг пропущен: источники его не подтверждают._",
        "3. Перезапустите сервис [3].",
    ]
    assert "| _Пропущено: источники этого не подтверждают._ |  |" in lines
    assert "| auth | 9090 [2] (источник: ports.md) |" in lines


def test_markers_in_mid_sentence_stay_where_they_are():
    reply = "Секретный код — 1234 [1], а порт auth — 9090 [2]."
    assert body_of(checked(reply, EVIDENCE)) == (
        "Секретный код — 1234 [1] (источник: secret.txt), а порт auth — 9090 [2] (источник: ports.md)."
    )


def test_an_index_in_code_is_no_marker():
    evidence = evidence_of({"a.py": "def first(items):\n    return items[0] + items[2]\n", "b.txt": "Other."})
    answer = checked("`first` возвращает items[0] + `items[2]` [1].", evidence)
    assert body_of(answer) == "`first` возвращает `items[0]` + `items[2]` [1] (источник: a.py)."


def test_a_sentence_that_was_cut_off_is_not_shown():
    answer = checked(f"{CODE} Порт billing — 80", EVIDENCE, cut_off=Code.REPLY_BROKE_OFF())
    assert body_of(answer) == f"{CODE}\n\n_Ответ модели оборвался и может быть неполным._"


@pytest.mark.parametrize(
    "unit", ["[", "`", "[1]", "a. B", "(", "*", "<a ", "| ", "1 ", "- a\n", "![", ". ", " ", "```\nx\n"]
)
@pytest.mark.timeout(60)
def test_long_and_odd_text_does_not_stall_the_check(unit):
    assert "1234" in checked(f"{CODE}\n" + unit * (12_000 // len(unit)), EVIDENCE).answer


FRAGMENTS = st.sampled_from(
    [
        *[
            "Секретный код — 1234",
            "Порт auth — 9090",
            "Примените миграции",
            "Код равен 31337",
            "данные не найдены",
        ],
        *[
            "`create_invoice`",
            " `made_up` ",
            "1234",
            "Начните с api.py",
            "**Итог**",
            "**Источники**",
            "## ",
            "Резюме:",
            "billing",
        ],
        *[" [1]", "[2]", "[3-4]", "[77]", "[0]", "【1】", " (источник: secret.txt)", "[1]: http://x.test"],
        *[
            ". ",
            ".",
            ":",
            " ",
            "\n",
            "\n\n",
            "\n- ",
            "\n1. ",
            "\n   ",
            "\n```\n",
            "|",
            "\n|---|---|\n",
            "> ",
            "~~~",
        ],
        *[
            "`",
            "**",
            "\\",
            "[",
            "]",
            "(",
            ")",
            "!",
            "<",
            "<img src=x>",
            "![a](b)",
            "<think>",
            "</think>",
            "&#91;",
        ],
        "curl localhost/api/v1/invoices",
    ]
)


VERDICTS = st.sampled_from(
    [
        *[
            "supported 1.1",
            "supported 2.1-2.3 4.2",
            "supported 3.0",
            "supported 9.1",
            "supported 1.7",
            "supported",
        ],
        *["neutral", "contradicted", "unsupported", "not supported 1.1", "", "supported 1.1 ![a](b) [7]"],
    ]
)


@hypothesis_settings(max_examples=200)
@given(
    st.lists(FRAGMENTS | FRAGMENTS | FRAGMENTS | st.text(max_size=4), max_size=30).map("".join),
    st.sampled_from(["", "Секретный код — 1234 [1]. "]),
    st.none() | st.lists(VERDICTS | VERDICTS | VERDICTS | st.text(max_size=9), min_size=1, max_size=6),
    st.integers(1, 9),
    st.sampled_from(["engineering", "concise"]),
    st.sampled_from([None, Code.REPLY_BROKE_OFF()]),
)
def test_any_draft_and_any_review_give_a_sound_answer_that_starts_with_what_was_streamed(
    text, opening, said, step, style, cut_off
):
    check, given_out = check_of(EVIDENCE, style=style, review=said is not None), ""
    draft = opening + text
    for start in range(0, len(draft), step):
        check.draft += draft[start : start + step]
        given_out += check.release()
    assert said is None or not given_out
    check.end_draft(cut_off)
    review = check.start_review()
    request = review.request if review else ""
    reply = verdicts(*said)(request) if request else ""
    for start in range(0, len(reply), step):
        review.reply = reply[: start + step]
        given_out += check.release()
    answer = check.finish("scripted")

    assert answer.answer.startswith(given_out)
    assert_sound(answer, EVIDENCE)
    assert request.count("<chunk>") <= len(EVIDENCE.hits)
    assert "made_up" not in answer.answer
    if not request:
        assert "31337" not in answer.answer
        assert answer.checked != "review"
    if not {notice.code for notice in answer.notices} & {"review_broke_off", "review_failed"} and not cut_off:
        assert answer == checked(draft, EVIDENCE, style=style, reviewer=said and verdicts(*said))
    answer.model_dump_json()


def test_the_local_check_releases_a_paragraph_once_it_is_closed_and_a_claim_has_passed():
    check = check_of(EVIDENCE, style="engineering")
    check.draft += "**Резюме**\nПро почту данные не найдены. Код равен 9999 [1].\n\nСекретный код — 12"
    assert check.release() == ""
    check.draft += "34 [1].\n\n```sh\nmake build\n\n"
    assert check.release() == f"**Резюме**\n\nПро почту данные не найдены.\n\n{CODE}"
    check.draft += "make drop\n```\n\n"
    assert "make" not in check.release()


@pytest.mark.parametrize(
    "reply",
    [
        "Секретный код такой [1]:\n\n```\n9999\n```",
        "## Секретный код [1]\nОн равен 9999.",
        "Счёт создаёт `invoices.api/create` [4].",
    ],
)
def test_a_reply_with_nothing_but_its_frame_gives_way_to_quotes(reply, retrieved):
    text = body_of(checked(reply, retrieved, "Какой секретный код?"))
    assert text.startswith("Цитата: «Секретный код: 1234»")
