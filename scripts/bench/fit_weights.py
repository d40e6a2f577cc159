"""Fits rag/retrieval/weights.json: the rankings, the choice of a quotation and the gates.

    python -m scripts.bench.fit_weights --keep DIR SET...

Each SET is a folder as `istok eval` takes it, and DIR keeps their bases and the reranker's logits. The models
are fitted one after another, each on what the earlier ones give. For each, the script prints by set how
often its first choice is right: with that set "in" the training data, and with that set left "out".
"""

import argparse
import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import get_args

import numpy as np
from tqdm import tqdm

from istok.rag.answers.quoting.choice import choose
from istok.rag.answers.quoting.excerpts import Excerpt, candidate_excerpts
from istok.rag.encoders.loading import Encoders
from istok.rag.evaluation.scoring import holds_evidence
from istok.rag.evaluation.sets import Question
from istok.rag.limits import MAX_CONTEXT_CHUNKS
from istok.rag.retrieval.evidence import READ_FOR_AN_ANSWER, gather_evidence, what_is_asked
from istok.rag.retrieval.gate import plausibility_features, support_features
from istok.rag.retrieval.ranking import Ranked, Ranking
from istok.rag.retrieval.readings import Search, best_readings
from istok.rag.retrieval.selection import context_options
from istok.rag.retrieval.weights import WEIGHTS_FILE, Features, Model, Profile, weights
from istok.rag.store.chunk_ids import Reach
from istok.rag.values import Evidence
from scripts.bench.fitting_data import Case, opened
from scripts.bench.polish import polish_ranking
from scripts.bench.regression import Choice, accuracy, fit, score, yes_or_no

# What is known of a feature beforehand. It keeps a quirk of one set from turning a weight around.
_HELPFUL = """
    bm25 stand_ins coverage together cosine heading path file_name identifier definition background date score
    named_service words_in_service relevance relevance_of_code lookup words words_around rare_words best_line
    words_of_record coverage_of_code
    excerpt_relevance excerpt_relevance_of_code certainty replies definition_head next_door same_file steps
    section handler type callee declaration caller declares
"""
_HARMFUL = """
    other_service side_file missing_names unknown_codes missing_date behind_best lacks_number lacks_name
    lacks_date place
"""
SIGNS = dict.fromkeys(_HELPFUL.split(), 1) | dict.fromkeys(_HARMFUL.split(), -1)
RIDGE = 0.3
# The share of answerable questions that the loose gate lets through.
PLAUSIBLE_RECALL = 0.995
# How many of the other sets' questions each base is asked, as questions that it has nothing on.
OFF_TOPIC = 12
# What answering an unanswerable question costs, against 1 for refusing one that would be answered rightly.
COST_OF_MISLEADING = 1.5
# About how many of each set's questions fit the profiles that lack an encoder.
FEWER_QUESTIONS = 35
ENCODERS: dict[Profile, dict[str, str]] = {
    "reranker": {},
    "embedder": {"ISTOK_RERANKER": "none"},
    "keywords": {"ISTOK_RERANKER": "none", "ISTOK_EMBEDDER": "none"},
}


@cache
def ranking_of(case: Case) -> Ranking:
    search = Search(case.base, Reach(None), MAX_CONTEXT_CHUNKS, READ_FOR_AN_ANSWER)
    return best_readings(search, search.retyped(case.question.question), case.question.history)[0]


@cache
def excerpts_of(case: Case) -> tuple[Evidence, list[Excerpt]]:
    evidence = gather_evidence(case.base, case.question.question, history=case.question.history)
    return evidence, candidate_excerpts(evidence, case.base.encoders)


def choices(case: Case, options: Sequence[Features], parts: list[list[bool]]) -> Iterator[Choice]:
    for right in parts:
        if any(right):
            yield Choice(case.group, options, right, case.weight / len(parts))


def among(case: Case, ranked: Sequence[Ranked]) -> list[list[bool]]:
    return case.right([(each.candidate.hit, each.candidate.hit.chunk.text) for each in ranked])


def first_stage(case: Case, profile: Profile) -> Iterator[Choice]:
    if case.question.sources:
        ranked = ranking_of(case).best_first
        yield from choices(case, [each.features for each in ranked], among(case, ranked))


def reranked(case: Case, profile: Profile) -> Iterator[Choice]:
    if case.question.sources:
        ranked = ranking_of(case).best_first
        yield from choices(case, [each.reranked_features() for each in ranked], among(case, ranked))


def support(case: Case, profile: Profile) -> Iterator[Choice]:
    ranking = ranking_of(case)
    if best := ranking.best_first[:1]:
        is_right = any(right[0] for right in among(case, best))
        yield from verdict(case, support_features(ranking, best[0]), is_right)


def plausible(case: Case, profile: Profile) -> Iterator[Choice]:
    is_off_topic = case.question.kind == "off-topic"
    if (case.question.sources or is_off_topic) and (ranking := ranking_of(case)).best_first:
        yield yes_or_no(case.group, plausibility_features(ranking), not is_off_topic, case.weight)


