"""Reading files in a worker process, so that one that hangs or crashes its parser costs only itself.

The worker is started with `subprocess`, not `multiprocessing`: the latter either forks a threaded host or
imports the host's `__main__` again, which breaks unguarded scripts and notebooks.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from subprocess import DEVNULL
from typing import Any

from istok.config import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.spool import in_batches, spooled
from istok.rag.formats import dispatch
from istok.rag.processes import module_command
from istok.rag.readers.reading import Reading

# Its input closes when the host ends, however that happens. A thread in the worker could not do this job,
# since a parser stuck in native code keeps the interpreter's lock.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"
_START_SECONDS = 120
# Plain text is read in the host for speed, unless it is large enough to need the time and memory limits.
_MAX_IN_PROCESS_BYTES = 5 * 2**20

_LEAST_MEMORY_MB = 4000
_MEMORY_PER_UNPACKED_MB = 4
# Text that is read whole, as Markdown is, takes up to 50 times its size, and must not be refused for that.
_MEMORY_PER_FILE_MB = 80


class IsolatedReader(AbstractContextManager["IsolatedReader"]):
    """`dispatch.read_file` under the time limit. The worker starts on first need and serves many files."""

    def __init__(self) -> None:
        self._worker: subprocess.Popen[bytes] | None = None
        self._processes = ExitStack()
        self._lock = threading.Lock()

    def __exit__(self, *_error: object) -> None:
        self._processes.close()

    def read(self, name: str, data: bytes, settings: Settings) -> Reading:
        if len(data) <= _MAX_IN_PROCESS_BYTES and not dispatch.needs_isolation(name):
            return dispatch.read_file(name, data, settings)
        with self._lock:
            try:
                if not self._worker or self._worker.poll() is not None:
                    self._worker = self._start()
                    # Its start must not count against the first file's time.
                    _ask(self._worker, ("", b"", settings), _START_SECONDS)
                reply = _ask(self._worker, (name, data, settings), settings.ISTOK_FILE_TIMEOUT)
            except BaseException as error:
                # After Ctrl+C too: its late reply must not be taken for the next file's.
                self._processes.close()
                if isinstance(error, ReadError) and (plain := dispatch.read_unparsed(name, data, settings)):
                    return plain
                raise
        if isinstance(reply, str):
            raise ReadError(reply)
        return reply

    def _start(self) -> subprocess.Popen[bytes]:
        self._processes.close()
        command, variables = module_command("istok.rag.formats.isolation")
        worker = self._run(command, stdout=subprocess.PIPE, env=variables)
        if sys.platform != "win32":
            watchdog = [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(worker.pid)]
            self._run(watchdog, stdout=DEVNULL, stderr=DEVNULL)
        return worker

    def _run(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
        """In a process group of its own, which also holds the programs that it starts."""
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)
        except OSError as error:
            raise ReadError(f"the reader process could not start: {error.strerror}") from None
        # Undone in reverse order: it is killed, and then its pipes are closed and it is reaped.
        self._processes.enter_context(suppress(BrokenPipeError))
        self._processes.callback(_kill, self._processes.enter_context(process))
        return process


def _ask(
    worker: subprocess.Popen[bytes], request: tuple[str, bytes, Settings], seconds: float
) -> Reading | str:
    """The file's reading, or the reason why it has none."""
    assert worker.stdin and worker.stdout
    receive, deadline = partial(pickle.load, worker.stdout), time.monotonic() + seconds
    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _kill, [worker])
    timer.daemon = True
    timer.start()
    try:
        pickle.dump(request, worker.stdin)
        worker.stdin.flush()
        reply: Reading | str = receive()
        if isinstance(reply, str):
            return reply
        return replace(reply, chunks=spooled(chain.from_iterable(iter(receive, None))))
    except (OSError, EOFError, pickle.UnpicklingError):
        if time.monotonic() >= deadline:
            raise ReadError(f"reading timed out after {seconds:g} s (ISTOK_FILE_TIMEOUT)") from None
        cause = f"exit status {status}" if (status := worker.wait()) >= 0 else signal.strsignal(-status)
        # The kernel kills, and native parsers abort, when memory runs out.
        hint = ", probably out of memory" * (status < 0 and -status in (signal.SIGKILL, signal.SIGABRT))
        raise ReadError(f"the reader crashed on this file ({cause}{hint})") from None
    finally:
        timer.cancel()


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _serve() -> None:
    """The worker reads one file after another until its input closes."""
    # Keep the pipes, and stderr for progress, away from whatever parsers and programs print.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    sys.stderr = os.fdopen(os.dup(2 if sys.stderr else nowhere), "w", errors="replace")
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    logging.disable()
    warnings.simplefilter("ignore")
    with suppress(EOFError, BrokenPipeError):
        while True:
            for message in _reply(*pickle.load(requests)):
                pickle.dump(message, replies)
            replies.flush()


def _reply(name: str, data: bytes, settings: Settings) -> Iterable[object]:
    """The reading, its chunks in batches, and None. Or else the reason why there is none."""
    _limit_memory(memory_limit(len(data), settings))
    try:
        reading = dispatch.read_file(name, data, settings)
        return chain([replace(reading, chunks=())], in_batches(reading.chunks), [None])
    except ReadError as error:
        return [str(error)]
    except MemoryError:
        return ["reading it needs too much memory: split the file, or raise ISTOK_MAX_UNPACKED_MB"]
    except BaseException as error:  # A panic in a Rust parser is not an Exception.
        cause = " ".join(str(error).split())[:200]
        return [f"the file is damaged or of an unsupported kind ({type(error).__name__}: {cause})"]


def memory_limit(file_size: int, settings: Settings) -> int:
    """The bytes that reading a file of this size may take."""
    megabytes = max(_LEAST_MEMORY_MB, _MEMORY_PER_UNPACKED_MB * settings.ISTOK_MAX_UNPACKED_MB)
    return max(int(megabytes * 2**20), _MEMORY_PER_FILE_MB * file_size)


def _limit_memory(limit: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    # A lower hard limit set by the host stays, and some systems take none.
    with suppress(ValueError, OverflowError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    _serve()
