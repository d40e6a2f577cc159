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
    "secret": "secret(?:[_.-]?(?:access[_-]?)?key)?|api[_ -]?key|private[_ -]?key|access[_-]?key|psk|секрет",
    "token": "token|bearer|key|auth(?:orization)?|токен[а-я]{0,2}|ключ(?:[аиу]|ом)?",
    "account": r"cred(?:ential)?s|user(?:name)?(?!=)|log ?in|sign ?in|креды|доступы?|логин|уч[её]тк\w+| -u",
}
_CUE = re.compile("|".join(f"(?P<{kind}>{stems})" for kind, stems in _STEMS.items()))
# Without groups, the search is several times as fast.
_ANY_CUE = re.compile("|".join(_STEMS.values()))
_AS_KEY: dict[str | None, Test] = {"password": values.is_password, "account": values.is_generated}
_NEARBY: dict[str | None, Test] = {"password": values.is_password, "account": values.is_strong_password}
# The name of the secret itself, unlike `password_length` or «срок пароля». In Russian it is the nominative.
_OWNER = r"(?:[_.-]?\d*| (?:for |to |of |on |\(|[а-яё]).*)"
_OWN = re.compile(rf"(?=[a-z])(?:{_ANY_CUE.pattern}){_OWNER}|(?:пароль|пасс|секрет).*")
_WORD = re.compile(r"""[^\s"'`«»“”=<>,;|()\[\]{}\\]+(?<![.:?*])(?:=+(?![^\s"'`]))?""")
# Before a value may stand a YAML anchor, a string's prefix, or the variable whose default it is.
_VALUE = r"""(?:&\w+\ |[a-zN]{1,2}(?=["'])|<!\[CDATA\[|["']?(?P<variable>\$\{[\w.]+:[-=]?))?
    (?:\\?(?P<quote>["'`«“]))?
    (?P<value>(?(quote)(?:(?!\\?(?P=quote))[^»”]){1,2000}+(?=\\?["'`»”])|[^\s"'`«<]{1,4000}))"""
# After a name comes a sign, a tag's end, a `value` field, or a call's next argument.
_PAIR = re.compile(
    rf"""(?x)(?P<rest>[\w.-]{{0,40}}?|(?:\ [\w.@/()«»"-]{{1,30}}){{1,5}}?(?!:\w))[\\"'`\]*]{{0,3}}
    (?P<sign>:\ ?\w+\ =(?=\ ["'])|\ *(?::=|=>|={{1,3}}|:(?!:|//|\w+:`)-?|\|\||\?\?)|>(?=[^<]{{1,500}}</|<!\[)
    |(?:(?:</\w+)?><|,?\ +"?)value"?\ ?[:=>]|(?<=["']),|\((?=["']))\**(?P<gap>\s*){_VALUE}"""
)
_BESIDE = re.compile(
    rf"(?x)(?P<rest>(?:\ (?:от|для)\ [\w ]{{1,60}}?(?=\ [«—–-]|\ \d{{6}}))?)"
    rf"(?P<sign>\ is|\ [—–-]|)\s+{_VALUE}"
)
_NAME_ALONE = re.compile(r"""["']?(?:</\w+>|: *(?P<block>[>|][-+]?)?|,| *[{=(]| is)?\s*""")
_BELOW = re.compile(rf"""(?x)\s*(?P<field>[<"]?(?:value|default)"?\s*[:=>]\s*)?{_VALUE}""")
_EXPRESSION = re.compile(r"[\w.:>$-]+[(\[].*|[A-Za-z_]+(?:\??\.[A-Za-z_]+\d?)+!?")
_NO_KEY = r"""(?<![\w=/.+-])(?<!=[ "'])(?<!= ["'])(?<!["']:[ "'])(?<![a-z"']: ["'])"""
_KEYLESS = re.compile(_NO_KEY + _WORD.pattern)
_COMMAND = re.compile(r"--[\w-]*$|^(?:CREATE|ALTER) ")
_USER = re.compile(r"[^\W\d][\w.@-]*[:/%](?!/)")
# A password in an address, one before a bare host, and the value of a command's short option.
_IN_PLACE = re.compile(
    r"""(?x) ://[^\s:/@"'<>]{0,100}:(?!\d+[/?])([^\s"'<>]{3,200})@(?=[\w\[${])
    | (?:://|\w[:/])((?<=//)[\w-]+(?=@)|[^\s"'<>:;/@{}]{3,100}(?=@[\w-]++(?!\.\w)))
    | [\s"']-(?:[pPaw]\ |p)["']?([^\s"'`\\]++)(?!\\)"""
)
_STRING_OR_COMMENT = re.compile(r"""(["'`])((?:\\.|(?!\1).)*+)\1|(?:(?<!\S)(?:#|//|/\*|--\s)|^\s*\*)(.*)""")
_CELL = re.compile(r"(?:^\s*\|?|(?<!\\)\||\t|  ) *+`?((?:\\\||[^|\t ]| (?![ |]))*?)`?(?= *(?:$|\||\t)|  )")
_NEAR_CHARS = 100


