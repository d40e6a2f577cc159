"""Removing a source, or a part of one, from the base."""

from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.history import forget_commits
from istok.rag.ingest.links import follow_links
from istok.rag.ingest.uploads import drop_uploads
from istok.rag.sources.locations import link_name, location_uri
from istok.rag.sources.mirror import drop_mirrors
from istok.rag.store.chats.erasure import cited_chunks, erase_history, scrub
from istok.rag.store.documents.commits import commits_about
from istok.rag.store.documents.forgotten import copies_of_purged, mark_purged, note_forgotten
from istok.rag.store.documents.origins import Origin, load_origins, save_origins
from istok.rag.store.index.chroma import ChromaError
from istok.rag.store.index.embeddings import drop_unused_vectors
from istok.rag.store.index.vocabulary import drop_unused_words
from istok.rag.store.properties import read_base_id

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
        warnings = follow_links(base.database)
        origins = load_origins(base.database)
        spellings = uris.spellings(typed) | uris.spellings(link_name(location) or typed)
        spellings |= {origin.cited_as(uri) for origin in origins for uri in spellings}
        inner = [
            origin
            for origin in origins
            if any(uris.within(own, uri) for own in (origin.root, origin.location) for uri in spellings)
        ]
        own_uris = {uri for origin in inner for uri in (origin.root, origin.location)}
        prefixes = sorted(spellings | own_uris)
        stored = base.catalog.files(prefixes)
        cited = cited_chunks(base.database, prefixes)
        held = [*stored, *own_uris, *(uri for uri in prefixes if commits_about(base.database, uri))]
        outer = [origin for origin in origins if origin not in inner and not origin.forgotten]
        holes = {
            prefix: origin.root
            for prefix in prefixes
            for origin in outer
            if uris.within(prefix, origin.root)
            # A part that cannot be listed holds back its source's deletions, even if it was never read.
            and (
                any(uris.within(uri, prefix) for uri in held)
                or (origin.error and prefix == origin.cited_as(typed))
            )
        }
        if holes and not (held or cited):
            # It may as well be a typing error, or a citation with its locator.
            if purge:
                holes = {}
            else:
                warnings.append(f"The base held nothing from {typed}. If that is a mistake, check the name.")
        note_forgotten(base.database, holes)
        if purge:
            mark_purged(base.database, prefixes)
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
        forget_commits(base, prefixes, purge=purge)
        save_origins(base.database, put=left_out, drop=inner)
        warnings += _drop_leftovers(base, prefixes, purge=purge)
        if purge and (copies := copies_of_purged(base.database, prefixes)):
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
    with base.database.reading() as connection:
        base_id = read_base_id(connection)
    warnings = []
    try:
        if purge:
            # Chroma only marks a vector as deleted. It is filled again from SQL.
            base.chroma.drop(base_id)
        base.vectors.mend()
    except ChromaError as error:
        warnings.append(f"{error} Run `istok reindex` when it is back.")
    if purge:
        drop_unused_words(base.database)
        scrub(base.database)
    return warnings
