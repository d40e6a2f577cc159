"""The closing report of an ingest or a sync."""

from pydantic import BaseModel, Field

from istok.config.errors import IstokError, SettingsError
from istok.config.logs import redact
from istok.rag.sources.listing import CredentialsRefused, NoSuchSource, ServerUnusable, readable
from istok.rag.store.browsing import Problem
from istok.rag.store.database import DiskFull
from istok.rag.store.documents.origins import Cause

_CAUSES: dict[type[IstokError], Cause] = {
    CredentialsRefused: "credentials",
    ServerUnusable: "server",
    NoSuchSource: "missing",
    SettingsError: "settings",
    DiskFull: "disk",
}


class IngestReport(BaseModel):
    sources: list[str] = []
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    # Documents that seem gone, and stay in search until that is confirmed.
    held_back: int = 0
    # Files and whole folders that are not for indexing.
    skipped: int = 0
    # Files that could not be read, and folders, projects or sources that could not be listed.
    failed: int = 0
    skipped_by_reason: dict[str, int] = {}
    # Commits that have entered the base.
    commits: int = 0
    chunks_embedded: int = 0
    # Every failure, and every file that was read only in part.
    problems: list[Problem] = []
    warnings: list[str] = []
    # The files read in this run in which a password or a token was masked.
    with_secrets: list[str] = []
    # By root, why a source failed as a whole.
    failures: dict[str, tuple[str, Cause]] = Field({}, exclude=True)

    def skip(self, reason: str) -> None:
        self.skipped += 1
        self.skipped_by_reason[reason] = self.skipped_by_reason.get(reason, 0) + 1

    def note(self, uri: str, reason: str) -> None:
        self.problems.append(Problem(uri=uri, reason=one_line(reason)))

    def fail(self, uri: str, reason: str) -> None:
        self.failed += 1
        self.note(uri, reason)


def cause_of(error: IstokError) -> Cause:
    return next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), "other")


def one_line(reason: str) -> str:
    """A reason that is safe to store and show, though a parser or a server may have worded it."""
    return redact(" ".join(readable(reason).replace("\0", "").split()))
