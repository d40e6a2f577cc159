"""How long this process will live, and starting one of Istok's modules in a process of its own."""

import os
import sys
import threading

# Set in a process that will ask one question and end, so nothing that is slow to open will pay for itself.
short_lived = threading.Event()


def module_command(module: str) -> tuple[list[str], dict[str, str]]:
    """The command and its environment."""
    # -P and no relative entries: a `random.py` among the user's files must not be imported.
    path = os.pathsep.join(filter(os.path.isabs, sys.path))
    return [sys.executable, "-P", "-m", module], {**os.environ, "PYTHONPATH": path}
