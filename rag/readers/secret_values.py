"""Could this value be a secret? Each test suits a cue of some strength, and they go from lax to strict."""

import re

from zxcvbn.frequency_lists import FREQUENCY_LISTS

# zxcvbn keeps a word in one list only: among the leaked passwords, if it ranks higher there.
LEAKED = {word: rank for rank, word in enumerate(FREQUENCY_LISTS["passwords"])}
ENGLISH = frozenset(FREQUENCY_LISTS["english_wikipedia"] + FREQUENCY_LISTS["us_tv_and_film"])
_WORDS = frozenset(word for word in (*ENGLISH, *LEAKED) if len(word) > 3)
PIECE = re.compile(r"[A-ZА-ЯЁ]?[a-zа-яё]+|[A-ZА-ЯЁ]+(?![a-zа-яё])|\d+")
HASH = re.compile(r"(?i)[\da-f]{12,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
PLACEHOLDER = re.compile(
    r"""(?x) .{,2} | .*(?:[$\#{]\{|[$%]\(|\*\*\*|\.\.\.|…).* | (?:[{<\[(`\u0530-\uffff]|%[A-Za-z]|\.\*).*
    | [\W_xX]+ | (?:\S+/)?[A-Z]+(?:_[A-Z]+\d?)+ | [$!&*:@\\](?:[a-z_.:-]+\d?|[A-Z_\d]+|[A-Za-z_]+)(?:\ .*)?
    | [a-z]+\|[a-z].* | (?i:true|false|yes|off|null|none|nil|str|string|bool(?:ean)?|required|optional|нет)"""
)
_SENTENCE = re.compile(r"[A-ZА-ЯЁ]\S* [^A-Z]*[a-zа-я]{2}.*|(?=.* ).*[:?]|.* ")
_ADDRESS = re.compile(r"\w*://.*|\+\d[\d()-]+|[\w.@:/-]+\.[a-z]{2,6}(?:[:/]\S*)?|[\w.-]+:\d{2,5}")
_PATH = re.compile(r"(?:[~.]*/|[A-Z]:\\|[\w.:-]+/[\w.-]*/)[\w./\\:{}<>*?=&$-]*")
_QUANTITY = re.compile(r"v?\d[\d.,:+T-]*(?:[a-zа-я]{,8}|[^\W\d]{,3}|%)|0x[\da-fA-F]+|v\d+\.\d.*")
# Hosts, settings and error codes: words in one case, each with a small number at most.
_COMPOUND = re.compile(r"[a-z]*+\d*+(?:[-_./:@#][a-z]*+\d*+[a-z]?+)+")
_NAME = re.compile(rf"[a-z]+\d{{0,3}}|{_COMPOUND.pattern}|[A-ZА-Я\d_#№-]+|~?\w+(?:[.:/][\w-]+)+")
# Words in both cases, with digits and signs in place of letters.
_DISGUISED = re.compile(r"(?=.*[A-Z])(?=.*\d)(?:[A-Za-z]+[013-57!@#$*]){2,}[a-z]\w*\W?")
# The numbers in the names of algorithms, protocols and types: versions and sizes in bits.
_SIZES = frozenset(map(str, (1, 2, 3, 5, 192, 224, 384, 25519, *(2**power for power in range(2, 14)))))


def is_literal(value: str) -> bool:
    """Anything but a placeholder, a reference, a sentence, an address or a path."""
    is_path = _PATH.fullmatch(value) and (value.islower() or "." in value or not _is_jumble(value))
    return not (is_path or any(shape.fullmatch(value) for shape in (PLACEHOLDER, _SENTENCE, _ADDRESS)))


def is_no_name(value: str) -> bool:
    """A literal that does not read as the name of a field, or of the place where a secret is kept."""
    is_name = value.lower() in ENGLISH or _COMPOUND.fullmatch(value) or re.fullmatch(r"\d{,5}", value)
    return is_literal(value) and not is_name


def is_no_word(value: str) -> bool:
    return is_no_name(value) and (value in LEAKED or not re.fullmatch("[a-z]{,10}", value))


def is_password(value: str) -> bool:
    """Random, or as people make them up: a word with digits or signs."""
    numbers = set(re.findall(r"\d+", value))
    if len(value) < 6 or " " in value or not numbers or value.isdigit() or not is_literal(value):
        return is_random(value)
    if is_random(value) or LEAKED.get(value.lower(), 5000) < 5000 or re.search(r"[^\W\d]123", value):
        return True
    is_ordinary = _NAME.fullmatch(value) or _QUANTITY.fullmatch(value) or not any(map(str.isalpha, value))
    return not is_ordinary and bool(numbers - _SIZES or re.search("[!@#$%^&*]", value))


def is_strong_password(value: str) -> bool:
    """No id or user's name, as it has both cases or a sign."""
    return bool(re.search("[!@#$%^&*]|[a-z].*[A-Z]|[A-Z].*[a-z]", value[:50])) and is_password(value)


def is_random(value: str) -> bool:
    may_be = re.fullmatch("[!-~]{7,}", value) and not _QUANTITY.fullmatch(value)
    return bool(may_be and (HASH.fullmatch(value) or _is_jumble(value))) and is_literal(value)


def is_generated(value: str) -> bool:
    return is_strong_password(value) and is_random(value)


def is_token(value: str) -> bool:
    """Random, and too long to be a short id. A commit has 40 hexadecimal digits."""
    is_long = len(value) in (32, 48, 64) if HASH.fullmatch(value) else len(value) >= 12
    return bool(is_long or _DISGUISED.fullmatch(value)) and is_random(value)


def _is_jumble(value: str) -> bool:
    """Letters, capitals and digits take turns, and make few words."""
    turns = len(PIECE.findall(value)) - len(re.findall(r"[A-Za-z\d]+", value))
    tail = PIECE.findall(re.sub(r"^\D*", "", value))
    is_odd = any(p not in _SIZES if p.isdigit() else len(p) > 3 and p.lower() not in _WORDS for p in tail)
    is_mixed = turns >= (4 if _NAME.fullmatch(value) else 2) and (is_odd or 3 * turns >= len(value))
    words = [piece.lower() for piece in PIECE.findall(value) if piece.isalpha()]
    is_wordy = 2 * sum(len(word) for word in words if word in _WORDS) >= sum(map(len, words))
    return (is_mixed and not is_wordy) or bool(_DISGUISED.fullmatch(value))
