"""Orders in which every beginning is a fair sample."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")


def interleaved(groups: Sequence[Sequence[T]]) -> Iterator[T]:
    """Each group's first item, then each group's second, and so on."""
    return (item for turn in zip_longest(*groups) for item in turn if item is not None)


def evenly(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` items: the first, the last, the middle one, the quarters and so on."""
    order = dict.fromkeys([0, len(items) - 1] if items else [])
    parts = 2
    while len(order) < min(count, len(items)):
        order.update(dict.fromkeys((len(items) - 1) * step // parts for step in range(1, parts, 2)))
        parts *= 2
    return [items[index] for index in order][:count]
