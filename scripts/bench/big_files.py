"""Ingests and forgets one big generated file while a user chats, and prints what that costs.

    uv run python -m scripts.bench.big_files csv 50
    uv run python -m scripts.bench.big_files log 60 --replace       # with a second version in between
    .ci/services uv run python -m scripts.bench.big_files log 60    # on PostgreSQL

The commands and the service run as a user runs them, with the encoders off. Memory is the resident size of a
command and all its child processes together, sampled 20 times a second. Every other chat message asks about
words that are all over the big file.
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
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from openpyxl import Workbook

from scripts.soak.scratch_service import SESSIONS, ScratchBase, Service, port_of, question_about

MB = 2**20
_SERVICES = ("billing", "orders", "catalog", "gateway", "mailer", "search")
_EVENTS = ("заказ оплачен", "платёж отклонён", "request finished", "cache key expired", "token refreshed")


# By kind: the file's extension, and what stands before, between and after its records.
_KINDS = {
    "csv": ("csv", "time,order,service,amount,event\n", "\n", "\n"),
    "log": ("log", "", "\n", "\n"),
    "line": ("txt", "", " ", "\n"),
    "jsonl": ("jsonl", "", "\n", "\n"),
    "json": ("json", "[\n", ",\n", "\n]\n"),
    "json-line": ("json", "[", ",", "]"),
    "md": ("md", "# Orders\n\n", "\n\n", "\n"),
    "xlsx": ("xlsx", "", "", ""),
}
_BROAD_QUESTION = "Почему платёж отклонён в billing?"


def records_of(kind: str, seed: int) -> Iterator[str]:
    chance, moment = random.Random(seed), datetime(2024, 1, 10)
    for number in count():
        moment += timedelta(milliseconds=chance.randrange(900))
        row = {
            "time": moment.isoformat(timespec="milliseconds"),
            "order": number,
            "service": chance.choice(_SERVICES),
            "amount": chance.randrange(10**6) / 100,
            "event": chance.choice(_EVENTS),
        }
        if kind in ("csv", "xlsx"):
            yield ",".join(map(str, row.values()))
        elif kind.startswith("json"):
            yield json.dumps(row, ensure_ascii=False, indent=2 if kind == "json" else None)
        else:
            request = uuid.UUID(int=chance.getrandbits(128))
            heading = f"## Batch {number}\n\n" if kind == "md" and not number % 20 else ""
            yield heading + "{time} INFO [{service}] {event} order={order} request={0}".format(request, **row)


def write_file(folder: Path, kind: str, megabytes: float, seed: int = 1) -> Path:
    """The size of a sheet is that of its rows as CSV."""
    extension, opening, between, closing = _KINDS[kind]
    path, room = folder / f"big.{extension}", megabytes * MB - len(opening + closing)

    def records() -> Iterator[str]:
        size = 0
        for record in records_of(kind, seed):
            if (size := size + len((record + between).encode())) > room:
                return
            yield record

    if kind == "xlsx":
        book = Workbook(write_only=True)
        sheet = book.create_sheet()
        for record in chain([_KINDS["csv"][1].strip()], records()):
            sheet.append(record.split(","))
        book.save(path)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            file.writelines((between if index else opening) + each for index, each in enumerate(records()))
            file.write(closing)
    return path


def measure(base: ScratchBase, service: Service, home: Path, *command: str) -> None:
    def chat() -> list[float]:
        waits: list[float] = []
        with service.client() as client:
            session = client.post(SESSIONS, json={}).raise_for_status().json()["id"]
            while not running.done():
                question = _BROAD_QUESTION if len(waits) % 2 else question_about(1)
                asked, message = time.monotonic(), {"content": question, "mode": "rag"}
                reply = client.post(f"{SESSIONS}/{session}/message", json=message).raise_for_status()
                waits.append(time.monotonic() - asked)
                if question != _BROAD_QUESTION and port_of(1) not in reply.json()["answer"]:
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
    parser.add_argument("kind", choices=_KINDS)
    parser.add_argument("megabytes", type=float)
    parser.add_argument("--replace", action="store_true", help="sync a wholly new version before forgetting")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="istok-") as scratch:
        folder = Path(scratch)
        base, home = ScratchBase(folder, encoders=False), folder / "home"
        path = write_file(folder, arguments.kind, arguments.megabytes)
        base.ingest_notes(range(5))
        with base.serving() as service:
            with service.client() as client:
                # The first answer loads code, which is no wait for the database.
                session = client.post(SESSIONS, json={}).json()["id"]
                client.post(f"{SESSIONS}/{session}/message", json={"content": question_about(1)})
            measure(base, service, home, "ingest", str(path))
            if arguments.replace:
                write_file(folder, arguments.kind, arguments.megabytes, seed=2)
                measure(base, service, home, "sync")
            measure(base, service, home, "forget", str(path))


if __name__ == "__main__":
    main()
