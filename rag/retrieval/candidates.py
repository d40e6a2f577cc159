"""The first stage: chunks found by keyword or, while the embedder and its index work, by meaning."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import combinations

import numpy as np

from istok.config.errors import Code, ModelError, Notice
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.loading import Embedder
from istok.rag.encoders.local import LocalEmbedder, Vectors
from istok.rag.processes import short_lived
from istok.rag.retrieval.alternatives import Alternative, translations_of
from istok.rag.retrieval.intents import asking_terms
from istok.rag.retrieval.lexical import Index, Keywords, date_terms, measure_keywords, with_expansions
from istok.rag.retrieval.mentions import full_names, named_services
from istok.rag.retrieval.query import Query
from istok.rag.store.index.embeddings import embedder_conflict, load_vectors
from istok.rag.store.index.keywords import ChunkTerms, load_terms
from istok.rag.store.index.vectors import ChromaError, nearest_chunks
from istok.rag.store.index.vocabulary import word_vectors
from istok.rag.store.rows import Reach, load_hits, uri_filter
from istok.rag.systems.system_map import Service, SystemMap, load_map
from istok.rag.text.language import Language
from istok.rag.text.terms import terms
from istok.rag.values import Hit

_BY_MEANING = 50
_BY_IDENTIFIER = 20
_BY_DATE = 10
_BY_SERVICE = 30
_MOST_SERVICES = 3
_MOST_TRANSLATED = 24
# Some embedders give any two texts a cosine of 0.7. These show what "unrelated" looks like to each.
_UNRELATED = (
    "The violin needs new strings.",
    "Налог платят раз в год.",
    "git rebase main",
    "Лось переплыл реку.",
)
# For a single question, comparing this many exactly is quicker than importing Chroma.
_EXACT_ONCE_CHUNKS = 20_000
# A lost index of this size is refilled within a search, in a few seconds. A larger one waits for a sync.
_MEND_IN_SEARCH_CHUNKS = 10_000


@dataclass(frozen=True, slots=True)
class Candidate:
    hit: Hit
    terms: ChunkTerms
    # The query's terms that the chunk holds: 1 for the term itself, up to 1 for an expansion.
    matched: Mapping[str, float]
    service: Service | None
    # None until the chunk has a vector.
    cosine: float | None

    @property
    def language(self) -> Language:
        """Russian text about software is full of Latin names, so a few Russian terms are enough."""
        return "ru" if sum(map(str.isascii, self.terms.body)) < 0.85 * len(self.terms.body) else "en"


@dataclass(frozen=True, slots=True)
class Candidates:
    query: Query
    # What the encoders read: the query with its typing errors and loanwords in the base's own spelling.
    text: str
    keywords: Keywords
    system: SystemMap
    # The services that the query names, the surest first.
    services: list[Service]
    found: list[Candidate]
    warnings: tuple[Notice, ...]

    def terms_beside_services(self) -> list[str]:
        """The query's terms that are no part of the name of a service that it names."""
        names = {term for each in self.services for term in terms(" ".join((each.name, *each.aliases)))}
        return [term for term, others in self.keywords.expansions.items() if names.isdisjoint(others)]

    def subject(self) -> tuple[str, ...]:
        """The whole words that say what the question is about, beside its services and its chat's subject."""
        query = self.query
        own = {*query.words, *query.identifiers}.difference(query.borrowed, asking_terms())
        return tuple(term for term in self.terms_beside_services() if term in own)


def resolve(base: KnowledgeBase, query: Query, reach: Reach) -> Keywords:
    """The query's words, in the words of the chunks in scope."""
    translations = _translations(base, query)
    with base.database.reading() as connection:
        return measure_keywords(Index(connection, reach), query, translations, token_counter(base))


def find_candidates(base: KnowledgeBase, query: Query, reach: Reach, wanted: int) -> Candidates:
    warnings: list[Notice] = []
    keywords = resolve(base, query, reach)
    text = keywords.respelled(query.text)
    meaning = meaning_of(usable_embedder(base, warnings), text, warnings)
    chunk_ids = nearest(base, meaning.vector, reach, max(_BY_MEANING, wanted), warnings) if meaning else []
    # Matches are found and loaded in one snapshot, so that a file which a sync replaces is not missed.
    with base.database.reading() as connection:
        index, system = Index(connection, reach), load_map(connection, reach.scope)
        named = named_services(keywords.expansions.values(), system.services)[:_MOST_SERVICES]
        if services := [service for service, _ in named]:
            keywords = with_expansions(index, keywords, full_names(keywords, system.services))
        chunk_ids += _by_keyword(index, query, keywords)
        for service in services:
            chunk_ids += _of_service(index, service, keywords)
        hits = load_hits(connection, set(chunk_ids), reach.scope)
        indexed = load_terms(connection, hits)
        vectors = load_vectors(connection, hits) if meaning else {}

    def measured(chunk_id: int) -> Candidate:
        hit, held, vector = hits[chunk_id], indexed[chunk_id], vectors.get(chunk_id)
        cosine = None if meaning is None or vector is None else meaning.nearness(vector)
        return Candidate(hit, held, keywords.matched(held.all), system.service_of(hit), cosine)

    found = [measured(chunk_id) for chunk_id in sorted(indexed)]
    return Candidates(query, text, keywords, system, services, found, tuple(warnings))


