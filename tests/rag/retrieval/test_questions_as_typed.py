import pytest

from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.retrieval.candidates import resolve
from istok.rag.retrieval.evidence import find_passages, gather_evidence
from istok.rag.retrieval.query import query_of
from istok.rag.store.access.scopes import scope_condition
from istok.rag.store.rows import Reach
from istok.rag.text.terms import terms
from istok.rag.values import Scope
from tests.support.asking import first_source
from tests.support.indexed import files_holding

FILES = {
    "ledger/retry.py": "# The scheduler gives up after this many attempts.\nSCHEDULER_ATTEMPTS = 7\n",
    "ledger/customer.py": "def customer_birthday(customer):\n    return customer.birth\n",
    "ops/kafka.md": "Kafka keeps billing events in Docker volumes. See its configuration for Kubernetes.",
    "ops/disk.md": "# Диск\n\nПри ошибке `OSError: No space left on device` очистите каталог выгрузок.",
    "ops/release.md": "# Выпуск\n\nЧтобы отменить выкладку, выполните `deployctl undo`.",
}


def expansions(word, scope=None):
    base = open_base()
    with base.database.reading() as connection:
        condition = scope_condition(connection, scope or Scope())
    [others] = resolve(base, query_of(word), Reach(condition)).expansions.values()
    return others.keys() - terms(word)


@pytest.mark.team
@pytest.mark.usefixtures("no_encoders")
def test_loanwords_clipped_words_and_slips_are_resolved_against_the_base(base_of):
    base_of(FILES)
    meant = {
        "кафки": "Kafka",
        "биллинге": "billing",
        "докер": "Docker",
        "кубер": "Kubernetes",
        "кастомера": "customer",
        "config": "configuration",
        "shceduler": "scheduler",
        "катлог": "каталог",
    }
    assert [word for word, written in meant.items() if terms(written)[0] not in expansions(word)] == []
    assert expansions("погода") == expansions("weather") == set()


def test_a_russian_word_finds_the_english_word_in_code_and_nonsense_finds_none(base_of):
    base_of(FILES)
    assert "birth" in expansions("рождения")
    assert "custom" in expansions("клиента")
    assert expansions("жумбряк") == set()


@pytest.mark.parametrize("encoders", [True, False])
def test_the_wrong_keyboard_layout_is_read_as_it_was_meant(base_of, request, encoders):
    if not encoders:
        request.getfixturevalue("no_encoders")
    base_of(FILES)

    def read(text):
        return find_passages(open_base(), text).query

    assert read("rfr jnvtybnm dsrkflre") == "как отменить выкладку"
    assert read("сколько попыток у ысрувгдук") == "сколько попыток у scheduler"
    for right in ("где лежит hikari jwt", "How do I undo a release?", "db ls vs"):
        assert read(right) == right


def test_a_pasted_traceback_finds_what_its_message_finds(base_of):
    base_of(FILES)
    traceback = (
        "Traceback (most recent call last):\n"
        '  File "/srv/app/export_job.py", line 41, in run_export\n    writer.flush_rows(batch_7)\n'
        '  File "/usr/lib/python3.11/csv_writer.py", line 155, in flush_rows\n    self._stream.write(line)\n'
        "OSError: No space left on device"
    )
    log = "\n".join(
        [
            "2026-03-01T10:00:01Z INFO request_id=af31 export started",
            "2026-03-01T10:00:09Z ERROR OSError: No space left on device",
            "2026-03-01T10:00:10Z INFO request_id=af31 shutting down",
        ]
    )
    assert first_source(traceback) == first_source(log) == "disk.md"


@pytest.mark.team
def test_a_limited_token_learns_nothing_of_another_source(base_of):
    base_of(FILES)
    secret = {
        "compose.yaml": "services:\n  zeppelin:\n    build: .\n    environment:\n      URL: http://ledger:80\n",
        "app.py": '@app.get("/merger")\ndef acquisition():\n    return "Kafka keeps merger events"\n',
    }
    base_of(secret, "secret")
    scope = Scope(allowed=(base_of({}).as_uri(),))
    questions = (
        "какие ручки у цеппелин",
        "zepelin",
        "aquisition",
        "кто вызывает ledger",
        "What does Kafka keep?",
    )

    def told(**options):
        evidence = [gather_evidence(open_base(), question, **options) for question in questions]
        return repr(evidence).lower()

    words = ("zeppelin", "merger", "acquisit", "secret/")
    assert [word for word in words if word in told()] == list(words)
    assert [word for word in words if word in told(scope=scope)] == []


@pytest.mark.usefixtures("no_encoders")
def test_a_purge_erases_the_words_that_only_the_purged_files_had(base_of, tmp_path):
    folder = base_of({**FILES, "plan.py": "quetzalcoatl = 1\n"})
    assert expansions("quetzalcoatel")
    forget(open_base(), str(folder / "plan.py"), purge=True)
    assert files_holding(tmp_path / "home", "quetzalcoatl") == []
    assert "kafka" in expansions("кафки")
