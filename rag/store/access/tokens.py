"""API tokens: who a caller is and which sources they may read."""

import hashlib
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from istok.config.errors import StoreError, UsageError
from istok.rag import uris
from istok.rag.store.database import Database
from istok.rag.store.documents.origins import stored_prefixes
from istok.rag.store.tables import accounts, one_of, tokens
from istok.rag.values import Limit, Rights

MAX_USER_CHARS = 100
MAX_NAME_CHARS = 100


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
