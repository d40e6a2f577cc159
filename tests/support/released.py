"""An earlier release itself, run in a subprocess, for tests of what its users have stored."""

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

# Schemas v0002 and v0009.
FIRST_RELEASE, LAST_RELEASE = RELEASES = ("4d96c6f", "3803536")
_ROOT = Path(__file__).resolve().parents[2]
_FOLDERS = ("agents", "api", "cli", "config", "rag", "tools")
# The installed copy maps `istok` to the working tree. A real package earlier on the path comes before it.
_CHECK = "import istok.rag, sys; assert istok.rag.__file__.startswith(sys.argv.pop(1)), istok.rag.__file__\n"


@cache
def _unpacked(release):
    archive = subprocess.run(
        ["git", "-C", _ROOT, "archive", "--prefix=istok/", release, *_FOLDERS],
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


def run_released_python(code, *arguments, release=FIRST_RELEASE):
    """Runs Python code against the release, on the test's own base and with no encoders. Gives its stdout."""
    folder = shutil.which("git") and _unpacked(release)
    if not folder:
        pytest.skip(f"commit {release} is not in this checkout")
    done = subprocess.run(
        [sys.executable, "-P", "-c", _CHECK + code, folder, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(folder), "ISTOK_EMBEDDER": "none", "ISTOK_RERANKER": "none"},
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def run_released(*arguments, release=FIRST_RELEASE):
    """Runs the release's `istok` command, as in `run_released("ingest", folder)`. Gives its stdout."""
    return run_released_python("from istok.cli.main import main; main()", *arguments, release=release)
