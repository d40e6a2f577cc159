"""What a Word paragraph's style makes of it: a heading, code, a line of the contents, a numbered item."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from istok.rag.readers.blocks import whole_number
from istok.rag.readers.inline import SCRIPTS, Script
from istok.rag.readers.list_numbers import Level, ListCounter, bullet
from istok.rag.readers.ooxml import Element, attribute, local_name

_HEADING_NAME = re.compile(r"(?:heading|заголовок|überschrift|titre|título|titolo)[ _]*([1-9])\b")
_TITLE_NAMES = ("title", "название", "заголовок")
_CONTENTS_NAME = re.compile(r"(?:toc|contents|оглавление) ?\d")
_CODE_NAME = re.compile(r"\b(?:(?:source)?code|preformatted|listing|код|листинг)\b")
_BODY_OUTLINE_LEVEL = 9
_SCRIPT_HALF_POINTS = 4
_MAX_SHIFTED_CHARS = 4
_NUMBER_STYLES = {
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "russianLower": "а",
    "russianUpper": "А",
}


def level_of_style(name: str) -> int | None:
    """The heading level that a style's name implies; 0 is the document's title."""
    if heading := _HEADING_NAME.match(name.lower()):
        return int(heading[1])
    return 0 if name.lower() in _TITLE_NAMES else None


def is_code_style(name: str) -> bool:
    return bool(_CODE_NAME.search(name.lower()))


def is_contents_style(name: str) -> bool:
    return bool(_CONTENTS_NAME.match(name.lower()))


def field_address(instruction: str) -> str:
    """Where a HYPERLINK field leads, with the place in the page that its switch names."""
    link = re.match(r'\s*HYPERLINK\s+"?([^"\s]+)(?:"?\s+\\l\s+"([^"]+))?', instruction)
    return "#".join(filter(None, link.groups())) if link else ""


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val") not in ("0", "false", "off")


def _setting(element: Element | None, *path: str) -> str:
    """The `val` of the child at this path, or ""."""
    return "" if element is None else attribute(element.find("/".join(f"{{*}}{n}" for n in path)), "val")


@dataclass(frozen=True, slots=True)
class Role:
    style: str = ""
    heading_level: int | None = None
    list_id: str = ""
    depth: int | None = None
    is_code: bool = False
    is_contents: bool = False


class WordStyles:
    def __init__(self, style_sheets: Iterable[Element], numberings: Iterable[Element]) -> None:
        styles = (style for sheet in style_sheets for style in sheet.iter("{*}style"))
        self._styles = {attribute(style, "styleId"): style for style in styles}
        self._roles: dict[str, Role] = {"": Role()}
        self._formats: dict[str, dict[str, Element]] = {"": {}}
        self._schemes: dict[str, Element] = {}
        self._lists: dict[str, Element] = {}
        for numbering in numberings:
            self._schemes |= {attribute(e, "abstractNumId"): e for e in numbering.iter("{*}abstractNum")}
            self._lists |= {attribute(e, "numId"): e for e in numbering.iter("{*}num")}
        self._levels: dict[str, dict[int, Level]] = {}
        self._counters: defaultdict[Element, ListCounter] = defaultdict(ListCounter)

    def role(self, paragraph: Element) -> Role:
        properties = paragraph.find("{*}pPr")
        return _overridden(self._style_role(_setting(properties, "pStyle")), properties)

    def run_format(self, run: Element) -> tuple[bool, Script]:
        """Whether a run's text is shown and not struck out, and whether it is raised or lowered."""
        own = _run_settings(run)
        paragraph = next(run.iterancestors("{*}p"), run)
        inherited = self._format(_setting(paragraph, "pPr", "pStyle"))
        settings = inherited | self._format(attribute(own.get("rStyle"), "val")) | own
        is_shown = not any(is_on(settings.get(name)) for name in ("vanish", "strike", "dstrike"))
        script = SCRIPTS.get(attribute(settings.get("vertAlign"), "val"), "")
        return is_shown, script or (_shifted(run, paragraph) if "position" in own else "")

    def _format(self, style_id: str) -> dict[str, Element]:
        if style_id not in self._formats:
            self._formats[style_id] = {}
            if (style := self._styles.get(style_id)) is not None:
                self._formats[style_id] = self._format(_setting(style, "basedOn")) | _run_settings(style)
        return self._formats[style_id]

    def next_label(self, role: Role) -> str:
        """The number or bullet of a paragraph; call it once for each, in order."""
        scheme = self._scheme(role.list_id)
        if scheme is None:
            return ""
        # Lists of one scheme count on from one another, unless one says where it starts.
        counter = self._counters[scheme]
        if role.list_id not in self._levels:
            definition = self._lists[role.list_id]
            rules = (*scheme.iter("{*}lvl"), *definition.iter("{*}lvl"))
            self._levels[role.list_id] = {_depth(rule): _level(rule) for rule in rules}
            for override in definition.iter("{*}lvlOverride"):
                if start := _setting(override, "startOverride"):
                    counter.counts[_depth(override)] = whole_number(start, 1) - 1
        depth = role.depth
        if depth is None:
            tied = (rule for rule in scheme.iter("{*}lvl") if _setting(rule, "pStyle") == role.style)
            depth = next(map(_depth, tied), 0)
        return counter.next_label(self._levels[role.list_id], depth)

    def _scheme(self, list_id: str) -> Element | None:
        scheme = self._schemes.get(_setting(self._lists.get(list_id), "abstractNumId"))
        if shared := _setting(scheme, "numStyleLink"):
            return next((s for s in self._schemes.values() if _setting(s, "styleLink") == shared), scheme)
        return scheme

    def _style_role(self, style_id: str) -> Role:
        if style_id not in self._roles:
            # Set first, as styles may be based on each other in a ring.
            self._roles[style_id] = Role()
            style = self._styles.get(style_id)
            base = self._style_role(_setting(style, "basedOn"))
            name = _setting(style, "name") or style_id
            level = level_of_style(name)
            named = Role(
                style_id,
                base.heading_level if level is None else level,
                base.list_id,
                base.depth,
                base.is_code or is_code_style(name),
                is_contents_style(name),
            )
            self._roles[style_id] = _overridden(named, None if style is None else style.find("{*}pPr"))
        return self._roles[style_id]


