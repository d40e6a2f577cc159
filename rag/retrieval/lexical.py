"""A query's terms against the keyword index: what may stand for each, what each is worth, and BM25."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import islice

from istok.rag.retrieval.alternatives import Alternative, spellings_of
from istok.rag.retrieval.query import Query
from istok.rag.store.index.keywords import COMMON_TERM_CHUNKS, ChunkTerms, best_matches, chunks_with
from istok.rag.store.rows import Condition, Connection, Reach, count_chunks
from istok.rag.text.dates import Day
from istok.rag.text.terms import folded, stem

# A word that counts for this much is taken to say the same as the typed one.
SURE_EXPANSION = 0.45

_SATURATION = 1.2
_LENGTH_EFFECT = 0.6
# Chunks are cut to one size, so their mean length hardly differs between bases.
_TYPICAL_TERMS = 70
_HEADING_WEIGHT = 2.0
_PATH_WEIGHT = 1.5
_CANDIDATES = 100
_EXPANSIONS = 4
_EXPANSIONS_TRIED = 24
_MOST_WORDS_RESOLVED = 24
# The embedder's tokens are this long on average only in a word that it has seen often.
_COMMON_WORD_TOKEN_LETTERS = 4.5
_LONGEST_PERIOD_DAYS = 14
# Longer words are rarer in any text, and so say more.
_FULL_WORD_LETTERS = 8


class Index:
    """The keyword index as one caller may see it. No word from outside the scope gets past it."""

    def __init__(self, connection: Connection, reach: Reach) -> None:
        self.connection = connection
        self._visible = reach.chunk_ids(connection)
        self._counts: dict[str, int] = {}

    def size(self) -> int:
        return count_chunks(self.connection) if self._visible is None else len(self._visible)

    def frequency(self, term: str) -> int:
        return self.frequencies([term])[term]

    def frequencies(self, terms: Collection[str]) -> dict[str, int]:
        self._counts |= chunks_with(self.connection, set(terms).difference(self._counts), self._visible)
        return {term: self._counts[term] for term in terms}

    def matches(self, weights: Mapping[str, float], limit: int, within: Condition | None = None) -> list[int]:
        return best_matches(self.connection, weights, within, limit, self._visible)

    def best_in_scope(self, alternatives: Iterable[Alternative], own: str) -> dict[str, Alternative]:
        """By their terms, strongest first."""
        by_term: dict[str, Alternative] = {}
        for each in sorted(alternatives, key=lambda each: (-each.strength, len(each.word), each.word)):
            by_term.setdefault(stem(each.word), each)
        tried = [term for term in by_term if term != own][:_EXPANSIONS_TRIED]
        self.frequencies(tried[:_EXPANSIONS])
        return {term: by_term[term] for term in islice(filter(self.frequency, tried), _EXPANSIONS)}


@dataclass(frozen=True, slots=True)
class Keywords:
    """A query's terms, measured against the chunks in scope."""

    # For each of the query's terms: itself, and the terms that may stand for it, with what each counts for.
    expansions: Mapping[str, Mapping[str, float]]
    # The typed words that are surely other words of the base, and those words.
    replacements: Mapping[str, str]
    # For the terms and their expansions: how many chunks hold each, and what a match of it is worth.
    frequency: Mapping[str, int]
    weight: Mapping[str, float]

    def worth(self, term: str) -> float:
        """What one of the query's terms is worth in the best form in which the base has it."""
        held = [
            self.weight[each] * share for each, share in self.expansions[term].items() if self.frequency[each]
        ]
        return max(held, default=self.weight[term] / 2)

    def respelled(self, text: str) -> str:
        return re.sub(
            r"[^\W\d_]+", lambda word: self.replacements.get(folded(word[0]).lower(), word[0]), text
        )

    def matched(self, held: Set[str]) -> dict[str, float]:
        """The query's terms that are among `held`: 1 for the term itself, up to 1 for an expansion."""
        return {
            term: max(others[other] for other in shared)
            for term, others in self.expansions.items()
            if (shared := others.keys() & held)
        }

    def matches(self, index: Index, limit: int = _CANDIDATES, within: Condition | None = None) -> list[int]:
        others = {other for each in self.expansions.values() for other in each}
        found = index.matches(self._rarest(self.expansions), limit, within)
        if others != self.expansions.keys():
            found += index.matches(self._rarest(others), limit // 2, within)
        return found

    def bm25(self, chunk: ChunkTerms) -> float:
        """Each of the query's terms counts once, in the best form in which the chunk has it."""
        length = 1 - _LENGTH_EFFECT + _LENGTH_EFFECT * len(chunk.body) / _TYPICAL_TERMS
        scores = {}
        for term in self.weight.keys() & chunk.all:
            count = chunk.body.count(term) / length
            count += _HEADING_WEIGHT * (term in chunk.heading) + _PATH_WEIGHT * (term in chunk.path)
            scores[term] = self.weight[term] * count * (_SATURATION + 1) / (count + _SATURATION)
        return sum(
            max(others[other] * scores[other] for other in held)
            for others in self.expansions.values()
            if (held := others.keys() & scores.keys())
        )

    def _rarest(self, terms: Iterable[str]) -> dict[str, float]:
        """The rarest terms pick the candidates, so that the time does not grow with the base."""
        picking: dict[str, float] = {}
        postings = 0
        for term in sorted(terms, key=lambda term: (self.frequency[term], term)):
            if postings > _CANDIDATES and postings + self.frequency[term] > COMMON_TERM_CHUNKS:
                break
            if self.frequency[term]:
                picking[term] = self.weight[term]
                postings += self.frequency[term]
        return picking


def word_coverage(terms: Iterable[str], matched: Mapping[str, float]) -> float:
    """The share of the terms that are matched. Unlike BM25, it does not depend on the rest of the base."""
    weights = {term: min(len(term), _FULL_WORD_LETTERS) for term in terms}
    held = sum(weight * matched.get(term, 0.0) for term, weight in weights.items())
    return held / max(sum(weights.values()), 1)


def measure_keywords(
    index: Index,
    query: Query,
    translations: Mapping[str, list[Alternative]],
    pieces: Callable[[str], int] | None,
) -> Keywords:
    expansions = {term: {term: 1.0} for term in query.terms}
    replacements, frequency = {}, index.frequencies(query.terms)
    for term, word in list(query.words.items())[:_MOST_WORDS_RESOLVED]:
        is_common = pieces is not None and len(word) >= _COMMON_WORD_TOKEN_LETTERS * pieces(word)
        is_right = is_common or bool(frequency[term])
        spelled = index.best_in_scope(spellings_of(index.connection, word, is_right=is_right), term)
        translated = index.best_in_scope(translations.get(word, ()), term)
        for other, each in (*spelled.items(), *translated.items()):
            expansions[term][other] = max(each.strength, expansions[term].get(other, 0.0))
        best = next(iter(spelled.values()), None)
        if best and best.is_sure and not is_right:
            replacements[word] = best.word
    return _measured(index, expansions, replacements)


def with_expansions(index: Index, keywords: Keywords, more: Mapping[str, Mapping[str, float]]) -> Keywords:
    expansions = {
        term: {other: max(own.get(other, 0.0), more[term].get(other, 0.0)) for other in (*own, *more[term])}
        for term, own in keywords.expansions.items()
    }
    return _measured(index, expansions, keywords.replacements)


def _measured(
    index: Index, expansions: Mapping[str, Mapping[str, float]], replacements: Mapping[str, str]
) -> Keywords:
    frequency = index.frequencies([other for others in expansions.values() for other in others])
    total = index.size()
    # The added chunks keep a term's weight sane in a base of one or two notes.
    weight = {
        term: math.log(1 + (max(total - count, 0) + 20) / (count + 1)) for term, count in frequency.items()
    }
    return Keywords(expansions, replacements, frequency, weight)


def date_terms(day: Day) -> dict[str, float]:
    """The day and the days before it as tables write them, since a period is listed under its first day."""
    this_year = date.today().year
    days = filter(None, {day.in_year(year) for year in range(this_year - 1, this_year + 2)})
    starts = [
        each - timedelta(back) for each in days if each.year > 1 for back in range(_LONGEST_PERIOD_DAYS)
    ]
    return {spelling: 1.0 for start in starts for spelling in (f"{start:%Y-%m-%d}", f"{start:%d.%m.%Y}")}
