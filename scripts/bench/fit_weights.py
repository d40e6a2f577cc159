"""Fits rag/retrieval/weights.json: the ranker and the two gates.

    python -m scripts.bench.fit_weights --keep DIR SET...

Each SET is a folder as `istok eval` takes it, and DIR keeps their bases and the reranker's logits. For each
model the script prints how often its first choice is right on each set when that set is left out of the fit,
and how much the loss on left-out sets grows without each feature. A feature that adds nothing should go.
"""

import argparse
import json
import random
import shelve
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from unittest.mock import patch

import numpy as np

from istok.rag.answers.quoting.choice import choose
from istok.rag.base import KnowledgeBase
from istok.rag.encoders.local import Reranker
from istok.rag.evaluation.scoring import holds_evidence, is_named
from istok.rag.evaluation.sets import Question, read_questions, scratch_base
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.retrieval.evidence import chunks_of, evidence_of, offered_list
from istok.rag.retrieval.gate import list_features, plausibility_features
from istok.rag.retrieval.intents import asking_terms
from istok.rag.retrieval.mentions import masked
from istok.rag.retrieval.ranking import WEIGHTS_FILE, Features, Ranking, rank, weights
from istok.rag.store.rows import Reach
from istok.rag.understanding.message import understand
from istok.rag.values import Hit
from scripts.bench.regression import Choice, fit, report, score, yes_or_no

RANKED_CHUNKS = 60
OF_RERANKER = {"read", "relevance", "relevance_in_other_language"}
# The share of answerable questions that the first gate lets through.
PLAUSIBLE_RECALL = 0.995
# How many unanswerable questions of each of two kinds are made up for each set.
MADE_UP = 12
# What a wrong quotation costs, against 1 for refusing a right one. Only sets with evidence show most of them.
COST_OF_MISLEADING = {"with evidence": 2.4, "without": 0.55}


@dataclass(frozen=True)
class Case:
    group: str
    base: KnowledgeBase
    question: Question
    # Small sets count nearly as much as large ones.
    weight: float

    def ranked(self) -> Ranking:
        query = understand(self.base, self.question.question, mode="rag", history=self.question.history).query
        return rank(self.base, query, Reach(None), MAX_CONTEXT_CHUNKS)

    def right(self, pieces: Sequence[tuple[Hit, str]]) -> list[list[bool]]:
        """For each part of the answer, which of these texts hold it. A text counts only in a right file."""
        question = self.question
        in_source = [any(is_named(hit.document, each) for each in question.sources) for hit, _ in pieces]
        texts = [text if is_in else "" for is_in, (_, text) in zip(in_source, pieces, strict=True)]
        if question.evidence:
            return [[part in text for text in texts] for part in question.evidence]
        holding = [any(each.casefold() in text.casefold() for each in question.answers) for text in texts]
        return [holding if any(holding) else in_source]

    def choices(self, options: Sequence[dict[str, float]], pieces: Sequence[tuple[Hit, str]]) -> list[Choice]:
        parts = self.right(pieces)
        return [Choice(self.group, options, right, self.weight / len(parts)) for right in parts if any(right)]

    def verdict(self, features: Features, pieces: Sequence[tuple[Hit, str]]) -> Iterator[Choice]:
        """Whether an answer of these texts should be given."""
        question = self.question
        if question.evidence is None:
            is_right = any(self.right([(hit, "") for hit, _ in pieces])[0])
        else:
            is_right = any(holds_evidence(question, (text for _, text in pieces)))
        cost = COST_OF_MISLEADING["without" if question.evidence is None else "with evidence"]
        # A set that names only files does not name every file that answers, so its other picks prove nothing.
        if is_right or question.evidence is not None or not question.sources:
            yield yes_or_no(self.group, features, is_right, self.weight * (1 if is_right else cost))


Ranked = Sequence[tuple[Case, Ranking]]


def made_up(ranked: Ranked) -> Iterator[Case]:
    """Questions from sets on other subjects, and a set's own with a word of those for their subject."""
    chance = random.Random(0)
    asked = [
        (case, ranking) for case, ranking in ranked if case.question.sources and not case.question.history
    ]

    # Sets that list answers and no evidence are about the world, and the rest are about software.
    general = {case.group for case, _ in asked if case.question.answers}
    general -= {case.group for case, _ in asked if case.question.evidence}

    def subjects(ranking: Ranking) -> list[str]:
        return [word for term, word in ranking.query.words.items() if term not in asking_terms()]

    for group in dict.fromkeys(case.group for case, _ in asked):
        own = [(case, ranking) for case, ranking in asked if case.group == group and subjects(ranking)]
        others = [ranking for case, ranking in asked if (case.group in general) != (group in general)]
        for other in chance.sample(others, min(MADE_UP, len(others))):
            yield replace(
                own[0][0],
                question=Question(question=other.query.text, sources=[], kind="off-topic"),
                weight=1.0,
            )
        words = sorted({word for ranking in others for word in subjects(ranking) if len(word) > 4})
        for case, ranking in chance.sample(own, min(MADE_UP, len(own))):
            word = max(subjects(ranking), key=lambda each: ranking.query.text.lower().rfind(each))
            alike = [each for each in words if each.isascii() == word.isascii()] or words
            text = masked(ranking.query.text.lower(), [word], chance.choice(alike))
            yield replace(case, question=Question(question=text, sources=[], kind="swapped"), weight=1.0)