def context(case: Case, profile: Profile) -> Iterator[Choice]:
    if case.question.sources:
        ranking = ranking_of(case)
        asks = what_is_asked(case.base, ranking)
        with case.base.database.reading() as connection:
            options = context_options(connection, ranking, None, asks)
        parts = case.right([(hit, hit.chunk.text) for hit, _ in options])
        yield from choices(case, [features for _, features in options], parts)


def excerpt(case: Case, profile: Profile) -> Iterator[Choice]:
    if case.question.sources:
        _, found = excerpts_of(case)
        yield from choices(
            case, [each.features for each in found], case.right([(e.hit, e.text) for e in found])
        )


def answer(case: Case, profile: Profile) -> Iterator[Choice]:
    evidence, found = excerpts_of(case)
    if found and evidence.confident and not evidence.listing:
        choice = choose(evidence, found, profile)
        if case.question.evidence:
            is_right = any(holds_evidence(case.question, (each.text for each in choice.excerpts)))
        else:
            is_right = any(case.right([(each.hit, "") for each in choice.excerpts])[0])
        yield from verdict(case, choice.features, is_right)


def verdict(case: Case, features: Features, is_right: bool) -> Iterator[Choice]:
    """A set that names only files does not name every file that answers, so its other picks prove nothing."""
    if is_right or case.question.evidence is not None or not case.question.sources:
        yield yes_or_no(case.group, features, is_right, case.weight * (1 if is_right else COST_OF_MISLEADING))


MODELS: dict[Model, Callable[[Case, Profile], Iterator[Choice]]] = {
    "first_stage": first_stage,
    "reranked": reranked,
    "support": support,
    "plausible": plausible,
    "context": context,
    "excerpt": excerpt,
    "answer": answer,
}


def off_topic(cases: Sequence[Case]) -> list[Case]:
    """Encyclopedia questions for the engineering bases, and engineers' questions for the others."""
    chance, added = random.Random(0), []
    for case in {each.group: each for each in cases}.values():
        is_general = bool(case.question.answers) and case.group != "examples"
        others = [
            each.question.question
            for each in cases
            if not each.question.history and (each.question.evidence if is_general else each.question.answers)
            if each.group not in (case.group, "examples")
        ]
        for text in chance.sample(others, min(OFF_TOPIC, len(others))):
            added.append(
                replace(case, question=Question(question=text, sources=[], kind="off-topic"), weight=1.0)
            )
    return added


def fit_model(profile: Profile, model: Model, cases: Sequence[Case], *, validate: bool = True) -> None:
    if model == "plausible":
        cases = [*cases, *off_topic(cases)]
    data = [
        each
        for case in tqdm(cases, f"{profile} {model}", mininterval=10)
        for each in MODELS[model](case, profile)
    ]
    fitted = fit(data, RIDGE, SIGNS)
    for group in dict.fromkeys(each.group for each in data) if validate else ():
        own, others = ([each for each in data if (each.group == group) == is_own] for is_own in (True, False))
        left_out = accuracy(fit(others, RIDGE, SIGNS), own) if others else float("nan")
        print(f"{profile:9} {model:12} {group:16} in {accuracy(fitted, own):.2f}, out {left_out:.2f}")
    if model == "plausible":
        answerable = [score(fitted, each.options[0]) for each in data if each.right[0]]
        fitted["bias"] = round(
            fitted["bias"] - float(np.quantile(answerable, 1 - PLAUSIBLE_RECALL)) + 0.01, 2
        )
    weights()[profile][model] = fitted


def fit_profile(
    profile: Profile, cases: Sequence[Case], models: Sequence[Model], *, validate: bool = True
) -> None:
    for base in {each.base for each in cases}:
        base.encoders = Encoders(base.settings.model_copy(update=ENCODERS[profile]))
    if profile != "reranker":
        groups = [list(own) for _, own in groupby(cases, lambda each: each.group)]
        cases = [
            replace(each, weight=1.0) for own in groups for each in own[:: len(own) // FEWER_QUESTIONS or 1]
        ]
    excerpts_of.cache_clear()
    for model in models:
        if model in ("first_stage", "reranked", "support"):
            ranking_of.cache_clear()
        if model != "reranked" or profile == "reranker":
            fit_model(profile, model, cases, validate=validate)
        if (profile, model) == ("reranker", "reranked"):
            ranking_of.cache_clear()
            polish_ranking([(case, ranking_of(case)) for case in cases if case.question.sources])
        stored = json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")) | {profile: weights()[profile]}
        WEIGHTS_FILE.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--profile", action="append", choices=get_args(Profile))
    parser.add_argument("--model", action="append", choices=list(MODELS))
    arguments = parser.parse_args()
    with opened(arguments.sets, arguments.keep) as cases:
        for profile in arguments.profile or get_args(Profile):
            fit_profile(profile, cases, arguments.model or list(MODELS))


if __name__ == "__main__":
    main()
