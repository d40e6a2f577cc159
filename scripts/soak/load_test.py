"""Many clients chat with `istok serve` while ingests rewrite the notes they ask about.

    uv run python -m scripts.soak.load_test                  # embedded
    .ci/services uv run python -m scripts.soak.load_test     # PostgreSQL and a Chroma server
    uv run python -m scripts.soak.load_test --timed-sync     # the service syncs by itself, every minute
    uv run python -m scripts.soak.load_test --timed-sync --seconds 150 --against ../other/.venv/bin/python

Exits with 1 on any reply but 200, a lost or misplaced message, growing memory or a slow /healthz.
With --against, that version then takes the same load, and only its speed is compared.
"""

import argparse
import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import httpx
import numpy as np
import psutil

from istok.rag.progress import progress_bar
from scripts.soak.scratch_service import SESSIONS, ScratchBase, Service, port_of, question_about, scratch_base

STANDS = 200
# From the end of the run's first third, when every thread and cache is warm, to its end.
MAX_MEMORY_GROWTH = 0.10
MAX_HEALTH_SECONDS = 1.0


@dataclass
class Observed:
    statuses: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    health_seconds: list[float] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def send(client: httpx.Client, chat: str, number: int) -> tuple[int, dict[str, Any]]:
    """Modes alternate, and every third message streams. Gives the status and the reply."""
    stream = number % 3 == 0
    body = {
        "content": question_about(number % STANDS),
        "mode": ("rag", "search")[number % 2],
        "stream": stream,
    }
    response = client.post(f"{SESSIONS}/{chat}/message", json=body)
    if not (stream and response.is_success):
        return response.status_code, response.json()
    last = json.loads(response.text.rpartition("\ndata: ")[2])
    return last.get("status", 200), last


def converse(service: Service, token: str, numbers: Iterable[int], observed: Observed) -> None:
    """One client: asks its questions in one chat, then compares the chat with what was acknowledged."""
    expected = []
    with service.client(token) as client:
        chat = client.post(SESSIONS).raise_for_status().json()["id"]
        for number in numbers:
            started = time.perf_counter()
            status, reply = send(client, chat, number)
            observed.seconds.append(time.perf_counter() - started)
            observed.statuses.append(status)
            if status != 200:
                observed.faults.append(f"message {number}: {status} {reply['detail']}")
                continue
            if port_of(number % STANDS) not in reply["answer"]:
                observed.faults.append(f"message {number}: the reply lacks its stand's port")
            quotes = [citation["quote"] for citation in reply["citations"]]
            expected += [(question_about(number % STANDS), []), (reply["answer"], quotes)]
        messages = client.get(f"{SESSIONS}/{chat}").raise_for_status().json()["messages"]
    stored = [(item["content"], [citation["quote"] for citation in item["citations"]]) for item in messages]
    if stored != expected:
        observed.faults.append(f"chat {chat} differs from what was acknowledged")


def keep_ingesting(base: ScratchBase, done: threading.Event) -> int:
    rounds = 0
    while not done.is_set():
        rounds += 1
        base.ingest_notes(range(rounds % 4, STANDS, 4), revision=rounds)
    return rounds


def keep_rewriting(base: ScratchBase, service: Service, token: str, done: threading.Event) -> int:
    """Leaves the reading to the service. Gives the number of syncs that it has finished meanwhile."""
    finished, rounds = set(), 0
    with service.client(token) as client:
        while not done.is_set():
            rounds += 1
            base.write_notes(range(rounds % 4, STANDS, 4), revision=rounds)
            [source] = client.get("/api/v1/sync").raise_for_status().json()["sources"]
            if source["state"] == "failed":
                raise RuntimeError(f"A timed sync failed: {source['error']}")
            finished.add(source["synced_at"])
            done.wait(2)
    return len(finished) - 1


