"""Breaks things under running services, and checks what they promise.

uv run python -m scripts.soak.outage_check                  # embedded: two processes, kill -9
.ci/services uv run python -m scripts.soak.outage_check     # team mode: also Chroma and PostgreSQL down
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count

import httpx

from scripts.soak.scratch_service import SESSIONS, ScratchBase, Service, port_of, question_about, scratch_base

STANDS = 20
CLIENTS = 8
KILL_AFTER_MESSAGES = 40

failures: list[str] = []


def check(claim: str, holds: bool) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
    if not holds:
        failures.append(claim)


def new_chat(client: httpx.Client) -> str:
    return f"{SESSIONS}/{client.post(SESSIONS).raise_for_status().json()['id']}"


def ask(client: httpx.Client, chat: str, question: str, *, stream: bool = False) -> httpx.Response:
    return client.post(f"{chat}/message", json={"content": question, "stream": stream})


def answers(response: httpx.Response, stand: int) -> bool:
    return response.is_success and port_of(stand) in response.json()["answer"]


@contextmanager
def stopped(server: str) -> Iterator[None]:
    subprocess.run([os.environ["ISTOK_TEST_SERVICES"], "stop", server], check=True)
    try:
        yield
    finally:
        subprocess.run([os.environ["ISTOK_TEST_SERVICES"], "start", server], check=True)


def check_two_processes(one: httpx.Client, other: httpx.Client) -> None:
    chat = new_chat(one)
    check("the first process answers", answers(ask(one, chat, question_about(3)), 3))
    check(
        "the second process resolves a follow-up to it",
        answers(ask(other, chat, "А какая у него ревизия?"), 3),
    )
    seen = one.get(chat).json()
    check("both show the same four messages", seen == other.get(chat).json() and len(seen["messages"]) == 4)


def check_kill(victim: Service, survivor: httpx.Client) -> None:
    acknowledged: dict[str, list[str]] = {new_chat(survivor): [] for _ in range(CLIENTS)}
    enough = threading.Event()

    def chatter(chat: str) -> None:
        try:
            with victim.client() as client, suppress(httpx.TransportError):
                for number in count():
                    reply = ask(client, chat, question_about(number % STANDS)).raise_for_status().json()
                    acknowledged[chat].append(reply["message_id"])
                    if sum(map(len, acknowledged.values())) >= KILL_AFTER_MESSAGES:
                        enough.set()
        finally:
            enough.set()

    with ThreadPoolExecutor(CLIENTS) as pool:
        chatting = pool.map(chatter, acknowledged)
        enough.wait()
        victim.process.kill()
        list(chatting)
    stored = {chat: survivor.get(chat).json()["messages"] for chat in acknowledged}
    total = sum(map(len, acknowledged.values()))
    kept = all(
        [item["id"] for item in stored[chat][1::2]][: len(ids)] == ids for chat, ids in acknowledged.items()
    )
    check(f"kill -9 loses none of {total} acknowledged messages", kept and total >= KILL_AFTER_MESSAGES)
    whole = all(
        len(chat) % 2 == 0 and all(item["citations"] for item in chat[1::2]) for chat in stored.values()
    )
    check("it leaves no question without its answer and citations", whole)


def check_chroma_outage(client: httpx.Client) -> None:
    chat = new_chat(client)
    check(
        "with Chroma up, there is no warning", ask(client, chat, question_about(1)).json()["warnings"] == []
    )
    with stopped("chroma"):
        response = ask(client, chat, question_about(2))
        check("with Chroma down, the answer still comes", answers(response, 2))
        check("it warns of keyword search", "keyword" in " ".join(response.json().get("warnings", [])))
        check("/healthz stays 200", client.get("/healthz").is_success)
    check("with Chroma back, the warning goes", ask(client, chat, question_about(4)).json()["warnings"] == [])


def check_postgres_outage(client: httpx.Client) -> None:
    chat = new_chat(client)
    ask(client, chat, question_about(5))
    with stopped("postgres"):
        replies = [client.get("/healthz"), client.get(chat), client.post(SESSIONS)]
        replies += [ask(client, chat, question_about(6), stream=stream) for stream in (False, True)]
        check("with PostgreSQL down, every reply is 503", {reply.status_code for reply in replies} == {503})
    check("with PostgreSQL back, the first request works", answers(ask(client, chat, question_about(7)), 7))
    check("the chat holds just the acknowledged messages", len(client.get(chat).json()["messages"]) == 4)


def run_checks(base: ScratchBase) -> None:
    base.ingest_notes(range(STANDS))
    with base.serving() as first, base.serving() as second, first.client() as one, second.client() as other:
        check_two_processes(one, other)
        check_kill(first, other)
        if base.is_team:
            check_chroma_outage(other)
            check_postgres_outage(other)


def main() -> None:
    with scratch_base(encoders=True) as base:
        run_checks(base)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
