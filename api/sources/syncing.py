"""Running the queue of jobs while the service is up: what is asked for, what is due, and what was left."""

import asyncio
import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import timedelta

from istok.config.errors import StoreError
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.upkeep import vectors_to_make
from istok.rag.processes import module_command
from istok.rag.store.documents.jobs import LEASE, Job, load_jobs, next_jobs, queue_job, update_jobs
from istok.rag.store.documents.origins import UNFINISHED, load_origins

logger = logging.getLogger(__name__)

# The queue is polled, since any process may add to it.
_POLL_SECONDS = 0.5
# Half of a busy service's share of the processor. At the usual 10, a tenth, a sync starves under load.
_NICENESS = 3


async def keep_syncing(base: KnowledgeBase, every: timedelta | None) -> None:
    has_resumed, due = False, time.monotonic()
    while True:
        pause = _POLL_SECONDS
        try:
            has_resumed = has_resumed or await asyncio.to_thread(_resume, base)
            if is_due := every and time.monotonic() >= due:
                # What another service has synced meanwhile is passed over.
                timed = Job("due", options={"seconds": every.total_seconds() / 2})
                await asyncio.to_thread(queue_job, base.database, timed)
            if next_jobs(await asyncio.to_thread(load_jobs, base.database)) and not await _work_in_child():
                pause = LEASE.total_seconds()
            if every and is_due:
                due = time.monotonic() + every.total_seconds()
        except StoreError as error:
            logger.error("Syncs wait for the database. %s", error)
            pause = LEASE.total_seconds()
        await asyncio.sleep(pause)


def _resume(base: KnowledgeBase) -> bool:
    """Queues what an interrupted ingest has left. False while one runs, since that may yet finish it."""
    with base.database.ingest_lock() as held:
        if not held:
            return False
        if tried := [job for job in load_jobs(base.database) if job.attempts > 1]:
            # They were stopped with the service, through no fault of theirs.
            update_jobs(base.database, tried, attempts=1)
        if any(origin.error == UNFINISHED for origin in load_origins(base.database)) or vectors_to_make(base):
            queue_job(base.database, Job("due"))
    return True


async def _work_in_child() -> bool:
    """False if it failed. It is a process, since a thread would take the GIL from chats."""
    command, variables = module_command("istok.rag.ingest.worker")
    try:
        # Not the event loop's own call: under uvloop that forks the whole service, and has no process groups.
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, env={**variables, "TQDM_DISABLE": "1"}, process_group=0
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
        await asyncio.to_thread(child.wait)
    finally:
        # This tells a child that is still at work to stop.
        child.stdin.close()
        status = await asyncio.to_thread(child.wait)
    if status:
        logger.warning("The sync ended with status %d. What is left in the queue is taken up again.", status)
    # A killed worker's jobs wait out their lease, or were called off, so no pause is needed.
    return status <= 0
