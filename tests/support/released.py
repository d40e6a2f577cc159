"""Release 4d96c6f itself, run in a subprocess, for tests of what its users have stored."""

import atexit
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import pytest

RELEASE = "4d96c6f"
_ROOT = Path(__file__).resolve().parents[2]
_FOLDERS = ("agents", "api", "cli", "config", "rag", "tools")
# The installed copy maps `istok` to the working tree. A real package earlier on the path comes before it.
_CHECK = "import istok.rag, sys; assert istok.rag.__file__.startswith(sys.argv.pop(1)), istok.rag.__file__\n"


@cache
def _unpacked():
    archive = subprocess.run(
        ["git", "-C", _ROOT, "archive", "--prefix=istok/", RELEASE, *_FOLDERS],
        capture_output=True,
        check=False,
    )
    if archive.returncode:
        return None
    folder = Path(tempfile.mkdtemp(prefix="istok-release-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    (folder / "istok" / "__init__.py").touch()
    return folder


def run_released_python(code, *arguments):
    """Runs Python code against the release, on the test's own base and with no encoders. Gives its stdout."""
    folder = shutil.which("git") and _unpacked()
    if not folder:
        pytest.skip(f"commit {RELEASE} is not in this checkout")
    done = subprocess.run(
        [sys.executable, "-P", "-c", _CHECK + code, folder, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(folder), "ISTOK_EMBEDDER": "none", "ISTOK_RERANKER": "none"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_released(*arguments):
    """Runs the release's `istok` command, as in `run_released("ingest", folder)`. Gives its stdout."""
    return run_released_python("from istok.cli.main import main; main()", *arguments)
