"""Ask the configured model twelve questions about examples/kb, and show what the check made of its replies.

    OPENAI_BASE_URL=http://127.0.0.1:8000/v1 OPENAI_MODEL=name uv run python scripts/bench/try_model.py

The base is a temporary one. The verdicts are mechanical, so read the answers as well.
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

from istok.agents import answer
from istok.config.environment import current_settings
from istok.config.errors import ModelError
from istok.config.logs import configure_logging
from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest
from istok.rag.values import Answer

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "kb"

# A question, and words that a right answer holds; None where the base has no answer.
QUESTIONS = [
    ("Which port does the billing service listen on?", "8443"),
    ("How long are database backups kept?", "35"),
    ("What does ERR_4033 mean?", "larger than the payment"),
    ("How do I restore the billing database?", "pgbackrest"),
    ("When does the release freeze end?", "9 January"),
    ("Which endpoints does billing have for subscriptions?", "/v1/subscriptions"),
    ("На каком порту работает notifier?", "9310"),
    ("Сколько длится смена дежурного?", "недел"),
    ("Как откатить релиз billing?", "helm rollback"),
    ("Почему дублировались письма?", "тайм-аут"),
    ("Which encryption algorithm protects the database backups?", None),
    ("Кто автор сервиса notifier?", None),
]


def verdict(result: Answer, expected: str | None) -> str:
    if not result.found:
        return "refused rightly" if expected is None else "refused wrongly"
    if expected is None:
        return "answered what the base does not hold"
    return "holds the fact" if expected in result.answer else "misses the fact"


def main() -> None:
    configure_logging()
    settings = current_settings()
    if settings.ISTOK_DATABASE_URL or settings.ISTOK_CHROMA_URL:
        sys.exit(
            "Unset ISTOK_DATABASE_URL and ISTOK_CHROMA_URL: the examples must not go into a team's base."
        )
    tally: Counter[str] = Counter()
    ingest(open_base(), [str(EXAMPLES)])
    for question, expected in QUESTIONS:
        print(f"\n=== {question}")
        try:
            result = answer(question, style="concise")
        except ModelError as error:
            tally["failed"] += 1
            print(f"Error: {error}")
            continue
        tally[verdict(result, expected)] += 1
        tally["pieces removed"] += len(result.removed)
        print(result.answer)
        for removed in result.removed:
            print(f"Removed: {removed.text!r} ({removed.reason})")
        for warning in result.warnings:
            print(f"Warning: {warning}")
    print("\n" + "\n".join(f"{name}: {count}" for name, count in sorted(tally.items())))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["ISTOK_HOME"] = home
        try:
            main()
        finally:
            close_bases()
