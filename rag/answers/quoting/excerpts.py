"""The stretches of the best chunks that may answer a question, and what speaks for each."""

import math
import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace

from istok.rag.answers.citations import Span
from istok.rag.answers.quoting.statements import Statement, code_blocks, core_of, prose_block, statements_of
from istok.rag.retrieval.evidence import Retrieved
from istok.rag.retrieval.gate import is_code
from istok.rag.retrieval.lexical import word_coverage
from istok.rag.retrieval.query import is_label, names_in
from istok.rag.retrieval.ranking import Features
from istok.rag.text.dates import covers, dates_in
from istok.rag.text.language import language_of
from istok.rag.text.terms import PRONOUNS, as_words, terms, token_terms, tokens
from istok.rag.values import Hit

_BLOCKS_A_CHUNK = 2
# Among more terms than this, an identifier is as likely to be a log's request id as the subject.
_SHORT_QUESTION_TERMS = 8


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Neighbouring statements of one hit. `span` is narrower than they are if a long one had to be cut."""

    hit: Hit
    statements: tuple[Statement, ...]
    span: Span
    features: Features = field(default_factory=dict)
    # The question's terms that it holds, with its heading and the sentence before it, and their share.
    matched: Features = field(default_factory=dict)
    coverage: float = 0.0
    # The question or heading that it follows, without which a reply says little.
    prompt: str = ""
    # The sentence before, if this one begins with a pronoun.
    antecedent: str = ""

    @property
    def text(self) -> str:
        return self.hit.chunk.text[self.span.start : self.span.end]

    @property
    def date(self) -> str:
        own = dates_in(self.statements[0].text[:10]) if self.statements[0].form == "message" else []
        return own[0].isoformat() if own else self.hit.date

    def having(self, **features: float) -> "Excerpt":
        return replace(self, features={**self.features, **features})

    @property
    def encoder_input(self) -> str:
        hit, first = self.hit, self.statements[0]
        heading = hit.chunk.heading.rpartition(" > ")[2]
        if hit.chunk.kind == "code":
            return as_words(f"{hit.service} {hit.document.stem} {heading} {self.text}")
        own = first.labelled_text if first.form == "row" else " ".join(self.text.split())
        return ". ".join(filter(None, [heading, self.prompt or self.antecedent, own]))


def excerpt_of(hit: Hit, statements: Sequence[Statement]) -> Excerpt:
    first, last = statements[0].span, statements[-1].span
    return Excerpt(hit, tuple(statements), Span(first.n, first.start, last.end))


class HitExcerpts:
    """One hit's excerpts, measured against the question."""

    def __init__(self, evidence: Retrieved, n: int) -> None:
        self._evidence, self._hit, self._query = evidence, evidence.hits[n - 1], evidence.searched
        self._statements, self._matched = statements_of(n, self._hit), evidence.keywords.matched
        hit, document = self._hit, self._hit.document
        self._labels = frozenset(
            terms(f"{hit.chunk.heading} {document.repository}/{document.path} {hit.service}")
        )
        self._held = self._labels.union(terms(hit.chunk.text))
        self._in_chunk = self._matched(self._held)
        held = [self._matched(each.terms) for each in self._statements]
        # A word that every line has tells none of them apart.
        self._rarity = {
            term: math.log(1 + len(held) / count) / math.log(1 + len(held))
            for term in evidence.keywords.expansions
            if (count := sum(term in each for each in held))
        }

    def all(self) -> list[Excerpt]:
        """Only those that are about the very thing that the question names."""
        if not self._has_subject():
            return []
        found = self._of_code() if self._hit.chunk.kind == "code" else self._of_prose()
        return [each for each in found if self._is_exact(each)]

    def _has_subject(self) -> bool:
        """A passage on `ERR_4017` reads like an answer about `ERR_4018`, and so for the subject of a chat."""
        query, held = self._query, self._held
        codes = [token_terms(token) for token in tokens(query.text) if is_code(token)]
        has_code = any(whole in held or (parts and held.issuperset(parts)) for whole, *parts in codes)
        if codes and not has_code and len(query.terms) <= _SHORT_QUESTION_TERMS:
            return False
        subject = [name for name in query.names if name in query.borrowed]
        return not subject or not self._in_chunk.keys().isdisjoint(subject)

    def _is_exact(self, excerpt: Excerpt) -> bool:
        """It has the day, version and abbreviation that are asked about, and a follow-up's new words."""
        query, text = self._query, f"{self._hit.chunk.heading} {excerpt.prompt} {excerpt.text}"
        if query.days and not covers(f"{text}\n{excerpt.date}", query.days):
            return False
        if query.required and excerpt.matched.keys().isdisjoint(query.required):
            return False
        initials = "".join(word[0] for word in re.findall(r"\w{3,}", text)).upper()
        return len(query.terms) > _SHORT_QUESTION_TERMS or all(
            token_terms(label)[0] in excerpt.matched or label in initials
            for label in names_in(query.text)
            if is_label(label) and not is_code(label) and (label.isascii() or language_of(text) == "ru")
        )

    def _of_code(self) -> list[Excerpt]:
        lines = self._statements
        blocks = dict.fromkeys(code_blocks(self._hit.chunk.text, lines))
        found = [excerpt_of(self._hit, lines[first : last + 1]) for first, last in blocks]

        def worth(block: Excerpt) -> float:
            lines = [each.terms for each in block.statements]
            return (
                self._rare_words(frozenset().union(*lines))
                + max(map(self._rare_words, lines))
                + len(block.text) / 1e4
            )

        found.sort(key=worth, reverse=True)
        apart: list[Excerpt] = []
        for each in found:
            if all(each.span.end <= other.span.start or other.span.end <= each.span.start for other in apart):
                apart.append(each)
        return list(map(self._measured, apart[:_BLOCKS_A_CHUNK]))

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
            if before and not PRONOUNS.isdisjoint(tokens(statement.text.lower())[:1]):
                excerpt = replace(excerpt, antecedent=before.text)
            # A sentence goes on from the one before it, but a chat changes its subject at any message.
            yield self._measured(
                replace(excerpt, prompt=prompt), None if statement.form == "message" else before
            )

    def _measured(self, excerpt: Excerpt, before: Statement | None = None) -> Excerpt:
        query = self._query
        own = frozenset(terms(excerpt.prompt)).union(*(each.terms for each in excerpt.statements))
        matched = self._matched(own | self._labels | (before.terms if before else frozenset()))
        # «А порт?» asks for nothing but its own word.
        asked = (query.borrowed and query.required) or query.terms
        of_chunk, form = self._evidence.quotable.get(self._hit.chunk_id, {}), excerpt.statements[0].form
        # A row or a message stands alone, and a sentence or a line rests on the rest of its chunk.
        around = matched if form in ("row", "message") else self._in_chunk
        names = [name for name in query.names if name.isascii() or not of_chunk.get("other_language")]
        features = {
            **of_chunk,
            "words": word_coverage(asked, self._matched(own)),
            "lacks_value": self._lacks_value(excerpt),
            "missing_names": sum(name not in around for name in names) / max(len(names), 1),
        }
        # The subject that a follow-up has borrowed is sure to be found, and proves nothing.
        coverage = word_coverage(set(query.terms).difference(query.borrowed), matched)
        return replace(excerpt, features=features, matched=matched, coverage=coverage)

    def _lacks_value(self, excerpt: Excerpt) -> float:
        """How likely it is that a number or a person is asked for, and the excerpt has none."""
        first, asks = excerpt.statements[0], self._evidence.asks
        # A message's own date and author are no answer to "when" or "who".
        said = excerpt.text.partition(": ")[2] if first.form == "message" else excerpt.text
        said = first.labelled_text if first.form == "row" else said
        new = set(terms(said)).difference(self._query.terms)
        has_name = first.form != "code" and not new.isdisjoint(terms(" ".join(names_in(said))))
        return asks["number"] * (not any(term[0].isdigit() for term in new)) + asks["person"] * (not has_name)

    def _rare_words(self, held: Set[str]) -> float:
        rare = {term: share * self._rarity.get(term, 0.0) for term, share in self._matched(held).items()}
        return word_coverage(self._query.terms, rare)
