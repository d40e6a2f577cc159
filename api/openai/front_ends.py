"""What chat front ends send besides a user's words, and the form in which they can show an answer's sources.

Their own requests, and their wrappers around a question, are fixed templates. Each is known by its frame, and
never by a phrase somewhere in the text.
"""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Literal
from urllib.parse import quote

from openai.types.chat.chat_completion_message import Annotation, AnnotationURLCitation
from pydantic import BaseModel, Field

from istok.config.errors import Wording
from istok.rag.answers.check.draft import read_draft
from istok.rag.answers.markup import code_span, inert, printable
from istok.rag.answers.wording import SOURCE_LIST, WORDING, check_note, remarks_on, warnings_of
from istok.rag.limits import MAX_QUESTION_CHARS
from istok.rag.text.language import Language
from istok.rag.values import Answer

_TITLE_CHARS = 50

# Open WebUI: instructions that show the JSON wanted, then the chat, and for autocompletion the typed text.
_TASK = re.compile(
    r"### Task:\n(?>(?P<instructions>.*?)\n<chat_history>\n)(?P<chat>.*)"
    r"(?:</chat_history>|</text>\s*#### Output:)",
    re.DOTALL,
)
_JSON_KEY = re.compile(r'\{\s*"(\w+)":')
# Without a model there is nothing to suggest, and each of these is the front end's own way to say so.
_NOTHING: dict[str, object] = {"tags": [], "follow_ups": [], "queries": [], "text": "", "prompt": ""}

# Open WebUI's system message when it asks which of its tools to run.
_TOOL_CHOICE = re.compile(r'Available Tools: .*"tool_calls": \[\]', re.DOTALL)
_LIBRECHAT_TITLE = re.compile(
    r"Provide a concise, 5-word-or-less title for the conversation, [^\n]*\n\nConversation:\n(?=User: )"
)
_CONTINUE_TITLE = re.compile(r"Given the following\.\.\. please reply with a title for the chat [^\n]*\n\n")
_USER_LINE = re.compile(r"^(?:USER|User): (.*)", re.MULTILINE)

# Open WebUI puts an attached file's name, or passages of it, before the question.
_ATTACHED = re.compile(
    r"(?:### Task:\nRespond to the user query using the provided context.*\n</context>\s*"
    r"|<attached_files>\n.*?\n</attached_files>\s*){0,2}",
    re.DOTALL,
)
# Continue fences each attached file and selection under its path, and most often joins all into one string.
_FENCED_FILE = re.compile(r"^(?=`{3,}[^`\n./(]*[./(][^`\n]*$)", re.MULTILINE)
# A file may hold fences of its own, so its end is the last one.
_UP_TO_LAST_FENCE = re.compile(r"\A`{3}.*^`{3,}\r?$", re.MULTILINE | re.DOTALL)
# Outside code, an answer has no backticks and no bracketed numbers but its markers (see `markup`).
_CODE_OR_MARKER = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|\[([0-9]+)\]", re.DOTALL)
# Markdown reads none of these in a link's address.
_INERT = "%/:?#=&@+,"


class ContentPart(BaseModel):
    type: str
    text: str | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | Annotated[list[ContentPart], Field(fail_fast=True)] | None = None

    @property
    def text(self) -> str:
        parts = [part.text for part in self.content] if isinstance(self.content, list) else [self.content]
        return "\n".join(filter(None, parts))

    @property
    def has_attachments(self) -> bool:
        return isinstance(self.content, list) and any(part.text is None for part in self.content)


