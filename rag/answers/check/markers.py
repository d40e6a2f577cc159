"""The many ways in which models cite, read out of a sentence."""

import re
from dataclasses import dataclass

from istok.rag.answers.markup import INDEXED
from istok.rag.limits import MAX_CONTEXT_CHUNKS

_WORD = r"(?:источник\w{0,2}|фрагмент\w{0,2}|документ|sources?|chunk|doc(?:ument)?|ref|cite|passage)"
_NUMBERS = r"\^?\d{1,3}(?: ?(?:[,;–—-]|и|and) ?\^?\d{1,3}){0,20}"
_MARKER = (
    rf"(?:\\?\[{{1,2}}|[【［]) ?(?:{_WORD}:? ?[#№]?)?(?!0){_NUMBERS}"
    rf"(?:(?:[†:]|, (?:с|стр|pp?)\.)[^\]】\n]{{0,80}})?"
    rf" ?(?:\\?\]{{1,2}}|[】］])(?:\((?:https?|file|gitlab|nextcloud|#)[^()\s]{{0,500}}\))?"
    rf"|<sup>\[?{_NUMBERS}\]?</sup>|\({_WORD} [#№]?{_NUMBERS}\)"
)
_NOTE = (
    r"[*_]?[(\[] ?(?:источник\w?|sources?) ?:(?:[^()\[\]\n]|\([^()\n]{0,40}\)|\[\d{1,3}\]){0,400}[)\]][*_]?"
)
CITATION = re.compile(rf"{_MARKER}|{_NOTE}", re.IGNORECASE)
_GROUP = re.compile(
    rf"(?P<code>``[^\n]{{1,1000}}?``|`[^`\n]{{1,1000}}`|(?-i:{INDEXED.pattern}))"
    rf"| ?(?:\((?:см\. |see )?(?:(?:{_MARKER}),? ?){{1,20}}\)"
    rf"|(?:{CITATION.pattern})(?:,? ?(?:{CITATION.pattern})){{0,40}})",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Reference:
    """Markers and source names that stand together, at `offset` in the sentence without them."""

    offset: int
    numbers: tuple[int, ...]
    # What was written in `(источник: …)`.
    note: str


@dataclass(frozen=True, slots=True)
class Marked:
    text: str
    references: tuple[Reference, ...] = ()


def read_markers(sentence: str) -> Marked:
    text, references, done = "", [], 0
    for group in _GROUP.finditer(sentence):
        if group["code"]:
            continue
        text += sentence[done : group.start()]
        done = group.end()
        notes = " ".join(re.findall(_NOTE, group[0], re.IGNORECASE))
        numbers = [n for marker in re.findall(_MARKER, group[0], re.IGNORECASE) for n in _numbers(marker)]
        references.append(Reference(len(text), tuple(dict.fromkeys(numbers)), notes))
    return Marked((text + sentence[done:]).rstrip(), tuple(references))


def _numbers(marker: str) -> list[int]:
    written = re.findall(_NUMBERS, marker)[0]
    numbers: list[int] = []
    for first, last in re.findall(r"(\d+)(?: ?[–—-] ?\^?(\d+))?", written):
        numbers += range(int(first), min(int(last or first), int(first) + MAX_CONTEXT_CHUNKS) + 1)
    return numbers
