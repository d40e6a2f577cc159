"""What styles make of a paragraph: a heading, code, a line of the contents, a numbered item."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from istok.rag.readers.list_numbers import Level, ListCounter, bullet
from istok.rag.readers.markup import Element, attribute, whole_number

# The settings of a style, a paragraph or a run, by their names in the file.
Look = dict[str, str]

CODE_STYLE = re.compile(r"(?i)\b(?:(?:source)?code|preformatted|listing|код|листинг)\b")
CONTENTS_STYLE = re.compile(r"(?i)(?:toc|contents|оглавление) ?\d")
_HEADING_STYLE = re.compile(r"(?i)(?:heading|заголовок|überschrift|titre|título|titolo)[ _]*([1-9])\b")
_NUMBER_STYLES = {
    **{"lowerLetter": "a", "lowerRoman": "i", "russianLower": "а"},
    **{"upperLetter": "A", "upperRoman": "I", "russianUpper": "А"},
}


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


def paragraph_look(element: Element) -> Look:
    look = own_look(element, "pPr/*", "pPr/numPr/*")
    # Levels count from 0 here, and the tenth is body text.
    if "outlineLvl" in look:
        look["level"] = str(number + 1) if (number := whole_number(look["outlineLvl"], 9)) < 9 else ""
    return look


def word_style(style: Element) -> Look:
    name = attribute(style, "name") or style.get("styleId", "")
    look = {"name": name} | ({"code": "1"} if CODE_STYLE.search(name) else {})
    if (level := level_of_style(name)) is not None:
        look["level"] = str(level)
    return look | own_look(style, "basedOn", "rPr/*") | paragraph_look(style)


class WordLists:
    def __init__(self, definitions: Iterable[Element] = ()) -> None:
        self._lists = {each.get("numId"): each for each in definitions if each.tag == "num"}
        schemes = {each.get("abstractNumId"): each for each in definitions if each.tag == "abstractNum"}
        # A scheme may only point, by way of a style, at the one that has the rules.
        shared = {name: each for each in schemes.values() if (name := attribute(each, "styleLink"))}
        self._schemes = {key: shared.get(attribute(s, "numStyleLink"), s) for key, s in schemes.items()}
        self._levels: dict[Element, dict[int, Level]] = {}
        self._counters: defaultdict[Element, ListCounter] = defaultdict(ListCounter)

    def next_label(self, look: Look) -> str:
        """The number or bullet of a paragraph; call it once for each, in order."""
        own = self._lists.get(look.get("numId", ""))
        if own is None or (scheme := self._schemes.get(attribute(own, "abstractNumId"))) is None:
            return ""
        # Lists of one scheme count on from one another, unless one says where it starts.
        counter = self._counters[scheme]
        if own not in self._levels:
            self._levels[own] = {
                _depth(rule): _level(rule) for rule in (*scheme.iter("lvl"), *own.iter("lvl"))
            }
            for override in own.iterfind("lvlOverride[startOverride]"):
                counter.counts[_depth(override)] = whole_number(attribute(override, "startOverride")) - 1
        tied = (_depth(r) for r in scheme.iter("lvl") if attribute(r, "pStyle") == look.get("pStyle", ""))
        depth = whole_number(look["ilvl"], 0) if "ilvl" in look else next(tied, 0)
        return counter.next_label(self._levels[own], depth)


def _depth(rule: Element) -> int:
    return whole_number(rule.get("ilvl"), 0)


def _level(rule: Element) -> Level:
    style, pattern = attribute(rule, "numFmt"), attribute(rule, "lvlText")
    if style in ("bullet", "none"):
        pattern = bullet(pattern) if style == "bullet" else re.sub(r"%\d", "", pattern)
    return Level(pattern, _NUMBER_STYLES.get(style, "1"), whole_number(attribute(rule, "start")))
