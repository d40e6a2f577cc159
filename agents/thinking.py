"""Local reasoning models put their thinking at the head of the reply itself. This takes it off."""

import re

_OPENING = re.compile(r"\s*<(think|thinking|thought)>")
_MAY_BECOME_OPENING = re.compile(r"\s*(<[a-z]{0,8})?")
# A tag in backticks is the answer's subject, not the end of the thinking.
_TAG = re.compile(r"(?<!`)<(/?)(?:think|thinking|thought)>")
_LONGEST_TAG = len("</thinking>")


class StartOver:
    """All the text so far was thinking: drop it."""


class ThinkingFilter:
    """Some chat templates open `<think>` in the prompt, so that the reply has the closing tag alone.

    Until that tag, thinking cannot be told from an answer. `expects_closing` holds the text back for it.
    """

    def __init__(self, *, expects_closing: bool) -> None:
        self.saw_lone_closing = False
        self._expects_closing = expects_closing
        self._head = ""
        self._given = 0
        self._settled = False
        self._answering = False

    def feed(self, delta: str) -> list[str | StartOver]:
        if self._settled:
            delta = delta if self._answering else delta.lstrip()
            self._answering |= bool(delta)
            return [delta] if delta else []
        start = max(0, len(self._head) - _LONGEST_TAG)
        self._head += delta
        if opening := _OPENING.match(self._head):
            end = self._head.find(closing := f"</{opening[1]}>", start)
            return [] if end < 0 else self._settle(end + len(closing))
        if tag := _TAG.search(self._head, start):
            if not tag[1]:
                # An opening tag further on: the reply speaks of these tags.
                self._answering = bool(self._given)
                return self._settle(self._given)
            self.saw_lone_closing = True
            return [StartOver(), *self._settle(tag.end())]
        if self._expects_closing or _MAY_BECOME_OPENING.fullmatch(self._head):
            return []
        return self.finish()

    def finish(self) -> list[str | StartOver]:
        """What was held back, unless it is known to be thinking."""
        if self._settled or _OPENING.match(self._head):
            return []
        new, self._given = self._head[self._given :], len(self._head)
        return [new] if new else []

    def _settle(self, start: int) -> list[str | StartOver]:
        self._settled = True
        return self.feed(self._head[start:])
