"""One turn of the Runner for a caller in code: a fresh session in, checked text and the Answer out."""

import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing

from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.genai import types

from istok.agents.application import runner
from istok.agents.events import stage_of
from istok.agents.state import RUN, Request, Run
from istok.config.errors import IstokError, UsageError
from istok.config.metrics import QUESTION_SECONDS, QUESTIONS
from istok.rag.values import Answer, Stage

# InMemorySessionService is not thread-safe. Its coroutines never suspend, so a plain lock will do.
_sessions = threading.Lock()


async def run_turn(
    request: Request, user_id: str, *, stream: bool
) -> AsyncGenerator[str | Stage | Answer, None]:
    outcome = "cancelled"
    try:
        with QUESTION_SECONDS.labels(request.mode).time():
            async with aclosing(_pieces(request, user_id, stream)) as pieces:
                async for piece in pieces:
                    if isinstance(piece, Answer):
                        outcome = (
                            "pleasantry" if piece.pleasantry else "answered" if piece.found else "refused"
                        )
                    yield piece
    except Exception as error:
        outcome = "invalid" if isinstance(error, UsageError) else "failed"
        raise
    finally:
        QUESTIONS.labels(request.mode, outcome).inc()


async def _pieces(request: Request, user_id: str, stream: bool) -> AsyncGenerator[str | Stage | Answer, None]:
    with _sessions:
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id=user_id)
    run = Run(request)
    try:
        events = runner.run_async(
            user_id=user_id,
            session_id=session.id,
            new_message=types.Content(role="user", parts=[types.Part(text=request.question)]),
            state_delta={RUN: run},
            run_config=RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE),
        )
        async with aclosing(events):
            async for event in events:
                if request.stages and (stage := stage_of(event)):
                    yield stage
                elif event.partial and event.content:
                    yield "".join(part.text or "" for part in event.content.parts or ())
    finally:
        # The service never evicts a session by itself.
        with _sessions:
            await runner.session_service.delete_session(
                app_name=runner.app_name, user_id=user_id, session_id=session.id
            )
    if not isinstance(run.outcome, Answer):
        raise run.outcome or IstokError("The agents ended their turn without an answer.")
    yield run.outcome
