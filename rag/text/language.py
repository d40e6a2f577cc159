"""Which of the two languages a text is written in."""

import re
from typing import Literal

from istok.rag.text.terms import STOP_WORDS

Language = Literal["ru", "en"]

_QUOTED = re.compile(r"`[^`]{1,500}`|«[^«»]{1,300}»|“[^“”]{1,300}”|\"[^\"]{1,300}\"")
_CYRILLIC_WORD = re.compile(r"[а-яё]+", re.IGNORECASE)
# A Latin word with a digit, an underscore or a slash against it is an identifier, in any language.
_LATIN_WORD = re.compile(r"(?<![\w./:-])[A-Za-z][a-z]*(?![\w/(-]|\.\w)")
_REQUESTS = """
analyse analyze compare define describe explain find give list show summarise summarize
дай значит найди объясни означает опиши перечисли покажи сравни
"""
_GRAMMAR = STOP_WORDS | set(_REQUESTS.split())


def language_of(text: str) -> Language:
    """Russian if its grammar is Russian, whatever names and quotations it holds; otherwise English."""
    for sample in (_QUOTED.sub(" ", text), text):
        russian = [word.lower().replace("ё", "е") for word in _CYRILLIC_WORD.findall(sample)]
        english = [word.lower() for word in _LATIN_WORD.findall(sample)]
        if not russian and not english:
            continue
        if not russian or not english:
            return "ru" if russian else "en"
        russian_grammar, english_grammar = _grammar_words(russian), _grammar_words(english)
        if len(russian) + len(english) > 40:
            return "ru" if 3 * len(russian) > len(english) else "en"
        if russian_grammar and english_grammar:
            # Both have grammar of their own, as when an error message is pasted into a question.
            return "ru" if 3 * russian_grammar >= english_grammar else "en"
        opens_in_russian = _CYRILLIC_WORD.match(sample.lstrip()) is not None
        return "en" if english_grammar and not opens_in_russian else "ru"
    return "en"


def _grammar_words(words: list[str]) -> int:
    return sum(word in _GRAMMAR for word in words)
