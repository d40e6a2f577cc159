"""Telegram Desktop's export of a chat or an account. HTML is put in the form of JSON, and read as that."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic import TypeAdapter
from selectolax.lexbor import LexborHTMLParser, LexborNode

from istok.config.errors import ReadError
from istok.rag.readers.blocks import Table, plain_text
from istok.rag.readers.chats import Message, date_of, read_chats
from istok.rag.readers.html import blocks_in
from istok.rag.readers.inline import SCRIPTS, checkbox, linked, resolved, scripted, strip_colours, struck
from istok.rag.readers.reading import MALFORMED, Reading

_MESSAGES = re.compile(r'"messages"\s*:\s*\[')
_TELEGRAM_FIELD = re.compile(r'"(?:date_unixtime|from_id|text_entities)"\s*:')
_PRIVATE_KIND = re.compile(r'"type"\s*:\s*"(?:personal_chat|bot_chat|saved_messages|verification_codes)"')
# Telegram writes a control character as \x1B, which is not JSON.
_BYTE_ESCAPE = re.compile(r"\\\\|\\x([0-9A-Fa-f]{2})")
# Any other chat of an account is private, also one of a kind that is yet to come.
_GROUPS = ("private_group", "private_supergroup", "public_supergroup", "private_channel", "public_channel")
_MESSAGE_FIELDS = ({"id"}, {"date"}, {"text", "rich_message", "todo_list"}, {"from", "actor"})
_TEXT = TypeAdapter[Any](str | list[Any] | None, config={"coerce_numbers_to_str": True})
_FILE_FIELDS = ("file", "photo", "thumbnail", "contact_vcard")
_TEXT_FIELDS = ("text", "title", "caption", "credit", "source", "formula")
_PAGE_MESSAGE = re.compile(r"""class=["']message default\b""")
_DATE = re.compile(r"(\d\d)\.(\d\d)\.(\d{4}) (\d\d:\d\d(?::\d\d)?)")
# The export is in English whatever the language of the program.
_TOPIC = re.compile(r".* created topic «(.*)»")
_GROUP_LABELS = ("group", "channel")


def read_export(text: str) -> Reading | None:
    """None when the text is some other JSON."""
    chats = _chats(export := _parsed(text))
    private = {at for at, chat in enumerate(chats) if chat is not export and chat.get("type") not in _GROUPS}
    return _read_chat_list(chats, private) if chats else None


def group_files(text: str) -> Iterator[str]:
    """The paths of what was sent in an export's groups and channels. A damaged export gives none."""
    with suppress(ReadError):
        for chat in _chats(_parsed(text)):
            if chat.get("type") in _GROUPS:
                entries = (entry for entry in chat["messages"] if isinstance(entry, dict))
                yield from (str(entry[key]) for entry in entries for key in _FILE_FIELDS if key in entry)


def _parsed(text: str) -> Any:
    if not _MESSAGES.search(text):
        return None
    valid = _BYTE_ESCAPE.sub(lambda escape: f"\\u00{escape[1]}" if escape[1] else escape[0], text)
    try:
        return json.loads(valid, strict=False)
    except (ValueError, RecursionError) as error:
        # JSON Lines of messages have these fields too. As plain JSON, private chats would be indexed.
        if isinstance(error, json.JSONDecodeError) and (
            _PRIVATE_KIND.search(text) or (_TELEGRAM_FIELD.search(text) and error.msg != "Extra data")
        ):
            raise ReadError(
                f"the Telegram export is cut short or damaged at line {error.lineno}: export the chat again"
            ) from error
        return None


def _read_chat_list(chats: Sequence[dict[str, Any]], private: Collection[int]) -> Reading:
    """`private` are positions in the list."""
    by_name: dict[str, list[Message]] = {}
    unread, private_names = 0, set()
    for number, chat in enumerate(chats, 1):
        messages = list(_messages(chat["messages"]))
        unread += len(chat["messages"]) - len(messages)
        name = str(chat.get("name") or "")
        # Chats may share a name, and one with a deleted account has none.
        if name in by_name or (not name and len(chats) > 1):
            name = f"{name} {chat.get('id', number)}".strip()
        if number - 1 in private:
            private_names.add(name)
        by_name.setdefault(name, []).extend(filter(None, messages))
    notes = (f"messages left out because they are not in Telegram's form: {unread}",) if unread else ()
    return read_chats(by_name, notes, private_names)


def _chats(export: Any) -> list[dict[str, Any]]:
    groups = (export.get(key) for key in ("chats", "left_chats") if isinstance(export, dict))
    lists = (each["list"] for each in groups if isinstance(each, dict) and isinstance(each.get("list"), list))
    chats = (chat for chat in chain([export], *lists) if isinstance(chat, dict))
    return [c for c in chats if isinstance(c.get("messages"), list) and any(map(_is_message, c["messages"]))]


def _is_message(entry: Any) -> bool:
    return isinstance(entry, dict) and all(entry.keys() & names for names in _MESSAGE_FIELDS)


