"""Retrieval for the `search` and `rag` modes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from istok.config.errors import UsageError
from istok.config.notices import Code
from istok.rag.base import KnowledgeBase
from istok.rag.limits import DEFAULT_TOP_K, MAX_CONTEXT_CHUNKS, MAX_TOP_K
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.gate import is_plausible, names_unknown_code, support_features
from istok.rag.retrieval.intents import classify
from istok.rag.retrieval.labels import labelled
from istok.rag.retrieval.listings import LISTS, listing_of
from istok.rag.retrieval.mentions import masked, naming_words
from istok.rag.retrieval.query import Query, checked_question, names_in
from istok.rag.retrieval.ranking import Ranking, rank
from istok.rag.retrieval.selection import in_order_of_worth
from istok.rag.retrieval.typed import read_query
from istok.rag.store.chunk_ids import Reach
from istok.rag.store.rows import Condition, is_empty, load_hits
from istok.rag.store.scopes import scope_condition
from istok.rag.values import Entry, Evidence, Hit, Scope, Turn

EVERYWHERE = Scope()
EMPTY_BASE = Code.EMPTY_BASE()

# An answer is worth a longer wait than a search is.
READ_FOR_AN_ANSWER = 6
_READ_FOR_A_SEARCH = 4
_LEADS = 6
_NEAR_MISSES = 3
# What `search` would show first is never left out.
_FROM_SEARCH = 3
# A list from the map is the answer from the first of these, and part of a model's context from the second.
_SURELY_A_LIST, _MAYBE_A_LIST = 0.4, 0.2
# How many of a model's chunks a list may take in each case.
_SURE_LIST_CHUNKS, _MAYBE_LIST_CHUNKS = 16, 6


def find_passages(
    base: KnowledgeBase,
    query: str | Query,
    *,
    top_k: int = DEFAULT_TOP_K,
    scope: Scope = EVERYWHERE,
    history: Sequence[Turn] = (),
) -> Evidence:
    """The best passages, or none if nothing in scope is about the query."""
    text = checked_question(query) if isinstance(query, str) else query.text
    if not 1 <= top_k <= MAX_TOP_K:
        raise UsageError(f"top_k must be from 1 to {MAX_TOP_K}, not {top_k}.")
    with base.database.reading() as connection:
        if is_empty(connection):
            return Evidence(query=text, warnings=(EMPTY_BASE,))
        condition = scope_condition(connection, scope)
    reach = Reach(condition)
    query = _read(base, query, reach, history)
    ranking = rank(base, query, reach, top_k, min(top_k - 1, _READ_FOR_A_SEARCH))
    hits = [each.hit for each in ranking.top(top_k)] if is_plausible(ranking) else []
    return Evidence(tuple(hits), ranking.query.text, warnings=ranking.warnings, retyped=query.text)


def gather_evidence(
    base: KnowledgeBase, question: str | Query, *, scope: Scope = EVERYWHERE, history: Sequence[Turn] = ()
) -> Evidence:
    """What an answer may rest on: up to twenty chunks, chosen as a set."""
    text = checked_question(question) if isinstance(question, str) else question.text
    with base.database.reading() as connection:
        if is_empty(connection):
            return Evidence(query=text, warnings=(EMPTY_BASE,))
        condition = scope_condition(connection, scope)
    reach = Reach(condition)
    query = _read(base, question, reach, history)
    ranking = rank(base, query, reach, MAX_CONTEXT_CHUNKS, READ_FOR_AN_ANSWER)
    return replace(_evidence_of(base, condition, ranking), retyped=query.text)


def _read(base: KnowledgeBase, question: str | Query, reach: Reach, history: Sequence[Turn]) -> Query:
    from istok.rag.understanding.follow_ups import in_chat

    query = read_query(base, checked_question(question), reach) if isinstance(question, str) else question
    return in_chat(base, reach, query, history)


def _evidence_of(base: KnowledgeBase, scope: Condition | None, ranking: Ranking) -> Evidence:
    asks = what_is_asked(base, ranking)
    label = max(LISTS, key=asks.__getitem__)
    is_list = asks[label] >= max(_SURELY_A_LIST, *asks.values())
    entries, listed = listed_hits(base, ranking, scope, label) if asks[label] >= _MAYBE_A_LIST else ([], [])
    if not (is_plausible(ranking) or (is_list and entries)):
        return Evidence(query=ranking.query.text, warnings=ranking.warnings)

    with base.database.reading() as connection:
        worthiest = in_order_of_worth(connection, ranking, scope, asks)
        ranked = {each.candidate.hit.chunk_id: each for each in ranking.best_first}
        best = [hit for hit in worthiest if hit.chunk_id in ranked][:_LEADS]
        # A test often says the question's words more plainly than the code does, and is still no answer.
        leads = [hit for hit in best if hit is best[0] or not ranked[hit.chunk_id].features["side_file"]]
        first = [
            *listed[: _SURE_LIST_CHUNKS if is_list else 0],
            *best,
            *(each.hit for each in ranking.top(_FROM_SEARCH)),
            *listed[:_MAYBE_LIST_CHUNKS],
        ]
        chosen = bounded([*first, *worthiest], note_chunks=base.settings.ISTOK_SHORT_NOTE_CHUNKS)
        hits = labelled(connection, ranking.candidates.system, chosen)
    held = {hit.chunk_id for hit in hits}
    listing = tuple(entry for entry in entries if is_list and entry.places[0].chunk_id in held)
    return Evidence(
        hits,
        ranking.candidates.text,
        confident=bool(listing) or not names_unknown_code(ranking),
        incomplete=is_list and len(listing) < len(entries),
        warnings=ranking.warnings,
        related=tuple(leads[:_NEAR_MISSES]),
        asks=asks,
        stand_ins=ranking.candidates.keywords.stand_ins,
        leads={
            hit.chunk_id: {
                **support_features(ranking, ranked[hit.chunk_id]),
                "behind_best": leads[0].score - hit.score,
            }
            for hit in leads
        },
        listing=listing,
    )


def what_is_asked(base: KnowledgeBase, ranking: Ranking) -> Mapping[str, float]:
    query, candidates = ranking.query, ranking.candidates
    names = [*naming_words(query, candidates.keywords, candidates.system.services), *names_in(query.text)]
    return classify(base, "asks", [masked(query.text, names)])[0]


def listed_hits(
    base: KnowledgeBase, ranking: Ranking, scope: Condition | None, label: str
) -> tuple[list[Entry], list[Hit]]:
    """A list from the map, and the chunks that it rests on: first each entry's own, then the rest."""
    with base.database.reading() as connection:
        entries = listing_of(connection, ranking, scope, label)
        places = [
            *(entry.places[0] for entry in entries),
            *(each for entry in entries for each in entry.places),
        ]
        ids = list(dict.fromkeys(int(place.chunk_id) for place in places))
        hits = load_hits(connection, ids, scope)
    return entries, [hits[each] for each in ids if each in hits]
