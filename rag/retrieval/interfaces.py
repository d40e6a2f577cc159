"""A question about a service's interfaces. Code never says "interface", so its routes are looked for."""

import re
from collections import Counter

import sqlalchemy as sa

from istok.rag import uris
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.retrieval.ranking import Ranking
from istok.rag.routes import routes_in
from istok.rag.store.keywords import best_matches
from istok.rag.store.rows import Condition, load_hits, uri_filter
from istok.rag.text.terms import terms, token_terms
from istok.rag.values import Hit

_ASKS_FOR_INTERFACES = re.compile(
    r"\b(?:интерфейс|эндпо[ий]нт|ручк|маршрут|роут|метод|апи\b|interface|endpoint|route|method|apis?\b|rpcs?\b)",
    re.IGNORECASE,
)
# Words that such a question, or a folder's name, holds whatever its subject is.
_GENERIC = frozenset(
    terms(
        """
        api apis rest http grpc rpc service services server backend app src interface endpoint route method
        call use expose provide offer available exist public module repository repo project
        апи интерфейсы интерфейсов эндпоинты эндпоинтов эндпойнты ручки ручек маршруты роуты методы методов
        сервис сервиса модуль модуле проект репозиторий репозитории вызвать вызывать вызова использовать
        пользоваться предоставляет доступны существуют публичные список примеры
        """
    )
)
_DECLARING_TERMS = dict.fromkeys(
    terms("router route app get post put patch delete mapping handle handlefunc handler rpc path paths"), 1.0
)
_RPC = re.compile(r"^\s*rpc \w+\s*\(", re.MULTILINE)
_TEST_FILE = re.compile(r"(?:^|/)(?:tests?/|test_)|[._](?:test|spec)\.")
_LAST_ARGUMENT = re.compile(r"[,.(] ?(\w+)\)+[;,]?\s*$")
_MOST_EXAMINED = 400


def interface_chunks(connection: sa.Connection, ranking: Ranking, scope: Condition | None) -> list[Hit]:
    """The chunks that declare routes in the place that the question names, in reading order."""
    if not _ASKS_FOR_INTERFACES.search(ranking.query.text):
        return []
    subject = [term for term in ranking.query.terms if term not in _GENERIC]
    conditions = [] if scope is None else [scope]
    if subject:
        folder = _named_place(ranking, subject)
        if folder is None:
            return []
        conditions.append(uri_filter([folder]))
    within = sa.and_(*conditions) if conditions else None
    examined = load_hits(connection, best_matches(connection, _DECLARING_TERMS, within, _MOST_EXAMINED))
    declaring = [
        hit
        for hit in examined.values()
        if not _TEST_FILE.search(hit.document.path)
        and (routes_in(hit.chunk.text) or _RPC.search(hit.chunk.text))
    ]
    declaring.sort(key=lambda hit: (hit.chunk.kind != "code", hit.document.uri, hit.position))
    return declaring + _handlers(connection, declaring[:MAX_CONTEXT_CHUNKS], within)


def _handlers(connection: sa.Connection, declaring: list[Hit], within: Condition | None) -> list[Hit]:
    """The functions that a routing table names, as in `r.Post("/orders", createOrder)`."""
    lines = (
        hit.chunk.text[route.start :].partition("\n")[0]
        for hit in declaring
        for route in routes_in(hit.chunk.text)
    )
    names = {name[1] for line in lines if (name := _LAST_ARGUMENT.search(line))}
    wanted = {term: 1.0 for name in names for term in token_terms(name)[:1]}
    found = load_hits(connection, best_matches(connection, wanted, within, _MOST_EXAMINED))
    return [
        hit for hit in found.values() if names.intersection(re.findall(r"(\w+)(?:,|$)", hit.chunk.heading))
    ]


def _named_place(ranking: Ranking, subject: list[str]) -> str | None:
    """The uri of the folder or file whose path holds most of the subject; of several, the likeliest.

    None also when most of the subject is no name of a place: the question is then about one thing in it.
    """
    like = ranking.candidates.like
    votes: Counter[tuple[int, str]] = Counter()
    for each in ranking.best_first:
        document = each.candidate.hit.document
        segments = document.uri.split("/")
        first = len(segments) - f"{document.repository}/{document.path}".count("/") - 1
        named: set[str] = set()
        for at in range(first, len(segments)):
            own = set(terms(re.sub(r"[-_]|\.\w+$", " ", uris.decode(segments[at])))) - _GENERIC
            matched = {term for term in subject if own & like[term].keys()}
            if own and len(matched) >= len(own) and not matched <= named:
                named |= matched
                votes[len(named), "/".join(segments[: at + 1])] += 1
    matches, place = max(votes, key=lambda each: (each[0], votes[each]), default=(0, ""))
    return place if 2 * matches >= len(subject) else None
