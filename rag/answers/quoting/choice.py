"""Which excerpts are quoted, and the second gate: whether they are sure enough to be an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from istok.rag.answers.citations import Span
from istok.rag.answers.quoting.excerpts import Excerpt, HitExcerpts, excerpt_of
from istok.rag.answers.quoting.statements import CODE_CHARS, Statement, statements_of
from istok.rag.encoders.loading import Embedder, Encoders
from istok.rag.encoders.local import Reranker
from istok.rag.retrieval.alternatives import translations_of
from istok.rag.retrieval.context import MATCHING_SHARE, is_in_section
from istok.rag.retrieval.evidence import Retrieved
from istok.rag.retrieval.gate import as_relevance
from istok.rag.retrieval.intents import likeliest
from istok.rag.retrieval.lexical import SURE_EXPANSION, word_coverage
from istok.rag.retrieval.query import names_in
from istok.rag.retrieval.ranking import Features, weigh
from istok.rag.store.documents.commits import BULLET
from istok.rag.store.index.vocabulary import WordVectors
from istok.rag.text.terms import terms, words_of

_RERANKED, _RERANKED_TOKENS = 6, 128
_MOST_QUOTES = 3
# A longer subject has too many ways to be said, and is left to the gate.
_SHORT_SUBJECT = 3
# Another excerpt is quoted beside the best one when it is at least this likely to be the answer.
_LIKELY_TOO = 0.15
_ALL_QUOTES_CHARS, _SECTION_CHARS = 1400, 4500


@dataclass(frozen=True, slots=True)
class Choice:
    quoted: list[Excerpt]
    # The best excerpt's, for the gate.
    features: Features
    # Each excerpt that may be the answer, with all that would be quoted for it.
    options: list[tuple[Excerpt, list[Excerpt]]]


def choose(evidence: Retrieved, encoders: Encoders) -> Choice | None:
    """None when no excerpt is about what the question names."""
    found = {
        hit.chunk_id: HitExcerpts(evidence, n).all()
        for n, hit in enumerate(evidence.hits, 1)
        if hit.chunk_id in evidence.quotable or hit.chunk_id == evidence.newest
    }
    excerpts = [each for chunk_id in evidence.quotable for each in found.get(chunk_id, ())]
    # The weight of code makes up for the reranker's low opinion of it, and that has not been asked yet.
    excerpts.sort(key=lambda each: -weigh("answer", {**each.features, "code": 0}))
    read = _best_first(_reranked(evidence, excerpts[:_RERANKED], encoders.reranker))
    about = [own for each in read if (own := _with_subject(evidence, each, encoders.embedder))]
    # One of many rows that fit as well is not the answer to "how many" or "which".
    if not about or len(_rows_like(about[0], excerpts)) > _MOST_QUOTES:
        return None
    read = _best_first(_rebased(about))
    of_newest = found.get(evidence.newest, [])
    options = [(each, _shown(evidence, each, excerpts, of_newest)) for each in read]
    odds = [math.exp(weigh("answer", each.features)) for each in read]
    chances = [own / sum(odds) for own in odds]
    quoted = options[0][1]
    for chance, each in list(zip(chances, read, strict=True))[1:_MOST_QUOTES]:
        has_room = sum(len(other.text) for other in (*quoted, each)) <= _ALL_QUOTES_CHARS
        if chance >= _LIKELY_TOO and has_room and all(each.text not in other.text for other in quoted):
            quoted = _with(quoted, each)
    return Choice(quoted, read[0].features, options)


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


def _rebased(excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """It is no fault to stand behind a chunk that has nothing to quote."""
    least = min(each.features["behind_best"] for each in excerpts)
    return [each.having(behind_best=each.features["behind_best"] - least) for each in excerpts]


def _reranked(evidence: Retrieved, excerpts: Sequence[Excerpt], reranker: Reranker | None) -> list[Excerpt]:
    query = evidence.searched
    # The reranker finds no answer to "tell me about X" anywhere, but knows which text is about X.
    question = " ".join(names_in(query.text)) if query.terms == query.names else evidence.query
    texts = [each.encoder_input for each in excerpts]
    logits = reranker.score(question, texts, _RERANKED_TOKENS) if reranker else [None] * len(excerpts)
    return [
        each.having(excerpt_relevance=as_relevance(logit, each.coverage))
        for each, logit in zip(excerpts, logits, strict=True)
    ]


def _with_subject(evidence: Retrieved, excerpt: Excerpt, embedder: Embedder | None) -> Excerpt | None:
    """ "How long … kept" is not enough: the excerpt must have the subject, if only in other words."""
    is_held = any(excerpt.matched.get(term, 0.0) > SURE_EXPANSION for term in evidence.subject)
    if is_held or not 0 < len(evidence.subject) <= _SHORT_SUBJECT:
        return excerpt
    words = sorted(words_of(excerpt.encoder_input))
    if not (words and embedder and embedder.is_local):
        return None
    known = WordVectors(words, embedder.embed_queries(words))
    phrases = [*zip(evidence.subject), *pairwise(evidence.subject)]
    typed = [" ".join(evidence.searched.words.get(term, term) for term in each) for each in phrases]
    said = {
        term: 1.0
        for phrase, alike in zip(phrases, translations_of(embedder, typed, known), strict=True)
        if any(each.strength >= SURE_EXPANSION for each in alike)
        for term in phrase
    }
    if not said:
        return None
    return excerpt.having(words=word_coverage(evidence.searched.terms, {**excerpt.matched, **said}))


def _rows_like(row: Excerpt, excerpts: Sequence[Excerpt]) -> list[Excerpt]:
    """The table's rows that have the same words of the question, if any of those is in a cell."""
    if row.statements[0].form != "row" or row.matched.keys().isdisjoint(terms(row.text)):
        return []
    return [
        each for each in excerpts if each.hit.document == row.hit.document and each.matched == row.matched
    ]


