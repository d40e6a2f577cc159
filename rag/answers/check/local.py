"""The local check of a claim's meaning: its numbers stand in its chunks, and it is about them at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import log1p

import numpy as np

from istok.config.errors import Code
from istok.rag.answers.check.context import Passage, Verdict, all_words, claim_words, numbers_of, words_of
from istok.rag.answers.check.draft import Claim
from istok.rag.answers.check.exact import Literals, holds
from istok.rag.answers.citations import Span, whole_chunk
from istok.rag.answers.wording import WORDING
from istok.rag.encoders.loading import Encoders
from istok.rag.encoders.local import Vectors
from istok.rag.text.language import language_of

FEATURES = ("window_coverage", "coverage", "new_words", "shared_words", "cosine")
# By whether the claim and its chunk are prose in one language, and whether there is a local embedder:
# the features' weights, and the least score of a claim that cites the chunk and of one that does not.
# scripts/bench/fit_check.py prints this table.
WEIGHTS: dict[tuple[bool, bool], tuple[tuple[float, ...], float, float]] = {
    (True, True): ((2.95, 1.22, -0.77, 0.0, 1.04), 0.05, 0.98),
    (True, False): ((3.11, 1.79, -0.62, 0.0, 0.0), 0.01, 0.95),
    (False, True): ((2.31, 1.81, 0.0, 0.66, 4.25), 1.43, 2.74),
    (False, False): ((2.26, 1.77, 0.0, 1.31, 0.0), 0.01, 1.45),
}
# A model that cites its other claims gets a missing or wrong marker mended only for the chunks' own words.
_UNCITED_COVERAGE = 0.75
# A capital letter in mid-sentence marks a name.
_NAME = re.compile(r"(?<=[a-zа-яё,—] )[A-ZА-ЯЁ][a-zа-яё]{2,}\b")
# A title, or advice to read a file, may have this many words that neither the chunks nor the question have.
_OWN_WORDS = 2
# It may also have the words of the advice that code itself writes.
_ADVICE_WORDS = words_of(" ".join(f"{w.start_with} {w.then_read} {w.places}" for w in WORDING.values()))


@dataclass(frozen=True, slots=True)
class Match:
    passage: Passage
    same_language: bool
    features: tuple[float, ...]
    # The lines that are closest to the claim in meaning.
    closest: Span


class LocalCheck:
    def __init__(self, question: str, passages: Sequence[Passage], encoders: Encoders) -> None:
        self._question, self._passages, self._encoders = question, passages, encoders
        self._vectors: dict[int, Vectors] = {}
        # The chunks that the draft has cited so far.
        self._draft_cites: set[int] = set()

    def verdict(self, claim: Claim, literals: Literals) -> Verdict:
        everything = [passage for passage in self._passages if passage.lines]
        cited = [passage for passage in everything if passage.n in (claim.cited or claim.nearby)]
        self._draft_cites.update(claim.cited, claim.nearby)
        if not claim.cited and self._states_nothing(claim, literals):
            return Verdict()
        verdict = self._against(claim, literals, cited, is_cited=True)
        # On stronger evidence, a claim may rest on a chunk that the draft has cited elsewhere or, as code has
        # no markers, on one that holds its name or command. Only a draft that has cited none leaves all open.
        holders = {n for each in literals.holders.values() for n in each if not claim.cited}
        has_cited = any(each.n in self._draft_cites for each in everything)
        others = [each for each in everything if not has_cited or each.n in self._draft_cites | holders]
        if verdict.reason and len(cited) < len(others):
            second = self._against(claim, literals, others, is_cited=False)
            verdict = verdict if cited and second.reason else second
        return Verdict() if verdict.reason and self._states_nothing(claim, literals) else verdict

    def matches(self, text: str, pool: Sequence[Passage]) -> list[Match]:
        embedder = self._encoders.embedder
        vector = embedder.embed_queries([text])[0] if embedder and embedder.is_local else None
        language, words, known, found = language_of(text), claim_words(text), all_words(pool), []
        for passage in pool:
            same_language = passage.hit.chunk.kind != "code" and language_of(passage.text) == language
            # A translation or an account of code is made of new words, so there only the shared ones tell.
            new, shared = len(words - known) * same_language, len(words & passage.words) * (not same_language)
            size = 2 if passage.hit.chunk.kind == "prose" else 4
            starts = range(0, max(1, len(passage.lines) - size // 2), size // 2)
            windows = [passage.lines[at : at + size] for at in starts]
            spans = [Span(passage.n, lines[0].start, lines[-1].end) for lines in windows]
            labels = words_of(passage.label_text)
            held = max(len(words & labels.union(*passage.line_words[at : at + size])) for at in starts)
            cosines = np.zeros(1)
            if embedder and vector is not None:
                if passage.n not in self._vectors:
                    self._vectors[passage.n] = embedder.embed_passages([passage.text_of(s) for s in spans])
                cosines = self._vectors[passage.n] @ vector
            total = max(len(words), 1)
            features = (held / total, len(words & known) / total, log1p(new), log1p(shared), cosines.max())
            found.append(Match(passage, same_language, features, spans[cosines.argmax()]))
        return found

    def _margin(self, match: Match, claim: Claim, is_cited: bool) -> float:
        weights, lower, higher = WEIGHTS[match.same_language, match.passage.n in self._vectors]
        # Within one language, a sentence with no marker of its own is held to the higher score.
        is_lenient = claim.is_title or (is_cited and bool(claim.cited or not match.same_language))
        if self._draft_cites and match.same_language and not is_lenient:
            words = {word for word in claim_words(claim.text) if not word[0].isdigit()}
            if len(words & all_words(self._passages)) < _UNCITED_COVERAGE * len(words):
                return -1
        return float(np.dot(weights, match.features)) - (lower if is_lenient else higher)

    def _against(self, claim: Claim, found: Literals, pool: Sequence[Passage], *, is_cited: bool) -> Verdict:
        words = words_of(claim.text)
        chosen: dict[int, Span | None] = {}
        if claim.form != "code":
            scored = [(self._margin(each, claim, is_cited), each) for each in self.matches(claim.text, pool)]
            passing = [each for margin, each in sorted(scored, key=lambda pair: -pair[0]) if margin >= 0]
            if not passing:
                return Verdict(reason=Code.NOT_SUPPORTED())
            if passing[0].same_language and not claim.is_title:
                known = all_words(self._passages) | words_of(self._question)
                if names := [name for name in _NAME.findall(claim.text) if not words_of(name) <= known]:
                    return Verdict(reason=Code.NOT_IN_SOURCES(what=names[0]))
            others = [each for each in passing[1:] if is_cited and claim.cited and words & each.passage.words]
            for match in (passing[0], *others):
                chosen[match.passage.n] = None if match.same_language else match.closest
        for number in sorted(found.numbers):
            rests_on = [p.n for p in pool if is_cited or claim.form == "code" or p.n in chosen]
            holders = [p.n for p in pool if _gives(p, number, words, anywhere=p.n in rests_on)]
            if not holders or _belongs_elsewhere(number, words, found, pool):
                return Verdict(reason=Code.NOT_IN_SOURCES(what=number))
            if not chosen.keys() & holders:
                chosen[holders[0]] = None
        by_number = {passage.n: passage for passage in pool}
        spans = [span for n, near in chosen.items() for span in best_lines(by_number[n], words, near)]
        spans += literal_lines(found, pool if claim.cited else self._passages, list(chosen))
        return Verdict(tuple(spans)) if spans else Verdict(reason=Code.NOT_SUPPORTED())

    def _states_nothing(self, claim: Claim, literals: Literals) -> bool:
        """Whether it is a short title or short advice on what to read, by its form and its new words."""
        names = {passage.hit.document.name for passage in self._passages}
        files = sum(holds(claim.text, name) for name in names) if claim.form == "sentence" else 0
        known = all_words(self._passages) | words_of(self._question) | _ADVICE_WORDS
        places = " ".join(place for passage in self._passages for place in passage.hit.chunk.places)
        may_have = numbers_of(places if files else self._question)
        if claim.form in ("code", "row") or literals.numbers - may_have:
            return False
        new = [word for word in words_of(claim.text) - known if not word.isdigit()]
        room = len(claim.parts) if claim.form == "header" else max(files, claim.is_title)
        # Advice that is long, or has a marker, says something about its file.
        is_brief = claim.is_title or (not claim.cited and len(claim.text.split()) <= 8 * files)
        return not words_of(claim.text) or (is_brief and len(new) <= _OWN_WORDS * room)


def best_lines(passage: Passage, words: frozenset[str], closest: Span | None = None) -> list[Span]:
    """The fewest lines that hold the claim's words. Failing those, the lines closest to it in meaning."""
    spans: list[Span] = []
    while True:
        index = max(range(len(passage.lines)), key=lambda index: len(words & passage.line_words[index]))
        held = words & passage.line_words[index]
        # One more common word is chance, unless it is a number or a name.
        if not held or (spans and len(held) == 1 and all(map(str.isalpha, held))):
            return spans or [closest or whole_chunk(passage.n, passage.hit)]
        spans.append(passage.lines[index])
        words -= held


