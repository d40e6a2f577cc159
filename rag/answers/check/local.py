"""The local check of a claim's meaning: its numbers stand in its chunks, and it is about them at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import log1p

import numpy as np

from istok.config.notices import Code
from istok.rag.answers.check.context import Passage, all_words, claim_words, words_of
from istok.rag.answers.check.draft import Claim
from istok.rag.answers.check.exact import Literals, holds
from istok.rag.answers.citations import Span, whole_chunk
from istok.rag.encoders.loading import Encoders
from istok.rag.encoders.local import Vectors
from istok.rag.text.language import language_of

FEATURES = ("window_coverage", "coverage", "new_words", "shared_words", "cosine")
# By whether the claim and its chunk are prose in one language, and whether there is a local embedder:
# the features' weights, and the least score of a claim that cites the chunk and of one that does not.
# scripts/bench/fit_check.py prints this table.
WEIGHTS: dict[tuple[bool, bool], tuple[tuple[float, ...], float, float]] = {
    (True, True): ((2.91, 1.1, -0.8, 0.0, 1.01), 0.04, 1.04),
    (True, False): ((3.07, 1.66, -0.65, 0.0, 0.0), 0.01, 0.97),
    (False, True): ((2.48, 1.73, 0.0, 0.53, 5.41), 1.39, 4.38),
    (False, False): ((2.38, 1.53, 0.0, 1.35, 0.0), 0.01, 2.49),
}
# A title, or advice to read a file, may have this many words that neither the chunks nor the question have.
_OWN_WORDS = 2


@dataclass(frozen=True, slots=True)
class Verdict:
    """With neither spans nor a reason, the text states no fact, and is shown with no marker."""

    spans: tuple[Span, ...] = ()
    # Why it is removed.
    reason: str = ""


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

    def verdict(self, claim: Claim, literals: Literals) -> Verdict:
        everything = [passage for passage in self._passages if passage.lines]
        cited = [passage for passage in everything if passage.n in (claim.cited or claim.nearby)]
        if not claim.cited and self._states_nothing(claim, literals):
            return Verdict()
        verdict = self._against(claim, literals, cited, is_cited=True)
        # A true claim with a wrong marker, or with none, gets the right one, but on stronger evidence.
        if verdict.reason and len(cited) < len(everything):
            second = self._against(claim, literals, everything, is_cited=False)
            verdict = verdict if cited and second.reason else second
        return Verdict() if verdict.reason and self._states_nothing(claim, literals) else verdict

    def matches(self, text: str, pool: Sequence[Passage]) -> list[Match]:
        embedder = self._encoders.embedder
        vector = embedder.embed_queries([text])[0] if embedder and embedder.is_local else None
        language, known, found = language_of(text), all_words(pool), []
        for passage in pool:
            same_language = passage.hit.chunk.kind != "code" and language_of(passage.text) == language
            words = claim_words(text)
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

    def _margin(self, match: Match, *, is_cited: bool) -> float:
        weights, if_cited, otherwise = WEIGHTS[match.same_language, match.passage.n in self._vectors]
        return float(np.dot(weights, match.features)) - (if_cited if is_cited else otherwise)

    def _against(self, claim: Claim, found: Literals, pool: Sequence[Passage], *, is_cited: bool) -> Verdict:
        words = words_of(claim.text)
        chosen: dict[int, Span | None] = {}
        if claim.form != "code":
            # Within one language, a sentence with no marker of its own is held to the higher score.
            scored = [
                (self._margin(each, is_cited=is_cited and bool(claim.cited or not each.same_language)), each)
                for each in self.matches(claim.text, pool)
            ]
            passing = [each for margin, each in sorted(scored, key=lambda pair: -pair[0]) if margin >= 0]
            if not passing:
                return Verdict(reason=Code.NOT_SUPPORTED())
            others = [each for each in passing[1:] if is_cited and claim.cited and words & each.passage.words]
            for match in (passing[0], *others):
                chosen[match.passage.n] = None if match.same_language else match.closest
        for number in sorted(found.numbers):
            holders = [
                p.n for p in pool if _gives(p, number, words, found, anywhere=is_cited or p.n in chosen)
            ]
            if not holders or _belongs_elsewhere(number, words, found, pool):
                return Verdict(reason=Code.NOT_IN_SOURCES(what=number))
            if not chosen.keys() & holders:
                chosen[holders[0]] = None
        spans = [
            span for n, near in chosen.items() for span in best_lines(self._passages[n - 1], words, near)
        ]
        spans += literal_lines(claim, found, self._passages, list(chosen))
        return Verdict(tuple(spans)) if spans else Verdict(reason=Code.NOT_SUPPORTED())

    def _states_nothing(self, claim: Claim, literals: Literals) -> bool:
        """Whether it is a short title or short advice on what to read, by its form and its new words."""
        names = {passage.hit.document.name for passage in self._passages}
        files = sum(holds(claim.text, name) for name in names) if claim.form == "sentence" else 0
        known = all_words(self._passages) | words_of(self._question)
        places = {n for p in self._passages for n in re.findall(r"\d+", " ".join(p.hit.chunk.places))}
        if literals.numbers - (places if files else words_of(self._question)) or claim.form in (
            "code",
            "row",
        ):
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


def literal_lines(
    claim: Claim, literals: Literals, passages: Sequence[Passage], cited: Sequence[int]
) -> list[Span]:
    """The lines for each name or command that the `cited` chunks lack, from a chunk that has it."""
    spans: list[Span] = []
    for literal, holders in literals.holders.items():
        if holders and not set(cited) & set(holders):
            liked = [*(span.n for span in spans), *claim.cited, *claim.nearby, *holders]
            spans += best_lines(passages[next(n for n in liked if n in holders) - 1], words_of(literal))
    return spans


def _gives(passage: Passage, number: str, words: frozenset[str], found: Literals, *, anywhere: bool) -> bool:
    """In a chunk that the claim does not rest on, the number's line must share two words with the claim."""
    lines = zip(passage.line_numbers, passage.line_words, strict=True)
    if anywhere or any(passage.n in holders for holders in found.holders.values()):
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
