"""Could this value be a secret? Its traits are its shape, and what zxcvbn knows of words and leaks."""

import re
from functools import lru_cache, reduce

from zxcvbn.frequency_lists import FREQUENCY_LISTS

# zxcvbn keeps a word in one list only: among the leaked passwords, if it ranks higher there.
LEAKED = {word: rank for rank, word in enumerate(FREQUENCY_LISTS["passwords"])}
_FREQUENT = frozenset(FREQUENCY_LISTS["english_wikipedia"][:8000] + FREQUENCY_LISTS["us_tv_and_film"][:3000])
_TRIGRAMS = {f"^{word}$"[at : at + 3] for word in _FREQUENT for at in range(12)}
PIECE = re.compile(r"[A-ZА-ЯЁ]?[a-zа-яё]+|[A-ZА-ЯЁ]+(?![a-zа-яё])|\d+")
# A placeholder, a setting's name or a reference to it, an option, or an address.
PUBLIC = re.compile(
    r"""(?x) .{,2} | .*(?:[$\#{]\{|\}\}|[$%]\([\w ]+\b[) ]|\*\*\*|\.\.\.|…).* | [\W_xX]+ | [{\[(].*[}\])]
    | (?:[<`\u0530-\uffff]|%[A-Za-z]\b|%\w+%|@?\$\(|&\#|\w+:").* | (?:[\w.-]+@)?\d+(?:\.\d+){3}(?:[:/]\S*)?
    | (?:\S+/|\#)?[A-Z]+(?:\d[A-Z]?)?(?:_[A-Z]+\d?)+=? | (?:[A-Z]+|[a-z]+\d?(?:[_.-][a-z]+)+)= | [\w.]+=<\w+>
    | [$!&*:@~\\]+(?:[a-z_.:-]+\d?|[A-Z_\d]+\$?|[A-Za-z_.:]+)(?:\ .*)? | -(?:-[a-z]+)+ | \w+_(?:url|host)
    | (?i:true|false|yes|off|null|none|nil|n/a|str|string!?|bool(?:ean)?|required|optional|нет)
    | [\w:+]*://.* | \+\d[\d()-]+ | [\w.@:/+-]+\.[a-z]{2,7}(?:[:/]\S*)? | [\w.-]+:\d{2,5}(?:[/,]\S*)?"""
)
_PATH = re.compile(r"(?:[~.]*/|[A-Z]:\\|\\\\|[\w.:-]+/[\w.-]*/)[\w./\\:{}<>*?=&$@%#,-]*")
_KINDS = re.compile(
    r"""(?x) (?P<text>.*\s.*) | (?P<number>\d+) | (?P<hex>(?i:[\da-f]{7,}|[\da-f]{8}-[\da-f-]{27}))
    | (?P<code>[A-Za-z_.:>$-]+\d?[(\[][\w.,(\[]*[)\]]? | [A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]+\d?)+!?)
    | (?P<quantity>[vV^~]?\d[\d.,:+TZ-]*[^\W\d]{,8}%?) | (?P<word>[^\W\d_]+)
    | (?P<name>(?!.*[a-z][013457][a-z]{2})[a-zа-я\d]*+(?:[-_./:]++[a-zа-я\d]++)+
      | [A-ZА-Я\d]*+(?:[-_\#№/.:]++[A-ZА-Я\d]++)+)
    | (?P<signed>.*[^\w./:+=-].*) | (?P<numbered>.*\d.*) | (?P<joined>.*)"""
)
# The kinds that are neither words nor names, and so need no more than a weak cue.
MADE_UP = {"random", "signed", "numbered", "hex"}
_CLASSES = {"a": "[a-z]+", "A": "[A-Z]+", "я": "[а-яё]+", "Я": "[А-ЯЁ]+", "9": r"\d+", "!": "[!@#$%&*?^~+]+"}


@lru_cache(maxsize=4096)
def kind_of(value: str) -> str:
    """A placeholder, an address, a path and a sentence have none: they always stay."""
    turns, strangeness = _disorder(value := value[:200])
    is_random = turns > 2 and strangeness > 0.5 and len(value) > 7
    is_path = _PATH.fullmatch(value) and ("." in value or turns < 8 or not is_random)
    if is_path or PUBLIC.fullmatch(value) or len(value.split()) > 6 or not (form := _KINDS.fullmatch(value)):
        return ""
    return "random" if is_random and form.lastgroup not in ("text", "hex", "name") else str(form.lastgroup)


def _disorder(value: str) -> tuple[int, float]:
    """How often letters, capitals and digits take turns, and how unlike English the letters run."""
    pieces = PIECE.findall(value)
    words = [f"^{piece.lower()}$" for piece in pieces if piece.isalpha() and piece.isascii()]
    strange = [word[at : at + 3] not in _TRIGRAMS for word in words for at in range(len(word) - 2)]
    return len(pieces) - len(re.findall(r"[^\W_]+", value)), sum(strange) / max(len(strange), 1)


@lru_cache(maxsize=4096)
def traits(value: str) -> tuple[str, ...]:
    kind, (turns, strangeness) = kind_of(value), _disorder(value[:200])
    outline = reduce(lambda text, sign: re.sub(_CLASSES[sign], sign, text), _CLASSES, value[:200])
    words = [piece.lower() for piece in PIECE.findall(value) if piece.isalpha()]
    shape = [
        f"length {min(len(value) ** 3, 64**3).bit_length()}",
        f"ends {outline[-2:]}, has {''.join(sign for sign in _CLASSES if sign in outline)}",
        f"turns {min(turns, 6)}, strange {round(3 * strangeness)}",
        f"frequent {_FREQUENT.issuperset(words)}, of leaks {any(word in LEAKED for word in words)}",
        f"leaked {len(str(LEAKED.get(value.lower(), '')))}",
    ]
    detail = [f"outline {outline[:6]}", f"starts {''.join(words[:1])[:6]}", f"last {value[-2:]}"]
    detail += [f"number {number[:2]} of {min(len(number), 7)}" for number in re.findall(r"\d+", value)[-1:]]
    detail += [f"sign {sign}" for sign in sorted({*re.findall(r"[\W_]", value)})]
    return *shape, *detail, *(f"{kind}, {trait}" for trait in shape)
