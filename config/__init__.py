"""Settings, errors and logging."""

from typing import TYPE_CHECKING

from istok.config.environment import Settings, current_settings

if TYPE_CHECKING:
    settings: Settings

__all__ = ["Settings", "settings"]


def __getattr__(name: str) -> Settings:
    # Read on first use, so that a bad setting cannot break a mere import.
    if name == "settings":
        return current_settings()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
