"""The words with which an answer talks about itself: headings, lead-ins, advice, gaps and refusals.

Such text needs no source, but only while it says nothing else.
"""

import re
from typing import Literal

from istok.rag.answers.passages import roots
from istok.rag.text.terms import folded

Section = Literal["summary", "conclusion", "sources"]

_SECTIONS: dict[Section, str] = {
    "summary": "резюме|краткое резюме|кратко|краткий ответ|ответ|summary|short answer|answer|tl;dr",
    "conclusion": "итоги?|выводы?|заключение|conclusions?|bottom line|takeaways?",
    "sources": r"(?:использованные )?источники|список источников|ссылки|"
    r"sources(?: used)?|references|citations",
}
_SECTION = re.compile(
    r"[*_ ]{0,4}(?:\d[.)] )?(?:"
    + "|".join(f"(?P<{name}>{words})" for name, words in _SECTIONS.items())
    + r")(?:[*_]{0,2}[:.][*_]{0,2}|[*_]{2}(?: [—–-])?|$)\s*",
    re.IGNORECASE,
)
ORDINAL_LABEL = re.compile(
    r"^[*_]{0,2}(?:(?:шаг|этап|step|stage|вариант|option|пример|example) ?\d{1,2}\b|\d{1,2}[.)] )", re.I
)

FRAMING_ROOTS = roots(
    """
    да нет верно конечно итак также кроме того однако поэтому затем далее потом сначала после наконец
    например именно таким образом согласно всего итого общем целом обратите внимание учтите отметить стоит
    следует необходимо источник контекст документ документация фрагмент файл строка страница раздел текст
    материал база знаний информация сведения данные предоставленный приведенный найденный найдено указано
    сказано описано говорится упоминается содержится перечислены ниже выше следующий следующие список ответ
    вопрос резюме итог вывод обзор кратко главное важно важнее основной ключевой подробно подробнее
    подробности детали остальное все каждый оба назначение описание пример вызов вызвать использование метод
    контракт компонент интерфейс эндпоинт маршрут параметр команда шаг порядок действия выполните сделайте
    сравнение различия отличия сходство структура начните начать начинать чтение читайте прочитайте изучите
    изучение ознакомьтесь смотрите см посмотрите откройте перейдите обратитесь уточните дайте знать
    спрашивайте что-то убедитесь объявлены подставьте замените свой неполный составлен таблица больше меньше
    дороже дешевле дольше разница раза рекомендую лучше удобнее является составляет равен имеет можете может
    yes no correct right true indeed sure certainly okay well however therefore thus overall additionally
    furthermore moreover finally first next after example instance according based note please important
    main key generally specifically source context document documentation passage file line page section
    text knowledge base provided given information details data found stated says mentioned described listed
    below above following follow list answer question summary conclusion overview brief more further rest
    all each both several various other purpose description call usage use method contract component
    interface endpoint route parameter command step procedure comparison differences similarities start
    begin read reading see look open refer consult check recommend holds anything else declared replace own
    placeholder incomplete composed table previous less times best need want like help hope know let include
    includes
    """
)
_ADVICE = re.compile(
    r"\b(?:начн\w+|нач(?:ина)?ть|читайте|прочитайте|изучите|ознакомьтесь|(?:по)?смотрите|см\.|подробн\w+|уточните"
    r"|start (?:with|by|reading|at|from)|begin with|read|see|refer to|details|look at)(?!\w)",
    re.IGNORECASE,
)
_EVIDENCE = r"(?:данны[ех]|ответа|(?:информаци|сведени|упоминани|источник|контекст|документ|фрагмент)\w*)"
_EVIDENCE_EN = (
    r"(?:information|data|details?|mention|answer|sources?|context|documents?|documentation|passages?)"
)
_GAP = re.compile(
    rf"\bне знаю\b|\bне (?:могу|удалось) (?:ответить|найти|сказать)|\bне наш(?:ел|ла)\b"
    rf"|\b(?:нет|недостаточно) {_EVIDENCE}"
    rf"|\b{_EVIDENCE}\b[^,;]{{0,120}}\b"
    r"(?:не (?:найден|указан|описан|сказан|говор|привед|упом|содерж|наш|представл)\w*"
    r"|отсутству\w+|недостаточно|нет(?=\W*$|,))"
    rf"|\bне (?:указан|описан|упомин)\w* в (?:\w+ )?{_EVIDENCE}"
    r"|\bI (?:do not|don['’]t) (?:know|have)"
    r"|\bI(?: am|['’]m)? (?:cannot|can['’]t|could not|couldn['’]t|unable|not able)"
    rf"|\b(?:no|not enough|insufficient) (?:\w+ )?{_EVIDENCE_EN} (?:\w+ )?"
    r"(?:found|about|on|regarding|available|of|in|to)\b"
    rf"|\b{_EVIDENCE_EN}\b[^,;]{{0,80}}(?:\bnot|n['’]t) "
    r"(?:found|contain|mention|say|specify|state|describe|provide|cover)"
    rf"|\bnot (?:found|mentioned|specified|stated|described|covered) in the (?:\w+ )?{_EVIDENCE_EN}",
    re.IGNORECASE,
)
_REFUSAL_ROOTS = roots(
    "знаю могу ответить найти найдены нашел удалось сожалению извините недостаточно отсутствуют содержит ваш "
    "sorry unfortunately not don cannot couldn unable able find enough insufficient contain available"
)
_CLAUSE_BREAK = re.compile(
    r"[;:()]|, | [—–-] | (?:но|однако|поэтому|потому что|так как|зато|but|because|since|although|so|while) ",
    re.I,
)
_ASKS = re.compile(
    r"\s*(?:как\w*|где|когда|кто|почему|зачем|сколько|чем|о |об |про |\w+ ли\b|how|wh\w+|about)", re.I
)
_VERB = re.compile(
    r"\b(?:[а-я]{2,}(?:[аяеу]ет|[аяеу]ют|[еиаяую]тся|[аеи]л(?:ся|ась|ись|и)|ан[ао]?|ен[ао]?|ны|[иьй]те)|[а-я]{5,}(?:[иаяу]т|[аеия]л[ао]?)|будет|будут|был\w?|нельзя|не"
    r"|is|are|was|were|will|has|have|must|should|can|never|not|\w{3,}ed)\b",
    re.IGNORECASE,
)