def _translations(base: KnowledgeBase, query: Query) -> dict[str, list[Alternative]]:
    russian = [word for word in query.words.values() if not word.isascii()][:_MOST_TRANSLATED]
    known = base.database.read(word_vectors) if russian else None
    # An embedder that fails here fails for the whole question too, and is reported then.
    with suppress(ModelError):
        if known and (embedder := usable_embedder(base, [])):
            return dict(zip(russian, translations_of(embedder, russian, known), strict=True))
    return {}


def _by_keyword(index: Index, query: Query, keywords: Keywords) -> list[int]:
    found = keywords.matches(index)
    # An identifier or a date is looked up by itself, so that no other word can crowd it out.
    for name in query.identifiers:
        if keywords.frequency[name]:
            found += index.matches({name: 1.0}, _BY_IDENTIFIER // len(query.identifiers) + 1)
    for day in query.days:
        found += index.matches(date_terms(day), _BY_DATE)
    return found


def _of_service(index: Index, service: Service, keywords: Keywords) -> list[int]:
    """Its code seldom says its name, so the other words are looked for in its folders."""
    declared = [stored.chunk_id for stored in service.declarations[:_BY_SERVICE]]
    if not service.folders:
        return declared
    return declared + keywords.matches(index, _BY_SERVICE, uri_filter(service.folders))


@dataclass(frozen=True, slots=True)
class Meaning:
    vector: Vectors
    floor: float

    def nearness(self, vector: Vectors) -> float:
        """A cosine, rescaled so that about 0 means unrelated."""
        return (float(np.dot(vector, self.vector)) - self.floor) / (1 - self.floor)


def usable_embedder(base: KnowledgeBase, warnings: list[Notice]) -> Embedder | None:
    """The embedder, unless another one made the base's vectors."""
    embedder = base.encoders.embedder
    if embedder and (conflict := base.database.read(embedder_conflict, embedder)):
        warnings.append(Code.KEYWORDS_ONLY(conflict))
        return None
    return embedder


def token_counter(base: KnowledgeBase) -> Callable[[str], int] | None:
    """A common word is one or two of the embedder's tokens, and gibberish is many."""
    embedder = base.encoders.embedder
    return embedder.count_tokens if isinstance(embedder, LocalEmbedder) else None


def meaning_of(embedder: Embedder | None, text: str, warnings: list[Notice]) -> Meaning | None:
    try:
        return Meaning(embedder.embed_queries([text])[0], _floor(embedder)) if embedder else None
    except ModelError as error:
        warnings.append(Code.KEYWORDS_ONLY(f"Search runs on keywords alone. {error}"))
        return None


def nearest(
    base: KnowledgeBase, vector: Vectors, reach: Reach, limit: int, warnings: list[Notice]
) -> list[int]:
    status = base.vectors.status()
    if status.pending:
        detail = (
            "Some documents have no vectors yet and are found by keyword only; `istok sync` finishes them."
        )
        warnings.append(Code.PARTLY_INDEXED(detail))
    if not status.ready:
        return []
    chroma = None if short_lived.is_set() and status.ready <= _EXACT_ONCE_CHUNKS else base.chroma
    search = partial(
        nearest_chunks, base.database, chroma, vector, reach, min(limit, status.ready), status.ready
    )
    try:
        try:
            return search()
        except ChromaError:
            with base.database.ingest_lock() as held:
                if not held or status.ready > _MEND_IN_SEARCH_CHUNKS:
                    raise
                base.vectors.mend()
            return search()
    except ChromaError as error:
        warnings.append(
            Code.KEYWORDS_ONLY(f"Search runs on keywords alone. {error} If this lasts, run `istok sync`.")
        )
        return []


@lru_cache(maxsize=4)
def _floor(embedder: Embedder) -> float:
    cosines = [float(np.dot(*pair)) for pair in combinations(embedder.embed_examples(_UNRELATED), 2)]
    return min(max(sum(cosines) / len(cosines), 0.0), 0.9)