def literal_lines(literals: Literals, pool: Sequence[Passage], cited: Sequence[int]) -> list[Span]:
    """The lines for each name or command that the `cited` chunks lack, from a chunk of `pool` that has it."""
    spans: list[Span] = []
    for literal, holders in literals.holders.items():
        having = [passage for passage in pool if passage.n in holders]
        if having and not set(cited) & set(holders):
            taken = {span.n for span in spans}
            spans += best_lines(max(having, key=lambda passage: passage.n in taken), words_of(literal))
    return spans


def _gives(passage: Passage, number: str, words: frozenset[str], *, anywhere: bool) -> bool:
    """In a chunk that the claim does not rest on, the number's line must share two words with the claim."""
    lines = zip(passage.line_numbers, passage.line_words, strict=True)
    if anywhere:
        return number in passage.numbers
    return any(number in numbers and len(words & held - {number}) > 1 for numbers, held in lines)


def _belongs_elsewhere(number: str, words: frozenset[str], found: Literals, pool: Sequence[Passage]) -> bool:
    """Whether a line with another number shares with the claim all that its own lines do, and more."""
    words = frozenset(word for word in words if not word[0].isdigit())
    lines = [
        (numbers, words & held)
        for passage in pool
        if passage.hit.chunk.kind != "code"
        for numbers, held in zip(passage.line_numbers, passage.line_words, strict=True)
    ]
    own = [shared for numbers, shared in lines if number in numbers]
    rivals = [shared for numbers, shared in lines if numbers and not numbers & found.numbers]
    return bool(own) and any(
        2 * len(rival) > len(words) and all(shared < rival for shared in own) for rival in rivals
    )
