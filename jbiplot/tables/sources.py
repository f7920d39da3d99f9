"""Cells that are read block by block, and selections of them that read nothing until asked."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from .errors import InputError, TooLarge

READ_BYTES = 2**27
"""The most that is read at once for the sake of a format's own chunks."""


class Source:
    """A table or a stack that is sliced like an array. Indexing reads; `select` does not."""

    shape: tuple[int, ...]
    dtype: np.dtype
    name = "the table"
    by_column = False
    """Whether what it reads has its columns contiguous."""
    in_order = False
    """Whether it is best read from one thread, from front to back."""
    streams = False
    """Whether a read can carry on inside the chunk in which the last one stopped."""
    spans_processes = False
    """Whether other processes hold some of its cells."""
    in_memory = False
    """Whether it is only made from arrays in memory, so that any thread reads it quickly."""
    pass_cost = 8.0
    """Roughly, of a pass over it, in passes over an array in memory."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def edges(self, axis: int) -> np.ndarray | None:
        """Where its chunks begin, and the last ends, if a chunk can only be read whole."""
        return None

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        """`key` has a start and a stop for every axis."""
        raise NotImplementedError

    def read(self, key: tuple[slice, ...]) -> np.ndarray:
        try:
            return self._read(key)
        except InputError, MemoryError:
            raise
        except Exception as error:
            # Each format and codec has exceptions of its own.
            raise InputError(
                f"Cannot read rows {key[0].start:,} to {key[0].stop - 1:,} of {self.name}, which "
                f"may be truncated, damaged or closed: {error}"
            ) from error

    def select(self, *keys: Any) -> Source:
        """One position, slice or array of positions for each of the first axes."""
        return Selection(self, tuple(map(range, self.shape))).select(*keys)

    def __getitem__(self, key: Any) -> np.ndarray:
        chosen = self.select(*(key if isinstance(key, tuple) else (key,)))
        return chosen.read(tuple(slice(0, length) for length in chosen.shape))

    def most_cells(self) -> float:
        """That may be held whole, beside the few working copies that such work makes."""
        return machine_memory() / 32

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if (cells := math.prod(self.shape)) > self.most_cells():
            raise TooLarge(
                f"This needs all of {self.name} in memory, where it would take "
                f"{8 * cells / 1e9:,.3g} GB; the limit is {8 * self.most_cells() / 1e9:.3g} GB. "
                "Not every analysis reads block by block. Run this one on a sample of the rows."
            )
        return np.array(self[:], dtype, copy=copy or None)


class Selection(Source):
    """Some rows, columns or members of a source, in any order and with repeats."""

    def __init__(self, base: Source, index: tuple) -> None:
        """`index` has a range, an array or a position for each axis of `base`."""
        self.base, self.index = base, index
        self._axes = [axis for axis, x in enumerate(index) if not isinstance(x, int)]
        self.shape, self.dtype = tuple(len(index[axis]) for axis in self._axes), base.dtype
        self.name, self.by_column, self.in_order = base.name, base.by_column, base.in_order
        self.spans_processes = base.spans_processes
        self.streams, self.pass_cost = base.streams, max(base.pass_cost, 2)

    def most_cells(self) -> float:
        return self.base.most_cells()

    def edges(self, axis: int) -> np.ndarray | None:
        edges, own = self.base.edges(self._axes[axis]), self.index[self._axes[axis]]
        if edges is None or not len(own):
            return None
        if isinstance(own, range):
            return np.unique(np.clip(edges - own.start, 0, len(own)))
        return None if (own[1:] < own[:-1]).any() else np.unique(np.searchsorted(own, edges))

    def select(self, *keys: Any) -> Selection:
        index = list(self.index)
        for axis, key in zip(self._axes, keys, strict=False):
            index[axis] = _narrowed(index[axis], key)
        return Selection(self.base, tuple(index))

    def read(self, key: tuple[slice, ...]) -> np.ndarray:
        chosen = self.select(*key)
        if 0 in chosen.shape:
            return np.empty(chosen.shape, self.dtype)
        index = [range(x, x + 1) if isinstance(x, int) else x for x in chosen.index]
        return _gathered(self.base, index).reshape(chosen.shape)


class Alone(Source):
    """A table as a stack of one."""

    def __init__(self, table: Source) -> None:
        self.table, self.shape, self.dtype = table, (1, *table.shape), table.dtype
        self.name = table.name

    def select(self, *keys: Any) -> Source:
        if keys and isinstance(keys[0], int):
            return self.table.select(*keys[1:]) if keys[1:] else self.table
        return super().select(*keys)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        return self.table.read(key[1:])[None]


class Beside(Source):
    """Arrays of the same rows as one table."""

    in_memory, pass_cost = True, 2.0

    def __init__(self, *arrays: np.ndarray) -> None:
        self.arrays, self.dtype = arrays, np.result_type(*arrays)
        self.shape = len(arrays[0]), sum(x.shape[1] for x in arrays)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        return np.hstack([x[key[0]] for x in self.arrays])[:, key[1]]


def _narrowed(positions: Any, key: Any) -> Any:
    if isinstance(key, int | np.integer):
        return int(positions[key])
    if isinstance(key, slice):
        found = positions[key]
        return np.asarray(found) if isinstance(found, range) and found.step != 1 else found
    key = np.asarray(key)
    key = np.flatnonzero(key) if key.dtype == bool else key.astype(np.intp, copy=False)
    if not isinstance(positions, range):
        return positions[key]
    if len(key) and key.min() < 0:
        key = key % len(positions)
    if len(key) and key[-1] - key[0] == len(key) - 1 and (key[1:] > key[:-1]).all():
        return positions[key[0] : key[-1] + 1]
    return key + positions.start if positions.start else key


def _gathered(base: Source, index: list) -> np.ndarray:
    """Read the box around the cells, or if that is mostly waste, smaller boxes along one axis."""
    box = tuple(
        slice(x.start, x.stop) if isinstance(x, range) else slice(int(x.min()), int(x.max()) + 1)
        for x in index
    )
    lengths, shape = [x.stop - x.start for x in box], [len(x) for x in index]
    scattered = [axis for axis, x in enumerate(index) if not isinstance(x, range)]
    if math.prod(lengths) <= max(4 * math.prod(shape), 2**20):
        cells = base.read(box)
        for axis in scattered:
            cells = cells[(slice(None),) * axis + (index[axis] - box[axis].start,)]
        return cells
    axis = max(scattered, key=lambda axis: lengths[axis] / shape[axis])
    positions, edges = index[axis], base.edges(axis)
    step = max(1, min(2**20 * lengths[axis] // math.prod(lengths), lengths[axis] // 2))
    groups, order = positions // step, np.argsort(positions, kind="stable")
    cells = np.empty(shape, base.dtype)
    if edges is not None and np.diff(edges).max() * math.prod(lengths) <= (
        READ_BYTES // 8 * lengths[axis]
    ):
        # One read for each chunk that is touched.
        groups = np.searchsorted(edges, positions, side="right")
    for own in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        first = int(positions[own[0]])
        run = range(first, int(positions[own[-1]]) + 1)
        part = _gathered(base, [*index[:axis], run, *index[axis + 1 :]])
        cells[(slice(None),) * axis + (own,)] = part.take(positions[own] - first, axis)
    return cells


def spans(first: int, last: int, most: int, edges: np.ndarray | None) -> Iterator[tuple[int, int]]:
    """first:last in stretches of at most `most`, which end on the `edges` where they can."""
    while first < last:
        stop = min(first + most, last)
        if edges is not None and stop < last:
            edge = int(edges[np.searchsorted(edges, stop, side="right") - 1])
            stop = edge if edge > first else stop
        yield first, stop
        first = stop


def grain(cells: Any, axis: int) -> int:
    """The items along `axis` that are best read together."""
    if not isinstance(cells, Source) or (edges := cells.edges(axis)) is None or cells.streams:
        return 1
    item = 8 * math.prod(cells.shape) // cells.shape[axis]
    return max(1, min(int(np.diff(edges).max()), READ_BYTES // item))


def is_in_memory(cells: Any) -> bool:
    return isinstance(cells, np.ndarray) or getattr(cells, "in_memory", False)


def member_of(cells: Any, index: Any) -> Any:
    """A member of a stack, or some of them, still unread if the stack is."""
    return cells.select(index) if isinstance(cells, Source) else cells[index]


def is_large(cells: Any) -> bool:
    """Whether no copy of the cells should be made, not even to save work."""
    most = min(2**26, cells.most_cells() / 8) if isinstance(cells, Source) else 2**28
    return math.prod(cells.shape) > most or getattr(cells, "spans_processes", False)


def machine_memory() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
