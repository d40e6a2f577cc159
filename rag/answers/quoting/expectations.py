"""What an answer must look like, judging by how the question asks."""

import re
from collections.abc import Iterable

from istok.rag.answers.passages import Passage
from istok.rag.text.terms import folded

_DATE = (
    r"\b\d{4}\b|\d\d?[.:/]\d\d|\b[IVX]{1,5}\b|\d+ (?:год|г\.)|ежедн|кажд|every|day\b"
    r"|понедельн|вторн|сред[аыу]|четверг|пятниц"
)
_NUMBER = r"\d|\b(?:одн|дв[аеу]|тр[ие]х?\b|четыр|пят[ьи]|шест[ьи]|десят|(?:one|two|three|four|five|six)\b)"
_NAME = r"(?<=[\w,] )[«\"]?(?-i:[A-ZА-Я])"
# What an answer looks like, by how the question asks.
_KINDS = {
    r"\bкогда\b|\bкак\w+ (?:год|век|числ|дат)|\bдата\b|\bwhen\b|\b(?:what|which) (?:year|date|time)": _DATE,
    r"\bскольк|\bкак\w+ (?:\w+ )?(?:порт|верси|размер|площад|числен|высот|длин|номер|лимит|цен)"
    r"|\bкак\w+ (?:\w+ )?(?:дальност|скорост|глубин|ширин|стоимост|вес\b|масс|объем|срок|счет|таймаут)"
    r"|\bhow (?:many|much|long|old)\b"
    r"|\b(?:what|which) (?:\w+ ){0,3}(?:port|version|size|limit|price)": _NUMBER,
    r"\b(?:что|кто) так(?:ое|ой|ая|ие)\b": r" [—–] ",
    r"\b(?:кто|кем|кого|кому|где|куда|откуда|who|whom|where)\b": _NAME,
}
_RESPONSIBILITY = (
    r"\b(?:автор(?!из)|владе[лею]|отве(?:чае|тствен)|сопровожда|разработчик"
    r"|author(?!i)|own(?:s|e[rd])|maintain|responsib)"
)
_ASKS_WHO_IS_BEHIND = re.compile(rf"\b(?:кто|who)\b.*{_RESPONSIBILITY}", re.IGNORECASE)
_SOMEBODY = re.compile(
    rf"(?i:{_RESPONSIBILITY}|\b(?:команд|отдел|групп|дежурн|вед[еу]т|(?:написа|созда|разработа)л"
    r"|team|group|on-?call|wrote|by\b))|@\w|\b[А-Я][а-я]+(?:ов|ев|ин|ко)а?\b"
    r"|(?<=[\w,.:—–] )[«\"]?(?:[A-Z][a-z]{2,}|[А-Я][а-я]{2,})\b"
)


def kind_of_answer(question: str) -> str | None:
    """A pattern for the date, number, name or definition that is asked for."""
    return next((kind for asks, kind in _KINDS.items() if re.search(asks, folded(question), re.I)), None)


def names_nobody(question: str, passages: Iterable[Passage]) -> bool:
    """Whether the question asks who is behind something, and the passages only describe it."""
    return bool(_ASKS_WHO_IS_BEHIND.search(question)) and not any(
        passage.hit.chunk.kind == "chat" or _SOMEBODY.search(statement.reading)
        for passage in passages
        for statement in passage.statements
    )
