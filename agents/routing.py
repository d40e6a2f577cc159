"""What a message asks for, told from its likeness to the examples in routes.toml. In doubt it is a question.

A pleasantry is compared as a whole, clause by clause. A search or an analysis is known by its opening words,
since the rest is its subject. Without a local embedder only the examples' own wordings are recognised.
"""

import difflib
import re
import threading
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Literal, cast, get_args

import numpy as np

from istok.rag.base import KnowledgeBase
from istok.rag.encoders.examples import example_vectors
from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import Vectors
from istok.rag.text.terms import STOP_WORDS, folded, is_identifier, stem
from istok.rag.values import Mode, Pleasantry

Route = Literal["question", "search", "analysis", "greeting", "thanks", "help"]
PLEASANTRIES: tuple[Pleasantry, ...] = get_args(Pleasantry)

# The least cosine with an example: for a text made of the route's own words, of some of them, and of none.
_ALL_FAMILIAR, _PARTLY_FAMILIAR, _UNFAMILIAR = 0.5, 0.68, 0.85
# By how much a text with a strange word must be nearer to the route than to any other example.
_MARGIN = 0.15
_MOST_STRANGE_WORDS = 2
_LONGEST_PLEASANTRY = 20
_LONGEST_OPENING = 7

# A word, or a sign such as an emoji.
_WORD = re.compile(r"[/@]?\w+(?:['’./;-]\w+)*|[^\w\s!-/:-@\[-`{-~«»“”—–…\ufe0f\U0001f3fb-\U0001f3ff]")
_CLAUSE = re.compile(r".+?(?:[,.!?:;)…]+(?=\s|$)|[,!?]|\s[—–-]\s|$)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class _Examples:
    # Whole messages and the openings of requests, each with its route.
    messages: dict[str, Route]
    openings: dict[str, Route]
    words: dict[Route, frozenset[str]]
    first_words: dict[Route, frozenset[str]]
    addressees: frozenset[str]
    fillers: frozenset[str]

    @property
    def question_words(self) -> frozenset[str]:
        """Those that open questions and no request: "how", «почему»."""
        return self.first_words["question"] - self.first_words["search"] - self.first_words["analysis"]


@cache
def _examples() -> _Examples:
    data = tomllib.loads(files("istok.agents").joinpath("routes.toml").read_text(encoding="utf-8"))
    subjects = data.pop("subjects")
    addressees, fillers = (frozenset(_words(" ".join(data.pop(name)))) for name in ("addressees", "fillers"))
    messages: dict[str, Route] = {}
    openings: dict[str, Route] = {}
    words: dict[Route, frozenset[str]] = {}
    # Questions come last in the file, so a wording that two routes share is a question.
    routes = cast(dict[Route, list[str]], data)
    for route, templates in routes.items():
        for n, template in enumerate(templates):
            if route == "question" or route in PLEASANTRIES:
                messages[" ".join(_words(template.format(subjects[n % len(subjects)])))] = route
            opening = [word for word in _words(template.partition("{}")[0]) if word not in fillers]
            if "{}" in template and opening:
                openings[" ".join(opening)] = route
        words[route] = frozenset(_words(" ".join(templates)))
    words["greeting"] = words["thanks"] = words["greeting"] | words["thanks"]
    first = {
        each: frozenset(text.split()[0] for text in openings if openings[text] == each) for each in routes
    }
    return _Examples(messages, openings, words, first, addressees, fillers)


def _words(text: str) -> list[str]:
    return _WORD.findall(folded(text).lower().replace("’", "'"))


def _unstretched(word: str) -> str:
    return re.sub(r"([^\W\d])\1{2,}", r"\1", word.removesuffix("-ка"))


@lru_cache(maxsize=10_000)
def _respelled(word: str) -> str:
    """A slip inside a word is mended. Another ending makes another word: «справки», "helper"."""
    word = _unstretched(word)
    known = frozenset().union(*_examples().words.values())
    if len(word) < 5 or word in known:
        return word
    alike = [each for each in known if len(each) > 4 and (each[0], each[-1]) == (word[0], word[-1])]
    return next(iter(difflib.get_close_matches(word, alike, 1, 0.82)), word)


def asks_for_analysis(word: str) -> bool:
    """Whether the word belongs to the request for an analysis and not to its subject: «папку», "service"."""
    return stem(word.lower()) in map(stem, _examples().words["analysis"])


class Router:
    def __init__(self, base: KnowledgeBase) -> None:
        self._base = base
        self._examples = _examples()

    def pleasantry(self, message: str) -> Pleasantry | None:
        """Which one the message is, if it holds nothing else."""
        if len(_words(message)) > _LONGEST_PLEASANTRY:
            return None
        if (whole := self._examples.messages.get(" ".join(_words(message)))) in PLEASANTRIES:
            return whole
        kinds = set()
        for clause in self._clauses(message):
            if (kind := self._clause(clause)) is None:
                # «Спасибо, дружище» is one thought, and its second half is nothing by itself.
                return self._clause(message, least=_UNFAMILIAR)
            kinds.add(kind)
        return next((kind for kind in reversed(PLEASANTRIES) if kind in kinds), None)

    def without_pleasantries(self, message: str) -> str:
        """The message without the greeting before it and the thanks after it."""
        clauses = self._clauses(message)
        for _ in range(2):
            if len(clauses) > 1 and self._clause(clauses[0]) in ("greeting", "thanks"):
                message = message.partition(clauses.pop(0))[2]
        if len(clauses) > 1 and self._clause(clauses[-1]) == "thanks":
            message = message.rpartition(clauses[-1])[0]
        return message.strip()

    def _clauses(self, message: str) -> list[str]:
        clauses = [each for each in _CLAUSE.findall(message) if set(_words(each)) - self._examples.addressees]
        # People leave out the comma after a greeting.
        opening = clauses[0].split(maxsplit=1) if clauses else []
        if len(opening) == 2 and self._examples.messages.get(" ".join(_words(opening[0]))) == "greeting":
            following = _words(opening[1])[:1]
            if any(words.intersection(following) for words in self._examples.first_words.values()):
                return [*opening, *clauses[1:]]
        return clauses

    def _clause(self, clause: str, least: float = 0) -> Pleasantry | None:
        examples = self._examples
        words = [_respelled(word) for word in _words(clause)]
        # Beside a strange word, a slip is likelier to be a real word too: «сбросить пароль», not «спросить».
        if not any(examples.words[kind].issuperset(words) for kind in PLEASANTRIES):
            words = [_unstretched(word) for word in _words(clause)]
        if known := examples.messages.get(text := " ".join(words)):
            return None if known == "question" else cast(Pleasantry, known)
        strange = {kind: set(words) - examples.words[kind] for kind in PLEASANTRIES}
        possible = [
            kind for kind in PLEASANTRIES if not self._has_subject(clause, words, strange[kind], kind)
        ]
        if not possible:
            return None
        [cosines] = self._cosines([text], examples.messages)
        kind = max(PLEASANTRIES, key=lambda kind: cosines[kind])
        if kind == "thanks" and "?" in clause:
            return None
        if kind not in possible or (strange[kind] and cosines[kind] < least):
            return None
        # One word by itself is as likely to be a keyword.
        if len(words) == 1 and (kind == "help" or cosines[kind] < _UNFAMILIAR):
            return None
        return kind if _is_near(words, strange[kind], cosines[kind], cosines["question"]) else None

    def _has_subject(self, clause: str, words: Sequence[str], strange: set[str], kind: Pleasantry) -> bool:
        """A name or slang that the embedder does not know hardly moves a vector, so its place must tell."""
        examples = self._examples
        if not strange:
            return False
        before_strange = (" ".join(words[:n]) for n in range(3, len(words)) if words[n] in strange)
        return (
            len(strange) > (_MOST_STRANGE_WORDS if len(strange) < len(set(words)) else 1)
            or any(map(is_identifier, _WORD.findall(clause)))
            or len({word.isascii() for word in words if word.isalpha()}) > 1
            or any(examples.openings.get(opening) == "question" for opening in before_strange)
            or (kind != "help" and bool(strange & examples.question_words or "?" in clause))
        )

    def request(self, message: str) -> tuple[Mode, str, str]:
        """The mode that a message asks for, the words that ask for it, and the rest: its subject."""
        examples, question = self._examples, message
        message = self.without_pleasantries(message)
        if (first := _CLAUSE.match(message)) and examples.addressees.issuperset(_words(first[0])):
            message = message[first.end() :].lstrip()
        telling = (
            span for span in _WORD.finditer(message) if folded(span[0]).lower() not in examples.fillers
        )
        spans = list(islice(telling, _LONGEST_OPENING + 1))
        words = [_respelled(" ".join(_words(span[0]))) for span in spans[:_LONGEST_OPENING]]
        if not words or words[0] in examples.question_words:
            return "rag", "", question
        openings = [" ".join(words[:n]) for n in range(1, len(words) + 1)]
        found: Mode | None = None
        length = 0
        for n, cosines in enumerate(self._cosines(openings, examples.openings), 1):
            route: Literal["search", "analysis"] = (
                "search" if cosines["search"] > cosines["analysis"] else "analysis"
            )
            known = examples.openings.get(openings[n - 1])
            strange = set(words[:n]) - examples.words[route]
            if known == "question":
                found = None
            # A search needs a subject, and one word before a question mark is the subject: "search timeout?"
            elif (route == "search" and n == len(spans)) or (n == 1 and message.endswith("?")):
                continue
            elif known or (route == found and n == length + 1 and words[n - 1] not in strange):
                found, length = route, n
            elif not found and not STOP_WORDS.issuperset(words[:n]):
                least = 0 if words[0] in examples.first_words[route] else _UNFAMILIAR
                if cosines[route] >= least and _is_near(
                    words[:n], strange, cosines[route], cosines["question"]
                ):
                    found, length = route, n
        if found is None:
            return "rag", "", question
        end = spans[length - 1].end()
        return found, message[:end], message[end:].lstrip(" \n:,.!—-").rstrip("?!. ")

    def _cosines(self, texts: Sequence[str], examples: dict[str, Route]) -> list[dict[Route, float]]:
        """For each text, its cosine with the nearest example of each route."""
        embedder = self._base.encoders.embedder
        if embedder and embedder.is_local:
            space = _space(embedder, self._base.settings.ISTOK_CACHE)
            table = space.centred(embedder.embed_queries(texts)) @ space.vectors_of(examples).T
        else:
            table = np.array([[text == example for example in examples] for text in texts], np.float32)
        routes = np.array(list(examples.values()))
        return [
            {each: float(row[routes == each].max(initial=0)) for each in get_args(Route)} for row in table
        ]


def _is_near(words: Sequence[str], strange: set[str], cosine: float, to_a_question: float) -> bool:
    if not strange:
        return cosine >= _ALL_FAMILIAR and cosine > to_a_question
    least = (
        _PARTLY_FAMILIAR
        if set(words) - strange - STOP_WORDS or len(words) > 2 * len(strange)
        else _UNFAMILIAR
    )
    return cosine >= least and cosine - to_a_question >= _MARGIN


class _Space:
    """The examples' vectors. All short texts lie close together, so they are measured from their centre."""

    def __init__(self, texts: Sequence[str], vectors: Vectors) -> None:
        self._centre = vectors[[text.count(" ") < 2 for text in texts]].mean(axis=0)
        self._rows = dict(zip(texts, self.centred(vectors), strict=True))

    def centred(self, vectors: Vectors) -> Vectors:
        moved = vectors - self._centre
        return cast(Vectors, moved / np.linalg.norm(moved, axis=1, keepdims=True))

    def vectors_of(self, texts: Iterable[str]) -> Vectors:
        return np.array([self._rows[text] for text in texts])


_spaces: dict[str, _Space] = {}
_embedding = threading.Lock()


def _space(embedder: Embedder, cache_folder: Path) -> _Space:
    """Embedding the examples takes a second or two, so their vectors are kept beside the models."""
    with _embedding:
        if embedder.name not in _spaces:
            texts = sorted({*_examples().messages, *_examples().openings})
            _spaces[embedder.name] = _Space(texts, example_vectors(embedder, texts, cache_folder))
        return _spaces[embedder.name]
