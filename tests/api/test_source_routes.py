"""Adding, syncing and removing sources, and uploading files, over REST."""

import shutil
import socket
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
from click.testing import CliRunner

from istok.cli.service import transfer
from istok.rag.base import open_base
from istok.rag.ingest import worker
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from istok.rag.ingest.uploads import add_note, uploads_folder
from istok.rag.progress import progress_bar
from istok.rag.store.documents import jobs
from istok.rag.store.documents.jobs import Job, load_jobs, queue_job
from tests.support.gitlab_users import service_with_sign_in, signed_in
from tests.support.service import SECRET, make_token, running_service, wait_until

SOURCES, UPLOADS, SYNC = "/api/v1/sources", "/api/v1/uploads", "/api/v1/sync"


@pytest.fixture
def client(setup, no_encoders, monkeypatch):
    """A service that leaves its queue to `settled`, which saves a process for each job."""
    monkeypatch.setattr("istok.api.sources.routes.next_jobs", lambda queued: [])
    with running_service() as client:
        yield client


@pytest.fixture
def folder():
    return uploads_folder(open_base().settings)


def settled(client):
    worker.work(open_base())
    return client.get(SYNC).json()["sources"]


def upload(client, files, **params):
    return client.post(UPLOADS, files=[("files", pair) for pair in files.items()], params=params)


def found(client):
    return client.ask(client.new_chat(), "секретный код", mode="search")["answer"]


@pytest.mark.team
def test_a_source_is_added_synced_and_removed(client, write_files):
    kb = write_files({"secret.txt": SECRET})
    added = client.post(SOURCES, json={"address": str(kb)})
    [waiting] = client.get(SYNC).json()["sources"]
    assert (added.status_code, waiting["state"], waiting["job"]["running"]) == (202, "unfinished", False)
    assert [(one["state"], one["documents"], one["job"]) for one in settled(client)] == [("synced", 1, None)]

    write_files({"lunch.txt": "Обед в полдень.\n"})
    assert client.post(SYNC, json=added.json()).status_code == 202
    assert settled(client)[0]["documents"] == 2

    assert client.delete(SOURCES, params=added.json()).status_code == 202
    assert settled(client) == [] and (kb / "secret.txt").exists()
    assert client.delete(SOURCES, params=added.json()).status_code == 404


@pytest.mark.parametrize(
    ("address", "code"),
    [
        ("no/such/folder", "bad_address"),
        ("ftp://127.0.0.1/x", "bad_address"),
        ("nextcloud://x", "server_not_set"),
    ],
)
def test_an_address_that_cannot_work_is_refused_at_once(client, address, code):
    response = client.post(SOURCES, json={"address": address})
    assert (response.status_code, response.json()["code"]) == (422, code)
    assert load_jobs(open_base().database) == []


def test_a_source_that_could_not_be_added_says_why_until_it_is_retried_or_removed(
    client, gitlab, monkeypatch
):
    monkeypatch.setenv("GITLAB_URL", gitlab.url)
    monkeypatch.setenv("GITLAB_TOKEN", "a-wrong-token")
    uri = client.post(SOURCES, json={"address": "gitlab://pay"}).json()
    assert [(one["state"], one["cause"]) for one in settled(client)] == [("failed", "credentials")]
    client.post(SYNC, json=uri)
    assert client.get(SYNC).json()["sources"][0]["job"]["kind"] == "add"
    client.delete(SOURCES, params=uri)
    assert settled(client) == []


def test_only_an_administrator_changes_sources(client, write_files):
    kb = write_files({"secret.txt": SECRET})
    ingest(open_base(), [str(kb)])
    client.acting_as(make_token("user1"))
    replies = [
        client.post(SOURCES, json={"address": str(kb)}),
        client.post(f"{SOURCES}/example"),
        client.post(SYNC, json={"uri": kb.as_uri()}),
        client.delete(SOURCES, params={"uri": kb.as_uri()}),
        upload(client, {"a.txt": b"text"}),
    ]
    assert [reply.status_code for reply in replies] == [403] * 5
    assert load_jobs(open_base().database) == []


