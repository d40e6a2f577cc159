"""A quick start for a process that asks one question and ends. Most of its time goes into imports."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.abc import MetaPathFinder
from types import ModuleType
from typing import Any

# ADK and Google's SDK import these if they can, for things that Istok does not use: aiohttp as a transport,
# images, and httpx's own command line.
_OPTIONAL = frozenset({"aiohttp", "PIL", "httpx._main"})
# ADK imports these for tools that sign in with OAuth. Istok has none, so they wait until they are called.
_DEFERRED = {
    "authlib.common.security": ("generate_token",),
    "authlib.integrations.requests_client": ("OAuth2Session",),
    "authlib.oauth2.rfc6749": ("OAuth2Token",),
}


def start_loading() -> None:
    """The encoders load outside the GIL, on one core, while ADK is imported on another."""
    from istok.rag.base import open_base

    threading.Thread(target=open_base().warm_up).start()


@contextmanager
def one_question(question: str) -> Iterator[None]:
    from istok.rag.base import open_base
    from istok.rag.retrieval.query import checked_question

    checked_question(question)
    start_loading()
    _import_agents()
    base = open_base()
    base.is_short_lived = True
    try:
        yield
    finally:
        base.is_short_lived = False


def _import_agents() -> None:
    from pydantic import BaseModel

    hider = _Hider()
    sys.meta_path.insert(0, hider)
    # A question uses a few of the hundreds of models that ADK and FastAPI define. Each is built when used.
    BaseModel.model_config["defer_build"] = True
    stand_ins = {name: _stand_in(name, _DEFERRED[name]) for name in _DEFERRED if "authlib" not in sys.modules}
    sys.modules.update(stand_ins)
    # Imports make no garbage, and what they make stays to the end.
    gc.disable()
    try:
        import_module("istok.agents.running")
        # ADK imports these at the first turn.
        import_module("google.adk.auth.auth_preprocessor")
        import_module("google.adk.flows.llm_flows.auto_flow")
    finally:
        gc.enable()
        del BaseModel.model_config["defer_build"]
        sys.meta_path.remove(hider)
        for name in stand_ins:
            del sys.modules[name]


def _stand_in(name: str, members: tuple[str, ...]) -> ModuleType:
    def call(member: str, *arguments: Any, **options: Any) -> Any:
        return getattr(import_module(name), member)(*arguments, **options)

    module = ModuleType(name)
    vars(module).update({member: partial(call, member) for member in members})
    return module


class _Hider(MetaPathFinder):
    """Makes the optional packages look absent, to the thread that made it and no other."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> None:
        if fullname in _OPTIONAL and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(fullname, name=fullname)
