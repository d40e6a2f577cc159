"""The remembered sources. A document belongs to the innermost one whose root holds its uri."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime

from istok.rag import uris
from istok.rag.store.database import Database, batches
from istok.rag.store.moments import in_utc
from istok.rag.store.tables import sources


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a source's files come from, and how its last sync went."""

    # The uri that its documents are cited under.
    root: str
    # The uri that they are read from. It differs from `root` for a local clone under its GitLab name.
    location: str
    ref: str | None = None
    # A part of a larger source that was forgotten, and that a sync of the larger one must leave out.
    forgotten: bool = False
    synced_at: datetime | None = None
    error: str | None = None

    def cited_as(self, uri: str) -> str:
        """`uri` under this source's root, if it names something at the source's location."""
        return self.root + uri.removeprefix(self.location) if uris.within(uri, self.location) else uri


def load_origins(database: Database) -> list[Origin]:
    """Every remembered source, the outer before the inner."""
    with database.reading() as connection:
        rows = connection.execute(sources.select().order_by(sources.c.root)).all()
    return [
        Origin(
            row.root, row.location, row.ref, row.forgotten, row.synced_at and in_utc(row.synced_at), row.error
        )
        for row in rows
    ]


def save_origins(database: Database, *, put: Iterable[Origin] = (), drop: Iterable[Origin] = ()) -> None:
    rows = [asdict(origin) for origin in put]
    with database.writing() as connection:
        for roots in batches([*(origin.root for origin in drop), *(row["root"] for row in rows)]):
            connection.execute(sources.delete().where(sources.c.root.in_(roots)))
        if rows:
            connection.execute(sources.insert(), rows)
