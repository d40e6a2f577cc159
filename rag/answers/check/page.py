"""The checked answer as it is written: blocks of Markdown that, once given out, never change."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Opening:
    """How a line begins: as a paragraph, or as a list item at some depth."""

    # "-", "3.", or "" for a paragraph.
    mark: str = ""
    indent: str = ""

    @property
    def inner_indent(self) -> str:
        return self.indent + " " * (len(self.mark) + 1) if self.mark else self.indent


class Page:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._given = 0
        self._last = ""
        # A heading is written only once something follows it.
        self._waiting: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def take_new(self) -> str:
        new, self._given = "".join(self._parts[self._given :]), len(self._parts)
        return new

    def heading(self, text: str) -> None:
        self._waiting = [*self._waiting[-1:], text]

    def drop_headings(self) -> None:
        self._waiting = []

    def block(self, text: str, kind: str = "paragraph") -> None:
        """List items follow one another with no blank line between."""
        waiting, self._waiting = self._waiting, []
        for heading in waiting:
            self.block(heading)
        separator = "" if not self._parts else "\n" if kind == self._last != "paragraph" else "\n\n"
        self._parts.append(separator + text)
        self._last = kind

    def open_line(self, opening: Opening, text: str) -> None:
        if opening.mark:
            self.block(f"{opening.indent}{opening.mark} {text}", "item")
        else:
            self.block(opening.indent + text)

    def continue_line(self, text: str) -> None:
        self._parts.append(f" {text}")

    def continue_table(self, row: str) -> None:
        self._parts.append(f"\n{row}")
