"""Starting one of Istok's modules in a process of its own."""

import os
import sys


def module_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and its environment."""
    # -P and no relative entries: a `random.py` among the user's files must not be imported.
    path = os.pathsep.join(filter(os.path.isabs, sys.path))
    return [sys.executable, "-P", "-m", module], {**os.environ, "PYTHONPATH": path}
