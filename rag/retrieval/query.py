"""A question made ready for search."""

from collections.abc import Mapping
from dataclasses import dataclass

from istok.rag.terms import is_identifier, plain, terms, token_terms, tokens

# A pasted log must not turn into hundreds of index look-ups.
_MAX_TERMS = 64


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    # Each term with its share of a full weight; the history's terms count for less.
    terms: Mapping[str, float]
    # Names from code that only an exact match satisfies, as whole terms.
    identifiers: tuple[str, ...] = ()
    # What the chat was about, when the question leans on it.
    context: str = ""

    @property
    def full_text(self) -> str:
        return f"{self.context} {self.text}".strip()


def query_of(question: str) -> Query:
    whole_names = (
        token_terms(token)[0] for token in tokens(question) if is_identifier(token) and token_terms(token)
    )
    identifiers = tuple(dict.fromkeys(whole_names))[: _MAX_TERMS // 2]
    chosen = list(dict.fromkeys([*identifiers, *terms(question)]))[:_MAX_TERMS]
    return Query(" ".join(plain(question).split()), dict.fromkeys(chosen, 1.0), identifiers)
