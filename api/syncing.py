"""Keeping the base fresh while the service runs: on a timer, and when GitLab reports a change."""

import asyncio
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from fastapi import FastAPI

from istok.rag.processes import module_command

logger = logging.getLogger(__name__)

# Events are gathered until they pause for this long, or until the first of them has waited long enough.
QUIET_SECONDS = 2.0
_LONGEST_GATHERING_SECONDS = 30
_NICENESS = 10


class Syncer:
    """Runs one sync at a time, in a child process, since a thread would take the GIL from chats."""

    def __init__(self, every: timedelta | None) -> None:
        self.every = every
        # Paths by id.
        self._projects: dict[int, str] = {}
        self._has_news = asyncio.Event()

    def queue(self, project_id: int, path: str) -> None:
        self._projects[project_id] = path
        self._has_news.set()

    async def run(self) -> None:
        due = time.monotonic()
        while True:
            await self._news_within(max(0, due - time.monotonic()) if self.every else None)
            await self._gather()
            # From here on, an event is left for the next sync: this one may be past its project already.
            projects, self._projects = self._projects, {}
            every = self.every if time.monotonic() >= due else None
            # What another service has synced meanwhile is passed over.
            if (projects or every) and not await _sync_in_child(projects, every and every / 2):
                self._projects = projects | self._projects
            if every:
                due = time.monotonic() + every.total_seconds()

    async def _gather(self) -> None:
        end = time.monotonic() + _LONGEST_GATHERING_SECONDS
        while self._has_news.is_set():
            self._has_news.clear()
            if time.monotonic() < end:
                await self._news_within(QUIET_SECONDS)

    async def _news_within(self, seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._has_news.wait()


async def _sync_in_child(projects: dict[int, str], older_than: timedelta | None) -> bool:
    """Whether the sync ran to its end. It logs and stores the problems that it meets."""
    job = {"projects": projects, "older_than": older_than and older_than.total_seconds()}
    command, variables = module_command("istok.rag.ingest.refresh")
    try:
        # Not the event loop's own call: under uvloop that forks the whole service, and has no process groups.
        child = subprocess.Popen(
            command,
            bufsize=0,
            stdin=subprocess.PIPE,
            env={**variables, "TQDM_DISABLE": "1"},
            process_group=0,
        )
    except OSError as error:
        logger.error("The sync could not start: %s", error)
        return False
    assert child.stdin
    try:
        # A child that has died already is reported below.
        with suppress(OSError):
            if sys.platform != "win32":
                os.setpriority(os.PRIO_PROCESS, child.pid, os.nice(0) + _NICENESS)
            await asyncio.to_thread(child.stdin.write, json.dumps(job).encode() + b"\n")
        await asyncio.to_thread(child.wait)
    finally:
        # This tells a child that is still at work to stop.
        child.stdin.close()
        status = await asyncio.to_thread(child.wait)
    if status:
        logger.error("The sync ended with status %d. The next one takes over its work.", status)
    return status == 0


@asynccontextmanager
async def syncing(app: FastAPI) -> AsyncIterator[None]:
    """A part of the application's lifespan."""
    app.state.syncer = syncer = Syncer(app.state.sync_every)
    task = asyncio.create_task(syncer.run())
    try:
        yield
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
