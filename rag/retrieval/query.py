"""A question made ready for search."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from istok.config.errors import Code, UsageError
from istok.rag.limits import MAX_QUESTION_CHARS, UNSTORABLE
from istok.rag.text.dates import Day, days_in
from istok.rag.text.language import Language, language_of
from istok.rag.text.terms import is_identifier, plain, terms, token_terms, tokens

# A pasted log must not turn into hundreds of index look-ups.
_MAX_TERMS = 64
_MAX_DAYS = 3
_BLANK = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]*")
_SENTENCE_START = re.compile(r"(?:^|[.!?]\s)\W*(\w[\w.-]*\w|\w)")


@dataclass(frozen=True, slots=True)
class Query:
    # In a follow-up, with its subject filled in.
    text: str
    terms: tuple[str, ...]
    # For each term that stands for a whole word of letters, that word in lower case.
    words: Mapping[str, str]
    # Among the terms: names from code, which only an exact match satisfies, and proper names.
    identifiers: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    days: tuple[Day, ...] = ()
    # Among the terms: those that a follow-up took from the chat.
    borrowed: tuple[str, ...] = ()
    # Among the terms: the words of a follow-up such as "And logs?", which are all that is new in it.
    required: tuple[str, ...] = ()
    is_follow_up: bool = False
    language: Language = "en"


def checked_question(text: str) -> str:
    if len(text) > MAX_QUESTION_CHARS:
        raise UsageError(Code.QUESTION_TOO_LONG(length=len(text), limit=MAX_QUESTION_CHARS))
    question = UNSTORABLE.sub(" ", text).strip()
    if _BLANK.fullmatch(question):
        raise UsageError(Code.QUESTION_BLANK())
    return question


def query_of(question: str) -> Query:
    text = " ".join(plain(question).split())
    identifiers = _whole_terms([token for token in tokens(text) if is_identifier(token)])[: _MAX_TERMS // 2]
    chosen = tuple(dict.fromkeys([*identifiers, *terms(text)]))[:_MAX_TERMS]
    plain_words = (part for token in tokens(text) if not is_identifier(token) for part in token.split("-"))
    words = {
        term: word.lower()
        for word in filter(str.isalpha, plain_words)
        for term in token_terms(word)[:1]
        if term in chosen
    }
    names = tuple(name for name in _whole_terms(names_in(text)) if name in chosen)
    return Query(
        text, chosen, words, identifiers, names, tuple(days_in(text)[:_MAX_DAYS]), language=language_of(text)
    )


def names_in(text: str) -> list[str]:
    """Identifiers, `v2` and `db01`, capitals within a sentence, and Latin words amid Russian."""
    openers, russian = set(_SENTENCE_START.findall(text)), language_of(text) == "ru"
    return [
        token
        for token in dict.fromkeys(tokens(text))
        if token_terms(token)
        and (
            is_identifier(token)
            or (is_label(token) and not (text.isupper() and " " in text))
            or (token[0].isupper() and token not in openers and not text.isupper())
            or (russian and token.isascii() and token[0].isalpha())
        )
    ]


def is_label(token: str) -> bool:
    """A word with a number in it, or an abbreviation. Either names one thing among its like."""
    return token[0].isalpha() and (any(map(str.isdigit, token)) or (token.isupper() and len(token) > 2))


def _whole_terms(words: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(term for word in words for term in token_terms(word)[:1]))
