"""YAML and JSON as a tree that knows its lines. libyaml parses both, and no value is ever constructed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

# A file past these limits is data rather than configuration, and is read as plain lines.
MAX_PARSED_CHARS = 2_000_000
_MAX_NODES = 100_000
_MAX_DEPTH = 60

# libyaml refuses these, or counts them as line ends where editors do not.
_UNUSUAL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff\ue000-\ue002]")
_DOCUMENT_START = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
_ACTION = re.compile(r"\{\{(?:(?!\{\{).){0,2000}?\}\}", re.DOTALL)
_MASK = re.compile("\ue000(\\d+)\ue001")
_ONLY_ACTIONS = re.compile("^[ \t]*(?:\ue000\\d+\ue001[ \t]*)+$", re.MULTILINE)
_JSON_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|(//[^\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)


@dataclass(slots=True, eq=False)
class Node:
    """A value. Asking it for what it lacks gives an empty node, since files are of any shape."""

    # Its key, and its lines from that key on, counted from 1.
    key: str = ""
    first: int = 0
    last: int = 0
    text: str = ""
    # As written: a mapping's values or a list's items. An alias has none of its own.
    children: list["Node"] = field(default_factory=list)
    # A mapping's values by key, with merges (`<<`) applied, and a list's items.
    entries: dict[str, "Node"] = field(default_factory=dict)
    items: list["Node"] = field(default_factory=list)
    # For a document that does not parse: its start is in `text`, and the line of the error in `first`.
    is_broken: bool = False

    def __getitem__(self, key: str) -> "Node":
        return self.entries.get(key) or Node()

    def __bool__(self) -> bool:
        return self.first > 0

    @property
    def lines(self) -> tuple[int, int]:
        return self.first, self.last

    @property
    def values(self) -> list["Node"]:
        """Those of a mapping or of a list, since many things may be written as either."""
        return [*self.entries.values(), *self.items]

    def walk(self) -> Iterator["Node"]:
        """It and all that is written within it."""
        yield self
        for child in self.children:
            yield from child.walk()


def parse_yaml(text: str) -> list[Node]:
    """The documents that parse. A Helm template's actions stay in its values as they are written."""
    if len(text) > MAX_PARSED_CHARS:
        return []
    actions: list[str] = []

    def masked(action: re.Match[str]) -> str:
        actions.append(action[0])
        return f"\ue000{len(actions) - 1}\ue001" + "\n" * action[0].count("\n")

    text = _ONLY_ACTIONS.sub("", _ACTION.sub(masked, _UNUSUAL.sub(" ", text)))
    return _Builder(actions).documents(_DOCUMENT_START.split(text))


def parse_json(text: str) -> list[Node]:
    """The one document, if it parses. Comments are allowed, as in .NET's settings."""
    if len(text) > MAX_PARSED_CHARS:
        return []
    text = _JSON_COMMENT.sub(lambda found: "\n" * found[1].count("\n") if found[1] else found[0], text)
    return _Builder([]).documents([_UNUSUAL.sub(" ", text).replace("\t", " ")])


class _Builder:
    def __init__(self, actions: list[str]) -> None:
        self._actions = actions
        self._nodes = 0
        self._lines_above = 0
        self._anchors: dict[str | None, Node] = {}

    def documents(self, parts: list[str]) -> list[Node]:
        documents: list[Node] = []
        for part in parts:
            try:
                # A masked secret would read as an alias.
                events: Iterator[Any] = yaml.parse(part.replace("***", "\ue002"), yaml.CSafeLoader)
                starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
                documents += [self._node(next(events), events, 0) for _ in starts]
            except yaml.MarkedYAMLError as error:
                line = min(error.problem_mark.line if error.problem_mark else 0, part.rstrip().count("\n"))
                documents.append(Node(first=self._lines_above + line + 1, text=part[:2000], is_broken=True))
            except yaml.YAMLError:
                return [Node(first=1, text=parts[0][:2000], is_broken=True)]
            self._lines_above += part.count("\n")
        return [document for document in documents if document.children or document.is_broken]

    def _node(self, event: Any, events: Iterator[Any], depth: int) -> Node:
        self._nodes += 1
        if self._nodes > _MAX_NODES or depth > _MAX_DEPTH:
            raise yaml.YAMLError("too big")
        first = self._lines_above + event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return replace(self._anchors.get(event.anchor, Node()), first=first, last=first, children=[])
        node = Node(first=first, last=first)
        if isinstance(event, yaml.ScalarEvent):
            node.text = _MASK.sub(self._action, event.value.replace("\ue002", "***"))
            node.last = max(first, self._last_line(event))
        else:
            self._fill(node, event, events, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _fill(self, node: Node, opening: Any, events: Iterator[Any], depth: int) -> None:
        is_mapping = isinstance(opening, yaml.MappingStartEvent)
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            child = self._node(event, events, depth + 1)
            if is_mapping:
                key, child = child, self._node(next(events), events, depth + 1)
                child.key, child.first = key.text, key.first
                self._enter(node, child)
            else:
                child.key = ""
                node.items.append(child)
            node.children.append(child)
            node.last = child.last
        # A block ends only where the next one begins, after that one's comments.
        if opening.flow_style:
            node.last = max(node.last, self._last_line(event))

    def _enter(self, mapping: Node, child: Node) -> None:
        if child.key != "<<":
            mapping.entries[child.key] = child
            return
        for merged in child.items or [child]:
            self._nodes += len(merged.entries)
            for key, value in merged.entries.items():
                mapping.entries.setdefault(key, value)

    def _last_line(self, event: Any) -> int:
        return int(self._lines_above + event.end_mark.line + (event.end_mark.column > 0))

    def _action(self, mask: re.Match[str]) -> str:
        return self._actions[int(mask[1])] if int(mask[1]) < len(self._actions) else mask[0]