def _messages(entries: list[Any]) -> Iterator[Message | None]:
    """In a group with topics, each message "replies" to its topic's opening or to a message within it."""
    topic_of: dict[str, str] = {}
    for entry in entries:
        with suppress(*MALFORMED):
            # The ids of another chat mean nothing here.
            reply_to = "" if entry.get("reply_to_peer_id") else str(entry.get("reply_to_message_id") or "")
            is_opening, number = entry.get("action") == "topic_created", str(entry["id"])
            topic_of[number] = topic = str(entry["title"]) if is_opening else topic_of.get(reply_to, "")
            date = date_of(entry["date"]) if entry.get("date") else None
            # A deleted account has no name.
            author = str(entry.get("from") or entry.get("actor") or entry.get("from_id") or "unknown")
            author += f" (forwarded from {entry['forwarded_from']})" if entry.get("forwarded_from") else ""
            yield None if is_opening else Message(number, author, date, _text(entry), reply_to or None, topic)


def _text(entry: dict[str, Any]) -> str:
    """A rich message or a to-do list stands in place of the text, and `items` are tasks added to one."""
    parts = [_rich_text(_TEXT.validate_python(entry.get("text")), "")]
    parts += [_rich_text(entry.get("rich_message")), _rich_text(entry.get("items"))]
    for listing in filter(None, (entry.get("poll"), entry.get("todo_list"))):
        parts.append(_rich_text(listing.get("question") or listing.get("title"), ""))
        parts += [f"- {_rich_text(answer)}" for answer in listing.get("answers") or ()]
    # Stickers, voice notes and animations have a media type, and file names that say nothing.
    if entry.get("file_name") and not entry.get("media_type"):
        parts.append(f"(file: {entry['file_name']})")
    return strip_colours(resolved("\n".join(filter(None, parts))))


def _rich_text(node: Any, separator: str = "\n") -> str:
    """Blocks of any kind are lines, and the pieces within a text field are one line."""
    if isinstance(node, list):
        return separator.join(filter(None, (_rich_text(item, separator) for item in node)))
    if not isinstance(node, dict):
        return node if isinstance(node, str) else ""
    if isinstance(cells := node.get("cells"), list):
        return " | ".join(map(_rich_text, cells))
    parts = (
        _rich_text(value, "" if key in _TEXT_FIELDS else "\n")
        for key, value in node.items()
        if key in _TEXT_FIELDS or (not isinstance(value, str) and key != "old_text")
    )
    text, kind, state = "\n".join(filter(None, parts)), str(node.get("type")), node.get("task_state")
    if state:
        box = "" if state == "none" else f"{checkbox(state == 'checked')} "
        return f"- {box}{text}"
    # In a chat, struck-out words are a part of what was said.
    text = struck(text) if kind == "strikethrough" else scripted(text, SCRIPTS.get(kind, ""))
    return linked(text, str(node.get("href") or node.get("url") or ""))


def read_page(text: str) -> Reading | None:
    """None when the text is some other page."""
    if not _PAGE_MESSAGE.search(text):
        return None
    page = LexborHTMLParser(text)
    if not page.css_first(".history .message.default .date[title]"):
        return None
    name = _words(page.css_first(".page_header .text"))
    return _read_chat_list([{"name": name, "messages": list(_page_entries(page))}], private=())


def group_folders(chat_list: str) -> Iterator[str]:
    """The folders of the chats that an account's `lists/chats.html` calls groups or channels."""
    for entry in LexborHTMLParser(chat_list).css("a.entry[href]"):
        folder = re.search(r"chats/chat_\d+/", entry.attributes["href"] or "")
        if folder and _words(entry.css_first(".info")) in _GROUP_LABELS:
            yield folder[0]


def _page_entries(page: LexborHTMLParser) -> Iterator[dict[str, Any]]:
    author = source = ""
    for position, node in enumerate(page.css(".history .message"), 1):
        number = (node.id or str(position)).removeprefix("message")
        if not (stamp := node.css_first(".date[title]")):
            if topic := _TOPIC.fullmatch(_words(node)):
                yield {"id": number, "action": "topic_created", "title": topic[1]}
            continue
        date = _DATE.match(stamp.attributes["title"] or "")
        # Names are not repeated in a run of messages.
        author = _words(node.css_first(".from_name:not(.forwarded *)")) or author
        if named := node.css_first(".forwarded .from_name"):
            source = " ".join(named.text(deep=False).split())
        reply = node.css_first(".reply_to a[href]")
        answers = [{"text": each.text(deep=False).strip(" \n-")} for each in node.css(".media_poll .answer")]
        yield {
            "id": number,
            "date": date and f"{date[3]}-{date[2]}-{date[1]}T{date[4]}",
            "from": author,
            "forwarded_from": source if node.css_first(".forwarded") else None,
            "reply_to_message_id": reply and (reply.attributes["href"] or "").rpartition("message")[2],
            "text": _page_text(text) if (text := node.css_first(".text")) else "",
            "file_name": _words(node.css_first(".media_file .title")),
            "poll": {"question": _words(node.css_first(".media_poll .question")), "answers": answers},
        }


def _page_text(node: LexborNode) -> str:
    for crossed in reversed(node.css("s")):
        crossed.replace_with(struck(crossed.text()))
    return "\n".join(plain_text([each]) if isinstance(each, Table) else each.text for each in blocks_in(node))


def _words(node: LexborNode | None) -> str:
    return " ".join(node.text().split()) if node else ""
