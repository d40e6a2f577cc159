"""The remembered sources. A document belongs to the innermost one whose root holds its uri."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.store.database import Database, batches
from istok.rag.store.moments import in_utc
from istok.rag.store.properties import read_fact, read_mapping, write_fact, write_mapping
from istok.rag.store.tables import documents, sources, unread
from istok.rag.values import Feature

# Few sources have these, so they are kept by root among the base's properties.
_NAMES = "source_names"
_HELD = "held_deletions"
_FEATURES = "source_features"
_UPLOADS = "uploads_root"
# A source's error while it is being read, and after that was interrupted.
UNFINISHED = "the last sync has not finished"

# The kind of a source's error, by which the page words it in the reader's language.
Cause = Literal[
    "credentials",
    "missing",
    "server",
    "settings",
    "partial",
    "held",
    "files",
    "vectors",
    "disk",
    "crashed",
    "other",
]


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
        around = sorted(
            (one for one in everyone if uris.within(self.root, one.root)), key=lambda one: one.root
        )
        chosen = {feature: is_on for one in (*around, self) for feature, is_on in one.features.items()}
        return sorted(feature for feature, is_on in chosen.items() if is_on)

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


def innermost(origins: Iterable[Origin], uri: str) -> Origin | None:
    """The source that `uri` belongs to."""
    around = [origin for origin in origins if not origin.forgotten and uris.within(uri, origin.root)]
    return max(around, key=lambda origin: len(origin.root), default=None)


def load_origins(database: Database) -> list[Origin]:
    """Every remembered source, the outer before the inner."""
    with database.reading() as connection:
        return read_origins(connection)


def read_origins(connection: sa.Connection) -> list[Origin]:
    names, held, features = (read_mapping(connection, fact) for fact in (_NAMES, _HELD, _FEATURES))
    return [
        Origin(
            row.root,
            row.location,
            row.ref,
            row.forgotten,
            row.synced_at and in_utc(row.synced_at),
            row.error,
            row.cause,
            named=names.get(row.root),
            held=tuple(held.get(row.root, ())),
            features=features.get(row.root, {}),
        )
        for row in connection.execute(sources.select().order_by(sources.c.root))
    ]


def uploads_root(database: Database) -> str | None:
    """Where the uploads were when they were last written or read."""
    with database.reading() as connection:
        return read_fact(connection, _UPLOADS)


def save_uploads_root(database: Database, root: str) -> None:
    with database.writing() as connection:
        write_fact(connection, _UPLOADS, root)


def stored_prefixes(connection: sa.Connection, source: str) -> set[str]:
    """The prefixes of the documents that a uri or a local path names, though links have changed since."""
    prefix = uris.canonical(source)
    if uris.is_uri(source):
        return {prefix}
    local = [origin for origin in read_origins(connection) if origin.is_local and not origin.forgotten]
    places = {origin.root: origin.followed().location for origin in local}
    inside = {uris.moved(prefix, place, root) for root, place in places.items() if uris.within(prefix, place)}
    below = {
        root for root, place in places.items() if uris.within(place, prefix) and not uris.within(root, prefix)
    }
    return (inside or {prefix}) | below


def stored_project_uris(database: Database, project_ids: Collection[int]) -> set[str]:
    """Where the base has these GitLab projects."""
    paths = sa.select(documents.c.project).distinct().where(documents.c.current)
    with database.reading() as connection:
        return {
            "gitlab://" + uris.encode(path)
            for batch in batches(project_ids)
            for path in connection.scalars(paths.where(documents.c.project_id.in_(batch)))
        }


def save_origins(database: Database, *, put: Iterable[Origin] = (), drop: Iterable[Origin] = ()) -> None:
    with database.writing() as connection:
        write_origins(connection, put, drop)


def write_origins(connection: sa.Connection, put: Iterable[Origin], drop: Iterable[Origin]) -> None:
    rows = [asdict(origin) for origin in put]
    changed = {*(origin.root for origin in drop), *(row["root"] for row in rows)}
    for fact, name in ((_NAMES, "named"), (_HELD, "held"), (_FEATURES, "features")):
        kept = {root: value for root, value in read_mapping(connection, fact).items() if root not in changed}
        write_mapping(
            connection, fact, kept | {row["root"]: value for row in rows if (value := row.pop(name))}
        )
    for roots in batches(changed):
        connection.execute(sources.delete().where(sources.c.root.in_(roots)))
    if rows:
        connection.execute(sources.insert(), rows)
    left = unread.c.source.not_in(sa.select(sources.c.root).where(~sources.c.forgotten))
    connection.execute(unread.delete().where(left))
    for hole in (row["root"] for row in rows if row["forgotten"]):
        connection.execute(
            unread.delete().where((unread.c.uri + "/").startswith(uris.as_folder(hole), autoescape=True))
        )
