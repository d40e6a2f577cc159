"""A GitLab project, group or namespace: REST finds the projects and their pages, and git gets the files."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from hashlib import sha256
from typing import Annotated
from urllib.parse import quote

from httpx import Client
from pydantic import AliasPath, AwareDatetime, BaseModel, Field

from istok.config import Settings
from istok.config.errors import SettingsError, SourceError
from istok.rag import uris
from istok.rag.progress import progress_bar
from istok.rag.readers.discussions import FILE_NAME, Page, Post
from istok.rag.sources import listing
from istok.rag.sources.gitlab_api import GitLabApi, Project, project_pages, project_uri
from istok.rag.sources.listing import Entry, File, Gone, Renamed, ServerUnusable, Skipped, Unlisted, Withheld
from istok.rag.sources.mirror import Blobs, Mirror, NoSuchRef, drop_mirrors, was_public
from istok.rag.sources.overlap import Overlap
from istok.rag.sources.web import require
from istok.rag.store.documents.origins import Origin
from istok.rag.values import Document, Feature

_SCHEME = "gitlab://"
_PARALLEL_FETCHES = 4
# The first sync in each period of this length lists every issue, and not only those that have changed.
FULL_LISTING_SECONDS = 3600
_AWAITS_DELETION = "awaits deletion"

# The ids of the projects in the base, by uri. A clone under its GitLab name has none.
Indexed = Mapping[str, int | None]
# Where each is below `/-/`, in GitLab's links and in its API.
FOLDERS: dict[Feature, str] = {"issues": "issues", "merge_requests": "merge_requests", "wiki": "wikis"}
_NAMES = {"issues": ("Issue", "#"), "merge_requests": ("Merge request", "!")}
# A comment within a minute of the last change does not move `updated_at`. The rest is for clocks that differ.
_UNSETTLED = timedelta(minutes=5)
_OLDEST_FIRST = {"order_by": "created_at", "sort": "asc"}


# A deleted account leaves no author.
_Author = Annotated[str, Field(validation_alias=AliasPath("author", "name"))]


class GitLabSource:
    def __init__(
        self, origin: Origin, overlap: Overlap, settings: Settings, http: Client, blobs: Blobs
    ) -> None:
        uri = origin.root
        require(uri, GITLAB_URL=settings.GITLAB_URL)
        if overlap.features and not settings.GITLAB_TOKEN:
            raise SettingsError(f"GitLab shows comments only to its users: set GITLAB_TOKEN to read {uri}.")
        self._uri, self._ref, self._was_synced = uri, origin.ref, origin.synced_at is not None
        self._overlap, self._settings, self._token = overlap, settings, settings.GITLAB_TOKEN
        is_recent = origin.synced_at and _period(origin.synced_at) == _period(datetime.now(UTC))
        self._in_full = not (is_recent or overlap.only)
        self._api, self._blobs = GitLabApi(http, str(settings.GITLAB_URL), self._token), blobs

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        held = defaultdict(list)
        for document in known:
            held[project_uri(document.project or ""), document.project_id].append(document)
        indexed = dict(sorted((pair for pair in held if pair[0] != _SCHEME), key=lambda pair: pair[1] or 0))
        listed = self._named_projects(indexed) if self._overlap.only else self._projects(indexed)
        if not (listed or self._token or any(was_public(uri, self._settings) for uri in indexed)):
            raise SourceError("GitLab lists no public projects here, and GITLAB_TOKEN is not set")
        projects = {project.uri: project for project in listed if not project.awaits_deletion}
        leaving = {project.former_uri for project in listed if project.awaits_deletion} - projects.keys()
        # Two projects share a path in the base when one was renamed to where the other had been.
        indexed |= {uri: project.id for uri, project in projects.items() if (uri, project.id) in held}
        yield from self._unlisted(indexed, projects, leaving)
        for (uri, number), documents in held.items():
            if number not in (None, indexed.get(uri)):
                yield from (Gone(document.uri) for document in documents)
        chosen = [project for project in projects.values() if wanted(project.uri)]
        own = [held[project.uri, project.id] + held[project.uri, None] for project in chosen]
        pool = ThreadPoolExecutor(_PARALLEL_FETCHES)
        try:
            with progress_bar("Fetching", len(chosen), "projects") as bar:
                for entries in pool.map(partial(self._project_entries, wanted), chosen, own):
                    yield from (entry for entry in entries if wanted(entry.uri))
                    bar.update()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def _unlisted(self, indexed: Indexed, projects: dict[str, Project], leaving: set[str]) -> Iterator[Entry]:
        """What has become of the known projects that are not where they were. Adds those the list missed."""
        # A project that was forgotten must not come back under a new name.
        apart = {part.root for part in self._overlap.inner if part.root.startswith(_SCHEME)}
        apart -= {
            part for part in apart for uri in projects if uris.within(part, uri) or uris.within(uri, part)
        }
        left = dict.fromkeys(leaving, _AWAITS_DELETION)
        new_uris = {}
        for uri in sorted((indexed.keys() | apart) - leaving):
            if uri in projects and indexed[uri] in (None, projects[uri].id):
                continue
            # Pages shift when a project is deleted during the listing, so absence from it proves nothing.
            project = self._api.project(indexed.get(uri) or _path_of(uri))
            if project is None and uri in projects:
                left[uri] = "replaced by another project"
            elif project is None:
                if uri in indexed:
                    yield self._vanished(uri)
            elif project.awaits_deletion:
                left[uri] = _AWAITS_DELETION
            elif project.uri == uri:
                projects[uri] = project
            elif uris.within(project.uri, self._uri):
                new_uris[uri] = project.uri
            else:
                left[uri] = "moved to another group"
        if new_uris:
            raise Renamed(new_uris)
        for uri, reason in sorted(left.items()):
            drop_mirrors(uri, self._settings)
            yield Skipped(uri, reason, has_left=True)

    def _vanished(self, uri: str) -> Entry:
        """A project that answers 404 lists no files, so its documents leave as deleted files do."""
        if self._token:
            drop_mirrors(uri, self._settings)
        elif not was_public(uri, self._settings):
            return Unlisted(uri, "the project is private, and GITLAB_TOKEN is not set (404)")
        return Skipped(uri, "gone from GitLab")

    def _named_projects(self, indexed: Indexed) -> list[Project]:
        found = []
        for uri in sorted(self._overlap.only):
            project = self._api.project(_path_of(uri))
            is_in_place = project and project.uri == uri and indexed.get(uri) in (None, project.id)
            if not project or not is_in_place or project.awaits_deletion:
                raise listing.Rearranged
            found.append(project)
        return found

    def _projects(self, indexed: Indexed) -> list[Project]:
        path = _path_of(self._uri)
        # Once another project has taken the path, only the id leads to the one that was ingested.
        project = self._api.project(known_id) if (known_id := indexed.get(self._uri)) else None
        if "/" in path and (project is None or project.awaits_deletion):
            project = self._api.project(path) or project
        if project and project.awaits_deletion:
            return [project]
        found = [project] if project else self._api.namespace_projects(path)
        # A clone under its GitLab name has no id, and is no sign that GitLab ever had the project.
        was_here = (uris.within(uri, self._uri) and (indexed[uri] or self._was_synced) for uri in indexed)
        if found is None and any(was_here):
            return []
        if found is None:
            hint = "GITLAB_TOKEN can see" if self._token else "is public, and GITLAB_TOKEN is not set"
            raise listing.NoSuchSource(f"GitLab has no project, group or user {path} that {hint} (404)")
        inside = [project for project in found if uris.within(project.former_uri, self._uri)]
        if found and not inside:
            # GitLab answers to an old name, and to any letter case, but citations need the real one.
            raise Renamed({self._uri: project.uri if project else self._new_group(found, indexed)})
        return inside

    def _new_group(self, found: list[Project], indexed: Indexed) -> str:
        """A group may have moved to another depth, so it is told by where a known project of it is now."""
        for uri in sorted(indexed):
            rest = uri.removeprefix(self._uri)
            if (project := self._api.project(indexed[uri] or _path_of(uri))) and project.uri.endswith(rest):
                group = project.uri.removesuffix(rest)
                if all(uris.within(other.uri, group) for other in found):
                    return group
        # With nothing to go by, the name is only suggested: a guess must not widen a remembered source.
        guess = "/".join(found[0].uri.split("/")[: self._uri.count("/") + 1])
        raise SourceError(f"GitLab now calls it {guess}: ingest it under that name")

    def _project_entries(
        self, wanted: Callable[[str], bool], project: Project, known: Sequence[Document]
    ) -> list[Entry]:
        entries = self._files(project, was_read=any(document.feature not in FOLDERS for document in known))
        for feature in FOLDERS:
            own = [document for document in known if document.feature == feature]
            pages = ProjectPages(self._api, project, feature, own)
            if feature not in self._overlap.features or not project.has(feature) or not wanted(pages.uri):
                entries += (Gone(document.uri) for document in own)
                continue
            try:
                entries += pages.entries(in_full=self._in_full)
            except ServerUnusable:
                raise
            except SourceError as error:
                entries.append(Unlisted(pages.uri, str(error)))
        return entries

    def _files(self, project: Project, *, was_read: bool) -> list[Entry]:
        if project.empty_repo or not project.has("repository"):
            return [Skipped(project.uri, "empty repository")]
        name, repository = project.path_with_namespace, project.document("repository")
        mirror = Mirror(repository, self._api.clone_url(project), self._settings, self._token)
        default = f"refs/heads/{project.default_branch}" if project.default_branch else "HEAD"
        try:
            return mirror.entries(self._ref or default, project_pages(self._api.address, name), self._blobs)
        except ServerUnusable:
            raise
        except SourceError as error:
            # Few branches exist in every project of a group.
            if isinstance(error, NoSuchRef) and self._ref and project.uri != self._uri and not was_read:
                return [Skipped(project.uri, "no such ref")]
            return [Unlisted(project.uri, str(error))]


def _period(moment: datetime) -> float:
    return moment.timestamp() // FULL_LISTING_SECONDS


def _path_of(uri: str) -> str:
    return uris.decode(uri.removeprefix(_SCHEME))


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
