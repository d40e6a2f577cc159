"""A scope as one SQL condition on documents, which every search applies before it ranks."""

import sqlalchemy as sa

from istok.config.errors import Code, UsageError
from istok.rag import uris
from istok.rag.store.access.callers import OTHER_SOURCES
from istok.rag.store.documents.commits import only_within
from istok.rag.store.documents.origins import stored_prefixes
from istok.rag.store.rows import Condition, is_empty, uri_filter
from istok.rag.store.tables import documents, rights
from istok.rag.values import Limit, Rights, Scope

MAX_SOURCES = 100
_LONGEST_SOURCE = 4096

# The right that a document takes. For a GitLab document whose project is not known, nobody has that right.
PROJECT_OF_DOCUMENT = sa.func.coalesce(documents.c.project_id, OTHER_SOURCES[0])
FEATURE_OF_DOCUMENT = sa.func.coalesce(
    documents.c.feature, sa.case((uri_filter(["gitlab://"]), ""), else_=OTHER_SOURCES[1])
)


def within_limit(limit: Limit | None) -> Condition:
    """The documents that a token's prefixes or a user's rights reach."""
    if limit is None:
        return sa.true()
    if not isinstance(limit, Rights):
        return uri_filter(limit) | only_within(limit)
    held = sa.exists().where(
        rights.c.user_id == limit.user,
        rights.c.project_id == PROJECT_OF_DOCUMENT,
        rights.c.feature == FEATURE_OF_DOCUMENT,
        rights.c.lost_in > limit.version,
    )
    return held.correlate_except(rights)


def scope_condition(connection: sa.Connection, scope: Scope) -> Condition | None:
    """None means the whole base."""
    if len(scope.sources) > MAX_SOURCES:
        raise UsageError(Code.TOO_MANY_SOURCES(limit=MAX_SOURCES))
    limits = [] if scope.allowed is None else [within_limit(scope.allowed)]
    chosen = [_selection(connection, source, limits) for source in scope.sources]
    conditions = [*limits, sa.or_(*chosen)] if chosen else limits
    return sa.and_(*conditions) if conditions else None


def named(name: str) -> Condition:
    """Documents whose uri holds `name` as one or more whole path segments."""
    segments = uris.encode(name.replace("\\", "/").removeprefix("./").strip("/"))
    folder = sa.func.lower(documents.c.uri.concat("/"))
    # The database lowers both sides, since SQLite leaves Cyrillic as it is.
    escaped = (
        each.replace("!", "!!").replace("%", "!%").replace("_", "!_") for each in uris.spellings(segments)
    )
    return sa.or_(*(folder.like(sa.func.lower(f"%/{each}/%"), escape="!") for each in escaped))


def _selection(connection: sa.Connection, source: str, limits: list[Condition]) -> Condition:
    # A source outside the caller's limit gets the same words as one that does not exist.
    for reading in _readings(connection, source):
        if not is_empty(connection, reading, *limits):
            return reading
    shown = source[:200].encode(errors="replace").decode()
    detail = f"No indexed document matches the source {shown!r}. `istok status` lists the sources."
    raise UsageError(Code.NO_SUCH_SOURCE(detail, source=" ".join(shown.split())))


def _readings(connection: sa.Connection, source: str) -> list[Condition]:
    if not source.strip() or len(source) > _LONGEST_SOURCE or "\0" in source:
        return []
    try:
        if uris.is_uri(source):
            # As typed, and then as a citation pasted with its locator.
            prefixes = (source, source.partition("#")[0])
            return [uri_filter(uris.spellings(uris.canonical(prefix))) for prefix in prefixes]
        by_name = named(source)
    except UnicodeError:
        return []
    try:
        stored = stored_prefixes(connection, source)
        return [uri_filter(spelling for prefix in stored for spelling in uris.spellings(prefix)), by_name]
    # `~name` of no user, or a path that the system will not resolve.
    except (OSError, RuntimeError):
        return [by_name]
