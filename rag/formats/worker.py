"""The process behind `IsolatedReader`: it reads one file after another until its input closes."""

import logging
import os
import pickle
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import BinaryIO

from istok.config import Settings
from istok.config.errors import ReadError
from istok.rag.chunking.spool import in_batches
from istok.rag.formats.dispatch import read_file

_LEAST_MEMORY_MB = 4000
_MEMORY_PER_UNPACKED_MB = 4
# Text that is read whole, as Markdown is, takes up to 50 times its size, and must not be refused for that.
_MEMORY_PER_FILE_MB = 80


def main() -> None:
    requests, replies = _take_streams()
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
        reading = read_file(name, data, settings)
        return chain([replace(reading, chunks=())], in_batches(reading.chunks), [None])
    except ReadError as error:
        return [str(error)]
    except MemoryError:
        return ["reading it needs too much memory: split the file, or raise ISTOK_MAX_UNPACKED_MB"]
    except BaseException as error:  # A panic in a Rust parser is not an Exception.
        cause = " ".join(str(error).split())[:200]
        return [f"the file is damaged or of an unsupported kind ({type(error).__name__}: {cause})"]


def _take_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep the pipes, and stderr for progress, away from whatever parsers and programs print."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    sys.stderr = os.fdopen(os.dup(2 if sys.stderr else nowhere), "w", errors="replace")
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    return requests, replies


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
    main()
