"""Is there a cue for a secret? A word's cues and traits are weighed together, by a fitted table."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from istok.rag.readers.secret_values import MADE_UP, PIECE, kind_of, traits
from istok.rag.readers.secret_words import TEXT, Word, parts_of, words_of

MASK = "***"
Span = tuple[int, int]
# Written by scripts/bench/fit_masking.py.
_WEIGHTS: dict[str, float] = json.loads(Path(__file__).with_name("secret_weights.json").read_bytes())
# From the surest cue to the weakest, which is any talk of an account, an option, or a pair such as `a / b`.
_CUE = re.compile(
    r"""(?ix) (?=[-a-zа-я]) (?:(?<![^\W\d_])|(?-i:(?<=[a-z])(?=[A-Z]))|(?=pass|pw|secret|token)) (?:
      (?P<password>(?<!\bby)(?<!\bcom)(?<!\bsur)pass(?:words?|wd|phrase|code)?|pwd?|psk|pin
        |identified(?=\ by|$)|securestring|парол[а-я]*|пасс?|пассворд|пин(?:-?код)?|кодов[ао][яе])
    | (?P<secret>secrets?(?:[_.\ -]?(?:access_?)?key)?|(?:api|private|access)[_\ -]?key|секрет.?)
    | (?P<token>token|bearer|auth(?:orization|enticate)?|cred(?:ential)?s?|токен[а-я]{,2}|креды|л/п)
    | (?P<key>(?<!public.)(?<!public)key|salt|ключ[а-я]{,2})
    | (?P<user>user(?:_?name)?|log[\ _-]?in|sign[\ -]?in|account|admin|root|ssh|sudo|vpn|wi-?fi|dsn|\B-[a-z]
        |connect(?:ion)?|рут|(?:логин|пользоват|юзер|уч[её]т[кн]|админ|доступ|вход|за[йх]|подкл|соед)[а-я]*)
    ) (?:(?![^\W\d_])|(?-i:(?<=[a-z])(?=[A-Z])))"""
)
_RANKS = (*_CUE.groupindex, "none")
# A word with a digit or a sign, but not an id, an e-mail address or the value of another key.
_MIXED = re.compile(
    r"""(?x) (?<![^\s"'`:/,(>]) (?![\da-f.:+TZ-]++\w?\w?(?![\w!\#$@])|[\w.]++@\w+\.[a-z]|\w\d++(?!\S))
    [^\s"'`=:/,(>\d!@\#$]*+ [\d!@\#$] [^\s"'`:/,)<=]*+ (?!=[^=\s])"""
)
_AFTER_KEY = re.compile(r"""\(|["']?(?: ?=[^=]|:(?: |$))""")
_OF_ADDRESS = re.compile(r"""(?:[_.]|\B(?=[A-Z][a-z]))(?i:ur[il]|host|endpoint|path)"? ?[:=][ "']*$""")
_NO_TIE = re.compile(r"""</\w+>|<!\[CDATA\[|&\w+ |[a-zN@$](?=["'])|[ \t"'`«“»*\\\])]|\w(?=\n)""")
_CELL_BORDER = re.compile(r"(?<!\\)\||\t|(?<=[^\s|])  +(?=[^\s|])")
_LINES_ABOVE, _NEAR_WORDS, _MAX_DEPTH, _PAIR_TIES = 3, 12, 4, ("[]", "[:]", "[/]", "[/ ]")


class Finder:
    """Takes a text's lines in order, as a cue may stand in a line above."""

    def __init__(self, syntax: str, above: str = "none") -> None:
        self._syntax, self._header = syntax.replace("markdown", "plain"), ""
        self._before, self._line_end = list[Word](), ""
        # The surest cue of the last lines, and how many lines above it stands.
        self._above, self._age = above, 1

    def spans(self, line: str, shadow: Callable[[], str] = str, header: str = "") -> list[Span]:
        """`shadow` asks a parser for the line's strings. `header` is its table's, if a reader found one."""
        is_row = self._syntax == "plain" and len(line) < 10_000 and re.search(r"[|\t]|\S  +\S", line)
        self._header = (header or self._header or line) if is_row else ""
        if re.fullmatch(r"\s*(?:```\w*|~~~)?", line):
            return []
        cue, found, title = _surest.__wrapped__(line), [], _surest(self._header)
        # Most lines have no cue, or a weak one and nothing like a password, and need not be parsed.
        is_sure = cue in _RANKS[:2] or title in _RANKS[:4] or self._above == "password" or " -p" in line
        is_set = self._line_end in (":", "?") or (cue in _RANKS[:4] and re.search(r"=|[:/]\D|\w{12}", line))
        is_cued = {cue, self._above, title} != {"none"} or " / " in line or " -p" in line
        if is_cued and (is_sure or is_set or {*map(kind_of, _MIXED.findall(line))} & MADE_UP):
            found = [*self._walk(words_of(line, shadow() or line, 0, f"{self._line_end}\n"), line, 0)]
        else:
            self._before = []
        # A list goes on for as long as it has secrets.
        self._age, self._line_end = self._age + (not found), line[-9:].rstrip(" *")[-1:]
        if self._age > _LINES_ABOVE or _RANKS.index(cue) <= max(_RANKS.index(self._above), 2):
            self._above, self._age = ("user" if found and cue != "none" else cue), 1
        return found

    def _walk(self, words: Iterable[Word], line: str, depth: int) -> Iterator[Span]:
        for word in words:
            if sum(_WEIGHTS.get(feature, 0) for feature in self._features(word, line, depth)) > 0:
                self._before = [*self._before[1 - _NEAR_WORDS :], word._replace(text=MASK)]
                yield word.start, word.end
            elif depth < _MAX_DEPTH and (parts := parts_of(word)):
                yield from self._walk(parts, line, depth + 1)
            else:
                self._before = [*self._before[1 - _NEAR_WORDS :], word]

    def _features(self, word: Word, line: str, depth: int) -> list[str]:
        """None for what is never a secret: a key, a variable, an address, a cue, an uncued word."""
        is_key = _AFTER_KEY.match(line, word.end) and (word.gap != "=" or line[word.end] == "(")
        is_variable = not word.form and ("{{" in word.gap or (self._syntax == "parsed code" and not depth))
        if is_key or is_variable or word.form == TEXT or not (kind := kind_of(word.text)):
            return []
        tie, key, cue = _ties(word, self._before)
        left, right = line[max(word.start - 99, 0) : word.start], line[word.end : word.end + 60]
        rows = map(_CELL_BORDER.split, self._header.splitlines() if self._header != line else ())
        titles = (c for row in rows for c in row[len(_CELL_BORDER.findall(line, 0, word.start + 1)) :][:1])
        column, opens = _role(" ".join(titles)), bool(re.search(r"[|\t\n]|  ", word.gap))
        is_field = "code" in self._syntax and re.search(r"(?:(?<![a-z])p|P)assword$", word.text)
        is_held = re.match("(?:option )?(?:password|secret|token)", key) and not is_field and "#" not in tie
        is_paired = not word.form and kind != "name" and tie in _PAIR_TIES and _surest(left) != "none"
        is_said = "password" in cue + column and (self._syntax == "plain" or cue == "password by")
        is_other = (tie, key) == ("[=]", "none") or (_OF_ADDRESS.search(left) and _surest(left) != "password")
        is_cue = _surest("".join(re.findall(r"^[\w.]+=(?=[^=])|^[^\d ]* \D*$", word.text))) in _RANKS[:2]
        if is_other or is_cue or not (kind in MADE_UP or is_held or is_paired or is_said):
            return []
        then = re.sub(r"\w+", "w", right.lstrip("\"'`*»"))[:2]
        place = f"{self._syntax} {'string' if word.form else 'bare'} {'within' if depth else 'whole'}"
        setting = "assigned" if self._syntax != "plain" and re.search("[=:]", tie) else "said"
        script = "Latin in Russian" if word.text.isascii() > left[-40:].isascii() else "native"
        cues = [f"key {key} {tie}", f"cue {cue}", f"column {column} {opens}", f"then {then}", place]
        cues += [f"{_surest(left)} before, {script}", f"{self._above} {self._age} above", f"{key} {setting}"]
        lead = [["", *PIECE.findall(each.text)][-1].lower()[:5] for each in self._before[-2:]]
        cues += [f"{_surest(right)} after", f"names {_role(word.text)}", f"follows {lead[-1:]}"]
        joint = [f"{cue} {tie}", f"{cue} then {then}", f"{key} {tie} {place}", f"{key} {tie} then {then}"]
        joint += [f"{self._above} above {tie} then {then}", f"column {column} then {then}", f"key {key}", tie]
        return [kind, *traits(word.text), *cues, *joint, f"near {lead[:1]}", *(f"{kind}, {c}" for c in cues)]


def _ties(word: Word, before: list[Word]) -> tuple[str, str, str]:
    """The signs before a word, the role of the word before it, and how the surest cue nearby stands to it."""
    tie = f"[{re.sub('[—–→]', '-', _NO_TIE.sub('', word.gap)[:3])}{' ' * word.gap.endswith(' ')}]"
    # `name: DB_PASSWORD` has its `value:` next, and a variable may have a type.
    if before[1:] and (before[-1].text in ("value", "default") or (before[-1].gap, tie) == (": ", "[= ]")):
        before = before[:-1] if "}" not in before[-1].gap else before
    if not (cued := [at for at, each in enumerate(before) if _surest(each.text) != "none"]):
        return tie, "none", "none"
    cue, *between = before[min(reversed(cued), key=lambda at: _RANKS.index(_surest(before[at].text))) :]
    # A short word after a cue says whose it is, as in "password for", or where, as in «пароль в».
    link = between[0].text.lower() if between and len(between[0].text) < 4 else str(min(len(between), 3))
    if border := re.search(r"[\n,;:.=|]", "".join(each.gap for each in between)):
        link = "taken" if any(each.text == MASK for each in between) else f"past {border[0]!r}"
    return tie, "option " * (before[-1].text[0] == "-") + _role(before[-1].text), f"{_role(cue.text)} {link}"


@lru_cache(maxsize=512)
def _surest(text: str) -> str:
    cues = _CUE.finditer(re.sub(r"[A-Za-z\d+/]{50,}|--(?:BEGIN|END) [A-Z ]+", "", text))
    return min((str(cue.lastgroup) for cue in cues), key=_RANKS.index, default="none")


@lru_cache(maxsize=512)
def _role(name: str) -> str:
    """`DB_PASSWORD` and «Пароль БД» name a password. `password_length` and «срок пароля» speak of one."""
    if re.match(r"(?i)\W*пароль\b", name) or not (cue := [None, *_CUE.finditer(name)][-1]):
        return _surest(name)
    is_own = re.fullmatch(r"[\W\d_]*+(?:(?<= \().*)?", name[cue.end() :]) and cue[0][-1] not in "аяюей"
    role = "password or verb" if name in ("pass", "pin", "Pass", "Pin") else str(cue.lastgroup)
    return role if is_own else f"about {_surest(name)}"
