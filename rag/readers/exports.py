"""Chat exports among the paths of a zip or a source, and which of their files belong to private chats."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from istok.rag.readers import mattermost, telegram
from istok.rag.readers.chats import Load, composed, read_chat_lines
from istok.rag.readers.reading import Reading, Text
from istok.rag.readers.slack import Workspace, find_workspaces

_TELEGRAM_CHAT = re.compile(r"(.*?/|)chats/chat_\d+/(?:messages\d*\.html|(?:files|contacts|photos)/.+)")
_TELEGRAM_LIST = re.compile(r"(.*/|)lists/(?:chats|contacts|frequent|sessions)\.html")
_TELEGRAM_FILE = re.compile(r"(?:chats/chat_\d+|lists|stories|profile_\w+)/.+|export_results\.html")
_TELEGRAM_ICON = "images/media_call.png"
_TELEGRAM_STYLE = ("css/style.css", "js/script.js")
_MATTERMOST_FILE = re.compile(r"(.*?/|)data/\d{8}/teams/[^/]+/channels/[^/]+/users/.+")
# Where slackdump puts a file, by its id.
_SLACK_UPLOAD = re.compile(r"__uploads/([^/]+)/.+")
# An object on each of the first two lines, and not the version with which Mattermost's export begins.
_LINES_OF_DATA = re.compile(r'\s*\{(?![^\n]*"type": ?"version")[^\n]*\}\s*\n\{')


@dataclass(frozen=True, slots=True)
class Export:
    """Names alone make one, so it may turn out to be none. Then none of its files is private."""

    # A folder's path with its slash, or "".
    root: str
    # The files that tell which chats are private.
    lists: Sequence[str]
    # The files that may belong to a private chat.
    files: Sequence[str]
    # Those that do, or that cannot be told not to. The first call opens the lists.
    private: Callable[[], Collection[str]]
    # Files that are no documents.
    unread: Sequence[str] = ()
    # In Slack's export a chat is many files.
    workspace: Workspace | None = None


def read_json_chat(text: Text, head: str) -> Reading | None:
    """A chat is read whole, for its threads. JSON Lines show in their `head` whether they are one."""
    if _LINES_OF_DATA.match(head) and not read_chat_lines(head):
        return None
    whole = text.whole()
    return mattermost.read_mattermost(whole) or telegram.read_export(whole) or read_chat_lines(whole)


def find_exports(paths: Collection[str], load: Load) -> list[Export]:
    below: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        for end in (0, *(slash.end() for slash in re.finditer("/", path))):
            below[path[:end]].append(path)
    slack = (_slack(workspace, below) for workspace in find_workspaces(paths, load))
    return [*slack, *_telegram(paths, below, load), *_mattermost(paths, below, load)]


def _slack(workspace: Workspace, below: dict[str, list[str]]) -> Export:
    root = workspace.root
    owners = {path: folder for folder in workspace.days for path in below[f"{root}{folder}/"]}
    uploads = {p: m[1] for p in below[f"{root}__uploads/"] if (m := _SLACK_UPLOAD.fullmatch(p, len(root)))}

    def private() -> set[str]:
        public = list(filter(workspace.is_public, workspace.days))
        shared = {each for folder in public for each in workspace.ids_in(folder)} if uploads else set()
        shared.update(public)
        return {path for path, owner in (owners | uploads).items() if owner not in shared}

    lists = list(workspace.lists.values())
    return Export(root, lists, [*owners, *uploads], cache(private), lists, workspace)


def _telegram(paths: Collection[str], below: dict[str, list[str]], load: Load) -> Iterator[Export]:
    roots = {found[1] for found in map(_TELEGRAM_CHAT.fullmatch, paths) if found}
    listing = (found[1] for found in map(_TELEGRAM_LIST.fullmatch, paths) if found)
    for root in sorted(roots.union(root for root in listing if f"{root}export_results.html" in paths)):
        names = [path.removeprefix(root) for path in below[root]]
        lists = [root + name for name in names if re.fullmatch(r"[^/]+\.json|lists/chats\.html", name)]
        files = [root + name for name in names if _TELEGRAM_FILE.fullmatch(name)]
        yield Export(root, lists, files, cache(partial(_private_in_telegram, root, lists, files, load)))
    for root in (path.removesuffix(_TELEGRAM_ICON) for path in paths if path.endswith(_TELEGRAM_ICON)):
        yield Export(root, (), (), tuple, [root + name for name in _TELEGRAM_STYLE if root + name in paths])


def _private_in_telegram(root: str, lists: Sequence[str], files: Sequence[str], load: Load) -> set[str]:
    """A file that several chats have is saved once, so a group's file says nothing of its folder."""
    sent = {composed(root + path) for name in lists for path in telegram.group_files(load(name))}
    index = load(page) if (page := f"{root}lists/chats.html") in lists else ""
    groups = tuple(root + folder for folder in telegram.group_folders(index))
    return {path for path in files if composed(path) not in sent and not path.startswith(groups)}


def _mattermost(paths: Collection[str], below: dict[str, list[str]], load: Load) -> Iterator[Export]:
    lists: dict[str, list[str]] = {found[1]: [] for found in map(_MATTERMOST_FILE.fullmatch, paths) if found}
    for path in paths:
        root = path[: path.rfind("/") + 1]
        # Under another ending, only its content tells an export from a project's own JSON.
        may_be = path.endswith((".json", ".jsonc", ".ndjson")) and below[f"{root}data/"]
        if path.endswith(".jsonl") or (may_be and any(mattermost.sent_files(load(path)))):
            lists.setdefault(root, []).append(path)
    for root, own in lists.items():
        if files := below[f"{root}data/"]:
            yield Export(root, own, files, cache(partial(_private_in_mattermost, root, own, files, load)))


def _private_in_mattermost(root: str, lists: Sequence[str], files: Sequence[str], load: Load) -> set[str]:
    is_public: dict[str, bool] = defaultdict(bool)
    for name in lists:
        for path, public in mattermost.sent_files(load(name)):
            is_public[composed(f"{root}data/{path.removeprefix('data/')}")] |= public
    return {path for path in files if not is_public.get(composed(path), not _MATTERMOST_FILE.fullmatch(path))}
