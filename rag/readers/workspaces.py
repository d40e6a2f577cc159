"""The exports of Slack, a zip with a folder a channel, and of Mattermost, JSON Lines of posts."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from istok.config.errors import ReadError
from istok.rag.chunking.chat import Message
from istok.rag.readers.chats import date_of, in_order, read_chats
from istok.rag.readers.inline import linked, without_embedded_files
from istok.rag.readers.reading import Reading

_SLACK_LISTS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_SLACK_DAY = re.compile(r"([^/]+)/\d{4}-\d\d-\d\d\.json")
_SLACK_MARKUP = re.compile(r"<((?:[@#!]|\w+:)[^<>|]+)(?:\|([^<>]*))?>")
_SLACK_EVENT = re.compile(r"(?:channel|group)_(?:join|leave)")
_MATTERMOST = re.compile(r'(?m)^\s*\{(?=[^\n]*"type"\s*:\s*"version")(?=[^\n]*"version"\s*:\s*"?1\b)')
_MATTERMOST_ARRAY = re.compile(r'\s*\[\s*\{\s*"type"\s*:\s*"version"')
# What a record of another shape raises when it is taken apart.
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError, OSError)


def slack_root(paths: Collection[str]) -> str | None:
    """None for some other archive. An export may have been zipped again, inside a folder."""
    root = next((p.removesuffix("users.json") for p in paths if re.search(r"(^|/)users\.json$", p)), "")
    has_days = any(_SLACK_DAY.fullmatch(path.removeprefix(root)) for path in paths)
    return root if has_days and any(root + name in paths for name in _SLACK_LISTS) else None


def read_slack(paths: Collection[str], load: Callable[[str], bytes]) -> Reading:
    root = slack_root(paths) or ""
    days = [day for path in sorted(paths) if (day := _SLACK_DAY.fullmatch(path.removeprefix(root)))]

    def listed(name: str) -> Any:
        return json.loads(load(root + name)) if root + name in paths else []

    try:
        names = {user["id"]: _slack_name(user) for user in listed("users.json")}
        names |= {channel["id"]: channel["name"] for channel in listed("channels.json") if "id" in channel}
        public = {channel["name"] for channel in listed("channels.json") if not channel.get("is_private")}
        titles = {dm["id"]: ", ".join(names.get(u, u) for u in dm["members"]) for dm in listed("dms.json")}
    except _MALFORMED as error:
        raise ReadError(
            "the Slack export's lists of users or channels are damaged: export it again"
        ) from error
    chats: dict[str, list[Message]] = defaultdict(list)
    damaged = []
    for day in days:
        try:
            entries = (
                entry for entry in listed(day[0]) if not _SLACK_EVENT.match(entry.get("subtype") or "")
            )
            chats[titles.get(day[1], day[1])] += [_slack_message(entry, names) for entry in entries]
        except _MALFORMED:
            damaged.append(day[0])
    notes = [f"days left out because they are damaged: {', '.join(damaged[:10])}"] if damaged else []
    return read_chats(in_order(chats), notes, private=set(chats) - public if len(chats) > 1 else ())


def _slack_name(user: Any) -> str:
    return str(user.get("real_name") or user.get("profile", {}).get("real_name") or user.get("name") or "")


def _slack_message(entry: Any, names: Mapping[str, str]) -> Message:
    def plain(markup: re.Match[str]) -> str:
        target, label = markup[1], markup[2]
        if target[0] in "@#!":
            return target[0].replace("!", "@") + (names.get(target[1:]) or label or target[1:]).lstrip("@")
        # Slack makes a link of anything like an address, with the text as its label.
        return linked(label, target) if label and target.partition("//")[2] != label else label or target

    user = entry.get("user")
    profile = entry.get("user_profile") or entry.get("bot_profile") or {}
    author = names.get(user) or _slack_name(profile) or entry.get("username") or user or "bot"
    parts = [
        entry.get("text"),
        # A person's blocks repeat the text. An app's hold the message, and its text only announces it.
        *_cards([block for block in entry.get("blocks") or () if block.get("type") != "rich_text"]),
        *_cards(entry.get("attachments")),
        *(f"(file: {file['name']})" for file in entry.get("files") or () if file.get("name")),
    ]
    text = html.unescape(_SLACK_MARKUP.sub(plain, "\n".join(dict.fromkeys(filter(None, parts)))))
    return Message(
        entry["ts"], author, date_of(entry["ts"]), without_embedded_files(text), entry.get("thread_ts")
    )


def _cards(node: Any) -> Iterator[str]:
    """The text of the cards that apps and webhooks post, which Mattermost writes as Slack does."""
    if isinstance(node, list):
        for item in node:
            yield from _cards(item)
    elif isinstance(node, dict) and node.get("title") and "value" in node:
        yield f"{node['title']}: {node['value']}"
    elif isinstance(node, dict):
        for part in ("pretext", "title", "text", "fields", "elements", "blocks"):
            yield from _cards(node.get(part))
    elif isinstance(node, str):
        yield node


def read_mattermost(text: str) -> Reading | None:
    """None when the text is some other JSON."""
    if _MATTERMOST_ARRAY.match(text):
        # As plain JSON, its direct messages would be indexed.
        with suppress(ValueError, RecursionError):
            text = "\n".join(map(json.dumps, json.loads(text, strict=False)))
    if not _MATTERMOST.search(text[:2000]):
        return None
    records: dict[str, list[Any]] = defaultdict(list)
    unread = 0
    for line in filter(str.strip, text.split("\n")):
        try:
            record = json.loads(line, strict=False)
            records[record["type"]].append(record[record["type"]])
        except (*_MALFORMED, RecursionError):
            unread += 1
    if not records["post"] and not records["direct_post"]:
        return None
    users, channels = ([r for r in records[kind] if isinstance(r, dict)] for kind in ("user", "channel"))
    names = {
        u.get("username"): f"{u.get('first_name') or ''} {u.get('last_name') or ''}".strip() for u in users
    }
    private = {f"{c.get('team')}/{c.get('name')}" for c in channels if c.get("type") == "P"}
    chats: dict[str, list[Message]] = defaultdict(list)
    for post in (*records["post"], *records["direct_post"]):
        try:
            if "channel_members" in post:
                private.add(chat := ", ".join(sorted(post["channel_members"])))
            else:
                chat = f"{post['team']}/{post['channel']}"
            chats[chat] += list(_mattermost_thread(post, names))
        except _MALFORMED:
            unread += 1
    notes = [f"lines left out because they are not in Mattermost's form: {unread}"] if unread else []
    # The name of a channel that is titled in Cyrillic is a random string.
    for channel in channels:
        key, title = f"{channel.get('team')}/{channel.get('name')}", channel.get("display_name")
        if title and key in chats and (titled := f"{channel.get('team')}/{title}") not in {*chats, *private}:
            chats[titled] = chats.pop(key)
            private |= {titled} if key in private else set()
    return read_chats(in_order(chats), notes, private=private if len(chats) > 1 else ())


def _mattermost_thread(post: Any, names: Mapping[Any, str]) -> Iterator[Message]:
    """The export has no ids, so a message goes by its time in milliseconds."""
    for entry in (post, *(post.get("replies") or ())):
        if not (entry.get("type") or "").startswith("system_"):
            files = (f"(file: {file['path'].rpartition('/')[2]})" for file in entry.get("attachments") or ())
            props, moment = entry.get("props") or {}, entry["create_at"]
            text = "\n".join(filter(None, [entry["message"], *_cards(props.get("attachments")), *files]))
            # A webhook posts under the account of whoever set it up.
            author = props.get("override_username") or names.get(entry["user"]) or entry["user"]
            message = Message(str(moment), author, date_of(moment), text)
            yield message if entry is post else replace(message, reply_to=str(post["create_at"]))
