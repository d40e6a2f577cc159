"""Where sentences end, in Russian and English."""

import re
from collections.abc import Iterator
from itertools import pairwise

# Closing quotes, emphasis marks and footnote numbers belong to the sentence before them.
_STOP = re.compile(r"""(?<![.!?…])([.!?…]++)(?:[)"'»”’*_]| ?\[\d{1,3}\])*+(?=\s+(\S))|[。！？](?=(\S))""")
_LAST_WORD = re.compile(r"[^\s(\[«\"“*_]*$")
_ITEM = re.compile(r"\s*(?:[-*+•–—]\s|\d{1,3}[.)]\s|[#>|]|```|~~~)")
_INITIALS = re.compile(r"(?:[^\W\d_]\.-?)*[^\W\d_]")

# These lead into a name or a number, so a capital after them starts nothing.
_LEADING = """
    т.е т.к т.н т.ч и.о напр см ср рис табл гл разд прил илл стр пп ст ул пр-т просп пер пл наб обл пос дер оз
    корп кв каб оф им св проф акад доц ген зам нач тов гр г-н тел доб англ рус лат нем фр франц греч исп итал
    укр букв сокр вкл ок род ум изд ред вып гг
    e.g i.e cf vs viz mr mrs ms dr prof st mt jr sr gen fig figs eq vol pp approx incl dept ph.d
"""
# These lead into a number, and otherwise may well end a sentence.
_NUMBERING = """
    no nos sec ch art ver rev ext jan feb mar apr jun jul aug sep sept oct nov dec
    руб коп тыс млн млрд мин
"""
_CLOSING = "т.д т.п н.э a.m p.m"
LEADING, NUMBERING, CLOSING = (frozenset(words.split()) for words in (_LEADING, _NUMBERING, _CLOSING))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """(start, end) of each sentence, without the space around it. A list item or a heading is one too."""
    ends = sorted({0, len(text), *sentence_ends(text), *_line_ends(text)})
    spans = []
    for start, end in pairwise(ends):
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return spans


def sentence_ends(text: str) -> Iterator[int]:
    """The offsets after each full stop, question or exclamation mark that another sentence follows."""
    for stop in _STOP.finditer(text):
        following = stop[2] or stop[3]
        if following.islower() or following in ",;:)":
            continue
        if stop[1] != "." or not _is_abbreviated(text[max(0, stop.start() - 24) : stop.start()], following):
            yield stop.end()


def is_wrapped(line: str, following: str) -> bool:
    """Whether the line break between the two falls inside a sentence."""
    line, following = line.rstrip(), following.lstrip()
    if not line or not following or _ITEM.match(following) or line[0] in "#|":
        return False
    if line[-1] == "," or (following[0].islower() and len(line) >= 30):
        return True
    return 60 <= len(line) <= 120 and line[-1].isalpha()


def _is_abbreviated(before: str, following: str) -> bool:
    # Markdown exporters escape full stops: e\.g\.
    before = before.replace("\\", "")
    word = _LAST_WORD.findall(before)[0]
    rest = before.removesuffix(word)
    if word.isdigit():
        # A list item's number.
        return len(word) <= 3 and not rest.rpartition("\n")[2].strip(" \t#*>")
    lowered = word.lower()
    if lowered in CLOSING or before.endswith(("т. д", "т. п", "н. э")):
        return False
    if lowered in NUMBERING:
        return following.isdigit()
    if _INITIALS.fullmatch(word):
        return True
    return lowered in LEADING and not word.isupper()


def _line_ends(text: str) -> Iterator[int]:
    offset = 0
    for line, following in pairwise(text.split("\n")):
        offset += len(line) + 1
        if not is_wrapped(line, following):
            yield offset - 1
