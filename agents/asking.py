"""Asking from code. Every call is one turn of the module-level Runner, in a session of its own."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping
from contextlib import aclosing
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from istok.agents.history import MAX_TURNS, Request
from istok.config.environment import Style, current_settings
from istok.config.errors import UsageError
from istok.config.metrics import QUESTION_SECONDS, QUESTIONS
from istok.rag.answers.wording import warnings_of
from istok.rag.retrieval.query import checked_question
from istok.rag.values import Answer, Limit, Mode, Stage, Turn

T = TypeVar("T")

DEFAULT_USER = "default_user"

Source = str | os.PathLike[str]
Sources = Source | Iterable[Source]
History = Iterable[Mapping[str, Any] | Turn]

_REQUEST = TypeAdapter(Request)
_starting = threading.Lock()


def ask_question(question: str, user_id: str = DEFAULT_USER) -> str:
    """A cited answer, or the refusal, with any warnings under it. Raises ValueError for a blank question."""
    return answer_text(answer(question, user_id=user_id))


async def ask_question_async(question: str, user_id: str = DEFAULT_USER) -> str:
    """`ask_question` for code that runs in an event loop."""
    return answer_text(await answer_async(question, user_id=user_id))


def answer(
    question: str,
    *,
    mode: Mode = "rag",
    style: Style | None = None,
    sources: Sources = (),
    history: History = (),
    user_id: str = DEFAULT_USER,
) -> Answer:
    """The answer with its citations. `sources` are uri prefixes, paths or file names to stay within."""
    with _starting:
        loop = _own_loop(os.getpid())
    work = answer_async(question, mode=mode, style=style, sources=sources, history=history, user_id=user_id)
    future = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        return future.result()
    finally:
        # After Ctrl-C, the model call must not go on in the background.
        future.cancel()


async def answer_async(question: str, **options: Any) -> Answer:
    """`answer` for Istok's own callers, with the options of `stream_answer` and `_request`."""
    return await last_of(stream_answer(question, stream=False, **options), Answer)


async def last_of(pieces: AsyncIterable[object], kind: type[T]) -> T:
    return [piece async for piece in pieces if isinstance(piece, kind)][-1]


async def stream_answer(
    question: str, *, user_id: str = DEFAULT_USER, stream: bool = True, **options: Any
) -> AsyncGenerator[str | Stage | Answer, None]:
    """Pieces of checked text that add up to `Answer.answer`, and then the Answer."""
    request, shown, stage, outcome = _request(question, **options), 0, Stage("searching"), "cancelled"
    if request.stages:
        yield stage
    # ADK takes a second or two to import: not before the input is known to be good, and not on the loop.
    running = await asyncio.to_thread(import_module, "istok.agents.running")
    try:
        with QUESTION_SECONDS.labels(request.mode).time():
            async with aclosing(running.run_turn(request, str(user_id), stream)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, str):
                        shown += len(piece)
                    elif isinstance(piece, Stage):
                        if piece == stage:
                            continue
                        stage = piece
                    else:
                        outcome = "answered" if piece.found else "refused"
                        outcome = "pleasantry" if piece.pleasantry else outcome
                        if rest := piece.answer[shown:]:
                            yield rest
                    yield piece
    except Exception as error:
        outcome = "invalid" if isinstance(error, UsageError) else "failed"
        raise
    finally:
        QUESTIONS.labels(request.mode, outcome).inc()


def answer_text(result: Answer) -> str:
    """The answer for an entry point that has only text to show, so the warnings go under it."""
    shown = warnings_of(result)
    warnings = [f"Warning: {each}" for each in result.raised if each.wording in shown]
    return "\n\n".join([result.answer, *warnings])


def _request(
    question: str, sources: Sources = (), history: History = (), allowed: Limit | None = None, **options: Any
) -> Request:
    """`allowed` is a caller's limit. The options are the other fields of a Request."""
    if not isinstance(question, str):
        raise UsageError("The question must be a string.")
    options["mode"] = options.get("mode") or "rag"
    options["style"] = options.get("style") or current_settings().ISTOK_STYLE
    chosen = [sources] if isinstance(sources, str | os.PathLike) else sources or ()
    names = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in chosen]
    asked = {"question": checked_question(question), "scope": {"sources": names, "allowed": allowed}}
    try:
        return _REQUEST.validate_python(asked | options | {"history": [*(history or ())][-MAX_TURNS:]})
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"Bad {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None


@cache
def _own_loop(_process: int) -> asyncio.AbstractEventLoop:
    """The loop for blocking callers, whose own thread may be running one already, as Jupyter's does."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="istok", daemon=True).start()
    return loop
