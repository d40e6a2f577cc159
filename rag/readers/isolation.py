"""Reading files in a worker process, so that one that hangs or crashes its parser costs only itself.

The worker is started with `subprocess`, not `multiprocessing`: the latter either forks a threaded host or
imports the host's `__main__` again, which breaks unguarded scripts and notebooks.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Self

from istok.config.environment import current_settings
from istok.config.errors import ReadError
from istok.rag.readers import formats
from istok.rag.readers.reading import Reading

# Its input closes when the host ends, however that happens. A thread in the worker could not do this job,
# since a parser stuck in native code keeps the interpreter's lock.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"
_START_SECONDS = 120
# Plain text is read in the host for speed, unless it is large enough to need the time and memory limits.
_MAX_IN_PROCESS_BYTES = 5 * 2**20


class IsolatedReader:
    """`formats.read_file` under the time limit. The worker starts on first need and serves many files."""

    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def read(self, name: str, data: bytes) -> Reading:
        if len(data) <= _MAX_IN_PROCESS_BYTES and not formats.needs_isolation(name):
            return formats.read_file(name, data)
        with self._lock:
            try:
                reply = self._running_worker().ask(name, data, current_settings().ISTOK_FILE_TIMEOUT)
            except BaseException as error:
                # After Ctrl+C too: its late reply must not be taken for the next file's.
                self.close()
                if isinstance(error, ReadError) and (unparsed := formats.read_unparsed(name, data)):
                    return unparsed
                raise
        if isinstance(reply, str):
            raise ReadError(reply)
        return reply

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.stop()

    def _running_worker(self) -> "_Worker":
        if not (self._worker and self._worker.is_running()):
            self.close()
            self._worker = _Worker()
            # Its start must not count against the first file's time.
            self._worker.ask("", b"", _START_SECONDS)
        return self._worker


class _Worker:
    """One process that runs `worker.py`, in a process group that also holds the programs it starts."""

    def __init__(self) -> None:
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._timed_out = False
        try:
            # -P and no relative entries: a `random.py` among the user's files must not be imported.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "istok.rag.readers.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
                start_new_session=True,
            )
            if sys.platform != "win32":
                self._watchdog = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(self._process.pid)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
        except OSError as error:
            raise ReadError(f"the reader process could not start: {error.strerror}") from None

    def is_running(self) -> bool:
        return not self._timed_out and self._process.poll() is None

    def ask(self, name: str, data: bytes, seconds: float) -> Reading | str:
        """The file's reading, or the reason why it has none."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), self._time_out)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump((name, data), requests)
            requests.flush()
            reply: Reading | str = pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            if self._timed_out:
                raise ReadError(f"reading timed out after {seconds:g} s (ISTOK_FILE_TIMEOUT)") from None
            raise ReadError(f"the reader crashed on this file ({_cause_of_exit(status)})") from None
        finally:
            timer.cancel()
        return reply

    def stop(self) -> None:
        self._kill()
        for process in filter(None, (self._watchdog, self._process)):
            # Leaving the block closes the pipes and reaps the process.
            with suppress(OSError), process:
                process.kill()

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)


def _cause_of_exit(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    cause = signal.strsignal(-status) or f"signal {-status}"
    # The kernel kills, and native parsers abort, when memory runs out.
    return f"{cause}, probably out of memory" if -status in (signal.SIGKILL, signal.SIGABRT) else cause
