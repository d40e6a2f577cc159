"""A GitLab issue, merge request or wiki page with its comments, as sources/gitlab.py hands it over."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import BaseModel, ValidationError

from istok.config.errors import ReadError
from istok.rag.chunking.packing import WHOLE_CHARS, Section, numbered_lines, pack
from istok.rag.readers.chats import Message, chat_sections
from istok.rag.readers.markdown import markdown_sections
from istok.rag.readers.reading import Reading

FILE_NAME = "page.gitlab-page"


class Post(BaseModel, frozen=True):
    # None for a description, which the page's own address leads to.
    note_id: int | None = None
    author: str
    date: datetime
    # What a quote of it must say to be understood, such as "#12" and "closed".
    context: tuple[str, ...] = ()
    text: str


class Page(BaseModel, frozen=True):
    title: str
    # A wiki page's own text.
    text: str = ""
    description: Post | None = None
    threads: list[list[Post]] = []


def read(text: str) -> Reading:
    try:
        page = Page.model_validate_json(text)
    except ValidationError:
        raise ReadError("it is not a page from GitLab") from None
    own = (
        replace(section, heading=" > ".join(filter(None, (page.title, section.heading))))
        for section in _markdown(page.text)
    )
    description = _conversation(page.title, [[page.description]] if page.description else [])
    return Reading(pack([*own, *description, *_conversation(page.title, page.threads)]))


def _markdown(text: str) -> list[Section]:
    return markdown_sections(numbered_lines(text.replace("\r\n", "\n")))


def _conversation(title: str, threads: Sequence[Sequence[Post]]) -> Iterator[Section]:
    posts = [(post, thread[0]) for thread in threads for post in thread]
    messages = [message for post, first in posts for message in _messages(post, first)]
    for section in chat_sections({title: messages}):
        for line in section.lines:
            number = line.place.removeprefix("message_")
            line.place = f"note_{number}" if number else ""
        yield section


def _messages(post: Post, first: Post) -> list[Message]:
    """A long post becomes several messages, so that every chunk of it names its author, date and state."""
    text = post.text.replace("\r\n", "\n")
    parts = [chunk.text for chunk in pack(_markdown(text))] if len(text) > WHOLE_CHARS["chat"] else [text]
    author = f"{post.author} ({', '.join(post.context)})" if post.context else post.author
    date = post.date.astimezone(UTC).replace(tzinfo=None)
    return [Message(str(post.note_id or ""), author, date, part, str(first.note_id or "")) for part in parts]
