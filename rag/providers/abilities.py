"""What a server turns out to support. A rejected request is sent again without the cause."""

import logging
import re
from dataclasses import dataclass, replace
from typing import Any, Self

from istok.rag.providers.models import Provider
from istok.rag.providers.retrying import OUTPUT_LIMIT, ProviderError

logger = logging.getLogger(__name__)

_TOOLS = re.compile(r"tool|function", re.IGNORECASE)
_STREAM = re.compile(r"\bstream", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Abilities:
    calls_tools: bool = True
    streams: bool = True
    # It knows the output limit only as `max_completion_tokens` where ADK sends `max_tokens`, or the reverse.
    renames_limit: bool = False
    # Its replies open with thinking that only a closing tag marks.
    thinks_untagged: bool = False

    def after(self, error: ProviderError, provider: Provider) -> Self | None:
        """What to try after this rejection of a request that used these abilities; None to give up."""
        if error.is_rejection:
            may_rename = provider.kind == "openai" and provider.max_output_tokens and not self.renames_limit
            if may_rename and error.is_unexplained and OUTPUT_LIMIT.search(error.said):
                return replace(self, renames_limit=True)
            if self.calls_tools and _TOOLS.search(error.said):
                return replace(self, calls_tools=False)
            if self.streams and _STREAM.search(error.said):
                return replace(self, streams=False)
            if self.calls_tools and error.is_unexplained:
                return replace(self, calls_tools=False)
        return None


_known: dict[Provider, Abilities] = {}


def abilities_of(provider: Provider) -> Abilities:
    # On Ollama's `generate` route LiteLLM imitates tools by forcing every reply into JSON.
    return _known.get(provider) or Abilities(calls_tools=not provider.model.startswith("ollama/"))


def remember(provider: Provider, **learned: Any) -> None:
    """For the life of the process, so that only the first question pays for a rejected request."""
    if (updated := replace(abilities_of(provider), **learned)) != abilities_of(provider):
        logger.info("%s: %s", provider, learned)
        _known[provider] = updated
