import json
import os
import signal
import socket
import subprocess
import sys
import time

import httpx
import pytest
from click.testing import CliRunner

from istok.cli.main import istok
from istok.config.errors import IstokError, UsageError
from istok.rag.base import close_bases, open_base
from istok.rag.store.access.callers import Tokens
from istok.rag.uris import file_uri
from tests.support.model_servers import model_server
from tests.support.service import QUESTION, SECRET, SESSIONS, ingested, running_service, wait_until
from tests.support.team import team_environment

pytestmark = pytest.mark.usefixtures("no_encoders")


def run(*arguments):
    return CliRunner().invoke(istok, [str(argument) for argument in arguments], catch_exceptions=False)


def test_a_token_is_printed_alone_and_stored_only_as_a_digest(write_files, tmp_path):
    kb = ingested(write_files({"secret.txt": SECRET}))
    made = run("token", "create", "user1", "--source", "kb/", "gitlab://pay/")
    [token] = made.stdout.split()

    assert Tokens(open_base().database).caller(token).allowed == (file_uri(kb), "gitlab://pay")
    assert made.stderr == "Warning: Nothing under gitlab://pay is in the base now.\n"
    secret = token.rpartition("_")[2]
    assert "user1" in run("token", "list").stdout and secret not in run("token", "list", "--json").stdout
    assert not any(secret.encode() in path.read_bytes() for path in (tmp_path / "home").glob("istok.db*"))


@pytest.mark.team
def test_the_list_shows_a_tokens_name_and_last_use():
    token = run("token", "create", "user1", "--name", "рабочий  ноутбук").stdout.strip()
    assert run("token", "list").stdout.endswith('all sources; "рабочий ноутбук"\n')
    with running_service() as client:
        client.acting_as(token).get(SESSIONS)
        wait_until(lambda: "last used" in run("token", "list").stdout)


def test_tokens_are_revoked_by_id_value_or_user():
    values = [run("token", "create", user).stdout.strip() for user in ("a", "b", "c", "c", "d")]
    for name in (json.loads(run("token", "list", "--json").stdout)[0]["id"], values[1], "c"):
        assert run("token", "revoke", name).stdout.startswith("Revoked")
    tokens = Tokens(open_base().database)
    assert [value for value in values if tokens.caller(value)] == values[-1:]
    with pytest.raises(UsageError, match="No token"):
        run("token", "revoke", "nobody")


@pytest.mark.parametrize(
    "arguments",
    [
        *([" "], ["a\nb"], ["a", "--source", ""], ["a", "--source", "gitlb://pay"]),
        *(["a", "--admin", "--source", "gitlab://pay"], ["a", "--expires", "90"], ["a", "--expires", "0d"]),
    ],
)
def test_a_bad_name_or_limit_makes_no_token(arguments):
    with pytest.raises(UsageError):
        run("token", "create", *arguments)
    assert not Tokens(open_base().database).ever_made()


@pytest.mark.team
def test_a_token_ends_on_time_and_only_an_administrators_reads_gaps_and_metrics():
    def statuses(token):
        return [
            client.acting_as(token).get(path).status_code for path in (SESSIONS, "/api/v1/gaps", "/metrics")
        ]

    with running_service() as client:
        assert (
            statuses(run("token", "create", "a", "--admin", "--expires", "90d").stdout.strip()) == [200] * 3
        )
        assert statuses(run("token", "create", "b").stdout.strip()) == [200, 403, 403]
        brief = run("token", "create", "c", "--admin", "--expires", "1s").stdout.strip()
        time.sleep(1)
        assert statuses(brief) == [401] * 3
    assert [line.split()[3] for line in run("token", "list").stdout.splitlines()] == ["active"] * 2 + [
        "expired"
    ]


@pytest.mark.parametrize(("every", "cause"), [("59s", "a minute at the least"), ("15", "such as 15m")])
def test_serve_refuses_a_bad_interval(every, cause):
    with pytest.raises(UsageError, match=cause):
        run("serve", "--port", 0, "--sync-every", every)


def test_serve_stays_on_loopback_without_tokens():
    with pytest.raises(UsageError, match="istok token create"):
        run("serve", "--host", "0.0.0.0", "--port", 0)


def test_serve_names_a_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(IstokError, match="--port"):
        run("serve", "--port", taken.getsockname()[1])


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_serve_answers_once_it_says_so_and_stops_quietly():
    command = [sys.executable, "-m", "istok.cli.main", "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "The knowledge base is empty" in process.stderr.readline()
            address = process.stderr.readline().split()[4]
            assert httpx.get(f"{address}/healthz", trust_env=False, timeout=60).json() == {"status": "ok"}
            process.send_signal(signal.SIGINT)
            assert (process.stderr.read(), process.wait()) == ("", 0)
        finally:
            process.kill()


def test_transfer_needs_a_target():
    with pytest.raises(UsageError, match="ISTOK_DATABASE_URL"):
        run("transfer")


def test_transfer_moves_everything_without_embedding_again(write_files, monkeypatch):
    with team_environment() as team, model_server("openai", monkeypatch) as provider:
        monkeypatch.setenv("ISTOK_MODEL", "none")
        monkeypatch.setenv("ISTOK_EMBEDDER", "openai:scripted")
        kb = ingested(write_files({"secret.txt": SECRET, "lunch.txt": "Обед в полдень."}))
        token = run("token", "create", "user1").stdout.strip()
        with running_service() as client:
            chat = client.acting_as(token).new_chat()
            client.ask(chat)
            ingested(write_files({"secret.txt": "Секретный код: 987654"}))
            before = client.get(f"{SESSIONS}/{chat}").json()
        close_bases()
        for name, value in team.items():
            monkeypatch.setenv(name, value)
        provider.requests.clear()

        with pytest.raises(UsageError, match="no base in"):
            run("transfer", "--from", "elsewhere")
        copied = json.loads(run("transfer", "--json").stdout)
        ingested(kb)

        assert copied == {"documents": 2, "chunks": 3, "sessions": 1, "messages": 2, "tokens": 1}
        assert provider.requests == [] and open_base().vectors.status().ready == 2
        with running_service() as client:
            assert client.acting_as(token).get(f"{SESSIONS}/{chat}").json() == before
            ingested(write_files({"door.txt": "Дверь открывается картой."}))
            reply = client.ask(chat, QUESTION)
            assert "987654" in reply["answer"] and reply["warnings"] == []
        with pytest.raises(UsageError, match="already holds"):
            run("transfer")
        close_bases()
