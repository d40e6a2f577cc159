"""Russian in Latin letters, as file names and web addresses often have it, read back into Cyrillic."""

import re

_SPELLINGS = {
    "shch": "щ", "sch": "щ", "zh": "ж", "kh": "х", "ch": "ч", "sh": "ш", "ts": "ц", "cz": "ц",
    "ya": "я", "ja": "я", "yu": "ю", "ju": "ю", "yo": "е",
    **dict(zip("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопкрстуввхыз", strict=True)),
}  # fmt: skip
_LETTERS = re.compile("|".join(_SPELLINGS))
_SHORT_I = re.compile("(?<=[аеиоуы])ы")
# Prepositions, endings and letter groups that Russian words have and English ones hardly ever do.
_RUSSIAN_SIGNS = re.compile(
    r"\b(?:po|dlya|na|iz|ot|za|kak)\b|(?<=[a-z] )[vk](?= [a-z])|zh|kh|shch|[lrnvsdti]y[au]"
    r"|(?:[ae]ni[ei]|[aeu]em|ov|ogo|[yi][jxy]|oj|k[ai])\b"
)
_FEWEST_SIGNS = 2
_LAST_SEGMENT_OF_URL = re.compile(r"https?://[^\s<>()]*/([\w-]{8,})")


def name_in_cyrillic(name: str) -> str:
    """«отчет по продажам» for `otchet_po_prodazham`; nothing for a name that does not look Russian."""
    words = " ".join(re.findall("[a-z]+", name.lower()))
    if len(_RUSSIAN_SIGNS.findall(words)) < _FEWEST_SIGNS:
        return ""
    return _SHORT_I.sub("й", _LETTERS.sub(lambda letters: _SPELLINGS[letters[0]], words))


def links_in_cyrillic(text: str) -> str:
    """What the text's links are about, where their addresses say so in transliterated Russian."""
    return ". ".join(filter(None, map(name_in_cyrillic, _LAST_SEGMENT_OF_URL.findall(text))))
