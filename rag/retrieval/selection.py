"""A model's chunks, chosen as a set: each good chunk brings along what it cannot be understood without."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import sqlalchemy as sa

from istok.rag.retrieval.neighbours import around, head_of_definition, next_chunk, rest_of_section
from istok.rag.retrieval.ranking import Ranking
from istok.rag.retrieval.symbols import Symbols
from istok.rag.retrieval.weights import Features, weigh
from istok.rag.store.map_facts import facts_in
from istok.rag.store.rows import Condition, load_hits
from istok.rag.systems.facts import FactKind
from istok.rag.text.terms import is_identifier, tokens
from istok.rag.values import Hit

# How many of the best chunks bring others along, and how many each may bring in one way.
_BRINGING = 8
_MOST_BROUGHT = 8
_MOST_RANKED = 150
# The kind of fact that answers each kind of question.
_DECLARES: dict[str, FactKind] = {
    "endpoints": "endpoint",
    "contract": "endpoint",
    "variables": "setting",
    "tables": "table",
    "callers": "link",
}


def in_order_of_worth(
    connection: sa.Connection, ranking: Ranking, scope: Condition | None, asks: Mapping[str, float]
) -> list[Hit]:
    """Each hit's score is the log-odds that an answer needs it."""
    scored = [
        replace(hit, score=round(weigh(ranking.profile, "context", features), 3))
        for hit, features in context_options(connection, ranking, scope, asks)
    ]
    distinct: dict[str, Hit] = {}
    for hit in sorted(scored, key=lambda hit: -hit.score):
        distinct.setdefault(hit.chunk.text, hit)
    return list(distinct.values())


def context_options(
    connection: sa.Connection, ranking: Ranking, scope: Condition | None, asks: Mapping[str, float]
) -> list[tuple[Hit, Features]]:
    """The ranked chunks and those that the best of them bring along, each with its ties as features."""
    ranked = {each.candidate.hit.chunk_id: each for each in ranking.best_first[:_MOST_RANKED]}
    places = {chunk_id: at for at, chunk_id in enumerate(ranked)}
    hits = {chunk_id: each.hit for chunk_id, each in ranked.items()}
    ties: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for tie, hit, strength in _ties(connection, ranking, scope, asks):
        hits.setdefault(hit.chunk_id, hit)
        ties[hit.chunk_id][tie] = max(strength, ties[hit.chunk_id].get(tie, 0.0))
    files: defaultdict[str, float] = defaultdict(float)
    for at, each in enumerate(ranking.best_first[:_MOST_RANKED], 1):
        files[each.candidate.hit.document.uri] += 1 / at

    declared: defaultdict[str, set[str]] = defaultdict(set)
    for stored in facts_in(connection, map(int, hits), set(_DECLARES.values())):
        declared[str(stored.chunk_id)].add(stored.fact.kind)
    scores = [each.score for each in ranked.values()] or [0.0]

    def features(hit: Hit) -> Features:
        own, kind = ranked.get(hit.chunk_id), hit.chunk.kind
        is_readme = hit.document.stem.lower() == "readme"
        naming = ranking.candidates.naming(ranking.candidates.system.service_of(hit))
        return {
            **ties[hit.chunk_id],
            "score": own.score if own else scores[-1],
            "place": math.log(1 + places.get(hit.chunk_id, _MOST_RANKED)),
            "code": kind == "code",
            "file_of_code" if kind == "code" else "file": math.log(1 + 4 * files[hit.document.uri]),
            "file_size": math.log(hit.document_chunks) * (kind == "code"),
            "named_service": naming,
            "declares": sum(
                asks[label] for label, fact in _DECLARES.items() if fact in declared[hit.chunk_id]
            ),
            "readme_for_overview": is_readme * (asks["overview"] + asks["procedure"]),
            "code_for_overview": (kind == "code") * (asks["overview"] + asks["procedure"]),
            "record_for_person": (kind in ("table", "chat")) * asks["person"],
        }

    return [(hit, features(hit)) for hit in hits.values()]


def _ties(
    connection: sa.Connection, ranking: Ranking, scope: Condition | None, asks: Mapping[str, float]
) -> Iterator[tuple[str, Hit, float]]:
    """What is tied to the best chunks and to the question, in which way, and how strongly."""
    symbols = Symbols(connection, scope)
    breadth = asks.get("procedure", 0.0) + asks.get("overview", 0.0)
    by_id = [(tie, ids, 1.0) for tie, ids in _named(symbols, ranking)]
    for at, each in enumerate(ranking.best_first[:_BRINGING], 1):
        hit, strength = each.candidate.hit, at**-0.5
        for tie, others in _neighbours(connection, hit, wants_steps=breadth >= 0.5):
            yield from ((tie, other, strength) for other in others)
        by_id += [(tie, ids, strength) for tie, ids in _linked(connection, symbols, hit)]
    hits = load_hits(connection, {each for _, ids, _ in by_id for each in ids[:_MOST_BROUGHT]}, scope)
    for tie, ids, strength in by_id:
        yield from ((tie, hits[each], strength) for each in ids[:_MOST_BROUGHT] if each in hits)


def _neighbours(connection: sa.Connection, hit: Hit, *, wants_steps: bool) -> Iterator[tuple[str, list[Hit]]]:
    if hit.chunk.kind == "chat":
        yield "replies", next_chunk(connection, hit)
    elif hit.chunk.kind == "code":
        yield "definition_head", head_of_definition(connection, hit)
        yield "next_door", around(connection, hit, 1)
        yield "same_file", around(connection, hit, _MOST_BROUGHT)
    elif wants_steps:
        yield "steps", rest_of_section(connection, hit)
    else:
        yield "section", rest_of_section(connection, hit)[:2]


def _linked(connection: sa.Connection, symbols: Symbols, hit: Hit) -> Iterator[tuple[str, list[int]]]:
    """An endpoint's handler and types, and the definitions of what the chunk calls."""
    facts = (
        facts_in(connection, [int(hit.chunk_id)], ("endpoint", "call")) if hit.chunk.kind == "code" else []
    )
    for tie, names in (
        ("handler", [each.fact.value for each in facts if each.fact.kind == "endpoint"]),
        ("type", [name for each in facts for name in (*each.fact.takes, *each.fact.returns)]),
        ("callee", [each.fact.name for each in facts if each.fact.kind == "call"]),
    ):
        if names:
            defined = symbols.definitions(names, near=facts[0])
            yield (
                tie,
                [
                    each
                    for each in dict.fromkeys(each.chunk_id for each in defined)
                    if each != int(hit.chunk_id)
                ],
            )


def _named(symbols: Symbols, ranking: Ranking) -> Iterator[tuple[str, list[int]]]:
    """What declares the services that the question names, and what calls its symbols."""
    for service, _ in ranking.candidates.services:
        deployed = [each.chunk_id for each in service.declarations if each.fact.service]
        yield "declaration", list(dict.fromkeys(deployed))[:2]
    if names := [token.rpartition(".")[2] for token in tokens(ranking.query.text) if is_identifier(token)]:
        yield "caller", list(dict.fromkeys(each.chunk_id for each in symbols.calls(names)))
