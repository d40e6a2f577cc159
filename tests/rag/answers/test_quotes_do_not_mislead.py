"""With no model, a quote is about what was asked, or there is none."""

from datetime import date, timedelta

import pytest

from tests.support.asking import ask, chat
from tests.support.entry_points import EXAMPLES, fill

BACKUPS = "How long are backups kept?"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("examples")


@pytest.fixture
def examples(setup, home, monkeypatch):
    monkeypatch.setenv("ISTOK_HOME", str(home))
    fill(EXAMPLES)


def after(*questions):
    *earlier, last = questions
    return ask(last, history=chat(*(text for question in earlier for text in (question, "…"))))


def test_a_message_with_its_own_subject_is_answered_as_in_a_new_chat(examples):
    for earlier, question in (
        (BACKUPS, "What does billing do?"),
        ("Сколько длится смена?", "Расскажи про Kafka"),
    ):
        answer = after(earlier, question)
        assert answer.found
        assert answer == ask(question)


def test_a_follow_up_is_not_answered_by_the_earlier_quote(examples):
    fragments = ("What about Mars?", "А про Jenkins?", "And logs?", "а логи?", "and Redis?")
    assert [text for text in fragments if after(BACKUPS, text).found] == []
    assert "8443" in after("На каком порту работает notifier?", "а billing?").answer


def test_a_pronoun_means_the_latest_subject_and_the_answer_says_so(examples):
    notifier, mailer = (f"На каком порту работает {name}?" for name in ("notifier", "mailer"))
    answer = after(notifier, "а на чём он написан?")
    assert "написан на Go" in answer.answer
    assert "Вопрос понят так: а на чём он написан (notifier)?" in answer.answer
    assert not after(notifier, mailer, "а на чём он написан?").found


def test_a_quote_is_about_the_questions_subject(examples):
    [citation] = ask("Сколько дней хранятся бэкапы?").citations
    assert "35 days" in citation.quote
    for question in ("Сколько дней хранятся логи billing?", "Сколько дней хранятся письма?"):
        answer = ask(question)
        assert (answer.found, bool(answer.related)) == (False, True), question


@pytest.mark.parametrize("weeks", [30, 260])
def test_the_newest_of_many_dated_notes_is_quoted_first(no_encoders, base_of, weeks):
    days = [date(2021, 1, 4) + timedelta(weeks=n) for n in range(weeks)]
    notes = {f"{day}.md": f"The state of the Falcon rollout: {n} hosts done." for n, day in enumerate(days)}
    base_of(notes | {f"{days[-1]}.md": "Falcon is cancelled, since the vendor has left."})
    text = ask("What is the state of the Falcon rollout?").answer
    assert text.index("Falcon is cancelled") < text.index("hosts done")


def test_a_version_or_an_abbreviation_must_be_the_one_that_is_asked_about(base_of):
    quotas = {f"r{n}/quota.md": f"A mailbox holds up to {n}0 GB." for n in (4, 5, 6)}
    desks = "Группа тестирования работает на этаже 7.\n\nСлужба внутреннего аудита работает на этаже 9."
    base_of(quotas | {"столы.md": desks})
    assert [each.quote for each in ask("How much does a mailbox hold in r5?").citations] == [
        quotas["r5/quota.md"]
    ]
    assert not ask("How much does a mailbox hold in r9?").found
    assert "этаже 7" not in ask("На каком этаже работает СВА?").answer


def test_one_of_many_like_rows_is_no_answer(base_of):
    rows = "".join(f"van-{n},{('Omsk', 'Tver')[n % 2]}\n" for n in range(40))
    base_of({"fleet.csv": f"vehicle,depot\n{rows}"})
    assert not ask("How many vehicles are in the Omsk depot?").found
    assert "Tver" in ask("Which depot has van-17?").answer


def test_a_page_that_calls_itself_obsolete_comes_after_the_current_one(base_of):
    old = "# Parking\n\nThis policy is obsolete.\n\n## Fee\n\nThe monthly parking fee is 40 euros."
    base_of({"parking.md": old, "cars.md": "# Company cars\n\nFor parking, staff pay a fee of 65 euros."})
    text = ask("What is the monthly parking fee?").answer
    assert text.index("65 euros") < text.index("40 euros") < text.index("out of date: parking.md")
