"""Which excerpts are quoted, and the second gate: whether they are sure enough to be an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from istok.rag.answers.citations import Span
from istok.rag.answers.quoting.blocks import CODE_CHARS
from istok.rag.answers.quoting.excerpts import Excerpt, HitExcerpts, excerpt_of
from istok.rag.answers.quoting.statements import Statement, statements_of
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.encoders.local import Reranker
from istok.rag.retrieval.evidence import Retrieved
from istok.rag.retrieval.gate import as_relevance
from istok.rag.retrieval.intents import likeliest
from istok.rag.retrieval.lexical import word_coverage
from istok.rag.retrieval.selection import MATCHING_SHARE, is_in_section
from istok.rag.retrieval.translation import translations_of
from istok.rag.retrieval.weights import Features, weigh
from istok.rag.store.documents.commits import BULLET
from istok.rag.store.index.vocabulary import WordVectors
from istok.rag.text.terms import terms, words_of

_RERANKED, _RERANKED_TOKENS = 6, 128
_MOST_QUOTES = 3
# A longer subject has too many ways to be said, and is left to the gate.
_SHORT_SUBJECT, _SAME_MEANING = 3, 0.45
# Another excerpt is quoted beside the best one when it is at least this likely to be the answer.
_LIKELY_TOO = 0.2
_ALL_QUOTES_CHARS, _SECTION_CHARS = 1000, 4500


@dataclass(frozen=True, slots=True)
class Choice:
    quoted: list[Excerpt]
    # The best one's, for the gate.
    features: Features
    # All that were weighed.
    options: list[Excerpt]


def choose(evidence: Retrieved, encoders: Encoders) -> Choice | None:
    """None when no excerpt is about what the question names."""
    found = {
        hit.chunk_id: HitExcerpts(evidence, n).all()
        for n, hit in enumerate(evidence.hits, 1)
        if hit.chunk_id in evidence.quotable or hit.chunk_id == evidence.newest
    }
    excerpts = _best_first([each for chunk_id in evidence.quotable for each in found.get(chunk_id, ())])
    if not excerpts:
        return None
    options = _best_first(_reranked(evidence.query, excerpts[:_RERANKED], encoders.reranker))
    best = options[0]
    # One of many rows that fit as well is not the answer to "how many" or "which".
    if len(_rows_like(best, excerpts)) > _MOST_QUOTES:
        return None
    matched = {term: share for term, share in best.matched.items() if share > _SAME_MEANING}
    if 0 < len(evidence.subject) <= _SHORT_SUBJECT and matched.keys().isdisjoint(evidence.subject):
        # "How long … kept" is not enough: the excerpt must have the subject, if only in other words.
        if not _means_subject(evidence, best, encoders.embedder):
            return None
        matched |= dict.fromkeys(evidence.subject, 1.0)
        best = options[0] = replace(
            best, features={**best.features, "words": word_coverage(evidence.searched.terms, matched)}
        )
    odds = [math.exp(weigh("answer", each.features) - weigh("answer", best.features)) for each in options]
    features = {
        **best.features,
        "certainty": sum(own for own, each in zip(odds, options, strict=True) if each.hit is best.hit)
        / sum(odds),
    }
    # Half of a procedure is of no use, so it need only be the likeliest thing asked for.
    is_broad = likeliest(evidence.asks) == "procedure" or evidence.asks["overview"] >= 0.5
    quoted = _section(evidence, best) if is_broad and best.hit.chunk.kind == "prose" else [best]
    for own, each in list(zip(odds, options, strict=True))[1:_MOST_QUOTES]:
        has_room = sum(len(other.text) for other in (*quoted, each)) <= _ALL_QUOTES_CHARS
        if (
            own >= _LIKELY_TOO * sum(odds)
            and has_room
            and all(each.text not in other.text for other in quoted)
        ):
            quoted = _with(quoted, each)
    for each in _superseding(evidence, best, excerpts, found.get(evidence.newest, [])):
        if all(each.text not in other.text for other in quoted):
            quoted.insert(0 if best.date or best.hit.document.uri in evidence.outdated else len(quoted), each)
    return Choice(quoted, features, options)


def commit_excerpts(evidence: Retrieved) -> list[Excerpt]:
    """Each commit's date, author and message, without its files; the newest first."""
    found = []
    for n, hit in enumerate(evidence.hits, 1):
        if hit.chunk.kind == "commit":
            line = hit.chunk.text.partition(f"\n{BULLET}")[0][:CODE_CHARS]
            found.append(excerpt_of(hit, [Statement(Span(n, 0, len(line)), line, "message")]))
    return sorted(found, key=lambda each: each.date, reverse=True)


