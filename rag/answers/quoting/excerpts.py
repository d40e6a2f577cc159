"""The stretches of the best chunks that may answer a question, and what speaks for each."""

import math
import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace

from istok.rag.answers.citations import Span
from istok.rag.answers.quoting.blocks import code_blocks, core_of, prose_block
from istok.rag.answers.quoting.statements import Statement, statements_of
from istok.rag.encoders.loading import Encoders
from istok.rag.retrieval.gate import clipped, word_coverage
from istok.rag.retrieval.lexical import matched_terms
from istok.rag.retrieval.weights import Features, profile_of, weigh
from istok.rag.text.dates import dates_in, days_in
from istok.rag.text.terms import terms
from istok.rag.values import Evidence, Hit

_RERANKED = 12
_RERANKED_TOKENS = 128
_BLOCKS_A_CHUNK = 2
_NAME = re.compile(r"(?<=[\w,:—–] )[«\"]?[A-ZА-Я][a-zа-яё]{2,}|\b\w+_\w+|@\w+")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Neighbouring statements of one hit. `span` is narrower than they are if a long one had to be cut."""

    hit: Hit
    statements: tuple[Statement, ...]
    span: Span
    features: Features = field(default_factory=dict)
    # The question or heading that it follows, without which a reply says little.
    prompt: str = ""

    @property
    def text(self) -> str:
        return self.hit.chunk.text[self.span.start : self.span.end]

    @property
    def date(self) -> str:
        own = dates_in(self.statements[0].text[:10]) if self.statements[0].form == "message" else []
        return own[0].isoformat() if own else self.hit.date


def excerpt_of(hit: Hit, statements: Sequence[Statement]) -> Excerpt:
    first, last = statements[0].span, statements[-1].span
    return Excerpt(hit, tuple(statements), Span(first.n, first.start, last.end))


def candidate_excerpts(evidence: Evidence, encoders: Encoders) -> list[Excerpt]:
    found = [
        excerpt
        for n, hit in enumerate(evidence.hits, 1)
        if hit.chunk_id in evidence.leads
        for excerpt in HitExcerpts(evidence, n).all()
    ]
    profile = profile_of(encoders)
    found.sort(key=lambda each: -weigh(profile, "excerpt", each.features))
    if encoders.reranker is None:
        return found
    found = found[:_RERANKED]
    logits = encoders.reranker.score(evidence.query, list(map(_reading, found)), _RERANKED_TOKENS)
    return [
        replace(each, features={**each.features, _relevance_name(each): clipped(logit)})
        for each, logit in zip(found, logits, strict=True)
    ]


def _relevance_name(excerpt: Excerpt) -> str:
    return "excerpt_relevance_of_code" if excerpt.hit.chunk.kind == "code" else "excerpt_relevance"


def _reading(excerpt: Excerpt) -> str:
    hit = excerpt.hit
    title = " ".join([hit.service, hit.document.stem]) if hit.chunk.kind == "code" else ""
    is_row = excerpt.statements[0].form == "row"
    own = excerpt.statements[0].reading if is_row else " ".join(excerpt.text.split())
    return ". ".join(filter(None, [title, hit.chunk.heading.rpartition(" > ")[2], excerpt.prompt, own]))


class HitExcerpts:
    """One hit's excerpts, measured against the question."""

    def __init__(self, evidence: Evidence, n: int) -> None:
        self._evidence, self._hit = evidence, evidence.hits[n - 1]
        self._statements = statements_of(n, self._hit)
        self._days = days_in(evidence.query)
        self._asked = set(terms(evidence.query))
        labels = f"{self._hit.chunk.heading} {self._hit.document.path} {self._hit.service}"
        self._labels = frozenset(terms(labels))
        held = [self._matched(each.terms) for each in self._statements]
        # A word that every line has tells none of them apart.
        self._rarity = {
            term: math.log(1 + len(held) / count) / math.log(1 + len(held))
            for term in evidence.stand_ins
            if (count := sum(term in each for each in held))
        }

    def all(self) -> list[Excerpt]:
        return self._of_code() if self._hit.chunk.kind == "code" else list(self._of_prose())

    def _of_code(self) -> list[Excerpt]:
        lines = self._statements
        blocks = code_blocks(self._hit.chunk.text, lines)
        found = [
            self._measured(excerpt_of(self._hit, lines[first : last + 1]))
            for first, last in dict.fromkeys(blocks)
        ]
        found.sort(
            key=lambda each: (
                -(each.features["rare_words"] + each.features["best_line"] + len(each.text) / 1e4)
            )
        )
        apart: list[Excerpt] = []
        for each in found:
            if all(each.span.end <= other.span.start or other.span.end <= each.span.start for other in apart):
                apart.append(each)
        return apart[:_BLOCKS_A_CHUNK]

    def _of_prose(self) -> Iterator[Excerpt]:
        statements, seen = self._statements, set()
        prompts = [each.form == "heading" or each.text.endswith("?") for each in statements]
        for at, statement in enumerate(statements):
            first, last = prose_block(statements, at)
            if (prompts[at] and not all(prompts)) or (first, last) in seen:
                continue
            seen.add((first, last))
            excerpt = excerpt_of(self._hit, statements[first : last + 1])
            if first == last and statement.form != "row":
                excerpt = replace(
                    excerpt, span=core_of(statement, lambda text: self._rare_words(set(terms(text))))
                )
            before = statements[first - 1] if first and statement.form != "row" else None
            prompt = before.text if before and prompts[first - 1] else ""
            yield self._measured(replace(excerpt, prompt=prompt), before, is_opening=all(prompts[:first]))

    def _measured(
        self, excerpt: Excerpt, before: Statement | None = None, *, is_opening: bool = False
    ) -> Excerpt:
        own = frozenset(terms(excerpt.prompt)).union(*(each.terms for each in excerpt.statements))
        around = own | self._labels | (before.terms if before else frozenset())
        asks, form = self._evidence.asks, excerpt.statements[0].form
        # A message's own date and author are no answer to "when" or "who".
        said = excerpt.text.partition(": ")[2] if form == "message" else excerpt.text
        has_number = any(term[0].isdigit() for term in set(terms(said)) - self._asked)
        # A cell's first word is a name as much as any other, which shows once it stands after its header.
        names = _NAME.findall(excerpt.statements[0].reading if form == "row" else said)
        has_name = any(not self._asked.issuperset(terms(name)) for name in names)
        is_covered = any(day.is_covered_by(line) for day in self._days for line in excerpt.text.split("\n"))
        features = {
            "behind_best": self._evidence.leads.get(self._hit.chunk_id, {}).get("behind_best", 0.0),
            "words": self._coverage(own),
            "words_around": self._coverage(around),
            "words_of_record": self._rare_words(own) * (form in ("row", "message")),
            "rare_words": self._rare_words(own),
            "best_line": max(self._rare_words(each.terms) for each in excerpt.statements),
            "lacks_number": (asks.get("number", 0.0) + asks.get("date", 0.0)) * (not has_number),
            "lacks_name": asks.get("person", 0.0) * (not has_name or self._hit.chunk.kind == "code"),
            "lacks_date": bool(self._days) and not is_covered,
            "opening": is_opening,
            "size": math.log(len(excerpt.text) + 1),
            "is_code": self._hit.chunk.kind == "code",
            "is_record": form in ("row", "message"),
        }
        return replace(excerpt, features=features)

    def _matched(self, held: Set[str]) -> dict[str, float]:
        return matched_terms(self._evidence.stand_ins, held)

    def _coverage(self, held: Set[str]) -> float:
        return word_coverage(self._evidence.stand_ins, self._matched(held))

    def _rare_words(self, held: Set[str]) -> float:
        matched = self._matched(held)
        rare = {term: share * self._rarity.get(term, 0.0) for term, share in matched.items()}
        return word_coverage(self._evidence.stand_ins, rare)
