"""Source code, SQL scripts and Protocol Buffers files, cited by line."""

import re
from pathlib import PurePosixPath

from istok.rag.chunking.blocks import block_sections
from istok.rag.chunking.code import code_sections
from istok.rag.chunking.grammars import is_hand_written, parse
from istok.rag.chunking.packing import numbered, numbered_lines, pack
from istok.rag.facts import unparsed
from istok.rag.readers.decoding import Text
from istok.rag.readers.reading import Reading
from istok.rag.systems.code.extract import code_facts
from istok.rag.systems.config.tree import MAX_PARSED_CHARS
from istok.rag.systems.roles import is_marked_generated

# What undoes a migration is not run with the others. Flyway's begin with U.
_UNDOING = re.compile(r"(?i:(?:.*[._])?(?:down|rollback)\.sql)|U\d[\d._]*__.*")


def read(name: str, text: str) -> Reading:
    source = text.encode(errors="replace")
    root = parse(PurePosixPath(name).suffix.lower(), source)
    chunks = pack(code_sections(numbered_lines(text), root))
    facts = code_facts(name, root, source) if root else [unparsed(1)] * is_hand_written(source)
    if is_marked_generated(text):
        # A generated client or server lists all that it could serve or call, not what the service does.
        facts = [fact for fact in facts if fact.kind not in ("endpoint", "link", "gap", "constant")]
    return Reading(chunks, facts=tuple(facts))


def read_lines(name: str, text: Text) -> Reading:
    return Reading(pack(block_sections(numbered(text.lines()), ())))


def read_sql(name: str, text: Text) -> Reading:
    from istok.rag.systems.schemas import sql

    blocks, facts = sql.read_sql(text.head(MAX_PARSED_CHARS))
    undoes = _UNDOING.fullmatch(name)
    return Reading(pack(block_sections(numbered(text.lines()), blocks)), facts=() if undoes else tuple(facts))


def read_proto(name: str, text: str) -> Reading:
    from istok.rag.systems.schemas import proto

    blocks, facts = proto.read_proto(text)
    return Reading(pack(block_sections(numbered_lines(text), blocks)), facts=tuple(facts))
