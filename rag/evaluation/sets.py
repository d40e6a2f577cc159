"""A question set on disk: `questions.jsonl`, and a corpus as `corpus.jsonl[.gz]` or a `corpus` folder."""

import gzip
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError, field_validator

from istok.config.environment import current_settings
from istok.config.errors import UsageError
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.sync import ingest
from istok.rag.retrieval.query import checked_question
from istok.rag.values import Turn

Line = TypeVar("Line", bound=BaseModel)


class Question(BaseModel):
    question: str
    # The files that answer it, by the end of their path. With none, the right reply is a refusal.
    sources: list[str]
    answers: list[str] = []
    # The exact texts that a full answer rests on: empty for a refusal, None where they are not listed.
    evidence: list[str] | None = None
    # Any label, for figures by kind of question.
    kind: str | None = None
    history: list[Turn] = []

    _check = field_validator("question")(checked_question)


class _CorpusFile(BaseModel):
    path: str
    text: str


def read_questions(question_set: Path) -> list[Question]:
    """The questions of a set's folder, or of a bare questions file."""
    return read_all(question_set, "questions", Question)


def read_all(path: Path, name: str, model: type[Line]) -> list[Line]:
    file = path / f"{name}.jsonl" if path.is_dir() else path
    if not (lines := list(_read_lines(file, model))):
        raise UsageError(f"{file} holds no {name}.")
    return lines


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
            _write_corpus(packed, unpacked)
            return [unpacked]
    if (own := question_set / "corpus").is_dir():
        # A corpus of folders alone stands for a team's repositories, each a source of its own.
        entries = sorted(entry for entry in own.iterdir() if not entry.name.startswith("."))
        return entries if entries and all(entry.is_dir() for entry in entries) else [own]
    if corpus is None:
        raise UsageError(f"{question_set} has no corpus. Name one with --corpus, or use --own-base.")
    return [corpus]


def _write_corpus(packed: Path, target: Path) -> None:
    """Write a packed corpus out as files. Files that are already right are left untouched."""
    target = target.resolve()
    for file in _read_lines(packed, _CorpusFile):
        path, content = (target / file.path).resolve(), file.text.encode()
        if target not in path.parents:
            raise UsageError(f"{packed}: the path {file.path!r} leads out of the corpus. Make it relative.")
        if not (path.is_file() and path.read_bytes() == content):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _read_lines(path: Path, model: type[Line]) -> Iterator[Line]:
    number = 0
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):  # noqa: B007 - the error below names it
                if line.strip():
                    yield model.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise UsageError(f"{path}, line {number}: {field + ': ' if field else ''}{first['msg']}") from None
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
