"""A model's chunks: the one bound on them, and what each good chunk brings along to be understood."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, takewhile

from istok.rag.limits import MAX_CONTEXT_CHUNKS, WHOLE_NOTE_CHUNKS
from istok.rag.retrieval.labels import labelled
from istok.rag.retrieval.lexical import Index, word_coverage
from istok.rag.retrieval.listings import Symbols
from istok.rag.retrieval.ranking import Ranking
from istok.rag.store.index.keywords import load_terms
from istok.rag.store.index.map_facts import facts_in
from istok.rag.store.rows import Condition, Connection, Reach, hits_near, load_hits, uri_filter
from istok.rag.text.terms import is_identifier, tokens
from istok.rag.values import Hit

# How many of the best chunks bring others along, and how many places lower each further one stands.
_BRINGING = 3
_FIRST_BROUGHT, _STEP = 6, 2
_MOST_BROUGHT = 8
# A dated passage matches when it has this much of what the best one has of the question.
MATCHING_SHARE = 0.45
# So many dated matches are a series, which may be longer than the list of candidates.
_SERIES, _LONGEST_SERIES = 20, 2000
_NUMBERED_TITLE = re.compile(r"(?:(?:шаг|этап|step|stage) *)?\d+\b", re.IGNORECASE)
_LIST_ITEM = re.compile(r"^\s*(?:\d+[.)]|[-*+•]|(?:шаг|step) \d+\W?) ", re.IGNORECASE | re.MULTILINE)


def bounded(
    hits: Iterable[Hit],
    limit: int = MAX_CONTEXT_CHUNKS,
    *,
    note_chunks: int = WHOLE_NOTE_CHUNKS,
    shown: Iterable[Hit] = (),
) -> tuple[Hit, ...]:
    """The first distinct hits, up to the limit, and never the whole of a document longer than a note.

    `note_chunks` is ISTOK_SHORT_NOTE_CHUNKS. `shown` are the hits of the answer's earlier requests: they
    count towards the whole of their documents, and may be chosen again.
    """
    seen = {hit.chunk_id: hit for hit in shown}
    taken = Counter(hit.document.uri for hit in seen.values())
    chosen: dict[str, Hit] = {}
    for hit in hits:
        if len(chosen) == min(limit, MAX_CONTEXT_CHUNKS):
            break
        if hit.chunk_id not in seen:
            if note_chunks < hit.document_chunks <= taken[hit.document.uri] + 1:
                continue
            seen[hit.chunk_id] = hit
            taken[hit.document.uri] += 1
        chosen.setdefault(hit.chunk_id, hit)
    return tuple(chosen.values())


def with_companions(connection: Connection, ranking: Ranking, scope: Condition | None) -> list[Hit]:
    """The ranked chunks, and among them those that the question and the best ones bring along."""
    symbols, ranked = Symbols(connection, scope), ranking.best_first[: 2 * MAX_CONTEXT_CHUNKS]
    places = [(float(at), each.hit) for at, each in enumerate(ranked, 1)]
    wants_steps = ranking.asks["procedure"] + ranking.asks["overview"] >= 0.5

    def loaded(ids: list[int]) -> list[Hit]:
        hits = load_hits(connection, ids := list(dict.fromkeys(ids))[:_MOST_BROUGHT], scope)
        return [hits[each] for each in ids if each in hits]

    places += [(_FIRST_BROUGHT + _STEP * n, hit) for n, hit in enumerate(loaded(_named(symbols, ranking)))]
    for at, each in enumerate(ranked[:_BRINGING]):
        hit, step = each.hit, float(_STEP * (at + 1))
        if hit.chunk.kind == "code":
            brought = [
                *_head_of_definition(connection, hit),
                *loaded(list(_linked(connection, symbols, hit))),
            ]
            brought += [
                other for other in hits_near(connection, hit, -1, 1) if other.position != hit.position
            ]
        elif hit.chunk.kind == "chat":
            brought = hits_near(connection, hit, 1, 1)
        else:
            brought = _rest_of_section(connection, hit)[: None if wants_steps else 2]
            step /= 4 if wants_steps else 1
        places += [(_FIRST_BROUGHT + _STEP * at + step * n, other) for n, other in enumerate(brought)]
    return [hit for _, hit in sorted(places, key=lambda pair: pair[0])]


def newest_match(connection: Connection, ranking: Ranking, reach: Reach) -> list[Hit]:
    """The newest of the dated passages that match the question, which may well say it in other words."""
    query, keywords, best = ranking.query, ranking.candidates.keywords, ranking.best_first[0].candidate
    least = MATCHING_SHARE * max(word_coverage(query.terms, best.matched), 0.5)
    names, folder = best.matched.keys() & set(query.names), best.hit.document.uri.rpartition("/")[0]

    def dated(found: list[tuple[Hit, frozenset[str]]]) -> list[Hit]:
        matching = [
            hit
            for hit, held in found
            if hit.chunk.kind != "code" and names <= (matched := keywords.matched(held)).keys()
            if word_coverage(query.terms, matched) >= least
            or (names and hit.document.uri.rpartition("/")[0] == folder and hit.document != best.hit.document)
        ]
        return [hit for hit in labelled(connection, ranking.candidates.system, matching) if hit.date]

    hits = dated([(each.candidate.hit, each.candidate.terms.all) for each in ranking.best_first])
    if len(hits) >= _SERIES:
        ids = keywords.matches(Index(connection, reach), _LONGEST_SERIES, uri_filter([folder]))
        series = load_hits(connection, ids, reach.scope)
        hits += dated([(series[each], held.all) for each, held in load_terms(connection, series).items()])
    return [max(hits, key=lambda hit: hit.date)] if hits else []


def is_in_section(hit: Hit, other: Hit) -> bool:
    if not hit.chunk.heading:
        goes_on = other.chunk.kind == "table" or _LIST_ITEM.search(other.chunk.text) is not None
        return goes_on or abs(other.position - hit.position) <= 1
    parent, _, title = hit.chunk.heading.rpartition(" > ")
    # "Step 3" is a section of its own, but the procedure is the section above it.
    section, heading = parent if _NUMBERED_TITLE.match(title) else hit.chunk.heading, other.chunk.heading
    if not section:
        return _NUMBERED_TITLE.match(heading) is not None
    return heading == section or heading.startswith((f"{section} > ", f"{section}."))


def _rest_of_section(connection: Connection, hit: Hit) -> list[Hit]:
    """The other chunks of the hit's section, those after it first."""
    others, belongs = (
        hits_near(connection, hit, -MAX_CONTEXT_CHUNKS, MAX_CONTEXT_CHUNKS),
        partial(is_in_section, hit),
    )
    after = takewhile(belongs, (other for other in others if other.position > hit.position))
    before = takewhile(belongs, (other for other in reversed(others) if other.position < hit.position))
    return [*after, *before]