def _shown(
    evidence: Retrieved, best: Excerpt, excerpts: Sequence[Excerpt], of_newest: Sequence[Excerpt]
) -> list[Excerpt]:
    # Half of a procedure is of no use, so it need only be the likeliest thing asked for.
    is_broad = likeliest(evidence.asks) == "procedure" or evidence.asks["overview"] >= 0.5
    own = _section(evidence, best) if is_broad and best.hit.chunk.kind == "prose" else [best]
    rivals = _superseding(evidence, best, excerpts, of_newest)
    others = [each for each in rivals if all(each.text not in other.text for other in own)]
    return [*others, *own] if best.date or best.hit.document.uri in evidence.outdated else [*own, *others]


def _superseding(
    evidence: Retrieved, best: Excerpt, excerpts: Sequence[Excerpt], of_newest: Sequence[Excerpt]
) -> list[Excerpt]:
    """What may have taken the best excerpt's place. Whether they disagree is for the reader to see."""
    least = MATCHING_SHARE * best.coverage
    # All the messages of a chat share its name, so they must match by words of their own.
    matching = [
        each
        for each in (*excerpts, *of_newest)
        if (each.features["words"] if each.hit.chunk.kind == "chat" else each.coverage) >= least
    ]
    if best.hit.document.uri in evidence.outdated:
        # A page that replaces another is written afresh, and shares fewer of its words.
        current = (each for each in excerpts if each.hit.document.uri not in evidence.outdated)
        return [each for each in current if each.coverage >= least / 2][:1]
    if best.date:
        # The next of a series of notes matches as a whole, even where none of its sentences does.
        matching += [each for each in _best_first(of_newest)[:1] if each.hit.chunk.kind == "prose"]
    else:
        matching = [each for each in matching if each.coverage >= max(best.coverage, 0.5)]
    newer = _best_first([each for each in matching if each.date > best.date])
    # Where the best is the newest, the reader should still see what it has replaced.
    replaced = [
        each
        for each in excerpts
        if each.hit.chunk.kind == "prose" and "" < each.date < best.date and each.coverage >= best.coverage
    ]
    return sorted(newer or replaced, key=lambda each: each.date, reverse=True)[:1]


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
