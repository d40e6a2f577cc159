"""Which excerpts are quoted, and whether they are sure enough to be an answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from istok.rag.answers.quoting.excerpts import Excerpt, HitExcerpts, excerpt_of
from istok.rag.answers.quoting.statements import statements_of
from istok.rag.retrieval.neighbours import is_in_section
from istok.rag.retrieval.weights import Features, Profile, weigh
from istok.rag.values import Evidence

_MOST_QUOTES = 3
# Another excerpt is quoted beside the best one when it is at least this likely to be the answer.
_LIKELY_TOO = 0.12
_CLOSE_LOGITS = 3.0
_ALL_QUOTES_CHARS = 1000
# A newer source is shown even when it is far less likely: a change of a rule seldom repeats the rule's words.
_LIKELY_IF_NEWER, _LIKELY_IF_OLDER = 0.004, 0.04
_SECTION_CHARS = 4500
_GIST_CHARS = 240
_GISTS_CHARS = 4500


@dataclass(frozen=True, slots=True)
class Choice:
    excerpts: list[Excerpt]
    # For the last gate.
    features: Features
    # Whether the excerpts come from different dates. They are then ordered by date, the newest first.
    is_dated: bool = False


def choose(evidence: Evidence, candidates: Sequence[Excerpt], profile: Profile) -> Choice:
    scores = [weigh(profile, "excerpt", each.features) for each in candidates]
    odds = [math.exp(score - max(scores)) for score in scores]
    total = sum(odds)
    ranked = sorted(zip((each / total for each in odds), candidates, strict=True), key=lambda pair: -pair[0])
    best = ranked[0][1]
    breadth = sum(evidence.asks.get(label, 0.0) for label in ("procedure", "overview", "comparison"))
    features = {
        **evidence.leads[best.hit.chunk_id],
        **best.features,
        "certainty": sum(chance for chance, each in ranked if each.hit is best.hit),
        "breadth": breadth,
    }
    if len(dated := _of_other_dates(ranked)) > 1:
        return Choice(dated, features, is_dated=True)
    # Half of a procedure is of no use, so it need only be the likeliest thing asked for.
    is_procedure = max(evidence.asks, key=evidence.asks.__getitem__, default="") == "procedure"
    is_broad = (is_procedure or breadth >= 0.5) and best.hit.chunk.kind == "prose"
    chosen = _section(evidence, best) if is_broad else [best]
    for chance, each in ranked[1:_MOST_QUOTES]:
        is_new = all(each.text not in other.text for other in chosen)
        has_room = sum(len(other.text) for other in (*chosen, each)) <= _ALL_QUOTES_CHARS
        if chance >= _LIKELY_TOO and is_new and has_room and _answers_too(each, best):
            chosen = _with(chosen, each)
    return Choice(chosen, features)


def gists(evidence: Evidence) -> list[Excerpt]:
    """What each hit of a report has to say: its best excerpt by words alone, and what follows it."""
    room = max(_GIST_CHARS, _GISTS_CHARS // len(evidence.hits))
    found = []
    for n, hit in enumerate(evidence.hits, 1):
        best = max(HitExcerpts(evidence, n).all(), key=lambda each: each.features["words"], default=None)
        if best:
            onwards = (each for each in statements_of(n, hit) if each.span.start >= best.span.start)
            fitting = [each for each in onwards if each.span.end - best.span.start <= room]
            found.append(excerpt_of(hit, fitting) if fitting else best)
    return found


def _answers_too(other: Excerpt, best: Excerpt) -> bool:
    """Another document's sentence may be likely by its words, while the reranker sees that it is off."""
    own, bar = (each.features.get("excerpt_relevance") for each in (other, best))
    return other.hit.document == best.hit.document or own is None or bar is None or own >= bar - _CLOSE_LOGITS


def _of_other_dates(ranked: Sequence[tuple[float, Excerpt]]) -> list[Excerpt]:
    """The best excerpt of each date. Whether they disagree is for the reader to see."""
    best = ranked[0][1]
    by_date: dict[str, Excerpt] = {}
    for chance, each in ranked if best.date else ():
        least = _LIKELY_IF_NEWER if each.date > best.date else _LIKELY_IF_OLDER
        if each.date and (each is best or chance >= least) and len(by_date) < _MOST_QUOTES:
            by_date.setdefault(each.date, each)
    return [by_date[date] for date in sorted(by_date, reverse=True)]


def _section(evidence: Evidence, best: Excerpt) -> list[Excerpt]:
    """The whole of the best excerpt's chunk; for a procedure, the chunks next to it in its section too."""
    own = {
        hit.position: (n, hit) for n, hit in enumerate(evidence.hits, 1) if hit.document == best.hit.document
    }
    positions = [best.hit.position]
    if evidence.asks.get("procedure", 0.0) >= evidence.asks.get("overview", 0.0):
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
