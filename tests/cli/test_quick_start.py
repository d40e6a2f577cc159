"""A one-shot question leaves out what is slow to import."""

import json
import subprocess
import sys

from istok.agents import answer
from tests.support.entry_points import ASK_SECRET, SECRET, fill

PROGRAM = """
import sys
from istok.cli.main import main
try:
    main()
finally:
    print(*sorted({"chromadb", "google.adk"} & set(sys.modules)), end="", file=sys.stderr)
"""


def run(command):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, command, ASK_SECRET, "--json"], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_it_gives_what_python_gives_without_the_slow_imports(write_files):
    fill(write_files({**SECRET, "shift.txt": "Смена длится неделю.\n"}))
    # First in this process, so that a cold cache of encoders is filled before stderr is compared.
    wanted = answer(ASK_SECRET).model_dump(mode="json")
    assert run("ask") == (wanted, "google.adk")
    assert run("search") == (answer(ASK_SECRET, mode="search").model_dump(mode="json"), "")
