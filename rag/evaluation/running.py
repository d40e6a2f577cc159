"""Chooses the base that a set is asked of: a scratch one for its corpus, or the user's own."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from istok.config.environment import current_settings
from istok.config.errors import UsageError
from istok.rag.base import KnowledgeBase, open_base, using_base
from istok.rag.evaluation.scoring import SetReport, is_named, score_model, score_set
from istok.rag.evaluation.sets import Question, read_questions, write_corpus
from istok.rag.ingest.sync import ingest
from istok.rag.store.rows import documents_in
from istok.rag.values import Answer, Document


def evaluate(
    question_set: Path,
    *,
    corpus: Path | None = None,
    keep: Path | None = None,
    own_base: bool = False,
    ask: Callable[[Question], Answer] | None = None,
) -> SetReport:
    """With `ask`, the questions also go to the agents and their model."""
    questions = read_questions(question_set)
    warnings: list[str] = []
    with nullcontext(open_base()) if own_base else scratch_base(question_set, corpus, keep, warnings) as base:
        warnings += _absent_sources(base, questions)
        report = score_set(base, question_set.resolve().name, questions)
        if ask:
            with using_base(base):
                report = score_model(report, questions, ask)
    return report.model_copy(update={"warnings": [*warnings, *report.warnings]})


@contextmanager
def scratch_base(
    question_set: Path, corpus: Path | None, keep: Path | None, warnings: list[str]
) -> Iterator[KnowledgeBase]:
    with tempfile.TemporaryDirectory(prefix="istok-eval-") as temporary:
        folder = (keep or Path(temporary)).resolve() / question_set.resolve().name
        sources = _sources(question_set, corpus, folder / "corpus")
        scratch = {"ISTOK_HOME": folder / "base", "ISTOK_DATABASE_URL": None, "ISTOK_CHROMA_URL": None}
        with closing(KnowledgeBase(current_settings().model_copy(update=scratch))) as base:
            problems = ingest(base, [str(source) for source in sources]).problems
            warnings += [f"{problem.uri}: {problem.reason}" for problem in problems]
            yield base


def _sources(question_set: Path, corpus: Path | None, unpacked: Path) -> list[Path]:
    for packed in (question_set / "corpus.jsonl.gz", question_set / "corpus.jsonl"):
        if packed.is_file():
            write_corpus(packed, unpacked)
            return [unpacked]
    if (own := question_set / "corpus").is_dir():
        # A corpus of folders alone stands for a team's repositories, each a source of its own.
        entries = sorted(entry for entry in own.iterdir() if not entry.name.startswith("."))
        return entries if entries and all(entry.is_dir() for entry in entries) else [own]
    if corpus is None:
        raise UsageError(f"{question_set} has no corpus. Name one with --corpus, or use --own-base.")
    return [corpus]


def _absent_sources(base: KnowledgeBase, questions: list[Question]) -> list[str]:
    """A mistyped source would pass for a miss, so it is named."""
    by_name: dict[str, list[Document]] = {}
    with base.database.reading() as connection:
        for document in documents_in(connection, None).values():
            by_name.setdefault(document.name, []).append(document)
    everything = [document for named in by_name.values() for document in named]
    absent = [
        source
        for source in dict.fromkeys(source for question in questions for source in question.sources)
        if not any(is_named(each, source) for each in by_name.get(source.rpartition("/")[2], everything))
    ]
    return [f"{len(absent)} expected sources are not in the base, such as {absent[0]}."] if absent else []
