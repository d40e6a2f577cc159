"""Chat exports as files by path. Every public text has "public" in it, and every private one "hidden"."""

import json

NOON = 1704888000


def _as_json(files):
    return {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}


def _slack_day(text, second=0, **fields):
    return [{"ts": f"{NOON + second}.1", "user": "U1", "text": text, **fields}]


SLACK = _as_json(
    {
        "users.json": [{"id": "U1", "real_name": "Ann"}, {"id": "U2", "name": "bob"}],
        "channels.json": [{"id": "C1", "name": "релизы-май"}],
        "groups.json": [{"id": "G1", "name": "hr", "purpose": {"value": "hidden purpose"}}],
        "dms.json": [{"id": "D1", "members": ["U1", "U2"]}],
        # As macOS writes й.
        "релизы-маи\u0306/2024-01-10.json": _slack_day("public question <@U2>", files=[{"id": "F1"}]),
        "релизы-маи\u0306/2024-01-11.json": _slack_day("public reply", 86400, thread_ts=f"{NOON}.1"),
        "hr/2024-01-10.json": _slack_day("hidden salary", 1),
        "hr/attachments/offer.txt": "hidden offer",
        "D1/2024-01-10.json": _slack_day("hidden resignation", 2, files=[{"id": "F2"}]),
        "unlisted/2024-01-10.json": _slack_day("hidden too", 3),
        "__uploads/F1/log.txt": "public log",
        "__uploads/F2/cv.txt": "hidden cv",
        "notes.md": "public notes",
    }
)

GRID = _as_json(
    {
        "org_users.json": [{"id": "U1", "real_name": "Ann"}],
        "channels.json": [{"id": "C1", "name": "shared"}],
        "dms.json": [{"id": "D1", "members": ["U1"]}],
        "shared/2024-01-10.json": _slack_day("public to all"),
        "D1/2024-01-10.json": _slack_day("hidden note"),
        "teams/east/channels.json": [{"id": "C2", "name": "ops"}],
        "teams/east/ops/2024-01-10.json": _slack_day("public in the east"),
        "teams/west/channels.json": [{"id": "C3", "name": "dev"}],
        "teams/west/groups.json": [{"id": "G1", "name": "ops"}],
        "teams/west/dev/2024-01-10.json": _slack_day("public in the west"),
        "teams/west/ops/2024-01-10.json": _slack_day("hidden in the west"),
        "teams/board/groups.json": [{"id": "G2", "name": "board"}],
        "teams/board/board/2024-01-10.json": _slack_day("hidden board"),
    }
)


def _telegram_chat(kind, text, *files):
    said = {"date": "2024-01-10T12:00:00", "from": "Ann", "text": text}
    sent = ({"id": n, **said, "text": "", "file": path} for n, path in enumerate(files, 2))
    return {"name": kind, "type": kind, "messages": [{"id": 1, **said}, *sent]}


_CHATS = [
    _telegram_chat("personal_chat", "hidden talk", "chats/chat_1/files/offer (1).txt"),
    _telegram_chat("new_kind", "hidden by doubt"),
    # A file is saved once, in the folder of the first chat that has it.
    _telegram_chat("private_group", "public talk", "chats/chat_1/files/plan.txt", "chats/chat_3/files/a.txt"),
]
TELEGRAM = _as_json(
    {
        "result.json": {"chats": {"list": _CHATS}},
        "chats/chat_1/files/offer.txt": "hidden offer",
        "chats/chat_1/files/offer (1).txt": "hidden second offer",
        "chats/chat_1/files/plan.txt": "public plan",
        "chats/chat_3/files/a.txt": "public file",
        "lists/other_data.json": {"ips": ["hidden address"]},
    }
)


def telegram_message(number, text, author="Ann", before=""):
    name = f'<div class="from_name">\n{author} \n</div>' if author else ""
    return f"""<div class="message default clearfix" id="message{number}"><div class="body">
      <div class="pull_right date details" title="04.02.2026 10:{number:02}:00 UTC+03:00">10:00</div>
      {name}{before}<div class="text">\n{text}\n      </div></div></div>"""


def telegram_page(name, *messages):
    return f"""<!DOCTYPE html><html><head><meta charset="utf-8"/><title>Exported Data</title></head><body>
      <div class="page_header"><div class="content"><div class="text bold">\n{name} \n</div></div></div>
      <div class="page_body chat_page"><div class="history">{"".join(messages)}</div></div></body></html>"""


_ENTRY = (
    '<a class="entry" href="../chats/chat_0{}/messages.html#allow_back"><div class="info">\n{}\n</div></a>'
)
TELEGRAM_PAGES = {
    "export_results.html": "<html><body>hidden phone number</body></html>",
    "lists/contacts.html": "<html><body>hidden contact</body></html>",
    "lists/chats.html": f"<html><body>{_ENTRY.format(1, 'group')}{_ENTRY.format(2, 'private')}</body></html>",
    "chats/chat_01/messages.html": telegram_page("Ops", telegram_message(1, "public first page")),
    "chats/chat_01/messages2.html": telegram_page("Ops", telegram_message(2, "public second page")),
    "chats/chat_01/files/plan.txt": "public plan",
    "chats/chat_02/messages.html": telegram_page("Bob", telegram_message(1, "hidden talk")),
    "chats/chat_02/files/offer.txt": "hidden offer",
    "chats/chat_03/messages.html": telegram_page("Unlisted", telegram_message(1, "hidden by doubt")),
}

_STORED = "20240110/teams/noteam/channels/c1/users/u1"


def _post(text, *files, **fields):
    sent = [{"path": path} for path in files]
    return {"user": "ann", "message": text, "create_at": NOON * 1000, "attachments": sent, **fields}


_RECORDS = [
    ("version", 1),
    ("channel", {"team": "it", "name": "hr", "type": "P"}),
    ("post", _post("public post", f"{_STORED}/f1/offer.txt", team="it", channel="ops")),
    ("post", _post("hidden post", team="it", channel="hr", replies=[_post("hidden", "imported/pay.txt")])),
    ("direct_post", _post("hidden talk", f"{_STORED}/f2/offer.txt", channel_members=["ann", "bob"])),
]
MATTERMOST = {
    "import.jsonl": "\n".join(json.dumps({"type": kind, kind: record}) for kind, record in _RECORDS),
    f"data/{_STORED}/f1/offer.txt": "public offer",
    f"data/{_STORED}/f2/offer.txt": "hidden offer",
    f"data/{_STORED}/f3/orphan.txt": "hidden by doubt",
    "data/imported/pay.txt": "hidden pay",
    "data/notes.md": "public notes",
}
