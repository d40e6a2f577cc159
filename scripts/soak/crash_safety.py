"""Kills, damages, races and starves an ingest, and checks each time that nothing is lost. Linux and macOS.

    uv run python -m scripts.soak.crash_safety [--kills 50] [--batch-kills 12] [--seed 1]

The full disk is a small tmpfs. Where one cannot be mounted (that takes root), a limit on the size of files
stands in for it, and the output says so.
"""

import argparse
import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from istok.config.errors import IstokError
from istok.rag.base import close_bases
from scripts.soak import crash_base as base
from scripts.soak.crash_base import Content, require

PHASES = ("starting", "reading", "embedding", "writing Chroma")
# How often a kill aims at each. Most of the first is Python's imports.
PHASE_WEIGHTS = (1, 3, 3, 3)
NOTHING = Content({}, frozenset())
DISK_MB = 96
BATCHED = (
    ("a first ingest", "storing"),
    ("an update", "storing"),
    ("an update", "deleting"),
    ("a forget", "deleting"),
)
# A kill that comes too late for the batches is tried again.
_AIMS = 10


class Ingest:
    """`istok ingest` in a process of its own, watched from outside."""

    def __init__(self, folder: Path, file_size_limit: int | None = None, action: str = "ingest") -> None:
        self._home = Path(os.environ["ISTOK_HOME"])
        self._source_before, self._generation_before = self._source(), self._generation()
        self._phase = 0
        command = [sys.executable, "-m", "istok.cli.main", action, str(folder)]
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (file_size_limit or 0,) * 2)
        self.process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=limit if file_size_limit else None,
        )

    def phase(self) -> int:
        if self._generation() != self._generation_before:
            self._phase = 3
        elif (source := self._source()) and source != self._source_before:
            self._phase = max(self._phase, 1 if source[1] else 2)
        return self._phase

    def wait_for(self, phase: int) -> None:
        while self.process.poll() is None and self.phase() < phase:
            time.sleep(0.01)

    def finish(self) -> tuple[int, str]:
        output = self.process.communicate()[0]
        require("Traceback" not in output, f"the ingest ended in a traceback: {output}")
        return self.process.returncode, output

    def hidden(self) -> tuple[int, int]:
        """How many chunks are stored out of search, and the highest id among them."""
        return self._first_row("SELECT count(*), max(chunk_id) FROM swaps WHERE hidden") or (0, 0)

    def _source(self) -> Any:
        return self._first_row("SELECT synced_at, error FROM sources")

    def _first_row(self, query: str) -> Any:
        # Read-only, so that the watcher does not recover the log in the next user's place.
        address = f"{(self._home / 'istok.db').as_uri()}?mode=ro"
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as connection:
            return connection.execute(query).fetchone()
        return None

    def _generation(self) -> str | None:
        with suppress(OSError):
            return (self._home / "chroma" / "generation").read_text()
        return None


