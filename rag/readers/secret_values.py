"""Could this value be a secret? Each test suits a cue of some strength, and they go from lax to strict."""

import re
from functools import lru_cache

from zxcvbn.frequency_lists import FREQUENCY_LISTS

# zxcvbn keeps a word in only one of its lists, so many plain words are among the leaked passwords.
_LEAKED = frozenset(FREQUENCY_LISTS["passwords"])
_COMMONEST = frozenset(FREQUENCY_LISTS["passwords"][:5000])
ENGLISH = frozenset(FREQUENCY_LISTS["english_wikipedia"] + FREQUENCY_LISTS["us_tv_and_film"])

PIECE = re.compile(r"[A-ZА-ЯЁ]?[a-zа-яё]+|[A-ZА-ЯЁ]+(?![a-zа-яё])|\d+")
HASH = re.compile(r"(?i)[\da-f]{12,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
PLACEHOLDER = re.compile(
    r"""(?x) .*(?:[$\#{]\{|[$%]\(|\*\*\*|\.\.\.|…).* | [{<\[(].* | %\w+%? | [\W_xX]+
    | (?:\S+/)?[A-Z]+(?:_[A-Z]+\d?)+ | [$!&*:@\\](?:[a-z_.:-]+\d?|[A-Z_\d]+|[A-Za-z_]+)
    | (?i:true|false|yes|off|null|none|nil|str|string|text|bool|boolean|required|optional|нет)"""
)
_ADDRESS = re.compile(
    r"""(?x) \w*://.* | \+\d[\d()-]+ | [\w.@:/-]+\.[a-z]{2,6}(?:[:/]\S*)? | [\w.-]+:\d{2,5}
    | (?![A-Za-z\d+/]*\d[A-Za-z\d+]{12}) (?:[~.]*/|[A-Z]:\\|[\w.:-]+/[\w.-]*/)[\w./\\:{}<>*?=&$-]*"""
)
_QUANTITY = re.compile(r"v?\d[\d.,:+T-]*[^\W\d]{0,8}%?")
# Hosts, settings and error codes: words in one case, each with a small number at most.
_KEBAB = re.compile(r"[a-z]*+\d*+(?:[-_./:@#][a-z]*+\d*+[a-z]?+)+")
_NAME = re.compile(rf"[a-z]+\d{{0,3}}|{_KEBAB.pattern}|[A-Z\d_#-]+|~?\w+(?:[.:/][\w-]+)+")
_SIGNS = frozenset("!@#$%^&*")
# The numbers in the names of algorithms, protocols and types: versions and sizes in bits.
_SIZES = frozenset(map(str, (1, 2, 3, 5, 192, 224, 384, 25519, *(2**power for power in range(2, 14)))))


def is_literal(value: str) -> bool:
    """Anything but a placeholder, a reference, an address or a sentence."""
    is_sentence = re.fullmatch(r"[A-ZА-ЯЁ]\D* .*|.* .*[:?]|.* ", value)
    return len(value) >= 3 and not (is_sentence or PLACEHOLDER.fullmatch(value) or _ADDRESS.fullmatch(value))


def is_no_name(value: str) -> bool:
    """A literal that does not read as the name of a field, or of the place where a secret is kept."""
    is_name = value.lower() in ENGLISH or _KEBAB.fullmatch(value) or (value.isdigit() and len(value) < 6)
    return is_literal(value) and not is_name


@lru_cache(maxsize=4096)
def is_password(value: str) -> bool:
    """Random, or as people make them up: a word with digits or signs."""
    numbers = set(re.findall(r"\d+", value))
    if len(value) < 6 or " " in value or value.isdigit() or not is_literal(value):
        return False
    if is_random(value) or (numbers and (value.lower() in _COMMONEST or re.search(r"[^\W\d]123", value))):
        return True
    if _NAME.fullmatch(value) or _QUANTITY.fullmatch(value) or not any(map(str.isalpha, value)):
        return False
    return bool(numbers - _SIZES or (numbers and not _SIGNS.isdisjoint(value)))


def is_strong_password(value: str) -> bool:
    """No id or user's name, as it has both cases or a sign."""
    return (value not in (value.lower(), value.upper()) or not _SIGNS.isdisjoint(value)) and is_password(
        value
    )


@lru_cache(maxsize=4096)
def is_random(value: str) -> bool:
    """Letters, capitals and digits take turns, and make few words."""
    if not re.fullmatch(r"[!-~]{7,}", value) or not is_literal(value):
        return False
    if HASH.fullmatch(value):
        return not value.isdigit()
    pieces = PIECE.findall(value)
    turns = len(pieces) - len(re.findall(r"[A-Za-z\d]+", value))
    has_odd_number = any(piece.isdigit() and piece not in _SIZES for piece in pieces)
    is_mixed = turns >= (6 if _NAME.fullmatch(value) else 2) and (has_odd_number or 3 * turns >= len(value))
    return is_mixed and not is_wordy(value) and not _QUANTITY.fullmatch(value)


def is_generated(value: str) -> bool:
    return is_random(value) and is_strong_password(value)


def is_token(value: str) -> bool:
    """Random, and too long to be a short id. Forty hexadecimal digits are a commit."""
    return len(value) >= 12 and is_random(value) and (len(value) in (32, 48, 64) or not HASH.fullmatch(value))


def is_wordy(value: str) -> bool:
    words = [piece.lower() for piece in PIECE.findall(value) if piece.isalpha()]
    known = [word for word in words if len(word) > 3 and (word in ENGLISH or word in _LEAKED)]
    return 2 * len("".join(known)) >= len("".join(words))
