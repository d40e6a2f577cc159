"""`.gitignore` files as git reads them: the last rule that matches wins, and deeper files come later."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from istok.config.errors import SourceError

# pathspec lets a rule for a folder match all that lies below it, so `!docs` would bring back `docs/a.log`.
# Git tests each path alone. This mark, which no name can hold, ends both rule and path to the same effect.
_END = "\0"
# Git knows these inside brackets, and pathspec does not.
_CLASSES = {
    "digit": "0-9",
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
    "space": " \t",
}
_CLASS = re.compile(rf"\[:({'|'.join(_CLASSES)}):\]")
_TRAILING_SPACES = re.compile(r"(?<!\\) +$")


@dataclass(frozen=True, slots=True)
class _Rule:
    # The folder that the pattern is relative to, with a slash at its end.
    base: str
    pattern: re.Pattern[str]
    folders_only: bool
    ignores: bool


class IgnoreRules:
    """Those at and below a folder, with what the repository around it passes down."""

    def __init__(self, folder: Path) -> None:
        self._folder, self.rules_in = folder, cache(self._read)
        self._top = repository_around(folder) or folder
        # Whoever names a folder that its repository ignores wants it read.
        if self.ignore(folder, is_folder=True):
            self._top, self.rules_in = folder, cache(self._read)

    def ignore(self, name: Path | str, *, is_folder: bool = False) -> bool:
        """It may be relative, and need not exist. Raises SourceError for rules that cannot be read."""
        path = self._folder / name
        rules, text = () if path == self._top else self.rules_in(path.parent), path.as_posix() + _END
        for rule in reversed(rules or ()):
            if (is_folder or not rule.folders_only) and rule.pattern.search(text[len(rule.base) :]):
                return rule.ignores
        return rules is None

    def _read(self, folder: Path) -> tuple[_Rule, ...] | None:
        """None for an ignored folder."""
        if self.ignore(folder, is_folder=True):
            return None
        outer = () if folder == self._top else self.rules_in(folder.parent)
        lines = _lines(folder / ".git" / "info" / "exclude") + _lines(folder / ".gitignore")
        return (outer or ()) + tuple(rule for line in lines if (rule := _rule(folder, line)))


def repository_around(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.lexists(each / ".git")), None)


def _lines(path: Path) -> list[str]:
    if not os.path.isfile(path) or path.is_symlink():  # noqa: PTH113 - Path.is_file raises in a closed .git
        return []
    try:
        data = path.read_bytes()
    except OSError as error:
        raise SourceError(
            f"{path} cannot be read ({(error.strerror or str(error)).lower()}), so it is not known which "
            "files to leave out: make it readable, or remove it"
        ) from None
    # Windows PowerShell writes UTF-16. Git cannot read that, but its author meant the files to be left out.
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = data.decode("utf-16", "replace") if is_wide else data.decode("utf-8-sig", "surrogateescape")
    return re.split(r"\r?\n", text)


def _rule(folder: Path, line: str) -> _Rule | None:
    line = _CLASS.sub(lambda match: _CLASSES[match[1]], _TRAILING_SPACES.sub("", line))
    glob = line.removesuffix("/")
    if glob in ("", "!"):
        return None
    try:
        parsed = GitIgnoreSpecPattern(glob + ("/*" if glob.endswith("/**") else "") + _END)
    except (ValueError, re.error):
        # Git passes over a malformed rule too.
        return None
    base = folder.as_posix().rstrip("/") + "/"
    return parsed.regex and _Rule(base, parsed.regex, folders_only=glob != line, ignores=bool(parsed.include))
