"""The OpenAI client that ADK's model class is given. It has its own file since the SDK is slow to import."""

from typing import Any

from openai import AsyncOpenAI


class OpenAIClient(AsyncOpenAI):
    async def post(self, path: str, *, body: Any = None, **options: Any) -> Any:
        # ADK sends `"tools": null` and the like, which the protocol's schema does not allow.
        body = {name: value for name, value in body.items() if value is not None}
        return await super().post(path, body=body, **options)
