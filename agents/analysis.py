"""The agent that writes a report: a survey, a plan of sections, and each section as a question."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import replace

from google.adk.agents import BaseAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.events import Event

from istok.agents import events, prompts
from istok.agents.base import Agent, run_of
from istok.agents.research import Research
from istok.config.environment import current_settings
from istok.config.errors import IstokError, ModelError
from istok.rag.answers.overview import diagram_of, map_pointers, quoted_overview
from istok.rag.answers.plain import refusal
from istok.rag.answers.report import Report
from istok.rag.answers.steps import step_of
from istok.rag.base import open_base
from istok.rag.limits import MAX_CONTEXT_CHUNKS, MAX_SECTIONS
from istok.rag.navigation.working_set import WorkingSet
from istok.rag.retrieval.query import query_of
from istok.rag.text.language import language_of
from istok.rag.values import Answer, Stage
from istok.tools.state import TASK

_LONGEST_TITLE, _LONGEST_QUESTION = 80, 500


class AnalysisAgent(Agent):
    answerer: BaseAgent

    async def _run_async_impl(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        try:
            async with aclosing(self._report(ctx)) as produced:
                async for event in produced:
                    yield event
        except IstokError as error:
            yield events.final(ctx, run_of(ctx), error)

    async def _report(self, ctx: InvocationContext) -> AsyncGenerator[Event, None]:
        run, base = run_of(ctx), open_base()
        request, task, provider = run.request, run.research.task, run.research.provider
        language = language_of(request.question)
        # First the survey alone, with no model.
        run.research = survey = replace(run.research, provider=None)
        async with aclosing(self.loop(ctx)) as produced:
            async for event in produced:
                yield event
        evidence = survey.found
        if not (evidence.hits and evidence.coverage):
            yield events.final(
                ctx, run, refusal(request.question, mode="analysis", warnings=evidence.warnings)
            )
            return
        diagram = await asyncio.to_thread(diagram_of, base, request.scope, task.scope, evidence)
        if not provider:
            answer = await asyncio.to_thread(
                quoted_overview, base, task.scope, evidence, language, request.style, diagram
            )
            yield events.final(ctx, run, answer)
            return

        run.research = plan = replace(
            survey, provider=provider, evidence=evidence, instruction=prompts.PLAN, rounds_left=0
        )
        # The survey holds all of a small scope, and then one part says it all.
        if evidence.coverage.total_chunks > MAX_CONTEXT_CHUNKS:
            plan.pointers = await asyncio.to_thread(map_pointers, base, task.scope)
            async with aclosing(self.loop(ctx)) as produced:
                async for event in produced:
                    yield event
        sections = list(_sections(plan.draft))[:MAX_SECTIONS]

        report = Report(request.question, request.style, evidence.coverage, diagram)
        settings, hits = current_settings(), plan.chunks.hits
        for title, question in [("", request.question), *sections]:
            run.research = section = Research(
                replace(request, style="concise", history=()),
                replace(task, query=query_of(question)),
                question,
                prompts.section(is_summary=not title, is_alone=not sections),
                provider,
                WorkingSet(settings.ISTOK_SHORT_NOTE_CHUNKS, hits),
                settings.ISTOK_EXTRA_SEARCHES if title else 0,
                None if title else replace(evidence, coverage=None),
                title=title,
            )
            ctx.session.state[TASK] = section.task
            if title and (step := step_of("section", {"title": title})):
                run.steps.append(step)
                yield events.progress(ctx, Stage("searching", step), partial=False)
            async with aclosing(self.answerer.run_async(ctx)) as produced:
                async for event in produced:
                    yield event
            hits = section.chunks.hits
            if not isinstance(section.outcome, Answer):
                # The sections that are written are worth more than an error.
                if not (report.text and isinstance(section.outcome, ModelError)):
                    raise section.outcome
                report.stop(section.outcome)
                break
            if (text := report.add(section.outcome, hits, is_summary=not title)) and events.streams(ctx):
                yield events.text(ctx, text, partial=True)
        yield events.final(ctx, run, report.finish(hits))


def _sections(plan: str) -> Iterator[tuple[str, str]]:
    """The lines of the form "title | question". A model that writes none gets a report of one part."""
    for line in dict.fromkeys(plan.split("\n")):
        title, _, question = (
            part.strip(" *#-`") for part in line.strip(" |").lstrip("0123456789.) ").partition("|")
        )
        if title and question and len(title) <= _LONGEST_TITLE:
            yield title, question[:_LONGEST_QUESTION]
