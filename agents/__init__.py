"""Istok's ADK agents, and the functions that ask them. Each name loads on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from istok.agents.asking import answer, ask_question, ask_question_async
    from istok.agents.running import root_agent, runner

__all__ = ["answer", "ask_question", "ask_question_async", "root_agent", "runner"]


def __getattr__(name: str) -> Any:
    # ADK's commands look for `app` here, and `adk eval` for `agent`.
    if name == "agent":
        return import_module("istok.agents.agent")
    if name in ("app", "root_agent", "runner"):
        return getattr(import_module("istok.agents.running"), name)
    if name in __all__:
        return getattr(import_module("istok.agents.asking"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
