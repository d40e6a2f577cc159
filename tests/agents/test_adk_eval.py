"""`adk eval` on the set that ships for the example base."""

import json
import os
import shutil
import subprocess
from importlib.util import find_spec

import pytest

from tests.support.doors import BIN, EXAMPLES, ROOT, fill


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
    path.write_text(json.dumps(eval_set))

    done = subprocess.run(
        [BIN / "adk", "eval", folder, path],
        env={**os.environ, "ADK_DISABLE_LOAD_DOTENV": "1", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )

    assert f"Tests passed: {shipped}\n  Tests failed: 1" in done.stdout, done.stdout + done.stderr
    results = [json.loads(each.read_text(encoding="utf-8")) for each in folder.glob(".adk/eval_history/*")]
    cases = [case for result in results for case in result["eval_case_results"]]
    assert [case["eval_id"] for case in cases if case["final_eval_status"] != 1] == ["wrong_fact"]
