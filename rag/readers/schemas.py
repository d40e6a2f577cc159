"""SQL scripts and Protocol Buffers files, cut between their tables, services and messages."""

from istok.rag.chunking.blocks import block_sections
from istok.rag.chunking.packing import numbered_lines, pack
from istok.rag.readers.reading import Reading
from istok.rag.systems import proto, sql


def read_sql(name: str, text: str) -> Reading:
    blocks, facts = sql.read_sql(text)
    # What a migration undoes is not in the database.
    undoes = name.lower().endswith((".down.sql", "_down.sql")) or name.lower() == "down.sql"
    return Reading(pack(block_sections(numbered_lines(text), blocks)), facts=() if undoes else tuple(facts))


def read_proto(name: str, text: str) -> Reading:
    blocks, facts = proto.read_proto(text)
    return Reading(pack(block_sections(numbered_lines(text), blocks)), facts=tuple(facts))
