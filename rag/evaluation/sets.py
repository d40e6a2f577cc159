"""A question set on disk: `questions.jsonl`, and a corpus as `corpus.jsonl[.gz]` or a `corpus` folder."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError, field_validator

from istok.config.errors import UsageError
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
    path = question_set / "questions.jsonl" if question_set.is_dir() else question_set
    questions = list(read_lines(path, Question))
    if not questions:
        raise UsageError(f"{path} holds no questions.")
    return questions


def packed_corpus(set_folder: Path) -> Path | None:
    files = (set_folder / "corpus.jsonl.gz", set_folder / "corpus.jsonl")
    return next((path for path in files if path.is_file()), None)


def write_corpus(set_folder: Path, target: Path) -> None:
    """Write a set's packed corpus out as files. Files that are already right are left untouched."""
    packed = packed_corpus(set_folder)
    if packed is None:
        raise UsageError(f"{set_folder} holds no corpus.jsonl or corpus.jsonl.gz.")
    target = target.resolve()
    for file in read_lines(packed, _CorpusFile):
        path, content = (target / file.path).resolve(), file.text.encode()
        if target not in path.parents:
            raise UsageError(f"{packed}: the path {file.path!r} leads out of the corpus. Make it relative.")
        if not (path.is_file() and path.read_bytes() == content):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def read_lines(path: Path, model: type[Line]) -> Iterator[Line]:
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
