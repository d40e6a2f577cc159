"""The one place that builds a model's request: chunks, never documents, and a short history as text."""

import re
from collections.abc import Sequence

from google.adk.models.llm_request import LlmRequest
from google.genai import types

from istok.agents import prompts
from istok.agents.history import for_model
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.text.language import language_of
from istok.rag.values import Hit
from istok.tools.knowledge import search_tool
from istok.tools.state import Inquiry

_LONGEST_LABEL = 200
# The start of one of our own tags, or of a chat template's special token such as <|im_start|>.
_DELIMITER = re.compile(r"<(?=\s*/?\s*(?:context|chunk|history|turn|question)\b|[|｜])", re.IGNORECASE)
_SEARCH = types.FunctionDeclaration(
    name=search_tool.name,
    description=prompts.SEARCH_TOOL,
    parameters=types.Schema(
        type=types.Type.OBJECT,
        properties={"query": types.Schema(type=types.Type.STRING, description=prompts.SEARCH_QUERY)},
        required=["query"],
    ),
)


def brief(
    llm_request: LlmRequest, inquiry: Inquiry, calls: Sequence[types.Content], *, may_search: bool
) -> None:
    """Replace all that ADK has gathered from the session: earlier tool results, attachments and tools.

    Every chunk stands in the first message. `calls`, the model's turns that searched, are answered with the
    chunks' numbers alone, so a request stays within its limit however many searches came before it.
    """
    request, hits = inquiry.request, inquiry.evidence.hits
    shown = sorted(inquiry.context.shown if inquiry.context else ())
    language = language_of(request.wording)
    turns = [f'<turn by="{turn.role}">{_inert(turn.content)}</turn>' for turn in for_model(request.history)]
    blocks = [
        *(["<history>", *turns, "</history>\n"] if turns else []),
        "<context>",
        *(_chunk(n, hits[n - 1]) for n in shown),
        "</context>\n",
        prompts.TASK[language],
        f"<question>{_inert(request.wording)}</question>",
    ]
    llm_request.contents = [types.Content(role="user", parts=[types.Part(text="\n".join(blocks))])]
    for turn in calls:
        results = [_result(part.function_call, inquiry) for part in turn.parts or () if part.function_call]
        llm_request.contents += [turn, types.Content(role="user", parts=results)]
    instruction = [
        str(llm_request.config.system_instruction),
        *([prompts.MAY_SEARCH] if may_search else []),
        prompts.layout(request.style, request.mode, language),
    ]
    llm_request.config = types.GenerateContentConfig(
        system_instruction="\n\n".join(instruction),
        tools=[types.Tool(function_declarations=[_SEARCH])] if may_search else None,
    )


def _result(call: types.FunctionCall, inquiry: Inquiry) -> types.Part:
    query = (call.args or {}).get("query")
    found = inquiry.searches.get(query) if call.name == search_tool.name and isinstance(query, str) else None
    result = {"result": prompts.search_result(found)}
    return types.Part(function_response=types.FunctionResponse(id=call.id, name=call.name, response=result))


def _chunk(n: int, hit: Hit) -> str:
    document = hit.document
    path = f"{document.project}/{document.path}" if document.project else document.path
    labels = {
        "file": document.name,
        "path": "" if path == document.name else path,
        "heading": hit.chunk.heading,
        "service": hit.service,
        "date": hit.date,
    }
    attributes = "".join(f' {name}="{_label(value)}"' for name, value in labels.items() if value)
    return f'<chunk cite="[{n}]"{attributes}>\n{_inert(hit.chunk.text[:MAX_CHUNK_CHARS])}\n</chunk>'


def _label(text: str) -> str:
    return _inert(" ".join(text.split())[:_LONGEST_LABEL]).replace('"', "'").replace(">", "›")


def _inert(text: str) -> str:
    """`text`, unable to close its block or open another. All other markup stays, since code is full of it."""
    return _DELIMITER.sub("&lt;", text)
