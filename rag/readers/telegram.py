"""Telegram Desktop's JSON export, of one chat or of a whole account."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from istok.config.errors import ReadError
from istok.rag.chunking.chat import Message, chat_sections
from istok.rag.chunking.packing import pack
from istok.rag.readers.reading import Reading

_MESSAGES = re.compile(r'"messages"\s*:\s*\[')
_TELEGRAM_FIELD = re.compile(r'"(?:date_unixtime|from_id|text_entities)"\s*:')


class _Entity(BaseModel):
    text: str = ""
    href: str | None = None


class _Poll(BaseModel):
    question: str = ""
    answers: list[_Entity] = []


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str
    date: datetime | None = None
    sender: Annotated[str | None, Field(alias="from")] = None
    from_id: str | None = None
    actor: str | None = None
    forwarded_from: str | None = None
    text: str | list[str | _Entity] | None = None
    reply_to_message_id: str | None = None
    # Set when the reply is to a message of another chat, whose ids mean nothing here.
    reply_to_peer_id: str | None = None
    action: str | None = None
    title: str | None = None
    file_name: str | None = None
    media_type: str | None = None
    poll: _Poll | None = None


def read_export(text: str) -> Reading | None:
    """None when the text is some other JSON."""
    if not _MESSAGES.search(text):
        return None
    try:
        export = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        if (
            _TELEGRAM_FIELD.search(text)
            and isinstance(error, json.JSONDecodeError)
            and error.msg != "Extra data"
        ):
            raise ReadError(
                f"the Telegram export is cut short or damaged at line {error.lineno}: export the chat again"
            ) from error
        return None
    chats = [chat for chat in _chats(export) if _is_chat(chat)]
    if not chats:
        return None
    by_name: dict[str, list[Message]] = {}
    unread = 0
    for number, chat in enumerate(chats, 1):
        entries = list(_entries(chat["messages"]))
        unread += len(chat["messages"]) - len(entries)
        name = str(chat.get("name") or "")
        # Chats may share a name, and one with a deleted account has none.
        if name in by_name or (not name and len(chats) > 1):
            name = f"{name} {chat.get('id', number)}".strip()
        by_name.setdefault(name, []).extend(_messages(entries))
    notes = (f"messages left out because they are not in Telegram's form: {unread}",) if unread else ()
    return Reading(pack(chat_sections(by_name)), notes)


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
        and {"id", "date", "text"} <= entry.keys()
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
    pieces = entry.text if isinstance(entry.text, list) else [entry.text or ""]
    parts = ["".join(piece if isinstance(piece, str) else _entity_text(piece) for piece in pieces)]
    if entry.poll:
        parts += [entry.poll.question, *(f"- {answer.text}" for answer in entry.poll.answers)]
    # Stickers, voice notes and animations have a media type, and file names that say nothing.
    if entry.file_name and not entry.media_type:
        parts.append(f"(file: {entry.file_name})")
    return "\n".join(filter(None, parts))


def _entity_text(entity: _Entity) -> str:
    return f"{entity.text} ({entity.href})" if entity.href and entity.href != entity.text else entity.text
