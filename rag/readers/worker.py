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
# Text of short lines takes up to 50 times its size, and a file within the size limit must not be refused.
_MEMORY_PER_FILE_MB = 80


def main() -> None:
    requests, replies = _take_streams()
    logging.disable()
    warnings.simplefilter("ignore")
    with suppress(EOFError, BrokenPipeError):
        while True:
            name, data = pickle.load(requests)
            _limit_memory(len(data))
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


def memory_limit(file_size: int) -> int:
    """The bytes that reading a file of this size may take."""
    megabytes = max(_LEAST_MEMORY_MB, _MEMORY_PER_UNPACKED_MB * current_settings().ISTOK_MAX_UNPACKED_MB)
    return max(int(megabytes * 2**20), _MEMORY_PER_FILE_MB * file_size)


def _limit_memory(file_size: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    # A lower hard limit set by the host stays, and some systems take none.
    with suppress(ValueError, OverflowError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (memory_limit(file_size), hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    main()
