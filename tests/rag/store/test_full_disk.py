"""A base on a small disk of its own, which really fills."""

import random
import shutil
import subprocess

import pytest

from istok.rag.base import close_bases, open_base
from istok.rag.ingest.sync import ingest, sync
from istok.rag.ingest.upkeep import status
from tests.support.service import SECRET, running_service


@pytest.fixture
def disk(tmp_path, monkeypatch, no_encoders):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a tmpfs takes root")
    monkeypatch.setenv("ISTOK_HOME", str(folder / "home"))
    monkeypatch.setenv("ISTOK_MASK_SECRETS", "false")
    yield folder
    close_bases()
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_file_that_does_not_fit_is_taken_back_and_the_rest_is_read(disk, write_files):
    chance = random.Random(1)
    big = "\n".join(" ".join(str(chance.randrange(10**5)) for _ in range(15)) for _ in range(30_000))
    kb = write_files({"a.txt": SECRET, "big.txt": big, "z.txt": "Обед в полдень.\n"})
    report = ingest(open_base(), [str(kb)])
    assert (report.added, report.failed, report.problems[0].uri) == (2, 1, (kb / "big.txt").as_uri())
    assert "disk" in report.problems[0].reason and shutil.disk_usage(disk).used < 2**20
    assert [(one.state, one.cause, one.documents) for one in status(open_base()).sources] == [
        ("failed", "disk", 2)
    ]

    (kb / "big.txt").unlink()
    assert sync(open_base()).problems == status(open_base()).problems == []


def test_a_disk_that_something_else_has_filled_is_named_until_it_has_room(disk, base_of):
    base_of({"secret.txt": SECRET})
    with running_service() as client:
        chat = client.new_chat()
        (disk / "other").write_bytes(bytes(shutil.disk_usage(disk).free))
        replies = [client.get("/healthz"), client.send_message(chat, mode="search")]
        assert [(reply.status_code, reply.json()["code"]) for reply in replies] == [(503, "disk_full")] * 2
        (disk / "other").unlink()
        assert "1234" in client.ask(chat, mode="search")["answer"] and client.get("/healthz").is_success
