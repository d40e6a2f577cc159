"""A chat's history: how much of it is kept, and what of it a model may see.

History also arrives as bare text, from REST and `history=`, so earlier answers are told apart by their form.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from istok.rag.answers.wording import CHAT_WORDING, REFUSAL, WORDING
from istok.rag.limits import UNSTORABLE
from istok.rag.values import Turn

MAX_TURNS = 12
MAX_TURN_CHARS = 500
# Cleaning looks no further into a turn than this, however long a caller has made it.
_READ_CHARS = 8000


def _either(phrases: Iterable[str]) -> str:
    return "(?:" + "|".join(map(re.escape, phrases)) + ")"


_QUOTE_LABEL = _either(wording.quotation for wording in WORDING.values())
_QUOTES_NOTICE = _either(
    notice.partition("{")[0]
    for wording in WORDING.values()
    for notice in (wording.quoted_from, wording.listed_from, wording.of_different_dates)
)
_SOURCES = _either(wording.sources for wording in WORDING.values())
_COMPONENTS = _either(wording.components for wording in WORDING.values())
_SECTIONS = _either(name for wording in WORDING.values() for name in (wording.summary, wording.conclusion))
_NO_ANSWER = (REFUSAL, *(reply for each in CHAT_WORDING.values() for reply in each.pleasantries.values()))

# A quoted answer, a search's hits or the search tool's own listing: each is the sources' text throughout.
_COPIED = re.compile(
    rf"^{_QUOTE_LABEL}(?::| \[\d| \()|^{_QUOTES_NOTICE}|\A\*\*1\. .*\n\n(?:>|```)|^\[\d+\] source: ",
    re.MULTILINE,
)
_NOT_OWN_WORDS = re.compile(
    rf"""
      ^[ \#*]*{_SOURCES}[ :*]*$ [\s\S]*                # the source list
    | ^[ ]*\[\d+\][ ]\w+://.*                          # a line of it on its own
    | ^\*\*{_COMPONENTS}\*\*$ [\s\S]*? (?=^\*\*|\Z)    # the quotes that code adds to a reply with no list
    | ^[ ]*_.+_(?:[ ]\[.*)?$                           # a notice from code
    | ^[ \#*]*{_SECTIONS}[ :*]*$                       # a section's heading
    | ^[ ]*(```+|~~~+) [\s\S]*? (?:^[ ]*\1 | \Z)       # a code block
    | ^[ ]*>.*                                         # a block quote
    | «[^»]{{60,}}» | “[^”]{{60,}}”                    # a quotation, as against a name in quotes
    | [ ]?\((?:источник|source):(?:[^()\n]|\([^()\n]*\))*\)
    | [ ]?\[\d+(?:[,–-][ ]?\d+)*\]                     # a marker, which would now mean another chunk
    """,
    re.MULTILINE | re.VERBOSE,
)


def recent(turns: Sequence[Turn]) -> tuple[Turn, ...]:
    """The latest turns, without the refused questions and the pleasantries that Istok has replied to."""
    kept: list[Turn] = []
    for turn in turns:
        if turn.role == "user" or not turn.content.lstrip().startswith(_NO_ANSWER):
            kept.append(turn)
        elif kept and kept[-1].role == "user":
            kept.pop()
    return tuple(kept[-MAX_TURNS:])


def without_exchanges(turns: Sequence[Turn], is_idle: Callable[[str], object]) -> tuple[Turn, ...]:
    """The turns without the messages that `is_idle` picks, and without the replies to those."""
    kept, idle = [], False
    for turn in turns:
        idle = bool(is_idle(turn.content[:_READ_CHARS])) if turn.role == "user" else idle
        if not idle:
            kept.append(turn)
    return tuple(kept)


def for_model(turns: Sequence[Turn]) -> list[Turn]:
    """The questions, and the start of what earlier answers said in their own words."""
    shown = []
    for turn in recent(turns):
        text = UNSTORABLE.sub(" ", turn.content[:_READ_CHARS]).replace("\r\n", "\n").strip()
        if turn.role == "assistant":
            text = "" if _COPIED.search(text) else _NOT_OWN_WORDS.sub("", text)
        if text := " ".join(text.split()):
            shown.append(
                Turn(turn.role, text if len(text) <= MAX_TURN_CHARS else text[:MAX_TURN_CHARS] + "…")
            )
    return shown
