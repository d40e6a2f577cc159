"""The remembered sources. A document belongs to the innermost one whose root holds its uri.

The hashes of forgotten files are kept, by which purged content is known under any later name. A plain
`forget` notes them too, since a purge may follow it when the documents are gone.
"""

import os
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.database import Database, read_mapping, write_mapping
from istok.rag.store.rows import uri_filter
from istok.rag.store.tables import documents, one_of, sources, unread, upsert
from istok.rag.values import Feature

# Few sources have these, so they are kept by root among the base's properties.
_RARE_FIELDS = {"named": "source_names", "held": "held_deletions", "features": "source_features"}
# Properties by uri too: a forgotten file's hash, a purge's hashes, and since when old answers are withheld.
_FORGOTTEN, _PURGED, WITHHELD_SOURCES = "forgotten_files", "purged_files", "withheld_sources"
# A source's error while it is being read, and after that was interrupted.
UNFINISHED = "the last sync has not finished"

# The kind of a source's error, by which the page words it in the reader's language.
_Unreachable = Literal["credentials", "missing", "server", "settings"]
_Incomplete = Literal["partial", "held", "files", "vectors", "disk", "crashed"]
Cause = Literal[_Unreachable, _Incomplete, "other"]


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a source's files come from, and how its last sync went."""

    # The uri that its documents are cited under.
    root: str
    # The uri that they are read from. It differs from `root` for a clone under its GitLab name, or a link.
    location: str
    ref: str | None = None
    # A part of a larger source that was forgotten, and that a sync of the larger one must leave out.
    forgotten: bool = False
    synced_at: datetime | None = None
    error: str | None = None
    cause: Cause | None = None
    # The path as the user gave it, if it led through a link. Each sync follows it anew.
    named: str | None = None
    # Folders whose loss waits to be confirmed.
    held: tuple[str, ...] = ()
    # The parts of its GitLab projects that were turned on or off. For the rest, the sources around it decide.
    features: Mapping[Feature, bool] = field(default_factory=dict)

    @property
    def is_local(self) -> bool:
        """Whether it is cited by a local path, which a clone under its GitLab name is not."""
        return self.root.startswith("file://")

    def cited_as(self, uri: str) -> str:
        """`uri` under this source's root, if it names something at the source's location."""
        return uris.moved(uri, self.location, self.root)

    def features_among(self, everyone: Iterable["Origin"]) -> list[Feature]:
        """What it reads besides the code."""
        if not self.location.startswith("gitlab://"):
            return []
        around = (one for one in everyone if uris.within(self.root, one.root))
        inner_first = [self, *sorted(around, key=lambda one: one.root, reverse=True)]
        chosen = ChainMap(*(dict(one.features) for one in inner_first))
        return sorted(filter(chosen.get, chosen))

    def followed(self) -> "Origin":
        """This source as its links stand now. It keeps its root for as long as that leads to its files."""
        if self.forgotten or not self.location.startswith("file://"):
            return self
        name = self.named or (self.root if self.is_local else self.location)
        place = uris.resolved(name)
        if place == name and not _exists(name):
            # The link has been removed, and what it led to may still be there.
            place = uris.resolved(self.location)
        if not (self.is_local and _exists(place)):
            return replace(self, location=place)
        root = next((uri for uri in (self.root, name) if uris.resolved(uri) == place), place)
        return replace(self, root=root, location=place)

    def renamed(self, old: str, new: str) -> "Origin":
        root = uris.moved(self.root, old, new)
        is_on_disk = self.location.startswith("file://") and not self.forgotten
        location = self.location if is_on_disk else uris.moved(self.location, old, new)
        held = tuple(uris.moved(folder, old, new) for folder in self.held)
        return replace(self, root=root, location=location, held=held)


def _exists(uri: str) -> bool:
    return os.path.lexists(uris.local_path(uri))


def with_folders(uri: str) -> Iterator[str]:
    """The uri, and then each prefix that holds it."""
    while uri:
        yield uri
        uri = uri.rpartition("/")[0]


def innermost(origins: Iterable[Origin], uri: str) -> Origin | None:
    """The source that `uri` belongs to."""
    around = [origin for origin in origins if not origin.forgotten and uris.within(uri, origin.root)]
    return max(around, key=lambda origin: len(origin.root), default=None)


def load_origins(database: Database) -> list[Origin]:
    """Every remembered source, the outer before the inner."""
    return database.read(read_origins)


def read_origins(connection: sa.Connection) -> list[Origin]:
    rare = {name: read_mapping(connection, fact) for name, fact in _RARE_FIELDS.items()}
    origins = []
    for row in connection.execute(sources.select().order_by(sources.c.root)).mappings():
        own = {name: by_root[row["root"]] for name, by_root in rare.items() if row["root"] in by_root}
        origins.append(Origin(**{**row, **own, "held": tuple(own.get("held", ()))}))
    return origins


def stored_prefixes(connection: sa.Connection, source: str) -> set[str]:
    """The prefixes of the documents that a uri or a local path names, though links have changed since."""
    prefix = uris.canonical(source)
    if uris.is_uri(source):
        return {prefix}
    local = [origin for origin in read_origins(connection) if origin.is_local and not origin.forgotten]
    places = {origin.root: origin.followed().location for origin in local}
    inside = {uris.moved(prefix, place, root) for root, place in places.items() if uris.within(prefix, place)}
    below = {root for root in places if uris.within(places[root], prefix) and not uris.within(root, prefix)}
    return (inside or {prefix}) | below