def _best_first(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    return sorted(excerpts, key=lambda each: -weigh("answer", each.features))


def _reranked(question: str, excerpts: Sequence[Excerpt], reranker: Reranker | None) -> list[Excerpt]:
    readings = [each.reading for each in excerpts]
    logits = reranker.score(question, readings, _RERANKED_TOKENS) if reranker else [None] * len(excerpts)
    return [
        replace(
            each,
            features={
                **each.features,
                "excerpt_relevance": as_relevance(logit, each.coverage),
            },
        )
        for each, logit in zip(excerpts, logits, strict=True)
    ]


def _means_subject(evidence: Retrieved, excerpt: Excerpt, embedder: Embedder | None) -> bool:
    words = sorted(words_of(excerpt.reading))
    if not (words and embedder and embedder.is_local):
        return False
    known = WordVectors(words, embedder.embed_queries(words))
    typed = [evidence.searched.words.get(term, term) for term in evidence.subject]
    alike = translations_of(embedder, [*typed, *map(" ".join, pairwise(typed))], known)
    return any(each.strength >= _SAME_MEANING for own in alike for each in own)


def _rows_like(row: Excerpt, excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """The table's rows that have the same words of the question, if any of those is in a cell."""
    if row.statements[0].form != "row" or row.matched.keys().isdisjoint(terms(row.text)):
        return []
    return [
        each for each in excerpts if each.hit.document == row.hit.document and each.matched == row.matched
    ]


def _superseding(
    evidence: Retrieved, best: Excerpt, excerpts: Sequence[Excerpt], of_newest: Sequence[Excerpt]
) -> list[Excerpt]:
    """What may have taken the best excerpt's place. Whether they disagree is for the reader to see."""
    least = MATCHING_SHARE * best.coverage
    matching = [each for each in (*excerpts, *of_newest) if each.coverage >= least]
    if best.hit.document.uri in evidence.outdated:
        # A page that replaces another is written afresh, and shares fewer of its words.
        current = (each for each in excerpts if each.hit.document.uri not in evidence.outdated)
        return [each for each in current if each.coverage >= least / 2][:1]
    if best.date:
        # The next of a series of notes matches as a whole, even where none of its sentences does.
        matching += [each for each in _best_first(of_newest)[:1] if each.hit.chunk.kind == "prose"]
    else:
        matching = [each for each in matching if each.coverage >= max(best.coverage, MATCHING_SHARE)]
    newer = [each for each in matching if each.date > best.date]
    return [max(_best_first(newer), key=lambda each: each.date)] if newer else []


def _section(evidence: Retrieved, best: Excerpt) -> list[Excerpt]:
    """The whole of the best excerpt's chunk; for a procedure, the chunks next to it in its section too."""
    own = {
        hit.position: (n, hit) for n, hit in enumerate(evidence.hits, 1) if hit.document == best.hit.document
    }
    positions = [best.hit.position]
    if evidence.asks["procedure"] >= evidence.asks["overview"]:
        for step in (1, -1):
            onwards = (best.hit.position + step * distance for distance in range(1, len(own)))
            for at in takewhile(lambda at: at in own and is_in_section(best.hit, own[at][1]), onwards):
                if sum(len(own[each][1].chunk.text) for each in (*positions, at)) > _SECTION_CHARS:
                    break
                positions.append(at)
    bodies = (
        (hit, [each for each in statements_of(n, hit) if each.form != "heading"])
        for n, hit in map(own.__getitem__, sorted(positions))
    )
    return [excerpt_of(hit, body) for hit, body in bodies if body] or [best]


def _with(chosen: Sequence[Excerpt], added: Excerpt) -> list[Excerpt]:
    """Whole sentences that touch are one quotation."""
    for at, other in enumerate(chosen):
        first, second = sorted((other, added), key=lambda each: each.span.start)
        touches = (
            other.hit is added.hit and not other.hit.chunk.text[first.span.end : second.span.start].strip()
        )
        if touches and first.statements[-1].form == second.statements[0].form != "row":
            both = list(dict.fromkeys([*first.statements, *second.statements]))
            return [*chosen[:at], excerpt_of(other.hit, both), *chosen[at + 1 :]]
    return [*chosen, added]
