import logging
import re
from pathlib import Path

import pytest

import istok.config
from istok.config import Settings
from istok.config.environment import current_settings
from istok.config.errors import SettingsError
from istok.config.logs import configure_logging

ROOT = Path(__file__).resolve().parents[2]


def test_the_environment_wins_over_the_env_file(monkeypatch):
    Path(".env").write_text("GEMINI_MODEL_SMART=from-file\nOPENAI_MODEL=from-file\nUNRELATED=1\n")
    monkeypatch.setenv("OPENAI_MODEL", "from-environment")
    assert istok.config.settings.GEMINI_MODEL_SMART == "from-file"
    assert istok.config.settings.OPENAI_MODEL == "from-environment"


def test_an_env_file_saved_on_windows_reads_the_same():
    Path(".env").write_bytes("\ufeffISTOK_STYLE=concise\r\nGOOGLE_API_KEY=\r\n".encode())
    assert current_settings().ISTOK_STYLE == "concise"
    assert current_settings().GOOGLE_API_KEY is None


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("ISTOK_STYLE", "fancy", "'engineering' or 'concise'"),
        ("ISTOK_MAX_FILE_MB", "-1", "greater than 0"),
        ("GITLAB_URL", "gitlab.example.org", "https://"),
        ("ISTOK_CHROMA_URL", "http://localhost:port", "https://"),
        ("ISTOK_DATABASE_URL", "mysql://user:hunter22@host/base", "postgresql://"),
        ("ISTOK_HOME", __file__, "is a file"),
        ("ISTOK_HOME", "~no-such-user/base", "cannot be resolved"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(monkeypatch, name, value, hint):
    monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError) as raised:
        current_settings()
    message = str(raised.value)
    assert name in message
    assert hint in message
    assert "\n" not in message
    assert "hunter22" not in message


def test_secrets_reach_neither_logs_nor_repr(monkeypatch, capsys):
    monkeypatch.setenv("GITLAB_TOKEN", "token-for-gitlab")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-litellm")
    monkeypatch.setenv("ISTOK_DATABASE_URL", "postgresql://istok:pass%40word@127.0.0.1/istok")
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    configure_logging()
    logging.captureWarnings(False)
    logging.getLogger("istok.test").error("sent %s, key-for-litellm and pass@word", "token-for-gitlab")
    assert capsys.readouterr().err == "ERROR istok.test: sent ***, *** and ***\n"
    assert not re.search("token-for|pass%40", repr(current_settings()))


@pytest.mark.parametrize("page", [".env.example", "docs/settings.md"])
def test_every_setting_is_documented(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if not re.search(rf"\b{name}\b", text)] == []


@pytest.mark.parametrize(
    "rest",
    [
        'ISTOK_HOME="/srv/hunter2\n',
        "ISTOK_HOME='/srv/hunter2\r\nISTOK_STYLE=concise\r\n",
        'GITLAB_TOKEN="hunter2\nISTOK_HOME="/srv/kb"\n',
        'OTHER="hunter2\nISTOK_HOME=/srv/kb"\n',
        "ISTOK_HOME /srv/hunter2\n",
    ],
)
def test_a_broken_line_of_the_env_file_is_named_and_not_shown(rest):
    Path(".env").write_text(f"# Settings\nISTOK_CHECK=local\n\n{rest}")
    with pytest.raises(SettingsError, match=r"Line 4 of .*\.env .*unclosed quote") as refusal:
        current_settings()
    assert "hunter2" not in str(refusal.value)


def test_another_programs_value_may_span_lines():
    Path(".env").write_text('CERTIFICATE="first\nsecond=="\nISTOK_STYLE="concise" # short\n')
    assert current_settings().ISTOK_STYLE == "concise"


def test_an_unreadable_env_file_is_named(monkeypatch):
    Path(".env").write_text("ISTOK_STYLE=concise")

    # Permissions do not stop root, whom containers run tests as.
    def closed(*arguments, **options):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(SettingsError, match=r"\.env cannot be read: perm"):
        patch.setattr(Path, "open", closed)
        current_settings()
