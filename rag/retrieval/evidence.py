"""Retrieval for the `search` and `rag` modes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from istok.config.errors import Code, UsageError
from istok.rag.base import KnowledgeBase
from istok.rag.limits import DEFAULT_TOP_K, MAX_CONTEXT_CHUNKS, MAX_TOP_K
from istok.rag.retrieval.commits import find_commits
from istok.rag.retrieval.context import bounded, newest_match, with_companions
from istok.rag.retrieval.gate import chunk_features, is_plausible, list_features
from istok.rag.retrieval.intents import asking_terms, likeliest
from istok.rag.retrieval.labels import labelled, outdated
from istok.rag.retrieval.lexical import Keywords
from istok.rag.retrieval.listings import LISTS, map_list
from istok.rag.retrieval.query import Query, checked_question, query_of
from istok.rag.retrieval.ranking import Features, Ranking, rank, weigh
from istok.rag.retrieval.typed import read_query
from istok.rag.store.access.scopes import scope_condition
from istok.rag.store.rows import Condition, Connection, Reach, is_empty, load_hits
from istok.rag.values import Entry, Evidence, Hit, Scope

EVERYWHERE = Scope()
EMPTY_BASE = Code.EMPTY_BASE()

_QUOTABLE, _NEAR_MISSES = 5, 3
# From this likelihood on, a list from the map or the commits join the context.
_MAYBE_ASKED = 0.2
# The classifier is poor at telling who calls whom, so in doubt both ways are listed. The arrows tell.
_OTHER_WAY, _SURE_OF_WAY = {"callers": "dependencies", "dependencies": "callers"}, 0.7
# How many of a model's chunks a list may take in each case.
_SURE_LIST_CHUNKS, _MAYBE_LIST_CHUNKS = 16, 6


@dataclass(frozen=True, slots=True)
class Retrieved(Evidence):
    """Evidence for one question, with what it takes to quote from it."""

    searched: Query = field(default_factory=lambda: query_of(""))
    # How well each kind of question fits this one, from 0 to 1.
    asks: Mapping[str, float] = field(default_factory=dict)
    keywords: Keywords = field(default_factory=lambda: Keywords({}, {}, {}, {}))
    # The terms that say what the question is about, beside services and its chat's subject.
    subject: tuple[str, ...] = ()
    # The hits that may hold the answer by themselves, by chunk id, with what speaks for each.
    quotable: Mapping[str, Features] = field(default_factory=dict)
    # The chunk id of the newest dated passage that matches, and the uris of pages that say they are obsolete.
    newest: str = ""
    outdated: frozenset[str] = frozenset()


def find_passages(
    base: KnowledgeBase, query: str | Query, *, top_k: int = DEFAULT_TOP_K, scope: Scope = EVERYWHERE
) -> Evidence:
    """The best passages, or none if nothing in scope is about the query."""
    if not 1 <= top_k <= MAX_TOP_K:
        raise UsageError(f"top_k must be from 1 to {MAX_TOP_K}, not {top_k}.")
    if (found := _ranked(base, query, scope, top_k)) is None:
        return Evidence(warnings=(EMPTY_BASE,))
    ranking, _ = found
    hits = tuple(each.hit for each in ranking.top(top_k)) if is_plausible(ranking) else ()
    if likeliest(ranking.asks) == "change":
        hits = (*_commits(base, ranking, scope)[: (top_k + 1) // 2], *hits)[:top_k]
    return Retrieved(hits, ranking.query.text, warnings=ranking.warnings, searched=ranking.query)


def gather_evidence(base: KnowledgeBase, question: str | Query, *, scope: Scope = EVERYWHERE) -> Evidence:
    """What an answer may rest on: up to twenty chunks, chosen as a set."""
    if (found := _ranked(base, question, scope, MAX_CONTEXT_CHUNKS)) is None:
        return Evidence(warnings=(EMPTY_BASE,))
    ranking, reach = found
    evidence = evidence_of(base, ranking, reach)
    if ranking.asks["change"] < _MAYBE_ASKED or not (commits := _commits(base, ranking, scope)):
        return evidence
    hits = bounded([*commits, *evidence.hits], note_chunks=base.settings.ISTOK_SHORT_NOTE_CHUNKS)
    held = {hit.chunk_id for hit in hits}
    listing = tuple(entry for entry in evidence.listing if entry.places[0].chunk_id in held)
    return replace(evidence, hits=hits, listing=listing)


def evidence_of(base: KnowledgeBase, ranking: Ranking, reach: Reach) -> Retrieved:
    candidates, query = ranking.candidates, ranking.query
    nothing = Retrieved(query=candidates.text, warnings=ranking.warnings, searched=query, asks=ranking.asks)
    with base.database.reading() as connection:
        entries, is_partial = offered_list(connection, ranking, reach.scope)
        listed = chunks_of(connection, entries, reach.scope)
        features = list_features(ranking, entries)
        is_list = features is not None and weigh("answer", features) > 0
        if not (ranking.best_first and (is_list or is_plausible(ranking))):
            return nothing
        best = ranking.best_first[:_QUOTABLE]
        newest = newest_match(connection, ranking, reach)
        first = [
            *listed[: _SURE_LIST_CHUNKS * is_list],
            best[0].hit,
            *newest,
            *(each.hit for each in (*best, *ranking.top(DEFAULT_TOP_K))),
            *listed[:_MAYBE_LIST_CHUNKS],
            *with_companions(connection, ranking, reach.scope),
        ]
        chosen = bounded(first, note_chunks=base.settings.ISTOK_SHORT_NOTE_CHUNKS)
        hits = labelled(connection, candidates.system, chosen)
    held = {hit.chunk_id for hit in hits}
    listing = tuple(entry for entry in entries if is_list and entry.places[0].chunk_id in held)
    return replace(
        nothing,
        hits=hits,
        incomplete=is_list and (is_partial or len(listing) < len(entries)),
        related=tuple(each.hit for each in best[:_NEAR_MISSES]),
        listing=listing,
        keywords=candidates.keywords,
        subject=candidates.subject(),
        quotable={each.candidate.hit.chunk_id: chunk_features(ranking, each) for each in best},
        newest=newest[0].chunk_id if newest else "",
        outdated=outdated(base, [each.candidate.hit for each in best]),
    )


def offered_list(
    connection: Connection, ranking: Ranking, scope: Condition | None
) -> tuple[list[Entry], bool]:
    """The map's list that the question may be asking for, and whether it may be partial."""
    label = max(LISTS, key=ranking.asks.__getitem__)
    if ranking.asks[label] < _MAYBE_ASKED:
        return [], False
    entries, is_partial = map_list(connection, ranking, scope, label)
    if label in _OTHER_WAY and ranking.asks[label] < _SURE_OF_WAY and entries and "→" in entries[0].name:
        entries += (
            each for each in map_list(connection, ranking, scope, _OTHER_WAY[label])[0] if each not in entries
        )
    return entries, is_partial


