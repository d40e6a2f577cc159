"""Who a caller is: API tokens, and the people who have signed in, with their sessions and rights.

A right is a GitLab project's id with one of its features, or OTHER_SOURCES. Rights are rows that a query
joins, so their number does not change what a query costs to send. Each change of a user's rights is a new
version of them. A lost right keeps its row, with the version that lost it.
"""

import hashlib
import secrets
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from istok.config.errors import StoreError, UsageError
from istok.rag import uris
from istok.rag.store import tables
from istok.rag.store.database import Database
from istok.rag.store.documents.origins import stored_prefixes
from istok.rag.store.tables import accounts, browser_sessions, documents, one_of, rights, tokens, upsert
from istok.rag.values import Limit, Rights

MAX_USER_CHARS = 100
MAX_NAME_CHARS = 100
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


@dataclass(frozen=True, slots=True)
class Caller:
    user: str
    # None means every source.
    allowed: Limit | None = None
    admin: bool = False
    # What a signed-in user is called. Others may have the same name.
    name: str | None = None

    @property
    def prefixes(self) -> tuple[str, ...] | None:
        """A token's limit. A signed-in user's rights are no prefixes, and may lie under any."""
        return None if isinstance(self.allowed, Rights) else self.allowed

    @property
    def limit(self) -> Limit | None:
        """What a question's Scope takes as `allowed`."""
        return self.allowed if self.prefixes is None else tuple(sorted(self.prefix_spellings))

    @property
    def prefix_spellings(self) -> set[str]:
        return {spelling for prefix in self.prefixes or () for spelling in uris.spellings(prefix)}

    def covers(self, prefixes: Sequence[str] | None) -> bool:
        """Whether all of the prefixes (None: every source) lie within this caller's own."""
        if self.prefixes is None or prefixes is None:
            return self.prefixes is None
        return all(any(uris.within(prefix, limit) for limit in self.prefix_spellings) for prefix in prefixes)


class Token(BaseModel):
    id: str
    user: str
    # What it is for, in its owner's words.
    name: str | None
    sources: list[str] | None
    created_at: datetime
    revoked_at: datetime | None
    expires_at: datetime | None
    # To within a minute.
    used_at: datetime | None
    admin: bool
    # A signed-in user made it, and it follows their rights. `user` is then only what they are called.
    personal: bool

    @property
    def state(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= datetime.now(UTC) else "active"


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        user: str,
        sources: Sequence[str] = (),
        lifetime: timedelta | None = None,
        *,
        admin: bool = False,
        name: str = "",
    ) -> str:
        """A new token. Only its digest is stored, so this is the one time it can be seen."""
        user = user.strip()
        if not user or len(user) > MAX_USER_CHARS or not user.isprintable():
            raise UsageError(f"A user's name is 1 to {MAX_USER_CHARS} printable characters.")
        if admin and sources:
            raise UsageError(
                "--admin does not go with --source: an administrator sees questions about every source."
            )
        for source in sources:
            # A blank or a mistyped uri would be read as a path below the working folder.
            if not source.strip() or ("://" in source and not uris.is_uri(source)):
                raise UsageError(f"{source!r} is not a source: give a path, or a uri such as gitlab://group.")
        allowed = {prefix for source in sources for prefix in self._database.read(stored_prefixes, source)}
        return self._add(user, lifetime, name, allowed=sorted(allowed) or None, admin=admin)

    def create_personal(self, user: str, lifetime: timedelta, name: str = "") -> tuple[Token, str]:
        """A signed-in user's token, and its value. It has no prefix: all that it reads is by their rights."""
        token = self._add(user, lifetime, name, allowed=[], admin=False)
        return self._listed(tokens.c.digest == digest_of(token))[0], token

    def all(self, user: str | None = None) -> list[Token]:
        return self._listed(sa.true() if user is None else tokens.c.user_id == user)

    def revoke(self, name: str) -> list[Token]:
        """Revoke one token, by its id or its value, or all of a user's. Gives those that were in force."""
        by_token = (tokens.c.id == name) | (tokens.c.digest == digest_of(name))
        # A signed-in user goes by the name that the list shows.
        namesakes = sa.select(accounts.c.user_id).where(accounts.c.name == name)
        by_user = (tokens.c.user_id == name) | tokens.c.user_id.in_(namesakes)
        if not (named := name.isprintable() and (self._listed(by_token) or self._listed(by_user))):
            raise UsageError("No token has that id, value or user. `istok token list` shows them.")
        chosen = one_of(tokens.c.id, [token.id for token in named if not token.revoked_at])
        self._database.execute(tokens.update().where(chosen).values(revoked_at=datetime.now(UTC)))
        return self._listed(chosen)

    def ever_made(self) -> bool:
        """Whether anyone has ever had a token or signed in."""
        return bool(self._database.scalar(sa.select(tokens.select().exists() | accounts.select().exists())))

    def caller(self, token: str) -> Caller | None:
        in_force = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > datetime.now(UTC))
        query = tokens.select().filter_by(digest=digest_of(token), revoked_at=None).where(in_force)
        for row in self._database.rows(query):
            return Caller(row.user_id, None if row.allowed is None else tuple(row.allowed), row.admin)
        return None

    def note_use(self, token: str) -> None:
        used = tokens.update().filter_by(digest=digest_of(token)).values(used_at=datetime.now(UTC))
        # A base that is full or busy must still serve those who only read.
        with suppress(StoreError):
            self._database.execute(used)

    def _add(self, user: str, lifetime: timedelta | None, name: str, **powers: object) -> str:
        name = " ".join(name.split())
        if len(name) > MAX_NAME_CHARS or not name.isprintable():
            raise UsageError(f"A token's name is at most {MAX_NAME_CHARS} printable characters.")
        token_id, now = secrets.token_hex(5), datetime.now(UTC)
        token = f"istok_{token_id}_{secrets.token_hex(24)}"
        new = tokens.insert().values(id=token_id, digest=digest_of(token), user_id=user, name=name or None)
        expires_at = None if lifetime is None else now + lifetime
        self._database.execute(new.values(created_at=now, expires_at=expires_at, **powers))
        return token

    def _listed(self, which: sa.ColumnElement[bool]) -> list[Token]:
        query = sa.select(
            tokens,
            sa.func.coalesce(accounts.c.name, tokens.c.user_id).label("user"),
            tokens.c.allowed.label("sources"),
            accounts.c.name.is_not(None).label("personal"),
        ).outerjoin(accounts, accounts.c.user_id == tokens.c.user_id)
        rows = self._database.rows(query.where(which).order_by(tokens.c.created_at))
        return [Token.model_validate(row, from_attributes=True) for row in rows]


def digest_of(secret: str) -> str:
    # A token or a session's secret holds 192 random bits or more, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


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
