import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

from istok.rag.answers.wording import REFUSAL
from tests.support.service import QUESTION


def test_an_sdk_client_searches_and_asks_over_stdio(kb, model):
    calls = [
        ("search", {"query": "код выкладка оклад", "top_k": 2}),
        ("ask", {"question": QUESTION, "style": "concise"}),
        ("ask", {"question": QUESTION, "sources": [str(kb / "payroll")]}),
        ("ask", {"question": " "}),
        ("search", {"query": QUESTION, "sources": ["gitlab://absent"]}),
        ("ask", {"question": "Кто придумал секретный код?"}),
        ("map", {}),
        ("grep", {"pattern": ".", "limit": 1}),
        ("read", {"path": "secret.txt"}),
        ("read", {"path": "secret.txt", "sources": [str(kb / "payroll")]}),
    ]
    model.script(lambda request: REFUSAL if "Кто придумал" in request.prompt else "Секретный код — 1234 [1].")

    async def talk():
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "istok.cli.main", "mcp"], env=dict(os.environ)
        )
        async with Client(command) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    tools, (found, answered, refused, blank, unmatched, near, mapped, lines, opened, outside) = asyncio.run(
        talk()
    )

    assert [tool.name for tool in tools] == [
        "search",
        "ask",
        "map",
        "grep",
        "read",
        "outline",
        "symbol",
        "history",
    ]
    assert all(tool.annotations.read_only_hint for tool in tools)
    assert all("citations" in tool.output_schema["properties"] for tool in tools[:2])
    assert mapped.structured_content == {"services": [], "details": None}
    assert (len(lines.structured_content["lines"]), lines.structured_content["has_more"]) == (1, True)
    assert "1234" in opened.structured_content["passages"][0]["text"]
    assert outside.is_error and "There is no “secret.txt”" in outside.content[0].text
    assert not found.is_error, found.content
    assert len(found.structured_content["citations"]) == 2
    assert "1234 [1] (источник: secret.txt)" in answered.content[0].text
    assert answered.structured_content["citations"][0]["uri"].endswith("secret.txt#L1")
    assert (refused.is_error, refused.content[0].text) == (False, REFUSAL)
    assert blank.is_error and unmatched.is_error and "gitlab://absent" in unmatched.content[0].text
    refusal, places = (block.text for block in near.content)
    assert refusal == REFUSAL
    assert places.startswith(f"Где можно поискать:\n- {near.structured_content['related'][0]['uri']}")
    assert len(model.requests) == 2
