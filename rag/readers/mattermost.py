"""Mattermost's bulk export: JSON Lines of users, channels and posts."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from istok.rag.readers.chats import Message, cards, date_of, in_order, read_chats
from istok.rag.readers.inline import strip_colours
from istok.rag.readers.reading import MALFORMED, Reading

_VERSION = re.compile(r'(?m)^\s*\{(?=[^\n]*"type"\s*:\s*"version")(?=[^\n]*"version"\s*:\s*"?1\b)')
_ARRAY = re.compile(r'\s*\[\s*\{\s*"type"\s*:\s*"version"')


class _Export:
    def __init__(self, text: str) -> None:
        if _ARRAY.match(text):
            # As plain JSON, its direct messages would be indexed.
            with suppress(ValueError, RecursionError):
                text = "\n".join(map(json.dumps, json.loads(text, strict=False)))
        self.records: dict[str, list[Any]] = defaultdict(list)
        self.posts: dict[str, list[Any]] = defaultdict(list)
        self.private: set[str] = set()
        self.unread, has_lost_channel = 0, False
        for line in filter(str.strip, text.split("\n") if _VERSION.search(text[:2000]) else ()):
            try:
                record = json.loads(line, strict=False)
                self._add(record["type"], record[record["type"]])
            except MALFORMED:
                self.unread += 1
                has_lost_channel |= '"channel"' in line and '"post"' not in line
        if has_lost_channel:
            # The damaged line may be the one that calls a channel private.
            listed = {f"{each.get('team')}/{each.get('name')}" for each in self.records["channel"]}
            self.private |= self.posts.keys() - listed
        # An export of one chat is always read.
        if len(self.posts) < 2 and not self.unread:
            self.private.clear()

    def _add(self, kind: str, record: Any) -> None:
        if kind == "direct_post":
            self.private.add(chat := ", ".join(sorted(record["channel_members"])))
            self.posts[chat].append(record)
        elif kind == "post":
            self.posts[f"{record['team']}/{record['channel']}"].append(record)
        elif isinstance(record, dict):
            self.records[kind].append(record)
            if kind == "channel" and record.get("type", "O") != "O":
                self.private.add(f"{record.get('team')}/{record.get('name')}")


def read_mattermost(text: str) -> Reading | None:
    """None when the text is some other JSON."""
    export = _Export(text)
    if not export.posts:
        return None
    names = {
        user.get("username"): f"{user.get('first_name') or ''} {user.get('last_name') or ''}".strip()
        for user in export.records["user"]
    }
    chats: dict[str, list[Message]] = defaultdict(list)
    private, unread = export.private, export.unread
    for chat, posts in export.posts.items():
        for post in posts:
            try:
                chats[chat] += list(_thread(post, names))
            except MALFORMED:
                unread += 1
    notes = [f"lines left out because they are not in Mattermost's form: {unread}"] if unread else []
    # The name of a channel that is titled in Cyrillic is a random string.
    for channel in export.records["channel"]:
        key, title = f"{channel.get('team')}/{channel.get('name')}", channel.get("display_name")
        if title and key in chats and (titled := f"{channel.get('team')}/{title}") not in {*chats, *private}:
            chats[titled] = chats.pop(key)
            private |= {titled} if key in private else set()
    return read_chats(in_order(chats), notes, private)


def sent_files(text: str) -> Iterator[tuple[str, bool]]:
    """Each attachment's path, and whether its chat is public."""
    export = _Export(text)
    for chat, posts in export.posts.items():
        for post in posts:
            with suppress(*MALFORMED):
                for entry in (post, *(post.get("replies") or ())):
                    for file in entry.get("attachments") or ():
                        yield str(file["path"]), chat not in export.private


def _thread(post: Any, names: Mapping[Any, str]) -> Iterator[Message]:
    """The export has no ids, so a message goes by its time in milliseconds."""
    for entry in (post, *(post.get("replies") or ())):
        if not (entry.get("type") or "").startswith("system_"):
            files = (f"(file: {file['path'].rpartition('/')[2]})" for file in entry.get("attachments") or ())
            props, moment = entry.get("props") or {}, entry["create_at"]
            text = "\n".join(filter(None, [entry["message"], *cards(props.get("attachments")), *files]))
            # A webhook posts under the account of whoever set it up.
            author = props.get("override_username") or names.get(entry["user"]) or entry["user"]
            message = Message(str(moment), author, date_of(moment), strip_colours(text))
            yield message if entry is post else replace(message, reply_to=str(post["create_at"]))
