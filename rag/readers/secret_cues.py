"""Is there a cue for a secret? The surer the cue, the less the value has to look like one."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal

from istok.rag.readers import secret_values as values

# A bare word after `password =` is the value in configuration and a variable in code. Prose may have either.
Syntax = Literal["config", "code", "prose"]
Span = tuple[int, int]
Test = Callable[[str], bool]

_STEMS = {
    "password": "pass(?:words?|wd|phrase|code)?|pwd?|identified by|парол[а-я]*|пасс",
    "secret": "secret(?:[_.-]?(?:access[_-]?)?key)?|api[_ -]?key|private[_ -]?key|access[_-]?key|секрет",
    "token": "token|bearer|key|auth|authorization|токен[а-я]{0,2}|ключ(?:[аиу]|ом)?",
    "account": "cred(?:ential)?s|user(?:name)?|log ?in|sign ?in|креды|логин|уч[её]тк[а-я]+| -u",
}
_CUE = re.compile("|".join(f"(?P<{kind}>{stems})" for kind, stems in _STEMS.items()))
# Without groups, the search is several times as fast.
_ANY_CUE = re.compile("|".join(_STEMS.values()))
_NEARBY_TESTS: dict[str | None, Test] = {"password": values.is_password, "account": values.is_strong_password}
# What may follow a cue in the name of the secret itself, as in «пароль от базы», unlike `password_length`.
_OWNER = re.compile(r"[_.-]?\d*| (?:(?:от|для|к|на|for|to|of|on) .*|\(.*|[А-Яа-яЁё]+)")
_WORD = re.compile(r"""[^\s"'`«»“”=<>,;|()\[\]{}\\]+(?<![.:?*])(?:=+(?![^\s"'`]))?""")
# Before a value may stand a YAML anchor, a string's prefix, or the variable whose default it is.
_VALUE = r"""(?:&\w+\ |[a-zN]{1,2}(?=["'])|<!\[CDATA\[|["']?(?P<variable>\$\{[\w.]+:[-=]?))?
    (?:\\?(?P<quote>["'`«“])(?P<quoted>(?:(?!\\?(?P=quote))[^»”]){1,2000})\\?["'`»”]
    |(?P<bare>[^\s"'`«<]{1,4000}))"""
# After a name comes a sign, a tag's end, a `value` field, or a call's next argument.
_PAIR = re.compile(
    rf"""(?x)(?P<rest>[\w.-]{{0,40}}?|(?:\ [\w.@/()«»"-]{{1,30}}){{1,5}}?)[\\"'`\]*]{{0,3}}
    (?P<sign>:\ ?\w+\ =(?=\ ["'])|\ *(?::=|=>|={{1,3}}|:(?!:|//|\w+:`)-?|\|\||\?\?)|>
    |(?:</\w+><|,?\ +"?)value"?\ ?[:=>]|(?<=["']),|\((?=["']))\**(?P<gap>\s*){_VALUE}"""
)
_BESIDE = re.compile(rf"(?x)(?P<rest>)(?P<sign>\ is|\ [—–-]|)(?P<gap>\s+){_VALUE}")
_NAME_ALONE = re.compile(r"""["']?(?:</\w+>|: *(?P<block>[>|][-+]?)?|,| *[{=(]| is)?\s*""")
_BELOW = re.compile(rf"""(?x)\s*(?P<field>[<"]?(?:value|default)"?\s*[:=>]\s*)?{_VALUE}""")
_EXPRESSION = re.compile(r"[\w.:>$-]+[(\[].*|[A-Za-z_]+(?:\??\.[A-Za-z_]+\d?)+!?")
_OTHER_KEY = re.compile(r"""(?:\w\\?["']? ?= ?|["']: ?)\\?["']?$""")
_USER = re.compile(r"[^\W\d][\w.@-]*[:/%](?!/)")
_OPTION = re.compile(r"""\s-[pPaw] ?["']?([^\s"']+)""")
_IN_ADDRESS = re.compile(
    r"""(?x) ://[^\s:/@"'<>]{0,100}:(?!\d+[/?])(?P<sure>[^\s"'<>]{3,200})@(?=[\w\[${])
    | (?:://|\w[:/])(?P<likely>(?<=//)[\w-]+(?=@)|[^\s"'<>:;/@{}]{3,100}(?=@[\w-]++(?!\.\w)))"""
)
_STRING_OR_COMMENT = re.compile(r"""(["'`])((?:\\.|(?!\1).)*+)\1|(?:(?<!\S)(?:#|//|/\*|--\s)|^\s*\*)(.*)""")
_CELL = re.compile(r"(?:^\s*\|?|(?<!\\)\||\t|  ) *((?:\\\||[^|\t ]| (?![ |]))*) *?(?=$|\||\t|  (?! *\|))")
_CHAT_AUTHOR = re.compile(r"(?:\d{4}-\d\d-\d\d \d\d:\d\d [^:]*: )?")
_NEAR_CHARS = 100
_NEAR_LINES = 3


class Finder:
    """Takes a text's lines in order, as a cue may stand in a line above."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._header = syntax, ""
        # Of a cue that has no value yet: the test for each line to come, and the name just above.
        self._awaited: list[Test] = []
        self._above: tuple[re.Match[str], re.Match[str]] | None = None

    def spans(self, line: str, header: str = "") -> list[Span]:
        """`header` is that of the line's table, if a reader has found one."""
        found = list(self._below_cue(line)) if self._awaited and line.strip("`~ \t") else []
        is_row = self._syntax == "prose" and ("|" in line or "\t" in line or "  " in line.strip())
        if is_row and (header or self._header):
            found += _in_columns(line, header or self._header)
        self._header = (self._header or line) if is_row else ""
        cues = list(_cues(line))
        found += _in_line(line, cues, self._syntax) if cues or "@" in line or " -" in line else ()
        for cue in () if found else cues[-3:]:
            alone = _NAME_ALONE.fullmatch(line, cue.end())
            if alone or (self._syntax == "prose" and (cue["password"] or line.endswith("?"))):
                self._awaited = [_NEARBY_TESTS.get(cue.lastgroup, values.is_token)] * _NEAR_LINES
                self._above = (cue, alone) if alone and not cue["account"] else None
        return found

    def _below_cue(self, line: str) -> Iterator[Span]:
        """A name's `value:` or block of text, or a line that is hardly more than the value."""
        test, above, self._above = self._awaited.pop(), self._above, None
        value = _BELOW.match(line)
        if value and above and (value["field"] or above[1]["block"]):
            yield from _passing(_test_of(above[0], is_own=True), line, _span_of(value))
        words = list(islice(_WORD.finditer(line, len(_CHAT_AUTHOR.findall(line)[0])), 4))
        has_no_key = self._syntax == "prose" or len(words) == 1 or (value and value["field"])
        if 0 < len(words) < 4 and has_no_key and (self._syntax != "code" or (value and value["quote"])):
            yield from _passing(test, line, _without_user(words[-1]))


def _in_columns(line: str, header: str) -> Iterator[Span]:
    tests = _column_tests(header)
    for index, cell in enumerate(_CELL.finditer(line) if tests else ()):
        if index in tests and " " in cell[1]:
            for word in _WORD.finditer(line, *cell.span(1)):
                yield from _passing(values.is_password, line, word.span())
        elif index in tests and (value := cell[1].strip("`*")):
            start = line.index(value, cell.start(1))
            yield from _passing(tests[index], line, (start, start + len(value)))


@lru_cache(maxsize=16)
def _column_tests(header: str) -> dict[int, Test]:
    # A first column lists names, of which "password" may be one.
    return {
        index: _test_of(cue, bool(index) and cell.count(" ", 0, cue.start()) < 2 and _is_own(cue))
        for row in header.split("\n")
        for index, cell in enumerate(_CELL.findall(row))
        for cue in _cues(cell.strip("`*"))
        if not cue["account"]
    }


def _cues(text: str) -> Iterator[re.Match[str]]:
    """In lower case. A cue ends a word, as in `keypass`, unless the word is English, as `bypass` is."""
    # İ is the one letter that gets longer in lower case.
    for stem in _ANY_CUE.finditer(text.replace("İ", "I").lower()):
        cue = _CUE.match(stem.string, stem.start()) or stem
        after = text[cue.end() : cue.end() + 1]
        if not after.isalpha() or (after.isupper() and text[cue.end() - 1].islower()):
            word = values.PIECE.findall(text, max(cue.start() - 20, 0), cue.end())[-1].lower()
            if len(word) <= len(cue[0]) or (word.isascii() and word not in values.ENGLISH):
                yield cue


def _is_own(cue: re.Match[str], end: int | None = None) -> bool:
    """Whether the name that ends at `end` is the secret's own. In Russian it is then in the nominative."""
    is_nominative = cue[0].isascii() or cue[0] in ("пароль", "пасс", "секрет")
    return is_nominative and bool(_OWNER.fullmatch(cue.string[cue.end() : end]))


def _test_of(cue: re.Match[str], is_own: bool) -> Test:
    if not is_own or cue["token"]:
        return values.is_password if cue["password"] else values.is_random
    # A "secret" is often the name of one, and a "pass" the opposite of a failure.
    return values.is_no_name if cue["secret"] or cue[0] == "pass" else values.is_literal


def _in_line(line: str, cues: list[re.Match[str]], syntax: Syntax) -> Iterator[Span]:
    """In code, a secret is a whole string, or stands in the text of a string or a comment."""
    strings: set[Span] = set()
    for part in _STRING_OR_COMMENT.finditer(line) if syntax == "code" else ():
        start, end = part.span(2 if part[1] else 3)
        strings.add((start, end))
        yield from ((start + first, start + last) for first, last in Finder("prose").spans(line[start:end]))
    for found in _IN_ADDRESS.finditer(line) if "@" in line else ():
        test = values.is_literal if found["sure"] else values.is_password
        yield from _passing(test, line, found.span(found.lastgroup or 0))
    for option in _OPTION.finditer(line) if syntax != "code" else ():
        yield from _passing(values.is_strong_password, line, option.span(1))
    for cue in cues:
        pairs = () if cue["account"] else (_PAIR.match(line, cue.end()), _BESIDE.match(line, cue.end()))
        held = [span for pair in pairs if pair for span in _held(cue, pair, syntax)]
        for start, end in (*held, *_in_sentence(cue, line, is_answered=bool(held))):
            # A string of many lines is not seen as one, so there the value must speak for itself.
            if syntax != "code" or (start, end) in strings or values.is_token(line[start:end]):
                yield start, end


def _held(cue: re.Match[str], pair: re.Match[str], syntax: Syntax) -> Iterator[Span]:
    """The value of a key, of an option, or of a call's other argument."""
    line, before = pair.string, pair.string[max(cue.start() - _NEAR_CHARS, 0) : cue.start()]
    opens_line = syntax == "config" and bool(re.fullmatch(r"\s*(?:ENV )?[\w.-]*", before))
    value = pair["quoted"] or _bare_value(pair, before, opens_line)
    span = _span_of(pair)[0], _span_of(pair)[0] + len(value)
    is_code = not pair["quote"] and _EXPRESSION.fullmatch(value) and (syntax != "config" or "(" in value)
    if is_code or _is_label(value, cue, syntax):
        return
    if _is_own(cue, pair.end("rest")) and _is_plain(cue, pair, before, value, opens_line):
        is_variable = line[cue.start() : cue.end()].isupper() and not cue["token"]
        yield from _passing(values.is_literal if is_variable else _test_of(cue, is_own=True), line, span)
    elif pair.re is _PAIR and (word := _WORD.match(line, *span)):
        yield from _passing(_test_of(cue, is_own=False), line, _without_user(word))


def _is_plain(cue: re.Match[str], pair: re.Match[str], before: str, value: str, opens_line: bool) -> bool:
    """Whether the way in which it is written leaves no doubt that the value is the name's."""
    sign, after = pair["sign"].strip(), pair.string[_span_of(pair)[0] + len(value) :][:20]
    if pair.re is _BESIDE:
        is_setting = not sign and (re.search(r"--[\w-]*$", before) or (opens_line and not after.strip()))
        is_said = pair["quote"] in ("'", '"', "«", "“") or (value.isdigit() and len(value) > 5)
        is_pass = cue[0] == "pass" and not before[-1:].isalpha()
        return bool(cue["password"] and (is_setting or is_said) and value[:1] != "-" and not is_pass)
    if sign in (",", "("):
        is_call = re.search(r"""\w\(["'][\w.-]*$""", before) if sign == "," else cue["password"]
        return bool(is_call) and values.is_no_name(value)
    if sign == ">":
        return after.startswith(("</", "]]>"))
    if pair["quote"] or opens_line or (sign == "=" and not pair["gap"]):
        return True
    # "Password: ask the admin", "Attempts before we lock the password: 100", "First pass: parsing".
    is_count = value.isdigit() and len(value) < 5 and before.strip("-*# ")
    goes_on = re.match(r" +[\w→>/]", after) and not (value.isdigit() and len(value) > 4)
    return not (is_count or goes_on or (cue[0] == "pass" and re.search(r"\w $", before)))


def _bare_value(pair: re.Match[str], before: str, opens_line: bool) -> str:
    value = pair["bare"]
    if pair["variable"] or re.search(r"\$\{[\w.]*$", before):
        # ${NAME:-default} gives a value, and ${NAME:?text} an error's text.
        return "" if value[0] in "?+" else value.partition("}")[0]
    if opens_line and pair["gap"] and pair.re is _PAIR:
        return re.split(r" [#;]", pair.string[pair.start("bare") :])[0].rstrip(", ")
    value = re.split(r"[;&][\w ]+=|\\n", value)[0]
    return value if "..." in value else value.rstrip(".,:;)}]\\*")


def _is_label(value: str, cue: re.Match[str], syntax: Syntax) -> bool:
    """A field's name or caption, such as `new_password` or «Введите пароль». People also choose "secret"."""
    is_setting = syntax == "config" and re.fullmatch(r"[a-z-]+", value)
    if is_setting or values.is_password(value) or (value.isascii() and not cue[0].isascii()):
        return False
    return any(_CUE.fullmatch(piece.lower()) for piece in values.PIECE.findall(value))


def _in_sentence(cue: re.Match[str], line: str, is_answered: bool) -> Iterator[Span]:
    """The words near a cue that have no key of their own. A user's name comes first after "login"."""
    later = islice(_WORD.finditer(line, cue.end(), cue.end() + 4000), 12 if cue["password"] else 5)
    earlier = _WORD.finditer(line, max(cue.start() - _NEAR_CHARS, 0), cue.start()) if cue["password"] else ()
    for index, word in (*enumerate(later), *enumerate(list(earlier)[-4:], -4)):
        if len(word[0]) < 6 or word[0][0] == "-" or word.start() == cue.end():
            continue
        test = _NEARBY_TESTS.get(cue.lastgroup, values.is_token)
        if cue["password"] and (is_answered or index < 0 or values.HASH.fullmatch(word[0])):
            test = values.is_generated
        is_user = cue["account"] and not index and not _USER.match(word[0])
        if not is_user and not _OTHER_KEY.search(line, max(word.start() - 6, 0), word.start()):
            yield from _passing(test, line, _without_user(word))


def _without_user(word: re.Match[str]) -> Span:
    """Of `admin:password` or `admin/password`, the user's name stays."""
    user = _USER.match(word[0])
    is_pair = user and not values.is_random(user[0][:-1]) and values.is_literal(word[0])
    return word.start() + (user.end() if user and is_pair else 0), word.end()


def _span_of(value: re.Match[str]) -> Span:
    return value.span("quoted" if value["quote"] else "bare")


def _passing(test: Test, line: str, span: Span) -> list[Span]:
    return [span] if test(line[span[0] : span[1]]) else []