def test_a_signed_in_administrator_gains_nothing_to_read(gitlab, no_encoders, tmp_path, monkeypatch):
    monkeypatch.setattr("istok.api.sources.routes.next_jobs", lambda queued: [])
    gitlab.push("pay/closed", {"wages.txt": SECRET, "wages.rar": "Rar!", "wages.pdf": "%PDF-1.7"})
    with service_with_sign_in(gitlab.environment | {"ISTOK_ADMINS": "group:ops"}, monkeypatch) as service:
        admin = signed_in(service, gitlab.add_user("user1", groups=["ops"]))
        assert admin.post(SOURCES, json={"address": str(tmp_path)}).json()["code"] == "path_not_allowed"
        assert admin.post(SOURCES, json={"address": "gitlab://pay"}).status_code == 202
        [source] = settled(admin)
    assert (source["uri"], source["documents"], "wages" in str(source)) == ("gitlab://pay", 0, False)
    assert "wages" in str(status(open_base()).skipped)


def test_a_held_deletion_is_confirmed(client, write_files):
    kb = write_files({"keep.txt": SECRET, **{f"old/{n}.txt": f"Заметка {n}.\n" for n in range(25)}})
    ingest(open_base(), [str(kb)])
    for path in (kb / "old").iterdir():
        path.unlink()
    client.post(SYNC, json={"uri": kb.as_uri()})
    [source] = settled(client)
    assert (source["cause"], source["documents"], source["held"]) == ("held", 26, [(kb / "old").as_uri()])
    client.post(SYNC, json={"uri": source["held"][0], "confirm_deletion": True})
    assert [(one["state"], one["documents"]) for one in settled(client)] == [("synced", 1)]


@pytest.mark.team
def test_every_failed_and_skipped_file_is_listed(client, write_files):
    broken = {f"{n}.pdf": b"%PDF-1.7 and nothing more" for n in range(25)}
    kb = write_files({**broken, "a.djvu": b"\0\1\2\3" * 99, "b.rar": b"Rar!", "gone/c.rar": b"Rar!"})
    ingest(open_base(), [str(kb)])
    client.delete(SOURCES, params={"uri": (kb / "gone").as_uri()})
    (kb / "gone/c.rar").unlink()
    client.post(SYNC, json={"uri": kb.as_uri()})
    [source] = settled(client)
    assert (source["state"], source["cause"], len(source["problems"])) == ("failed", "files", 25)
    assert [file["uri"] for file in source["skipped"]] == [
        (kb / name).as_uri() for name in ("a.djvu", "b.rar")
    ]
    assert [file.model_dump() for file in status(open_base()).skipped] == source["skipped"]

    client.acting_as(make_token("user1", kb / "1.pdf"))
    [limited] = client.get(SYNC).json()["sources"]
    assert (limited["problem_count"], limited["skipped_count"]) == (1, 0)


def test_a_job_that_keeps_killing_its_worker_gives_way(client, write_files, monkeypatch):
    monkeypatch.setattr(jobs, "LEASE", timedelta(0))
    for name in ("fatal", "fine"):
        client.post(SOURCES, json={"address": str(write_files({"secret.txt": SECRET}, name))})
    for _ in range(3):
        jobs.take_jobs(open_base().database)
    assert [(one["state"], one["cause"]) for one in settled(client)] == [
        ("failed", "crashed"),
        ("synced", None),
    ]


@pytest.mark.team
def test_a_job_is_one_workers_and_a_change_during_it_is_queued_anew(setup):
    database, job = open_base().database, Job("sync", "gitlab://pay")
    queue_job(database, job)
    taken = jobs.take_jobs(database)
    for number in "12":
        queue_job(database, replace(job, id=number))
    assert ([one.id for one in load_jobs(database)], jobs.take_jobs(database)) == ([job.id, "1"], [])
    queue_job(database, Job("forget", "gitlab://pay"))
    assert not jobs.update_jobs(database, taken, attempts=1)


def test_embedding_gives_way_to_a_new_source_and_is_finished_after_it(client, write_files, monkeypatch):
    order, run = [], worker._run

    def embedding_slowly(base, taken):
        order.append(taken[0].source.rpartition("/")[2])
        if len(order) == 1:
            upload(client, {"a.txt": b"Lunch is at noon."})
            with progress_bar("Embedding", None, "chunks") as bar:
                wait_until(lambda: bar.update() and False)
        return run(base, taken)

    monkeypatch.setattr(worker, "_run", embedding_slowly)
    client.post(SOURCES, json={"address": str(write_files({"secret.txt": SECRET}))})
    assert [source["state"] for source in settled(client)] == ["synced"] * 2
    assert order == ["kb", "uploads", "kb"]


