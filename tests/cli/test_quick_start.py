"""A one-shot question leaves out what is slow to import, and still works with every provider."""

import json
import os
import subprocess
import sys

import pytest

from istok.agents import answer
from tests.support.doors import ASK_SECRET, SECRET, SECRET_REPLY, fill
from tests.support.model_servers import model_server, searching

PROGRAM = """
import sys
from istok.cli.main import main
try:
    main()
finally:
    print(*sorted({"aiohttp", "authlib", "chromadb", "PIL"} & set(sys.modules)), end="", file=sys.stderr)
"""


def ask(**environment):
    command = [sys.executable, "-c", PROGRAM, "ask", ASK_SECRET, "--json"]
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_it_gives_the_answer_that_python_gives_without_the_slow_imports(write_files):
    fill(write_files({**SECRET, "shift.txt": "Смена длится неделю.\n"}))
    result, imported = ask()
    assert result == answer(ASK_SECRET).model_dump(mode="json")
    assert imported == ""


@pytest.mark.parametrize("provider", ["gemini", "litellm"])
def test_the_providers_do_not_miss_what_was_left_out(provider, no_encoders, write_files):
    fill(write_files(SECRET))
    with model_server(provider) as server:
        server.script(searching("код"), SECRET_REPLY)
        result, _ = ask(**server.environment)
    assert (result["checked"], result["warnings"], len(server.requests)) == ("local", [], 2)
