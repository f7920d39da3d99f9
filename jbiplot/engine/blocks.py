"""Cutting an array into blocks of one fixed shape, in place wherever its layout allows."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..tables import ColumnStore
from .runtime import Runtime

ALIGNMENT = 64
"""Bytes. On the CPU, JAX shares a buffer that starts on this boundary and copies any other."""
CPU_BLOCK_BYTES = 2**23
CPU_BLOCK_ITEMS = 2**14
DEVICE_BLOCK_BYTES = 2**29


class Layout(NamedTuple):
    """All that compiled code knows about a block. The number of items is not part of it."""

    item: tuple[int, ...]
    capacity: int
    by_column: bool
    """Whether items are the columns of the buffer, as the rows of a pandas frame are."""

    def read(self, buffer: Array, offset: Array, start: Array, count: int) -> Array:
        """Items (count, *item) from `start` on, inside compiled code."""
        if self.by_column:
            return lax.dynamic_slice_in_dim(buffer, start, count, axis=1).T
        size = math.prod(self.item)
        flat = lax.dynamic_slice_in_dim(buffer, offset + start * size, count * size)
        return flat.reshape(count, *self.item)


class Blocks:
    """The items of an array along one axis: rows or columns of a table, or members of a stack."""

    def __init__(
        self,
        cells: Any,
        runtime: Runtime,
        axis: int = 0,
        *,
        chosen: np.ndarray | None = None,
        at_least: int = 1,
        at_most: int = 2**30,
        host_room: int = 0,
    ) -> None:
        """`chosen` selects items by position, and the next two bound the items in a block.

        On a CPU, blocks that had to be copied are kept for later passes up to `host_room` bytes.
        """
        if isinstance(cells, jax.Array) and runtime.on_cpu:
            cells = np.asarray(cells)
        self.cells, self.runtime, self.axis, self.chosen = cells, runtime, axis, chosen
        self.count = cells.shape[axis] if chosen is None else len(chosen)
        self.dtype = np.dtype(np.float32 if cells.dtype == np.float32 else np.float64)
        item = cells.shape[:axis] + cells.shape[axis + 1 :]
        self.item_bytes = math.prod(item) * self.dtype.itemsize

        if runtime.on_cpu:
            capacity = min(power_of_two(CPU_BLOCK_BYTES / self.item_bytes), CPU_BLOCK_ITEMS)
        else:
            # Whole blocks are transferred, so small inputs get one of a few smaller sizes.
            bucket = 16 ** math.ceil(math.log(max(self.count, 2), 16))
            capacity = min(power_of_two(DEVICE_BLOCK_BYTES / self.item_bytes), bucket)
        capacity = max(min(capacity, at_most), power_of_two(2 * at_least - 1))
        self.layout = Layout(tuple(item), capacity, runs_by_column(cells, axis))
        self._padding = ALIGNMENT // self.dtype.itemsize
        self._flat = self._shareable()
        self._buffers: dict[int, np.ndarray] = {}
        self._resident: dict[tuple[int, int], tuple[Any, int]] = {}
        self._room = host_room if runtime.on_cpu else _free_bytes(runtime.device) // 2

    @property
    def is_in_place(self) -> bool:
        return self._flat is not None

    def fetch(self, start: int, stop: int, lane: int, tile: int = 1) -> tuple[Any, int]:
        """A buffer with the items start:stop, and the offset at which they begin.

        What follows them is arbitrary. A lane's buffer is valid until its next fetch.
        """
        if (start, stop) in self._resident:
            return self._resident[start, stop]
        if isinstance(self.cells, jax.Array):
            positions = self._positions(start, stop)
            block = _gather(self.cells, positions, self.axis, self.dtype, self._padding)
            return jax.device_put(block, self.runtime.device), 0
        reach = start + -(-(stop - start) // tile) * tile
        buffer, offset = self._window(start, reach) or (self._stage(start, stop, lane), 0)
        # Blocks stay on the device for later passes while it has room. A lone one always does.
        if buffer.nbytes <= self._room or stop - start == self.count:
            self._room -= buffer.nbytes
            self._buffers.pop(lane, None)
            kept = buffer if self.runtime.on_cpu else jax.device_put(buffer)
            self._resident[start, stop] = kept, offset
            return self._resident[start, stop]
        return buffer, offset

    def only(self, chosen: np.ndarray) -> Blocks:
        """The blocks of the `chosen` items, in the same layout."""
        chosen = chosen if self.chosen is None else self.chosen[chosen]
        capacity = self.layout.capacity
        return Blocks(
            self.cells, self.runtime, self.axis, chosen=chosen, at_least=capacity, at_most=capacity
        )

    def take(self, positions: Any) -> np.ndarray:
        """A few items on the host, along the first axis."""
        if self.chosen is not None:
            positions = self.chosen[positions]
        return np.asarray(self.cells[:, positions].T if self.axis else self.cells[positions])

    def _positions(self, start: int, stop: int) -> np.ndarray:
        positions = np.minimum(np.arange(start, start + self.layout.capacity), stop - 1)
        return positions if self.chosen is None else self.chosen[positions]

    def _shareable(self) -> np.ndarray | None:
        cells = self.cells
        if not isinstance(cells, np.ndarray) or self.chosen is not None or self.layout.by_column:
            return None
        cells = cells.T if self.axis else cells
        usable = cells.flags.c_contiguous and cells.flags.aligned and cells.dtype == self.dtype
        return cells.reshape(-1) if usable else None

    def _window(self, start: int, reach: int) -> tuple[np.ndarray, int] | None:
        """An aligned stretch of the caller's own memory that holds the items start:reach."""
        if self._flat is None:
            return None
        size = math.prod(self.layout.item)
        address = self._flat.__array_interface__["data"][0] + start * self.item_bytes
        step, length = self._padding, self.layout.capacity * size + self._padding
        first = start * size - address % ALIGNMENT // self.dtype.itemsize
        # Near the end the window slides back, as long as the block's last tile stays inside it.
        first -= -(-max(0, first + length - self._flat.size) // step) * step
        if first < 0 or reach * size > first + length:
            return None
        return self._flat[first : first + length], start * size - first

    def _stage(self, start: int, stop: int, lane: int) -> np.ndarray:
        item, capacity, by_column = self.layout
        size = math.prod(item)
        if lane not in self._buffers:
            # The padding also keeps the rows of a by-column buffer out of one cache set.
            flat = (capacity * size + self._padding,)
            shape = (size, capacity + self._padding) if by_column else flat
            self._buffers[lane] = aligned_empty(shape, self.dtype)
        buffer = self._buffers[lane]
        items = buffer.T if by_column else buffer[: capacity * size].reshape(capacity, *item)
        items[: stop - start] = self.take(slice(start, stop))
        return buffer


def runs_by_column(cells: Any, axis: int) -> bool:
    """Whether a table's items along `axis` are interleaved in memory, not one after another."""
    if isinstance(cells, ColumnStore):
        return axis == 0
    if not isinstance(cells, np.ndarray) or cells.ndim != 2:
        return False
    return abs(cells.strides[axis]) < abs(cells.strides[1 - axis])


def power_of_two(limit: float) -> int:
    """The largest power of two up to `limit`, and at least 1."""
    return 1 << (max(1, int(limit)).bit_length() - 1)


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + ALIGNMENT, np.uint8)
    skip = -raw.__array_interface__["data"][0] % ALIGNMENT
    return raw[skip : skip + size].view(dtype).reshape(shape)


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def _gather(cells: Array, positions: Array, axis: int, dtype: np.dtype, padding: int) -> Array:
    items = jnp.moveaxis(jnp.take(cells, positions, axis=axis, mode="clip"), axis, 0)
    return jnp.pad(items.astype(dtype).reshape(-1), (0, padding))


def _free_bytes(device: Any) -> int:
    stats = device.memory_stats() or {}
    return stats.get("bytes_limit", 2**32) - stats.get("bytes_in_use", 0)
