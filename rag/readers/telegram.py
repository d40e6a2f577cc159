"""Telegram Desktop's JSON export, of one chat or of a whole account."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from istok.config.errors import ReadError
from istok.rag.chunking.chat import Message
from istok.rag.readers.chats import read_chats
from istok.rag.readers.decoding import strip_colours
from istok.rag.readers.inline import SCRIPTS, checkbox, linked, resolved, scripted, struck
from istok.rag.readers.reading import Reading

_MESSAGES = re.compile(r'"messages"\s*:\s*\[')
_TELEGRAM_FIELD = re.compile(r'"(?:date_unixtime|from_id|text_entities)"\s*:')
_PRIVATE_KIND = re.compile(r'"type"\s*:\s*"(?:personal_chat|bot_chat|saved_messages|verification_codes)"')
# Telegram writes a control character as \x1B, which is not JSON.
_BYTE_ESCAPE = re.compile(r"\\\\|\\x([0-9A-Fa-f]{2})")
# Any other chat of an account is private, also one of a kind that is yet to come.
_GROUPS = ("private_group", "private_supergroup", "public_supergroup", "private_channel", "public_channel")
_FILE_FIELDS = ("file", "photo", "thumbnail", "contact_vcard")
_TEXT_FIELDS = ("text", "title", "caption", "credit", "source", "formula")


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    date: datetime | None = None
    sender: Annotated[str | None, Field(alias="from")] = None
    from_id: str | None = None
    actor: str | None = None
    forwarded_from: str | None = None
    text: str | list[Any] | None = None
    reply_to_message_id: str | None = None
    # Set when the reply is to a message of another chat, whose ids mean nothing here.
    reply_to_peer_id: str | None = None
    action: str | None = None
    title: str | None = None
    file_name: str | None = None
    media_type: str | None = None
    poll: dict[str, Any] | None = None
    # These stand in place of the text.
    rich_message: Any = None
    todo_list: dict[str, Any] | None = None
    # Tasks that a service message adds to a to-do list.
    items: list[Any] = []


def read_export(text: str) -> Reading | None:
    """None when the text is some other JSON."""
    export = _parsed(text)
    chats = [chat for chat in _chats(export) if _is_chat(chat)]
    private = {at for at, chat in enumerate(chats) if chat is not export and chat.get("type") not in _GROUPS}
    return read_chat_list(chats, private) if chats else None


def group_files(text: str) -> Iterator[str]:
    """The paths of what was sent in an export's groups and channels. A damaged export gives none."""
    with suppress(ReadError):
        for chat in _chats(_parsed(text)):
            if _is_chat(chat) and chat.get("type") in _GROUPS:
                entries = (entry for entry in chat["messages"] if isinstance(entry, dict))
                yield from (str(entry[key]) for entry in entries for key in _FILE_FIELDS if key in entry)


def _parsed(text: str) -> Any:
    if not _MESSAGES.search(text):
        return None
    try:
        return json.loads(_BYTE_ESCAPE.sub(_as_json, text), strict=False)
    except (ValueError, RecursionError) as error:
        # JSON Lines of messages have these fields too. As plain JSON, private chats would be indexed.
        if isinstance(error, json.JSONDecodeError) and (
            _PRIVATE_KIND.search(text) or (_TELEGRAM_FIELD.search(text) and error.msg != "Extra data")
        ):
            raise ReadError(
                f"the Telegram export is cut short or damaged at line {error.lineno}: export the chat again"
            ) from error
        return None


def read_chat_list(chats: Sequence[dict[str, Any]], private: Collection[int]) -> Reading:
    """`private` are positions in the list."""
    by_name: dict[str, list[Message]] = {}
    unread, private_names = 0, set()
    for number, chat in enumerate(chats, 1):
        entries = list(_entries(chat["messages"]))
        unread += len(chat["messages"]) - len(entries)
        name = str(chat.get("name") or "")
        # Chats may share a name, and one with a deleted account has none.
        if name in by_name or (not name and len(chats) > 1):
            name = f"{name} {chat.get('id', number)}".strip()
        if number - 1 in private:
            private_names.add(name)
        by_name.setdefault(name, []).extend(_messages(entries))
    notes = (f"messages left out because they are not in Telegram's form: {unread}",) if unread else ()
    return read_chats(by_name, notes, private_names)


def _as_json(escape: re.Match[str]) -> str:
    return f"\\u00{escape[1]}" if escape[1] else escape[0]


def _chats(export: Any) -> Iterator[Any]:
    yield export
    for key in ("chats", "left_chats") if isinstance(export, dict) else ():
        group = export.get(key)
        if isinstance(group, dict) and isinstance(group.get("list"), list):
            yield from group["list"]


def _is_chat(chat: Any) -> bool:
    messages = chat.get("messages") if isinstance(chat, dict) else None
    return isinstance(messages, list) and any(
        isinstance(entry, dict)
        and {"id", "date"} <= entry.keys()
        and not entry.keys().isdisjoint(("text", "rich_message", "todo_list"))
        and ("from" in entry or "actor" in entry)
        for entry in messages
    )


def _entries(raw_entries: list[Any]) -> Iterator[_Entry]:
    for raw in raw_entries:
        try:
            yield _Entry.model_validate(raw)
        except ValidationError:
            continue


def _messages(entries: list[_Entry]) -> Iterator[Message]:
    """In a group with topics, each message "replies" to its topic's opening or to a message within it."""
    topic_of: dict[str | None, str] = {}
    for entry in entries:
        if entry.action == "topic_created":
            topic_of[entry.id] = entry.title or ""
            continue
        reply_to = None if entry.reply_to_peer_id else entry.reply_to_message_id
        topic = topic_of[entry.id] = topic_of.get(reply_to, "")
        date = entry.date.replace(tzinfo=None) if entry.date else None
        yield Message(entry.id, _author(entry), date, _text(entry), reply_to, topic)


def _author(entry: _Entry) -> str:
    # A deleted account has no name.
    author = entry.sender or entry.actor or entry.from_id or "unknown"
    return f"{author} (forwarded from {entry.forwarded_from})" if entry.forwarded_from else author


def _text(entry: _Entry) -> str:
    parts = [_rich_text(entry.text, ""), _rich_text(entry.rich_message), _rich_text(entry.items)]
    for listing in filter(None, (entry.poll, entry.todo_list)):
        parts.append(_rich_text(listing.get("question") or listing.get("title"), ""))
        parts += [f"- {_rich_text(answer)}" for answer in listing.get("answers") or ()]
    # Stickers, voice notes and animations have a media type, and file names that say nothing.
    if entry.file_name and not entry.media_type:
        parts.append(f"(file: {entry.file_name})")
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
