"""A quick start for a process that asks one question and ends."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


def start_loading() -> None:
    """The encoders load outside the GIL, on one core, while the rest is imported on another."""
    from istok.rag.base import open_base

    threading.Thread(target=open_base().warm_up).start()


@contextmanager
def one_question(question: str) -> Iterator[None]:
    from istok.rag.base import open_base
    from istok.rag.retrieval.query import checked_question

    checked_question(question)
    start_loading()
    base = open_base()
    base.is_short_lived = True
    try:
        yield
    finally:
        base.is_short_lived = False