class Trials:
    """Each trial starts from no base, or from one that holds the documents' first edition."""

    def __init__(self, scratch: Path, seed: int) -> None:
        self.scratch, self.random = scratch, random.Random(seed)
        self.folder, self.home, self.old_home = scratch / "documents", scratch / "home", scratch / "old"
        self.killed_in: Counter[str] = Counter()
        base.write_documents(self.folder, edited=False)
        self.old, _ = self._clean_ingest(self.old_home, self.folder)
        base.write_documents(self.folder, edited=True)
        self.new, self.durations = self._clean_ingest(scratch / "clean", self.folder)

    def kill(self, updating: bool) -> str:
        [phase] = self.random.choices(range(len(PHASES)), PHASE_WEIGHTS)
        delay = self.random.random() * self.durations[phase]
        while True:
            base.use_home(self.home, self.old_home if updating else None)
            run = Ingest(self.folder)
            run.wait_for(phase)
            time.sleep(delay)
            run.process.kill()
            code, output = run.finish()
            require(code <= 0, f"the ingest failed before the kill: {output}")
            if code:
                break
            # It had finished, which is no kill.
            delay /= 2
        killed_in = PHASES[run.phase()]
        self.killed_in[killed_in] += 1
        base.check_usable(self.old if updating else NOTHING, self.new)
        base.check_rerun(self.folder, self.new)
        return f"{'an update' if updating else 'a first ingest'}, while {killed_in}"

    def kill_in_batches(self, action: str, doing: str) -> str:
        """Kills a first ingest, an update or a `forget` amid the transactions of one long document."""
        old_home, old, new = self._long_editions
        folder, is_first = self.scratch / "long", action == "a first ingest"
        path = base.write_long_document(folder, edited=True)
        last_old_id = 0 if is_first else sum(map(len, old.documents.values()))
        batches_done = self.random.randrange(3)

        def is_amid() -> bool:
            count, last_id = run.hidden()
            return bool(count) and (last_id > last_old_id) == (doing == "storing")

        for _ in range(_AIMS):
            base.use_home(self.home, None if is_first else old_home)
            run = Ingest(path, action="forget") if action == "a forget" else Ingest(folder)
            states: set[tuple[int, int]] = set()
            while run.process.poll() is None and len(states) <= batches_done:
                states.update([run.hidden()] if is_amid() else [])
                time.sleep(0.005)
            time.sleep(self.random.random() * 0.03)
            run.process.kill()
            code, output = run.finish()
            require(code <= 0, f"the command failed before the kill: {output}")
            if is_amid():
                break
        require(is_amid(), f"no kill landed while {doing}")
        hidden = run.hidden()[0]
        self.killed_in[f"{doing} in batches"] += 1
        if action == "a forget":
            kept = {uri: held for uri, held in old.documents.items() if not uri.endswith(path.name)}
            base.check_usable(Content(kept, old.embedded), Content(kept, old.embedded))
            code, output = Ingest(path, action="forget").finish()
            require(code == 0, f"the second forget exited with {code}: {output}")
            base.check_rerun(folder, Content(kept, old.embedded & new.embedded))
        else:
            served = NOTHING if is_first else old if doing == "storing" else new
            base.check_usable(served, new if is_first else served)
            base.check_rerun(folder, new)
        return f"{action}, while {doing}, with {hidden} chunks hidden"

    @cached_property
    def _long_editions(self) -> tuple[Path, Content, Content]:
        """A base that holds the long document's first edition, and the content of each edition."""
        folder, homes, contents = self.scratch / "long", ("long-old", "long-new"), []
        for edited, name in enumerate(homes):
            base.write_long_document(folder, edited=bool(edited))
            contents.append(self._clean_ingest(self.scratch / name, folder)[0])
        return self.scratch / homes[0], contents[0], contents[1]

    def damage(self, pattern: str, harm: Callable[[Path], object]) -> str:
        base.use_home(self.home, self.scratch / "clean")
        paths = list(self.home.glob(pattern))
        require(paths, f"there is no {pattern} to damage")
        for path in paths:
            harm(path)
        # In a process of its own first, as damage may crash Chroma's native code.
        code, output = Ingest(self.folder).finish()
        require(code == 0 and " 0 chunks embedded" in output, f"the ingest exited with {code}: {output}")
        base.check_finished(self.new)
        base.check_usable(self.new, self.new)
        return "rebuilt without embedding"

    def race(self) -> str:
        base.use_home(self.home)
        for run in [Ingest(self.folder) for _ in range(2)]:
            code, output = run.finish()
            require(code == 0, f"one of them exited with {code}: {output}")
        base.check_finished(self.new)
        return "both finished"

    def fill_disk(self, free_mb: float) -> str:
        disk, free = self.scratch / "disk", int(free_mb * 2**20)
        disk.mkdir(exist_ok=True)
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs", str(disk)]
        mounted = shutil.which("mount") and not subprocess.run(mount, capture_output=True).returncode
        try:
            base.use_home(disk / "home", self.old_home)
            (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - free if mounted else 0))
            code, output = Ingest(self.folder, None if mounted else free + 1).finish()
            require(code in (0, 1), f"the ingest exited with {code}: {output}")
            (disk / "ballast").unlink()
            if code == 0:
                base.check_finished(self.new)
            base.check_usable(self.old, self.new)
            base.check_rerun(self.folder, self.new)
        finally:
            close_bases()
            if mounted:
                subprocess.run(["umount", "--lazy", str(disk)], check=True)
        said = output.strip().splitlines()[-1].strip()
        return f"{'tmpfs' if mounted else 'STAND-IN: a file size limit'}; exit {code}: {said}"

    def _clean_ingest(self, home: Path, folder: Path) -> tuple[Content, list[float]]:
        """The content, and how long each phase took."""
        base.use_home(home)
        run, moments = Ingest(folder), [time.monotonic()]
        for phase in range(1, len(PHASES) + 1):
            run.wait_for(phase)
            moments.append(time.monotonic())
        code, output = run.finish()
        content = base.read_content()
        require(code == 0 and content.embedded, f"a clean ingest must work and embed: {output}")
        return content, [end - start for start, end in pairwise(moments)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--batch-kills", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="run the trials whose name holds this text")
    arguments = parser.parse_args()
    for name in ("ISTOK_DATABASE_URL", "ISTOK_CHROMA_URL"):
        os.environ.pop(name, None)
    os.environ["ISTOK_RERANKER"] = "none"
    with tempfile.TemporaryDirectory() as scratch:
        # Away from any .env, which might name a team's database.
        os.chdir(scratch)
        trials = Trials(Path(scratch).resolve(), arguments.seed)

        def overwrite(path: Path) -> None:
            path.write_bytes(trials.random.randbytes(path.stat().st_size))

        def truncate(path: Path) -> None:
            os.truncate(path, path.stat().st_size // 2)

        plan: dict[str, Callable[[], str]] = {
            **{f"kill {n + 1}": partial(trials.kill, bool(n % 2)) for n in range(arguments.kills)},
            **{
                f"kill in batches {n + 1}": partial(trials.kill_in_batches, *BATCHED[n % len(BATCHED)])
                for n in range(arguments.batch_kills)
            },
            "Chroma's folder deleted": partial(trials.damage, "chroma", shutil.rmtree),
            "Chroma's database overwritten": partial(trials.damage, "chroma/*.sqlite3", overwrite),
            "Chroma's index deleted": partial(trials.damage, "chroma/*/*", Path.unlink),
            "Chroma's index cut short": partial(trials.damage, "chroma/*/*.bin", truncate),
            "Chroma's index overwritten": partial(trials.damage, "chroma/*/*.bin", overwrite),
            "Chroma's vectors overwritten": partial(trials.damage, "chroma/*/data_level0.bin", overwrite),
            "two ingests at once": trials.race,
            **{f"a disk with {mb} MB free": partial(trials.fill_disk, mb) for mb in (0, 0.5, 4, 6)},
        }
        chosen = {name: trial for name, trial in plan.items() if arguments.only in name}
        failures = 0
        for name, trial in chosen.items():
            try:
                print(f"ok      {name}: {trial()}", flush=True)
            except (base.CheckFailed, IstokError) as error:
                failures += 1
                print(f"FAILED  {name}: {error}", flush=True)
        close_bases()
    print(
        f"{len(chosen) - failures} of {len(chosen)} trials passed; kills by phase: {dict(trials.killed_in)}"
    )
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
