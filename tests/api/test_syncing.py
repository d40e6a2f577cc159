"""The service syncs by itself: on a timer and on GitLab's webhook, against the GitLab stand-in."""

import subprocess
import sys
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from istok.rag.base import open_base
from istok.rag.ingest.sync import ingest, refresh, sync
from istok.rag.ingest.upkeep import status
from istok.rag.store.documents.jobs import load_jobs
from istok.rag.store.tables import sources
from tests.support.gitlab_server import TOKEN
from tests.support.service import SECRET, make_token, running_service, wait_until

HOOK, HOOK_SECRET = "/api/v1/hooks/gitlab", "hook-secret-0123456789"
NEW_SECRET = {"secret.txt": "Секретный код: 987654\n"}


@pytest.fixture
def projects(setup, no_encoders, gitlab, monkeypatch):
    for name, value in {"URL": gitlab.url, "TOKEN": TOKEN, "WEBHOOK_SECRET": HOOK_SECRET}.items():
        monkeypatch.setenv(f"GITLAB_{name}", value)
    monkeypatch.setattr("istok.api.sources.routes.GATHERING", timedelta(seconds=0.5))
    gitlab.push("pay/safe", {"secret.txt": SECRET})
    gitlab.push("pay/docs", {"lunch.txt": "Обед в полдень.\n"})
    ingest(open_base(), ["gitlab://pay"])
    gitlab.requests.clear()


def queued():
    return load_jobs(open_base().database)


def report_push(client, gitlab, path, secret=HOOK_SECRET):
    event = {"object_kind": "push", "project": gitlab.projects[path]}
    return client.post(HOOK, json=event, headers={"X-Gitlab-Token": secret})


def found(client, question="секретный код"):
    return client.ask(client.new_chat(), question, mode="search")["answer"]


def test_the_webhook_needs_its_secret_and_no_token(projects, gitlab, monkeypatch):
    make_token("user1")
    right = {"X-Gitlab-Token": HOOK_SECRET}
    with running_service() as client:
        for secret in ("", HOOK_SECRET[:-1], HOOK_SECRET + "0"):
            assert report_push(client, gitlab, "pay/safe", secret).status_code == 401
        assert client.post(HOOK, content=b"[", headers=right).status_code == 422
        # Larger than any other request may be.
        about_no_project = {"event_name": "user_create", "padding": "x" * 2**20}
        assert client.post(HOOK, json=about_no_project, headers=right).json() == {"queued": False}
        monkeypatch.delenv("GITLAB_WEBHOOK_SECRET")
        assert report_push(client, gitlab, "pay/safe", "").status_code == 404
    assert queued() == []


def test_a_burst_is_answered_at_once_and_survives_a_restart_as_one_sync(projects, gitlab, monkeypatch):
    gitlab.push("pay/safe", NEW_SECRET)
    gitlab.push("pay/docs", {"lunch.txt": "Обед в час.\n"})
    monkeypatch.setattr("istok.api.sources.routes.GATHERING", timedelta(seconds=3))
    # No sync can even begin while this is held.
    with open_base().ingesting(), running_service() as client:
        assert {report_push(client, gitlab, "pay/safe").status_code for _ in range(20)} == {202}
        assert [job.source for job in queued()] == ["gitlab://pay/safe"]
        assert client.get("/api/v1/sync").json()["sources"][0]["state"] == "unfinished"
    with running_service() as client:
        wait_until(lambda: not queued())
        assert "987654" in found(client) and "полдень" in found(client, "обед")
        assert client.get("/api/v1/sync").json()["sources"][0]["state"] == "synced"


KILLED_IN_MID_SYNC = """
import os
from istok.rag.base import open_base
from istok.rag.ingest.sync import refresh
from istok.rag.store.documents.catalog import Catalog

save = Catalog.save
def save_one_and_die(self, revisions):
    save(self, revisions[:1])
    os._exit(9)
Catalog.save = save_one_and_die
refresh(open_base(), {1: "pay/safe"}, None)
"""


def test_a_killed_sync_of_a_project_is_unfinished_and_is_completed_at_start(projects, gitlab):
    gitlab.push("pay/safe", {f"note{number}.txt": f"Заметка {number}.\n" for number in range(5)})
    assert subprocess.run([sys.executable, "-c", KILLED_IN_MID_SYNC]).returncode == 9
    [source] = status(open_base()).sources
    assert (source.state, source.documents < 7) == ("unfinished", True)
    with running_service() as client:
        wait_until(lambda: client.get("/api/v1/sync").json()["sources"][0]["state"] == "synced")
    assert status(open_base()).documents == 7


def test_an_event_adds_renames_and_removes_projects_only_within_a_source(projects, gitlab):
    def handle(*paths):
        return refresh(open_base(), {ids[path]: path for path in paths}, None)

    gitlab.push("pay/new", {"new.txt": "Новый проект.\n"})
    gitlab.push("staff/wages", {"wages.txt": "Оклады.\n"})
    gitlab.rename("pay/safe", "pay/vault")
    ids = {path: project["id"] for path, project in gitlab.projects.items()}
    assert (handle("staff/wages").sources, gitlab.requests) == ([], [])

    gitlab.projects["pay/docs"]["marked_for_deletion_on"] = "2026-01-01"
    assert handle("pay/new", "pay/vault", "pay/docs").problems == []
    with running_service() as client:
        listed = client.get("/api/v1/sources", params={"under": "gitlab://pay"}).json()["sources"]
    assert [source["uri"] for source in listed] == ["gitlab://pay/new", "gitlab://pay/vault"]


@pytest.mark.team
def test_two_services_on_a_timer_do_the_work_once(projects, gitlab):
    gitlab.push("pay/safe", NEW_SECRET)
    with open_base().database.writing() as connection:
        connection.execute(sources.update().values(synced_at=datetime.now(UTC) - timedelta(hours=1)))
    with ExitStack() as stack:
        clients = [stack.enter_context(running_service(sync_every=timedelta(hours=1))) for _ in range(2)]
        wait_until(lambda: "987654" in found(clients[1]) and not queued())
        assert clients[0].get("/api/v1/sync").json()["every_seconds"] == 3600
    assert sum("/groups/pay/projects" in request.target for request in gitlab.requests) == 1


def test_the_timer_comes_round_again(projects, gitlab):
    with running_service(sync_every=timedelta(seconds=0.5)) as client:
        for code in ("987654", "555111"):
            gitlab.push("pay/safe", {"secret.txt": f"Секретный код: {code}\n"})
            wait_until(lambda code=code: code in found(client))


def test_a_failure_is_shown_and_its_cause_only_to_those_who_read_everything(projects, gitlab):
    with running_service() as client:
        [before] = client.get("/api/v1/sync").json()["sources"]
        gitlab.fail("/groups/", 403)
        sync(open_base())
        [after] = client.get("/api/v1/sync").json()["sources"]
        client.acting_as(make_token("user1", "gitlab://pay/safe"))
        [limited] = client.get("/api/v1/sync").json()["sources"]

    assert (before["state"], before["documents"], before["error"]) == ("synced", 2, None)
    assert (after["state"], after["synced_at"], after["documents"]) == ("failed", before["synced_at"], 2)
    assert "403" in after["error"] and after["cause"]
    assert (limited["state"], limited["documents"], limited["error"]) == ("failed", 1, None)
