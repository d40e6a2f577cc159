"""The page's Russian catalogue of reasons must follow the messages in the source."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]


def test_every_translated_reason_is_still_a_message():
    catalogue = (ROOT / "api/static/sources-reasons.js").read_text(encoding="utf-8")
    keys = re.findall(r'^  "(.+?)":', catalogue, re.MULTILINE)
    trees = (ast.parse(path.read_bytes()) for path in (ROOT / "rag").rglob("*.py"))
    strings = "\n".join(
        str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
    )
    stale = [key for key in keys if any(part.strip(" .:()") not in strings for part in key.split("{}"))]
    assert len(keys) > 50 and stale == []
