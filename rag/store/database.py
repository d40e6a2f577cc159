"""The SQL database, SQLite or PostgreSQL, and its named facts. Opening it brings its schema up to date."""

import errno
import json
import logging
import shutil
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy as sa
from filelock import FileLock
from more_itertools import chunked
from sqlalchemy import exc

from istok.config import Settings
from istok.config.errors import Messages, SettingsError, StoreError
from istok.config.logs import redact
from istok.rag.progress import tracked
from istok.rag.store.tables import facts, upsert

logger = logging.getLogger(__name__)

T = TypeVar("T")
P = ParamSpec("P")
Work = Callable[Concatenate[sa.Connection, P], T]

_MIGRATIONS = Path(__file__).parent / "migrations"
_BUSY_SECONDS = 60
# SQLite keeps no queue for its write lock: a writer that waits only tries again, every 0.1 s.
_TURN_SECONDS = 0.4
_PAUSE_SECONDS = 0.12
_LOG_BYTES = 2**23
# The rows that long work writes in one transaction.
BATCH_ROWS = 900
# Arbitrary keys of PostgreSQL's advisory locks.
_MIGRATION_LOCK = 0x6973_746F_6B01
_INGEST_LOCK = 0x6973_746F_6B02
# What an ingest leaves free on the disk: chats need some, and so does taking back a file that did not fit.
_SPARE_BYTES = 32 * 2**20
_FEWEST_FREE_BYTES = 2**18

_SIZE = sa.text("SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()")

# SQL cannot ask for the server's free space, so this query tries it, by spilling 100 MB to a temporary file.
_SPILL = "WITH t(x) AS MATERIALIZED (SELECT rpad('',8000) FROM generate_series(1,12500)) SELECT max(x) FROM t"
_MAY_SPILL = "SELECT setting::int NOT BETWEEN 0 AND 100000 FROM pg_settings WHERE name = 'temp_file_limit'"
# It is run again each time that the server's log has grown by this much.
_LOG_STEP, _TRIED_AT = 2**24, "room_tried_at"

_sparing: ContextVar[bool] = ContextVar("sparing", default=False)
# Alembic keeps the running migration in module-level state.
_alembic_lock = threading.Lock()
_REVISION = "map_version"
_VALUE = sa.select(facts.c.value).where(facts.c.name == sa.bindparam("name"))


class StoreMessage(Messages):
    DISK_FULL = (
        "На диске сервиса нет места. Администратору нужно его освободить.",
        "The service's disk is full. Its administrator must free some space.",
    )


class DiskFull(StoreError):
    def __init__(self, detail: str) -> None:
        super().__init__(StoreMessage.DISK_FULL(f"{detail} Free some disk space and try again."))


def write_error(place: object, error: OSError) -> StoreError:
    message = f"Cannot write to {place}: {error.strerror}."
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return DiskFull(message) if is_full else StoreError(f"{message} Fix that or set ISTOK_HOME.")


def batches(items: Iterable[T], size: int | None = None) -> Iterator[list[T]]:
    return chunked(items, size or BATCH_ROWS)


