"""Whether a message is a pleasantry, or asks for a search or an analysis. In doubt it is a question."""

import re
from typing import get_args

from istok.rag.base import KnowledgeBase
from istok.rag.retrieval.intents import classify
from istok.rag.text.terms import is_identifier, tokens
from istok.rag.values import Mode, Pleasantry

_PLEASANTRIES: tuple[Pleasantry, ...] = get_args(Pleasantry)
_REQUESTS: tuple[Mode, ...] = ("search", "analysis")
_LIKELY, _SURELY = 0.3, 0.5
_LONGEST_PLEASANTRY = 8
_LONGEST_OPENING = 6
_CLAUSE = re.compile(r"\S.*?(?:[,.!?:;)…]+(?=\s|$)|[,!?]|\s[—–-]\s|$)", re.MULTILINE)
# A command is a whole word, so `/search/v2` is a route that someone asks about.
_SLASHED = re.compile(r"(/[^\W\d_]{1,30})[:,.!]?(?:\s+|$)")
_SOURCE = re.compile(r"""(?:^|\s)in:(?:"([^"]+)"|«([^»]+)»|(\S+?)(?=(?:[?!,;]|(?<=\w)\.)?(?:\s|$)))""")


def split_sources(message: str) -> tuple[str, tuple[str, ...]]:
    """The message without its `in:SOURCE` words, and those sources."""
    return _SOURCE.sub("", message).strip(), tuple(map("".join, _SOURCE.findall(message)))


def split_command(message: str) -> tuple[str, str]:
    """The leading `/word` in lower case, if there is one, and the rest."""
    match = _SLASHED.match(message)
    return (match[1].lower(), message[match.end() :]) if match else ("", message)


def without_pleasantries(base: KnowledgeBase, message: str) -> tuple[str, Pleasantry | None]:
    """The message without the greeting before it and the thanks after it, or the pleasantry that it is."""
    clauses = list(_CLAUSE.finditer(message))
    first, last, said = 0, len(clauses), None
    while first < last and (kind := _pleasantry(base, clauses[first][0])) in ("greeting", "thanks"):
        first, said = first + 1, "thanks" if said == "thanks" else kind
    while first + 1 < last and _pleasantry(base, clauses[last - 1][0]) == "thanks":
        last -= 1
    if first == last:
        return message, said
    rest = message[clauses[first].start() : clauses[last - 1].end()]
    pleasantry = _pleasantry(base, rest)
    # «Спасибо, дружище» is one thought, and its second half is nothing by itself.
    if said and not pleasantry and _margins(base, [rest])[0]["question"] < _SURELY:
        pleasantry = _pleasantry(base, message, _SURELY)
    return rest, pleasantry


def request_in(base: KnowledgeBase, message: str) -> tuple[Mode, str]:
    """The mode that a message's opening words ask for, and the rest of it, which is the subject."""
    ends = [word.end() for word in re.finditer(r"\S+", message)][:_LONGEST_OPENING]
    margins = _margins(base, [f"{message[:end].rstrip('?:,.!')} X" for end in ends])
    # A question mark fits «можешь поискать …?», but it turns what begins like an order into a question.
    if message.endswith("?") and max(margins[0][mode] for mode in _REQUESTS) > 0:
        return "rag", message
    margin, mode, end = max(
        (each[mode], mode, end) for end, each in zip(ends, margins, strict=True) for mode in _REQUESTS
    )
    subject = message[end:].lstrip(" \n—-").rstrip("?!. ")
    is_sure = margin >= (_SURELY if message.endswith("?") else _LIKELY)
    return (mode, subject) if is_sure and (subject or mode == "analysis") else ("rag", message)


def _pleasantry(base: KnowledgeBase, text: str, least: float = _LIKELY) -> Pleasantry | None:
    if len(text.split()) > _LONGEST_PLEASANTRY or any(map(is_identifier, tokens(text))):
        return None
    [margins] = _margins(base, [text])
    kind = max(_PLEASANTRIES, key=margins.__getitem__)
    return kind if margins[kind] >= least else None


def _margins(base: KnowledgeBase, texts: list[str]) -> list[dict[str, float]]:
    """By how much each label fits better than "question" does, and "question" better than the rest."""
    return [
        {label: score - scores["question"] for label, score in scores.items()}
        | {"question": 2 * scores["question"] - sum(scores.values())}
        for scores in classify(base, "route", texts)
    ]
