"""Cutting an array into blocks of one fixed shape, in place wherever its layout allows."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..tables import Source
from ..tables.arrays import Mapped, OnDevice
from ..tables.derived import Derived
from ..tables.sources import grain
from .devices import device_array, memory_of
from .layout import ALIGNMENT, Layout, aligned_empty, power_of_two, room_for, runs_by_column
from .runtime import Runtime
from .transfers import PIECE_BYTES, upload

CPU_BLOCK_BYTES = 2**23
CPU_BLOCK_ITEMS = 2**14
DEVICE_BLOCK_BYTES = 2**30


class Blocks:
    """The items of an array along one axis: rows or columns of a table, or members of a stack."""

    work = 1
    """How many times the usual a pass has to do for each byte."""

    def __new__(cls, cells: Any, runtime: Runtime, axis: int = 0, **_: Any) -> Blocks:
        return super().__new__(
            _Deriving if isinstance(cells, Derived) and cells.along(axis) else cls
        )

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
        dtype: Any = None,
    ) -> None:
        """`chosen` selects items by position, and the next two bound the items in a block.

        On a CPU, blocks that had to be copied are kept for later passes up to `host_room` bytes.
        """
        self.cells, self.runtime, self.axis, self.chosen = cells, runtime, axis, chosen
        self.count = cells.shape[axis] if chosen is None else len(chosen)
        self.dtype = np.dtype(dtype or (np.float32 if cells.dtype == np.float32 else np.float64))
        item = cells.shape[:axis] + cells.shape[axis + 1 :]
        self.item_cells = math.prod(item)
        self.item_bytes = self.item_cells * self.dtype.itemsize
        self._array = _where_it_is(cells, runtime)
        is_read = isinstance(cells, Source) and chosen is None
        self.edges = cells.edges(axis) if is_read else None
        """Where blocks should end."""
        self.shards = cells.shards(axis) if self._array is not None and is_read else []
        if self.shards:
            self.edges = np.array([*(start for start, _ in self.shards), self.count])

        share, item_bytes = runtime.memory.share, self.item_bytes
        if runtime.on_cpu:
            capacity = min(power_of_two(share * CPU_BLOCK_BYTES / item_bytes), CPU_BLOCK_ITEMS)
        else:
            own = -(-self.count // (len(runtime.devices) * runtime.cluster.size))
            size = share * min(DEVICE_BLOCK_BYTES, memory_of(runtime.device)[0] / 32)
            capacity = min(power_of_two(size / item_bytes), room_for(own, PIECE_BYTES / item_bytes))
        if is_read and share == 1:
            capacity = max(capacity, power_of_two(2 * grain(cells, axis) - 1))
        capacity = max(min(capacity, at_most), power_of_two(2 * at_least - 1))
        by_column = self._array is None and runs_by_column(cells, axis)
        self.layout = Layout(tuple(item), capacity, by_column)
        self._padding = ALIGNMENT // self.dtype.itemsize if runtime.on_cpu else 0
        self._flat = self._shareable()
        self._buffers: dict[int, np.ndarray] = {}
        self._resident: dict[tuple, tuple[Any, int]] = {}
        self._room = {
            device: (
                host_room // len(runtime.devices) if runtime.on_cpu else memory_of(device)[1] // 2
            )
            * (share == 1)
            for device in runtime.devices
        }

    @property
    def is_in_place(self) -> bool:
        return self._flat is not None

    @property
    def is_on_device(self) -> bool:
        return self._array is not None

    @property
    def _is_on_one_device(self) -> bool:
        return self.is_on_device and len(self._array.sharding.device_set) == 1

    @property
    def waits(self) -> bool:
        """Whether fetching waits on a disk, a decoder or a transfer, and so should run ahead."""
        if isinstance(self.cells, Mapped) and self.runtime.on_cpu:
            return self.cells.is_large
        return self._array is None and (isinstance(self.cells, Source) or not self.runtime.on_cpu)

    def shrink(self) -> None:
        """Give back the device's memory, and go on with blocks a quarter of the size."""
        self._resident, self._buffers, self._room = {}, {}, dict.fromkeys(self._room, 0)
        self.layout = self.layout._replace(capacity=max(1, self.layout.capacity // 4))

    def fetch(self, start: int, stop: int, slot: int, tile: int = 1) -> tuple[Any, int]:
        """A buffer for this thread's device with the items start:stop, and where they begin.

        What follows them is arbitrary. A slot's buffer is valid until its next fetch.
        """
        device = jax.default_device.value
        if (start, stop, device) in self._resident:
            return self._resident[start, stop, device]
        buffer: Any
        if self._array is not None:
            buffer, offset = jax.device_put(self._cut(start, stop), device), 0
        elif self.runtime.on_cpu:
            reach = start + -(-(stop - start) // tile) * tile
            buffer, offset = self._window(start, reach) or (self._stage(start, stop, slot), 0)
        else:
            items = self.take(slice(start, stop))
            buffer, offset = upload(items, self.layout, self.dtype, device), 0
        # Blocks stay on the device for later passes while it has room. A lone one always does.
        if buffer.nbytes <= self._room[device] or stop - start == self.count:
            self._room[device] -= buffer.nbytes
            if device.platform == "cpu":
                self._buffers.pop(slot, None)
            self._resident[start, stop, device] = buffer, offset
        return buffer, offset

    def blank(self) -> tuple[np.ndarray, int]:
        """Like `fetch`, for no items."""
        item, capacity, by_column, _ = self.layout
        size, padding = math.prod(item), self._padding
        # The padding also keeps the rows of a by-column buffer out of one cache set.
        shape = (size, capacity + padding) if by_column else (capacity * size + padding,)
        return aligned_empty(shape, self.dtype), 0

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
        if self._is_on_one_device and isinstance(positions, np.ndarray):
            found = _gather(self._array, positions, self.axis, self.dtype, 0)
            return np.asarray(found).reshape(len(positions), *self.layout.item)
        return np.asarray(self.cells[:, positions].T if self.axis else self.cells[positions])

    def sample(self, positions: np.ndarray) -> np.ndarray:
        """`take` for all processes together, each of which reads only those in its own part."""
        cluster = self.runtime.cluster
        if cluster.size == 1 or not isinstance(self.cells, Source):
            return self.take(positions)
        items = np.zeros((len(positions), *self.layout.item), self.cells.dtype)
        with cluster.apart("sampling"):
            for first, last, _ in self.parts():
                own = (first <= positions) & (positions < last)
                items[own] = self.take(positions[own])
        return cluster.merged(items)

    def parts(self) -> list[tuple[int, int, Any]]:
        """This process's stretches of items, each with the device that holds it, if one does."""
        cluster, edges = self.runtime.cluster, self.edges
        if self.shards and edges is not None:
            every = zip(edges.tolist(), edges[1:].tolist(), self.shards, strict=False)
            parts = [(first, last, device) for first, last, (_, device) in every]
            if cluster.size > 1:
                return [x for x in parts if x[2].process_index == cluster.rank]
            if {x[2] for x in parts} <= set(self.runtime.devices):
                return parts
        own = cluster.share(self.count)
        ends = [own.start, own.stop]
        if edges is not None and len(edges) > 4 * cluster.size:
            ends = [int(edges[abs(edges - end).argmin()]) for end in ends]
        return [(ends[0], ends[1], None)]

    def _cut(self, start: int, stop: int) -> Array:
        """A block of an array on a device, from the shard that has it."""
        array, capacity = self._array, self.layout.capacity
        if self._is_on_one_device and self.chosen is None:
            return _stretch(array, start, capacity, self.axis, self.dtype, self._padding)
        positions = self._positions(start, stop)
        for shard in array.addressable_shards if self.shards or array.is_fully_replicated else ():
            first = shard.index[self.axis].start or 0
            if first <= positions.min() and positions.max() < first + shard.data.shape[self.axis]:
                found = shard.data, positions - first
                if self.shards or shard.device == jax.default_device.value:
                    return _gather(*found, self.axis, self.dtype, self._padding)
        if not array.is_fully_addressable:
            array, positions = (
                np.moveaxis(self.take(slice(start, stop)), 0, self.axis),
                positions - start,
            )
        return _gather(array, positions, self.axis, self.dtype, self._padding)

    def _positions(self, start: int, stop: int) -> np.ndarray:
        positions = np.minimum(np.arange(start, start + self.layout.capacity), stop - 1)
        return positions if self.chosen is None else self.chosen[positions]

    def _shareable(self) -> np.ndarray | None:
        cells = self.cells.array if isinstance(self.cells, Mapped) else self.cells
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
        window = self._flat[first : first + length]
        if isinstance(self.cells, Mapped):
            self.cells.prepare(window)
        return window, start * size - first

    def _stage(self, start: int, stop: int, slot: int) -> np.ndarray:
        item, capacity, by_column, _ = self.layout
        if slot not in self._buffers:
            self._buffers[slot] = self.blank()[0]
        buffer, size = self._buffers[slot], math.prod(item)
        items = buffer.T if by_column else buffer[: capacity * size].reshape(capacity, *item)
        items[: stop - start] = self.take(slice(start, stop))
        return buffer


class _Deriving(Blocks):
    """Hands over the blocks of a `Derived` table's base, whose function runs in compiled code."""

    def __init__(self, cells: Derived, runtime: Runtime, axis: int = 0, **options: Any) -> None:
        super().__init__(cells, runtime, axis, **options)
        if cells.shape[-1] >= cells.base.shape[-1]:
            options |= dict.fromkeys(("at_least", "at_most"), self.layout.capacity)
        if cells.base.dtype in (np.int32, np.int64):
            # Counts are read in place, since the function widens them anyway.
            options["dtype"] = cells.base.dtype
        self._base = Blocks(cells.base, runtime, axis, **options)
        along: Any = cells.along(axis)
        self._function, self._arguments = along
        self.edges, self.shards = self._base.edges, self._base.shards
        self.item_bytes = max(self.item_bytes, self._base.item_bytes)
        self._follow_base()

    @property
    def is_in_place(self) -> bool:
        return self._base.is_in_place

    @property
    def is_on_device(self) -> bool:
        return self._base.is_on_device

    _is_on_one_device = False

    @property
    def waits(self) -> bool:
        return self._base.waits

    def shrink(self) -> None:
        self._base.shrink()
        self._follow_base()

    def fetch(self, start: int, stop: int, slot: int, tile: int = 1) -> tuple[Any, int]:
        buffer, offset = self._base.fetch(start, stop, slot, tile)
        return (buffer, self._arguments), offset

    def blank(self) -> tuple[Any, int]:
        return (self._base.blank()[0], self._arguments), 0

    def _follow_base(self) -> None:
        own = self._base.layout
        self.layout = Layout(self.layout.item, own.capacity, own.by_column, (own, self._function))


@functools.partial(jax.jit, static_argnums=(2, 3, 4))
def _gather(cells: Array, positions: Array, axis: int, dtype: np.dtype, padding: int) -> Array:
    items = jnp.moveaxis(jnp.take(cells, positions, axis=axis, mode="clip"), axis, 0)
    return jnp.pad(items.astype(dtype).reshape(-1), (0, padding))


@functools.partial(jax.jit, static_argnums=(2, 3, 4, 5))
def _stretch(cells: Array, start: int, count: int, *how: Any) -> Array:
    return _gather(cells, start + jnp.arange(count), *how)


def _where_it_is(cells: Any, runtime: Runtime) -> Any:
    """The JAX array of cells that are on a device, unless the work is to be done elsewhere."""
    if not isinstance(cells, OnDevice):
        return None
    if runtime.on_cpu and not isinstance(cells.array, jax.Array):
        return device_array(cells) if cells.array.__dlpack_device__()[0] == 1 else None
    return device_array(cells)
