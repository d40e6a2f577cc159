"""Is there a cue for a secret? The surer the cue, the less the value has to look like one."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from istok.rag.readers.secret_values import ENGLISH, PIECE, Shape, shape_of
from istok.rag.readers.secret_words import CODE, SETTINGS, TEXT, Word, words_of

Span = tuple[int, int]
# `password=x` or `--password x`; "Password: x" or a column; "the password is x" or `put("password", "x")`.
Tie = Literal["assigned", "labelled", "said", ""]


class Cue(NamedTuple):
    """The least shape of a value that is tied in each way to the secret's own name."""

    assigned: Shape
    labelled: Shape
    said: Shape


_PASSWORD = Cue(Shape.COMMON, Shape.NAME, Shape.PHRASE)
_SECRET = Cue(Shape.POPULAR, Shape.POPULAR, Shape.ODD)
_KEY = Cue(Shape.MADE_UP, Shape.STRONG, Shape.STRONG)
# The least shape of any other value, by the points that it has for cues nearby and for its place.
_BY_POINTS = (Shape.PLAIN, Shape.STRONG, Shape.MADE_UP, Shape.ODD, Shape.WORD, Shape.NAME)
_STEMS = {
    _PASSWORD: "pass(?:words?|wd|phrase|code)?|pwd?|psk|pin|identified by|парол[а-я]*|пасс|пин(?:-?код)?",
    _SECRET: "secret(?:[_. -]?(?:access[_ -]?)?key)?|(?:api|private|access)[_ -]?key|token|bearer"
    "|auth(?:orization)?|cred(?:ential)?s|секрет|токен[а-я]{0,2}|api.ключ|ключ api|креды",
    _KEY: "(?<!public.)key|ключ(?:[аиу]|ом)?",
}
_STEM = re.compile("|".join(_STEMS.values()))
# A name is the secret's own if the cue ends it or says whose it is. In Russian, the cue is in the nominative.
_OWN = re.compile(
    rf"(?=[a-z])(?:{_STEM.pattern})(?:[_.-]?\d*| (?:for |to |of |on |\(|[а-яё]).*)\W*"
    r"|(?:пароль|пасс|пин|секрет|парольная|api.ключ|токен|ключ|креды)\b.*|паролем"
)
_USER = r"(?i:-u|-*user(?:_?name)?|log[ _-]?in|account|логин\w*|пользовател\w+|юзер\w*|уч[её]т[кн]\w+)"
# A weak cue: an account, a host, or talk of signing in.
_ACCESS = re.compile(
    rf"(?i){_USER}|(?:log|sign)\w* ?(?:in|on)|passw|admin|root|cred|auth|secur|crypt|connect|ssh|sudo|vpn"
    r"|wi-?fi|(?-i: -P)|админ|доступ|соедин|\b(?:в|за|во)(?:ход|й[дт])|подключ|://|\w@\w+\.|\d\.\d+\.\d+\.\d"
)
_PAIR = re.compile(
    r"(/?[^\W\d][\w.@\\-]{,22}?(?<![A-Z\d]{2})|[A-Z]+|-p(?!ass))([:/%,]|(?<=^-p))([^/:\s]{1,40})"
)
_EXPRESSION = re.compile(r"[A-Za-z_.:>$-]+\d?[(\[][\w.,(\[]*|[A-Za-z_]+(?:\??\.[A-Za-z_]+\d?)+!?")
_AFTER_KEY = re.compile(r"""\(|["']?(?: ?=[^=]|:(?: |$))""")
_CAPTION = re.compile(rf"(?i:passw(?:or)?d|парол)|^{_USER}$|^Secret")
# A word with a digit or a sign, but not an id, an e-mail address or the value of another key.
_CANDIDATE = re.compile(
    r"""(?x) (?<![^\s"'`:/,(>]) (?![\da-f.:+TZ-]++\w?\w?(?![\w!\#$@])|[\w.]++@\w+\.[a-z]|\w\d++(?!\S))
    [^\s"'`=:/,(>\d!@\#$]*+ [\d!@\#$] [^\s"'`:/,)<=]*+ (?!=[^=\s])"""
)
_MAY_HOLD_VALUE = re.compile(r"(?i) -+[pu]|(?:key|ключ)[^,]{,40}?(?:\w{12}|$)")
_IN_ADDRESS = re.compile(
    r"""(?x) ://[^\s:/@"'<>]{0,100}:(?!\d+[/?])([^\s"'<>]{3,200})@(?=[\w\[${]) | ://(\w{20,})@
    | (?:://|\w[:/])([^\s"'<>:;/@{}]{3,100})@(?:[a-z][\w-]*+(?![.!]\w)|\d+\.)"""
)
_BASE64 = re.compile(r"""[A-Za-z\d+/]{60}["',\\n ]*$""")
_CELL_BORDER = re.compile(r"(?<!\\)\||\t|(?<=[^\s|])  +(?=[^\s|])")
_LINES_ABOVE, _NEAR_WORDS, _MAX_DEPTH = 3, 12, 3


