"""The people who have signed in, their browsers' sessions, and their rights.

A right is a GitLab project's id with one of its features, or OTHER_SOURCES. Rights are rows that a query
joins, so their number does not change what a query costs to send. Each change of a user's rights is a new
version of them. A lost right keeps its row, with the version that lost it.
"""

import secrets
from collections.abc import Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from istok.rag.store import tables
from istok.rag.store.access.tokens import digest_of
from istok.rag.store.database import Database
from istok.rag.store.tables import accounts, browser_sessions, documents, rights, upsert

Right = tuple[int, str]

OTHER_SOURCES: Right = (0, "other")
# No document takes this right, so an administrator reads no more than anyone else with their rights.
ADMINISTRATION: Right = (0, "admin")
_NEVER = 2**31 - 1
SESSION_LIFETIME = timedelta(days=30)
# After this long, a check that has not ended is taken to have died with its process.
_LONGEST_CHECK = timedelta(minutes=2)
_PAUSE_AFTER_FAILURE = timedelta(seconds=10)
# No token's user can have it in their name, since those are printable.
_SEPARATOR = "\t"


def account_key(issuer: str, subject: str) -> str:
    return f"{issuer}{_SEPARATOR}{subject}"


def subject_of(user: str) -> str | None:
    """None for the user of a token that an administrator made."""
    return user.partition(_SEPARATOR)[2] or None


@dataclass(frozen=True, slots=True)
class Account:
    user_id: str
    name: str
    # The provider's tokens, encrypted. None once the provider has refused them.
    credentials: str | None = field(repr=False)
    rights_version: int
    # When the last check that succeeded began.
    checked_at: datetime | None
    # No check begins before then: one is under way or, with `failed`, has just failed.
    busy_until: datetime
    failed: bool
    admin: bool


class Accounts:
    """A check's writes name the credentials that it worked with, and do nothing once those are replaced."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, user: str) -> Account | None:
        own = rights.c.user_id == user, rights.c.feature == ADMINISTRATION[1], rights.c.lost_in == _NEVER
        query = sa.select(accounts, sa.exists().where(*own).label("admin")).where(accounts.c.user_id == user)
        return next((Account(**row._mapping) for row in self._database.rows(query)), None)

    def sign_in(self, user: str, name: str, credentials: str) -> str:
        """Gives the secret of a new session. The user's rights are checked anew before their next use."""
        now, secret = datetime.now(UTC), secrets.token_urlsafe(32)
        unchecked = {"checked_at": None, "busy_until": now, "failed": False}
        fresh = {"user_id": user, "name": name, "credentials": credentials, **unchecked}
        session = {"digest": digest_of(secret), "user_id": user, "expires_at": now + SESSION_LIFETIME}
        with self._database.writing() as connection:
            upsert(connection, accounts, [{"rights_version": 0, **fresh}], update=fresh)
            connection.execute(browser_sessions.delete().where(browser_sessions.c.expires_at < now))
            connection.execute(browser_sessions.insert(), session)
        return secret

    def user_of_session(self, secret: str) -> str | None:
        query = sa.select(browser_sessions.c.user_id).where(browser_sessions.c.expires_at > datetime.now(UTC))
        return next(iter(self._database.column(query.filter_by(digest=digest_of(secret)))), None)

    def sign_out(self, secret: str) -> None:
        self._database.execute(browser_sessions.delete().filter_by(digest=digest_of(secret)))

    def begin_check(self, account: Account) -> bool:
        """True for one caller among all processes, since a refresh token works only once."""
        now = datetime.now(UTC)
        unchanged = _same(account).where(accounts.c.busy_until == account.busy_until)
        begin = unchanged.values(busy_until=now + _LONGEST_CHECK, failed=False)
        return account.busy_until <= now and bool(self._database.execute(begin))

    def replace_credentials(self, account: Account, credentials: str) -> Account:
        self._database.execute(_same(account).values(credentials=credentials))
        return replace(account, credentials=credentials)

    def finish_check(self, account: Account, began: datetime, held: Set[Right]) -> None:
        newest = _same(account).where(accounts.c.checked_at.is_(None) | (accounts.c.checked_at < began))
        done = {"checked_at": began, "busy_until": datetime.now(UTC), "failed": False}
        with self._database.writing() as connection:
            if connection.execute(newest.values(done)).rowcount:
                _save_rights(connection, account.user_id, held)

    def fail_check(self, account: Account) -> None:
        later = datetime.now(UTC) + _PAUSE_AFTER_FAILURE
        self._database.execute(_same(account).values(busy_until=later, failed=True))

    def close(self, account: Account) -> None:
        """The user's sessions end, and their own tokens rest until they sign in again."""
        with self._database.writing() as connection:
            if connection.execute(_same(account).values(credentials=None, checked_at=None)).rowcount:
                connection.execute(browser_sessions.delete().filter_by(user_id=account.user_id))


def _same(account: Account) -> sa.Update:
    return accounts.update().filter_by(user_id=account.user_id, credentials=account.credentials)


def lost_rights(connection: sa.Connection, user: str) -> dict[Right, int]:
    """Those that the user had and has not got back, each with the version that lost it."""
    rows = connection.execute(rights.select().where(rights.c.user_id == user, rights.c.lost_in != _NEVER))
    return {(row.project_id, row.feature): row.lost_in for row in rows if row.feature != ADMINISTRATION[1]}


def _save_rights(connection: sa.Connection, user: str, held: Set[Right]) -> None:
    """Callers hold the account's row."""
    rows = connection.execute(rights.select().filter_by(user_id=user, lost_in=_NEVER))
    if changed := {(row.project_id, row.feature) for row in rows}.symmetric_difference(held):
        counting = accounts.update().filter_by(user_id=user).returning(accounts.c.rights_version)
        version = connection.scalar(counting.values(rights_version=accounts.c.rights_version + 1))
        upsert(connection, rights, [(user, *one, _NEVER if one in held else version) for one in changed])


@dataclass(frozen=True, slots=True)
class StoredProject:
    # None for one that has left the base, since it may be anywhere by now.
    path: str | None
    # Whether there are issues, merge requests or wiki pages, which a user may read without the code.
    has_pages: bool


def stored_projects(connection: sa.Connection, user: str) -> dict[int, StoredProject]:
    """By id, every project that the base holds anything of, or that an old answer to the user rests on."""
    own, project_id = tables.sessions.c.user_id == user, tables.message_citations.c.project_id
    chats = tables.message_citations.join(tables.messages).join(tables.sessions)
    cited = sa.select(project_id).select_from(chats).where(own, project_id > 0).distinct()
    has_pages = sa.func.max(sa.case((documents.c.feature == "repository", 0), else_=1))
    in_base = sa.select(documents.c.project_id, sa.func.max(documents.c.project), has_pages)
    in_base = in_base.where(documents.c.project_id.is_not(None), documents.c.current)
    rows = connection.execute(in_base.group_by(documents.c.project_id))
    found = {number: StoredProject(path, bool(pages)) for number, path, pages in rows}
    return dict.fromkeys(connection.scalars(cited), StoredProject(None, has_pages=True)) | found
