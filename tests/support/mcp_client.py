"""The real MCP client, talking to a running service."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def _connected(service, mode="auto", headers=None):
    async with httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=60) as http:
        transport = streamable_http_client(f"{service.base_url}/mcp", http_client=http)
        async with Client(transport, mode=mode) as client:
            yield client


def call_tools(service, *calls, mode="auto", headers=None, progress=None):
    async def talk():
        async with _connected(service, mode, headers) as client:
            return [await client.call_tool(*call, progress_callback=progress) for call in calls]

    return asyncio.run(talk())


def tool_names(service, headers=None):
    async def talk():
        async with _connected(service, headers=headers) as client:
            return {tool.name for tool in (await client.list_tools()).tools}

    return asyncio.run(talk())
