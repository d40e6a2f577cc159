"""Masking passwords and tokens before anything is stored.

detect-secrets knows the vendors' tokens and the names that secrets go by. Its own patterns for `name: value`
take the rest of the line for the value and know no Russian, so a value's bounds are found here.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from itertools import chain, pairwise
from typing import Literal

from detect_secrets.plugins.base import RegexBasedDetector
from detect_secrets.plugins.keyword import DENYLIST

from istok.rag.chunking.spool import spooled
from istok.rag.readers.reading import Reading
from istok.rag.systems.facts import Fact
from istok.rag.values import Chunk

# A bare word after `password =` is the value in configuration and a variable in code. Prose may have either.
Syntax = Literal["config", "code", "prose"]
Span = tuple[int, int]

# It is never longer than what it replaces, so a chunk stays within its limit.
MASK = "***"

_VENDORS = "aws azure_storage_key discord github_token gitlab_token jwt npm openai pypi_token sendgrid slack"
_TOKENS = [
    pattern
    for vendor in (*_VENDORS.split(), "square_oauth", "stripe", "telegram_token")
    for detector in vars(import_module(f"detect_secrets.plugins.{vendor}")).values()
    if isinstance(detector, type) and RegexBasedDetector in detector.__bases__
    for pattern in detector.denylist  # type: ignore[attr-defined]
]
_LONG_WORD = re.compile(r"(?<!\S)\S{20,}")
_TOKEN_SIGN = re.compile(r"(?=\D*\d).*?[\w+/=-]{16}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TOKEN_END = re.compile(r"[\w+/=-]*", re.ASCII)

_NAMES = "|".join((*DENYLIST, "passphrase", "(?<![a-z])pass", "пароль")).replace("_?", "[_ -]?")
_SURE_NAME = rf"(?:{_NAMES})(?:[_.-]?(?:access[_-]?)?key)?"
_SURE = re.compile(rf"(?i){_SURE_NAME}(?: (?:от|для|к|на|for|to|of) .*)?$")
# Every name holds one of these. Most text has none, and is passed over at the speed of a substring search.
_STEMS = "pass pwd secret key token bearer identified contrase парол токен ключ"
_LOWER_NAME = re.compile(rf"{_SURE_NAME}|token|bearer|identified by|парол[ея]м?|токен|(?<![а-яё])ключ")
_NAME = re.compile(_LOWER_NAME.pattern, re.IGNORECASE)
_VALUE = r"""(?:\\?(?P<quote>["'`«“])(?P<quoted>(?:(?!\\?(?P=quote))[^\n»”]){1,500})\\?["'`»”]
    |(?P<bare>[^\s"'`«<]{1,2000}))"""
# What follows a name, most explicit first: a sign, a tag's end or a `value` field; a few words; a space.
_ASSIGNED = re.compile(
    rf"""(?x)(?P<rest>[\w.-]{{0,40}}?|(?:\ [\w.@/()«»"-]{{1,30}}){{1,5}}?)[\\"'`\]*]{{0,3}}
    (?P<sign>[ \t]*(?::=|=>|={{1,3}}|:(?!:|//|\w+:`))|>|\ [—–|-](?=\ )|,?\s+["']?value["']?\ ?[:=])
    \**(?P<gap>[ \t]*){_VALUE}"""
)
_BESIDE = re.compile(rf"(?x)(?P<rest>)(?P<sign>\ is|:\n|)(?P<gap>\s{{0,3}}(?<=\s)){_VALUE}")
_IN_ADDRESS = re.compile(r"""://[^\s:/@"'<>]{0,100}:([^\s/"'<>]{3,200})@(?=[\w\[${])""")
_DEFAULT = re.compile(r"\$\{[\w.]+:[-=]?([^{}$?\s]+)\}")
_NO_SECRET = re.compile(
    r"""(?x)
    [$%]\(.* | \$[A-Za-z_]+ | \$[A-Z_\d]+ | .*(?:\$\{|\{\{|\#\{).* | [{<\[].*
    | %\w+%? | [!&*][a-zA-Z_-]+
    | [\W_xX]+ | [~.]*/[a-z_./-]+ | \w+://.* | [A-Z]+(?:_[A-Z]+)+
    | (?i:true|false|yes|no|null|none|nil|str|string|text|bool|boolean|required|optional|да|нет)"""
)
_EXPRESSION = re.compile(r"[\w.:>-]+[(\[].*|[A-Za-z_]+(?:\??\.[A-Za-z_]+\d?)+!?|[a-z]+\d?(?:_[a-z]+)+")
_WORDS = re.compile(r"[a-z]++(?:[-_./:][a-z]*+\d*+)++|[A-Za-z]+(?:8|16|32|64|256|512)[A-Za-z]*")
_WORD = re.compile(r"""[^\s"'`=:;,@()<>]{8,}""")
_CELL = re.compile(r"(?:^\|?|(?<= )\|) *((?:(?! \|)[^|]|(?<! )\|)*)")
_MIXED = re.compile(r"(?=\D*\d)[^A-Za-z]*[A-Za-z]")
_CONTEXT_CHARS = 100
# A line is cut where it has no space only within a longer run than this (see cuts.py).
_UNSPACED_CHARS = 100
_LONGEST_TOKEN = 16000


def without_secrets(reading: Reading, syntax: Syntax) -> Reading:
    """The reading with its secrets masked in chunks, headings, locators and facts."""
    # The map's parsers pair a setting with its value however the file writes them.
    stated = {fact: fact.value for fact in reading.facts if _states_secret(fact)}
    on_line = {f"L{n}": value for fact, value in stated.items() for n in (fact.line, fact.lines[1])}
    of_facts = {f"L{fact.line}" for fact in reading.facts}
    # The masked values that stand on a fact's line, and those that could be no ordinary word.
    values: set[tuple[str, str]] = set()
    distinctive: set[str] = set()
    has_secrets = bool(stated)

    def own_masked() -> Iterator[Chunk]:
        nonlocal has_secrets
        above = ""
        for chunk, parted in _with_parted_spans(reading.chunks, syntax):
            text = chunk.text
            # A cut may have parted a name from its value.
            own = _spans(above + text, "prose" if chunk.kind == "chat" else syntax)
            spans = [(start - len(above), end - len(above)) for start, end in own if start >= len(above)]
            spans += [*parted, *_stated_spans(chunk, on_line), *_column_spans(text)]
            above = text[-_CONTEXT_CHARS:].rpartition("\n")[2].rpartition("|")[2] + " "
            for start, end in spans:
                has_secrets = True
                if (place := chunk.places[text.count("\n", 0, start)]) in of_facts:
                    values.add((place, text[start:end]))
                if _looks_random(text[start:end]):
                    distinctive.add(text[start:end])
            yield replace(chunk, text=_masked(text, spans)) if spans else chunk

    chunks = spooled(own_masked(), "Masking secrets")
    if not has_secrets:
        return reading

    def repeats_masked(text: str) -> str:
        return (
            _WORD.sub(lambda w: MASK if w[0].rstrip(".") in distinctive else w[0], text)
            if distinctive
            else text
        )

    def label(text: str) -> str:
        return repeats_masked(_masked(text, _spans(text, "prose")))

    def place(text: str) -> str:
        return label(text.replace("%20", " ")).replace(" ", "%20") if "section=" in text else text

    masked = (
        replace(
            chunk,
            text=repeats_masked(chunk.text),
            heading=label(chunk.heading),
            places=tuple(map(place, chunk.places)),
        )
        for chunk in chunks
    )
    facts = tuple(
        replace(
            fact,
            name=label(fact.name),
            value=MASK if fact in stated or (f"L{fact.line}", fact.value) in values else label(fact.value),
        )
        for fact in reading.facts
    )
    return replace(reading, chunks=spooled(masked, "Masking secrets"), facts=facts, secrets=frozenset({MASK}))


def _with_parted_spans(chunks: Iterable[Chunk], syntax: Syntax) -> Iterator[tuple[Chunk, list[Span]]]:
    """Each chunk, with its pieces of the secrets that lie across a cut within a line."""
    line = ""
    below: list[Span] = []
    for chunk, following in pairwise(chain(chunks, [None])):
        assert chunk
        spans, below = below, []
        if not following or following.places[following.header_lines] != chunk.places[-1]:
            line = ""
            yield chunk, spans
            continue
        own, rest = (each.text.split("\n", each.header_lines)[-1] for each in (chunk, following))
        end, header_chars = len(chunk.text), len(following.text) - len(rest)
        line, rest = (line + own).rpartition("\n")[2], rest.partition("\n")[0]
        if len(line.rpartition(" ")[2] + rest.partition(" ")[0]) < _UNSPACED_CHARS:
            line, rest, gap = line[-2 * _CONTEXT_CHARS :], rest[: 2 * _CONTEXT_CHARS], " "
        else:
            # A token may be longer than a chunk.
            line, gap = line[-_LONGEST_TOKEN if spans else -len(own) - _CONTEXT_CHARS :], ""
        resumed = len(line + gap)
        for first, last in _spans(line + gap + rest, "prose" if chunk.kind == "chat" else syntax):
            if first < len(line) < last:
                spans.append((end - min(len(line) - first, len(own)), end))
            if last > resumed and (first < resumed or not gap):
                below.append((header_chars + max(first - resumed, 0), header_chars + last - resumed))
        line += gap
        yield chunk, spans


def _states_secret(fact: Fact) -> bool:
    if fact.kind != "setting" or not _NAME.search(fact.name):
        return False
    value = default[1] if (default := _DEFAULT.fullmatch(fact.value)) else fact.value
    return _is_literal(value) and bool(_SURE.search(fact.name) or _looks_random(value))


def _stated_spans(chunk: Chunk, values: dict[str, str]) -> Iterator[Span]:
    start = 0
    for line, place in zip(chunk.text.split("\n"), chunk.places, strict=True) if values else ():
        value = values.get(place, "")
        if value and "${" not in value and (at := line.rfind(value)) >= 0:
            yield start + at, start + at + len(value)
        start += len(line) + 1


def _masked(text: str, spans: Iterable[Span]) -> str:
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MASK[: end - start]]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _spans(text: str, syntax: Syntax) -> Iterator[Span]:
    if "@" in text:
        yield from (found.span(1) for found in _IN_ADDRESS.finditer(text) if _is_literal(found[1]))
    # Logs are full of UUIDs and time stamps, and trying every vendor's pattern on them would slow an ingest.
    long_words = " ".join(filter(_TOKEN_SIGN.match, _LONG_WORD.findall(_UUID.sub(" ", text))))
    for token in {found[0] for pattern in _TOKENS if long_words for found in pattern.finditer(long_words)}:
        # A pattern may take in the rest of the line, or stop before the token's end.
        for start in _positions(text, token := token.split()[0]):
            yield start, start + len(token) + len(next(_TOKEN_END.finditer(text, start + len(token)))[0])
    # İ is the one letter that gets longer in lower case.
    lowered = text.replace("İ", "I").lower()
    stems = (at for stem in _STEMS.split() for at in _positions(lowered, stem))
    starts = {
        name.start() for at in stems for name in _LOWER_NAME.finditer(lowered, max(at - 10, 0), at + 15)
    }
    for name in filter(None, (_NAME.match(text, start) for start in starts)):
        for pattern in (_ASSIGNED, _BESIDE):
            if (value := pattern.match(text, name.end())) and (span := _value_span(name, value, syntax)):
                yield span


def _positions(text: str, part: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def _value_span(name: re.Match[str], found: re.Match[str], syntax: Syntax) -> Span | None:
    text, sign = found.string, found["sign"].strip(" \t")
    group = "quoted" if found["quote"] else "bare"
    start, value = found.start(group), found[group]
    before = text[max(0, name.start() - 60) : name.start()]
    if sign == ">" and not text.startswith("</", found.end()):
        return None
    is_explicit = sign not in ("", "|", "-", "—", "–", "is", ":\n")
    if not (is_explicit or found["quote"] or _MIXED.match(value)):
        return None
    is_named = bool(_SURE.search(name[0] + found["rest"]))
    if not (is_named or found["quote"] or _MIXED.match(value)):
        return None
    # People put the word itself in a password. No variable follows «пароль», and in prose few have a digit.
    may_be_name = syntax == "code" or not is_named or (name[0].isascii() and not _MIXED.match(value))
    if default := _DEFAULT.match(text, start):
        return default.span(1) if is_named and is_explicit and _is_literal(default[1]) else None
    if found["quote"]:
        # SQL has no sign: PASSWORD 'x', IDENTIFIED BY 'x'.
        is_sql = (
            not sign and found["quote"] == "'" and (name[0] == "PASSWORD" or name[0][-3:].lower() == " by")
        )
        is_sure = is_sql or (
            is_named and is_explicit and not (syntax == "code" and _NAME.search(value) and value.isalpha())
        )
        # An odd number of quotes before it means that this one closes a string, as in input("Password: ").
        line = text[text.rfind("\n", 0, start) + 1 : start - 1]
        # A chunk may begin within a string, so the count says nothing after a name in quotes.
        is_key = text.startswith(found["quote"], found.end("rest"))
        closes = line.count(found["quote"]) % 2 and not is_key and not line.endswith("\\")
        if closes and (" " in value or syntax == "code"):
            return None
    else:
        is_parameter = sign == "=" and not found["gap"] and before.rstrip(" ").endswith((";", "?", "&", "--"))
        is_variable = sign == "=" and not found["gap"] and name[0].isupper()
        if before.rpartition("${")[2].replace("_", "").isalnum() and "${" in before:
            # ${NAME:-default} gives a value, and ${NAME:?text} an error's text.
            start += value.startswith("-")
            value = "" if value.startswith("?") else value.removeprefix("-").partition("}")[0]
        elif is_parameter:
            value = re.split(r"[;&]", value)[0]
        value = value.rstrip(".,;)}]\\*") or value
        if _EXPRESSION.fullmatch(value.lstrip("$")) and not (
            syntax == "config" and is_named and "(" not in value
        ):
            return None
        after = text[start + len(value) : start + len(value) + 200].partition("\n")[0]
        if syntax == "config" and is_named and found["gap"] and sign in (":", "=") and after[:1] == " ":
            value += re.split(r" [#;]|[,}]", after)[0].rstrip()
        # In prose, a plain word that a sentence goes on from is no password: "Password: ask the admin".
        stands_alone = not re.match(r" +[^\W\d]| *[=(]", after) or not value.isalpha()
        is_value = syntax == "config" or (
            syntax == "prose" and stands_alone and not (may_be_name and _is_name(value))
        )
        is_sure = is_named and is_explicit and (is_value or is_parameter or is_variable)
    if _is_literal(value) and (is_sure or (_looks_random(value) and not (may_be_name and _is_name(value)))):
        return start, start + len(value)
    return None


def _column_spans(text: str) -> Iterator[Span]:
    """The cells below a table's header such as "Password"."""
    columns: list[int] | None = None
    for line in re.finditer(r"(?m)^(?!\|[-:]).*$", text) if " | " in text else ():
        if " |" not in line[0]:
            columns = None
        elif columns is None:
            columns = _secret_columns(line[0])
        elif columns:
            cells = list(_CELL.finditer(line[0]))
            for cell in (cells[index] for index in columns if index < len(cells)):
                if _is_literal(value := cell[1].rstrip()) and " " not in value:
                    yield line.start() + cell.start(1), line.start() + cell.start(1) + len(value)


@lru_cache(maxsize=1)
def _secret_columns(header: str) -> list[int]:
    # A first column lists names, of which "password" may be one.
    return [
        index for index, cell in enumerate(_CELL.findall(header)) if index and _SURE.search(cell.strip(" *`"))
    ]


def _is_literal(value: str) -> bool:
    """Not a placeholder, a reference, a type, or a label such as "Enter your password"."""
    is_label = " " in value and _NAME.search(value)
    return len(value) >= len(MASK) and not is_label and not _NO_SECRET.fullmatch(value)


def _is_name(value: str) -> bool:
    return bool(_NAME.search(value)) and value.isidentifier() and not re.search(r"\d\d", value)


def _looks_random(value: str) -> bool:
    """Enough to go by where the name alone is not: after `token`, or in "the password is ..."."""
    return len(value) >= 7 and " " not in value and bool(_MIXED.match(value)) and not _WORDS.fullmatch(value)