def section_of(text: str) -> tuple[Section, str] | None:
    """The standard section that `text` opens, and the rest of it."""
    match = _SECTION.match(text)
    return next(((name, text[match.end() :]) for name in _SECTIONS if match[name]), None) if match else None


def leads_in(text: str) -> bool:
    return text.rstrip("*_ ").endswith(":")


def clauses(text: str) -> list[str]:
    return [clause for clause in _CLAUSE_BREAK.split(text) if clause.strip()]


def tells_of_a_gap(text: str) -> bool:
    return bool(_GAP.search(text))


def is_refusal(text: str) -> bool:
    """Whether the text says "I don't know" about nothing in particular."""
    return bool(_GAP.search(text)) and roots(text) <= FRAMING_ROOTS | _REFUSAL_ROOTS


def is_gap(text: str, asked: frozenset[str]) -> bool:
    """Whether the text says what the sources do not tell, and nothing more."""
    if not _GAP.search(folded(text)):
        return False
    parts = clauses(folded(text))
    says_nothing = FRAMING_ROOTS | _REFUSAL_ROOTS
    return all(
        _GAP.search(clause)
        or _ASKS.match(clause)
        or roots(clause) <= says_nothing
        or (not has_verb(clause) and (roots(clause) <= says_nothing | asked or len(roots(clause)) <= 2))
        for clause in parts
    ) and not any(len(roots(clause) - says_nothing - asked) > 6 for clause in parts)


def is_advice(text: str) -> bool:
    return bool(_ADVICE.search(text)) or points_at_something(text)


def points_at_something(text: str) -> bool:
    """Advice that only directs the eye, or says what to fill in, and so cannot tell the reader to do harm."""
    return bool(
        re.search(r"\b(?:обратите внимание на|подставьте|pay attention to|fill in your)\b", text, re.I)
    )


def has_verb(text: str) -> bool:
    """Whether a phrase looks like a statement, not like a title. Endings are all that this goes by."""
    verbs = _VERB.findall(text)
    return any(
        re.search("л[аио]$", verb) or not roots(verb) or not roots(verb) <= FRAMING_ROOTS for verb in verbs
    )
