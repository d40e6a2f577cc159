"""`.gitignore` files as git reads them: the last rule that matches wins, and deeper files come later."""

import os
import re
from dataclasses import dataclass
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


@dataclass(frozen=True, slots=True)
class IgnoreRules:
    rules: tuple[_Rule, ...] = ()

    def entering(self, folder: Path) -> "IgnoreRules":
        """These rules and those that `folder` adds. Raises SourceError for rules that cannot be read."""
        base = folder.as_posix().rstrip("/") + "/"
        lines = _lines(folder / ".git" / "info" / "exclude") + _lines(folder / ".gitignore")
        return IgnoreRules(self.rules + tuple(rule for line in lines if (rule := _rule(base, line))))

    def ignore(self, path: Path, *, is_folder: bool) -> bool:
        text = path.as_posix() + _END
        for rule in reversed(self.rules):
            if (is_folder or not rule.folders_only) and rule.pattern.search(text[len(rule.base) :]):
                return rule.ignores
        return False


def rules_above(folder: Path) -> IgnoreRules:
    """The rules that the repository around `folder` passes down to it.

    There are none when the repository ignores `folder` itself: whoever names such a folder wants it read.
    """
    chain = [folder, *folder.parents]
    top = next((index for index, parent in enumerate(chain) if os.path.lexists(parent / ".git")), 0)
    rules = IgnoreRules()
    for index in range(top, 0, -1):
        rules = rules.entering(chain[index])
        if rules.ignore(chain[index - 1], is_folder=True):
            return IgnoreRules()
    return rules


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


def _rule(base: str, line: str) -> _Rule | None:
    line = _CLASS.sub(lambda match: _CLASSES[match[1]], _TRAILING_SPACES.sub("", line))
    glob = line.removesuffix("/")
    if glob in ("", "!"):
        return None
    try:
        parsed = GitIgnoreSpecPattern(glob + ("/*" if glob.endswith("/**") else "") + _END)
    except (ValueError, re.error):
        # Git passes over a malformed rule too.
        return None
    if parsed.regex is None:
        return None
    return _Rule(base, parsed.regex, folders_only=glob != line, ignores=bool(parsed.include))