def _shifted(run: Element, paragraph: Element) -> Script:
    """A few characters moved off the line on which the paragraph begins. Converters move whole lines."""
    line, own = (_setting(one, "rPr", "position") or "0" for one in (next(paragraph.iter("{*}r")), run))
    with suppress(ValueError):
        rise = float(own) - float(line)
        if abs(rise) >= _SCRIPT_HALF_POINTS and len(run.findtext("{*}t") or "") <= _MAX_SHIFTED_CHARS:
            return "^" if rise > 0 else "_"
    return ""


def _run_settings(element: Element) -> dict[str, Element]:
    return {local_name(setting): setting for setting in element.iterfind("{*}rPr/*")}


def _overridden(role: Role, properties: Element | None) -> Role:
    level, depth = role.heading_level, role.depth
    if outline := _setting(properties, "outlineLvl"):
        number = whole_number(outline, _BODY_OUTLINE_LEVEL)
        level = number + 1 if number < _BODY_OUTLINE_LEVEL else None
    if given := _setting(properties, "numPr", "ilvl"):
        depth = whole_number(given, 0)
    list_id = _setting(properties, "numPr", "numId") or role.list_id
    return Role(role.style, level, list_id, depth, role.is_code, role.is_contents)


def _depth(rule: Element) -> int:
    return whole_number(attribute(rule, "ilvl"), 0)


def _level(rule: Element) -> Level:
    style = _setting(rule, "numFmt")
    pattern = _setting(rule, "lvlText")
    if style == "bullet":
        return Level(bullet(pattern))
    if style == "none":
        pattern = re.sub(r"%\d", "", pattern)
    return Level(pattern, _NUMBER_STYLES.get(style, "1"), whole_number(_setting(rule, "start"), 1))