def reach_of(base: KnowledgeBase, scope: Scope) -> Reach | None:
    """None for an empty base, in which no source can be found."""
    with base.database.reading() as connection:
        return None if is_empty(connection) else Reach(scope_condition(connection, scope))


def _ranked(
    base: KnowledgeBase, question: str | Query, scope: Scope, wanted: int
) -> tuple[Ranking, Reach] | None:
    """None for an empty base."""
    question = checked_question(question) if isinstance(question, str) else question
    if (reach := reach_of(base, scope)) is None:
        return None
    query = read_query(base, question, reach) if isinstance(question, str) else question
    return rank(base, query, reach, wanted), reach


def _commits(base: KnowledgeBase, ranking: Ranking, scope: Scope) -> list[Hit]:
    files = [each.hit for each in ranking.top(DEFAULT_TOP_K)] if is_plausible(ranking) else []
    keywords = ranking.candidates.keywords
    weights = {term: weight for term, weight in keywords.weight.items() if term not in asking_terms("change")}
    return find_commits(base, ranking.candidates.text, weights, files, scope)


def chunks_of(connection: Connection, entries: Sequence[Entry], scope: Condition | None) -> list[Hit]:
    """The chunks that a list from the map rests on: first each entry's own, then the rest."""
    places = [*(entry.places[0] for entry in entries), *(each for entry in entries for each in entry.places)]
    ids = list(dict.fromkeys(int(place.chunk_id) for place in places))
    hits = load_hits(connection, ids, scope)
    return [hits[each] for each in ids if each in hits]