class Finder:
    """Takes a text's lines in order, as a cue may stand in a line above."""

    def __init__(self, syntax: str, depth: int = 0, above: str = "") -> None:
        self._is_prose, self._is_code, self._depth = syntax not in CODE + SETTINGS, syntax in CODE, depth
        self._above, self._header = above, ""
        # A cue that has no value yet, once for each line that may still bring it, and its line's last words.
        self._awaited, self._last = list[Cue](), list[Word]()

    def spans(self, line: str, shadow: Callable[[], str] = str, header: str = "") -> list[Span]:
        """`shadow` asks a parser for the line's strings. `header` is its table's, if a reader found one."""
        is_row = self._is_prose and ("|" in line or "\t" in line or "  " in line.strip())
        columns = _columns(header or self._header) if is_row else {}
        self._header = (header or self._header or line) if is_row else ""
        if re.fullmatch(r"\s*(?:```\w*|~~~)?", line):
            return []
        cues, found, words, self._last = _cues(line), [*_in_addresses(line)], self._last, []
        # Most lines have no cue and nothing like a password, and need not be parsed.
        shaped = (word for word in _CANDIDATE.findall(line) if shape_of(word) >= Shape.ODD)
        if {*cues} - {_KEY} or columns or self._awaited or any(shaped) or _MAY_HOLD_VALUE.search(line):
            hidden = shadow() or line
            is_only_code = self._is_code and hidden == line and _PASSWORD not in cues and '"' not in line
            found += () if is_only_code else self._walk(line, hidden, words, columns)
        # A list goes on for as long as it has secrets.
        self._awaited = [] if found and cues else self._awaited[not found :]
        is_open = _PASSWORD in cues or 0 < len(words) < 4 or line[-1] in ":?"
        if cues and is_open and not found and not _BASE64.search(line[:200]):
            self._awaited, self._last = [min(cues)] * (1 if line[-1] == "." else _LINES_ABOVE), words
        self._above = f"{self._above} {line[:200]}"[-120:]
        return found

    def _walk(self, line: str, shadow: str, before: list[Word], columns: dict[int, str]) -> Iterator[Span]:
        """A string that is no secret is read as a text of its own: it may be a command or a sentence."""
        borders = [border.start() for border in _CELL_BORDER.finditer(line)] if columns else []
        for at, word in enumerate(words_of(line, shadow)):
            word = word._replace(gap=f"{before[-1].after}\n{word.gap}") if before and not at else word
            if secret := self._secret(word, before, line, columns.get(bisect(borders, word.start), "")):
                yield secret.start, secret.start + len(secret.text)
            elif word.form and self._depth < _MAX_DEPTH and re.search(r"[\s\\]|[:=][^=]", word.text):
                inner = Finder("plain", self._depth + 1, line[:200]).spans(word.text)
                yield from ((word.start + start, word.start + end) for start, end in inner)
            before[:] = [*before[-_NEAR_WORDS:], word._replace(text="***") if secret else word]

    def _secret(self, word: Word, before: list[Word], line: str, column: str) -> Word | None:
        is_key = _AFTER_KEY.match(word.after) and (word.gap not in ("=", ":", ": ") or word.after[0] == "(")
        is_code = not word.form and _EXPRESSION.fullmatch(word.text)
        if is_key or is_code or word.form == TEXT or not (shape := shape_of(word.text)):
            return None
        # Only a key right beside it makes a secret of a plain word.
        if shape is Shape.COMMON and not (column or any(_cues(each.text) for each in before[-3:])):
            return None
        key, tie = (column, "labelled") if column else _key_of(word, before, self._is_prose)
        needed = _by_key(word, key, tie)
        if self._is_code and not word.form:
            # It is a variable, unless SQL gives it as a password.
            return word if tie != "assigned" and needed < Shape.ODD < shape else None
        # Of `admin:password` the user's name stays, and of `admin:password@host` the host too.
        if (pair := _PAIR.fullmatch(word.text)) and needed > min(shape, Shape.NAME):
            user = word._replace(text=pair[1], form="")
            rest = word._replace(text=pair[3], start=word.start + pair.start(3), gap=pair[2])
            return None if any(_in_addresses(pair[0])) else self._secret(rest, [*before, user], line, column)
        is_about = tie == "labelled" and needed in (Shape.MADE_UP, Shape.PLAIN) and _cues(key)
        if tie == "assigned" and re.search("=|>|: ", word.gap):
            # Under `passwords:`, the keys say whose they are.
            needed = min(needed, _BY_POINTS[_PASSWORD in self._awaited and not self._is_prose])
        elif Shape.NAME <= shape < needed and not is_about:
            needed = _BY_POINTS[self._points(word, before, line)]
        # `new_password` is a field's name and «Введите пароль» a caption, but people do choose "password".
        is_chosen = word.text[-1].isdigit() or (not self._is_code and re.fullmatch("[a-z-]+", word.text))
        is_caption = shape < Shape.MADE_UP and _CAPTION.search(word.text)
        return word if shape >= needed and (not is_caption or (is_chosen and needed <= Shape.NAME)) else None

    def _points(self, word: Word, before: list[Word], line: str) -> int:
        """For the cues in the sentence and the lines above, and for standing where a password would."""
        lead, name = (["", ""] + [each.text for each in before])[-2:]
        near = f"{line[max(word.start - 120, 0) : word.start]} {line[word.start + len(word.text) :][:60]}"
        # There are keys of many kinds, and only a long one may be a secret.
        cues = {cue for cue in _cues(near) + self._awaited if cue is not _KEY or len(word.text) > 11}
        is_paired = name.isascii() and (word.gap.strip(" `*\"'") == "/" or word.gap in (":", "%", ","))
        if (
            (re.fullmatch(_USER, name) and not is_paired)
            or len(word.text) > 24
            or _BASE64.search(self._above)
        ):
            return bool(cues)
        is_weak = cues or _ACCESS.search(f"{near} {self._above} {self._header}") or word.gap == " / "
        points = 2 if _PASSWORD in cues else bool(is_weak)
        if (is_paired and (re.fullmatch(_USER, lead) or _cues(lead))) or (name, word.gap) == ("-p", ""):
            return points + (3 if re.search("(?i) -+u", near) else 2)
        is_argument = re.fullmatch("-[a-zA-Z]|/[a-z]{1,2}", name) or (word.form and not self._is_prose)
        is_apart = (word.gap != " " or not before) and not re.match(r" [^\W\d]", word.after)
        follows_login = re.fullmatch("[!-~]{3,}", name) and _ACCESS.search(f"{lead} {name}")
        return points + bool(is_paired or is_argument or is_apart or (follows_login and word.text[0] > "9"))


