"""Local sources that are reached through links, which may be made, switched or removed after the ingest."""

from collections.abc import Sequence
from dataclasses import replace

from istok.rag import uris
from istok.rag.ingest.uploads import follow_uploads
from istok.rag.store.database import Database
from istok.rag.store.documents.origins import Origin, load_origins, save_origins
from istok.rag.store.documents.renaming import rename_prefix


def follow_links(database: Database) -> list[str]:
    """Point each source at where its name leads now. Gives a warning for each that is cited differently."""
    follow_uploads(database)
    warnings = []
    # A new root changes the sources inside it too, so they are loaded again after each.
    while stale := next((one for one in load_origins(database) if one.followed() != one), None):
        fresh = stale.followed()
        if fresh.root != stale.root:
            rename_prefix(database, stale.root, fresh.root)
            warnings.append(f"A link has changed, so {stale.root} is now cited as {fresh.root}.")
        save_origins(database, put=[replace(stale.renamed(stale.root, fresh.root), location=fresh.location)])
    return warnings


def as_remembered(requested: Origin, remembered: Sequence[Origin]) -> Origin:
    """A folder that the base already holds keeps its uris, by whatever path it is named this time."""
    around = [
        other
        for other in remembered
        if other.is_local and not other.forgotten and uris.within(requested.location, other.location)
    ]
    if not (requested.is_local and around):
        return requested
    nearest = max(around, key=lambda other: (len(other.location), other.named == requested.named))
    root = nearest.cited_as(requested.location)
    return replace(
        requested, root=root, named=requested.named or (nearest.named if root == nearest.root else None)
    )
