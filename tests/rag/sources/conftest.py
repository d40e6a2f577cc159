import pytest

from istok.rag.base import open_base
from istok.rag.sources import web


class _Reopened:
    """The base as each command opens it: with the settings of that moment."""

    def __getattr__(self, name):
        return getattr(open_base(), name)


@pytest.fixture
def base(no_encoders):
    open_base()
    return _Reopened()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(web, "FIRST_PAUSE_SECONDS", 0)
