"""On the example base: neither a chat's history nor unrelated files take an answer away."""

import json
import random
import shutil

import pytest

from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest
from tests.support.asking import ask, chat, first_source
from tests.support.entry_points import EXAMPLES

QUESTIONS = [
    json.loads(line)
    for line in (EXAMPLES.parent / "eval" / "questions.jsonl").read_text("utf-8").splitlines()
]
ANSWERABLE = [each["question"] for each in QUESTIONS if each["sources"] and not each.get("history")]
EXPECTED = {each["question"]: each.get("answers") or [""] for each in QUESTIONS}
BACKUPS = "Сколько дней хранятся резервные копии?"
WORDS = [
    "яблоня",
    "берёза",
    "скрипка",
    "парус",
    "гранит",
    "сирень",
    "облако",
    "тропа",
    "маяк",
    "ландыш",
    "пекарня",
    "вышивка",
    "дней",
    "сколько",
    "violin",
    "meadow",
    "walnut",
    "harbour",
    "lantern",
    "pebble",
    "orchard",
    "saddle",
    "glacier",
    "pottery",
    "days",
    "long",
]


@pytest.fixture(autouse=True)
def examples(tmp_path):
    ingest(open_base(), [str(shutil.copytree(EXAMPLES, tmp_path / "examples"))])


def unrelated_files(chance):
    def phrase(length):
        return " ".join(chance.choices(WORDS, k=length))

    rows = "".join(f"{n},{phrase(2)},{chance.randint(1, 9000)}\n" for n in range(600))
    notes = {f"note{n}.md": f"# {phrase(2)}\n\n{phrase(12)}." for n in range(110)}
    return {**notes, "plants.csv": f"номер,название,цена\n{rows}", "garden.py": f'SEEDS = "{phrase(9)}"\n'}


def is_answered_right(question):
    answer = ask(question)
    return answer.found and any(text in answer.answer for text in EXPECTED[question])


def test_unrelated_files_take_no_right_answer_away(base_of):
    chance = random.Random(1)
    answered = list(filter(is_answered_right, (BACKUPS, *chance.sample(ANSWERABLE, 12))))
    base_of(unrelated_files(chance), "unrelated")
    assert len(answered) > 8
    assert [question for question in answered if not is_answered_right(question)] == []


def test_a_question_that_stands_by_itself_keeps_its_first_source_after_any_history():
    chance = random.Random(2)
    said = [
        *(each["question"] for each in QUESTIONS),
        "а на каком порту он работает?",
        "подробнее",
        "спасибо!",
    ]
    for question in (BACKUPS, *chance.sample(ANSWERABLE, 9)):
        alone = first_source(question)
        turns = [
            text for asked in chance.sample(said, chance.randint(1, 4)) for text in (asked, "Ответ [1].")
        ]
        assert first_source(question, history=chat(*turns)) == alone, (question, turns)
