"""The tree of agents, the one Runner that every entry point goes through, and one turn of it."""

import logging
import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing

from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from istok.agents.events import stage_of
from istok.agents.flow import RUN, AnalysisAgent, QuestionAgent, ReviewAgent, RootAgent, Run, route
from istok.agents.history import Request
from istok.config.errors import IstokError
from istok.rag.values import Answer, Stage
from istok.tools.navigation import MODEL_TOOLS, search_tool, survey_tool

qa_agent = QuestionAgent(
    name="qa_agent",
    description="Answers a question: searches, follows the code with exact tools, and writes a cited draft.",
    tools=[*MODEL_TOOLS],
    sub_agents=[ReviewAgent(name="review", description="Checks each claim of a draft against its chunks.")],
)
analysis_agent = AnalysisAgent(
    name="analysis_agent",
    description="Writes a report: surveys the sources, plans its sections, and has each one answered.",
    tools=[survey_tool],
    answerer=qa_agent,
)
root_agent = RootAgent(
    name="istok",
    description="Cited answers from a team's documents, code and chats, in Russian and English.",
    tools=[search_tool],
    sub_agents=[qa_agent, analysis_agent],
    before_model_callback=route,
)


def _applies(record: logging.LogRecord) -> bool:
    """False for two ADK warnings that would reach every user's stderr, and that mean nothing here.

    A transfer sends no prompt that a cache could save, and a failed call has no token counts.
    """
    message = record.getMessage()
    return not message.startswith('App "agents" can transfer') and not any(
        f"token usage metadata for agent {agent.name} " in message for agent in root_agent.sub_agents
    )


for module in ("runners", "telemetry._metrics"):
    logging.getLogger(f"google_adk.google.adk.{module}").addFilter(_applies)

# ADK expects an app to be named after its folder.
app = App(name="agents", root_agent=root_agent)
runner = Runner(app=app, session_service=InMemorySessionService())

# InMemorySessionService is not thread-safe. Its coroutines never suspend, so a plain lock will do.
_sessions = threading.Lock()


async def run_turn(
    request: Request, user_id: str, stream: bool
) -> AsyncGenerator[str | Stage | Answer, None]:
    """For a caller in code: a fresh session in, checked text and the Answer out."""
    with _sessions:
        session = await runner.session_service.create_session(app_name=app.name, user_id=user_id)
    run = Run(request)
    events = runner.run_async(
        user_id=user_id,
        session_id=session.id,
        new_message=types.UserContent(request.question),
        state_delta={RUN: run},
        run_config=RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE),
    )
    try:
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
                app_name=app.name, user_id=user_id, session_id=session.id
            )
    if not isinstance(run.outcome, Answer):
        raise run.outcome or IstokError("The agents ended their turn without an answer.")
    yield run.outcome
