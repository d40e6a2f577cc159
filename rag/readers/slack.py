"""Slack's export: lists of users and chats, a folder a chat, and a JSON file a day."""

import html
import json
import re
from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from io import BytesIO
from typing import Any
from zipfile import ZipFile, ZipInfo

from istok.config.errors import ReadError
from istok.rag.readers.chats import Load, Message, cards, composed, date_of, in_order, read_chats
from istok.rag.readers.inline import linked, strip_colours, without_embedded_files
from istok.rag.readers.reading import MALFORMED, Reading

_USERS = ("org_users", "users")
_PRIVATE_LISTS = ("groups", "mpims", "dms")
_LISTS = (*_USERS, "channels", *_PRIVATE_LISTS)
_LOGS = ("integration_logs", "canvases", "lists", "file_conversations", "huddle_transcripts")
_LIST = re.compile(rf"(.*/|)(?:{'|'.join(_LISTS)})\.json")
_DAY = re.compile(r"(.*/|)([^/]+)/\d{4}-\d\d-\d\d\.json")
# Enterprise Grid has a folder for each workspace, and shared chats and all the users above them.
_TEAM = re.compile(r"(.*/|)teams/[^/]+/")
_MARKUP = re.compile(r"<((?:[@#!]|\w+:)[^<>|]+)(?:\|([^<>]*))?>")
_EVENT = re.compile(r"(?:channel|group)_(?:join|leave)")
_ID = re.compile(r"\b[A-Z][A-Z0-9]+\b")
_STAMP = re.compile(r'"ts"\s*:\s*"\d{10}(?:\.\d+)?"')
# These give an export away even when its lists have been left behind.
_DIRECT_DAY = re.compile(r"(.*/|)(?:D[A-Z0-9]{8,}|mpdm-[^/]+)/\d{4}-\d\d-\d\d\.json")
_SAMPLED_CHATS = 10


class Workspace:
    """Its files are opened only when needed. A damaged list raises ReadError."""

    def __init__(self, root: str, paths: Collection[str], load: Load, grid: "Workspace | None") -> None:
        self.root, self._load, self._grid = root, load, grid
        self.lists = {name: path for name in (*_LISTS, *_LOGS) if (path := f"{root}{name}.json") in paths}
        # These say who talks to whom, and about what.
        self.private_lists = [self.lists[name] for name in _PRIVATE_LISTS if name in self.lists]
        # The files of each chat, by its folder's name.
        self.days: dict[str, list[str]] = defaultdict(list)

    @cached_property
    def public(self) -> set[str]:
        """The folders that are known to be public channels. An export of one chat is always read."""
        kinds = ("channels", *_PRIVATE_LISTS)
        listed = [(kind, composed(chat["name"]), chat) for kind in kinds for chat in self._listed(kind)]
        if len(self.days) == 1 and len(listed) <= 1 and not self._grid and "org_users" not in self.lists:
            return set(map(composed, self.days))
        names = {name for _, name, _ in listed} | (self._grid.public if self._grid else set())
        return names - {name for kind, name, chat in listed if kind != "channels" or chat.get("is_private")}

    @cached_property
    def names(self) -> Mapping[str, str]:
        """Of users, channels and direct chats, by id."""
        users = {user["id"]: _user_name(user) for kind in _USERS for user in self._listed(kind)}
        names = ChainMap(users, dict(self._grid.names) if self._grid else {})
        names.update({channel["id"]: channel["name"] for channel in self._listed("channels")})
        for chat in self._listed("dms"):
            names[chat["id"]] = ", ".join(names.get(user, user) for user in chat.get("members") or ())
        return names

    def is_slack(self) -> bool:
        """Other programs have a `users.json` and files named by dates too."""
        sample = (self._load(days[0]) for days in list(self.days.values())[:_SAMPLED_CHATS])
        return "mpims" in self.lists or "dms" in self.lists or any(map(_STAMP.search, sample))

    def is_public(self, folder: str) -> bool:
        return composed(folder) in self.public

    def ids_in(self, folder: str) -> set[str]:
        """Of the users, channels and files that a chat mentions."""
        return {found for day in self.days[folder] for found in _ID.findall(self._load(day))}

    def alone(self, folder: str) -> bytes:
        """The zip that an export of this one chat would be."""
        days = {day.rpartition("/")[2]: self._load(day) for day in self.days[folder]}
        ids = sorted({folder}.union(*map(_ID.findall, days.values())))
        users = [{"id": each, "name": self.names[each]} for each in ids if each in self.names]
        files = {"users.json": json.dumps(users), "mpims.json": "[]"}
        with ZipFile(packed := BytesIO(), "w") as archive:
            for path, text in (files | {f"{folder}/{name}": day for name, day in days.items()}).items():
                # With no time in it, the same chat gives the same bytes.
                archive.writestr(ZipInfo(path), text)
        return packed.getvalue()

    def messages(self, day: str) -> list[Message]:
        entries = json.loads(self._load(day), strict=False)
        return [_message(each, self.names) for each in entries if not _EVENT.match(each.get("subtype") or "")]

    def _listed(self, kind: str) -> list[dict[str, Any]]:
        try:
            entries = json.loads(self._load(self.lists[kind]), strict=False) if kind in self.lists else []
            return [{"id": "", "name": str(entry.get("id")), **entry} for entry in entries]
        except MALFORMED as error:
            raise ReadError(f"the Slack export's {kind}.json is damaged: export it again") from error


