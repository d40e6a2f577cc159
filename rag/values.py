"""The values that travel through the system: document, chunk, hit, evidence, citation, answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from istok.config.errors import Notice, Wording
from istok.rag import uris

Mode = Literal["search", "rag", "analysis"]
Kind = Literal["prose", "code", "table", "chat", "commit"]
# The parts of a GitLab project, each of which has its own visibility.
Feature = Literal["repository", "issues", "merge_requests", "wiki"]
StageName = Literal["searching", "writing", "checking"]
Pleasantry = Literal["greeting", "thanks", "help"]
Detail = Literal["handler", "takes", "returns", "columns"]


@dataclass(frozen=True, slots=True)
class Document:
    uri: str
    # Below its source's root, with forward slashes and no percent-encoding.
    path: str
    # Opaque: whatever the source offers that changes with the content.
    version: str = ""
    # The original on the web, without a locator.
    url: str | None = None
    # A GitLab uri does not say where the project's name ends, so these are kept apart.
    project: str | None = None
    commit: str | None = None
    # What a signed-in user's rights go by, since a project's path may change or pass to another project.
    project_id: int | None = None
    feature: Feature | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return self.name.rsplit(".", 1)[0]

    @property
    def repository(self) -> str:
        """The GitLab project, or the name of the folder that `path` starts from."""
        return self.project or uris.decode(
            self.uri.rsplit("/", self.path.count("/") + 1)[0].rpartition("/")[2]
        )

    @property
    def full_path(self) -> str:
        """The path that tells the file from those of other sources."""
        return f"{self.repository}/{self.path}".lstrip("/")


@dataclass(frozen=True, slots=True)
class Chunk:
    # Lines are joined by "\n" alone.
    text: str
    # One locator for each line of `text`: "L12", "page=3", "message_123"; "" where the format has none.
    places: tuple[str, ...]
    # The heading path ("Install > Linux") or the symbol ("Invoice.total").
    heading: str = ""
    kind: Kind = "prose"
    # How many lines at the top repeat a table's header from an earlier chunk.
    header_lines: int = 0

    def line_range(self, first: int, last: int) -> tuple[int, int] | None:
        """The file's line numbers for the chunk's lines `first` to `last` (from 0), if it has lines."""
        # They need not ascend: a notebook stores a cell's output above its source.
        numbers = [int(place[1:]) for place in self.places[first : last + 1] if place.startswith("L")]
        return (min(numbers), max(numbers)) if numbers else None


@dataclass(frozen=True, slots=True)
class Hit:
    """A stored chunk that retrieval has chosen."""

    chunk_id: str
    chunk: Chunk
    document: Document
    # The chunk's place among its document's chunks, from 0, and how many of those there are.
    position: int = 0
    document_chunks: int = 1
    score: float = 0.0
    # Its service, and the date that its source gives it (2026-09-14), where they are known.
    service: str = ""
    date: str = ""

    def uri_at(self, line: int | None = None) -> str:
        """The uri of one of the chunk's lines (from 0); by default its first line of its own."""
        place = self.chunk.places[self.chunk.header_lines if line is None else line]
        return f"{self.document.uri}#{place}" if place else self.document.uri


