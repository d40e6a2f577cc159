import json

import pytest

from istok.rag.base import close_bases, open_base
from istok.rag.formats.dispatch import read_file
from istok.rag.ingest.sync import ingest, sync
from istok.rag.store.tables import chunks
from tests.support.chat_exports import telegram_message, telegram_page
from tests.support.office_files import lines_of, placed_lines, zipped

NOON = 1704888000


def telegram_chat(kind, **fields):
    message = {"id": 1, "date": "2024-01-10T12:00:00", "from": "Аня", "from_id": "user1", **fields}
    return {"name": kind, "type": kind, "messages": [message]}


KINDS = ("private_supergroup", "personal_chat", "saved_messages", "verification_codes")
ACCOUNT = json.dumps({"chats": {"list": [telegram_chat(kind, text=f"in {kind}") for kind in KINDS]}})


def stored_chats():
    with open_base().database.reading() as connection:
        return {row.heading for row in connection.execute(chunks.select().where(chunks.c.current))}


def test_telegrams_escapes_and_rich_messages():
    export = json.dumps(telegram_chat("personal_chat", text="ESC[31mfailed in C:\\x1B")).replace(
        "ESC", "\\x1B"
    )
    assert lines_of("a.json", export.encode()) == ["2024-01-10 12:00 Аня: failed in C:\\x1B"]
    assert not read_file("a.json", export.encode()).private_places
    pieces = [{"type": "plain", "text": "See "}, {"type": "link", "text": "it", "href": "https://a.example"}]
    blocks = [
        {"type": "heading", "text": "Plan"},
        {"type": "paragraph", "text": {"type": "concat", "text": pieces}},
    ]
    export = json.dumps(telegram_chat("public_channel", rich_message={"blocks": blocks}))
    assert lines_of("a.json", export.encode()) == ["2024-01-10 12:00 Аня: Plan", "See it (https://a.example)"]


def said_in_telegram(**fields):
    export = json.dumps(telegram_chat("private_group", **fields))
    return "\n".join(lines_of("a.json", export.encode())).removeprefix("2024-01-10 12:00 Аня: ")


def test_telegrams_polls_and_to_do_lists_may_be_formatted():
    title = ["Release ", {"type": "strikethrough", "text": "7"}, "9"]
    answers = [{"text": "Back up", "id": 1}, {"text": ["Run ", {"type": "code", "text": "make"}], "id": 2}]
    expected = "Release ~~7~~9\n- Back up\n- Run make"
    assert said_in_telegram(text="", poll={"question": title, "answers": answers}) == expected
    assert said_in_telegram(text="", todo_list={"title": title, "answers": answers}) == expected
    assert said_in_telegram(text="", action="todo_append_tasks", items=answers) == "Back up\nRun make"


def test_a_rich_messages_tasks_scripts_formulas_and_tables():
    def plain(text):
        return {"type": "plain", "text": text}

    power = {"type": "concat", "text": [plain("10"), {"type": "superscript", "text": plain("6")}]}
    blocks = [
        {"type": "list", "items": [{"task_state": "checked", "content": "text", "text": power}]},
        {"type": "paragraph", "text": {"type": "diff", "text": plain("900"), "old_text": plain("700")}},
        {"type": "math", "formula": "a+b"},
        {
            "type": "table",
            "rows": [{"cells": [{"text": plain("db")}, {"header": False}, {"text": plain("5")}]}],
        },
    ]
    assert said_in_telegram(rich_message={"blocks": blocks}) == "- [x] 10^6\n900\na+b\ndb |  | 5"


def test_what_apps_post_in_a_slack_channel_named_like_a_skipped_folder():
    message = {
        "ts": f"{NOON}.1",
        "bot_profile": {"name": "CI"},
        "text": "",
        "blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": "Failed"}}],
        "attachments": [
            {"pretext": "<https://a.example/c/1f|1f>", "fields": [{"title": "Job", "value": "lint"}]}
        ],
    }
    parts = {"users.json": [], "channels.json": [], "node_modules/2024-01-10.json": [message]}
    export = zipped({name: json.dumps(content) for name, content in parts.items()})
    assert lines_of("a.zip", export) == [
        "2024-01-10 12:00 CI: Failed",
        "1f (https://a.example/c/1f)",
        "Job: lint",
    ]


def test_mattermosts_webhooks_and_the_files_of_its_private_chats():
    post = {"user": "ann", "message": "", "create_at": NOON * 1000}
    hook = {"override_username": "CI", "attachments": [{"text": "Failed"}]}
    records = [
        ("version", 1),
        (
            "post",
            post | {"team": "it", "channel": "ops", "props": hook, "attachments": [{"path": "1/log.txt"}]},
        ),
        ("direct_post", post | {"channel_members": ["ann", "bob"], "attachments": [{"path": "2/pay.txt"}]}),
    ]
    export = "\n".join(json.dumps({"type": kind, kind: content}) for kind, content in records)
    data = zipped({"import.jsonl": export, "data/1/log.txt": "Log", "data/2/pay.txt": "Salary"})
    assert lines_of("a.zip", data)[0] == "2024-01-10 12:00 CI: Failed"
    files = {place for place in read_file("a.zip", data).private_places if "data/" in place}
    assert files == {"member=data/2/pay.txt"}


