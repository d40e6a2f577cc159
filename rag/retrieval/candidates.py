"""The first stage: chunks found by keyword or by meaning, each measured both ways."""

from collections.abc import Mapping
from dataclasses import dataclass

from istok.config.errors import ModelError, Notice
from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.alternatives import Alternative, translations_of
from istok.rag.retrieval.intents import asking_terms
from istok.rag.retrieval.lexical import Index, Keywords, date_terms, measure_keywords, with_expansions
from istok.rag.retrieval.meaning import meaning_of, nearest, token_counter, usable_embedder
from istok.rag.retrieval.mentions import full_names, named_services
from istok.rag.retrieval.query import Query
from istok.rag.store.index.embeddings import load_vectors
from istok.rag.store.index.keywords import ChunkTerms, load_terms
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
    # The services that the query names, each with how surely.
    services: list[tuple[Service, float]]
    found: list[Candidate]
    warnings: tuple[Notice, ...]

    def terms_beside_services(self) -> list[str]:
        """The query's terms that are no part of the name of a service that it names."""
        names = {term for each, _ in self.services for term in terms(" ".join((each.name, *each.aliases)))}
        return [term for term, others in self.keywords.expansions.items() if names.isdisjoint(others)]

    def subject(self) -> tuple[str, ...]:
        """The whole words that say what the question is about, beside its services and its chat's subject."""
        query = self.query
        own = {*query.words, *query.identifiers}.difference(query.borrowed, asking_terms())
        return tuple(term for term in self.terms_beside_services() if term in own)

    def naming(self, service: Service | None) -> float:
        return next((strength for each, strength in self.services if each is service), 0.0)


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
        services = named_services(keywords.expansions.values(), system.services)[:_MOST_SERVICES]
        if services:
            keywords = with_expansions(index, keywords, full_names(keywords, system.services))
        chunk_ids += _by_keyword(index, query, keywords)
        for service, _ in services:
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
    with base.database.reading() as connection:
        known = word_vectors(connection) if russian else None
    # An embedder that fails here fails for the whole question too, and is reported then.
    embedder = usable_embedder(base, []) if known else None
    try:
        return (
            dict(zip(russian, translations_of(embedder, russian, known), strict=True))
            if embedder and known
            else {}
        )
    except ModelError:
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