def watch(service: Service, observed: Observed, total: int, done: threading.Event) -> None:
    process = psutil.Process(service.process.pid)
    with service.client() as client, progress_bar("Chatting", total, "messages") as bar:
        while True:
            started = time.perf_counter()
            status = client.get("/healthz").status_code
            observed.health_seconds.append(time.perf_counter() - started)
            if status != 200:
                observed.faults.append(f"/healthz: {status}")
            observed.megabytes.append(process.memory_info().rss / 2**20)
            bar.update(len(observed.statuses) - bar.n)
            if done.wait(0.2):
                return


def processor_seconds(service: Service) -> float:
    times = psutil.Process(service.process.pid).cpu_times()
    return float(times.user + times.system)


def spread(seconds: list[float]) -> dict[str, int]:
    return {
        name: round(float(np.percentile(seconds, q)) * 1000)
        for name, q in (("p50", 50), ("p99", 99), ("max", 100))
    }


def measure(python: str, options: argparse.Namespace) -> dict[str, Any]:
    observed, done = Observed(), threading.Event()
    with scratch_base(encoders=not options.no_encoders, python=python) as base:
        base.ingest_notes(range(STANDS))
        token = base.run("token", "create", "load")
        flags = ["--sync-every", "1m"] if options.timed_sync else []
        with base.serving(*flags) as service, ThreadPoolExecutor(options.clients + 2) as pool:
            started, idle = time.perf_counter(), processor_seconds(service)
            ingesting = (
                pool.submit(keep_rewriting, base, service, token, done)
                if options.timed_sync
                else pool.submit(keep_ingesting, base, done)
            )
            watching = pool.submit(watch, service, observed, options.messages, done)
            shares = [
                takewhile(
                    lambda _: time.perf_counter() < started + options.seconds,
                    range(first, options.messages, options.clients),
                )
                for first in range(options.clients)
            ]
            try:
                list(pool.map(lambda share: converse(service, token, share, observed), shares))
            finally:
                done.set()
            elapsed = time.perf_counter() - started
            watching.result()
            busy = processor_seconds(service) - idle

    warm, last = observed.megabytes[len(observed.megabytes) // 3], observed.megabytes[-1]
    if last > warm * (1 + MAX_MEMORY_GROWTH):
        observed.faults.append(f"memory grew from {warm:.0f} to {last:.0f} MB")
    if np.percentile(observed.health_seconds, 99) > MAX_HEALTH_SECONDS:
        observed.faults.append(f"/healthz took over {MAX_HEALTH_SECONDS} s at the 99th percentile")
    if not ingesting.result():
        observed.faults.append("no sync finished during the load: give it more --messages or --seconds")
    return {
        "setup": "team" if base.is_team else "embedded",
        "statuses": Counter(observed.statuses),
        "seconds": round(elapsed),
        "messages_a_second": round(observed.statuses.count(200) / elapsed, 2),
        "service_cpu_seconds": round(busy),
        "ingests": ingesting.result(),
        "message_ms": spread(observed.seconds),
        "healthz_ms": spread(observed.health_seconds),
        "memory_mb": {"warm": round(warm), "end": round(last), "peak": round(max(observed.megabytes))},
        "faults": observed.faults,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--messages", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="send no message after this long")
    parser.add_argument("--no-encoders", action="store_true", help="keyword search alone")
    parser.add_argument("--timed-sync", action="store_true", help="in place of `istok ingest`")
    parser.add_argument("--against", metavar="PYTHON", help="the interpreter of another version")
    options = parser.parse_args()
    report = measure(sys.executable, options)
    print(json.dumps(report, indent=2, ensure_ascii=False), flush=True)
    if options.against:
        other = measure(options.against, options)
        print(json.dumps(other, indent=2, ensure_ascii=False))
        own, theirs = report["messages_a_second"], other["messages_a_second"]
        print(f"messages a second: {own} against {theirs}, {own / theirs:.2f}")
    sys.exit(bool(report["faults"]))


if __name__ == "__main__":
    main()
