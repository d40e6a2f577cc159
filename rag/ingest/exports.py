"""Chat exports in a sync: an unpacked one reads as its zip does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256

from istok.config import Settings
from istok.rag import uris
from istok.rag.readers.decoding import decode_text
from istok.rag.readers.exports import Export, find_exports
from istok.rag.readers.signatures import check_unpacked_size
from istok.rag.readers.slack import Workspace
from istok.rag.sources.listing import Entry, File, Gone, Unlisted, Withheld, check_size, size_limit
from istok.rag.sources.local import volume_of_folder
from istok.rag.store.browsing.contents import PRIVATE_CHAT


class PrivateChat(Withheld):
    def __init__(self, export_uri: str, *, in_doubt: bool) -> None:
        super().__init__(PRIVATE_CHAT)
        self.export_uri, self.in_doubt = export_uri, in_doubt


def with_exports(entries: Sequence[Entry], settings: Settings) -> list[Entry]:
    """A Slack chat's days become one file, and fetching a private chat's file raises `PrivateChat`.

    Such a file's version follows its export's lists, so they are opened only when something has changed.
    """
    files = {
        f"{entry.document.repository}/{entry.document.path}": entry
        for entry in entries
        if isinstance(entry, File) and not entry.read_as
    }

    def load(path: str) -> str:
        return "" if files[path].size > size_limit(settings) else decode_text(files[path].fetch()) or ""

    unlisted = [entry.uri for entry in entries if isinstance(entry, Unlisted)]
    changed: dict[str, Entry | None] = {}
    for export in find_exports(files, load):
        paths = [*export.files, *export.unread]
        if paths and any(uris.within(uri, _folder_uri(export, paths[0], files)) for uri in unlisted):
            # A list may be out of reach. The files stay as they are until the export is listed whole.
            changed |= {files[path].uri: None for path in paths}
            continue
        changed |= {entry.uri: entry for entry in _entries(export, files, changed, settings)}
    kept = [entry for entry in entries if entry.uri not in changed]
    return [*kept, *filter(None, changed.values())]


def _entries(
    export: Export, files: Mapping[str, File], changed: Mapping[str, Entry | None], settings: Settings
) -> Iterator[Entry]:
    # What a list that is over the limit says becomes known when the limit is raised.
    lists = _digest([str(size_limit(settings)), *(files[path].document.version for path in export.lists)])
    chats = export.workspace.days if export.workspace else {}
    days = {day for chat in chats.values() for day in chat}

    def guarded(file: File, path: str) -> File:
        def fetch() -> bytes:
            if not settings.ISTOK_PRIVATE_CHATS and path in export.private():
                # Lists that are missing or damaged make all files seem private.
                in_doubt = len(export.private()) >= len(export.files)
                raise PrivateChat(_folder_uri(export, path, files), in_doubt=in_doubt)
            check_size(file.size, settings)
            return file.fetch()

        document = replace(file.document, version=f"{lists} {file.document.version}")
        return replace(file, document=document, fetch=fetch, size=min(file.size, size_limit(settings)))

    for path in export.files:
        # One export may lie within another, and each has its say.
        if path not in days and isinstance(file := changed.get(files[path].uri, files[path]), File):
            yield guarded(file, path)
    for folder, chat in chats.items():
        assert export.workspace
        yield guarded(_slack_chat(export.workspace, folder, [files[day] for day in chat], settings), chat[0])
    withheld = export.workspace.private_lists if export.workspace and not settings.ISTOK_PRIVATE_CHATS else ()
    yield from (Gone(files[path].uri, withheld=path in withheld) for path in (*days, *export.unread))


def _slack_chat(workspace: Workspace, folder: str, days: Sequence[File], settings: Settings) -> File:
    """It goes by its folder's uri."""

    def fetch() -> bytes:
        check_unpacked_size(sum(day.size for day in days), settings)
        return workspace.alone(folder)

    day = days[0].document
    document = replace(
        day,
        uri=day.uri.rpartition("/")[0],
        path=day.path.rpartition("/")[0] or folder,
        version=_digest([f"{each.uri} {each.document.version}" for each in days])
        + volume_of_folder(day.version),
        url=day.url.removesuffix(f"/{day.name}") if day.url else None,
    )
    return File(document, max(each.size for each in days), fetch, "chat.zip")


def _folder_uri(export: Export, path: str, files: Mapping[str, File]) -> str:
    return files[path].uri.rsplit("/", path.removeprefix(export.root).count("/") + 1)[0]


def _digest(versions: Sequence[str]) -> str:
    return sha256("\n".join(sorted(versions)).encode()).hexdigest()[:16]
