"""The process behind `IsolatedReader`: it reads one file after another until its input closes."""

import logging
import os
import pickle
import sys
import warnings
from contextlib import suppress
from typing import BinaryIO

from istok.config.environment import current_settings
from istok.config.errors import ReadError
from istok.rag.readers.formats import read_file
from istok.rag.readers.reading import Reading

_LEAST_MEMORY_MB = 4000
_MEMORY_PER_UNPACKED_MB = 4


def main() -> None:
    requests, replies = _take_streams()
    logging.disable()
    warnings.simplefilter("ignore")
    _limit_memory()
    with suppress(EOFError, BrokenPipeError):
        while True:
            name, data = pickle.load(requests)
            pickle.dump(_reply(name, data), replies)
            replies.flush()


def _reply(name: str, data: bytes) -> Reading | str:
    try:
        return read_file(name, data)
    except ReadError as error:
        return str(error)
    except MemoryError:
        return "reading it needs too much memory: split the file, or raise ISTOK_MAX_UNPACKED_MB"
    except BaseException as error:  # A panic in a Rust parser is not an Exception.
        cause = " ".join(str(error).split())[:200]
        return f"the file is damaged or of an unsupported kind ({type(error).__name__}: {cause})"


def _take_streams() -> tuple[BinaryIO, BinaryIO]:
    """Keep the pipes, and stderr for progress, away from whatever parsers and programs print."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    sys.stderr = os.fdopen(os.dup(2 if sys.stderr else nowhere), "w", errors="replace")
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)
    return requests, replies


def _limit_memory() -> None:
    if sys.platform == "win32":
        return
    import resource

    megabytes = max(_LEAST_MEMORY_MB, _MEMORY_PER_UNPACKED_MB * current_settings().ISTOK_MAX_UNPACKED_MB)
    # A lower limit set by the host stays, and some systems take none.
    with suppress(ValueError, OverflowError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (int(megabytes * 2**20),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    main()
