"""The one loop under every computation: a kernel over the blocks of an array, on every core.

A block is what Python hands to compiled code in one call; a tile is the cache-sized part of it that
the kernel sees. The number of tiles is a run-time value, so no input length causes a compilation.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .blocks import Blocks, Layout, aligned_empty
from .lanes import Lane, in_lanes
from .lapack import LOCK
from .runtime import Runtime, jit

Step = Callable[..., tuple[Any, Any]]
"""(tiles, live, along, shared, **static) -> (sums, outputs).

`tiles` holds one tile of each source. `live` marks their real items; the others hold anything, NaN
included. `along` is the tile's slice of each per-item input. `sums` are added up over all tiles,
and every array in `outputs` has one entry per item.
"""

_THREAD_BYTES = 2**18
_DEVICE_TILES = 4


def sweep(
    step: Step,
    sources: Sequence[Blocks],
    tile: int,
    label: str,
    *,
    along: Any = None,
    shared: Any = None,
    carry: Any = None,
    lapack: bool = False,
    sums_bytes: int = 0,
    most: int = 2**30,
    **static: Any,
) -> tuple[Any, Any]:
    """Run `step` over all items of equally shaped `sources`; return its sums and outputs in NumPy.

    Each core adds up its own blocks in a fixed order, so results repeat. `tile` is the number of
    items that suits a CPU's cache. A `lapack` step runs in one lane, since LAPACK has threads of
    its own. Such a step may fold instead of summing: it then takes `carry=` and returns the next.
    A block has at `most` so many items, which keeps slow steps interruptible.
    """
    first, runtime = sources[0], sources[0].runtime
    capacity = min(source.layout.capacity for source in sources)
    tile = fitting_tile(tile, capacity, runtime)
    lanes = 1 if lapack else _lanes(first, sums_bytes)
    span = _span(first, max(1, min(capacity, most) // tile) * tile, tile, lanes)
    starts = range(0, first.count, span)
    layouts = tuple(source.layout for source in sources)
    compiled = _compile(step, tuple(static.items()), layouts, tile, runtime.on_cpu)
    if len(starts) > 1:
        shared = jax.device_put(shared)
    results = _Results(first.count)

    def run(lane: Lane) -> Any:
        total = carry
        for start in starts[lane.number :: lanes]:
            lane.check()
            stop = min(start + span, first.count)
            buffers, offsets = zip(
                *(x.fetch(start, stop, lane.number, tile) for x in sources), strict=True
            )
            extent = np.array([stop - start, *offsets], np.int32)
            own = jax.tree.map(functools.partial(_padded, start, stop, capacity), along)
            call = compiled(None if carry is None else total, buffers, extent, own, shared)
            sums, outputs = jax.tree.map(np.asarray, jax.block_until_ready(call))
            total = (
                sums if total is None or carry is not None else jax.tree.map(np.add, total, sums)
            )
            results.store(start, stop, outputs)
            runtime.progress.advance()
        return total

    runtime.progress.begin(label, len(starts))
    with LOCK if lapack else contextlib.nullcontext():
        totals = in_lanes(run, min(lanes, len(starts)), runtime)
    return jax.tree.map(lambda *parts: sum(parts[1:], parts[0]), *totals), results.arrays


class Pass:
    """`sweep` for work that has a lane to itself: the sums of `step`, left on the device."""

    def __init__(self, step: Step, blocks: Blocks, tile: int, along: Any, **static: Any) -> None:
        runtime, capacity = blocks.runtime, blocks.layout.capacity
        self._blocks, self._tile, span = blocks, tile, capacity // tile * tile
        self._compiled = _compile(
            step, tuple(static.items()), (blocks.layout,), tile, runtime.on_cpu
        )
        self._parts = []
        for start in range(0, blocks.count, span):
            stop = min(start + span, blocks.count)
            own = jax.tree.map(functools.partial(_padded, start, stop, capacity), along)
            self._parts.append((start, stop, jax.device_put(own)))

    def __call__(self, lane: Lane, shared: Any) -> Any:
        total = None
        for start, stop, own in self._parts:
            lane.check()
            buffer, offset = self._blocks.fetch(start, stop, lane.number, self._tile)
            extent = np.array([stop - start, offset], np.int32)
            sums = jax.block_until_ready(self._compiled(None, (buffer,), extent, own, shared))[0]
            total = sums if total is None else _added(total, sums)
        return total


@jax.jit
def _added(total: Any, sums: Any) -> Any:
    return jax.tree.map(jnp.add, total, sums)


def fitting_tile(tile: int, capacity: int, runtime: Runtime) -> int:
    """The items in a tile on this device, from the number that suits a CPU's cache."""
    return min(tile if runtime.on_cpu else max(tile, capacity // _DEVICE_TILES), capacity)


class _Results:
    """Per-item outputs, allocated when the first block shows their shapes."""

    def __init__(self, count: int) -> None:
        self.count, self.lock = count, threading.Lock()
        self.arrays: Any = None

    def store(self, start: int, stop: int, outputs: Any) -> None:
        parts, structure = jax.tree.flatten(outputs)
        with self.lock:
            if self.arrays is None:
                self.flat = [np.empty((self.count, *x.shape[1:]), x.dtype) for x in parts]
                self.arrays = jax.tree.unflatten(structure, self.flat)
        for whole, part in zip(self.flat, parts, strict=True):
            whole[start:stop] = np.asarray(part)[: stop - start]


def _lanes(blocks: Blocks, sums_bytes: int) -> int:
    """One for each core, unless there is too little work or their sums would fill memory."""
    size = blocks.count * blocks.item_bytes
    affordable = max(2, size // (24 * sums_bytes + 1))
    return max(1, min(blocks.runtime.workers, size // _THREAD_BYTES, affordable))


def _span(blocks: Blocks, most: int, tile: int, lanes: int) -> int:
    """Items in a block: equal shares for the lanes, and few of them copied at any time."""
    if lanes == 1:
        return most
    copied = 0 if blocks.is_in_place else blocks.count * blocks.item_bytes
    rounds = max(-(-blocks.count // (most * lanes)), min(16, copied // (lanes * 2**21)))
    return -(-blocks.count // (rounds * lanes * tile)) * tile


def _padded(start: int, stop: int, capacity: int, values: np.ndarray) -> np.ndarray:
    block = aligned_empty((capacity, *values.shape[1:]), values.dtype)
    block[: stop - start] = values[start:stop]
    return block


@functools.lru_cache(maxsize=256)
def _compile(step: Step, static: tuple, layouts: tuple, tile: int, on_cpu: bool) -> Callable:
    return jit(block_function(step, dict(static), layouts, tile), on_cpu)


def block_function(step: Step, static: dict, layouts: Sequence[Layout], tile: int) -> Callable:
    """`step` looped over the tiles of one block."""
    # The inner jit lets the look at the output shapes and the loop share one trace.
    kernel = jax.jit(functools.partial(step, **static))
    capacity = min(layout.capacity for layout in layouts)

    def block(carry: Any, buffers: tuple, extent: Array, along: Any, shared: Any) -> tuple:
        count = extent[0]

        def visit(total: Any, start: Array) -> tuple:
            tiles = [x.read(buffers[i], extent[i + 1], start, tile) for i, x in enumerate(layouts)]
            own = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, start, tile), along)
            live = start + jnp.arange(tile, dtype=np.int32) < count
            return kernel(tiles, live, own, shared, **({} if carry is None else {"carry": total}))

        def body(i: Array, state: tuple) -> tuple:
            sums, new = visit(state[0], i * tile)
            place = functools.partial(lax.dynamic_update_slice_in_dim, start_index=i * tile, axis=0)
            total = jax.tree.map(jnp.add, state[0], sums) if carry is None else sums
            return total, jax.tree.map(place, state[1], new)

        sums, outputs = jax.eval_shape(visit, carry, count)
        total = jax.tree.map(jnp.zeros_like, sums) if carry is None else carry
        outputs = jax.tree.map(lambda x: jnp.zeros((capacity, *x.shape[1:]), x.dtype), outputs)
        tiles = lax.div(count + (tile - 1), np.int32(tile))
        return lax.fori_loop(np.int32(0), tiles, body, (total, outputs))

    return block
