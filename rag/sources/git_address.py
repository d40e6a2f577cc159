"""The HTTPS or SSH address of a repository, taken apart so that git gets nothing that was not checked."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from istok.config.errors import UsageError
from istok.rag import uris
from istok.rag.web_links import FORMS_BY_HOST, WebPages

# No part may begin with a dash, which git or ssh would take for an option.
_USER = r"(?P<user>\w[\w.+-]*)"
_HOST = r"(?P<host>[a-z0-9][\w.-]*|\[[0-9a-f:]+\])"
_PATH = r"(?P<path>(?!-)[^\s?#\\@\x00-\x1f\x7f\ud800-\udfff]+)"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        # The name before a web address's host is left out, since it is as often a token as a user's name.
        rf"(?P<server>https?://)(?:[^/@:]*@)?(?P<rest>{_HOST}(?::\d{{1,5}})?/{_PATH})",
        rf"(?P<server>ssh://)(?P<rest>(?:{_USER}@)?{_HOST}(?::\d{{1,5}})?/{_PATH})",
        rf"(?P<server>)(?P<rest>{_USER}@{_HOST}:(?!:){_PATH})",
    )
]
_PASSWORD = re.compile(r"(?:\w+://)?[^/:@]*:(?!//).*@")


@dataclass(frozen=True, slots=True)
class GitAddress:
    # What git is given, and what is remembered.
    url: str
    host: str
    path: str

    @property
    def uri(self) -> str:
        """The same for a repository's HTTPS and SSH addresses."""
        return f"repo://{self.host}/{uris.encode(self.path)}"

    @property
    def is_web(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    def known_pages(self) -> WebPages | None:
        form = FORMS_BY_HOST.get(self.host)
        return WebPages(f"https://{self.host}/{quote(self.path)}", form) if form else None


def find_address(text: str) -> GitAddress | None:
    found = next(filter(None, (form.fullmatch(text.strip().rstrip("/")) for form in _FORMS)), None)
    if not found:
        return None
    parts = [part for part in uris.decode(found["path"]).removesuffix(".git").split("/") if part]
    if not parts or any(part in (".", "..") or not part.isprintable() for part in parts):
        return None
    return GitAddress(found["server"].lower() + found["rest"], found["host"].lower(), "/".join(parts))


def parse_address(text: str) -> GitAddress:
    """No error repeats the address, as it may hold a password."""
    if address := find_address(text):
        return address
    if _PASSWORD.match(text.strip()):
        raise UsageError(
            "The address holds a password, which would have to be stored. Leave it out: git's credential "
            "helper or your SSH key is used, as for `git clone`."
        )
    raise UsageError(
        "A repository's address is https://host/team/repo.git, ssh://git@host/team/repo.git or "
        "git@host:team/repo.git."
    )