def _head_of_definition(connection: Connection, hit: Hit) -> list[Hit]:
    """The first chunk of a function or class that is too long for one, if the hit is a later one."""
    symbol = hit.chunk.heading.partition(", ")[0]
    before = hits_near(connection, hit, -MAX_CONTEXT_CHUNKS, -1) if symbol else []
    return list(takewhile(lambda other: symbol in other.chunk.heading.split(", "), reversed(before)))[-1:]


def _linked(connection: Connection, symbols: Symbols, hit: Hit) -> Iterator[int]:
    """The types and handlers of the chunk's endpoints, and the definitions of what it calls."""
    stored = facts_in(connection, [int(hit.chunk_id)], ("endpoint", "call"))
    types = (name for each in stored for name in (*each.fact.takes, *each.fact.returns))
    called = (each.fact.name if each.fact.kind == "call" else each.fact.value for each in stored)
    for each in symbols.definitions(chain(types, called), near=stored[0]) if stored else ():
        if each.chunk_id != int(hit.chunk_id):
            yield each.chunk_id


def _named(symbols: Symbols, ranking: Ranking) -> list[int]:
    """What calls the symbols that the question names."""
    names = [token.rpartition(".")[2] for token in tokens(ranking.query.text) if is_identifier(token)]
    return [each.chunk_id for each in symbols.calls(names)] if names else []
