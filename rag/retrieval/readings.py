"""The ways to read a message: by itself, as a follow-up, or as a pasted log. Retrieval chooses among them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.candidates import resolve
from istok.rag.retrieval.gate import support
from istok.rag.retrieval.intents import classify
from istok.rag.retrieval.keyboard import in_right_layout
from istok.rag.retrieval.lexical import Index
from istok.rag.retrieval.meaning import token_counter
from istok.rag.retrieval.mentions import masked, naming_words
from istok.rag.retrieval.query import Query, names_in, query_of
from istok.rag.retrieval.ranking import Ranking, rank
from istok.rag.store.chunk_ids import Reach
from istok.rag.systems.system_map import load_map
from istok.rag.text.terms import terms, token_terms, tokens
from istok.rag.values import Turn

_QUESTIONS_BACK = 4
_READ_CHARS = 400
_SUBJECT_WORDS = 6
# A follow-up with a name and no more words than this asks the last question about that name.
_ELLIPSIS_WORDS = 1
# Below the first, a question takes nothing from the chat. Below the second, the chat only breaks ties, and
# only if the question finds no good evidence by itself.
_SURELY_ALONE, _LIKELY_ALONE = 0.12, 0.45
_LOG_LINES_TRIED = 2
_LOG_LINES_READ = 40
# The frame of an answer, whose words are not the chat's subject.
_FRAME = re.compile(r"^\W*\w+\W*$|\(источник:[^)]*\)|\[\d+\]|^[^\n:«“\"]{0,30}: (?=[«“\"])", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Search:
    """What all the readings of one message share."""

    base: KnowledgeBase
    reach: Reach
    wanted: int
    least_read: int

    def rank(self, query: Query) -> Ranking:
        return rank(self.base, query, self.reach, self.wanted, self.least_read)

    def retyped(self, text: str) -> str:
        pieces = token_counter(self.base)
        with self.base.database.reading() as connection:
            index = Index(connection, self.reach)
            return in_right_layout(text, lambda term: index.frequency(term) > 0, pieces)

    def names(self, text: str) -> list[str]:
        """The text's proper names, and its words that name a service in any spelling."""
        query = query_of(text)
        with self.base.database.reading() as connection:
            services = load_map(connection, self.reach.scope).services
        naming = naming_words(query, resolve(self.base, query, self.reach), services) if services else []
        # A word with a number in it, such as `db01`, names one thing among its like.
        numbered = [word for word in _words(text) if word[0].isalpha() and any(map(str.isdigit, word))]
        return naming or names_in(text) or numbered


def best_readings(search: Search, message: str, history: Sequence[Turn]) -> list[Ranking]:
    """The rankings of the readings that were tried, the chosen one first."""
    if lines := _log_lines(search, message):
        return sorted(map(search.rank, [*lines, query_of(message)]), key=lambda each: -support(each))
    asked = [turn.content[:_READ_CHARS] for turn in history if turn.role == "user"][-_QUESTIONS_BACK:]
    query = query_of(message)
    if not asked:
        return [search.rank(query)]
    *earlier, own = classify(
        search.base, "in_chat", [masked(text, names_in(text)) for text in (*asked, message)]
    )
    leaning = _leaning(own) if query.terms else 1.0
    alone = search.rank(query)
    if leaning < _SURELY_ALONE or (leaning < _LIKELY_ALONE and support(alone) > 0):
        return [alone]
    background = " ".join(reversed(asked[-2:]))
    if leaning < _LIKELY_ALONE:
        return [search.rank(replace(query, background=background))]

    topic = max((at for at, labels in enumerate(earlier) if _leaning(labels) < _LIKELY_ALONE), default=0)
    thread = [search.retyped(text) for text in asked[topic:]]
    reply = history[-1].content if history[-1].role == "assistant" else ""
    wants_more = own["more"] > own["follow_up"] or not query.terms
    completed = _completed(search, query, thread, reply, wants_more=wants_more)
    in_chat = search.rank(replace(completed, background=background))
    # «А столовая?» may as well open a new topic, but then it must find clearly more by itself.
    odds = 2 * math.log((leaning + 0.05) / (1.05 - leaning))
    bar = (
        max(support(in_chat), 0.0) + odds if _finds_own_words(in_chat) or not _finds_own_words(alone) else 0.0
    )
    is_new_topic = not wants_more and support(alone) > bar
    return [alone] if is_new_topic else [in_chat]


