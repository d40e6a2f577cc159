"""Copying a one-machine base into PostgreSQL: documents, vectors, chats and tokens, with their ids."""

import sqlalchemy as sa

from istok.config.errors import UsageError
from istok.rag.progress import progress_bar
from istok.rag.store.database import BATCH_ROWS, Database, write_fact
from istok.rag.store.tables import chunks, documents, facts, messages, metadata, sessions, tokens


def copy_base(source: Database, target: Database) -> dict[str, int]:
    """Copy everything in one transaction, so that a failure leaves the target empty. Gives rows by table."""
    tables = [table for table in metadata.sorted_tables if table is not facts]
    with source.reading() as reading, target.writing() as writing:
        # Tokens have random ids, so those already made on the target can stay.
        if any(_count(writing, table) for table in tables if table is not tokens):
            raise UsageError(
                f"The database {target.location} already holds documents or chats. "
                "Point ISTOK_DATABASE_URL at an empty database."
            )
        counts = {table.name: _count(reading, table) for table in tables}
        with progress_bar("Copying", sum(counts.values()), "rows") as bar:
            for table in tables:
                for rows in reading.execute(table.select()).mappings().partitions(BATCH_ROWS):
                    writing.execute(table.insert(), list(map(dict, rows)))
                    bar.update(len(rows))
        # The target keeps its own id, which names its collection on the Chroma server.
        for fact in reading.execute(facts.select().where(facts.c.name != "id")):
            write_fact(writing, fact.name, fact.value)
        # New rows get ids above any the source has given out, deleted ones included.
        given: dict[str, int] = dict(reading.exec_driver_sql("SELECT name, seq FROM sqlite_sequence").all())
        for table in (documents, chunks, messages):
            if last := given.get(table.name) or reading.scalar(sa.select(sa.func.max(table.c.id))):
                sequence = sa.func.pg_get_serial_sequence(table.fullname, "id")
                writing.execute(sa.select(sa.func.setval(sequence, last)))
        writing.exec_driver_sql("ANALYZE")
    return {table.name: counts[table.name] for table in (documents, chunks, sessions, messages, tokens)}


def _count(connection: sa.Connection, table: sa.Table) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(table)) or 0