def side_reply(messages: Sequence[ChatMessage]) -> str | None:
    """The reply to a front end's own request, such as for a chat's title. None for anything else."""
    said = [message for message in messages if message.role not in ("system", "developer")]
    if len(said) != 1:
        return None
    text = said[0].text.strip()
    if (task := _TASK.fullmatch(text)) and (key := _JSON_KEY.search(task["instructions"])):
        replies = {"title": _chat_title(task["chat"]), **_NOTHING}
        return json.dumps({key[1]: replies[key[1]]}, ensure_ascii=False) if key[1] in replies else None
    if opening := _LIBRECHAT_TITLE.match(text):
        return _chat_title(text[opening.end() :])
    if opening := _CONTINUE_TITLE.match(text):
        # It sends the answer and not the question.
        claims = read_draft(text[opening.end() :][:MAX_QUESTION_CHARS])
        return _title(next((claim.text for claim in claims if claim.form == "sentence"), ""))
    if _TOOL_CHOICE.match(messages[0].text) and text.startswith(("History:\n", "Query: ")):
        return json.dumps({"tool_calls": []})
    return None


def own_words(message: ChatMessage) -> tuple[str, bool]:
    """What the user typed, and whether something was attached to it."""
    text = message.text
    first, *files = _FENCED_FILE.split(_ATTACHED.sub("", text, count=1))
    # A file such as Makefile is fenced just as pasted code is, and only its length gives it away.
    first = _UP_TO_LAST_FENCE.sub("", first) if len(first) > MAX_QUESTION_CHARS else first
    typed = first + "".join(_UP_TO_LAST_FENCE.sub("", file) for file in files)
    return typed, typed != text or message.has_attachments


def _chat_title(chat: str) -> str:
    return _title(asked[1] if (asked := _USER_LINE.search(chat)) else "")


def _title(text: str) -> str:
    line = " ".join(printable(text[: 10 * _TITLE_CHARS]).split()) or "Istok"
    return line if len(line) <= _TITLE_CHARS else f"{line[: _TITLE_CHARS - 1]}…"


class LinkedText:
    """Markers are renumbered from 1 as they appear, since Open WebUI reads `[n]` as the n-th annotation."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._numbers: dict[int, int] = {}
        self._length = 0

    def add(self, piece: str) -> str:
        """The text to send for the next piece of an answer. A piece never ends within a statement."""
        text = _CODE_OR_MARKER.sub(
            lambda found: f"[{self._number(int(found[2]))}]" if found[2] else found[0],
            SOURCE_LIST.split(piece, maxsplit=1)[0],
        )
        self._length += len(text)
        return text

    def finish(self, answer: Answer, notices: Sequence[Wording]) -> tuple[str, list[Annotation]]:
        """What follows the last piece: the kind of check, the source list and the warnings."""
        wording = WORDING[self._language]
        text = f"\n\n_{note}_" if (note := check_note(answer, self._language)) else ""
        text += "".join(f"\n\n{remark}" for remark in remarks_on(answer, self._language) if answer.found)
        text += f"\n\n**{wording.sources}**" if answer.citations else ""
        links: dict[str, AnnotationURLCitation] = {}
        for cited in sorted(answer.citations, key=lambda cited: self._number(cited.n)):
            n, url = self._number(cited.n), quote(cited.url or cited.uri, safe=_INERT)
            if url in links:
                # Open WebUI would merge the two. Browsers ignore what follows `:~:` in a fragment.
                url += f"{'' if '#' in url else '#'}:~:cite={n}"
            text += f"\n\n[{n}] "
            start = self._length + len(text)
            text += f"[{code_span(cited.uri)}]({url})"
            end = self._length + len(text)
            # A front end shows the title in place of the number, so the locator must tell passages apart.
            title = cited.source + "".join(cited.uri.partition("#")[1:])
            links[url] = AnnotationURLCitation(url=url, title=title, start_index=start, end_index=end)
        for notice in dict.fromkeys((*notices, *warnings_of(answer))):
            text += f"\n\n{wording.warning}: {inert(notice.text(self._language))}"
        return text, [Annotation(type="url_citation", url_citation=link) for link in links.values()]

    def _number(self, n: int) -> int:
        return self._numbers.setdefault(n, len(self._numbers) + 1)
