"""What formatting adds to the meaning of a line, written as plain text: links, scripts, ticks, notes."""

import re
from typing import Literal

Script = Literal["^", "_", ""]
SCRIPTS: dict[str, Script] = {"sup": "^", "super": "^", "superscript": "^", "sub": "_", "subscript": "_"}

# Unicode's non-characters enclose a script until `resolved` has joined the runs that it was written in.
_BRACKETS = {"^": "\ufde0\ufde1", "_": "\ufde2\ufde3"}
_SCRIPT = re.compile("([\ufde0\ufde2])([^\ufde0-\ufde3]*)[\ufde1\ufde3]")
_BRACKET = re.compile("[\ufde0-\ufde3]")
_TERM = re.compile(r"[-−+]?\d+(?:[.,]\d+)?|[^\W\d]+")
_READS_THE_SAME = re.compile(r"st|nd|rd|th|\W*|\[.*\]")
_TICKS = str.maketrans({"☐": "[ ]", "☑": "[x]", "☒": "[x]"})
_ADDRESS = re.compile(r"(?i)[a-z][a-z+.-]+://|mailto:|tel:|\\\\")
_BASE64 = r"[A-Za-z0-9+/]"
_EMBEDDED = re.compile(
    rf";base64,(?:{_BASE64}|\\/|%2[BF]){{40,}}+(?:\n[ \t]*{_BASE64}++(?=[=\"')]|(?<={_BASE64}{{40}})\n))*=*"
)
# On one line, also in the forms for addresses and for JSON, or wrapped as PEM and MIME do it.
_UNBROKEN = r"[A-Za-z0-9+/_\\-]{64}"
_WRAPPED = "|".join(rf"(?:{_BASE64}{{{width}}}[\n ][ \t]*+){{6,}}+" for width in (64, 76))
# After a dot, it is a part of a token that will be masked.
_BLOB = re.compile(rf"(?<![\w+/.-])(?={_UNBROKEN})(?:(?:[A-Za-z0-9+/_-]|\\/){{400,}}+|{_WRAPPED})")
_DIAGRAM_TAG = re.compile(r"<diagram\b[^<>]*>\s*\Z")
_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_SENTENCE_GAP = re.compile(r"(?<=[.!?…]) +|[ \t]*\n[\s>]*")


def is_address(target: str) -> bool:
    """A link within the document or its site is none: alone, it leads nowhere."""
    return bool(_ADDRESS.match(target))


def linked(text: str, address: str | None) -> str:
    address = (address or "").strip()
    if not text.strip() or not is_address(address) or address.removeprefix("mailto:").rstrip("/") in text:
        return text
    words = text.rstrip()
    return f"{words} ({address}){text[len(words) :]}"


def field_address(instruction: str) -> str:
    """Where a HYPERLINK field of Word leads, with the place in the page that its switch names."""
    link = re.match(r'\s*HYPERLINK\s+"?([^"\s]+)(?:"?\s+\\l\s+"([^"]+))?', instruction)
    return "#".join(filter(None, link.groups())) if link else ""


def scripted(text: str, script: Script) -> str:
    return f"{_BRACKETS[script][0]}{text}{_BRACKETS[script][1]}" if script and text else text


def checkbox(is_ticked: bool) -> str:
    return "[x]" if is_ticked else "[ ]"


def struck(text: str) -> str:
    """Each sentence and line has its own marks, as it may be quoted alone."""
    words = text.strip()
    marked = _SENTENCE_GAP.sub(r"~~\g<0>~~", words.replace("~~", ""))
    return text.replace(words, f"~~{marked}~~", 1) if words else text


def comment(text: str) -> str:
    return f"(comment: {text.strip()})" if text.strip() else ""


def grouped(term: str) -> str:
    """In brackets, unless it is one number or one name."""
    term = term.strip()
    is_one = _TERM.fullmatch(term) or len(term) < 2 or re.fullmatch(r"\([^()]*\)", term)
    return term if is_one else f"({term})"


def resolved(text: str) -> str:
    """Scripts as `10^6` and `x_i`, and ticks as `[x]`."""
    if _BRACKET.search(text):
        text = text.replace("\ufde1\ufde0", "").replace("\ufde3\ufde2", "")
        text = _BRACKET.sub("", _SCRIPT.sub(_script, text))
    return text.translate(_TICKS) if "☐" in text or "☑" in text or "☒" in text else text


def strip_colours(text: str) -> str:
    """A terminal's colour code would glue itself to the word after it, and hide that from search."""
    return _COLOUR.sub("", text)


def without_embedded_files(text: str) -> str:
    """The base64 of a `data:` address is cut out, as is any long run of it. The lines keep their numbers."""
    text = _EMBEDDED.sub(lambda found: ";base64,…" + "\n" * found[0].count("\n"), text)
    # A key is recognised by its body, and masked later.
    return text if len(text) < 390 or "PRIVATE KEY" in text else _BLOB.sub(_without_blob, text)


def _without_blob(found: re.Match[str]) -> str:
    """Hashes and long numbers have letters of one case at most. A packed diagram is left for its reader."""
    if _DIAGRAM_TAG.search(found.string, max(0, found.start() - 1000), found.start()):
        return found[0]
    is_base64 = all(re.search(kind, found[0]) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
    return "…" + "\n" * found[0].count("\n") if is_base64 else found[0]


def _script(found: re.Match[str]) -> str:
    text = found[2]
    if _READS_THE_SAME.fullmatch(text.strip()):
        return text
    # A note's mark may have a bracket of its own, as in 1).
    term = text.strip() if re.fullmatch(r"\d+\)", text.strip()) else grouped(text)
    # Or a digit after it would pass for a part of it.
    if text[-1].isdigit() and term[-1].isdigit() and found.string[found.end() : found.end() + 1].isdigit():
        term = f"({term})"
    return ("^" if found[1] == "\ufde0" else "_") + term + text[len(text.rstrip()) :]
