"""API tokens: who a caller is and which sources they may read."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import BaseModel

from istok.config.errors import UsageError
from istok.rag import uris
from istok.rag.store.chat_tables import tokens
from istok.rag.store.database import Database
from istok.rag.store.moments import Moment
from istok.rag.store.origins import stored_prefixes

MAX_USER_CHARS = 100


@dataclass(frozen=True, slots=True)
class Caller:
    user: str
    # Canonical uri prefixes. None means every source.
    allowed: tuple[str, ...] | None = None
    admin: bool = False

    @property
    def limit(self) -> tuple[str, ...] | None:
        """What a question's Scope takes as `allowed`."""
        return None if self.allowed is None else tuple(sorted(self.allowed_spellings))

    def may_read(self, prefixes: Sequence[str] | None) -> bool:
        """Whether all of the prefixes (None: every source) lie within this caller's limit."""
        if self.allowed is None:
            return True
        return prefixes is not None and all(
            any(uris.within(prefix, limit) for limit in self.allowed_spellings) for prefix in prefixes
        )

    @property
    def allowed_spellings(self) -> set[str]:
        return {spelling for prefix in self.allowed or () for spelling in uris.spellings(prefix)}


class Token(BaseModel):
    id: str
    user: str
    sources: list[str] | None
    created_at: Moment
    revoked_at: Moment | None


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, user: str, sources: Sequence[str] = ()) -> str:
        """A new token. Only its digest is stored, so this is the one time it can be seen."""
        user = user.strip()
        if not user or len(user) > MAX_USER_CHARS or not user.isprintable():
            raise UsageError(f"A user's name is 1 to {MAX_USER_CHARS} printable characters.")
        for source in sources:
            # A blank or a mistyped uri would be read as a path below the working folder.
            if not source.strip() or ("://" in source and not uris.is_uri(source)):
                raise UsageError(
                    f"{source!r} is not a source: give a path, or a gitlab:// or nextcloud:// uri."
                )
        token_id = secrets.token_hex(5)
        token = f"istok_{token_id}_{secrets.token_hex(24)}"
        with self._database.reading() as connection:
            allowed = {prefix for source in sources for prefix in stored_prefixes(connection, source)}
        row = {
            "id": token_id,
            "digest": _digest(token),
            "user_id": user,
            "allowed": sorted(allowed) or None,
            "created_at": datetime.now(UTC),
        }
        with self._database.writing() as connection:
            connection.execute(tokens.insert(), row)
        return token

    def all(self) -> list[Token]:
        columns = (tokens.c.user_id.label("user"), tokens.c.allowed.label("sources"))
        with self._database.reading() as connection:
            rows = connection.execute(sa.select(tokens, *columns).order_by(tokens.c.created_at))
            return [Token.model_validate(row, from_attributes=True) for row in rows]

    def revoke(self, name: str) -> list[Token]:
        """Revoke one token, by its id or its value, or all of a user's. Gives those that were in force."""
        by_token = (tokens.c.id == name) | (tokens.c.digest == _digest(name))
        with self._database.writing() as connection:
            named = name.isprintable() and (
                connection.scalars(sa.select(tokens.c.id).where(by_token)).all()
                or connection.scalars(sa.select(tokens.c.id).where(tokens.c.user_id == name)).all()
            )
            if not named:
                raise UsageError("No token has that id, value or user. `istok token list` shows them.")
            revoked = connection.scalars(
                tokens.update()
                .where(tokens.c.id.in_(named), tokens.c.revoked_at.is_(None))
                .values(revoked_at=datetime.now(UTC))
                .returning(tokens.c.id)
            ).all()
        return [token for token in self.all() if token.id in revoked]

    def ever_made(self) -> bool:
        with self._database.reading() as connection:
            return connection.scalar(sa.select(tokens.c.id).limit(1)) is not None

    def caller(self, token: str) -> Caller | None:
        query = tokens.select().where(tokens.c.digest == _digest(token), tokens.c.revoked_at.is_(None))
        with self._database.reading() as connection:
            row = connection.execute(query).first()
        if row is None:
            return None
        return Caller(row.user_id, None if row.allowed is None else tuple(row.allowed))


def _digest(token: str) -> str:
    # A token holds 192 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
