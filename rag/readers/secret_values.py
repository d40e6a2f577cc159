"""Could this value be a secret? It is graded by its shape, and by what zxcvbn knows of words and leaks."""

import re
from enum import IntEnum
from functools import lru_cache

from zxcvbn.frequency_lists import FREQUENCY_LISTS
from zxcvbn.matching import l33t_match


class Shape(IntEnum):
    NONE = 0  # ${DB_PASSWORD}, /auth/reset, db.example.test, a sentence
    COMMON = 1  # complexity, 180, 15min
    NAME = 2  # billing-db-creds, auth01, SEC-4410
    WORD = 3  # zebraprint, ромашка, Argon2id
    PHRASE = 4  # green-apple-river, master_1987
    POPULAR = 5  # hunter, iloveyou2
    ODD = 6  # Romashka12, 402817, a UUID
    MADE_UP = 7  # Zima2024, qwerty123
    STRONG = 8  # Xk29lmQp, Sklad#2023, Dem0Tenant
    PLAIN = 9  # r7Hq!vK2pz, which needs no cue


# zxcvbn keeps a word in one list only: among the leaked passwords, if it ranks higher there.
LEAKED = {word: rank for rank, word in enumerate(FREQUENCY_LISTS["passwords"])}
_WIKI, _FILMS = FREQUENCY_LISTS["english_wikipedia"], FREQUENCY_LISTS["us_tv_and_film"]
ENGLISH, _FREQUENT = frozenset(_WIKI + _FILMS), frozenset(_WIKI[:8000] + _FILMS[:3000])
_WORDS = {word: 1 for word in (*ENGLISH, *LEAKED) if word[3:] and word.isalpha()}
_TRIGRAMS = {f"^{w}$"[i : i + 3] for w in _FREQUENT for i in range(12)}
PIECE = re.compile(r"[A-ZА-ЯЁ]?[a-zа-яё]+|[A-ZА-ЯЁ]+(?![a-zа-яё])|\d+")
HASH = re.compile(r"(?i)(?:[a-z]{1,3}[-_])?(?=.*[a-f])[\da-f]{12,}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_PLACEHOLDER = r""".{,2} | .*(?:[$\#{]\{|\}\}|[$%]\([\w ]+\b[) ]|\*\*\*|\.\.\.|…).* | [\W_xX]+
    | [{\[(].*[}\])] | (?:[<`\u0530-\uffff]|%[A-Za-z]\b|%\w+%|\$\().* | (?:\S+/)?[A-Z]+(?:_[A-Z]+\d?)+
    | [$!&*:@\\]+(?:[a-z_.:-]+\d?|[A-Z_\d]+|[A-Za-z_.:]+)(?:\ .*)? | [a-z]+\|[a-z].*
    | (?i:true|false|yes|off|null|none|nil|n/a|str|string|bool(?:ean)?|required|optional|нет)"""
ADDRESS = r"""[\w:+]*://.* | \+\d[\d()-]+ | [\w.@:/+-]+\.[a-z]{2,7}(?:[:/]\S*)? | [\w.-]+:\d{2,5}(?:[/,]\S*)?
    | (?:[\w.-]+@)?\d+(?:\.\d+){3}(?:[:/]\S*)?"""
_SENTENCE = r"[A-ZА-ЯЁ]\S*\ [^A-Z]*[a-zа-я]{2}.* | (?=.*\ ).*[:?] | .*\  | (?:\S+\ +){5}.*"
_NO_SECRET = re.compile(f"(?x){_PLACEHOLDER}|{ADDRESS}|{_SENTENCE}")
_PATH = re.compile(r"(?:[~.]*/|[A-Z]:\\|\\\\|[\w.:-]+/[\w.-]*/)[\w./\\:{}<>*?=&$@%#,-]*")
# Quantities, versions, colours and commits. People choose nouns, so other forms of words are talk.
_COMMON = re.compile(
    r"""(?x) \d[\d.,:+TZ-]*(?:ms|(?<!\d{5})(?:[a-zа-я]{,8}|[A-ZА-Я][^\W\d]?|%))? | v\d[a-z\d.-]*
    | .*\b\d+\.\d+\b.* | (?:\#|0x)[\da-fA-F]+ | [\da-f]{6,}(?<!123) | [A-Z]{,4} | [A-Z]?[a-z]+(?:ed|ing)
    | [а-яё]+(?:[ыио]й|[ая]я|[ео]е|[еаё]н[аоы]?|ся|[еёи]т)"""
)
# Hosts, settings, tickets and error codes: pieces in one case.
_NAME = re.compile(
    r"""(?x) [a-z\d]*+(?:[-_./:]++[a-z\d]++)+ | [a-z]+[01]?\d | [a-z]+@[a-z\d-]+(?<!\d{3}) | .*[A-Za-z]-[а-я]+
    | [A-ZА-Я]{1,4}\d+[a-z]? | [A-ZА-Я\d]*+(?:[-_\#№/.:]++[A-ZА-Я\d]++)+ | .*[A-Za-z]\d+\.\d.*"""
)
# What formats, patterns, code and references are made of.
_SYNTAX = re.compile(
    r"""(?x) [\ \\{}\[\]|] | %[\dA-Fa-f]{2} | %[sdv] | &\#?\w+[;=] | \w\([\w.,$]*\)?$
    | :: | -> | ^\w+=[^=] | ^[A-Z_]+= | ^[$\#.]\D*\d*$ | ^-[A-Z] | ^@[\w-]+$ | @v?\d+[.-]\d | @[\da-f]{12}"""
)
# The numbers in the names of products, algorithms and types: versions, and sizes in bits.
_VERSIONS = set(map(str, (*range(21), 86, 192, 365, 384, 509, 1305, 25519, *(2**n for n in range(5, 14)))))
_DISGUISE = re.compile(r"[A-Za-z][013457@$]+[a-z]")
_SIGN = re.compile(r"\w[!@#$%^&*?~+)]+\w|(?:\d|[a-z][A-Z]).*[!@#$%&*]$|^[!@%&].*\d")
_JUDGED_CHARS = 200


@lru_cache(maxsize=4096)
def shape_of(value: str) -> Shape:
    value = value[:_JUDGED_CHARS]
    if _NO_SECRET.fullmatch(value) or (_PATH.fullmatch(value) and ("." in value or not _is_jumble(value))):
        return Shape.NONE
    # Keys are of these lengths, and a commit's hash is not.
    if re.fullmatch(r"\d{5,}", value) or HASH.fullmatch(value):
        return Shape.STRONG if len(value) in (32, 48, 64) else Shape.ODD
    shape = _shape_of_letters(value)
    if value not in (value.lower(), value.upper()) and _SIGN.search(value):
        is_plain = shape >= (Shape.MADE_UP if "!" in value else Shape.STRONG) and re.fullmatch(
            "[^:/=+]{,24}", value
        )
        shape = Shape.PLAIN if is_plain else Shape.STRONG if re.search(r"\d", value) else Shape.MADE_UP
    shape = min(shape, Shape.WORD) if len(value) < 6 or _SYNTAX.search(value) else shape
    is_popular = LEAKED.get(value.lower(), 30000) < (3000 if value.isalpha() else 30000)
    return max(shape, Shape.POPULAR) if is_popular else shape


def _shape_of_letters(value: str) -> Shape:
    words, numbers = re.findall(r"[^\W\d_]+", value), re.findall(r"\d+", value)
    if value.lower() in _FREQUENT or _COMMON.fullmatch(value):
        return Shape.COMMON
    disguised = l33t_match(value[:40], {"words": _WORDS}) if _DISGUISE.search(value) else ()
    is_random = _is_jumble(value) or any(_DISGUISE.search(word["token"]) for word in disguised)
    # What is short and in one case may as well be an id, a host or a serial number.
    if is_random and re.search(r"[a-z].*[A-Z]|[A-Z].*[a-z]|[a-z\d]{16}|[A-Z\d-]{16}", value):
        return Shape.STRONG
    is_phrase = len(words) > 2 and min(map(len, words)) > 2 and not value.isupper() and "." not in value
    if _NAME.fullmatch(value):
        return Shape.PHRASE if is_phrase or re.fullmatch(r"[a-z]+[-_]\d{3,}", value) else Shape.NAME
    has_inner_digits = re.match(r"(?=.*[A-Z]).*[A-Za-z]\d+(?:[a-z]{3}|[a-z]+\d+[A-Za-z])", value)
    if is_random or has_inner_digits or (words and not _VERSIONS.issuperset(numbers)):
        return Shape.MADE_UP
    if numbers and re.fullmatch(r"[A-ZА-Я][a-zа-я]{4,}[-_.]?\d+|[^\W\d]+[-_.][\w.-]{4,}", value):
        return Shape.ODD
    return Shape.PHRASE if is_phrase or re.fullmatch(r"[a-z]{11,}|\w{8,}\d", value) else Shape.WORD


def _is_jumble(value: str) -> bool:
    """Letters, capitals and digits take turns, or letters run on, in a way that words do not."""
    pieces = PIECE.findall(re.sub("[^!-~]", " ", value))
    turns = len(pieces) - len(re.findall(r"[A-Za-z\d]+", value))
    trigrams = [f"^{p.lower()}$"[at : at + 3] for p in pieces if p.isalpha() for at in range(len(p))]
    strangeness = sum(each not in _TRIGRAMS for each in trigrams) / max(len(trigrams), 1)
    # A number within a name is a version or a size.
    turns += 2 * (not _VERSIONS.issuperset(re.findall(r"(?<=[A-Za-z])\d+(?=[A-Za-z])", value)))
    if turns >= 3 and len(value) > 7:
        return strangeness > (0.2 if 2.2 * turns > len(value) else 0.4)
    return strangeness > 0.5 and any(len(piece) > 7 for piece in pieces if piece.isalpha())
