"""What `adk web` and `adk run` load. ADK imports this file under a second name, so it only re-exports."""

from istok.agents.running import app, root_agent

__all__ = ["app", "root_agent"]
