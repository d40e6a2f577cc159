"""Ingests and forgets one big generated file while a user chats, and prints what that costs.

    uv run python -m scripts.bench.big_files csv 50
    .ci/services uv run python -m scripts.bench.big_files log 60    # on PostgreSQL

The commands and the service run as a user runs them, with the encoders off. Memory is the resident size of a
command and all its child processes together, sampled 20 times a second.
"""

import argparse
import json
import os
import random
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from scripts.soak.scratch_service import SESSIONS, ScratchBase, Service, port_of, question_about

MB = 2**20
_SERVICES = ("billing", "orders", "catalog", "gateway", "mailer", "search")
_EVENTS = ("заказ оплачен", "платёж отклонён", "request finished", "cache key expired", "token refreshed")


def lines_of(kind: str) -> Iterator[str]:
    chance, moment = random.Random(1), datetime(2024, 1, 10)
    for number in range(2**62):
        moment += timedelta(milliseconds=chance.randrange(900))
        row = {
            "time": moment.isoformat(timespec="milliseconds"),
            "order": number,
            "service": chance.choice(_SERVICES),
            "amount": chance.randrange(10**6) / 100,
            "event": chance.choice(_EVENTS),
        }
        if kind == "csv":
            yield from [",".join(row)] if not number else ()
            yield ",".join(map(str, row.values()))
        elif kind == "jsonl":
            yield json.dumps(row, ensure_ascii=False)
        else:
            request = uuid.UUID(int=chance.getrandbits(128))
            yield "{time} INFO [{service}] {event} order={order} request={0}".format(request, **row)


def write_file(path: Path, megabytes: float) -> None:
    with path.open("wb") as file:
        for line in lines_of(path.suffix[1:]):
            if file.tell() + len(encoded := f"{line}\n".encode()) > megabytes * MB:
                return
            file.write(encoded)


def measure(base: ScratchBase, service: Service, home: Path, *command: str) -> None:
    def chat() -> list[float]:
        waits = []
        with service.client() as client:
            session = client.post(SESSIONS, json={}).raise_for_status().json()["id"]
            while not running.done():
                asked, message = time.monotonic(), {"content": question_about(1), "mode": "rag"}
                reply = client.post(f"{SESSIONS}/{session}/message", json=message).raise_for_status()
                waits.append(time.monotonic() - asked)
                if port_of(1) not in reply.json()["answer"]:
                    raise RuntimeError(f"a wrong answer: {reply.text}")
                time.sleep(2)
        return waits

    peak, started, before = 0, time.monotonic(), os.times()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(base.run, *command)
        chatting = pool.submit(chat)
        while not running.done():
            with suppress(psutil.NoSuchProcess):
                own = (one for one in psutil.Process().children(True) if one.pid != service.process.pid)
                peak = max(peak, sum(process.memory_info().rss for process in own))
            time.sleep(0.05)
        seconds, after = time.monotonic() - started, os.times()
        running.result()
        waits = chatting.result()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    held = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
    print(
        f"{command[0]}: {seconds:.0f} s ({busy:.0f} s of CPU), peak {peak / MB:.0f} MB, "
        f"slowest of {len(waits)} chat messages {max(waits):.1f} s, ISTOK_HOME {held / MB:.1f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=("csv", "log", "jsonl"))
    parser.add_argument("megabytes", type=float)
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="istok-") as scratch:
        folder = Path(scratch)
        base, path = ScratchBase(folder, encoders=False), folder / f"big.{arguments.kind}"
        write_file(path, arguments.megabytes)
        base.ingest_notes(range(5))
        with base.serving() as service:
            with service.client() as client:
                # The first answer loads code, which is no wait for the database.
                session = client.post(SESSIONS, json={}).json()["id"]
                client.post(f"{SESSIONS}/{session}/message", json={"content": question_about(1)})
            for command in ("ingest", "forget"):
                measure(base, service, folder / "home", command, str(path))


if __name__ == "__main__":
    main()