class Finder:
    """Takes a text's lines in order, as a cue may stand in a line above."""

    def __init__(self, syntax: Syntax) -> None:
        self._syntax, self._header = syntax, ""
        # Of a cue that has no value yet: the test for each of the next three lines, and the name above.
        self._awaited: list[Test] = []
        self._above: tuple[re.Match[str], re.Match[str]] | None = None

    def spans(self, line: str, header: str = "") -> list[Span]:
        """`header` is that of the line's table, if a reader has found one."""
        found = self._below_cue(line) if self._awaited and line.strip("`~ \t") else []
        is_row = self._syntax == "prose" and ("|" in line or "\t" in line or "  " in line.strip())
        found += _in_columns(line, header or self._header) if is_row else ()
        self._header = (self._header or line) if is_row else ""
        cues = list(_cues(line))
        found += _in_line(line, cues, self._syntax)
        for cue in () if found else cues[-3:]:
            alone = _NAME_ALONE.fullmatch(line, cue.end())
            if alone or (cue["password"] and not line.endswith(".")) or line.endswith("?"):
                self._awaited = [_NEARBY.get(cue.lastgroup, values.is_token)] * 3
                self._above = (cue, alone) if alone else None
        return found

    def _below_cue(self, line: str) -> list[Span]:
        """A name's `value:` or block of text, or a line with no key. A list goes on while it has secrets."""
        test, above, self._above = self._awaited.pop(), self._above, None
        value = _BELOW.match(line)
        if value and above and (value["field"] or above[1]["block"]):
            return _passing(_test_of(above[0], is_own=True), line, value.span("value"))
        has_no_key = self._syntax == "prose" or (value and value["field"]) or not re.search("[:=]", line)
        words = list(_KEYLESS.finditer(line, 0, 1000)) if has_no_key else []
        found = [span for word in words for span in _passing(values.is_generated, line, _without_user(word))]
        # A short reply, or a line that is hardly more than the value.
        if words and len(line.rpartition(": ")[2].split()) < 4 and (self._syntax == "prose" or above):
            found += _passing(test, line, _without_user(words[-1])) if self._syntax != "code" else ()
        self._awaited += [test] * bool(found)
        return found


def _in_columns(line: str, header: str) -> Iterator[Span]:
    tests = _column_tests(header)
    for index, cell in enumerate(_CELL.finditer(line) if tests else ()):
        if index in tests and " " not in cell[1]:
            yield from _passing(tests[index], line, cell.span(1))
        for word in _WORD.finditer(line, *cell.span(1)) if index in tests else ():
            yield from _passing(values.is_password, line, _without_user(word))


