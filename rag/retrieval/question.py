"""What a question asks for, told from its wording."""

import re

from istok.config.errors import UsageError
from istok.config.notices import Code
from istok.rag.limits import MAX_QUESTION_CHARS, UNSTORABLE
from istok.rag.values import Intent

_BLANK = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]*")

_COMPARISON = re.compile(
    r"\b(?:сравни\w*|сравнени\w+|отлича\w+|отличи[еяй]|различа\w+|различи[еяй]|разниц\w|что лучше"
    r"|compar(?:e|ed|ing|ison)|differences?|differs?|different from|versus|vs|which is better)\b",
    re.IGNORECASE,
)
_LIST = re.compile(
    r"\b(?:какие|каковы|каких|какими|перечисли\w*|перечень|список|все|опиши\w*|из чего состоит|что входит"
    r"|что умеет|list|enumerate|all|every|describe|what are|(?:what|which)(?: [\w/-]+){0,2} [\w/-]+[^su\W]s"
    r" (?:are|do|does|can|exist|have|has|in|of))\b",
    re.IGNORECASE,
)
_PROCEDURE = re.compile(
    r"\b(?:как(?: \w+){0,2} \w+(?:ть|ти|чь)(?:ся|сь)?|шаги|по шагам|пошагов\w+|инструкци\w+|порядок действий"
    r"|процедур\w+|что делать|how (?:to|(?:do|can|should|would) (?:i|we|you|one))|steps|step by step"
    r"|procedure|walk me through|what (?:should (?:i|we)|to) do)\b",
    re.IGNORECASE,
)
_BETWEEN_SUBJECTS = re.compile(
    r",|\b(?:и|или|от|со?|против|and|or|from|with|to|versus|vs)\b\.?", re.IGNORECASE
)
_COMPARISON_FILLER = re.compile(r"\b(?:между|собой|between)\b", re.IGNORECASE)


def checked_question(text: str) -> str:
    if len(text) > MAX_QUESTION_CHARS:
        raise UsageError(Code.QUESTION_TOO_LONG(length=len(text), limit=MAX_QUESTION_CHARS))
    question = UNSTORABLE.sub(" ", text).strip()
    if _BLANK.fullmatch(question):
        raise UsageError(Code.QUESTION_BLANK())
    return question


def intent_of(question: str) -> Intent:
    if _COMPARISON.search(question):
        return "comparison"
    if _LIST.search(question):
        return "list"
    return "procedure" if _PROCEDURE.search(question) else "fact"


def compared_subjects(question: str) -> list[str]:
    """The stretches of a comparison that may each name a subject; some hold only filler."""
    bare = _COMPARISON_FILLER.sub(
        " ", _COMPARISON.sub(lambda word: "," if word[0] in ("vs", "versus") else " ", question)
    )
    return [subject for part in _BETWEEN_SUBJECTS.split(bare) if (subject := part.strip(" ?!."))]
