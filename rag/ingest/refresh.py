"""The sync that the service runs by itself. As a program, this is the service's child process."""

import logging
import os
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel

from istok.config.errors import IstokError
from istok.config.logs import configure_logging
from istok.rag import uris
from istok.rag.base import KnowledgeBase, open_base
from istok.rag.ingest.links import follow_links
from istok.rag.ingest.report import IngestReport
from istok.rag.ingest.sync import Run
from istok.rag.sources.gitlab_api import project_uri
from istok.rag.store.origins import load_origins, stored_project_uris

logger = logging.getLogger("istok.sync")

_PROBLEMS_LOGGED = 20


class Job(BaseModel):
    projects: dict[int, str]
    older_than: timedelta | None


def refresh(base: KnowledgeBase, projects: Mapping[int, str], older_than: timedelta | None) -> IngestReport:
    """Update GitLab `projects`, given as paths by id, and each source whose last sync is `older_than`."""
    with base.ingesting():
        report = IngestReport(warnings=follow_links(base.database))
        origins = load_origins(base.database)
        # A renamed project is in the base under its old path.
        places = {*map(project_uri, projects.values()), *stored_project_uris(base.database, projects)}
        only = defaultdict(list)
        for place in sorted(places):
            around = [origin for origin in origins if uris.within(place, origin.root)]
            if around and around[-1].location.startswith("gitlab://"):
                only[around[-1].root].append(place)
        # Judged under the lock, since another process may have just done the work.
        limit = older_than and datetime.now(UTC) - older_than
        whole = {one.root for one in origins if limit and not (one.synced_at and one.synced_at > limit)}
        whole |= {root for root, parts in only.items() if root in parts}
        due = [one for one in origins if not one.forgotten and (one.root in whole or one.root in only)]
        parts = {root: parts for root, parts in only.items() if root not in whole}
        return Run(base, due, report, by_name=False, only=parts).finish() if due else report


def main() -> None:
    """Takes a Job as a line of input, and stops as soon as that input closes."""
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_service, daemon=True).start()
    try:
        configure_logging()
        report = refresh(open_base(), job.projects, job.older_than)
    except IstokError as error:
        logger.error("The sync failed: %s", error)
        sys.exit(1)
    counts = report.model_dump(include={"added", "updated", "removed", "failed"})
    logger.info("Synced %s: %s", ", ".join(report.sources) or "nothing", counts)
    for warning in report.warnings:
        logger.warning("%s", warning)
    for problem in report.problems[:_PROBLEMS_LOGGED]:
        logger.warning("%s: %s", problem.uri, problem.reason)


def _end_with_service() -> None:
    """The input closes however the service ends. A sync survives being killed at any moment."""
    os.read(sys.stdin.fileno(), 1)
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        # The group holds its git processes too.
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


if __name__ == "__main__":
    main()