@lru_cache(maxsize=16)
def _column_tests(header: str) -> dict[int, Test]:
    # A first column lists names, of which "password" may be one.
    return {
        index: _test_of(cue, bool(index and _OWN.fullmatch(cue.string, cue.start())))
        for row in header.split("\n")
        for index, cell in enumerate(_CELL.findall(row))
        for cue in _cues(cell.strip("*"))
        if cell.count(" ", 0, cue.start()) < 2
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


def _test_of(cue: re.Match[str], is_own: bool) -> Test:
    if not is_own or cue["token"] or cue["account"]:
        return _AS_KEY.get(cue.lastgroup, values.is_random)
    # A "secret" is often the name of one, and a "pass" the opposite of a failure.
    own_test = values.is_no_name if cue[0] == "pass" else values.is_literal
    return values.is_no_word if cue["secret"] else own_test


def _in_line(line: str, cues: list[re.Match[str]], syntax: Syntax) -> Iterator[Span]:
    """In code, a secret is a whole string, or stands in the text of a string or a comment."""
    strings, has_place = set[Span](), re.search("@|-[pPaw]", line)
    for part in _STRING_OR_COMMENT.finditer(line) if syntax == "code" and (cues or has_place) else ():
        start, end = part.span(2 if part[1] else 3)
        strings.add((start, end))
        yield from ((start + first, start + last) for first, last in Finder("prose").spans(line[start:end]))
        # A call that signs in takes a name, and then its password.
        if cues and part[1] and re.search(r"""["'], *$""", line[: part.start()]):
            yield from _passing(values.is_strong_password, line, (start, end))
    for found in _IN_PLACE.finditer(line) if has_place else ():
        for group, test in enumerate((values.is_literal, values.is_password, values.is_strong_password), 1):
            yield from _passing(test, line, found.span(group))
    for cue in cues:
        forms = () if cue["account"] and "cred" not in cue[0] else (_PAIR, _BESIDE)
        held = [at for form in forms if (p := form.match(line, cue.end())) for at in _held(cue, p, syntax)]
        for start, end in (*held, *_in_sentence(cue, line, is_answered=bool(held))):
            # A string of many lines is not seen as one, so there the value must speak for itself.
            is_token = values.is_token(line[start:end]) and re.search(r"\d\D+\d", line[start:end])
            if syntax != "code" or (start, end) in strings or is_token or cue[0] == "identified by":
                yield start, end


def _held(cue: re.Match[str], pair: re.Match[str], syntax: Syntax) -> Iterator[Span]:
    """The value of a key, of an option, or of a call's other argument."""
    line, before = pair.string, pair.string[max(cue.start() - _NEAR_CHARS, 0) : cue.start()]
    opens_line = syntax == "config" and bool(re.fullmatch(r"\s*(?:ENV )?[\w.-]*", before))
    value = pair["value"] if pair["quote"] else _bare_value(pair, before, opens_line)
    name, span = line[cue.start() : pair.end("rest")], (pair.start("value"), pair.start("value") + len(value))
    is_code = not pair["quote"] and _EXPRESSION.fullmatch(value) and (syntax != "config" or "(" in value)
    if is_code or _is_label(value, cue, syntax):
        return
    if _OWN.fullmatch(name.lower()) and _is_plain(cue, pair, before, value, opens_line):
        is_variable = name.isupper() and (cue["password"] or cue["secret"])
        yield from _passing(values.is_literal if is_variable else _test_of(cue, is_own=True), line, span)
    elif (pair.re is _PAIR or cue[0] in ("bearer", "token")) and (word := _WORD.match(line, *span)):
        yield from _passing(_test_of(cue, is_own=False), line, _without_user(word))


def _is_plain(cue: re.Match[str], pair: re.Match[str], before: str, value: str, opens_line: bool) -> bool:
    """Whether the way in which it is written leaves no doubt that the value is the name's."""
    sign, after = pair["sign"].strip(), pair.string[(end := pair.start("value") + len(value)) : end + 20]
    is_bare_pass = cue[0] == "pass" and not before[-1:].isalpha()
    if pair.re is _BESIDE:
        is_setting = not sign and (_COMMAND.search(before) or (opens_line and not after.strip()))
        is_foreign = not cue[0].isascii() and value.isascii() and value.islower()
        is_foreign = is_foreign and after.removeprefix(" ")[:1] in ",.;("
        # Several words in one are a passphrase, where one or two would name the place that it is kept in.
        is_phrase = len(re.split("[-_]", value)) > 2 and values.is_literal(value)
        is_said = (pair["quote"] or value.isdigit() or is_foreign) and (is_phrase or values.is_no_name(value))
        return bool(cue["password"] and (is_setting or is_said) and value[:1] != "-" and not is_bare_pass)
    if sign in (",", "("):
        is_call = re.search(r"""\w\( ?["'][\w.-]*$""", before) if sign == "," else cue["password"]
        return bool(is_call) and values.is_no_name(value)
    # "Password: ask the admin", "Attempts before we lock the password: 100", "First pass: parsing".
    is_count = value.isdigit() and len(value) < 5 and before.strip("-*# ")
    goes_on = re.match(r" +[\w→>/]", after) and not (value.isdigit() and len(value) > 4)
    is_talk = is_count or goes_on or (is_bare_pass and re.search(r"\w $", before))
    return bool(pair["quote"] or opens_line or (sign == "=" and not pair["gap"]) or not is_talk)


def _bare_value(pair: re.Match[str], before: str, opens_line: bool) -> str:
    value = pair["value"]
    if pair["variable"] or re.search(r"\$\{[\w.]*$", before):
        # ${NAME:-default} gives a value, and ${NAME:?text} an error's text.
        return "" if value[0] in "?+" else value.partition("}")[0]
    if opens_line and pair.re is _PAIR and (pair["gap"] or "." in before):
        return re.split(r" [#;]", pair.string[pair.start("value") :])[0].rstrip(", ")
    value = re.split(r"[;&][\w ]+=|\\n", value)[0]
    return value if "..." in value else value.rstrip(".,:;)}]\\*")


def _is_label(value: str, cue: re.Match[str], syntax: Syntax) -> bool:
    """A field's name or caption, such as `new_password` or «Введите пароль». People also choose "secret"."""
    if syntax == "config" and re.fullmatch(r"[a-z]\S*", value):
        return bool(cue["secret"]) and "password" in value
    is_caption = any(_CUE.fullmatch(piece.lower()) for piece in values.PIECE.findall(value))
    return is_caption and (cue[0].isascii() or not value.isascii()) and not values.is_password(value)


def _in_sentence(cue: re.Match[str], line: str, is_answered: bool) -> Iterator[Span]:
    """The words near a cue that have no key of their own. A user's name comes first after "login"."""
    later = islice(_KEYLESS.finditer(line, cue.end(), cue.end() + 4000), 12 if cue["password"] else 5)
    earlier = _KEYLESS.finditer(line, max(cue.start() - _NEAR_CHARS, 0), cue.start())
    for index, word in (*enumerate(later), *enumerate(list(earlier)[-4:] if cue["password"] else (), -4)):
        if len(word[0]) < 6 or word[0][0] == "-" or word[0][:-1] == cue[0] or word[0].isdigit():
            continue
        is_doubtful = cue["password"] and (is_answered or index < 0 or re.fullmatch(r"[\da-f-]+", word[0]))
        is_lone = cue["account"] and not (_USER.match(word[0]) or line.endswith("/ ", 0, word.start()))
        test = values.is_generated if is_doubtful or is_lone else _NEARBY.get(cue.lastgroup, values.is_token)
        yield from _passing(test, line, _without_user(word)) if index or not is_lone else ()


def _without_user(word: re.Match[str]) -> Span:
    """Of `admin:password` or `admin/password`, the user's name stays."""
    user = _USER.match(word[0])
    is_pair = user and not values.is_random(user[0][:-1]) and values.is_literal(word[0])
    return word.start() + (user.end() if user and is_pair else 0), word.end()


def _passing(test: Test, line: str, span: Span) -> list[Span]:
    return [span] if test(line[span[0] : span[1]]) else []
