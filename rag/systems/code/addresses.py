"""The hosts in a URL or a connection string."""

import re
from collections.abc import Iterator

from istok.rag.facts import Fact

_HOST = r"[A-Za-z][\w.-]*"
_URL = re.compile(r"(?:[a-z][\w+.-]*:){1,3}//(?:\S*@(?=[^@/\s]*(?:/|$)))?([^/?#;\s]*)\S*", re.IGNORECASE)
_AUTHORITY = re.compile(
    rf"({_HOST})(?::(?:\d+|\$\{{[^{{}}]*\}}|%[sdv]|\{{\w*\}})?)?(?:\$\{{[^{{}}]*\}}|%[sv])*"
)
_WITH_PORT = re.compile(rf"{_HOST}:(?:\d{{2,5}})(?:,\s?{_HOST}:\d{{2,5}})*(?:,\w+=\S*)?")
_KEYED = re.compile(rf"(?:^|[;:\s])(?:host|server|data source)\s?=\s?(?:tcp:)?({_HOST})(?=$|[;,:\s\\])", re.I)
# As Go's MySQL driver writes it.
_DIALLED = re.compile(rf"@tcp\(({_HOST})[:)]")
_LOCAL = re.compile(r"\b(?:localhost|127\.0\.0\.1)(:\d{2,5})\b")
_CREDENTIALS = re.compile(r"(^|//)([^:/@\s]*):(?!//)\S*@")
_TOKEN = re.compile(r"//[^:/@\s]+@")
_KEYED_SECRET = re.compile(
    r"""(password|pwd|secret|token|key|sig)(\s?=\s?)(?:'[^']*'|"[^"]*"|[^;&]*?(?=$|[;&]|\s\w+=))""", re.I
)
HOST_NAME = re.compile(r"host_?(?:name)?$", re.IGNORECASE)
MAX_ADDRESS_CHARS = 500


def hosts(address: str) -> Iterator[str]:
    if len(address) > MAX_ADDRESS_CHARS or address.startswith("file:"):
        return
    # This is how gRPC names a host.
    if url := _URL.fullmatch(address.replace("dns:///", "dns://", 1)):
        found = [match[1] for part in url[1].split(",") if (match := _AUTHORITY.fullmatch(part))]
    elif _WITH_PORT.fullmatch(address):
        found = [part.partition(":")[0].strip() for part in address.split(",") if "=" not in part]
    else:
        found = _KEYED.findall(address) + _DIALLED.findall(address)
    yield from filter(is_remote_host, found)


def local_port(address: str) -> str:
    """`:8081` for an address on this machine, which stands for the service that listens there."""
    found = _LOCAL.search(address[:MAX_ADDRESS_CHARS])
    return found[1] if found else ""


def is_request(fact: Fact) -> bool:
    """Whether it is a link that names a path and no host."""
    return fact.kind == "link" and fact.name.startswith("/")


def is_remote_host(name: str) -> bool:
    return bool(re.fullmatch(_HOST, name)) and name.lower() != "localhost"


def without_password(address: str) -> str:
    """A user's name with no password may well be a token, so it goes too."""
    if len(address) > MAX_ADDRESS_CHARS:
        return ""
    address = _TOKEN.sub("//***@", _CREDENTIALS.sub(r"\1\2:***@", address))
    return _KEYED_SECRET.sub(r"\1\2***", address)