def stored_project_uris(database: Database, project_ids: Collection[int]) -> set[str]:
    """Where the base has these GitLab projects."""
    paths = sa.select(documents.c.project).distinct().where(one_of(documents.c.project_id, project_ids))
    return {"gitlab://" + uris.encode(path) for path in database.column(paths.where(documents.c.current))}


def save_origins(database: Database, *, put: Iterable[Origin] = (), drop: Iterable[Origin] = ()) -> None:
    database.write(_write_origins, put, drop)


def mark_failed(database: Database, roots: Iterable[str], error: str, cause: Cause) -> None:
    """A source that has never been listed is not remembered, so a typo does not haunt every sync."""
    database.execute(sources.update().where(one_of(sources.c.root, roots)).values(error=error, cause=cause))


def rename_origins(connection: sa.Connection, old: str, new: str) -> None:
    inner = [origin for origin in read_origins(connection) if uris.within(origin.root, old)]
    _write_origins(connection, put=[origin.renamed(old, new) for origin in inner], drop=inner)
    for name in (_FORGOTTEN, _PURGED, WITHHELD_SOURCES):
        renamed = {uris.moved(uri, old, new): value for uri, value in read_mapping(connection, name).items()}
        write_mapping(connection, name, renamed)


def _write_origins(connection: sa.Connection, put: Iterable[Origin], drop: Iterable[Origin]) -> None:
    rows = {origin.root: asdict(origin) for origin in put}
    changed = {*(origin.root for origin in drop), *rows}
    for name, fact in _RARE_FIELDS.items():
        kept = {root: value for root, value in read_mapping(connection, fact).items() if root not in changed}
        fresh = {root: value for root, row in rows.items() if (value := row.pop(name))}
        write_mapping(connection, fact, kept | fresh)
    connection.execute(sources.delete().where(one_of(sources.c.root, changed)))
    upsert(connection, sources, list(rows.values()))
    left = unread.c.source.not_in(sa.select(sources.c.root).where(~sources.c.forgotten))
    connection.execute(unread.delete().where(left))
    for hole in (uris.as_folder(root) for root, row in rows.items() if row["forgotten"]):
        connection.execute(unread.delete().where((unread.c.uri + "/").startswith(hole, autoescape=True)))


def save_unread(
    database: Database, root: str, reasons: Mapping[str, tuple[str, bool]], listed: Callable[[str], bool]
) -> None:
    """For the `listed` part of the source: why each uri was not opened, and whether that is a failure."""
    with database.writing() as connection:
        rows = connection.execute(unread.select().filter_by(source=root))
        before = {row.uri: (row.reason, row.failed) for row in rows if listed(row.uri)}
        stale = one_of(unread.c.uri, before.keys() - reasons.keys())
        connection.execute(unread.delete().filter_by(source=root).where(stale))
        upsert(connection, unread, [(root, uri, *state) for uri, state in reasons.items() - before.items()])


def note_forgotten(database: Database, prefixes: Collection[str]) -> None:
    """Call it while the documents at or below the prefixes are still there."""
    was_in_search = (documents.c.chunk_count > 0) | ~documents.c.current
    known = sa.select(documents.c.uri, documents.c.content_hash).where(uri_filter(prefixes), was_in_search)
    hashes = {uri: content_hash for uri, content_hash in database.rows(known) if content_hash}
    database.write(write_mapping, _FORGOTTEN, database.read(read_mapping, _FORGOTTEN) | hashes)


def mark_purged(database: Database, prefixes: Sequence[str]) -> None:
    """The files' own names go: a purge leaves only the name that it was given."""
    with database.writing() as connection:
        forgotten, purged = read_mapping(connection, _FORGOTTEN), read_mapping(connection, _PURGED)
        for prefix in prefixes:
            if hashes := {forgotten.pop(uri) for uri in list(forgotten) if uris.within(uri, prefix)}:
                purged[prefix] = sorted(hashes.union(purged.get(prefix, ())))
        write_mapping(connection, _FORGOTTEN, forgotten)
        write_mapping(connection, _PURGED, purged)
        withheld = read_mapping(connection, WITHHELD_SOURCES)
        others = {uri: at for uri, at in withheld.items() if set(with_folders(uri)).isdisjoint(prefixes)}
        write_mapping(connection, WITHHELD_SOURCES, others)


def copies_of_purged(database: Database, prefixes: Sequence[str]) -> list[str]:
    """The documents in search that have the same bytes as a file purged under one of the prefixes."""
    purged = database.read(read_mapping, _PURGED)
    same = one_of(documents.c.content_hash, {one for prefix in prefixes for one in purged.get(prefix, ())})
    return sorted(database.column(sa.select(documents.c.uri).where(documents.c.chunk_count > 0, same)))


def purged_hashes(database: Database, root: str) -> set[str]:
    """What the source at `root` must not read. One inside a purged folder was asked for after the purge."""
    purged = database.read(read_mapping, _PURGED)
    return {one for uri, hashes in purged.items() if not uris.within(root, uri) for one in hashes}


def readmit(database: Database, root: str, still_out: Collection[str]) -> None:
    """Let the content of `root` in again, except for its parts that are `still_out`."""
    with database.writing() as connection:
        for name in (_FORGOTTEN, _PURGED):
            kept = {
                uri: value
                for uri, value in read_mapping(connection, name).items()
                if not uris.within(uri, root) or any(uris.within(uri, part) for part in still_out)
            }
            write_mapping(connection, name, kept)