def test_slack():
    first = f"{NOON}.000100"
    parts = {
        "users.json": [{"id": "U1", "real_name": "Ann"}, {"id": "U2", "name": "bob"}],
        "channels.json": [{"id": "C1", "name": "ops"}],
        "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
        "ops/2024-01-10.json": [
            {"ts": first, "user": "U1", "text": "<@U2> port?", "thread_ts": first},
            {"ts": f"{NOON + 60}.1", "user": "U2", "text": "joined", "subtype": "channel_join"},
            {"ts": f"{NOON + 600}.1", "user": "U2", "text": "пароль: qwerty"},
        ],
        "ops/2024-01-11.json": [
            {
                "ts": f"{NOON + 86400}.1",
                "user": "U2",
                "text": "&gt; <https://a.example|5433>",
                "thread_ts": first,
            }
        ],
        "ops/2024-01-12.json": [{"text": "no time"}],
        "D1/2024-01-10.json": [{"ts": f"{NOON}.5", "user": "U1", "text": "between us"}],
    }
    export = zipped({name: json.dumps(content) for name, content in parts.items()})
    assert placed_lines("a.zip", export)[1:] == [
        ("2024-01-10 12:00 Ann: @bob port?", f"message_{first}"),
        ("2024-01-11 12:00 bob: > 5433 (https://a.example)", f"message_{NOON + 86400}.1"),
        ("2024-01-10 12:10 bob: пароль: ***", f"message_{NOON + 600}.1"),
    ]
    reading = read_file("a.zip", export)
    assert reading.private_places == {f"message_{NOON}.5"}
    assert reading.notes == ("days left out because they are damaged: ops/2024-01-12.json",)


def test_mattermost():
    def said(user, text, minute):
        return {"user": user, "message": text, "create_at": (NOON + 60 * minute) * 1000}

    ops = {"team": "it", "channel": "ops"}
    records = [
        ("version", 1),
        ("user", {"username": "ann", "first_name": "Ann", "last_name": "Lee"}),
        ("post", ops | said("eve", "Lunch", 5)),
        ("post", ops | said("ann", "Port?", 0) | {"replies": [said("bob", "5433", 30)]}),
        ("direct_post", {"channel_members": ["ann", "bob"]} | said("ann", "between us", 1)),
    ]
    export = "\n".join(json.dumps({"type": kind, kind: content}) for kind, content in records).encode()
    assert lines_of("a.jsonl", export)[:3] == [
        "2024-01-10 12:00 Ann Lee: Port?",
        "2024-01-10 12:30 bob: 5433",
        "2024-01-10 12:05 eve: Lunch",
    ]
    edited = b"// exported in May\n" + export.replace(b"000,", b",").replace(b"000}", b"}")
    assert lines_of("a.jsonl", edited) == lines_of("a.jsonl", export)
    private = f"message_{NOON + 60}000"
    assert read_file("a.jsonl", export).private_places == {private}
    assert read_file("a.zip", zipped({"a.jsonl": export})).private_places == {f"member=a.jsonl&{private}"}


@pytest.mark.usefixtures("no_encoders")
def test_private_chats_are_left_out_unless_asked_for(write_files, monkeypatch):
    report = ingest(open_base(), [str(write_files({"result.json": ACCOUNT}))])
    assert any("ISTOK_PRIVATE_CHATS" in warning for warning in report.warnings)
    assert stored_chats() == {"private_supergroup"}
    monkeypatch.setenv("ISTOK_PRIVATE_CHATS", "true")
    close_bases()
    sync(open_base())
    assert stored_chats() == set(KINDS)


@pytest.mark.parametrize(("form", "separator"), [("%s", "\n"), ("[%s]", ",")], ids=["lines", "array"])
def test_a_mattermost_channel_goes_by_its_title_and_stays_private(form, separator):
    channels = [("x8k3", "Бухгалтерия", "O"), ("q1z7", "Зарплаты", "P")]
    records = [("version", 1)]
    for name, title, kind in channels:
        post = {
            "team": "t",
            "channel": name,
            "user": "ann",
            "message": "Да",
            "create_at": NOON + len(records),
        }
        records += [
            ("channel", {"team": "t", "name": name, "display_name": title, "type": kind}),
            ("post", post),
        ]
    export = form % separator.join(json.dumps({"type": kind, kind: record}) for kind, record in records)
    reading = read_file("a.jsonl", export.encode())
    found = [(chunk.heading, chunk.places[0] in reading.private_places) for chunk in reading.chunks]
    assert found == [("t/Бухгалтерия", False), ("t/Зарплаты", True)]


def test_telegrams_html_export():
    forward = '<div class="forwarded body"><div class="from_name">Eve<span> 01.01.2020</span></div>'
    reply = '<div class="reply_to details">In reply to <a href="#go_to_message1">this message</a></div>'
    file = (
        '<a class="media media_file"><div class="body"><div class="title bold">\nplan.pdf\n</div></div></a>'
    )
    page = telegram_page(
        "Ops",
        '<div class="message service" id="message-1"><div class="body details">4 February 2026</div></div>',
        telegram_message(1, 'Port? <s>5432</s><br>See <a href="https://a.example">it</a>'),
        telegram_message(20, "Lunch &amp; tea", "Bob"),
        telegram_message(30, "<pre>a:<br>  b: 1</pre>", None, reply + file),
        telegram_message(40, "News", "Ann", forward) + "</div>",
    )
    assert placed_lines("messages.html", page.encode()) == [
        ("2026-02-04 10:01 Ann: Port? ~~5432~~", "message_1"),
        ("See it (https://a.example)", "message_1"),
        ("2026-02-04 10:30 Bob: a:", "message_30"),
        ("  b: 1", "message_30"),
        ("(file: plan.pdf)", "message_30"),
        ("2026-02-04 10:20 Bob: Lunch & tea", "message_20"),
        ("2026-02-04 10:40 Ann (forwarded from Eve): News", "message_40"),
    ]