class Database:
    def __init__(self, settings: Settings) -> None:
        address, self.home = settings.ISTOK_DATABASE_URL, settings.ISTOK_HOME
        self.is_postgres = address is not None
        self.engine = _postgres_engine(address) if address else _sqlite_engine(self.home / "istok.db")
        self.location = str(self.engine.url.set(query={}) if address else self.engine.url.database)
        self._migrated = False
        self._turn_began = self._turn_ended = 0.0

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One snapshot, whatever an ingest commits meanwhile."""
        with self._explained():
            self._migrate()
            with self.engine.connect() as connection:
                if self.is_postgres:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                else:
                    connection.exec_driver_sql("BEGIN")
                yield connection.execution_options(facts={})

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, committed when the block ends."""
        with self._explained():
            self._migrate()
            with self._transaction() as connection:
                if _sparing.get() and self.is_postgres:
                    _try_room(connection)
                yield connection
                if _sparing.get() and not self.is_postgres:
                    # Before the commit: a log that cannot be copied into the database stops every writer.
                    size = connection.scalar(_SIZE) or 0
                    self.check_room(size - Path(self.location).stat().st_size)

    def read(self, reader: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self.reading() as connection:
            return reader(connection, *args, **kwargs)

    def write(self, writer: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self.writing() as connection:
            return writer(connection, *args, **kwargs)

    def rows(self, query: sa.Executable) -> Sequence[Any]:
        return self.read(lambda connection: connection.execute(query).all())

    def column(self, query: sa.Executable) -> list[Any]:
        return [row[0] for row in self.rows(query)]

    def scalar(self, query: sa.Executable) -> Any:
        return self.read(lambda connection: connection.scalar(query))

    def execute(self, statement: sa.Executable) -> int:
        """Gives the number of rows that it changed."""
        return self.write(lambda connection: connection.execute(statement).rowcount)

    def write_in_turns(self, items: Collection[T], step: Work[[list[T]], Any], stage: str, unit: str) -> None:
        for batch in batches(tracked(items, stage, unit)):
            with self.turn():
                self.write(step, batch)

    @contextmanager
    def sparing_the_disk(self) -> Iterator[None]:
        """Within it, this thread's writes raise DiskFull while there is still room for everyone else's."""
        token = _sparing.set(True)
        try:
            yield
        finally:
            _sparing.reset(token)

    def has_room(self, wanted: int = 0) -> bool:
        """Whether the `wanted` bytes fit into ISTOK_HOME with some to spare."""
        self._make_home()
        disk = shutil.disk_usage(self.home)
        with suppress(FileNotFoundError):
            # The log may grow by as much again before it is emptied.
            wanted += (self.home / "istok.db-wal").stat().st_size
        return disk.free - wanted >= min(_SPARE_BYTES, disk.total // 3)

    def check_room(self, wanted: int = 0) -> None:
        if not self.has_room(wanted):
            raise DiskFull(f"The disk that holds {self.home} is full.")

    def check_health(self) -> None:
        """Raises StoreError unless a chat could be read and stored."""
        self.scalar(sa.select(1))
        if not self.is_postgres and shutil.disk_usage(self.home).free < _FEWEST_FREE_BYTES:
            raise DiskFull(f"The disk that holds {self.home} is full.")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Goes around each of the many transactions of long work, to let chats write between them."""
        idle = time.monotonic() - self._turn_ended
        if idle >= _PAUSE_SECONDS or self._turn_ended - self._turn_began >= _TURN_SECONDS:
            time.sleep(0 if self.is_postgres else max(_PAUSE_SECONDS - idle, 0))
            self._turn_began = time.monotonic()
        if not (self.is_postgres or self.has_room()):
            self.empty_log()
        yield
        self._turn_ended = time.monotonic()

    def empty_log(self) -> None:
        """Chats wait while this waits for readers, so it gives up soon. The next checkpoint then does it."""
        self.maintain("PRAGMA busy_timeout = 2000", "PRAGMA wal_checkpoint(TRUNCATE)")

    def maintain(self, *statements: str) -> int:
        """Run statements that cannot be in a transaction. Gives the number that the last returns, if any."""
        with self._explained(), self.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            # What they set on the connection must not outlive them.
            connection.detach()
            driver: Any = connection.connection.dbapi_connection
            try:
                for statement in statements[:-1]:
                    # sqlite3's `execute` stops `incremental_vacuum` after one page. A script runs to its end.
                    (driver.execute if self.is_postgres else driver.executescript)(statement)
                cursor = driver.execute(statements[-1])
                rows = [] if self.is_postgres else cursor.fetchall()
            except self.engine.dialect.loaded_dbapi.Error as error:
                raise exc.DBAPIError(None, None, error) from error
        return int(rows[0][0]) if rows and rows[0] else 0

    @contextmanager
    def ingest_lock(self) -> Iterator[bool]:
        """Try to become the only writer of documents and vectors. The lock dies with its process."""
        if self.is_postgres:
            with self._explained(), self.engine.connect() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                try:
                    yield bool(connection.scalar(sa.select(sa.func.pg_try_advisory_lock(_INGEST_LOCK))))
                finally:
                    if not connection.invalidated:
                        connection.execute(sa.select(sa.func.pg_advisory_unlock_all()))
            return
        self._make_home()
        lock = FileLock(self.home / "ingest.lock")
        try:
            with suppress(TimeoutError):
                lock.acquire(blocking=False)
        except OSError as error:
            raise write_error(self.home, error) from error
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            if not self.is_postgres:
                # A transaction that starts by reading cannot wait for the write lock later; it fails at once.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError as error:
            raise StoreError(f"The database {self.location} is busy. Try again shortly.") from error
        except exc.DBAPIError as error:
            # In a transfer, the other database's errors pass through here too.
            is_own = isinstance(error.orig, self.engine.dialect.loaded_dbapi.Error)
            if isinstance(error, exc.IntegrityError | exc.DataError) or not is_own:
                raise
            cause = redact(str(error.orig).strip().partition("\n")[0])
            message = f"Cannot use the database {self.location}: {cause}."
            # A quota, or a full disk under the log's index, shows only as an I/O error.
            if "full" in cause or "space" in cause or "I/O" in cause:
                raise DiskFull(message) from error
            advice = "Check ISTOK_HOME and its permissions; restore a damaged file from a backup."
            if self.is_postgres:
                advice = "Check that PostgreSQL is running and that ISTOK_DATABASE_URL is right."
            elif "locked" in cause:
                advice = "Another program holds it; try again shortly."
            raise StoreError(f"{message} {advice}") from error

    def _make_home(self) -> None:
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise write_error(self.home, error) from error

    def _migrate(self) -> None:
        if self._migrated:
            return
        if not self.is_postgres:
            self._make_home()
        known = sorted(path.name[1:5] for path in _MIGRATIONS.glob("versions/v*.py"))
        # Alembic takes a while to import, so the usual case is settled without it.
        with self.engine.connect() as connection:
            stamped = sa.inspect(connection).has_table("alembic_version")
            found = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if stamped else None
        if found is not None and found not in known:
            raise StoreError(
                f"The database {self.location} has format {found}, which this Istok does not know. "
                "Upgrade Istok, or point it at another database."
            )
        if found != known[-1]:
            self._upgrade()
        self._migrated = True

    def _upgrade(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with _alembic_lock, self._transaction() as connection:
            if self.is_postgres:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
        logger.info("The schema of %s is up to date", self.location)


def _try_room(connection: sa.Connection) -> None:
    """A server that cannot write its log stops, and does not start again until someone frees space."""
    position = int(connection.exec_driver_sql("SELECT pg_current_wal_lsn() - '0/0'").scalar_one())
    if (tried_at := read_fact(connection, _TRIED_AT)) and abs(position - int(tried_at)) < _LOG_STEP:
        return
    if tried_at:
        connection.exec_driver_sql("SET LOCAL work_mem = '1MB'")
        # An administrator may have set a lower limit on temporary files, which says nothing about the disk.
        if connection.exec_driver_sql(_MAY_SPILL).scalar():
            connection.exec_driver_sql(_SPILL)
    write_fact(connection, _TRIED_AT, str(position))


def _postgres_engine(address: str) -> sa.Engine:
    try:
        url = sa.make_url(address).set(drivername="postgresql+psycopg")
    except (exc.ArgumentError, ValueError):
        raise SettingsError(
            "Bad setting ISTOK_DATABASE_URL: it must look like postgresql://user:password@host:port/database."
        ) from None
    url = url.set(query={"connect_timeout": "5", **url.query})
    return sa.create_engine(url, pool_pre_ping=True, max_overflow=15, hide_parameters=True)


def _sqlite_engine(path: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        max_overflow=-1,
        hide_parameters=True,
        # Transactions are begun by hand: the driver's own leave reads and schema changes outside.
        connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None},
        execution_options={"schema_translate_map": {"tac": None, "chat": None}},
    )
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute(f"PRAGMA journal_size_limit = {_LOG_BYTES}")
    # Two processes that open a new file at once collide here, and SQLite does not wait by itself.
    for attempts_left in range(100, -1, -1):
        try:
            if connection.execute("PRAGMA page_count").fetchone() == (0,):
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not attempts_left:
                raise
            time.sleep(0.05)


def read_fact(connection: sa.Connection, name: str) -> str | None:
    # Within a snapshot a fact cannot change, so it is asked for once.
    known: dict[str, str | None] = connection.get_execution_options().get("facts", {})
    if name not in known:
        known[name] = connection.scalar(_VALUE, {"name": name})
    return known[name]


def write_fact(connection: sa.Connection, name: str, value: str) -> None:
    upsert(connection, facts, [{"name": name, "value": value}])


def read_mapping(connection: sa.Connection, name: str) -> dict[str, Any]:
    return dict(json.loads(read_fact(connection, name) or "{}"))


def write_mapping(connection: sa.Connection, name: str, mapping: dict[str, Any]) -> None:
    write_fact(connection, name, json.dumps(mapping, ensure_ascii=False))


def read_base_id(connection: sa.Connection) -> str:
    """Names this base's collection, so that several bases can share a Chroma server."""
    return str(read_fact(connection, "id"))


def renew_revision(connection: sa.Connection) -> None:
    """Tell every process that its caches are out of date. Call it in the transaction that changes search."""
    write_fact(connection, _REVISION, uuid.uuid4().hex)


def read_revision(connection: sa.Connection) -> str:
    """Names this state of this base among all others."""
    return read_fact(connection, _REVISION) or read_base_id(connection)
