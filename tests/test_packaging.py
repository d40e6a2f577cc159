import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.entry_points import ASK_SECRET, ROOT, SECRET

FOLDERS = ("agents", "api", "cli", "config", "examples", "rag", "tools")
LEFTOVERS = shutil.ignore_patterns("__pycache__", ".*")

USERS_PROGRAM = f"""
import agents, config, tools
import istok.agents
from istok.config import settings
from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest

ingest(open_base(), ["kb"])
print(istok.agents.__file__, agents.OWNER, config.OWNER, tools.OWNER, settings.ISTOK_STYLE)
print(istok.agents.ask_question({ASK_SECRET!r}))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A copy of the tree, since a build leaves folders behind, and the wheel made from it."""
    if not shutil.which("uv"):
        pytest.skip("uv is not installed")
    tree = tmp_path_factory.mktemp("tree")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tree / folder, ignore=LEFTOVERS)
    for file in (ROOT / "pyproject.toml", ROOT / "README.md", *ROOT.glob("LICENSE*")):
        shutil.copy(file, tree)
    subprocess.run(["uv", "build", "--wheel", "--quiet"], cwd=tree, check=True)
    with zipfile.ZipFile(next(tree.glob("dist/*.whl"))) as wheel:
        yield tree, wheel


def test_the_wheel_holds_every_file_of_the_tree_under_one_namespace(built):
    tree, wheel = built
    files = [path for folder in FOLDERS for path in (tree / folder).rglob("*") if path.is_file()]
    packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert packed == {f"istok/{path.relative_to(tree).as_posix()}" for path in files}


def test_the_wheel_answers_beside_a_users_own_modules(built, tmp_path, write_files, no_encoders):
    site = tmp_path / "site"
    built[1].extractall(site)
    write_files(SECRET)
    for name in ("agents", "config", "tools"):
        (tmp_path / f"{name}.py").write_text("OWNER = 'user'\n")

    environment = {**os.environ, "PYTHONPATH": str(site), "PYTHONUTF8": "1"}
    printed = subprocess.check_output(
        [sys.executable, "-c", USERS_PROGRAM], env=environment, encoding="utf-8"
    )

    assert printed.startswith(f"{site / 'istok' / 'agents' / '__init__.py'} user user user engineering")
    assert "1234" in printed
    assert "secret.txt#L1" in printed


def test_a_build_leaves_no_copy_of_the_agent_for_adk_web_to_list(built):
    tree, _ = built
    seen = [path.relative_to(tree) for path in tree.rglob("agent.py")]
    # ADK searches every folder but the hidden ones.
    assert [path.as_posix() for path in seen if not path.parts[0].startswith(".")] == ["agents/agent.py"]
