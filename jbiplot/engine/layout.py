"""How items lie in memory, and in the buffers that compiled code is given."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from ..tables import ColumnStore, Source

ALIGNMENT = 64
"""Bytes. On the CPU, JAX shares a buffer that starts on this boundary and copies any other."""


class Layout(NamedTuple):
    """All that compiled code knows about a block. The number of items is not part of it."""

    item: tuple[int, ...]
    capacity: int
    by_column: bool
    """Whether items are the columns of the buffer, as the rows of a pandas frame are."""
    stored: tuple | None = None
    """The layout of what is really in the buffer, and the function that makes items of that."""

    def read(self, buffer: Any, offset: Array, start: Array, count: int) -> Array:
        """Items (count, *item) from `start` on, inside compiled code."""
        if self.stored is not None:
            items = self.stored[0].read(buffer[0], offset, start, count).astype(np.float64)
            return self.stored[1](items, *buffer[1])
        if self.by_column:
            return lax.dynamic_slice_in_dim(buffer, start, count, axis=1).T
        size = math.prod(self.item)
        flat = lax.dynamic_slice_in_dim(buffer, offset + start * size, count * size)
        return flat.reshape(count, *self.item)


def runs_by_column(cells: Any, axis: int) -> bool:
    """Whether a table's items along `axis` are interleaved in memory, not one after another."""
    if isinstance(cells, ColumnStore):
        return axis == 0
    if isinstance(cells, Source):
        return cells.ndim == 2 and cells.by_column == (axis == 0)
    if not isinstance(cells, np.ndarray) or cells.ndim != 2:
        return False
    return abs(cells.strides[axis]) < abs(cells.strides[1 - axis])


def power_of_two(limit: float) -> int:
    """The largest power of two up to `limit`, and at least 1."""
    return 1 << (max(1, int(limit)).bit_length() - 1)


def room_for(count: int, free: float) -> int:
    """A power of two that holds `count`. Up to `free`, idle room costs less than compiling does."""
    few = 16 ** -(-max(count, 1).bit_length() // 4)
    return max(power_of_two(2 * count - 1), min(few, power_of_two(free)))


def bucket(count: int) -> int:
    """`count` rounded up by at most an eighth or to 32, so that few lengths need compiling."""
    step = max(32, power_of_two(count) // 8)
    return -(-count // step) * step


def in_pieces(function: Callable, size: int, *batches: Any) -> Any:
    """Inside a kernel: `function` on `size` items at a time, which keeps it in cache."""
    count = len(jax.tree.leaves(batches)[0])
    pieces = jax.tree.map(lambda x: x.reshape(-1, min(size, count), *x.shape[1:]), batches)
    found = lax.map(lambda piece: function(*piece), pieces)
    return jax.tree.map(lambda x: x.reshape(count, *x.shape[2:]), found)


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + ALIGNMENT, np.uint8)
    skip = -raw.__array_interface__["data"][0] % ALIGNMENT
    return raw[skip : skip + size].view(dtype).reshape(shape)