def test_an_upload_is_replaced_only_when_asked_and_goes_with_its_removal(client, folder):
    name = 'Отчёты/код "100%".txt'
    first = upload(client, {name: SECRET.encode()})
    assert first.status_code == 202 and settled(client)[0]["documents"] == 1

    newer = {"other.txt": b"Lunch is at noon.", name: "Секретный код: 987654".encode()}
    refused = upload(client, newer)
    assert (refused.status_code, refused.json()["names"]) == (409, [name])
    assert not (folder / "other.txt").exists()
    assert upload(client, newer, replace=True).status_code == 202
    assert settled(client)[0]["documents"] == 2 and "987654" in found(client)

    client.delete(SOURCES, params={"uri": first.json()["files"][0]})
    assert upload(client, newer, replace=True).json()["code"] == "being_removed"
    assert settled(client)[0]["documents"] == 1 and not (folder / name).exists()
    upload(client, {name: SECRET.encode()})
    assert settled(client)[0]["documents"] == 2


@pytest.mark.parametrize(
    "name", ["../out.txt", "a/../../out.txt", "..\\out.txt", "/out.txt", "a//b", "я" * 200]
)
def test_a_name_cannot_leave_the_folder(client, folder, name, tmp_path):
    response = upload(client, {"fine.txt": b"text", name: b"text"})
    assert (response.status_code, response.json()["code"]) == (422, "bad_file_name")
    assert list(tmp_path.rglob("*.txt")) == []


def opened_upload(client, length):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)
    head = f"POST {UPLOADS} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {length}\r\n"
    connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n".encode())
    return connection


def test_an_upload_that_is_too_large_or_broken_off_leaves_nothing(client, folder, monkeypatch):
    monkeypatch.setenv("ISTOK_MAX_FILE_MB", "1")
    part = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.txt"\r\n\r\n' + b"x" * 300_000
    with opened_upload(client, 2**30) as unsent:
        assert unsent.recv(12) == b"HTTP/1.1 413"
    with opened_upload(client, 2**20) as broken_off:
        broken_off.sendall(part)
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    assert client.post(UPLOADS, content=part + b"\r\n" + part, headers=form).status_code == 422
    assert client.post(UPLOADS, json={}).status_code == 422
    assert upload(client, {"a.txt": b"x" * (2**20 + 1)}).json()["code"] == "upload_too_large"
    assert not folder.exists()
    assert upload(client, {"a.txt": b"x" * 2**20}).status_code == 202


def test_notes_of_different_titles_are_different_files(client):
    titles = ["Какой секретный код?", "Какой секретный код!", "Какой секретный код?"]
    first, second, again = (add_note(open_base(), title, f"Код {n}000.") for n, title in enumerate(titles, 1))
    assert first == again != second
    assert settled(client)[0]["documents"] == 2
    assert "3000" in found(client) and "1000" not in found(client)


def test_uploads_follow_a_backup_to_another_home(client, folder, tmp_path, monkeypatch):
    upload(client, {"secret.txt": SECRET.encode()})
    settled(client)
    (home := tmp_path / "restored").mkdir()
    with (
        closing(sqlite3.connect(folder.parent / "istok.db")) as old,
        closing(sqlite3.connect(home / "istok.db")) as new,
    ):
        old.backup(new)
    monkeypatch.setenv("ISTOK_HOME", str(home))
    assert upload(client, {"more.txt": b"text"}).json()["code"] == "uploads_missing"
    folder.rename(home / "uploads")
    report = sync(open_base())
    assert (report.sources, report.unchanged, report.problems) == ([(home / "uploads").as_uri()], 1, [])


@pytest.mark.team
def test_transfer_takes_the_uploads_along(setup, no_encoders, tmp_path, monkeypatch):
    if setup != "team":
        pytest.skip("it moves a base into team mode")
    with monkeypatch.context() as patch:
        patch.delenv("ISTOK_DATABASE_URL")
        patch.delenv("ISTOK_CHROMA_URL")
        patch.setenv("ISTOK_HOME", str(tmp_path / "old"))
        add_note(open_base(), "Код", SECRET)
        worker.work(open_base())
    assert CliRunner().invoke(transfer, ["--from", str(tmp_path / "old")]).exit_code == 0
    shutil.rmtree(tmp_path / "old")
    report = sync(open_base())
    assert (report.sources, report.unchanged, report.problems) == (
        [(tmp_path / "home/uploads").as_uri()],
        1,
        [],
    )


def test_the_example_base_is_loaded(client):
    assert client.post(f"{SOURCES}/example").json()["uri"] == client.get(SYNC).json()["example"]
    assert [(one["state"], one["documents"]) for one in settled(client)] == [("synced", 12)]
