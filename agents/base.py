"""What the three agents share: ADK's loop of model and tool calls, with a Research deciding each pass."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any, Literal

from google.adk.agents import LlmAgent
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext

from istok.agents import events
from istok.agents.models import ConfiguredModel, Piece
from istok.agents.state import RUN, Run
from istok.rag.answers.steps import step_of
from istok.rag.navigation.findings import Findings, Pointer
from istok.rag.values import Evidence, Stage
from istok.tools.knowledge import listing


def run_of(context: InvocationContext | CallbackContext) -> Run:
    run: Run = context.session.state[RUN]
    return run


class Agent(LlmAgent):
    include_contents: Literal["default", "none"] = "none"
    # Otherwise the next message would stay with a sub-agent, and `/search` would reach a model.
    disallow_transfer_to_parent: bool = True
    disallow_transfer_to_peers: bool = True

    def model_post_init(self, context: Any) -> None:
        self.model = ConfiguredModel()
        self.before_model_callback, self.after_model_callback = before_model, _after_model
        self.after_tool_callback, self.on_tool_error_callback = _after_tool, _on_tool_error
        super().model_post_init(context)

    async def loop(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        """Runs the research in hand until it has a draft, or needs no model. Raises IstokError."""
        run = run_of(ctx)
        research = run.research
        if research.evidence and research.calls_model and run.request.stages:
            yield events.progress(ctx, Stage("writing"))
        async with aclosing(LlmAgent._run_async_impl(self, ctx)) as produced:
            while event := await research.wait_for(anext(produced, None)):
                if not (event.content and event.content.parts):
                    continue
                yield event
                calls = [(call.name or "", call.args or {}) for call in event.get_function_calls()]
                steps = [step for call in calls if research.provider and (step := step_of(*call))]
                run.steps += steps
                stages = [Stage("searching", step) for step in steps]
                stages += [Stage("writing")] * bool(event.get_function_responses() and research.calls_model)
                for stage in stages if run.request.stages else ():
                    yield events.progress(ctx, stage)


def before_model(callback_context: CallbackContext, llm_request: LlmRequest) -> LlmResponse | None:
    """No model is called before the first search, or when that has found nothing."""
    research = run_of(callback_context).research
    if research.evidence is None and not research.failure:
        return research.first_call
    research.take_results()
    if not research.calls_model:
        return LlmResponse()
    research.brief(llm_request)
    return None


async def _after_model(callback_context: CallbackContext, llm_response: LlmResponse) -> LlmResponse:
    assert isinstance(llm_response, Piece)
    return await run_of(callback_context).research.take_piece(llm_response)


def _after_tool(tool: BaseTool, args: dict[str, Any], tool_context: ToolContext, tool_response: Any) -> Any:
    """Hands the result to the research, and gives what ADK's events show of it."""
    if tool.name == "transfer_to_agent":
        return None
    run_of(tool_context).research.note_result(tool_context.function_call_id, tool_response)
    match tool_response:
        case Evidence(hits=hits, warnings=warnings):
            return {"result": listing(hits, warnings)}
        case Findings(note=note, hits=hits, pointers=pointers):
            return {
                "result": note,
                "chunks": [str(Pointer.to(hit)) for hit in hits],
                "pointers": [*map(str, pointers)],
            }
    return None


def _on_tool_error(tool: BaseTool, args: dict[str, Any], tool_context: ToolContext, error: Exception) -> Any:
    research = run_of(tool_context).research
    # ADK stands a bare BaseTool in for one that the model has made up.
    result = {"error": "There is no such tool."} if type(tool) is BaseTool else research.as_result(error)
    research.note_result(tool_context.function_call_id, result)
    return result
