"""Which lane takes which block of a pass, and reading blocks before their turn."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from ..tables.sources import grain, spans
from .blocks import Blocks
from .lanes import Lane

_THREAD_BYTES = 2**18
_COPIED_BYTES = 2**21
"""Copying a smaller block costs less than one more call."""
_DEVICE_BYTES = 2**24
_READING_BYTES = 2**29


class Span(NamedTuple):
    start: int
    stop: int
    lane: int


def plan(blocks: Blocks, most: int, tile: int, lanes: int, sums_bytes: int) -> list[Span]:
    """This process's blocks of up to `most` items, in reading order, for up to so many `lanes`."""
    runtime, parts = blocks.runtime, blocks.parts()
    if parts and parts[0][2] is not None:
        own = (
            [
                Span(*x, runtime.devices.index(device) % lanes)
                for x in spans(first, last, most, None)
            ]
            for first, last, device in parts
        )
        return [x for turn in itertools.zip_longest(*own) for x in turn if x]
    first, last, _ = parts[0] if parts else (0, 0, None)
    count, size = last - first, (last - first) * blocks.item_bytes
    # Too little work gets fewer lanes, and so do sums or blocks that would fill memory.
    affordable = size // (24 * sums_bytes + 1)
    if blocks.waits and runtime.on_cpu:
        affordable = min(affordable, _READING_BYTES // (most * blocks.item_bytes))
    least = _THREAD_BYTES if runtime.on_cpu else _DEVICE_BYTES
    lanes = max(1, min(lanes, size * blocks.work // least, max(2, affordable)))
    if lanes > 1:
        # Equal shares for the lanes, and little that is copied at any time.
        copied = 0 if blocks.is_in_place or blocks.waits else size
        rounds = max(-(-count // (most * lanes)), min(16, copied // (lanes * 2**21)))
        even = -(-count // (rounds * lanes * tile)) * tile
        most = max(even, min(most, grain(blocks.cells, blocks.axis)))
    if (
        runtime.on_cpu
        and blocks.is_in_place
        and blocks.edges is None
        and blocks.count > blocks.layout.capacity
        and most * blocks.item_bytes > _COPIED_BYTES
        and count > 4 * tile
    ):
        # The first and last blocks of an array may have to be copied, so keep those small.
        ends = [first, first + tile, first + (count - 1) // tile * tile, last]
        each = [
            x for start, stop in itertools.pairwise(ends) for x in spans(start, stop, most, None)
        ]
        return [Span(*x, i % lanes) for i, x in enumerate(each)]
    return [Span(*x, i % lanes) for i, x in enumerate(spans(first, last, most, blocks.edges))]


class Feed:
    """Hands lanes their blocks. Where fetching waits, other threads do it a few blocks ahead."""

    def __init__(self, sources: Sequence[Blocks], order: list[Span], tile: int) -> None:
        self._sources, self._order, self._tile = sources, order, tile
        self._ahead = len(order) > 1 and any(x.waits for x in sources)
        lanes = len({span.lane for span in order})
        self._depth = lanes + (lanes + 1) // 2
        self._coming: dict[int, Future] = {}
        self._done, self._next = set(range(-self._depth, 0)), 0
        self._changed = threading.Condition()
        if self._ahead:
            in_order = any(getattr(x.cells, "in_order", False) for x in sources)
            self._readers = ThreadPoolExecutor(1 if in_order else lanes, "jbiplot-reader")
            self.release(-1)

    def get(self, number: int, lane: Lane) -> list[tuple]:
        """Each source's buffer and offset for the numbered block, valid until its `release`."""
        if not self._ahead:
            return self._fetch(number, lane.number)
        with self._changed:
            while number not in self._coming:
                lane.check()
                self._changed.wait(0.05)
        return self._coming.pop(number).result()

    def release(self, number: int) -> None:
        with self._changed:
            self._done.add(number)
            while self._ahead and self._next < len(self._order):
                if self._next - self._depth not in self._done:
                    break
                self._coming[self._next] = self._readers.submit(self._read, self._next)
                self._next += 1
            self._changed.notify_all()

    def close(self) -> None:
        if self._ahead:
            self._readers.shutdown(cancel_futures=True)

    def _read(self, number: int) -> list[tuple]:
        with self._sources[0].runtime.active(self._order[number].lane):
            return self._fetch(number, number % self._depth)

    def _fetch(self, number: int, slot: int) -> list[tuple]:
        start, stop, _ = self._order[number]
        return [x.fetch(start, stop, slot, self._tile) for x in self._sources]
