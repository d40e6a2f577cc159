"""A GitLab project, group or user's namespace: REST to find the projects, git to get their files."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial

from httpx import Client

from istok.config import Settings
from istok.config.errors import SettingsError, SourceError
from istok.rag import uris
from istok.rag.progress import progress_bar
from istok.rag.sources import listing
from istok.rag.sources.gitlab_api import GitLabApi, Project, project_pages, project_uri
from istok.rag.sources.gitlab_pages import FOLDERS, ProjectPages
from istok.rag.sources.listing import Entry, Extent, Gone, Renamed, ServerUnusable, Skipped, Unlisted
from istok.rag.sources.mirror import Blobs, Mirror, NoSuchRef, drop_mirrors, was_public
from istok.rag.sources.web import require
from istok.rag.store.documents.origins import Origin
from istok.rag.values import Document

_SCHEME = "gitlab://"
_PARALLEL_FETCHES = 4
# The first sync in each period of this length lists every issue, and not only those that have changed.
FULL_LISTING_SECONDS = 3600
_AWAITS_DELETION = "awaits deletion"

# The ids of the projects in the base, by uri. A clone under its GitLab name has none.
Indexed = Mapping[str, int | None]


class GitLabSource:
    def __init__(
        self, origin: Origin, extent: Extent, settings: Settings, http: Client, blobs: Blobs
    ) -> None:
        uri = origin.root
        require(uri, GITLAB_URL=settings.GITLAB_URL)
        if extent.features and not settings.GITLAB_TOKEN:
            raise SettingsError(f"GitLab shows comments only to its users: set GITLAB_TOKEN to read {uri}.")
        self._uri, self._ref, self._was_synced = uri, origin.ref, origin.synced_at is not None
        self._extent, self._settings, self._token = extent, settings, settings.GITLAB_TOKEN
        is_recent = origin.synced_at and _period(origin.synced_at) == _period(datetime.now(UTC))
        self._in_full = not (is_recent or extent.only)
        self._api, self._blobs = GitLabApi(http, str(settings.GITLAB_URL), self._token), blobs

    def entries(self, known: Collection[Document], wanted: Callable[[str], bool]) -> Iterator[Entry]:
        held = defaultdict(list)
        for document in known:
            held[project_uri(document.project or ""), document.project_id].append(document)
        indexed = dict(sorted((pair for pair in held if pair[0] != _SCHEME), key=lambda pair: pair[1] or 0))
        listed = self._named_projects(indexed) if self._extent.only else self._projects(indexed)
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
        apart = {part for part in self._extent.apart if part.startswith(_SCHEME)}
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
        for uri in sorted(self._extent.only):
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
            if feature not in self._extent.features or not project.has(feature) or not wanted(pages.uri):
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
