"""What styles make of a paragraph: a heading, code, a line of the contents, a numbered item."""

import re
from collections.abc import Mapping

from istok.rag.readers.markup import Element

# The settings of a style, a paragraph or a run, by their names in the file.
Look = dict[str, str]

CODE_STYLE = re.compile(r"(?i)\b(?:(?:source)?code|preformatted|listing|код|листинг)\b")
_HEADING_STYLE = re.compile(r"(?i)(?:heading|заголовок|überschrift|titre|título|titolo)[ _]*([1-9])\b")


class Styles(dict[str, Look]):
    """Each style's settings, with those that it inherits from the one that `basedOn` names."""

    def __init__(self, own: Mapping[str, Look]) -> None:
        self._own = own

    def __missing__(self, name: str) -> Look:
        # Set first, as styles may be based on each other in a ring.
        self[name] = own = self._own.get(name, {})
        self[name] = self[own.get("basedOn", "")] | own
        return self[name]


def level_of_style(name: str) -> int | None:
    """The heading level that a style's name implies; 0 is the document's title."""
    if heading := _HEADING_STYLE.match(name):
        return int(heading[1])
    return 0 if name.lower() in ("title", "название", "заголовок") else None


def own_look(element: Element, *paths: str) -> Look:
    """Office writes a setting as an element, which is on unless its value says otherwise."""
    return {str(setting.tag): setting.get("val", "1") for path in paths for setting in element.iterfind(path)}


def is_on(look: Look, *names: str) -> bool:
    return any(look.get(name, "0") not in ("0", "false", "off", "noStrike") for name in names)
