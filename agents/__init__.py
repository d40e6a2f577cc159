"""Istok's ADK agents, and the functions that ask them. ADK loads on first use."""

from importlib import import_module
from typing import Any

from istok.agents.asking import answer, ask_question, ask_question_async

__all__ = ["answer", "ask_question", "ask_question_async", "root_agent", "runner"]


def __getattr__(name: str) -> Any:
    # ADK's commands look for `app` here, and `adk eval` for `agent`.
    if name not in ("agent", "app", "root_agent", "runner"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from istok.agents.running import app, root_agent, runner

    agent = import_module("istok.agents.agent")
    return {"agent": agent, "app": app, "root_agent": root_agent, "runner": runner}[name]