def _by_key(word: Word, key: str, tie: Tie) -> Shape:
    """The least shape that the word's own key or column asks of it."""
    stems = list(_stems(key)) if tie else []
    cue = min((cue for cue, stem in stems if _OWN.fullmatch(stem.string, stem.start())), default=None)
    if not cue:
        # `password_length` and «срок пароля» only speak of a password.
        cues = {cue for cue, _ in stems if tie != "said"}
        return _BY_POINTS[2 if _PASSWORD in cues else _SECRET in cues]
    # A "secret" may be the name of one, but a variable of the environment holds the thing itself.
    if tie == "assigned":
        return Shape.COMMON if key.endswith(("SECRET", "SECRET_KEY")) else cue.assigned
    if cue is _PASSWORD and re.fullmatch(r"(?i)(?:(?:the )?[pп].*|.*пароль) \d{4}", f"{key} {word.text}"):
        return Shape.COMMON
    if word.gap.endswith(tuple("\"'`«“")):
        return max(cue.labelled, Shape.WORD)
    # "Password: ask the admin".
    if re.match(r" [\w→>/\"«`]", word.after):
        return Shape.PLAIN if word.text.isalpha() else max(cue.said, Shape.POPULAR)
    # A Latin word is not a part of a Russian sentence.
    is_foreign = not key.isascii() and re.fullmatch(r"[a-z][a-z_]{4,}\d*", word.text)
    return cue.labelled if tie == "labelled" or is_foreign else cue.said


