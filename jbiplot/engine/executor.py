"""The one loop under every computation: a kernel over the blocks of an array, on every core.

A block is what Python hands to compiled code in one call; a tile is the cache-sized part of it that
the kernel sees. The number of tiles is a run-time value, so no input length causes a compilation.
"""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .blocks import Blocks, Layout
from .lapack import LOCK
from .runtime import jit

Step = Callable[..., tuple[Any, Any]]
"""(carry, tile, live, along, shared, **static) -> (carry, outputs).

`live` marks the tile's real items; the others hold anything, NaN included. `along` is the tile's
slice of each per-item input, and every array in `outputs` has one entry per item.
"""

_POOL = ThreadPoolExecutor(1024, "jbiplot")
_THREAD_BYTES = 2**18
_DEVICE_TILES = 4


def sweep(
    step: Step,
    blocks: Blocks,
    tile: int,
    label: str,
    *,
    carry: Any = None,
    along: Any = None,
    shared: Any = None,
    lapack: bool = False,
    **static: Any,
) -> tuple[Any, Any]:
    """Run `step` over all items; return its final carry and its outputs, as NumPy arrays.

    Each core folds its own blocks, in a fixed order, into a copy of `carry`, and the copies are
    added. A `lapack` step runs in one lane, so its carry need not be a sum; LAPACK has its own
    threads. `tile` is the number of items that suits a CPU's cache.
    """
    runtime, capacity = blocks.runtime, blocks.layout.capacity
    tile = min(tile if runtime.on_cpu else max(tile, capacity // _DEVICE_TILES), capacity)
    lanes = 1 if lapack else _lanes(blocks, tile, carry)
    span = _span(blocks, tile, lanes)
    starts = range(0, blocks.count, span)
    compiled = _compile(step, tuple(static.items()), blocks.layout, tile, runtime.on_cpu)
    if len(starts) > 1:
        shared = jax.device_put(shared)
    results = _Results(blocks.count)
    cancelled = threading.Event()

    def run(lane: int) -> Any:
        state = carry
        for start in starts[lane::lanes]:
            if cancelled.is_set():
                break
            stop = min(start + span, blocks.count)
            buffer, offset = blocks.fetch(start, stop, lane)
            own = jax.tree.map(functools.partial(_padded, start, stop, capacity), along)
            extent = np.array([offset, stop - start], np.int32)
            state, outputs = jax.block_until_ready(compiled(state, buffer, extent, own, shared))
            results.store(start, stop, outputs)
            runtime.progress.advance()
        return jax.tree.map(np.asarray, state)

    def run_in_thread(lane: int) -> Any:
        try:
            with runtime.active():
                return run(lane)
        except BaseException:
            cancelled.set()
            raise

    runtime.progress.begin(label, len(starts))
    others = [_POOL.submit(run_in_thread, lane) for lane in range(1, min(lanes, len(starts)))]
    try:
        # The calling thread works too, so Ctrl-C arrives within one block.
        with LOCK if lapack else contextlib.nullcontext():
            total = run(0)
        for other in others:
            total = jax.tree.map(np.add, total, other.result())
    except BaseException:
        cancelled.set()
        wait(others)
        raise
    return total, results.arrays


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


def _lanes(blocks: Blocks, tile: int, carry: Any) -> int:
    """One for each core, unless there is too little work or their carries would fill memory."""
    size = blocks.count * blocks.item_bytes
    carried = sum(x.nbytes for x in jax.tree.leaves(carry))
    affordable = max(2, size // (24 * carried + 1))
    return max(1, min(blocks.runtime.workers, size // _THREAD_BYTES, affordable))


def _span(blocks: Blocks, tile: int, lanes: int) -> int:
    """Items in a block: equal shares for the lanes, and a small part of the whole at any time."""
    most = blocks.layout.capacity // tile * tile
    if lanes == 1:
        return most
    size = blocks.count * blocks.item_bytes
    rounds = max(-(-blocks.count // (most * lanes)), min(16, size // (lanes * 2**21)))
    return -(-blocks.count // (rounds * lanes * tile)) * tile


def _padded(start: int, stop: int, capacity: int, values: np.ndarray) -> np.ndarray:
    block = np.empty((capacity, *values.shape[1:]), values.dtype)
    block[: stop - start] = values[start:stop]
    return block


@functools.lru_cache(maxsize=256)
def _compile(step: Step, static: tuple, layout: Layout, tile: int, on_cpu: bool) -> Callable:
    return jit(block_function(step, dict(static), layout, tile), on_cpu)


def block_function(step: Step, static: dict[str, Any], layout: Layout, tile: int) -> Callable:
    """`step` looped over the tiles of one block."""
    # The inner jit lets the look at the output shapes and the loop share one trace.
    kernel = jax.jit(functools.partial(step, **static))

    def block(carry: Any, buffer: Array, extent: Array, along: Any, shared: Any) -> tuple:
        offset, count = extent[0], extent[1]

        def visit(carry: Any, start: Array) -> tuple:
            own = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, start, tile), along)
            live = start + jnp.arange(tile, dtype=np.int32) < count
            return kernel(carry, layout.read(buffer, offset, start, tile), live, own, shared)

        def body(i: Array, state: tuple) -> tuple:
            carry, new = visit(state[0], i * tile)
            place = functools.partial(lax.dynamic_update_slice_in_dim, start_index=i * tile, axis=0)
            return carry, jax.tree.map(place, state[1], new)

        shapes = jax.eval_shape(visit, carry, offset)[1]
        outputs = jax.tree.map(
            lambda x: jnp.zeros((layout.capacity, *x.shape[1:]), x.dtype), shapes
        )
        return lax.fori_loop(
            np.int32(0), lax.div(count + (tile - 1), np.int32(tile)), body, (carry, outputs)
        )

    return block