@dataclass(frozen=True, slots=True)
class Turn:
    role: Literal["user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Rights:
    """Names one version of a signed-in user's stored rights."""

    user: str
    version: int


# What a caller may read: a token's canonical uri prefixes, or a signed-in user's rights.
Limit = tuple[str, ...] | Rights


@dataclass(frozen=True, slots=True)
class Scope:
    """Where a question may look."""

    # The asker's choice: uri prefixes, paths or file names. Empty means everywhere.
    sources: tuple[str, ...] = ()
    # None means no limit.
    allowed: Limit | None = None


@dataclass(frozen=True, slots=True)
class Coverage:
    """How much of the chosen sources an analysis has read."""

    chunks: int
    total_chunks: int
    documents: int
    total_documents: int


@dataclass(frozen=True, slots=True)
class Place:
    """Some lines of a file, and the chunk that holds them."""

    chunk_id: str
    lines: tuple[int, int]


@dataclass(frozen=True, slots=True)
class Entry:
    """One item of a list that comes from the map: an endpoint, a setting, a table or a caller."""

    name: str
    # The first place states it.
    places: tuple[Place, ...]
    details: tuple[tuple[Detail, str], ...] = ()
    # Whether the lines themselves are part of the answer, and not only its evidence.
    shows_lines: bool = False


@dataclass(frozen=True, slots=True)
class Evidence:
    """What retrieval found for one question. `hits[0]` is `[1]`; no hits means a refusal."""

    hits: tuple[Hit, ...] = ()
    # The question as it was searched: in the base's spelling, and a follow-up with its subject.
    query: str = ""
    # More relevant chunks exist than fit, so a list built from these may miss items.
    incomplete: bool = False
    coverage: Coverage | None = None
    warnings: tuple[Notice, ...] = ()
    # The near misses that a refusal offers as places to look.
    related: tuple[Hit, ...] = ()
    # The answer itself, when the question asks for a list that the map has.
    listing: tuple[Entry, ...] = ()


class Step(BaseModel, frozen=True):
    """One thing that was done on the way to an answer: a tool's call, or the start of a report's section."""

    # A tool's name, or "section".
    tool: str
    # What was looked for: the query, pattern, path or name, or the section's title.
    subject: str
    # The step as a chat user reads it, in plain text.
    ru: str
    en: str


@dataclass(frozen=True, slots=True)
class Stage:
    """What is being done while an answer is awaited."""

    name: StageName
    step: Step | None = None


@dataclass(frozen=True, slots=True)
class Effort:
    """What a model has spent on an answer, for `istok eval`."""

    rounds: int = 0
    # Of all the requests before the review.
    sent_chars: int = 0
    # The chunks of the last of them.
    hits: tuple[Hit, ...] = ()


class Contact(BaseModel, frozen=True):
    """Somebody to ask about what the sources do not say."""

    name: str
    role: Literal["owner", "author"]
    # The file that they own or have changed.
    uri: str


class Citation(BaseModel, frozen=True):
    n: int
    uri: str
    source: str
    chunk_id: str
    lines: tuple[int, int] | None = None
    quote: str
    url: str | None = None


class Removed(BaseModel, frozen=True):
    """A piece of the model's text that the check took out."""

    text: str
    reason: str
    # The reason as a chat user reads it.
    code: str = "other"
    ru: str = ""
    en: str = ""

    @classmethod
    def of(cls, text: str, reason: Notice) -> Self:
        return cls(text=text, reason=reason.detail, **dict(reason.wording))


class Answer(BaseModel, frozen=True):
    mode: Mode
    answer: str
    found: bool
    model: str | None = None
    removed: list[Removed] = []
    # For whoever runs Istok, and each of them again as a chat user reads it.
    warnings: list[str] = []
    notices: list[Wording] = []
    citations: list[Citation] = []
    # Which check a model's text has had; None when no model wrote it.
    checked: Literal["review", "local"] | None = None
    # A refusal's near misses, as places to look. They are no evidence, and `answer` never mentions them.
    related: list[Citation] = []
    # Set when the message was no question. `found` is false then too, but `answer` is a fixed reply.
    pleasantry: Pleasantry | None = None
    # How a follow-up was read.
    read_as: str | None = None
    steps: list[Step] = []
    # Whom to ask, after a refusal or an answer in part.
    contacts: list[Contact] = []
    # The model's checked sentences, with no markers, quotes or code: all that a later turn's model may see.
    own_words: str = Field(default="", exclude=True)
    # The model has said that it found, or got to, only a part of the answer.
    is_partial: bool = Field(default=False, exclude=True)
    effort: SkipJsonSchema[Effort] = Field(default=Effort(), exclude=True, repr=False)

    @property
    def raised(self) -> list[Notice]:
        return [*map(Notice, self.warnings, self.notices)]

    def warned(self, notices: Iterable[Notice | None]) -> Self:
        """A copy that has these warnings too."""
        both = dict.fromkeys(filter(None, (*self.raised, *notices)))
        changes = {"warnings": [each.detail for each in both], "notices": [each.wording for each in both]}
        return self.model_copy(update=changes)
