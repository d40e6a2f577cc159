"""The three agents, and the one Runner that every door goes through."""

import logging

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService

from istok.agents import prompts
from istok.agents.grounded import GroundedAgent, NoModel
from istok.agents.steps import ANALYSIS_AGENT, QA_AGENT, retrieve_first, route
from istok.tools.knowledge import search_tool, survey_tool

qa_agent = GroundedAgent(
    name=QA_AGENT,
    description="Answers a question from the passages that a search finds, with checked citations.",
    instruction=prompts.QA_INSTRUCTION,
    tools=[search_tool],
    before_model_callback=retrieve_first,
)

analysis_agent = GroundedAgent(
    name=ANALYSIS_AGENT,
    description="Writes a report on the chosen sources, with checked citations.",
    instruction=prompts.ANALYSIS_INSTRUCTION,
    tools=[survey_tool],
    before_model_callback=retrieve_first,
)

root_agent = LlmAgent(
    name="istok",
    description="Cited answers from a team's documents, code and chats, in Russian and English.",
    model=NoModel(),
    include_contents="none",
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
        f"token usage metadata for agent {name} " in message for name in (QA_AGENT, ANALYSIS_AGENT)
    )


for module in ("runners", "telemetry._metrics"):
    logging.getLogger(f"google_adk.google.adk.{module}").addFilter(_applies)

# ADK expects an app to be named after its folder.
app = App(name="agents", root_agent=root_agent)
runner = Runner(app=app, session_service=InMemorySessionService())
