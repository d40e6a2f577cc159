"""The three agents, and the one Runner that every door goes through."""

import logging

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools.function_tool import FunctionTool

from istok.agents import prompts
from istok.agents.grounded import CheckedModel, NoModel
from istok.agents.steps import ANALYSIS_AGENT, QA_AGENT, retrieve_first, route
from istok.tools.knowledge import search_tool, survey_tool


def _grounded(name: str, description: str, instruction: str, tool: FunctionTool) -> LlmAgent:
    return LlmAgent(
        name=name,
        description=description,
        instruction=instruction,
        model=CheckedModel(),
        include_contents="none",
        tools=[tool],
        before_model_callback=retrieve_first,
        # Otherwise the next message would stay with this agent, and `/search` would reach a model.
        disallow_transfer_to_parent=True,
        disallow_transfer_to_peers=True,
    )


qa_agent = _grounded(
    QA_AGENT,
    "Answers a question from the passages that a search finds, with checked citations.",
    prompts.QA_INSTRUCTION,
    search_tool,
)
analysis_agent = _grounded(
    ANALYSIS_AGENT,
    "Writes a report on the chosen sources, with checked citations.",
    prompts.ANALYSIS_INSTRUCTION,
    survey_tool,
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
