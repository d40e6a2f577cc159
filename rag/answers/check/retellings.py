"""A translation or a paraphrase that takes a neighbour's value or lifts a prohibition.

Few words are shared, so the embedder says which sentence the claim renders.
"""

import re
from collections.abc import Sequence

from istok.rag.answers.check.arithmetic import is_same
from istok.rag.answers.check.conflicts import denies_anything
from istok.rag.answers.check.framing import clauses
from istok.rag.answers.check.literals import Claim, without_quantities
from istok.rag.answers.check.meaning import Meaning, in_words
from istok.rag.answers.check.quantities import Quantity
from istok.rag.answers.check.topics import shares_language
from istok.rag.answers.passages import Passage, Statement, roots

# How much more alike than every sentence with the claimed value a sentence with another value must be.
_CLEAR_LEAD = 0.1
_WORDS_OF_A_CLAUSE = 2
_PROHIBITION = re.compile(
    r"^\W*(?:never|do not|don['’]t)\b|\b(?:must (?:not|never)|нельзя|запрещ\w+)\b", re.I
)


def borrowed_value(claim: Claim, passages: Sequence[Passage], meaning: Meaning) -> Quantity | None:
    """A value that the passages hold, but not in the sentence that the claim renders."""
    sentences = [each for passage in passages for each in passage.statements if each.form == "sentence"]
    for claimed in claim.quantities:
        holders = [each for each in sentences if _any_holds([each], claimed)]
        rivals = [each for each in sentences if each not in holders and _has_rival(each, claimed, claim)]
        if not holders or not rivals:
            continue
        parts = (part for clause in clauses(claim.prose) for part in re.split(" (?:и|and) ", clause))
        clause = next((each for each in parts if claimed.text in each), claim.prose)
        beside = [each for each in claim.quantities if each != claimed and each.text in clause]
        if any(_any_holds(rivals, each) and not _any_holds(holders, each) for each in beside):
            return claimed
        # Equal digits draw sentences together whatever they say.
        said = without_quantities(clause)
        if len(roots(said)) < _WORDS_OF_A_CLAUSE:
            said = without_quantities(claim.prose)
        if shares_language(claim, passages) and _most_shared(said, holders) >= _most_shared(said, rivals):
            continue
        scores = meaning.scores(said, [without_quantities(in_words(each)) for each in [*holders, *rivals]])
        if scores and max(scores[len(holders) :]) - max(scores[: len(holders)]) > _CLEAR_LEAD:
            return claimed
    return None


def _most_shared(text: str, statements: Sequence[Statement]) -> int:
    return max(len(roots(text) & statement.roots) for statement in statements)


def _any_holds(statements: Sequence[Statement], claimed: Quantity) -> bool:
    return any(is_same(claimed, given) for statement in statements for given in statement.quantities)


def _has_rival(statement: Statement, claimed: Quantity, claim: Claim) -> bool:
    return any(
        given.measure
        and claimed.measure
        and given.measure.dimension == claimed.measure.dimension
        and not given.figurative
        and not any(is_same(each, given) for each in claim.quantities)
        for given in statement.quantities
    )


def lifts_a_prohibition(claim: Claim, nearest: Statement) -> bool:
    """Whether the sentence that the claim renders does nothing but forbid, and the claim denies nothing."""
    only_forbids = _PROHIBITION.search(nearest.reading) and not re.search("[,;]", nearest.reading)
    return nearest.form == "sentence" and bool(only_forbids) and not denies_anything(claim.text)
