import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from istok.config import Settings
from tests.support.team import team_environment

hypothesis_settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
hypothesis_settings.load_profile("quick")

# With all the libraries loaded, Python's usual thresholds spend a fifth of the run on looking for cycles.
gc.set_threshold(50_000, 20, 20)

ROOT = Path(__file__).resolve().parents[1]

# No test may reach a developer's own base, model or servers. `live` tests get their keys back from here.
OUTER_SETTINGS = {
    name: os.environ.pop(name)
    for name in (*Settings.model_fields, "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI")
    if name in os.environ and name != "ISTOK_CACHE"
}


def pytest_collection_modifyitems(items):
    """Files with long tests go first, so that one process is not left with them at the end."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("team"):
        metafunc.parametrize("setup", ["embedded", "team"], indirect=True)


@pytest.fixture(autouse=True)
def setup(request, tmp_path, monkeypatch):
    """A base of the test's own, and a working folder with no `.env`. Gives "embedded" or "team"."""
    from istok.rag.base import close_bases

    name = getattr(request, "param", "embedded")
    monkeypatch.setenv("ISTOK_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    if name == "team":
        with team_environment() as variables:
            for variable, value in variables.items():
                monkeypatch.setenv(variable, value)
            yield name
            close_bases()
    else:
        yield name
        close_bases()


@pytest.fixture
def outer_settings():
    return OUTER_SETTINGS


@pytest.fixture
def no_encoders(monkeypatch):
    """Keyword search alone, for tests that are not about ranking."""
    monkeypatch.setenv("ISTOK_EMBEDDER", "none")
    monkeypatch.setenv("ISTOK_RERANKER", "none")


@pytest.fixture
def shared():
    """The folder of outside test data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def write_files(tmp_path):
    """Writes {relative path: text or bytes} and gives the folder."""

    def write(files, folder="kb"):
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / folder

    return write


@pytest.fixture
def base_of(write_files):
    """Writes {relative path: text}, ingests the folder and gives it."""
    from istok.rag.base import open_base
    from istok.rag.ingest.sync import ingest

    def fill(files, folder="kb"):
        written = write_files(files, folder)
        ingest(open_base(), [str(written)])
        return written

    return fill
