"""The agents, and the one Runner that every entry point goes through."""

import logging

from google.adk.apps import App
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService

from istok.agents.analysis import AnalysisAgent
from istok.agents.qa import QuestionAgent, ReviewAgent
from istok.agents.root import RootAgent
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
