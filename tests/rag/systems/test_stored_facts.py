import subprocess
import sys

import pytest
import sqlalchemy as sa

from istok.config import Settings
from istok.rag import uris
from istok.rag.base import open_base
from istok.rag.ingest.forget import forget
from istok.rag.ingest.sync import sync
from istok.rag.store.access.callers import Caller
from istok.rag.store.browsing import chunks_at
from istok.rag.store.chats.sessions import Chats
from istok.rag.store.database import Database
from istok.rag.store.index.map_facts import facts_in, facts_named
from istok.rag.store.rows import uri_filter
from istok.rag.store.tables import map_facts
from istok.rag.store.transfer import copy_base
from istok.rag.systems.system_map import load_map
from istok.rag.values import Answer, Citation
from tests.support import gitlab_server, nextcloud_server
from tests.support.indexed import files_holding, indexed_hits
from tests.support.released import run_released
from tests.support.systems import current_map, names, services_of, workload
from tests.support.team import team_environment

pytestmark = pytest.mark.usefixtures("no_encoders")

SCHEMA = "CREATE TABLE Счета (id int);\n\nCREATE TABLE lines (id int);\n"
BILLING = {"Dockerfile": "FROM python", "main.py": "def run(): pass", "schema.sql": SCHEMA}


def stored_rows():
    with open_base().database.reading() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(map_facts))


@pytest.mark.team
def test_facts_are_found_by_name_and_by_chunk_within_a_scope(write_files):
    billing, other = write_files(BILLING, "billing"), write_files(BILLING, "other")
    services_of(billing, other)
    with open_base().database.reading() as connection:
        assert len(facts_named(connection, "table", ["СЧЕТА"], None, 5)) == 2
        assert len(facts_named(connection, "table", ["счета", "lines"], None, 3)) == 3
        [table] = facts_named(connection, "table", ["счета"], uri_filter([uris.file_uri(other)]), 5)
        assert (table.uri, table.fact.members) == (f"{uris.file_uri(other)}/schema.sql#L1", ("id",))
        first, second = chunks_at(connection, table.document.uri, 1, 3)
        assert facts_in(connection, [first], ["table"]) == [table]
        assert names(facts_in(connection, [second], ["table"])) == ["lines"]
        assert facts_in(connection, [first, second], ["call"]) == []


@pytest.mark.team
def test_facts_follow_their_file_even_when_another_process_syncs(write_files):
    billing = write_files(BILLING, "billing")
    services_of(billing)
    assert current_map() is current_map()
    write_files({"schema.sql": SCHEMA.replace("lines", "positions")}, "billing")
    subprocess.run([sys.executable, "-m", "istok.cli.main", "sync"], check=True, capture_output=True)
    assert names(current_map().services[0].tables) == ["Счета", "positions"]
    forget(open_base(), str(billing))
    assert (current_map().services, stored_rows()) == ((), 0)


@pytest.mark.team
def test_a_limited_scope_learns_no_name_from_outside_it(write_files):
    files = {
        "k8s.yaml": workload("secretname", "acme/billing", "{name: A, value: 'hiddendb:5432'}")
        + "---\n"
        + workload("hiddendb")
    }
    billing, infra = write_files(BILLING, "billing"), write_files(files, "infra")
    assert "secretname" in services_of(billing, infra)["billing"].aliases
    limited = current_map(billing)
    assert [service.name for service in limited.services] == ["billing"]
    assert not any(word in repr((limited, limited.places)) for word in ("secretname", "hiddendb", "infra"))
    assert [service.name for service in current_map(infra).services] == ["hiddendb", "secretname"]


def test_a_purge_leaves_no_fact_on_disk(write_files, tmp_path):
    billing = write_files({**BILLING, "app.yml": "outer:\n  inner: 1"}, "billing")
    services_of(billing, write_files(BILLING, "other"))
    assert files_holding(tmp_path / "home", "outer.inner")
    forget(open_base(), str(billing), purge=True)
    assert not files_holding(tmp_path / "home", "outer.inner")


@pytest.mark.team
def test_a_base_of_the_release_gets_its_map_from_the_next_sync_and_keeps_its_prose(write_files):
    note = "# Billing\n\n" + "Invoices are sent on the first day of the month. " * 60
    run_released("ingest", write_files({**BILLING, "README.md": note}, "billing"))
    prose = [hit for hit in indexed_hits() if hit.document.name == "README.md"]
    assert len(prose) > 1
    assert current_map().services == ()
    assert not sync(open_base()).problems
    [billing] = current_map().services
    assert (billing.name, names(billing.tables)) == ("billing", ["Счета", "lines"])
    assert [hit for hit in indexed_hits() if hit.document.name == "README.md"] == prose


def test_gitlab_and_nextcloud_sources_of_the_release_are_read_again_too(write_files, tmp_path, monkeypatch):
    write_files({f"mail/{name}": text for name, text in BILLING.items()}, "cloud")
    with (
        gitlab_server.GitLabServer(tmp_path / "server").running() as gitlab,
        nextcloud_server.NextcloudServer(tmp_path / "cloud").running() as cloud,
    ):
        monkeypatch.setenv("GITLAB_URL", gitlab.url)
        monkeypatch.setenv("GITLAB_TOKEN", gitlab_server.TOKEN)
        monkeypatch.setenv("NEXTCLOUD_URL", cloud.url)
        monkeypatch.setenv("NEXTCLOUD_USER", nextcloud_server.LOGIN)
        monkeypatch.setenv("NEXTCLOUD_PASSWORD", nextcloud_server.PASSWORD)
        gitlab.push("pay/billing", BILLING)
        run_released("ingest", "gitlab://pay", "nextcloud://mail")
        assert not sync(open_base()).problems
    folders = [service.folders for service in current_map().services]
    assert folders == [("gitlab://pay/billing",), ("nextcloud://mail",)]


def test_the_map_moves_to_postgresql_with_its_base(write_files):
    services_of(write_files(BILLING, "billing"))
    with team_environment() as variables:
        target = Database(Settings(**variables))
        copy_base(open_base().database, target)
        with target.reading() as connection:
            assert len(facts_named(connection, "table", ["счета", "lines"])) == 2
            assert [service.name for service in load_map(connection, None).services] == ["billing"]
        target.close()


@pytest.mark.team
def test_a_chunk_that_is_kept_only_as_a_chat_s_evidence_has_no_facts(write_files):
    billing = write_files({"schema.sql": SCHEMA}, "billing")
    services_of(billing)
    hit = indexed_hits()[0]
    cited = Citation(n=1, uri=hit.uri_at(), source="schema.sql", chunk_id=hit.chunk_id, quote=hit.chunk.text)
    chats = Chats(open_base().database, Caller("user1"))
    chats.record(
        chats.create().id, "Таблицы?", Answer(mode="rag", answer="a", found=True, citations=[cited]), list
    )
    assert stored_rows() == 2
    assert forget(open_base(), str(billing)).cited_chunks == 1
    assert stored_rows() == 0
