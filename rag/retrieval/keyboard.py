"""A question that was typed, in whole or in part, in the wrong keyboard layout."""

import re
from collections.abc import Callable

from istok.rag.text.sounds import in_other_layout
from istok.rag.text.terms import STOP_WORDS, token_terms

_MOST_WORDS = 40
# A shorter word is too often a word in both layouts.
_SHORTEST_SURE = 4
_RUSSIAN, _ENGLISH = re.compile(r"[а-яё]+(?:-[а-яё]+)*", re.I), re.compile(r"[a-z]+(?:-[a-z]+)*", re.I)
_PUNCTUATION = ".,?!"


def in_right_layout(text: str, is_known: Callable[[str], bool], pieces: Callable[[str], int] | None) -> str:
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
