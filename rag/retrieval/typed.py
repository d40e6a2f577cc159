"""A question as people type it: in the wrong keyboard layout, or with a log pasted in."""

import math
import re
from collections.abc import Callable
from dataclasses import replace

from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.candidates import token_counter
from istok.rag.retrieval.lexical import Index
from istok.rag.retrieval.query import Query, query_of
from istok.rag.store.rows import Reach
from istok.rag.text.sounds import in_other_layout
from istok.rag.text.terms import STOP_WORDS, terms, token_terms

_MOST_WORDS = 40
# A shorter word is too often a word in both layouts.
_SHORTEST_SURE = 4
_RUSSIAN, _ENGLISH = re.compile(r"[а-яё]+(?:-[а-яё]+)*", re.I), re.compile(r"[a-z]+(?:-[a-z]+)*", re.I)
_PUNCTUATION = ".,?!"
# A message of more lines and terms than these is searched by its most telling lines.
_TELLING_LINES, _SHORT_MESSAGE_TERMS = 2, 16
_LINES_READ = 20


def read_query(base: KnowledgeBase, text: str, reach: Reach) -> Query:
    pieces = token_counter(base)
    with base.database.reading() as connection:
        index = Index(connection, reach)
        index.frequencies(query_of(text).terms)
        text = _in_right_layout(text, lambda term: index.frequency(term) > 0, pieces)
        whole, lines = query_of(text), [line for line in dict.fromkeys(text.splitlines()) if line.strip()]
        if len(lines) <= _TELLING_LINES or len(whole.terms) <= _SHORT_MESSAGE_TERMS:
            return whole
        query = query_of(" ".join(_telling_lines(index, lines)) or text)
        # A stack trace's frames lead to the code, though they do not say what went wrong.
        frames = tuple(
            name for name in whole.identifiers if name not in query.terms and index.frequency(name)
        )
        return replace(query, terms=query.terms + frames, borrowed=frames)


def _telling_lines(index: Index, lines: list[str]) -> list[str]:
    """Its questions, and the lines that the base knows best. A stack trace indents all but its message."""

    def is_general(word: str) -> bool:
        """As against a time or `request_id=af31`, which differ from one occurrence to the next."""
        return not (word.lstrip("[")[:1].isdigit() or "=" in word) or all(map(index.frequency, terms(word)))

    def familiarity(line: str) -> float:
        counts = (index.frequency(term) for term in query_of(line).terms if not term[0].isdigit())
        return sum(1 / math.log(2 + count) for count in counts if count)

    outer = [line for line in lines if not line[0].isspace()]
    read = (
        " ".join(filter(is_general, line.split())) for line in (*outer[:_LINES_READ], *outer[-_LINES_READ:])
    )
    known = {line: familiarity(line) for line in dict.fromkeys(read)}
    best = sorted(known, key=lambda line: -known[line])[:_TELLING_LINES]
    return [
        line for line in known if line.endswith("?") or (line in best and 2 * known[line] > known[best[0]])
    ]


def _in_right_layout(text: str, is_known: Callable[[str], bool], pieces: Callable[[str], int] | None) -> str:
    """`is_known` tells whether a term is in scope. `pieces` counts tokens, of which gibberish has many."""
    typed = text.split()
    if len(typed) > _MOST_WORDS:
        return text

    def is_word(word: str) -> bool:
        return all(map(is_known, token_terms(word)[:1]))

    def is_mistyped(word: str, meant: str) -> bool:
        ratio = pieces(meant.lower()) / max(pieces(word.lower()), 1) if pieces else 1.0
        if ratio > 1 or len(meant) < _SHORTEST_SURE or is_word(word.strip(_PUNCTUATION)):
            return False
        return is_word(meant) or (ratio <= 0.5 and len(meant) > _SHORTEST_SURE)

    fixed: dict[str, str] = {}
    for script in (_RUSSIAN, _ENGLISH):
        options = {word: meant for word in typed if (meant := _meant(word, script))}
        sure = {word for word, meant in options.items() if is_mistyped(word, meant.strip(_PUNCTUATION))}
        # When most of the long words are in the wrong layout, so are the short and the rare ones among them.
        is_all = 2 * len(sure) > sum(len(word) >= _SHORTEST_SURE for word in options)
        for word, meant in options.items():
            is_doubtful = len(word) < _SHORTEST_SURE and meant.lower() in STOP_WORDS
            if word in sure or (is_all and (is_doubtful or not is_word(word.strip(_PUNCTUATION)))):
                fixed[word] = meant
    return re.sub(r"\S+", lambda word: fixed.get(word[0], word[0]), text)


def _meant(word: str, script: re.Pattern[str]) -> str | None:
    """The word in the other layout, if that makes it a word in the given script."""
    meant = in_other_layout(word)
    return meant if script.fullmatch(meant.rstrip(_PUNCTUATION)) and meant != word else None
