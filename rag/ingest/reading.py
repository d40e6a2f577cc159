"""Reading a source's files onto a disk that may fill. What does not fit is taken back."""

from collections import deque
from collections.abc import Collection, Mapping

from istok.rag.base import KnowledgeBase
from istok.rag.ingest.files import FileIntake
from istok.rag.ingest.report import IngestReport
from istok.rag.progress import progress_bar
from istok.rag.sources.listing import File, Unlisted
from istok.rag.store.database import DiskFull
from istok.rag.store.documents.catalog import StoredFile
from istok.rag.store.index.space import give_back


def read_files(
    base: KnowledgeBase,
    intake: FileIntake,
    report: IngestReport,
    root: str,
    files: Mapping[str, File],
    stored: Mapping[str, StoredFile],
    purged: Collection[str],
) -> list[Unlisted]:
    """Gives the files for which there was no room."""
    full, added, updated = None, report.added, report.updated
    waiting = deque(files.values())
    with progress_bar("Reading", len(files), "files") as bar:
        while waiting and (full is None or base.database.has_room()):
            try:
                with base.database.sparing_the_disk():
                    try:
                        while waiting:
                            file = waiting.popleft()
                            intake.take(file, stored.get(file.uri), purged)
                            bar.update()
                    finally:
                        intake.flush()
            except DiskFull as error:
                full = error
                base.catalog.sweep()
                give_back(base.database)
    if full is None:
        return []
    # Files are counted as they are read but saved in batches, so the catalog has to say which were lost.
    now = base.catalog.files([root])
    saved = {
        uri
        for uri, file in files.items()
        if uri in now and now[uri].document.version == file.document.version
    }
    before = {uri: file.outcome for uri, file in stored.items() if file.chunk_count}
    fresh = {uri for uri in saved if now[uri].chunk_count and now[uri].outcome != before.get(uri)}
    report.added, report.updated = added + len(fresh - before.keys()), updated + len(fresh & before.keys())
    return [Unlisted(uri, f"There is no room for it. {full}") for uri in files if uri not in saved]