def _key_of(word: Word, before: list[Word], is_prose: bool) -> tuple[str, Tie]:
    """The name that stands before a word, and what ties the two."""
    if not before:
        return "", ""
    last, ends_line = before[-1], not word.after.strip("`\"',; ")
    sign = re.sub(r"""</\w+>|<!\[CDATA\[|&\w+ |[a-zN@$](?=["'])|[\s"'`«“»*\\\])]""", "", word.gap)
    # `name: DB_PASSWORD` has its `value:` next, and a variable may have a type.
    is_second = sign and last.text in ("value", "default") and "}" not in last.gap
    if before[1:] and (is_second or (last.gap, sign) == (": ", "=")):
        return before[-2].text, "assigned"
    if "\n" in word.gap and not re.fullmatch(r"[:=][>|(]?[-+]?(?<!:-)", sign):
        return last.text, "said" if sign in ("", "-", ":-", ",") and ends_line else ""
    if sign in (",", "(") and word.form:
        is_call = sign == "(" or last.text[0] == "-" or re.search(r"""\( ?["']$|:$""", last.gap)
        return last.text, "said" if is_call else ""
    is_field = sign == ":" and (not is_prose or word.gap == ":" or (last.form and word.form))
    is_assigned = re.fullmatch(r":?=+>?[{(]?|:-|\|\||\?\?|>|:[>|][-+]?", sign)
    is_option = not sign and last.text[0] == "-" and word.text[0] != "-"
    if is_field or is_option or (is_assigned and (word.form or word.gap != " = ")):
        return last.text, "assigned"
    first = max((at for at, each in enumerate(before) if re.search(r"[,;:.=|\n\t]", each.gap)), default=0)
    clause = before[first].text + "".join(each.gap + each.text for each in before[first + 1 :])
    name, is_next = re.sub(" (?:is|was|это)$", "", clause), _cues(last.text) or last.text.lower() == "by"
    # A directive, such as `requirepass x`.
    if is_next and not (sign or is_prose or last.form) and (word.form or ends_line):
        return name, "assigned" if word.form else "labelled"
    # With no sign, a value follows the cue itself or «от базы», and not «лежит в» or «для пользователя».
    is_next = is_next or name != clause or re.search(rf" (?:от|для|к|с) (?!{_USER}$)\S{{3,}}$", clause)
    is_said = sign in ("-", "—", "–", "|", "→") or (not sign and is_next)
    return name, "labelled" if sign in (":", "=") else "said" if is_said else ""


def _stems(text: str) -> Iterator[tuple[Cue, re.Match[str]]]:
    """A cue ends a word, as in `keypass`, unless the word is English, as `bypass` is."""
    # İ is the one letter that gets longer in lower case.
    for stem in _STEM.finditer(text.replace("İ", "I").lower()):
        start, end = stem.span()
        if not text[end : end + 1].isalpha() or (text[end].isupper() and text[end - 1].islower()):
            word = PIECE.findall(text, max(start - 20, 0), end)[-1].lower()
            if len(word) <= len(stem[0]) or (word.isascii() and word not in ENGLISH):
                cue = next(cue for cue, stems in _STEMS.items() if re.fullmatch(stems, stem[0]))
                # Within a sentence, these two are more often verbs.
                is_verb = re.match("[a-z] p(?:ass|in)[ :](?!is|was)", text[max(start - 2, 0) : end + 4])
                yield _SECRET if is_verb else cue, stem


@lru_cache(maxsize=1024)
def _cues(text: str) -> list[Cue]:
    return [cue for cue, _ in _stems(text)]


@lru_cache(maxsize=16)
def _columns(header: str) -> dict[int, str]:
    cells = (each for row in header.split("\n") for each in enumerate(_CELL_BORDER.split(row)))
    return {index: cell.strip(" *") for index, cell in cells if _cues(cell) and len(cell.split()) < 5}


def _in_addresses(line: str) -> Iterator[Span]:
    for found in _IN_ADDRESS.finditer(line) if "@" in line else ():
        if shape_of(found[group := found.lastindex or 0]) >= (Shape.MADE_UP if found[3] else Shape.COMMON):
            yield found.span(group)
