import pytest

from tests.support.gitlab_users import GitLabWithUsers, service_with_sign_in
from tests.support.model_servers import model_server
from tests.support.service import SECRET, ingested, running_service


@pytest.fixture
def kb(setup, no_encoders, write_files):
    files = {
        "pay/secret.txt": SECRET,
        "pay/deploy.md": "# Выкладка\n\nСервис выкладывается командой `make release` по вторникам.\n",
        "payroll/salaries.txt": "Оклад главного бухгалтера: 777000 рублей.\n",
    }
    return ingested(write_files(files))


@pytest.fixture
def client(kb):
    with running_service() as client:
        yield client


@pytest.fixture
def model(monkeypatch):
    with model_server("openai", monkeypatch) as server:
        server.script("Секретный код — 1234 [1].")
        yield server


@pytest.fixture
def gitlab(tmp_path):
    with GitLabWithUsers(tmp_path / "gitlab").running() as server:
        yield server


@pytest.fixture
def service(setup, no_encoders, gitlab, monkeypatch):
    """A service whose users sign in with `gitlab`."""
    with service_with_sign_in(gitlab.environment, monkeypatch) as client:
        yield client
