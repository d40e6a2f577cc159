"""The numbers of list items and headings. Files store only the rule, yet people ask about "clause 4.2"."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

BULLET = "-"

_ALPHABETS = {"a": "abcdefghijklmnopqrstuvwxyz", "а": "абвгдежзиклмнопрстуфхцчшщыэюя"}
# Each decimal digit, in the signs for one, five and ten of its place.
_ROMAN_DIGITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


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
