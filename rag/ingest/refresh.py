"""The sync that the service runs: of some sources, or of some GitLab projects in them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta

from istok.rag import uris
from istok.rag.base import KnowledgeBase
from istok.rag.ingest.links import follow_links
from istok.rag.ingest.report import IngestReport
from istok.rag.ingest.sync import Run
from istok.rag.sources.gitlab_api import project_uri
from istok.rag.store.documents.origins import UNFINISHED, innermost, load_origins, stored_project_uris


def refresh(
    base: KnowledgeBase,
    projects: Mapping[int, str],
    older_than: timedelta | None,
    named: Collection[str] = (),
    confirmed: Collection[str] = (),
) -> IngestReport:
    """Update GitLab `projects`, given as paths by id, and the sources that are `named` by a uri in them,
    unfinished, or last synced `older_than` ago. At or below a `confirmed` uri no deletion is held back.
    """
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
        whole |= {one.root for one in origins if one.error == UNFINISHED}
        whole |= {one.root for uri in named if (one := innermost(origins, uri))}
        whole |= {root for root, parts in only.items() if root in parts}
        due = [one for one in origins if not one.forgotten and (one.root in whole or one.root in only)]
        parts = {root: parts for root, parts in only.items() if root not in whole}
        return Run(base, due, report, by_name=False, confirmed=confirmed, only=parts).finish()
