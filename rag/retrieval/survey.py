"""Retrieval for the `analysis` mode: a spread of chunks over the chosen documents and their sections."""

from collections.abc import Sequence
from itertools import chain

import sqlalchemy as sa

from istok.rag.base import KnowledgeBase
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.retrieval.context import bounded
from istok.rag.retrieval.evidence import EMPTY_BASE, EVERYWHERE, listed_hits, what_is_asked
from istok.rag.retrieval.gate import is_plausible
from istok.rag.retrieval.labels import labelled
from istok.rag.retrieval.listings import LISTS
from istok.rag.retrieval.ordering import evenly, interleaved
from istok.rag.retrieval.query import checked_question, query_of
from istok.rag.retrieval.ranking import rank
from istok.rag.retrieval.scope import scope_condition
from istok.rag.store.chunk_ids import Reach
from istok.rag.store.rows import Condition, is_empty, load_hits
from istok.rag.store.tables import IN_SEARCH, chunks, documents
from istok.rag.systems.system_map import load_map
from istok.rag.text.terms import terms, token_terms, tokens
from istok.rag.values import Coverage, Evidence, Hit, Scope

# Words that ask for a report without saying what it is about.
_REQUEST_TERMS = frozenset(
    terms(
        """
        summarise summarize summary overview report review analyse analyze analysis describe explain outline
        recap digest tldr give make write prepare provide create produce brief briefly short quick detailed
        general main key important points ideas topics things facts findings takeaways highlights everything
        all whole entire content contents document documents documentation docs file files folder source
        sources text texts notes material materials repository repo project knowledge base chosen selected
        say contain inside sum up cover
        сделай сделайте сделать дай дайте составь составьте подготовь подготовьте напиши напишите опиши
        опишите объясни перескажи пересказ обзор отчет анализ проанализируй проанализировать резюме
        резюмируй сводка сводку суммируй саммари обобщи подведи итог итоги выводы выжимка конспект краткий
        кратко вкратце коротко подробный подробно общий главное основное ключевые важное моменты тезисы идеи
        темы все всего всей всем всех весь содержание содержимое суть документ документов документация файл
        папка папок источник текст заметки материал репозиторий репозитория проект база знаний выбранные
        данный этим здесь речь написано говорится
        """
    )
)
# With chosen sources, the topic takes at most this many chunks; the rest show the sources as a whole.
_TOPIC_CHUNKS = 14
# A report takes in passages whose log-odds are this far below the best one's.
_TOPIC_REACH = 4.0


def survey_sources(base: KnowledgeBase, topic: str, *, scope: Scope = EVERYWHERE) -> Evidence:
    topic = checked_question(topic)
    with base.database.reading() as connection:
        if is_empty(connection):
            return Evidence(query=topic, warnings=(EMPTY_BASE,))
        condition = scope_condition(connection, scope)
        sizes = _document_sizes(connection, condition)
    own_terms = _REQUEST_TERMS.union(*(terms(source) for source in scope.sources))
    subject = " ".join(token for token in tokens(topic) if not own_terms.issuperset(token_terms(token)))

    on_topic: list[Hit] = []
    warnings: tuple[str, ...] = ()
    if subject:
        ranking = rank(
            base, query_of(subject), Reach(condition), MAX_CONTEXT_CHUNKS, least_read=MAX_CONTEXT_CHUNKS
        )
        warnings = ranking.warnings
        asks = what_is_asked(base, ranking)
        if asks[label := max(LISTS, key=asks.__getitem__)] >= 0.5:
            on_topic = listed_hits(base, ranking, condition, label)[1]
        if is_plausible(ranking):
            least = ranking.best_first[0].score - _TOPIC_REACH
            on_topic += _by_turns([each.hit for each in ranking.best_first if each.score >= least])
        if not on_topic:
            return Evidence(query=topic, warnings=warnings)
    spread: list[Hit] = []
    if scope.sources or not subject:
        with base.database.reading() as connection:
            spread = _spread(connection, sizes)

    hits = bounded(
        chain(on_topic[:_TOPIC_CHUNKS], spread, on_topic), note_chunks=base.settings.ISTOK_SHORT_NOTE_CHUNKS
    )
    first_seen = list(dict.fromkeys(hit.document.uri for hit in hits))
    in_reading_order = sorted(hits, key=lambda hit: (first_seen.index(hit.document.uri), hit.position))
    coverage = Coverage(len(hits), sum(sizes.values()), len(first_seen), len(sizes))
    with base.database.reading() as connection:
        hits = labelled(connection, load_map(connection, condition), in_reading_order)
    return Evidence(hits, topic, bool(hits), coverage=coverage, warnings=warnings)


def _document_sizes(connection: sa.Connection, scope: Condition | None) -> dict[int, int]:
    query = sa.select(documents.c.id, documents.c.chunk_count).where(documents.c.chunk_count > 0)
    rows = connection.execute((query if scope is None else query.where(scope)).order_by(documents.c.uri))
    return {row.id: row.chunk_count for row in rows}


def _spread(connection: sa.Connection, sizes: dict[int, int]) -> list[Hit]:
    """Chunks in an order of which every beginning is an even sample: documents take turns, then sections."""
    # Documents that introduce the rest go first, shallowest first.
    readmes = sa.select(documents.c.id).where(sa.func.lower(documents.c.path).like("%readme%"))
    introductions = [
        each
        for each in connection.scalars(readmes.order_by(sa.func.length(documents.c.uri)))
        if each in sizes
    ]
    chosen = list(dict.fromkeys([*introductions[:3], *evenly(list(sizes), MAX_CONTEXT_CHUNKS)]))[
        :MAX_CONTEXT_CHUNKS
    ]
    samples = [_sample_of_document(connection, document_id) for document_id in chosen]
    chunk_ids = list(interleaved(samples))[: 3 * MAX_CONTEXT_CHUNKS]
    hits = load_hits(connection, chunk_ids)
    return [hits[chunk_id] for chunk_id in chunk_ids if chunk_id in hits]


def _sample_of_document(connection: sa.Connection, document_id: int) -> list[int]:
    outline = sa.select(chunks.c.id, chunks.c.heading).where(chunks.c.document_id == document_id, IN_SEARCH)
    sections: dict[str, list[int]] = {}
    for row in connection.execute(outline.order_by(chunks.c.position)):
        sections.setdefault(row.heading, []).append(row.id)
    sampled = evenly(list(sections.values()), MAX_CONTEXT_CHUNKS)
    return list(interleaved([evenly(section, MAX_CONTEXT_CHUNKS) for section in sampled]))


def _by_turns(hits: Sequence[Hit]) -> list[Hit]:
    """Best first, but each document's best before any document's second."""
    by_document: dict[str, list[Hit]] = {}
    for hit in hits[: 2 * MAX_CONTEXT_CHUNKS]:
        by_document.setdefault(hit.document.uri, []).append(hit)
    return list(interleaved(list(by_document.values())))
