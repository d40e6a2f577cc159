"""Works through the queue of jobs. As a program, this is the service's child process."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from istok.config.errors import IstokError, StoreError, UsageError
from istok.config.logs import configure_logging
from istok.rag import progress
from istok.rag.base import KnowledgeBase, open_base
from istok.rag.ingest.forget import forget
from istok.rag.ingest.report import IngestReport, cause_of, one_line
from istok.rag.ingest.sync import ingest, refresh
from istok.rag.ingest.uploads import drop_uploads
from istok.rag.sources.mirror import drop_mirrors
from istok.rag.store.database import DiskFull
from istok.rag.store.documents.jobs import Job, finish_jobs, load_jobs, take_jobs, update_jobs
from istok.rag.store.documents.origins import Cause, innermost, load_origins, mark_failed

logger = logging.getLogger("istok.sync")

_PROBLEMS_LOGGED = 20
_REPORT_SECONDS = 0.7
# A job that kills its worker, as by running out of memory, must not hold up the queue for ever.
_MOST_ATTEMPTS = 3


def work(base: KnowledgeBase) -> None:
    while taken := take_jobs(base.database):
        if worn := [job for job in taken if job.attempts >= _MOST_ATTEMPTS]:
            error = f"the sync broke off {_MOST_ATTEMPTS} times: see the service's log, and its memory"
            _fail(base, worn, error, "crashed")
        if fresh := [job for job in taken if job not in worn]:
            _carry_out(base, fresh)


def _carry_out(base: KnowledgeBase, taken: Sequence[Job]) -> None:
    try:
        with _reporting(base, taken):
            report = _run(base, taken)
    except progress.Interrupted:
        # To the end of the queue, as jobs that have been tried.
        update_jobs(base.database, taken, alive_at=None, progress=None, attempts=1, due_at=datetime.now(UTC))
        return
    except IstokError as error:
        if isinstance(error, StoreError) and not isinstance(error, DiskFull):
            # The jobs stay, and are tried again.
            raise
        _fail(base, taken, one_line(str(error)), cause_of(error))
        return
    counts = report.model_dump(include={"added", "updated", "removed", "failed"})
    logger.info("Synced %s: %s", ", ".join(report.sources) or "nothing", counts)
    for warning in report.warnings:
        logger.warning("%s", warning)
    for problem in report.problems[:_PROBLEMS_LOGGED]:
        logger.warning("%s: %s", problem.uri, problem.reason)
    if taken[0].kind == "add" and (failure := report.failures.get(taken[0].source)):
        _fail(base, taken, *failure)
    else:
        finish_jobs(base.database, taken)


def _run(base: KnowledgeBase, taken: Sequence[Job]) -> IngestReport:
    first = taken[0]
    if first.kind == "add":
        return ingest(base, [first.options["address"]], ref=first.options.get("ref"))
    if first.kind == "sync":
        confirmed = [first.source] if first.options.get("confirmed") else []
        return refresh(base, {}, None, [first.source], confirmed)
    if first.kind == "forget":
        try:
            forgotten = forget(base, first.source)
        except UsageError:
            # It was called off before any of it was stored, or it is a file that syncs skip.
            drop_mirrors(first.source, base.settings)
            drop_uploads([first.source], base.settings)
            return refresh(base, {}, None, [first.source])
        return IngestReport(sources=[first.source], removed=forgotten.removed, warnings=forgotten.warnings)
    projects = {job.options["id"]: job.options["path"] for job in taken if job.kind == "project"}
    ages = [timedelta(seconds=job.options["seconds"]) for job in taken if "seconds" in job.options]
    return refresh(base, projects, min(ages, default=None))


def _fail(base: KnowledgeBase, failed: Sequence[Job], error: str, cause: Cause) -> None:
    """The failure goes to the job's source, or stays with the job while the base has no such source."""
    logger.error("A sync failed: %s", error)
    with base.ingesting():
        origins = load_origins(base.database)
        for job in failed:
            origin = innermost(origins, job.source or (job.progress and job.progress.source) or "")
            if job.kind == "add" and not (origin and origin.root == job.source):
                update_jobs(base.database, [job], error=error, cause=cause)
                continue
            mark_failed(base.database, [origin.root] if origin else [], error, cause)
            finish_jobs(base.database, [job])


@contextmanager
def _reporting(base: KnowledgeBase, taken: Sequence[Job]) -> Iterator[None]:
    """Stores how far the work has come, which also tells other services that it goes on."""
    ended = threading.Event()
    progress.work.source = None

    def report() -> None:
        while not ended.wait(_REPORT_SECONDS):
            with suppress(StoreError):
                now = datetime.now(UTC)
                if not update_jobs(base.database, taken, alive_at=now, progress=progress.work.report()):
                    _stop()
                # Embedding takes most of the time, and a new source is searchable without it.
                if not all(job.is_automatic or job.attempts or job.error for job in load_jobs(base.database)):
                    progress.work.stage_to_leave = "Embedding"

    thread = threading.Thread(target=report, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        progress.work.stage_to_leave = None


def _stop() -> None:
    """A sync survives being killed at any moment."""
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        # The group holds its git processes too.
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def _end_with_service() -> None:
    """The input closes however the service ends."""
    os.read(sys.stdin.fileno(), 1)
    _stop()


def main() -> None:
    threading.Thread(target=_end_with_service, daemon=True).start()
    progress.work.is_shown = False
    try:
        configure_logging()
        work(open_base())
    except IstokError as error:
        logger.error("The sync failed: %s", error)
        sys.exit(1)


if __name__ == "__main__":
    main()
