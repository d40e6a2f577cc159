"""A model's Markdown, as it arrives, cut into the pieces that are checked one by one.

Text is read a character at a time, so the pieces cannot depend on how it was split into deltas.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from istok.rag.answers.check.markers import CITATION
from istok.rag.answers.markup import CODE_SPAN, FENCE, LIST_MARK, RULE
from istok.rag.text.sentences import sentence_ends

_THOUGHT = re.compile(r"<(/?)(?:think|thinking|thought|reasoning)>$", re.IGNORECASE)
_UNSPLIT_LINE = re.compile(r"\s*(?:#{1,6} |\||```|~~~|curl |\$ )")
_BARE_COMMAND = re.compile(r"\s*(?:curl (?:-|[\"']?(?:http|\$))|\$ \w)")
# A small model may recite its request. Nothing from there on is an answer.
_RECITAL = re.compile(r"\s*</?(?:context|chunk|question|history)\b[^<]{0,600}>$")
_LOOK_BACK = 600


@dataclass(frozen=True, slots=True)
class Piece:
    # "end" closes a line of sentences; "break" is a blank line; "rule" may be a table's delimiter row.
    kind: Literal["sentence", "heading", "row", "code", "end", "break", "rule"]
    text: str = ""
    opens_line: bool = False
    indent: int = 0
    # Of a list item: "-" or its number, as in "3."; of a code block: its language.
    mark: str = ""
    # The text stopped in the middle of it.
    unfinished: bool = False


class Splitter:
    def __init__(self) -> None:
        self._chars: list[str] = []
        self._opens_line = True
        self._thinking = self._has_ended = False
        self._ticks = 0
        self._fence: re.Match[str] | None = None
        self._code: list[str] = []

    def feed(self, delta: str) -> Iterator[Piece]:
        for char in delta:
            if self._has_ended:
                return
            if char == "\n" and not self._thinking:
                yield from self._line()
                continue
            chars = self._chars
            if len(chars) > 2 and chars[-1] == " " != char and self._sentence_ends_before(char):
                yield self._sentence("".join(chars))
                chars.clear()
            if char != "\r":
                chars.append(char)
            self._ticks += char == "`"
            if char == ">" and not self._fence and (tag := _THOUGHT.search("".join(chars[-12:]))):
                self._thought(tag)
            elif (
                char == ">"
                and not self._fence
                and not self._thinking
                and self._opens_line
                and len(chars) < _LOOK_BACK
            ):
                self._has_ended = bool(_RECITAL.match("".join(chars)))

    def finish(self) -> Iterator[Piece]:
        if self._thinking or self._has_ended:
            return
        text = CITATION.sub("", "".join(self._chars[-_LOOK_BACK:])).rstrip(" *_")
        yield from self._line(
            unfinished=not text.endswith((".", "!", "?", "|")) or bool(re.search(r"\d\.$", text))
        )
        if self._fence:
            yield from self._code_block(unfinished=True)

    def _thought(self, tag: re.Match[str]) -> None:
        if self._thinking and tag[1]:
            self._chars.clear()
            self._ticks, self._thinking = 0, False
        elif self._ticks % 2 == 0:
            del self._chars[-len(tag[0]) :]
            self._thinking = not tag[1]

    def _sentence_ends_before(self, char: str) -> bool:
        # A bracket may open a marker that still belongs to the sentence before it.
        if (
            self._fence
            or self._thinking
            or self._ticks % 2
            or char in "[(【［<\\"
            or self._chars[-2].isalnum()
        ):
            return False
        tail = "".join(self._chars[-_LOOK_BACK:])
        if not re.search(r"[.!?…]", tail) or (
            self._opens_line and _UNSPLIT_LINE.match("".join(self._chars[:20]))
        ):
            return False
        bare = CITATION.sub("", tail).rstrip()
        if bare.count("(") > bare.count(")") or bare.count("[") > bare.count("]") or " | " in bare:
            return False
        if self._opens_line and re.fullmatch(r"[\s*>-]*(?:[Шш]аг |[Ss]tep )?\d{1,3}\.\**", bare):
            return False
        follows_marker = len(bare) < len(tail) - 1 and re.search(r"(?:[\])】]\.|\. ?\[\S+\]) $", tail)
        return bool(follows_marker) or len(bare) in sentence_ends(f"{bare} {char}")

    def _line(self, *, unfinished: bool = False) -> Iterator[Piece]:
        line = "".join(self._chars)
        self._chars.clear()
        if self._fence:
            closing = FENCE.fullmatch(CITATION.sub("", line).rstrip())
            if closing and closing[1].startswith(self._fence[1]) and not closing[2]:
                yield from self._code_block()
            else:
                self._code.append(line)
        elif not self._opens_line:
            if line.strip():
                yield self._sentence(line, unfinished)
            yield Piece("end")
        elif self._code or _BARE_COMMAND.match(line):
            self._code.append(line)
            if not line.endswith("\\"):
                yield from self._code_block(unfinished=unfinished)
        else:
            yield from self._whole_line(line, unfinished)
        self._opens_line, self._ticks = True, 0

    def _whole_line(self, line: str, unfinished: bool) -> Iterator[Piece]:
        if not line.strip():
            yield Piece("break")
        elif fence := FENCE.match(line):
            # Some models wrap their whole reply in a Markdown block.
            self._fence = None if fence[2] in ("markdown", "md") else fence
        elif RULE.match(line):
            yield Piece("rule", line)
        elif heading := re.match(r"\s*#{1,6} +(.*)|\s*\*\*([^*]{0,150}[^*.\]])\*\*:?\s*$", line):
            yield Piece("heading", (heading[1] or heading[2] or "").strip("# "), unfinished=unfinished)
        elif line.lstrip().startswith("|") or (
            " | " in CODE_SPAN.sub("", line) and not LIST_MARK.match(line)
        ):
            yield Piece("row", line, unfinished=unfinished)
        else:
            yield self._sentence(line, unfinished)
            yield Piece("end")

    def _sentence(self, text: str, unfinished: bool = False) -> Piece:
        opens_line, self._opens_line = self._opens_line, False
        if not opens_line:
            return Piece("sentence", text.strip(), unfinished=unfinished)
        text = re.sub(r"^(?: {0,3}> ?)+", "", text.expandtabs(4))
        item = LIST_MARK.match(text)
        mark = "" if not item else "-" if item[2] else f"{int(item[3])}."
        indent = len(text) - len(text.lstrip())
        return Piece("sentence", text[item.end() if item else 0 :].strip(), True, indent, mark, unfinished)

    def _code_block(self, *, unfinished: bool = False) -> Iterator[Piece]:
        fence, code = self._fence, "\n".join(self._code)
        self._fence, self._code = None, []
        if code.strip():
            opening = fence[0] if fence else code
            language = fence[2][:20] if fence else ""
            yield Piece("code", code, True, len(opening) - len(opening.lstrip()), language, unfinished)