def find_workspaces(paths: Collection[str], load: Load) -> list[Workspace]:
    roots = {found[1] for path in paths if (found := _LIST.fullmatch(path) or _DIRECT_DAY.fullmatch(path))}
    workspaces: dict[str, Workspace] = {}

    def at(root: str) -> Workspace:
        if root not in workspaces:
            grid = at(team[1]) if (team := _TEAM.fullmatch(root)) and team[1] in roots else None
            workspaces[root] = Workspace(root, paths, load, grid)
        return workspaces[root]

    for day in filter(None, map(_DAY.fullmatch, sorted(paths) if roots else ())):
        if day[1] in roots or ((team := _TEAM.fullmatch(day[1])) and team[1] in roots):
            at(day[1]).days[day[2]].append(day[0])
    # Even with no messages, the lists say who talks to whom.
    for root in (root for root in roots if f"{root}mpims.json" in paths):
        at(root)
    real = {root for root, workspace in workspaces.items() if workspace.is_slack()}
    real |= {team[1] for team in map(_TEAM.fullmatch, real) if team}
    return [workspace for root, workspace in sorted(workspaces.items()) if root in real]


def read_slack(workspaces: Sequence[Workspace]) -> Reading:
    chats: dict[str, list[Message]] = defaultdict(list)
    private, damaged = set(), []
    for workspace in workspaces:
        for folder, days in workspace.days.items():
            # Workspaces have channels of the same name.
            name = (workspace.root if len(workspaces) > 1 else "") + (workspace.names.get(folder) or folder)
            if not workspace.is_public(folder):
                private.add(name)
            for day in days:
                try:
                    chats[name] += workspace.messages(day)
                except MALFORMED:
                    damaged.append(day)
    notes = [f"days left out because they are damaged: {', '.join(damaged[:10])}"] if damaged else []
    return read_chats(in_order(chats), notes, private)


def _user_name(user: Any) -> str:
    profile = user.get("profile") or {}
    return str(user.get("real_name") or profile.get("real_name") or user.get("name") or "")


def _message(entry: Any, names: Mapping[str, str]) -> Message:
    def plain(markup: re.Match[str]) -> str:
        target, label = markup[1], markup[2]
        if target[0] in "@#!":
            return target[0].replace("!", "@") + (names.get(target[1:]) or label or target[1:]).lstrip("@")
        # Slack makes a link of anything like an address, with the text as its label.
        return linked(label, target) if label and target.partition("//")[2] != label else label or target

    user = entry.get("user")
    profile = entry.get("user_profile") or entry.get("bot_profile") or {}
    author = names.get(user) or _user_name(profile) or entry.get("username") or user or "bot"
    parts = [
        entry.get("text"),
        # A person's blocks repeat the text. An app's hold the message, and its text only announces it.
        *cards([block for block in entry.get("blocks") or () if block.get("type") != "rich_text"]),
        *cards(entry.get("attachments")),
        *(f"(file: {file['name']})" for file in entry.get("files") or () if file.get("name")),
    ]
    text = html.unescape(_MARKUP.sub(plain, "\n".join(dict.fromkeys(filter(None, parts)))))
    text = without_embedded_files(strip_colours(text))
    return Message(entry["ts"], author, date_of(entry["ts"]), text, entry.get("thread_ts"))