def _finds_own_words(ranking: Ranking) -> bool:
    return any(each.candidate.matched.keys() - ranking.query.borrowed for each in ranking.best_first[:1])


def _leaning(labels: dict[str, float]) -> float:
    return 1 - labels["alone"] / (sum(labels.values()) or 1.0)


def _completed(search: Search, query: Query, thread: Sequence[str], reply: str, *, wants_more: bool) -> Query:
    """The follow-up with the words that it leaves to the chat. `thread` starts at the last full question."""
    names = [search.names(text) for text in thread]
    subject = next((each for each in reversed(names) if each), [])
    own_names = search.names(query.text)
    if wants_more or (own_names and len(_words(query.text)) - len(own_names) < _ELLIPSIS_WORDS):
        # The same question again, about the new name if there is one.
        at = max((at for at, text in enumerate(thread) if set(_words(text)) - set(names[at])), default=0)
        new = " ".join(own_names or subject)
        kept = [token for token in tokens(thread[at]) if token not in names[at][1:]]
        again = [new if token in names[at] else token for token in kept]
        return query_of(" ".join(again if names[at] else [*again, new]) + "?")
    if own_names and subject:
        taken = [word for word in _words(thread[0]) if word not in names[0]]
    else:
        taken = subject or [*_words(thread[0]), *_answering_name(reply, thread[0])]
    taken = [word for word in taken if not set(query.terms).issuperset(token_terms(word))]
    completed = query_of(f"{query.text.rstrip('?!. ')} {' '.join(taken[-_SUBJECT_WORDS:])}?")
    return replace(completed, borrowed=tuple(term for term in completed.terms if term not in query.terms))


def _words(text: str) -> list[str]:
    return [token for token in dict.fromkeys(tokens(text)) if token_terms(token)]


def _answering_name(reply: str, question: str) -> list[str]:
    """The name that the last answer brought in, as in «Кто шлёт письма?» — «Сервис notifier»."""
    opening = _FRAME.sub("", reply[: 2 * _READ_CHARS]).strip().partition("\n")[0]
    return [name for name in names_in(opening) if name not in question][:1]


def _log_lines(search: Search, message: str) -> list[Query]:
    """The lines of a pasted log that the base knows best. A stack trace indents all but its message."""
    lines = [line for line in dict.fromkeys(message.splitlines()) if line.strip()]
    if len(lines) < 2:
        return []
    outer = [line for line in lines if not line[0].isspace()]
    read = dict.fromkeys([*outer[: _LOG_LINES_READ // 2], *outer[-_LOG_LINES_READ // 2 :]])
    with search.base.database.reading() as connection:
        index = Index(connection, search.reach)

        def familiarity(query: Query) -> float:
            known = [term for term in query.terms if not term[0].isdigit() and index.frequency(term)]
            return sum(1 / math.log(2 + index.frequency(term)) for term in known)

        def is_particular(word: str) -> bool:
            """Such as a time or `request_id=af31`, which differ from one occurrence to the next."""
            is_value = word.lstrip("[")[:1].isdigit() or "=" in word
            return is_value and not all(map(index.frequency, terms(word)))

        messages = (query_of(" ".join(filterfalse(is_particular, line.split()))) for line in read)
        best = sorted((query for query in messages if query.terms), key=familiarity, reverse=True)
    return [replace(query, background=message) for query in best[:_LOG_LINES_TRIED]]
