"""A follow-up question, completed from the chat's history with no LLM."""

import re
from collections.abc import Sequence
from dataclasses import replace

from istok.rag.retrieval.query import Query, names_in, query_of
from istok.rag.terms import token_terms, tokens
from istok.rag.values import Turn

_QUESTIONS_BACK = 4
_READ_CHARS = 400
_SUBJECT_WORDS = 6

_PRONOUN = re.compile(
    r"\b(?:он|она|оно|они|н?его|н?е[её]|н?ему|н?ей|н?[иё]м|нем|н?их|н?ими|это(?:го|му|м|т|й)?|эт[аиу]|эти[хм]"
    r"|там|туда|оттуда|it|its|they|them|their|he|him|his|she|her|this|these|those|that"
    r"(?= *\?|$))\b(?!-)",
    re.IGNORECASE,
)
# "Is it possible", «что это такое»: the pronoun points at nothing.
_EMPTY_PRONOUN = re.compile(
    r"\b(?:is it|it is|it's) (?:possible|safe|true|ok|okay|necessary|better|allowed)\b|\bit takes?\b(?= to)",
    re.IGNORECASE,
)
_CONTINUATION = re.compile(r"\W*(?:а|и|ну а|тогда|and|but|then|(?:what|how) about)\b", re.IGNORECASE)
_MORE = re.compile(
    r"\W*(?:\w+\W+){0,3}?(?:(?:по)?подробнее|детальнее|ещё|еще|дальше|more|details|else|next)\W*", re.I
)
# The frame of an answer, whose words are not the chat's subject.
_FRAME = re.compile(r"^\W*\w+\W*$|\(источник:[^)]*\)|\[\d+\]|^[^\n:«“\"]{0,30}: (?=[«“\"])", re.MULTILINE)


def query_in_chat(question: str, history: Sequence[Turn]) -> Query:
    query = query_of(question)
    asked = [turn.content[:_READ_CHARS] for turn in history if turn.role == "user"][-_QUESTIONS_BACK:]
    if not asked:
        return query
    background = " ".join(reversed(asked[-2:]))
    subject = " ".join(_subject(query, asked, history))
    if not subject:
        return replace(query, background=background)
    text, replaced = _PRONOUN.subn(lambda _: subject, query.text, count=1)
    completed = query_of(text if replaced else f"{query.text.rstrip('?!. ')} {subject}?")
    own = () if _MORE.fullmatch(query.text) else query.terms
    borrowed = tuple(term for term in completed.terms if term not in own)
    return replace(completed, borrowed=borrowed, background=background)


def _subject(query: Query, asked: Sequence[str], history: Sequence[Turn]) -> list[str]:
    """The words that the question leaves to the chat; none when it stands by itself."""
    topic = next((text for text in reversed(asked) if not _leans_on_chat(query_of(text))), asked[0])
    if _points_back(query) or _MORE.fullmatch(query.text) or not query.terms:
        # «А notifier?» changes the subject as well as a full question does.
        named = next((text for text in reversed(asked) if text is topic or names_in(text)), topic)
        reply = history[-1].content if history[-1].role == "assistant" else ""
        words = names_in(named) or [*_words(topic), *_answering_name(reply, topic)]
    elif _is_elliptical(query):
        # With a name of its own, it asks the last thing about another subject; else another thing about it.
        names = names_in(topic)
        own_name = query.names or (not query.is_russian and len(query.terms) == 1)
        words = [word for word in _words(topic) if word not in names] if own_name else names or _words(topic)
    else:
        return []
    return [word for word in words if not set(query.terms).issuperset(token_terms(word))][-_SUBJECT_WORDS:]


def _leans_on_chat(query: Query) -> bool:
    return (
        _points_back(query) or _is_elliptical(query) or not query.terms or bool(_MORE.fullmatch(query.text))
    )


def _points_back(query: Query) -> bool:
    """Whether a pronoun has nothing before it in the question to refer to."""
    text = _EMPTY_PRONOUN.sub("", query.text)
    pronoun = _PRONOUN.search(text)
    if pronoun is None:
        return False
    before = text[: pronoun.start()]
    has_own_clause = (
        re.search(r"[,.?]|\b(?:и|and|if|если)\b", before.lstrip("аиАИ ")) and len(_words(before)) > 1
    )
    return not (names_in(before) or has_own_clause)


def _is_elliptical(query: Query) -> bool:
    return bool(_CONTINUATION.match(query.text)) and len(_words(query.text)) <= 1


def _words(text: str) -> list[str]:
    return [token for token in dict.fromkeys(tokens(text)) if token_terms(token)]


def _answering_name(reply: str, question: str) -> list[str]:
    """The name that the last answer brought in, as in «Кто шлёт письма?» — «Сервис notifier»."""
    opening = _FRAME.sub("", reply[: 2 * _READ_CHARS]).strip().partition("\n")[0]
    if "не найдены" in opening:
        return []
    return [name for name in names_in(opening) if name not in question][:1]
