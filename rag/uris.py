"""Uris: how they are written, read from users and compared. Nothing else encodes or matches them."""

import os
import re
import unicodedata
from pathlib import Path
from urllib.parse import quote, unquote

SCHEMES = ("file://", "gitlab://", "repo://", "confluence://", "nextcloud://", "chunk://")

# Surrogates stand for the bytes of a file name that is not UTF-8.
_UNSAFE = re.compile(r"[%#?\s\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def encode(text: str) -> str:
    """Percent-encode only what would break a uri, so that Cyrillic stays readable."""
    return _UNSAFE.sub(lambda match: quote(match[0], errors="surrogateescape"), text)


def decode(text: str) -> str:
    return unquote(text, errors="surrogateescape")


def file_uri(path: Path) -> str:
    return named_uri(path.expanduser().resolve())


def named_uri(path: Path) -> str:
    """The uri of a path with its links left as they are."""
    return "file:///" + encode(Path(os.path.normpath(path.expanduser().absolute())).as_posix().lstrip("/"))


def local_path(uri: str) -> Path:
    path = decode(uri.removeprefix("file://"))
    return Path(path[1:] if os.name == "nt" and path[2:3] == ":" else path)


def resolved(uri: str) -> str:
    """Where the links in a file uri lead now."""
    return named_uri(Path(os.path.realpath(local_path(uri))))


def moved(uri: str, old: str, new: str) -> str:
    """`uri` once the prefix `old` has become `new`."""
    return new + uri.removeprefix(old) if within(uri, old) else uri


def is_uri(text: str) -> bool:
    return text.startswith(SCHEMES)


def canonical(prefix: str) -> str:
    """A uri prefix or a local path as the store writes it, with no trailing slash."""
    if not is_uri(prefix):
        return file_uri(Path(prefix))
    scheme, _, rest = prefix.partition("://")
    path = encode(decode(rest)).strip("/")
    return f"file:///{path}" if scheme == "file" else f"{scheme}://{path}"


def spellings(prefix: str) -> set[str]:
    """The prefix with й and ё both composed and decomposed, as macOS stores them."""
    return {prefix, unicodedata.normalize("NFC", prefix), unicodedata.normalize("NFD", prefix)}


def as_folder(prefix: str) -> str:
    return prefix if prefix.endswith("/") else prefix + "/"


def within(uri: str, prefix: str) -> bool:
    """Whether `uri` is `prefix` or lies below it. `gitlab://pay` does not hold `gitlab://payroll`."""
    return uri == prefix or uri.startswith(as_folder(prefix))


def locator(**fields: str | int) -> str:
    """A locator such as `page=3` or `sheet=Name&row=14`, without its `#`."""
    return "&".join(f"{name}={encode(str(value)).replace('&', '%26')}" for name, value in fields.items())
