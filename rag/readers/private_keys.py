"""Keeping private keys out of chunks. A mention of one, or a placeholder in documentation, is no key."""

import base64
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from istok.rag.chunking.spool import spooled
from istok.rag.readers.decoding import Text
from istok.rag.readers.reading import Reading

MASK = "[key]"

_OPENING = re.compile(r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+")
_CLOSING = re.compile(r"-+ ?END ")
# Line ends as JSON and XML escape them.
_ESCAPED_LINE_END = re.compile(r"\\+[rn]|&#(?:10|13|x[aAdD]);")
_ARMOUR_FIELD = re.compile(r"(?:Proc-Type|DEK-Info|Version|Comment|Subject): [^\n]{0,100}")
# What surrounds the lines of a key that sits in code, a comment or a quotation.
_WRAPPING = re.compile(r"""\s\+\s|["']\s*\+|\+\s*["']|^[ \t]*(?://|[#>*])\s|[\s"'`,\\]""", re.MULTILINE)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{60,}")
_MAX_KEY_CHARS = 16000
_MAX_KEY_FILE_CHARS = 2**20
_KEY_FILE = re.compile(r"\s*(?:(?:-{4,5} ?BEGIN |Bag Attributes).*-{4}\s*|PuTTY-User-Key-File.*)", re.DOTALL)
# An escape is matched first, so that its letter is not taken for the start of a piece.
_PIECE = re.compile(rf"{_ESCAPED_LINE_END.pattern}|(?P<piece>(?:[A-Za-z0-9+/=]|\\+/){{6,}})")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_BARE_PIECE = re.compile(r"[A-Za-z0-9+/=]{6,}")
_LONG_CHARS = 32
# So many characters in common with a key are no chance. A piece is never shorter than its mask.
_SHARED_CHARS = 6
_SURE_CHARS = 12


def without_private_keys(reading: Reading, source: Text | None = None) -> Reading:
    """The reading with every key masked, or a skip for a file that is nothing but a key.

    `source` is the file's own text, if it has one. Keys are sought both there, where no cut has parted them,
    and in the chunks, where markup is gone. Their pieces are then masked wherever they ended up.
    """
    # A table's repeated header would stand in the middle of a key that is in two chunks.
    read = Text(lambda: (chunk.text.split("\n", chunk.header_lines)[-1] + "\n" for chunk in reading.chunks))
    keys = {key for text in filter(None, (source, read)) for key in _keys_in(text)}
    if not keys:
        return reading
    head = (source or read).head(_MAX_KEY_FILE_CHARS)
    if len(head) <= _MAX_KEY_FILE_CHARS and _KEY_FILE.fullmatch(head):
        return Reading(skipped="private key")
    stretches = {
        part for key in keys for size in (_SHARED_CHARS, _SURE_CHARS) for part in _stretches(key, size)
    }

    def masked(match: re.Match[str]) -> str:
        return MASK if match["piece"] and _is_of_a_key(match["piece"], stretches) else match[0]

    chunks = (
        replace(chunk, text=_PIECE.sub(masked, chunk.text), heading=_PIECE.sub(masked, chunk.heading))
        for chunk in reading.chunks
    )
    # A key in a setting's value is masked, and a piece of one that was taken for a name states nothing.
    facts = (
        replace(fact, value=_PIECE.sub(masked, fact.value))
        for fact in reading.facts
        if _PIECE.sub(masked, fact.name) == fact.name
    )
    kept = spooled((chunk for chunk in chunks if chunk.text.replace(MASK, "").strip()), "Masking keys")
    return replace(reading, chunks=kept, facts=tuple(facts))


def _is_of_a_key(piece: str, stretches: set[str]) -> bool:
    piece = piece.replace("\\", "")
    # The words that follow a key with no closing line are taken for a part of it.
    if _WORD.fullmatch(piece):
        return False
    short = _stretches(piece, _SHARED_CHARS)
    return stretches.issuperset(short) or not stretches.isdisjoint(_stretches(piece, _SURE_CHARS))


def _stretches(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in range(len(text) - size + 1))


def _openings(text: Text) -> Iterator[tuple[str, str]]:
    """Each line that may open a key, with as much of what follows it as a key can take."""
    held = ""
    for block in chain(text.blocks(), [None]):
        held += block or ""
        ready = len(held) if block is None else len(held) - 2 * _MAX_KEY_CHARS
        if block is None or ready > 8 * _MAX_KEY_CHARS:
            for opening in (
                _OPENING.finditer(held) if "PRIVATE KEY" in held or "Private-Lines" in held else ()
            ):
                if opening.start() < ready:
                    yield opening[0], held[opening.end() : opening.end() + _MAX_KEY_CHARS]
            held = held[ready:]


def _keys_in(text: Text) -> Iterator[str]:
    """The base64 of each key, whole or in pieces."""
    for opening, following in _openings(text):
        inside = re.split(r"-{4}|Private-MAC", following, maxsplit=1)[0]
        is_closed = _CLOSING.match(following, len(inside)) is not None
        lines = _ESCAPED_LINE_END.sub("\n", inside)
        body = _WRAPPING.sub("", _ARMOUR_FIELD.sub("", lines))
        if _is_key(opening, following, body):
            yield re.split(r"[^A-Za-z0-9+/=]", body, maxsplit=1)[0]
        elif not (is_closed and _is_key(opening, following, _among_other_text(lines))):
            continue
        # Other text may stand within a key: a log's dates, a page's footer, a second message's author.
        yield from (piece for piece in _BARE_PIECE.findall(lines) if is_closed or len(piece) >= _LONG_CHARS)


def _among_other_text(lines: str) -> str:
    """The body of a key that has something before or after each of its lines, as in a log or a diff."""
    if "..." in lines or "…" in lines:
        return ""
    return "".join(piece for piece in _BARE_PIECE.findall(lines) if len(piece) >= _LONG_CHARS).lstrip("+")


def _is_key(opening: str, following: str, body: str) -> bool:
    if opening.startswith("Private-Lines"):
        return bool(re.fullmatch(r"[A-Za-z0-9+/]{40,}=*", body)) and len(set(body)) > 20
    encoded = _BASE64.match(body)
    # Manuals shorten a key with dots, or write EXAMPLE or xxxx into it.
    if not encoded or body.startswith(("...", "…"), encoded.end()) or "EXAMPLE" in encoded[0]:
        return False
    if len(set(encoded[0])) < 20:
        return False
    if "PGP" in opening or "SSH2" in opening or "DEK-Info" in following[:200]:
        return True
    return _starts_as_key(base64.b64decode(encoded[0][:60]))


def _starts_as_key(head: bytes) -> bool:
    if head.startswith(b"openssh-key-v1"):
        return True
    # DER: a sequence and its length, then a version number or, if encrypted, the cipher's own sequence.
    content = 2 + (head[1] - 0x80 if head[1] in (0x81, 0x82) else 0)
    is_certificate = head[content : content + 2] == b"\x30\x82"
    return head[0] == 0x30 and head[content] in (0x02, 0x30) and not is_certificate
