"""A sequence that waits in a temporary file once it is long, so that a big file is never whole in memory."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, TypeVar

from istok.config.errors import ReadError
from istok.rag.progress import progress_bar

T = TypeVar("T")

BATCH_ITEMS = 2000


def spooled(items: Iterable[T], activity: str = "Reading", unit: str = "chunks") -> Sequence[T]:
    """A tuple, unless the items are many. Their progress is then shown under the name of the `activity`."""
    batches = in_batches(items)
    first = next(batches, ())
    return first if len(first) < BATCH_ITEMS else _Spool(chain([first], batches), activity, unit)


def in_batches(items: Iterable[T]) -> Iterator[tuple[T, ...]]:
    rest = iter(items)
    return iter(lambda: tuple(islice(rest, BATCH_ITEMS)), ())


class _Spool(Sequence[T]):
    def __init__(self, batches: Iterable[tuple[T, ...]], activity: str, unit: str) -> None:
        self._offsets: list[int] = []
        self._length = 0
        try:
            # The file has no name, so text that is yet to be masked cannot outlive the process.
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.raw.close)
            with progress_bar(activity, None, unit) as bar:
                for batch in batches:
                    self._offsets.append(self._file.tell())
                    pickle.dump(batch, self._file)
                    self._length += len(batch)
                    bar.update(len(batch))
            self._file.flush()
        except OSError as error:
            cause = f"a temporary file cannot be written ({error.strerror})"
            raise ReadError(f"{cause}: free some space or set TMPDIR, and ingest it again") from error

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield from pickle.load(self._file)

    def __getitem__(self, index: Any) -> Any:
        """Slow: a spool is meant to be read in order."""
        return tuple(self)[index]
