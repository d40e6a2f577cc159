"""The people who have signed in, their browsers' sessions, and who is checking their rights just now."""

import secrets
from collections.abc import Set
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel, Field

from istok.rag.store.access.rights import ADMINISTRATION, Right, holds, save_rights
from istok.rag.store.access.tokens import digest_of
from istok.rag.store.chat_tables import accounts, browser_sessions
from istok.rag.store.cited_chunks import insert_if_absent
from istok.rag.store.database import Database
from istok.rag.store.moments import Moment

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


class Account(BaseModel, frozen=True, from_attributes=True):
    user_id: str
    name: str
    # The provider's tokens, encrypted. None once the provider has refused them.
    credentials: str | None = Field(repr=False)
    rights_version: int
    # When the last check that succeeded began.
    checked_at: Moment | None
    # No check begins before then: one is under way or, with `failed`, has just failed.
    busy_until: Moment
    failed: bool
    admin: bool


class Accounts:
    """A check's writes name the credentials that it worked with, and do nothing once those are replaced."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, user: str) -> Account | None:
        query = sa.select(accounts, holds(user, ADMINISTRATION).label("admin"))
        with self._database.reading() as connection:
            row = connection.execute(query.where(accounts.c.user_id == user)).first()
        return None if row is None else Account.model_validate(row)

    def sign_in(self, user: str, name: str, credentials: str) -> str:
        """Gives the secret of a new session. The user's rights are checked anew before their next use."""
        now, secret = datetime.now(UTC), secrets.token_urlsafe(32)
        fresh = {
            "name": name,
            "credentials": credentials,
            "checked_at": None,
            "busy_until": now,
            "failed": False,
        }
        session = {"digest": digest_of(secret), "user_id": user, "expires_at": now + SESSION_LIFETIME}
        with self._database.writing() as connection:
            connection.execute(
                insert_if_absent(connection, accounts), {"user_id": user, "rights_version": 0, **fresh}
            )
            connection.execute(accounts.update().where(accounts.c.user_id == user), fresh)
            connection.execute(browser_sessions.delete().where(browser_sessions.c.expires_at < now))
            connection.execute(browser_sessions.insert(), session)
        return secret

    def user_of_session(self, secret: str) -> str | None:
        query = sa.select(browser_sessions.c.user_id).where(
            browser_sessions.c.digest == digest_of(secret), browser_sessions.c.expires_at > datetime.now(UTC)
        )
        with self._database.reading() as connection:
            user: str | None = connection.scalar(query)
        return user

    def sign_out(self, secret: str) -> None:
        with self._database.writing() as connection:
            connection.execute(
                browser_sessions.delete().where(browser_sessions.c.digest == digest_of(secret))
            )

    def begin_check(self, account: Account) -> bool:
        """True for one caller among all processes, since a refresh token works only once."""
        now = datetime.now(UTC)
        unchanged = _same(account).where(accounts.c.busy_until == account.busy_until)
        with self._database.writing() as connection:
            return account.busy_until <= now and bool(
                connection.execute(unchanged.values(busy_until=now + _LONGEST_CHECK, failed=False)).rowcount
            )

    def replace_credentials(self, account: Account, credentials: str) -> Account:
        with self._database.writing() as connection:
            connection.execute(_same(account).values(credentials=credentials))
        return account.model_copy(update={"credentials": credentials})

    def finish_check(self, account: Account, began: datetime, held: Set[Right]) -> None:
        newest = _same(account).where(accounts.c.checked_at.is_(None) | (accounts.c.checked_at < began))
        done = {"checked_at": began, "busy_until": datetime.now(UTC), "failed": False}
        with self._database.writing() as connection:
            if connection.execute(newest.values(done)).rowcount:
                save_rights(connection, account.user_id, held)

    def fail_check(self, account: Account) -> None:
        later = datetime.now(UTC) + _PAUSE_AFTER_FAILURE
        with self._database.writing() as connection:
            connection.execute(_same(account).values(busy_until=later, failed=True))

    def close(self, account: Account) -> None:
        """The user's sessions end, and their own tokens rest until they sign in again."""
        with self._database.writing() as connection:
            if connection.execute(_same(account).values(credentials=None, checked_at=None)).rowcount:
                own = browser_sessions.c.user_id == account.user_id
                connection.execute(browser_sessions.delete().where(own))


def _same(account: Account) -> sa.Update:
    return accounts.update().where(
        accounts.c.user_id == account.user_id, accounts.c.credentials == account.credentials
    )
