import pytest

from istok.rag.base import open_base
from istok.rag.sources import web


@pytest.fixture
def base(no_encoders):
    return open_base()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(web, "FIRST_PAUSE_SECONDS", 0)
