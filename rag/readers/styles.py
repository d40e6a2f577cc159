"""What styles make of a paragraph: a heading, code, a line of the contents, a numbered item.

Files store only the rule for the numbers of items and headings, yet people ask about "clause 4.2".
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from istok.rag.readers.markup import Element, Look, attribute, whole_number

CODE_STYLE = re.compile(r"(?i)\b(?:(?:source)?code|preformatted|listing|код|листинг)\b")
_HEADING_STYLE = re.compile(r"(?i)(?:heading|заголовок|überschrift|titre|título|titolo)[ _]*([1-9])\b")
BULLET = "-"

_ALPHABETS = {"a": "abcdefghijklmnopqrstuvwxyz", "а": "абвгдежзиклмнопрстуфхцчшщыэюя"}
# Each decimal digit, in the signs for one, five and ten of its place.
_ROMAN_DIGITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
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


@dataclass(frozen=True, slots=True)
class Level:
    # The label, with %1 for the first level's number, %2 for the second's and so on.
    pattern: str = BULLET
    # How the first number is written: "1", "a", "A", "i", "I" or a Cyrillic "а", "А".
    style: str = "1"
    start: int = 1


@dataclass(slots=True)
class ListCounter:
    # By depth, from 0.
    counts: dict[int, int] = field(default_factory=dict)

    def next_label(self, levels: Mapping[int, Level], depth: int) -> str:
        level = levels.get(depth, Level())
        count = self.counts.get(depth, level.start - 1) + 1
        self.counts = {above: n for above, n in self.counts.items() if above < depth} | {depth: count}

        def number(match: re.Match[str]) -> str:
            shown = int(match[1]) - 1
            rule = levels.get(shown, Level())
            return written(self.counts.setdefault(shown, rule.start), rule.style)

        return re.sub(r"%([1-9])", number, level.pattern)


def bullet(sign: str) -> str:
    """A checklist's bullets are its checkboxes."""
    return f"{BULLET} {sign}" if sign in ("☐", "☑", "☒") else BULLET


def written(number: int, style: str) -> str:
    if not 0 < number < 4000:
        return str(number)
    if alphabet := _ALPHABETS.get(style.lower()):
        rounds, index = divmod(number - 1, len(alphabet))
        text = alphabet[index] * (rounds + 1)
    elif style.lower() == "i":
        places = zip(f"{number:04}", ("mmm", "cdm", "xlc", "ivx"), strict=True)
        text = "".join(_ROMAN_DIGITS[int(n)].translate(str.maketrans("ivx", signs)) for n, signs in places)
    else:
        return str(number)
    return text.upper() if style.isupper() else text


class WordLists:
    def __init__(self, definitions: Iterable[Element] = ()) -> None:
        self._lists = {each.get("numId"): each for each in definitions if each.tag == "num"}
        schemes = {each.get("abstractNumId"): each for each in definitions if each.tag == "abstractNum"}
        # A scheme may only point, by way of a style, at the one that has the rules.
        shared = {name: each for each in schemes.values() if (name := attribute(each, "styleLink"))}
        self._schemes = {key: shared.get(attribute(s, "numStyleLink"), s) for key, s in schemes.items()}
        self._levels: dict[Element, dict[int, Level]] = {}
        self._counters: defaultdict[Element, ListCounter] = defaultdict(ListCounter)

    def next_label(self, look: Mapping[str, str]) -> str:
        """The number or bullet of a paragraph; call it once for each, in order."""
        own = self._lists.get(look.get("numId", ""))
        if own is None or (scheme := self._schemes.get(attribute(own, "abstractNumId"))) is None:
            return ""
        # Lists of one scheme count on from one another, unless one says where it starts.
        counter = self._counters[scheme]
        if own not in self._levels:
            self._levels[own] = {_depth(r): _level(r) for each in (scheme, own) for r in each.iter("lvl")}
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
