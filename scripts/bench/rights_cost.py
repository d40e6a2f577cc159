"""What a signed-in user's rights add to the time of a search.

    uv run python -m scripts.bench.rights_cost ../shared/eval/aws-docs
    .ci/services uv run python -m scripts.bench.rights_cost ../shared/eval/aws-docs    # on PostgreSQL

The set's documents are dealt out among more projects than the user has. Each question is searched with no
limit and with the user's rights, in turns. The stored vectors are synthetic; all else is real.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import get_args

import click

from istok.config import Settings
from istok.rag.base import KnowledgeBase
from istok.rag.evaluation.sets import read_questions, write_corpus
from istok.rag.ingest.sync import ingest
from istok.rag.progress import progress_bar
from istok.rag.retrieval.evidence import find_passages
from istok.rag.store.accounts import Accounts
from istok.rag.store.rights import save_rights
from istok.rag.store.tables import documents
from istok.rag.values import Feature, Rights, Scope
from scripts.bench.synthetic import synthetic_base


def _scope_of_user(base: KnowledgeBase, projects: int, own: int) -> Scope:
    Accounts(base.database).sign_in("user", "user", "")
    with base.database.writing() as connection:
        dealt = documents.update().values(project_id=documents.c.id % projects + 1, feature="repository")
        connection.execute(dealt)
        held = {(project, feature) for project in range(1, own + 1) for feature in get_args(Feature)}
        save_rights(connection, "user", held)
    return Scope(allowed=Rights("user", 1))


@click.command(help=__doc__)
@click.argument("question_set", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--projects", default=2500, show_default=True, help="How many the base holds.")
@click.option("--own", default=2000, show_default=True, help="How many of them the user reads.")
def main(question_set: Path, projects: int, own: int) -> None:
    with tempfile.TemporaryDirectory(prefix="istok-rights-") as scratch:
        settings = Settings(
            ISTOK_HOME=Path(scratch, "home"),
            ISTOK_DATABASE_URL=os.environ.get("ISTOK_TEST_POSTGRES"),
            ISTOK_CHROMA_URL=os.environ.get("ISTOK_TEST_CHROMA"),
        )
        base = synthetic_base(settings)
        write_corpus(question_set, Path(scratch, "corpus"))
        ingest(base, [str(Path(scratch, "corpus"))])
        seconds: dict[Scope, list[float]] = {Scope(): [], _scope_of_user(base, projects, own): []}
        questions = read_questions(question_set)
        with progress_bar("Searching", len(questions), "questions") as bar:
            for number, question in enumerate(questions):
                # The second search of a question finds caches warm, so each goes first as often.
                for scope in list(seconds)[:: -1 if number % 2 else 1]:
                    started = time.perf_counter()
                    evidence = find_passages(base, question.question, scope=scope)
                    seconds[scope].append(time.perf_counter() - started)
                    if evidence.warnings:
                        raise click.ClickException(evidence.warnings[0])
                bar.update()
        print(f"{base.vectors.status().ready} chunks, {own} of {projects} projects")
        for average in (statistics.median, statistics.mean):
            free, limited = (average(taken) for taken in seconds.values())
            print(f"{average.__name__}: {free:.3f} s, and {limited:.3f} s with rights: {limited / free:.2f}x")
        base.close()


if __name__ == "__main__":
    main()
