"""Whether passages are about what a claim says: by its words if they suffice, or else by the encoders."""

import re
from collections.abc import Iterator, Sequence

from istok.rag.answers.check.framing import FRAMING_ROOTS, clauses, has_verb
from istok.rag.answers.check.literals import Claim
from istok.rag.answers.check.meaning import Meaning
from istok.rag.answers.passages import Passage, Statement, roots

# Shares of a claim's words that its passages hold. scripts/bench/measure_check.py measures all these limits.
_WORDS_SUFFICE = 0.8
_WORDS_SUFFICE_BUT_ONE = 0.65
_WORDS_SUFFICE_ALONE = 0.55
_WORDS_SUFFICE_WITH_ANCHOR = 0.5
_WORDS_OF_A_FOREIGN_CLAUSE = 0.35
# Likeness, plus the share of words times its weight, must reach a bar.
_WORDS_WEIGHT = 0.5
_BAR = 0.8
_BAR_ACROSS_LANGUAGES = 0.5
_BAR_FOR_CODE = 0.33
_RAISED_IF_NOT_CITED = 0.05
_BAR_FOR_A_CLAUSE = 0.3
_BAR_FOR_A_CLAUSE_ACROSS_LANGUAGES = 0.18
# The reranker's logit settles what falls this far short of the bar.
_NEAR_MISS = 0.2
_RELEVANT = -1.0
_RELEVANT_WITH_ANCHOR = -5.0
# One answer's share of encoder time; after it, words alone decide.
_MOST_COMPARISONS = 300


def shares_language(claim: Claim, passages: Sequence[Passage]) -> bool:
    return all(passage.language == claim.language and not passage.is_code for passage in passages)


def words_suffice(claim: Claim, passages: Sequence[Passage]) -> bool:
    if not claim.roots:
        return bool(claim.exact or claim.quantities) or _share(roots(claim.text), passages) >= _WORDS_SUFFICE
    return _share(claim.roots, passages) >= _WORDS_SUFFICE and not any(_foreign_clauses(claim, passages))


class Topics:
    def __init__(self, meaning: Meaning) -> None:
        self._meaning = meaning
        self._comparisons = 0

    def nearest_passage(self, claim: Claim, passages: Sequence[Passage]) -> list[Passage]:
        """The one passage worth trying for a claim that has no word in common with any."""
        if not passages or not self._may_compare():
            return []
        likeness = self._meaning.likeness(claim.text, passages)
        n = likeness.statements[0].span.n if likeness else passages[0].n
        return [passage for passage in passages if passage.n == n]

    def nearest_statements(
        self, claim: Claim, passages: Sequence[Passage], *, is_cited: bool, is_anchored: bool
    ) -> Sequence[Statement] | None:
        """The statements nearest in meaning, perhaps none; None if the claim is about something else."""
        share, is_translated = _share(claim.roots, passages), not shares_language(claim, passages)
        enough = _WORDS_SUFFICE_WITH_ANCHOR if is_anchored else _WORDS_SUFFICE_ALONE
        has_words = share >= enough and not any(_foreign_clauses(claim, passages))
        if not self._may_compare():
            return () if has_words or (is_anchored and is_translated) else None
        likeness = self._meaning.likeness(claim.text, passages)
        if likeness is None:
            least = _RELEVANT_WITH_ANCHOR if is_anchored and is_translated else _RELEVANT
            fits = has_words or (
                (is_translated or share >= 0.3) and self._is_relevant(claim, passages, least)
            )
            return () if fits else None
        is_code = is_anchored and any(passage.is_code for passage in passages)
        has_values = len(claim.quantities) + bool(claim.names) >= 2
        # A table has no sentences, so whoever retells its values must find words of their own.
        retells_rows = has_values and likeness.statements[0].form == "row"
        bar = _BAR_FOR_CODE if is_code else _BAR_ACROSS_LANGUAGES if is_translated or retells_rows else _BAR
        shortfall = bar + _RAISED_IF_NOT_CITED * (not is_cited) - likeness.score - _WORDS_WEIGHT * share
        own_words = round((1 - share) * len(claim.roots))
        # A claim that is mostly its source's identifiers has few words to be judged by.
        is_terse = bool(claim.exact) and not is_translated and own_words <= len(claim.exact) + 1
        is_near = shortfall <= _NEAR_MISS * is_terse or (own_words == 1 and share >= _WORDS_SUFFICE_BUT_ONE)
        if not (is_near or (shortfall <= _NEAR_MISS and self._is_relevant(claim, passages, _RELEVANT))):
            return None
        for clause in _foreign_clauses(claim, passages):
            alone = self._meaning.likeness(clause, passages)
            if alone and alone.score < (
                _BAR_FOR_A_CLAUSE_ACROSS_LANGUAGES if is_translated else _BAR_FOR_A_CLAUSE
            ):
                return None
        return likeness.statements

    def _may_compare(self) -> bool:
        self._comparisons += 1
        return self._comparisons <= _MOST_COMPARISONS and self._meaning.is_available

    def _is_relevant(self, claim: Claim, passages: Sequence[Passage], least: float) -> bool:
        logit = self._meaning.relevance(claim.text, passages)
        return logit is not None and logit >= least


def _share(words: frozenset[str], passages: Sequence[Passage]) -> float:
    return 1 - len(words.difference(*(passage.roots for passage in passages))) / len(words) if words else 1.0


def _foreign_clauses(claim: Claim, passages: Sequence[Passage]) -> Iterator[str]:
    """Clauses with hardly a word of the passages: an invention can ride on the tail of a true sentence."""
    parts = [part for clause in clauses(claim.prose) for part in re.split(r" (?:и|а|and) ", clause)]
    for part in parts if len(parts) > 1 else ():
        words = roots(part) - FRAMING_ROOTS
        if (
            len(words) >= (2 if has_verb(part) else 3)
            and _share(words, passages) < _WORDS_OF_A_FOREIGN_CLAUSE
        ):
            yield part
