"""The OpenAI client that ADK's model class is given. It has its own file since the SDK is slow to import."""

import json
from typing import Any

from openai import AsyncOpenAI

_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class OpenAIClient(AsyncOpenAI):
    # ADK always sends a limit of 4,096, which is past some servers' windows and too low for thinking.
    sends_limit = False
    renames_limit = False

    async def post(self, path: str, *, body: Any = None, **options: Any) -> Any:
        # ADK sends `"tools": null` and the like, which the protocol's schema does not allow.
        body = {
            _OTHER_NAME.get(name, name) if self.renames_limit else name: value
            for name, value in body.items()
            if value is not None and (self.sends_limit or name not in _OTHER_NAME)
        }
        # ADK dumps a tool's result as ASCII JSON, in which each Russian letter costs six characters.
        for message in body.get("messages", ()):
            if message["role"] == "tool":
                message["content"] = json.loads(message["content"])["result"]
        return await super().post(path, body=body, **options)
