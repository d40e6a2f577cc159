"""Real `istok` processes on a scratch base of generated notes, for the load and outage checks.

Under `.ci/services` the base is on PostgreSQL and a Chroma server; otherwise it is embedded.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg

SESSIONS = "/api/v1/chat/sessions"

_START_SECONDS = 600


def question_about(stand: int) -> str:
    return f"Какой порт у стенда st{stand}x?"


def port_of(stand: int) -> str:
    return str(40_000 + stand)


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    address: str

    def client(self, token: str | None = None) -> httpx.Client:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.address, headers=headers, timeout=300, trust_env=False)


class ScratchBase:
    def __init__(self, folder: Path, *, encoders: bool, python: str = sys.executable) -> None:
        self._folder, self._istok = folder, [python, "-m", "istok.cli.main"]
        self._environment = os.environ | {
            "ISTOK_HOME": str(folder / "home"),
            "ISTOK_MODEL": "none",
            "ISTOK_DATABASE_URL": "",
            "ISTOK_CHROMA_URL": "",
        }
        if not encoders:
            self._environment |= {"ISTOK_EMBEDDER": "none", "ISTOK_RERANKER": "none"}
        self.is_team = "ISTOK_TEST_POSTGRES" in os.environ
        if self.is_team:
            server, name = os.environ["ISTOK_TEST_POSTGRES"], f"istok_{uuid.uuid4().hex}"
            with psycopg.connect(server, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {name}")
            self._environment["ISTOK_DATABASE_URL"] = f"{server.rpartition('/')[0]}/{name}"
            self._environment["ISTOK_CHROMA_URL"] = os.environ["ISTOK_TEST_CHROMA"]

    def run(self, *arguments: str) -> str:
        done = subprocess.run(
            [*self._istok, *arguments],
            env=self._environment,
            cwd=self._folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"istok {arguments[0]} failed: {done.stderr}")
        return done.stdout.strip()

    def write_notes(self, stands: Iterable[int], revision: int = 0) -> Path:
        """Write a one-line note for each stand. Gives their folder."""
        notes = self._folder / "notes"
        notes.mkdir(exist_ok=True)
        for stand in stands:
            text = f"Порт стенда st{stand}x: {port_of(stand)} (ревизия {revision}).\n"
            # In one step, so that a sync never meets an empty note.
            draft = self._folder / "draft"
            draft.write_text(text, encoding="utf-8")
            draft.replace(notes / f"{stand}.txt")
        return notes

    def ingest_notes(self, stands: Iterable[int], revision: int = 0) -> None:
        self.run("ingest", str(self.write_notes(stands, revision)))

    @contextmanager
    def serving(self, *options: str) -> Iterator[Service]:
        log = self._folder / f"serve-{uuid.uuid4().hex}.log"
        with log.open("wb") as stderr:
            process = subprocess.Popen(
                [*self._istok, "serve", "--port", "0", *options],
                env=self._environment,
                cwd=self._folder,
                stderr=stderr,
            )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not (started := re.search(rb"serving on (\S+) ", log.read_bytes())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("istok serve did not start")
                time.sleep(0.1)
            yield Service(process, started[1].decode())
        finally:
            process.kill()
            process.wait()
            for line in log.read_text(encoding="utf-8").splitlines():
                if "serving on" not in line:
                    print(f"  log: {line}", file=sys.stderr)


@contextmanager
def scratch_base(*, encoders: bool, python: str = sys.executable) -> Iterator[ScratchBase]:
    with tempfile.TemporaryDirectory(prefix="istok-") as folder:
        yield ScratchBase(Path(folder), encoders=encoders, python=python)
