"""Telling a real private key from a mention of one or a placeholder in documentation."""

import base64
import re

_OPENING = re.compile(r"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+")
# Line ends as JSON and XML escape them.
_ESCAPED_LINE_END = re.compile(r"\\+[rn]|&#(?:10|13|x[aAdD]);")
_ARMOUR_FIELD = re.compile(r"(?:Proc-Type|DEK-Info|Version|Comment|Subject): [^\n]{0,100}")
# What surrounds the lines of a key that sits in code, a comment or a quotation.
_WRAPPING = re.compile(r"""\s\+\s|["']\s*\+|\+\s*["']|^[ \t]*(?://|[#>*])\s|[\s"'`,\\]""", re.MULTILINE)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{60,}")
_MAX_KEY_CHARS = 16000


def holds_private_key(text: str) -> bool:
    if "PRIVATE KEY" not in text and "Private-Lines" not in text:
        return False
    return any(
        _is_key(opening[0], text[opening.end() : opening.end() + _MAX_KEY_CHARS])
        for opening in _OPENING.finditer(text)
    )


def _is_key(opening: str, following: str) -> bool:
    body = re.split(r"-{4}|Private-MAC", following, maxsplit=1)[0]
    body = _WRAPPING.sub("", _ARMOUR_FIELD.sub("", _ESCAPED_LINE_END.sub("\n", body)))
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
