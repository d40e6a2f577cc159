"""The rules of the source's layout, read from its syntax."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = ("agents", "api", "cli", "config", "rag", "tools")


@pytest.fixture(scope="module")
def trees():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    return {path.relative_to(ROOT).with_suffix("").parts: ast.parse(path.read_bytes()) for path in paths}


def imported(tree):
    """Every import counts, in a function or for the type checker too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from ((*node.module.split("."), alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)


def own_imports(trees):
    for module, tree in trees.items():
        for top, *path in imported(tree):
            if top == "istok":
                starts = [tuple(path[:size]) for size in range(len(path), 0, -1)]
                yield module, next(each for at in starts for each in (at, (*at, "__init__")) if each in trees)


def test_no_package_or_module_imports_one_that_imports_it(trees):
    """In each folder, its files and its subfolders can be put in an order in which imports run one way."""
    needs = defaultdict(set)
    for module, other in own_imports(trees):
        if depth := next((at for at in range(1, len(module) + 1) if module[:at] != other[:at]), 0):
            needs["/".join(module[:depth])].add("/".join(other[:depth]))
    TopologicalSorter(needs).prepare()


def test_sql_stays_in_the_store_and_adk_out_of_rag(trees):
    for module, tree in trees.items():
        names = {".".join(path[:2]) if path[0] == "google" else path[0] for path in imported(tree)}
        assert "sqlalchemy" not in names or module[:2] == ("rag", "store"), module
        assert "google.adk" not in names or module[0] != "rag", module


def test_getattr_never_takes_a_computed_name(trees):
    for module, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "getattr":
                assert isinstance(node.args[1], ast.Constant), (module, node.lineno)
