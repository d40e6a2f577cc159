"""A question made ready for search."""

import re
from dataclasses import dataclass

from istok.rag.text.terms import is_identifier, plain, terms, token_terms, tokens

# A pasted log must not turn into hundreds of index look-ups.
_MAX_TERMS = 64
# Words that ask for something and say nothing of what.
_ASKING = re.compile(
    r"^\W*(?:please\W+)?(?:list|show|give|find|describe|explain|enumerate|remind|compare)\b(?= \w)"
    r"|\b(?:all|every|means?|hi|hello|thanks|что дела[ею]т|все|всё|значит|означает|привет|спасибо"
    r"|(?:напомни|перечисли|покажи|объясни|опиши|подскажи|расскажи|скажи|найди|сравни)(?:те)?)\b",
    re.IGNORECASE,
)
_SENTENCE_START = re.compile(r"(?:^|[.!?]\s)\W*(\w[\w.-]*\w|\w)")


@dataclass(frozen=True, slots=True)
class Query:
    # In a follow-up, with its subject filled in.
    text: str
    terms: tuple[str, ...]
    # Among the terms: names from code, which only an exact match satisfies, and proper names.
    identifiers: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    # Among the terms: those that a follow-up took from the chat.
    borrowed: tuple[str, ...] = ()
    # What the chat has been about. It breaks ties between passages, and finds none by itself.
    background: str = ""

    @property
    def is_russian(self) -> bool:
        return has_cyrillic(self.text)


def has_cyrillic(text: str) -> bool:
    return re.search("[а-яё]", text, re.IGNORECASE) is not None


def query_of(question: str) -> Query:
    text = " ".join(plain(question).split())
    identifiers = _whole_terms([token for token in tokens(text) if is_identifier(token)])[: _MAX_TERMS // 2]
    found = terms(_ASKING.sub(" ", text)) or terms(text)
    chosen = tuple(dict.fromkeys([*identifiers, *found]))[:_MAX_TERMS]
    names = tuple(name for name in _whole_terms(names_in(text)) if name in chosen)
    return Query(text, chosen, identifiers, names)


def names_in(text: str) -> list[str]:
    """Identifiers, words with a capital that no sentence start explains, and Latin words amid Russian."""
    openers, russian = set(_SENTENCE_START.findall(text)), has_cyrillic(text)
    return [
        token
        for token in dict.fromkeys(tokens(text))
        if token_terms(token)
        and (
            is_identifier(token)
            or (token[0].isupper() and token not in openers and not text.isupper())
            or (russian and token.isascii() and token[0].isalpha())
        )
    ]


def _whole_terms(words: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(term for word in words for term in token_terms(word)[:1]))
