"""Removing a source, or a part of one, from the base."""

from pydantic import BaseModel

from istok.config.errors import StoreError, UsageError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.sync import follow_links
from istok.rag.ingest.uploads import drop_uploads
from istok.rag.sources.locations import link_name, location_uri
from istok.rag.sources.mirror import drop_mirrors
from istok.rag.sources.overlap import Prefixes
from istok.rag.store.chats.redaction import cited_chunks, erase_history
from istok.rag.store.database import batches
from istok.rag.store.documents import origins as remembered
from istok.rag.store.documents.commits import commits_about
from istok.rag.store.documents.origins import Origin, load_origins, save_origins
from istok.rag.store.index.embeddings import drop_unused_vectors
from istok.rag.store.index.space import scrub
from istok.rag.store.index.vectors import ChromaError

# SQLite limits the depth of an expression.
_PREFIXES_AT_ONCE = 100
_COPIES_SHOWN = 5


class ForgetReport(BaseModel):
    source: str
    removed: int
    # Chunks that old answers cite: kept as their evidence, or erased by a purge.
    cited_chunks: int
    purged: bool
    # The remembered source that this was a part of, and that now leaves it out.
    left_out_of: str | None
    warnings: list[str]


def forget(base: KnowledgeBase, location: str, *, purge: bool = False) -> ForgetReport:
    """Take all at or below `location` out of search. A purge also erases what chats keep of it."""
    typed = location_uri(location)
    with base.ingesting():
        warnings = follow_links(base)
        origins = load_origins(base.database)
        spellings = uris.spellings(typed) | uris.spellings(link_name(location) or typed)
        spellings |= {origin.cited_as(uri) for origin in origins for uri in spellings}
        named = Prefixes(spellings)
        inner = [origin for origin in origins if origin.root in named or origin.location in named]
        own_uris = {uri for origin in inner for uri in (origin.root, origin.location)}
        prefixes = sorted(spellings | own_uris)
        stored = base.catalog.files(prefixes)
        cited = cited_chunks(base.database, prefixes)
        commits = {prefix: commits_about(base.database, prefix) for prefix in prefixes}
        held = [*stored, *own_uris, *filter(commits.get, prefixes)]
        holes = {
            prefix: outer.root
            for prefix in prefixes
            for outer in origins
            if outer not in inner and not outer.forgotten and uris.within(prefix, outer.root)
            # A part that cannot be listed holds back its source's deletions, even if it was never read.
            if any(uris.within(uri, prefix) for uri in held)
            or (outer.error and prefix == outer.cited_as(typed))
        }
        if holes and not (held or cited):
            # It may as well be a typing error, or a citation with its locator.
            if purge:
                holes = {}
            else:
                warnings.append(f"The base held nothing from {typed}. If that is a mistake, check the name.")
        remembered.note_forgotten(base.database, holes)
        if purge:
            remembered.mark_purged(base.database, prefixes)
            erase_history(base.database, prefixes)
        if not (inner or stored or holes or (purge and cited)):
            if purge:
                # An earlier `forget` or sync leaves the text in the file's free space.
                _drop_leftovers(base, prefixes, purge=True)
            scrubbed = " Traces of text that was removed earlier have been erased." if purge else ""
            raise UsageError(
                f"The base holds nothing from {typed}; `istok status` lists the sources.{scrubbed}"
            )

        # Removing takes long. If it is interrupted, a part must not return with the next sync, and a source
        # must still be there to forget again.
        left_out = [Origin(uri, uri, forgotten=True) for uri in holes]
        save_origins(base.database, put=left_out)
        base.catalog.remove(stored)
        # A commit that also touched other paths returns with the next sync, and then names those alone.
        for batch in batches({uri for about in commits.values() for uri in about}, _PREFIXES_AT_ONCE):
            if purge:
                erase_history(base.database, batch)
            base.catalog.remove(batch)
        save_origins(base.database, put=left_out, drop=inner)
        warnings += _drop_leftovers(base, prefixes, purge=purge)
        if purge and (copies := remembered.copies_of_purged(base.database, prefixes)):
            more = f" and {len(copies) - _COPIES_SHOWN:,} more" if len(copies) > _COPIES_SHOWN else ""
            warnings.append(f"Copies are still in search: {', '.join(copies[:_COPIES_SHOWN])}{more}.")
    return ForgetReport(
        source=typed,
        removed=sum(file.chunk_count > 0 for file in stored.values()),
        cited_chunks=cited,
        purged=purge,
        left_out_of=max(holes.values(), default=None),
        warnings=warnings,
    )


def _drop_leftovers(base: KnowledgeBase, prefixes: list[str], *, purge: bool) -> list[str]:
    """Drop vectors and git mirrors; for a purge, what is left in free space too. Gives warnings."""
    for prefix in prefixes:
        drop_mirrors(prefix, base.settings)
    drop_uploads(prefixes, base.settings)
    drop_unused_vectors(base.database)
    warnings = []
    try:
        if purge:
            # Chroma only marks a vector as deleted. It is filled again from SQL.
            base.vectors.empty()
        base.vectors.mend()
    except ChromaError as error:
        warnings.append(f"{error} Run `istok reindex` when it is back.")
    if purge and not scrub(base.database):
        raise StoreError(
            f"Another program is reading {base.database.location}, so its log still holds the text. "
            "Stop that program and run the purge again."
        )
    return warnings
