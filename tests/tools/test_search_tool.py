import asyncio
import re

import pytest
from google.adk.agents import LlmAgent
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools.function_tool import FunctionTool
from google.genai import types

from istok.agents.research import call
from istok.tools import search_knowledge_base
from tests.support.entry_points import ASK_MARS, ASK_SECRET, SECRET, fill

pytestmark = pytest.mark.usefixtures("no_encoders")


def test_it_lists_the_top_five_with_file_names_and_chunk_ids(write_files):
    fill(write_files({f"queue{n}.txt": f"The queue {n} keeps messages." for n in range(9)}))
    listing = search_knowledge_base("List all queues that keep messages")
    found = re.findall(
        r"\[\d\] source: queue(\d).txt, chunk_id: \d+, uri: file://\S+#L1\nThe queue \1", listing
    )
    assert len(set(found)) == 5


def test_it_says_when_nothing_is_found_and_why(write_files):
    assert "istok ingest" in search_knowledge_base(ASK_SECRET)
    fill(write_files(SECRET))
    assert search_knowledge_base(ASK_MARS).startswith("Nothing found")


def test_every_error_comes_back_as_a_string(monkeypatch):
    assert search_knowledge_base(" ").startswith("Error: The question is blank")
    assert search_knowledge_base(None).startswith("Error: ")
    monkeypatch.setenv("ISTOK_CHROMA_URL", "not an address")
    assert search_knowledge_base(ASK_SECRET).startswith("Error: Bad setting ISTOK_CHROMA_URL")


def test_a_model_can_pass_the_query_and_nothing_else():
    declaration = FunctionTool(search_knowledge_base)._get_declaration()
    assert declaration.name == "search_knowledge_base"
    assert list(declaration.parameters_json_schema["properties"]) == ["query"]


def test_it_serves_as_a_tool_of_someone_elses_agent(write_files):
    def call_then_repeat(callback_context, llm_request):
        if result := llm_request.contents[-1].parts[0].function_response:
            return LlmResponse(content=types.ModelContent(result.response["result"]))
        return call("search_knowledge_base", query=ASK_SECRET)

    fill(write_files(SECRET))
    agent = LlmAgent(name="mine", tools=[search_knowledge_base], before_model_callback=call_then_repeat)
    events = asyncio.run(InMemoryRunner(agent).run_debug("Hello", quiet=True))
    assert "Секретный код: 1234" in events[-1].content.parts[0].text
