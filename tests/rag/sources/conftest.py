import pytest

from istok.rag.base import open_base
from istok.rag.sources import web
from tests.support.gitlab_server import TOKEN, GitLabServer


class _Reopened:
    """The base as each command opens it: with the settings of that moment."""

    def __getattr__(self, name):
        return getattr(open_base(), name)


@pytest.fixture
def base(no_encoders):
    open_base()
    return _Reopened()


@pytest.fixture
def gitlab(tmp_path, monkeypatch):
    with GitLabServer(tmp_path / "server").running() as server:
        monkeypatch.setenv("GITLAB_URL", server.url)
        monkeypatch.setenv("GITLAB_TOKEN", TOKEN)
        yield server


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(web, "FIRST_PAUSE_SECONDS", 0)
