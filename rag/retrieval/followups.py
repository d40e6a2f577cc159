"""A follow-up question, completed from the chat's history with no LLM."""

import re
from collections.abc import Sequence
from dataclasses import replace

from istok.rag.retrieval.query import Query, names_in, query_of
from istok.rag.text.terms import token_terms, tokens
from istok.rag.values import Turn

_QUESTIONS_BACK = 4
_READ_CHARS = 400
_SUBJECT_WORDS = 6

_PERSONAL = r"он[аои]?|н?(?:его|е[её]|ему|ей|им|их|ими)|н[её]м|its?|they|them|their|he|him|his|she|her"
_POINTING = r"это(?:го|му|м|т|й)?|эт[аиу]|эти[хм]|там|туда|оттуда|this|these|those|(?:that|one)(?= *(?:\?|$))"
_PERSONAL_PRONOUN = re.compile(rf"\b(?:{_PERSONAL})\b", re.IGNORECASE)
# Written in capitals, as in "IT", it is a name.
_PRONOUN = re.compile(rf"\b(?![A-ZА-Я]{{2}})(?i:{_PERSONAL}|{_POINTING})\b(?!-)")
_OBLIQUE_PHRASE = re.compile(r"\b(?:(?:на|в|с|по|за|через|из|для|от)(?: как\w+)?|сколько) \w+", re.IGNORECASE)
_FINITE_VERB = re.compile(r"\w{2,}(?:[аеёя]ет|[аеуя]ют|[иа]т|ется|ится|[аяую]тся|ан|ен)")
# In "is it possible" the pronoun points at nothing.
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


def readings_in_chat(question: str, history: Sequence[Turn]) -> list[Query]:
    """What to search for, the likeliest reading first."""
    query = query_of(question)
    asked = [turn.content[:_READ_CHARS] for turn in history if turn.role == "user"][-_QUESTIONS_BACK:]
    if not asked:
        return [query]
    query = replace(query, background=" ".join(reversed(asked[-2:])))
    subject = " ".join(_subject(query, asked, history))
    if not subject:
        return [query]
    text, replaced = _PRONOUN.subn(lambda _: subject, query.text, count=1)
    completed = query_of(text if replaced else f"{query.text.rstrip('?!. ')} {subject}?")
    own = () if _MORE.fullmatch(query.text) else query.terms
    borrowed = tuple(term for term in completed.terms if term not in own)
    completed = replace(completed, borrowed=borrowed, background=query.background)
    # «А отпуск?» and "in this project" may as well open a new topic; «он» and "it" cannot.
    may_stand_alone = own and not _PERSONAL_PRONOUN.search(query.text) and not _drops_its_subject(query)
    return [completed, query] if may_stand_alone else [completed]


def _subject(query: Query, asked: Sequence[str], history: Sequence[Turn]) -> list[str]:
    """The words that the question leaves to the chat; none when it stands by itself."""
    topic = next((text for text in reversed(asked) if not _leans_on_chat(query_of(text))), asked[0])
    if _lacks_a_subject(query):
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
    return _lacks_a_subject(query) or _is_elliptical(query)


def _lacks_a_subject(query: Query) -> bool:
    asks_for_more = not query.terms or _MORE.fullmatch(query.text) is not None
    return asks_for_more or _points_back(query) or _drops_its_subject(query)


def _drops_its_subject(query: Query) -> bool:
    """Russian leaves the pronoun out: «на каком порту работает?»."""
    if query.names or re.search(r"\b(?:кто|что)\b", query.text, re.IGNORECASE):
        return False
    rest = _words(_OBLIQUE_PHRASE.sub("", query.text))
    return (
        len(rest) == 1 and query.text.rstrip("? ").endswith(rest[0]) and bool(_FINITE_VERB.fullmatch(rest[0]))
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
