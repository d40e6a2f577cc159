"""What indentation says about code in any language: where to cut it, and which keys a line lies under."""

import re
from collections.abc import Iterable, Iterator

from istok.rag.chunking import cuts
from istok.rag.chunking.packing import Line

_COST_PER_COLUMN = 12
_MAX_COLUMNS = 20
_MAX_KEYS = 8
_PREAMBLE = ("#", "//", "/*", "*", "--", "@", "<!--")
_CLOSER = re.compile(r"[)\]}]|</|(?:end|fi|done|esac|else|elif|except|finally|catch)\b")
_TABLE_NAME = re.compile(r"\[\[?([^\[\],]{1,100})\]\]?")
_KEY = re.compile(r"""(?:- )?(?:"([^"]{1,80})"\s*:|([\w./{}'-]{1,80}):(?!\S)|<([\w:.-]{1,80}))""")


def marked_by_indentation(lines: Iterable[Line]) -> Iterator[Line]:
    """Prefer cuts at outer levels, and keep comments with the code below them."""
    above = ""
    for line in lines:
        code = line.text.lstrip()
        columns = len(line.text[: len(line.text) - len(code)].expandtabs(4))
        line.cost_before += _COST_PER_COLUMN * min(columns, _MAX_COLUMNS)
        if above.startswith(_PREAMBLE) or _CLOSER.match(code):
            line.cost_before += cuts.WORD
        above = code
        yield line


def key_paths(lines: Iterable[Line]) -> Iterator[tuple[str, ...]]:
    """For each line of JSON, YAML, TOML, INI or XML, the keys that enclose it."""
    enclosing: list[tuple[int, tuple[str, ...]]] = [(-1, ())]
    place = None
    for line in lines:
        if line.place == place:
            continue
        code, place = line.text.lstrip(), line.place
        if not code or code.startswith(("#", ";")):
            yield enclosing[-1][1]
            continue
        if table := _TABLE_NAME.fullmatch(line.text.rstrip()):
            enclosing = [(-1, (table[1],))]
        # YAML lets a list's items stand level with their key.
        indent = len(line.text) - len(code) + (2 if code.startswith("- ") else 0)
        while enclosing[-1][0] >= indent:
            enclosing.pop()
        path = enclosing[-1][1]
        yield path
        if key := _KEY.match(code):
            enclosing.append((indent, (*path, key[1] or key[2] or key[3])[-_MAX_KEYS:]))
