"""`adk eval` on the set that ships for the example base."""

import json
import os
import shutil
import subprocess
from importlib.util import find_spec

import pytest

from istok.agents.eval_metric import says_the_same
from tests.support.entry_points import BIN, EXAMPLES, ROOT, fill


@pytest.mark.skipif(not find_spec("rouge_score"), reason="the `eval` extra is not installed")
@pytest.mark.long
def test_the_shipped_set_passes_and_a_wrong_fact_fails(tmp_path):
    fill(EXAMPLES)
    # ADK writes its results into the agent's folder.
    folder = shutil.copytree(ROOT / "agents", tmp_path / "agents", ignore=shutil.ignore_patterns(".*"))
    path = folder / "example_base.evalset.json"
    eval_set = json.loads(path.read_text(encoding="utf-8"))
    shipped = len(eval_set["eval_cases"])
    wrong = json.loads(json.dumps(eval_set["eval_cases"][0]).replace('"8080"', '"7777"'))
    eval_set["eval_cases"].append({**wrong, "eval_id": "wrong_fact"})
    # A chat that is saved in the Eval tab has no rubrics.
    saved = json.loads(json.dumps(eval_set["eval_cases"][0]))
    del saved["conversation"][0]["rubrics"]
    changed = json.loads(json.dumps(saved).replace("8080", "7777"))
    eval_set["eval_cases"] += [{**saved, "eval_id": "saved"}, {**changed, "eval_id": "changed"}]
    path.write_text(json.dumps(eval_set))

    done = subprocess.run(
        [BIN / "adk", "eval", folder, path],
        env={**os.environ, "ADK_DISABLE_LOAD_DOTENV": "1", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )

    assert f"Tests passed: {shipped + 1}\n  Tests failed: 2" in done.stdout, done.stdout + done.stderr
    results = [json.loads(each.read_text(encoding="utf-8")) for each in folder.glob(".adk/eval_history/*")]
    cases = [case for result in results for case in result["eval_case_results"]]
    assert {case["eval_id"] for case in cases if case["final_eval_status"] != 1} == {"wrong_fact", "changed"}


@pytest.mark.parametrize(
    ("reply", "passes"),
    [
        (
            "Порт 8080 слушает шлюз [2] (источник: ports.md).\n\n**Итог**\n\nНачните с ports.md, строка 9.",
            True,
        ),
        ("Шлюз работает на порту 80801 [1].", False),
        ("Скидка равна 8080 рублям [1].", False),
        ("Я не знаю: данные не найдены.", False),
        ("The base is empty.", False),
        ("", False),
    ],
)
def test_a_saved_reply_is_compared_by_its_facts(reply, passes):
    saved = (
        "**Резюме**\n\nШлюз работает на порту 8080 [1] (источник: services.md).\n\n**Итог**\n\n"
        "Начните с services.md, строка 5.\n\n**Источники**\n\n[1] file:///kb/services.md#L5"
    )
    assert says_the_same(reply, saved) == passes
