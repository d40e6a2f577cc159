"""A follow-up, completed with what it leaves to the chat. Only the user's own questions are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.candidates import resolve
from istok.rag.retrieval.intents import asking_terms, classify, likeliest
from istok.rag.retrieval.mentions import masked, naming_words
from istok.rag.retrieval.query import Query, names_in, query_of
from istok.rag.retrieval.typed import read_query
from istok.rag.store.rows import Reach
from istok.rag.systems.system_map import load_map
from istok.rag.text.terms import terms, token_terms, tokens
from istok.rag.understanding.routes import split_command, split_sources, without_pleasantries
from istok.rag.values import Turn

_QUESTIONS_BACK, _TURNS_BACK = 4, 40
_READ_CHARS = 400
_SUBJECT_WORDS, _FRAGMENT_WORDS = 4, 3
# A question stands alone when that label fits at least this well, against all the others together.
_ALONE = 0.8


@dataclass(frozen=True, slots=True)
class _Thread:
    """A question as it was understood, and the words for what it is about."""

    query: Query
    subject: list[str]
    is_named: bool
    # The last whole question, which a fragment asks again.
    asked: str


def in_chat(base: KnowledgeBase, reach: Reach, query: Query, history: Sequence[Turn]) -> Query:
    """The query as it is meant after these turns."""
    if not history or (own := _Question(base, reach, query)).kind == "alone":
        return query
    thread = _thread_of(base, reach, history)
    return own.after(thread).query if thread else query


def chat_subject(base: KnowledgeBase, reach: Reach, history: Sequence[Turn]) -> str:
    thread = _thread_of(base, reach, history)
    return " ".join(thread.subject) if thread else ""


def _thread_of(base: KnowledgeBase, reach: Reach, history: Sequence[Turn]) -> _Thread | None:
    """The latest question, refused or not, read after those that it follows up."""
    questions: list[_Question] = []
    for turn in reversed(history[-_TURNS_BACK:]):
        if turn.role == "user":
            said = split_command(split_sources(turn.content[:_READ_CHARS])[0])[1]
            text, pleasantry = without_pleasantries(base, said)
            if tokens(text) and not pleasantry:
                questions.append(_Question(base, reach, read_query(base, text, reach)))
                if questions[-1].kind == "alone" or len(questions) == _QUESTIONS_BACK:
                    break
    thread = questions.pop().opening() if questions else None
    while thread and questions:
        thread = questions.pop().after(thread)
    return thread


class _Question:
    def __init__(self, base: KnowledgeBase, reach: Reach, query: Query) -> None:
        services = base.database.read(load_map, reach.scope).services
        naming = naming_words(query, resolve(base, query, reach), services) if services else []
        self._query, self._names = query, naming or names_in(query.text)
        self._words = [token for token in dict.fromkeys(tokens(query.text)) if token_terms(token)]
        asking = asking_terms()
        # The words for what it is about, as against those that ask for a port, an owner or a time.
        self.subject = self._names or [
            word for word in self._words if not asking.issuperset(token_terms(word))
        ]
        [scores] = classify(base, "in_chat", [masked(query.text, self._names)])
        is_alone = scores.pop("alone") >= _ALONE * sum(scores.values())
        kind = likeliest(scores)
        is_whole = kind != "follow_up" and len(self._words) > _FRAGMENT_WORDS
        self.kind = "alone" if is_alone or is_whole or (kind == "more" and self._names) else kind
        # A number is always the number of something.
        if (
            self.kind == "alone"
            and not self.subject
            and likeliest(classify(base, "asks", [query.text])[0]) == "number"
        ):
            self.kind = "follow_up"

    def opening(self) -> _Thread:
        subject = (self.subject or self._words)[-_SUBJECT_WORDS:]
        return _Thread(self._query, subject, bool(self._names), self._query.text)

    def after(self, thread: _Thread) -> _Thread:
        own = self._query
        if self.kind == "alone":
            return self.opening()
        if self.kind in ("instead", "narrower") and self.subject:
            thread = self._asked_again(thread)
        elif self.kind == "follow_up" or (self.kind != "more" and own.terms):
            taken = [word for word in thread.subject if not set(own.terms).issuperset(token_terms(word))]
            query = query_of(f"{own.text.rstrip('?!. ')} ({' '.join(taken)})?" if taken else own.text)
            borrowed = tuple(term for term in query.terms if term not in own.terms)
            required = () if self.kind == "follow_up" else own.terms
            query = replace(query, borrowed=borrowed, required=required)
            thread = replace(thread, query=query, asked=query.text)
        subject = (token_terms(word)[0] for word in thread.subject if thread.is_named)
        names = tuple(dict.fromkeys([*own.names, *subject]))
        return replace(thread, query=replace(thread.query, names=names, is_follow_up=True))

    def _asked_again(self, thread: _Thread) -> _Thread:
        asked, subject, is_named = thread.asked, thread.subject, thread.is_named
        text = f"{asked.rstrip('?!. ')}? {self._query.text}"
        if self.kind == "instead":
            if is_named or len(subject) <= 2:
                asked = text = masked(asked, subject if is_named else subject[-1:], " ".join(self.subject))
            subject, is_named = self.subject, bool(self._names)
        required = tuple(terms(" ".join(self.subject)))
        return _Thread(replace(query_of(text), required=required), subject, is_named, asked)
