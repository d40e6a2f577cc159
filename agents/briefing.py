"""The one place that builds a model's request: chunks, never documents, and a short history as text."""

import re

from google.adk.models.llm_request import LlmRequest
from google.genai import types

from istok.agents import prompts
from istok.agents.history import for_model
from istok.rag.limits import MAX_CHUNK_CHARS
from istok.rag.text.language import language_of
from istok.rag.values import Evidence, Hit
from istok.tools.state import Request

_LONGEST_LABEL = 200
# The start of one of our own tags, or of a chat template's special token such as <|im_start|>.
_DELIMITER = re.compile(r"<(?=\s*/?\s*(?:context|chunk|history|turn|question)\b|[|｜])", re.IGNORECASE)


def brief(llm_request: LlmRequest, request: Request, evidence: Evidence) -> None:
    """Replace all that ADK has gathered from the session: earlier tool results, attachments and tools."""
    instruction = llm_request.config.system_instruction
    language = language_of(request.wording)
    layout = prompts.layout(request.style, evidence.intent, language)
    turns = [f'<turn by="{turn.role}">{_inert(turn.content)}</turn>' for turn in for_model(request.history)]
    blocks = [
        *(["<history>", *turns, "</history>\n"] if turns else []),
        "<context>",
        *(_chunk(n, hit) for n, hit in enumerate(evidence.hits, 1)),
        "</context>\n",
        prompts.TASK[language],
        f"<question>{_inert(request.wording)}</question>",
    ]
    llm_request.contents = [types.Content(role="user", parts=[types.Part(text="\n".join(blocks))])]
    llm_request.config = types.GenerateContentConfig(system_instruction=f"{instruction}\n\n{layout}")
    llm_request.tools_dict = {}


def _chunk(n: int, hit: Hit) -> str:
    document = hit.document
    path = f"{document.project}/{document.path}" if document.project else document.path
    labels = {
        "file": document.name,
        "path": "" if path == document.name else path,
        "heading": hit.chunk.heading,
    }
    attributes = "".join(f' {name}="{_label(value)}"' for name, value in labels.items() if value)
    return f'<chunk cite="[{n}]"{attributes}>\n{_inert(hit.chunk.text[:MAX_CHUNK_CHARS])}\n</chunk>'


def _label(text: str) -> str:
    return _inert(" ".join(text.split())[:_LONGEST_LABEL]).replace('"', "'").replace(">", "›")


def _inert(text: str) -> str:
    """`text`, unable to close its block or open another. All other markup stays, since code is full of it."""
    return _DELIMITER.sub("&lt;", text)
