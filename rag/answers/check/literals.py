"""What in a claim must be found in its source letter for letter: identifiers, paths, commands and names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from istok.rag.answers.check.framing import FRAMING_ROOTS, ORDINAL_LABEL
from istok.rag.answers.check.quantities import Quantity, quantities
from istok.rag.answers.markup import CODE_SPAN
from istok.rag.answers.passages import roots
from istok.rag.routes import METHODS
from istok.rag.text.language import Language, language_of
from istok.rag.text.terms import folded, is_identifier

_TOKEN = re.compile(
    rf"""(?P<url>\b[a-z][a-z+]{{1,15}}://[^\s<>"'«»`]+|\bwww\.[^\s<>"'«»`]+)
    |(?:\b(?P<method>{METHODS})[\s`*]{{1,4}})?(?<![\w/.*<>}}])(?P<path>(?:~|\.\.?)?/[A-Za-z_.{{:$][\w./{{}}<>:$~*-]*)
    |(?P<flag>(?<![\w-])--?[A-Za-z][\w-]*)
    |(?P<file>(?<![\w/.-])(?=[\w./-]{{0,200}}(?:[a-z][._][A-Za-z]|/{{))[A-Za-z_.][\w.-]*(?:/[\w.{{}}-]+)+
        |\b[A-Z]:\\\S+|(?<![\w.+-])[\w.+-]+@\w[\w.-]*)
    |(?P<word>\w+(?:[.-]\w+)*)""",
    re.VERBOSE,
)
_NUMBER_LIKE = re.compile(r"v?\d[\d._-]*(?:-?[^\W\d_]{1,12})?|\d{4}-\d\d-\d\dT.*")
_STATUS = re.compile(
    "|".join(rf"(?<=\b{status.value} )\(?{re.escape(status.phrase)}\)?" for status in HTTPStatus)
)
# The terms of the trade, which explain a source without being in it.
_TRADE_TERMS = """
api apis rest http https json url uri id ids cli ui sql curl bash shell endpoint endpoints crud get post put
patch delete query body header e.g i.e u.s a.m p.m ok i ip email e-mail true false none null str int bool
float list dict self def string python web
"""
_COMMON = frozenset(_TRADE_TERMS.split())
_COMMON_ROOTS = roots(_TRADE_TERMS)


@dataclass(frozen=True, slots=True)
class Exact:
    text: str
    kind: Literal["identifier", "path", "url", "command"]
    # The HTTP method written before a path.
    method: str = ""


@dataclass(frozen=True, slots=True)
class Claim:
    # Without markers and emphasis.
    text: str
    # The same with blanks for everything in `exact`; `quantities` and `names` are read from it.
    prose: str
    exact: tuple[Exact, ...]
    quantities: tuple[Quantity, ...]
    names: tuple[str, ...]
    # Its words of substance.
    roots: frozenset[str]
    language: Language
    # What the enclosing list item, heading or table row is about.
    subject: str = ""


def read_claim(sentence: str, language: Language, subject: str = "") -> Claim:
    """`language` is the answer's, and stands for a sentence that has too few words to tell."""
    text = _STATUS.sub("", folded(re.sub(r"(?<=: )1\.(?= |$)", "", ORDINAL_LABEL.sub("", sentence)))).replace(
        "**", ""
    )
    # "`POST` `/invoices`" is one route.
    text = re.sub(rf"`({METHODS})` `(?=/)", r"`\1 ", text)
    exact: list[Exact] = []
    prose, done = "", 0
    for span in CODE_SPAN.finditer(text):
        before = text[done : span.start()]
        method = re.search(rf"\b({METHODS}) $", before[-9:])
        prose += _blanked(before, exact, in_code=False)
        prose += f" {_code(span[2].strip(), exact, method[1] if method else '')} "
        done = span.end()
    prose += _blanked(text[done:], exact, in_code=False)
    if re.search("[а-я]{2}", prose):
        language = language_of(prose)
    elif len(re.findall(r"[a-z]{2,}", prose)) > 3:
        language = "en"
    return Claim(
        text=text.replace("`", ""),
        prose=prose,
        exact=tuple(dict.fromkeys(exact)),
        quantities=tuple(quantity for quantity in quantities(prose) if not quantity.figurative),
        names=tuple(dict.fromkeys(_names(prose, language))),
        roots=roots(without_quantities(prose)) - FRAMING_ROOTS - _COMMON_ROOTS,
        language=language,
        subject=subject,
    )


def _code(code: str, exact: list[Exact], method: str) -> str:
    if method and code.startswith("/"):
        code = f"{method} {code}"
    if re.match(r"(?:\$ )?[a-z./][\w./-]* +[^=:(\s]", code) and not re.match(
        r"(?:async|def|class|func)\b", code
    ):
        exact.append(Exact(code, "command"))
        return "_"
    if re.fullmatch(r"(?!application/)[\w.-]+(?:/[\w.{}-]+)+", code):
        exact.append(Exact(code, "identifier"))
        return "_"
    return _blanked(code, exact, in_code=True)


def _blanked(text: str, exact: list[Exact], *, in_code: bool) -> str:
    """`text` with a low line for each token that it adds to `exact`."""

    def blank(token: re.Match[str]) -> str:
        written = token[token.lastgroup or 0].rstrip(".,;:!?*")
        if token["word"]:
            is_value = written.lower() in ("true", "false") or written in ("POST", "PUT", "PATCH", "DELETE")
            is_common = written.lower() in _COMMON and not is_value
            if is_common or _NUMBER_LIKE.fullmatch(written) or not written.strip("_"):
                return token[0]
            # In «API-ключ» and "Redis-based" only the first part is a name.
            if not in_code and (mixed := re.fullmatch(r"([\w.]+)-(?:[а-я]+|based|like)", written, re.ASCII)):
                return _blanked(mixed[1], exact, in_code=False) + token[0][mixed.end(1) :]
            has_digit = re.search(r"[^\W\d_]-?\d|\d[A-Za-z]+\d", written) and not re.match(
                r"[a-zа-я]+-\d{1,4}s?$", written
            )
            # A capital letter in mid-sentence is a label, as in "gate B".
            is_label = re.fullmatch(r"[a-zа-я] [B-HJ-Z]", text[max(0, token.start() - 2) : token.end()])
            is_method = is_value and written.isupper()
            if not (in_code or has_digit or is_label or is_method or is_identifier(written)):
                return token[0]
            written = written.strip("_") if written[0] == "_" != written[1:2] and not in_code else written
        if token["url"] and written.count(")") > written.count("("):
            written = written.rstrip(").,")
        kind: Literal["identifier", "path", "url"] = (
            "url" if token["url"] else "path" if token["path"] else "identifier"
        )
        exact.append(Exact(written, kind, token["method"] or ""))
        return "_" + "".join(re.findall(r"[.,;:]$", token[0]))

    return _TOKEN.sub(blank, text)


def without_quantities(prose: str) -> str:
    for quantity in reversed(quantities(prose)):
        prose = f"{prose[: quantity.start]} {prose[quantity.end :]}"
    return prose


def _names(prose: str, language: Language) -> Iterator[str]:
    prose = without_quantities(prose.replace("_", "x_"))
    for word in re.finditer(r"(?<!\w)[^\W\d_]{2,}(?!\w)", prose):
        name = word[0]
        if name.lower() in _COMMON or not roots(name) or (name.istitle() and roots(name) <= FRAMING_ROOTS):
            continue
        opens = not re.search(
            r"[\w,)»] +[(«\"“*]?$|\w-$|\b[A-ZА-Я]\. $", prose[max(0, word.start() - 6) : word.start()]
        )
        is_surname = re.search(r"[а-я]{3}(?:ов|ев|ова|ева|енко)$", name) and name.istitle()
        if (
            (name.isascii() and language == "ru")
            or name.isupper()
            or is_surname
            or (name[0].isupper() and not opens)
        ):
            yield name


def holds_token(text: str, token: str) -> bool:
    """Whether `token` stands whole in `text`: `ERR_401` is not in `ERR_4017`, nor `/var` in `/var/lib`."""
    if token.lower() not in text.lower():
        return False
    before, after = r"(?<![^\W_])(?<![^\W_]_)", r"(?!_?[^\W_]|\.\d)"
    if "-" in token:
        before, after = before + r"(?<![\w-]-)", after + r"(?!-[A-Za-z\d])"
    if "/" in token:
        after += r"(?!/?[\w{<-]|\.\w)" if not token.endswith("/") else ""
        after = "" if token.endswith("/") and "://" not in token else after
    if token.startswith("/"):
        before = r"(?:(?<![\w/}])|(?<=\d)|(?<=\.[a-z]{2})|(?<=\.[a-z]{3})|(?<=host))"
    flags = 0 if token.startswith("-") else re.IGNORECASE
    return re.search(before + re.escape(token) + after, text, flags) is not None


def is_abbreviation(name: str, text: str) -> bool:
    """Whether the text itself spells the name out, as "dead-letter queue (DLQ)" does."""
    before, bracketed, _ = text.partition(f" ({name})")
    initials = "".join(word[0] for word in re.findall(r"\w+", before))
    return bool(bracketed) and name.isupper() and initials.upper().endswith(name)


def holds_name(words: frozenset[str], name: str) -> bool:
    """Whether a name is among the roots `words`, in any grammatical form."""
    own = roots(name)
    if own & words:
        return True
    start = name.lower().replace("й", "и")[: 4 if len(name) > 4 else 3]
    return (
        not name.isupper()
        and (len(name) > 4 or not name.isascii())
        and any(w.startswith(start) for w in words)
    )
