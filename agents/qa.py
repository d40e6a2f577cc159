"""The agent that answers a question, and the review step that its draft goes through."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from google.adk.agents import BaseAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event

from istok.agents import events
from istok.agents.base import Agent, run_of
from istok.agents.review import reviewed
from istok.config.errors import IstokError, ModelError
from istok.config.metrics import STAGE_SECONDS
from istok.rag.values import Stage


class QuestionAgent(Agent):
    """Search, up to six rounds of tools, a draft, the review. With no model it quotes."""

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        run = run_of(ctx)
        research = run.research
        try:
            try:
                async with aclosing(self.loop(ctx)) as produced:
                    async for event in produced:
                        yield event
            except ModelError as error:
                research.break_off(error)
            if research.calls_model:
                async with aclosing(self.sub_agents[0].run_async(ctx)) as produced:
                    async for event in produced:
                        yield event
            else:
                research.outcome = await asyncio.to_thread(research.quote)
            await asyncio.to_thread(research.complete)
        except IstokError as error:
            research.outcome = error
        # A report takes a section's outcome itself.
        if research.task.mode == "rag":
            yield events.final(ctx, run, research.outcome)


class ReviewAgent(BaseAgent):
    """The draft is in no event and no trace. Only what passes here is."""

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        run = run_of(ctx)
        research = run.research
        yield events.progress(ctx, Stage("checking"), partial=False)
        assert research.provider and self.parent_agent
        with STAGE_SECONDS.labels("checking").time():
            check = await asyncio.to_thread(research.end_draft)
            model, stream = research.provider.model, events.streams(ctx) and research.task.mode == "rag"
            async with aclosing(
                reviewed(check, research.reviewer, research.deadline, model=model, stream=stream)
            ) as pieces:
                async for piece in pieces:
                    if isinstance(piece, str):
                        # ADK's page joins the pieces of one author into the message that it ends with.
                        yield events.text(ctx, piece, partial=True, author=self.parent_agent.name)
                    else:
                        research.outcome = piece
