"""From what a user typed to a source that can be listed."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from istok.config.environment import Settings, current_settings
from istok.config.errors import UsageError
from istok.rag import uris
from istok.rag.providers.network import http_client
from istok.rag.sources.confluence import ConfluenceSource
from istok.rag.sources.git import GitAddress, parse_address
from istok.rag.sources.gitlab import GitLabSource
from istok.rag.sources.gitlab_api import gitlab_address
from istok.rag.sources.listing import Source, readable
from istok.rag.sources.local import CloneSource, LocalSource
from istok.rag.sources.mirror import Blobs, GitServerSource
from istok.rag.sources.nextcloud import NextcloudSource
from istok.rag.sources.overlap import Overlap
from istok.rag.store.documents.origins import Origin
from istok.rag.values import Feature

_FORMS = (
    "a path, a repository's HTTPS or SSH address, gitlab://group[/repo], "
    "nextcloud://folder or confluence://SPACE"
)
_NAMED = ("gitlab://", "repo://", "nextcloud://", "confluence://")
_ANY_ADDRESS = re.compile(r"[a-zA-Z][\w+.-]+://")
_GIT_ADDRESS = re.compile(r"(?i)\s*(?:(?:https?|ssh)://|[^/\\@\s]+@[^/\\@:\s]+:)")
# What `git check-ref-format` refuses, and what git would take for an option or a refspec.
_BAD_REF = re.compile(r"^$|^[-+/]|[\s~^:?*\[\\\x00-\x1f\x7f\udc80-\udcff]|\.\.|@\{|[/.]$")


def location_uri(text: str) -> str:
    """The uri of a path or a uri as typed."""
    if not text.strip():
        raise UsageError(f"The source is blank: give {_FORMS}.")
    if text.startswith("file://"):
        return uris.file_uri(uris.local_path(uris.canonical(text)))
    if address := _git_address(text):
        # A project on the configured GitLab is read as one, so that it keeps GitLab's rights.
        server = current_settings().GITLAB_URL
        if server and address.url.lower().startswith(start := f"{gitlab_address(server)}/".lower()):
            return location_uri(f"gitlab://{address.url[len(start) :]}")
        return address.uri
    if not text.startswith(_NAMED):
        # The address is not repeated in the message, as it may hold a password.
        if _ANY_ADDRESS.match(text):
            raise UsageError(f"A source is {_FORMS}.")
        try:
            return uris.file_uri(Path(text))
        except (OSError, RuntimeError, ValueError) as error:
            raise UsageError(f"{readable(text)} is not a usable path: {error}") from None
    scheme, _, path = uris.canonical(text).partition("://")
    parts = [part for part in path.split("/") if part]
    if {".", ".."}.intersection(parts):
        raise UsageError(f"A {scheme}:// source cannot have . or .. in its path.")
    if scheme == "gitlab" and (not parts or "@" in path):
        raise UsageError(
            "Name a group or a project, as in gitlab://group/repo; the token goes in GITLAB_TOKEN."
        )
    if scheme == "repo" and (not parts or "@" in parts[0]):
        raise UsageError("Name a repository as in repo://host/team/repo, with no user or password.")
    uri = f"{scheme}://{'/'.join(parts)}"
    return uri.removesuffix(".git") if scheme in ("gitlab", "repo") else uri


def _git_address(text: str) -> GitAddress | None:
    # A file's name may look like `user@host:path`.
    return parse_address(text) if _GIT_ADDRESS.match(text) and not os.path.lexists(text) else None


def link_name(text: str) -> str | None:
    """The uri of a local path as typed, if it leads through a link."""
    place = location_uri(text)
    if not place.startswith("file://"):
        return None
    name = uris.named_uri(uris.local_path(uris.canonical(text)) if text.startswith("file://") else Path(text))
    # After a link, `..` does not lead where it seems to.
    return name if name != place and uris.resolved(name) == place else None


def requested_origins(
    locations: Sequence[str],
    ref: str | None,
    alias: str | None,
    features: Mapping[Feature, bool],
    settings: Settings,
) -> list[Origin]:
    found = list(dict.fromkeys(map(location_uri, locations)))
    names = {location_uri(text): name for text in locations if (name := link_name(text))}
    if features and not all(uri.startswith("gitlab://") for uri in found):
        raise UsageError("--issues, --merge-requests and --wiki go with gitlab:// sources only.")
    if ref is not None:
        if not all(uri.startswith(("gitlab://", "repo://")) for uri in found):
            raise UsageError("--ref goes with git servers only; a local clone is read as it is checked out.")
        if _BAD_REF.search(ref):
            raise UsageError(f"--ref needs the name of a branch or a tag, or a commit; {ref!r} is none.")
    if uris.file_uri(settings.ISTOK_HOME) in found:
        raise UsageError("That folder is ISTOK_HOME, the knowledge base itself: keep documents in another.")
    if alias is None:
        urls = {address.uri: address.url for address in map(_git_address, locations) if address}
        return [
            Origin(uri, urls.get(uri, uri), ref, named=names.get(uri), features=features) for uri in found
        ]
    if len(found) != 1 or not found[0].startswith("file://") or os.path.isfile(uris.local_path(found[0])):  # noqa: PTH113
        raise UsageError("--as goes with exactly one local folder.")
    if not alias.startswith("gitlab://") or (root := location_uri(alias)).count("/") < 3:
        raise UsageError("--as needs a project's name, as in --as gitlab://group/repo.")
    return [Origin(root, found[0], named=names.get(found[0]))]


@contextmanager
def open_source(origin: Origin, settings: Settings, overlap: Overlap) -> Iterator[Source]:
    """Raises SettingsError when the source's server is not configured. Nothing is contacted yet."""
    if origin.location.startswith("file://"):
        kind = LocalSource if origin.is_local else CloneSource
        yield kind(uris.local_path(origin.location), origin.root, settings)
        return
    with http_client() as http, closing(Blobs()) as blobs:
        if origin.location.startswith("gitlab://"):
            yield GitLabSource(origin, overlap, settings, http, blobs)
        elif origin.root.startswith("repo://"):
            yield GitServerSource(origin, settings, blobs)
        elif origin.location.startswith("confluence://"):
            yield ConfluenceSource(origin.root, settings, http)
        else:
            yield NextcloudSource(origin.root, settings, http)
