"""A project's issues, merge requests and wiki pages, each of which is one document with its comments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256
from typing import Annotated
from urllib.parse import quote

from pydantic import AliasPath, AwareDatetime, BaseModel, Field

from istok.rag import uris
from istok.rag.readers.discussions import FILE_NAME, Page, Post
from istok.rag.sources.gitlab_api import GitLabApi, Project
from istok.rag.sources.listing import Entry, File, Gone, Skipped, Unlisted, Withheld
from istok.rag.values import Document, Feature

# Where each is below `/-/`, in GitLab's links and in its API.
FOLDERS: dict[Feature, str] = {"issues": "issues", "merge_requests": "merge_requests", "wiki": "wikis"}
_NAMES = {"issues": ("Issue", "#"), "merge_requests": ("Merge request", "!")}
# A comment within a minute of the last change does not move `updated_at`. The rest is for clocks that differ.
_UNSETTLED = timedelta(minutes=5)
_OLDEST_FIRST = {"order_by": "created_at", "sort": "asc"}


# A deleted account leaves no author.
_Author = Annotated[str, Field(validation_alias=AliasPath("author", "name"))]


class _Listed(BaseModel):
    iid: int
    updated_at: AwareDatetime
    # Deleting a comment changes this and nothing else.
    user_notes_count: int | None = None
    confidential: bool | None = None


class _Item(_Listed):
    title: str
    description: str | None = None
    state: str
    author: _Author = "unknown"
    created_at: AwareDatetime
    labels: list[str] = []


class _Note(BaseModel):
    id: int
    body: str | None = None
    author: _Author = "unknown"
    created_at: AwareDatetime
    system: bool = False
    internal: bool | None = None
    # The older name of `internal`.
    confidential: bool | None = None
    resolved: bool | None = None
    path: str | None = Field(None, validation_alias=AliasPath("position", "new_path"))
    line: int | None = Field(None, validation_alias=AliasPath("position", "new_line"))


class _Discussion(BaseModel):
    notes: list[_Note]


class _WikiPage(BaseModel):
    slug: str
    title: str
    content: str | None = None
    # Only versions of GitLab that have comments on wiki pages give it.
    wiki_page_meta_id: int | None = None


class ProjectPages:
    """One feature of one project. `known` are its documents in the base."""

    def __init__(self, api: GitLabApi, project: Project, feature: Feature, known: Sequence[Document]) -> None:
        self._api, self._project, self._feature = api, project, feature
        self._folder = f"-/{FOLDERS[feature]}"
        self.uri = f"{project.uri}/{self._folder}"
        self._route = f"projects/{project.id}/{FOLDERS[feature]}"
        self._versions = {document.uri: document.version for document in known}
        self._filters = {"state": "all"} | ({"confidential": "false"} if feature == "issues" else {})
        self._now = datetime.now(UTC)

    def entries(self, *, in_full: bool) -> list[Entry]:
        """`in_full`: also look for the changes that only a full listing shows."""
        files = self._wiki_pages(in_full) if self._feature == "wiki" else self._items(in_full)
        if files is not None:
            left = self._versions.keys() - {file.uri for file in files}
            return [*files, *map(self._gone, left)]
        if self._versions:
            option = self._feature.replace("_", "-")
            advice = f"Nothing was removed; `istok ingest {self._project.uri} --no-{option}` removes them."
            return [Unlisted(self.uri, f"GitLab no longer shows them to GITLAB_TOKEN. {advice}")]
        return [Skipped(self.uri, "closed to GITLAB_TOKEN")]

    def _gone(self, uri: str) -> Gone:
        if self._feature != "issues":
            return Gone(uri)
        if item := self._item(int(uri.rpartition("/")[2])):
            return Gone(uri, withheld=bool(item.confidential))
        # To a token below Reporter, a confidential issue looks the same as a deleted one.
        project = self._api.project(self._project.id)
        return Gone(uri, in_doubt=not (project and project.shows_confidential))

    def _items(self, in_full: bool) -> list[File] | None:
        known = {int(uri.rpartition("/")[2]): version for uri, version in self._versions.items()}
        listed = None if in_full or not known else self._changes(known)
        if listed is None:
            if (listed := self._list(_OLDEST_FIRST)) is None:
                return None
            # Pages shift when an item is deleted during the listing, so absence from it proves nothing.
            missing = known.keys() - {item.iid for item in listed}
            listed += filter(None, map(self._item, sorted(missing)))
            known = {}
        # Oldest change first, so that the next `updated_after` skips nothing if this sync is interrupted.
        for item in sorted(listed, key=lambda item: item.updated_at):
            known.pop(item.iid, None)
            if not item.confidential:
                again = f" {self._now.isoformat()}" if self._now - item.updated_at < _UNSETTLED else ""
                known[item.iid] = f"{item.updated_at.isoformat()} {item.user_notes_count}{again}"
        word = _NAMES[self._feature][0].lower().replace(" ", "-")
        return [
            File(self._document(str(iid), f"{word}-{iid}", version), 0, partial(self._read, iid), FILE_NAME)
            for iid, version in known.items()
        ]

    def _changes(self, known: Mapping[int, str]) -> list[_Listed] | None:
        """The items that may have changed. None when some have left, which takes a full listing to find."""
        since = max(datetime.fromisoformat(version.split()[0]) for version in known.values()) - _UNSETTLED
        changed = self._list({**_OLDEST_FIRST, "updated_after": since.isoformat()}) or []
        # A deleted comment is most often a recent one, and the same request counts all the items.
        newest = {**self._filters, "order_by": "updated_at", "sort": "desc"}
        if (page := self._api.first_page(self._route, newest, list[_Listed])) is None:
            return None
        recent, total = page
        listed = [*changed, *recent]
        # GitLab does not count past 10,000.
        return listed if total in (None, len(known.keys() | {item.iid for item in listed})) else None

    def _list(self, parameters: Mapping[str, str]) -> list[_Listed] | None:
        return self._api.every(self._route, {**self._filters, **parameters}, list[_Listed])

    def _item(self, iid: int) -> _Item | None:
        return self._api.one(f"{self._route}/{iid}", _Item)

    def _read(self, iid: int) -> bytes:
        # A long sync reads an item well after it was listed, when it may have become confidential.
        item = self._item(iid)
        if item is None:
            return b""
        if item.confidential:
            raise Withheld("confidential")
        name, sign = _NAMES[self._feature]
        context = (f"{sign}{iid}", "open" if item.state == "opened" else item.state)
        labels = f"Labels: {', '.join(item.labels)}" if item.labels else None
        text = "\n\n".join(filter(None, (item.title, item.description, labels)))
        description = Post(author=item.author, date=item.created_at, context=context, text=text)
        route = f"{self._route}/{iid}/discussions"
        discussions = self._api.every(route, {}, list[_Discussion]) if item.user_notes_count != 0 else None
        threads = [posts for each in discussions or () if (posts := list(_posts(each.notes, context)))]
        page = Page(title=f"{name} {sign}{iid}: {item.title}", description=description, threads=threads)
        return page.model_dump_json().encode()

    def _wiki_pages(self, in_full: bool) -> list[File] | None:
        pages = self._api.every(self._route, {"with_content": "1"}, list[_WikiPage])
        return None if pages is None else [self._wiki_file(page, in_full) for page in pages]

    def _wiki_file(self, page: _WikiPage, in_full: bool) -> File:
        version = sha256(page.model_dump_json().encode()).hexdigest()
        if page.wiki_page_meta_id:
            # Nothing tells whether a page's comments have changed, so they are read at each full listing.
            before = self._versions.get(f"{self.uri}/{uris.encode(page.slug)}", "")
            is_fresh = before.startswith(version) and not in_full
            version = before if is_fresh else f"{version} {self._now.isoformat()}"
        document = self._document(page.slug, page.slug, version)
        return File(document, len(page.content or ""), partial(self._read_wiki, page), FILE_NAME)

    def _read_wiki(self, page: _WikiPage) -> bytes:
        route = f"projects/{self._project.id}/wiki_pages/{page.wiki_page_meta_id}/notes"
        notes = self._api.every(route, _OLDEST_FIRST, list[_Note]) if page.wiki_page_meta_id else None
        threads = [[post] for post in _posts(notes or (), ())]
        return Page(title=page.title, text=page.content or "", threads=threads).model_dump_json().encode()

    def _document(self, key: str, name: str, version: str) -> Document:
        url = f"{self._api.address}/{quote(self._project.path_with_namespace)}/{self._folder}/{quote(key)}"
        uri, path = f"{self.uri}/{uris.encode(key)}", f"{self._folder}/{name}"
        return replace(self._project.document(self._feature), uri=uri, path=path, version=version, url=url)


def _posts(notes: Sequence[_Note], context: tuple[str, ...]) -> Iterator[Post]:
    for note in notes:
        if note.system or note.internal or note.confidential or not note.body:
            continue
        line = note.path and note.path + (f":{note.line}" if note.line else "")
        own = (*context, *filter(None, (line, "resolved" if note.resolved else None)))
        yield Post(note_id=note.id, author=note.author, date=note.created_at, context=own, text=note.body)
