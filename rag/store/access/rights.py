"""What signed-in users may read. A right is a GitLab project's id with one of its features, or OTHER_SOURCES.

Rights are rows that a query joins, so their number does not change what a query costs to send. Each change
of a user's rights is a new version of them. A lost right keeps its row, with the version that lost it.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass

import sqlalchemy as sa

from istok.rag.store.chat_tables import accounts, message_citations, messages, rights, sessions
from istok.rag.store.documents.commits import only_within
from istok.rag.store.rows import Condition, uri_filter
from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.values import Limit, Rights

Right = tuple[int, str]

OTHER_SOURCES: Right = (0, "other")
# No document takes this right, so an administrator reads no more than anyone else with their rights.
ADMINISTRATION: Right = (0, "admin")
_NEVER = 2**31 - 1

# The right that a document takes. For a GitLab document whose project is not known, nobody has that right.
_PROJECT_OF_DOCUMENT = sa.func.coalesce(documents.c.project_id, OTHER_SOURCES[0])
_FEATURE_OF_DOCUMENT = sa.func.coalesce(
    documents.c.feature, sa.case((uri_filter(["gitlab://"]), ""), else_=OTHER_SOURCES[1])
)


def within_limit(limit: Limit) -> Condition:
    """The documents that a token's prefixes or a user's rights reach."""
    if not isinstance(limit, Rights):
        return uri_filter(limit) | only_within(limit)
    held = sa.exists().where(
        rights.c.user_id == limit.user,
        rights.c.project_id == _PROJECT_OF_DOCUMENT,
        rights.c.feature == _FEATURE_OF_DOCUMENT,
        rights.c.lost_in > limit.version,
    )
    return held.correlate_except(rights)


def rights_to_chunks(
    connection: sa.Connection, chunk_ids: Sequence[int], limit: Limit | None
) -> dict[int, Right]:
    """The right by which a signed-in user reads each chunk, unless an ingest has just taken it away."""
    if not isinstance(limit, Rights):
        return {}
    query = sa.select(chunks.c.id, _PROJECT_OF_DOCUMENT, _FEATURE_OF_DOCUMENT).select_from(
        chunks.join(documents)
    )
    rows = connection.execute(query.where(chunks.c.id.in_(chunk_ids), IN_SEARCH, within_limit(limit)))
    return {chunk_id: (project_id, feature) for chunk_id, project_id, feature in rows}


@dataclass(frozen=True, slots=True)
class Losses:
    """The rights that a user had and has not got back, each with the version that lost it."""

    versions: dict[Right, int]

    def since(self, version: int) -> bool:
        """Whether the user has lost anything that they may have had at that version."""
        return any(lost_in > version for lost_in in self.versions.values())

    def cover(self, project_id: int | None, feature: str | None, version: int) -> bool:
        """Whether a citation is lost. One whose right is not known may rest on anything that the user had."""
        return self.since(version) if project_id is None else (project_id, feature) in self.versions


def losses_of(connection: sa.Connection, limit: Limit | None) -> Losses:
    if not isinstance(limit, Rights):
        return Losses({})
    query = rights.select().where(
        rights.c.user_id == limit.user, rights.c.lost_in != _NEVER, rights.c.feature != ADMINISTRATION[1]
    )
    return Losses({(row.project_id, row.feature): row.lost_in for row in connection.execute(query)})


def holds(user: str, right: Right) -> sa.Exists:
    project_id, feature = right
    this = (rights.c.user_id == user, rights.c.project_id == project_id, rights.c.feature == feature)
    return sa.exists().where(*this, rights.c.lost_in == _NEVER)


def save_rights(connection: sa.Connection, user: str, held: Set[Right]) -> None:
    """Callers hold the account's row."""
    own = rights.c.user_id == user
    rows = connection.execute(rights.select().where(own))
    was_held = {(row.project_id, row.feature): row.lost_in == _NEVER for row in rows}
    new = held - was_held.keys()
    changed = [right for right, before in was_held.items() if before != (right in held)]
    if not (new or changed):
        return
    counting = accounts.update().where(accounts.c.user_id == user).returning(accounts.c.rights_version)
    version = connection.scalar(counting.values(rights_version=accounts.c.rights_version + 1))
    if new:
        added = [{"project_id": project, "feature": feature} for project, feature in new]
        connection.execute(rights.insert().values(user_id=user, lost_in=_NEVER), added)
    if changed:
        this = (rights.c.project_id == sa.bindparam("project"), rights.c.feature == sa.bindparam("part"))
        changes = [
            {"project": right[0], "part": right[1], "lost_in": _NEVER if right in held else version}
            for right in changed
        ]
        connection.execute(rights.update().where(own, *this), changes)


@dataclass(frozen=True, slots=True)
class StoredProject:
    # None for one that has left the base, since it may be anywhere by now.
    path: str | None
    # Whether there are issues, merge requests or wiki pages, which a user may read without the code.
    has_pages: bool


def stored_projects(connection: sa.Connection, user: str) -> dict[int, StoredProject]:
    """By id, every project that the base holds anything of, or that an old answer to the user rests on."""
    cited = sa.select(message_citations.c.project_id).select_from(
        message_citations.join(messages).join(sessions)
    )
    cited = cited.where(sessions.c.user_id == user, message_citations.c.project_id > 0).distinct()
    has_pages = sa.func.max(sa.case((documents.c.feature == "repository", 0), else_=1))
    in_base = sa.select(documents.c.project_id, sa.func.max(documents.c.project), has_pages)
    in_base = in_base.where(documents.c.project_id.is_not(None), documents.c.current)
    rows = connection.execute(in_base.group_by(documents.c.project_id))
    found = {number: StoredProject(path, bool(pages)) for number, path, pages in rows}
    return dict.fromkeys(connection.scalars(cited), StoredProject(None, has_pages=True)) | found