def ranker_data(ranked: Ranked) -> Iterator[Choice]:
    for case, ranking in ranked:
        best = ranking.best_first[:RANKED_CHUNKS]
        pieces = [(each.candidate.hit, each.candidate.hit.chunk.text) for each in best]
        yield from case.choices([dict(each.features) for each in best], pieces)


def fit_ranker(ranked: Ranked) -> dict[str, float]:
    """The features that choose what the reranker reads are fitted without its logits, and then scaled."""
    data = list(ranker_data(ranked))
    unread = [
        replace(
            each,
            options=[
                {name: value for name, value in option.items() if name not in OF_RERANKER}
                for option in each.options
            ],
        )
        for each in data
    ]
    first = fit(unread)
    report("rank, before reranking", unread)
    read = [
        replace(
            each,
            options=[
                {"first": score(first, option)} | {name: option[name] for name in OF_RERANKER & option.keys()}
                for option in each.options
            ],
        )
        for each in data
    ]
    second = fit(read)
    report("rank", read)
    scale = second.pop("first")
    return {name: round(scale * weight, 2) for name, weight in first.items()} | second


def fit_plausible(ranked: Ranked) -> dict[str, float]:
    data = [
        yes_or_no(case.group, plausibility_features(ranking), bool(case.question.sources), case.weight)
        for case, ranking in ranked
        if ranking.best_first and (case.question.sources or case.question.kind == "off-topic")
    ]
    fitted = fit(data)
    report("plausible", data)
    answerable = [score(fitted, each.options[0]) for each in data if each.right[0]]
    return fitted | {"bias": round(fitted["bias"] - float(np.quantile(answerable, 1 - PLAUSIBLE_RECALL)), 2)}


def answer_data(ranked: Ranked) -> Iterator[Choice]:
    """One table picks the excerpt, and says whether to quote it or to give the map's list."""
    for case, ranking in ranked:
        with case.base.database.reading() as connection:
            entries, _ = offered_list(connection, ranking, None)
            listed = [(hit, hit.chunk.text) for hit in chunks_of(connection, entries, None)]
        if features := list_features(ranking, entries):
            yield from case.verdict(features, listed)
        evidence = evidence_of(case.base, ranking, Reach(None))
        if evidence.listing or not (choice := choose(evidence, case.base.encoders)):
            continue
        pieces = [(each.hit, "\n".join(own.text for own in shown)) for each, shown in choice.options]
        yield from case.choices([dict(each.features) for each, _ in choice.options], pieces)
        yield from case.verdict(choice.features, [(each.hit, each.text) for each in choice.quoted])


def remember_logits(stack: ExitStack, keep: Path) -> None:
    logits, rerank = stack.enter_context(shelve.open(keep / "logits")), Reranker.score  # noqa: SIM115

    def remembered(self: Reranker, query: str, passages: Sequence[str], max_tokens: int) -> list[float]:
        keys = [blake2b(f"{self.name} {max_tokens} {query} {each}".encode()).hexdigest() for each in passages]
        if new := {key: each for key, each in zip(keys, passages, strict=True) if key not in logits}:
            logits.update(zip(new, rerank(self, query, list(new.values()), max_tokens), strict=True))
        return [logits[key] for key in keys]

    stack.enter_context(patch.object(Reranker, "score", remembered))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--keep", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.keep.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        remember_logits(stack, arguments.keep)
        cases = []
        for folder in arguments.sets:
            base = stack.enter_context(scratch_base(folder, None, arguments.keep, []))
            questions = read_questions(folder)
            cases += [Case(folder.name, base, each, 100 / (len(questions) + 30)) for each in questions]
        # Each model is fitted on what the earlier ones give.
        weights()["rank"] = fit_ranker([(case, case.ranked()) for case in cases if case.question.sources])
        ranked = [(case, case.ranked()) for case in cases]
        ranked += [(case, case.ranked()) for case in made_up(ranked)]
        weights()["plausible"] = fit_plausible(ranked)
        # The weights choose what the reranker reads, so a second round sees their own choices.
        for _ in range(2):
            weights()["answer"] = fit(data := list(answer_data(ranked)))
        report("answer", data)
    WEIGHTS_FILE.write_text(json.dumps(weights(), indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
