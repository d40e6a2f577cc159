"""A message's code and its two wordings travel with it, while the released strings stay strings."""

import copy
import json
import re
from string import Formatter

import pytest

from istok.config.errors import Code, ModelError, StoreError
from istok.rag.values import Answer, Removed


def fields(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


@pytest.mark.parametrize("code", Code)
def test_each_message_has_both_languages_and_names_no_setting(code):
    ru, en = code.value
    assert re.search("[а-я]", ru)
    assert re.search("[a-z]", en)
    assert fields(ru) == fields(en)
    assert not re.search(r"[A-Z]{3,}_[A-Z]", ru + en)


def test_an_error_keeps_its_message_and_gains_a_wording():
    error = ModelError(Code.MODEL_TIMEOUT("Gemini timed out. Raise ISTOK_MODEL_TIMEOUT."))
    assert str(error) == "Gemini timed out. Raise ISTOK_MODEL_TIMEOUT."
    assert (error.wording.code, error.wording.ru) == ("model_timeout", "Модель не ответила вовремя.")


def test_an_error_without_a_wording_gets_its_kinds():
    assert StoreError("/srv/istok.db is locked").wording.code == "store_unavailable"
    assert ModelError("429", temporary=True).wording.code == "model_unavailable"


def test_wordings_survive_copies_and_json():
    removed = Removed.of("Run it with --force.", Code.NOT_IN_SOURCES(what="`--force`"))
    answer = Answer(mode="rag", answer="", found=False, removed=[removed])
    answer = answer.warned([Code.KEYWORDS_ONLY("Run a sync.")] * 2)

    sent = json.loads(Answer.model_validate_json(copy.deepcopy(answer).model_dump_json()).model_dump_json())

    assert sent["warnings"] == ["Run a sync."]
    assert [notice["code"] for notice in sent["notices"]] == ["keywords_only"]
    assert sent["removed"][0]["reason"] == "`--force` is not in the cited sources"
    assert sent["removed"][0]["ru"] == "в указанных источниках нет `--force`"
    assert {type(warning) for warning in answer.model_dump()["warnings"]} == {str}
