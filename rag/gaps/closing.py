"""Which refused questions the base has come to answer."""

import time
from collections.abc import Mapping, Sequence

from istok.rag.answers.quoting.answer import quoted_answer
from istok.rag.base import KnowledgeBase
from istok.rag.progress import progress_bar
from istok.rag.retrieval.evidence import gather_evidence
from istok.rag.store.chats.closures import close_misses, is_news, note_checked, unchecked_misses

# Each costs a search whenever the base has changed.
MOST_CHECKED = 200


def close_answered(
    base: KnowledgeBase, refusals: Mapping[str, Sequence[int]], deadline: float
) -> tuple[set[int], int]:
    """Asks the most frequent subjects again, with no model. Gives the closed refusals and the number left."""
    subjects = sorted(refusals, key=lambda subject: -len(refusals[subject]))[:MOST_CHECKED]
    with base.database.reading() as connection:
        newest_chunk, due = unchecked_misses(
            connection, [each for subject in subjects for each in refusals[subject]]
        )
    subjects = [subject for subject in subjects if due.intersection(refusals[subject])]
    closed: set[int] = set()
    with progress_bar("Asking refused questions again", len(subjects), "questions") as bar:
        while subjects:
            subject = subjects.pop(0)
            evidence = gather_evidence(base, subject)
            answer = quoted_answer(subject, evidence, mode="rag", style="concise", encoders=base.encoders)
            with base.database.reading() as connection:
                answered = [each for each in refusals[subject] if is_news(connection, answer.citations, each)]
            note_checked(base.database, refusals[subject], newest_chunk)
            close_misses(base.database, answered)
            closed.update(answered)
            bar.update(1)
            if time.monotonic() > deadline:
                break
    return closed, len(subjects)
