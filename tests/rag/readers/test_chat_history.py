import json
from datetime import datetime, timedelta

import pytest

from istok.config.errors import ReadError
from istok.rag.formats.dispatch import read_file
from tests.support.chunks import chunks_of, sentences


def message(number, text, minute=None, author=None, **fields):
    date = datetime(2024, 1, 10, 12) + timedelta(minutes=number if minute is None else minute)
    sender = {"from": author or f"user{number % 2}", "from_id": "user100"}
    return {"id": number, "type": "message", "date": date.isoformat(), **sender, "text": text, **fields}


def export(*messages):
    return chunks_of("result.json", json.dumps({"name": "Team", "messages": messages}))


def lines(*records):
    return "\n".join(record if isinstance(record, str) else json.dumps(record) for record in records)


def test_every_line_names_its_message():
    entities = [
        "Порт ",
        {"type": "code", "text": "5433"},
        "\n",
        {"text": "вики", "href": "https://example.com"},
    ]
    [chunk] = export(message(1, "Какой порт?"), message(2, entities))
    assert (
        chunk.text
        == "2024-01-10 12:01 user1: Какой порт?\n2024-01-10 12:02 user0: Порт 5433\nвики (https://example.com)"
    )
    assert (chunk.places, chunk.heading, chunk.kind) == (
        ("message_1", "message_2", "message_2"),
        "Team",
        "chat",
    )


def test_a_late_reply_and_its_afterthought_join_the_question():
    chunks = export(
        message(1, "Which port?"),
        *(message(number, sentences(2)) for number in range(2, 60)),
        message(60, "Let me look", author="oncall", reply_to_message_id=1),
        message(61, "It is 5433", author="oncall"),
    )
    assert chunks[0].places[:3] == ("message_1", "message_60", "message_61")
    assert sorted(place for chunk in chunks for place in chunk.places) == sorted(
        f"message_{n}" for n in range(1, 62)
    )


def test_cuts_fall_in_the_pauses():
    chunks = export(*(message(number, sentences(1), number + number // 6 * 1440) for number in range(18)))
    assert [chunk.places[0] for chunk in chunks] == ["message_0", "message_6", "message_12"]


def test_a_long_message_keeps_its_name_in_every_part():
    chunks = export(message(7, sentences(80)))
    assert len(chunks) > 3
    assert {place for chunk in chunks for place in chunk.places} == {"message_7"}


def test_topics_are_kept_apart():
    chunks = export(
        message(1, "", action="topic_created", title="Billing"),
        message(2, "in the topic", reply_to_message_id=1),
        message(3, "outside"),
        message(4, "a reply in the topic", reply_to_message_id=2),
    )
    assert {chunk.heading: chunk.places for chunk in chunks} == {
        "Team > Billing": ("message_2", "message_4"),
        "Team": ("message_3",),
    }


def test_polls_files_and_forwards_are_read_and_stickers_are_not():
    [chunk] = export(
        message(1, "", poll={"question": "Release?", "answers": [{"text": "Friday", "voters": 2}]}),
        message(2, "", file_name="sticker.webp", media_type="sticker"),
        {**message(3, "", file_name="plan.pdf", forwarded_from="News"), "from": None},
    )
    assert chunk.text.split("\n") == [
        "2024-01-10 12:01 user1: Release?",
        "- Friday",
        "2024-01-10 12:03 user100 (forwarded from News): (file: plan.pdf)",
    ]


def test_a_whole_account_gives_its_chats_and_not_its_contacts():
    account = {
        "contacts": {"list": [{"phone_number": "000"}]},
        "chats": {
            "list": [{"name": "Empty", "messages": []}, {"name": "Ops", "messages": [message(1, "one")]}]
        },
        "left_chats": {"list": [{"name": "Old", "messages": [message(1, "two")]}]},
    }
    chunks = chunks_of("result.json", json.dumps(account))
    assert [(chunk.heading, chunk.text[-3:]) for chunk in chunks] == [("Ops", "one"), ("Old", "two")]


def test_a_number_that_several_chats_use_is_cited_with_its_chat():
    chats = [
        {"name": "Ops & QA", "id": 10, "messages": [message(1, "one"), message(2, "two")]},
        {"name": "Ops & QA", "id": 11, "messages": [message(1, "three")]},
        {"name": None, "id": 12, "messages": [message(1, "four")]},
        {"name": "Ops, QA!", "id": 13, "messages": [message(1, "five")]},
    ]
    assert [chunk.places for chunk in chunks_of("result.json", json.dumps({"chats": {"list": chats}}))] == [
        ("message_1_in_Ops_QA", "message_2"),
        ("message_1_in_Ops_QA_11",),
        ("message_1_in_12",),
        ("message_1_in_Ops_QA_4",),
    ]
    chunks = chunks_of("a.jsonl", lines(QUESTION, {**QUESTION, "chat": "dev"}))
    assert [chunk.places for chunk in chunks] == [("message_1_in_ops",), ("message_1_in_dev",)]


def test_a_damaged_export_is_reported():
    text = json.dumps({"messages": [message(1, "one"), {"id": 2, "text": {}}]}, indent=1)
    assert read_file("a.json", text.encode()).notes[0].endswith("Telegram's form: 1")
    with pytest.raises(ReadError, match="cut short or damaged at line"):
        chunks_of("a.json", text[:-20])


QUESTION = {"id": 1, "date": "2024-01-10T12:00:00+03:00", "author": "user1", "text": "Port?", "chat": "ops"}
ANSWER = {
    "id": "b 2",
    "date": "2024-01-10 12:05",
    "author": "oncall",
    "text": "5433",
    "reply_to": 1,
    "chat": "ops",
}


@pytest.mark.parametrize(
    "text",
    [lines(QUESTION, ANSWER), lines(ANSWER, "", QUESTION), json.dumps([QUESTION, ANSWER], indent=2)],
    ids=["lines", "newest first", "array"],
)
def test_json_lines_are_read_as_a_chat(text):
    [chunk] = chunks_of("chat.jsonl", text)
    assert chunk.text == "2024-01-10 12:00 user1: Port?\n2024-01-10 12:05 oncall: 5433"
    assert (chunk.heading, chunk.places) == ("ops", ("message_1", "message_b%202"))


@pytest.mark.parametrize(
    ("date", "shown"), [(1704888000, "2024-01-10 12:00 "), ("01/02/2024", "01/02/2024 "), (None, "")]
)
def test_a_date_is_never_guessed(date, shown):
    assert chunks_of("a.jsonl", lines({**QUESTION, "date": date}))[0].text == f"{shown}user1: Port?"


def test_a_bad_line_is_named_and_the_rest_are_read():
    reading = read_file("a.jsonl", lines(QUESTION, '{"id": 2, "te', ANSWER).encode())
    assert reading.notes[0].endswith(": 2")
    assert len(reading.chunks[0].places) == 2


@pytest.mark.parametrize(
    "record", [{"messages": [{"role": "user", "content": "hi"}]}, {"id": 1, "text": "hi"}]
)
def test_other_json_is_not_a_chat(record):
    [chunk] = chunks_of("a.json", lines(record))
    assert (chunk.text, chunk.places) == (lines(record), ("L1",))
