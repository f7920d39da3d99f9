"""The one loop under every computation: a kernel over the blocks of an array, on every device.

A block is what Python hands to compiled code in one call; a tile is the cache-sized part of it that
the kernel sees. The number of tiles is a run-time value, so no input length causes a compilation.
"""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from . import host
from .blocks import Blocks
from .lanes import Lane, in_lanes
from .lapack import one_blas_thread
from .layout import Layout, aligned_empty, power_of_two
from .plan import Feed, plan
from .progress import Progress
from .runtime import jit
from .transfers import copy_into, download, on_the_host

Step = Callable[..., tuple[Any, Any]]
"""(tiles, live, along, shared, **static) -> (sums, outputs).

`tiles` holds one tile of each source. `live` marks their real items; the others hold anything, NaN
included. `along` is the tile's slice of each per-item input. `sums` are added up over all tiles,
and every array in `outputs` has one entry per item.
"""

_DEVICE_TILE_BYTES = 2**28
_FREE = contextlib.nullcontext()


def sweep(
    step: Step,
    sources: Sequence[Blocks],
    tile: int,
    label: str | None,
    *,
    along: Any = None,
    shared: Any = None,
    carry: Any = None,
    lapack: bool = False,
    sums_bytes: int = 0,
    most: int = 2**30,
    then: Callable | None = None,
    effort: float = math.inf,
    streamed: float = 0,
    **static: Any,
) -> tuple[Any, Any]:
    """Run `step` over all items of equally shaped `sources`; return its sums and outputs in NumPy.

    Each process takes its own stretch of the items, and each of its cores or devices adds up its
    own blocks in a fixed order, so results repeat. All processes get the whole result.

    Args:
        tile: The number of items that suits a CPU's cache.
        label: Of the progress bar, which is left alone without one.
        along: Arrays with an entry for each item, or objects that are sliced like them.
        carry: For a step that folds instead of summing: it takes `carry=` and returns the next.
            The result has one for each process, along a new first axis.
        lapack: Whether the step calls LAPACK, whose own threads would get in the lanes' way.
        most: Items in a block, which keeps slow steps interruptible.
        then: Turns (a slice of the items, their outputs) into what is kept of those.
        effort: For a portable step, NumPy's work on each cell, in plain passes. If that is little
            in all, the step runs on the host.
        streamed: For a portable step, the cells of one array up to which NumPy, tile by tile, is
            quicker on a CPU than compiled code. It has no limit if BLAS does most of the work.
    """
    first, runtime = sources[0], sources[0].runtime
    cluster, progress = runtime.cluster, runtime.progress if label else Progress(False)
    if host.takes(sources, effort):
        progress.begin(label or "", 1)
        threads = one_blas_thread() if first.count * first.item_cells > 2**12 else _FREE
        # Where NumPy's LAPACK raises, JAX's gives the NaN that callers look for.
        with threads, contextlib.suppress(np.linalg.LinAlgError):
            found = host.sweep(step, sources, along, shared, carry, then, static)
            progress.advance()
            return found
    if carry is None and all(host.streams(x, streamed) for x in sources):
        tiles, kept = host.plan(first, tile, sums_bytes), _Results(first.count, then)

        def keep(start: int, stop: int, outputs: Any) -> None:
            if outputs is not None:
                kept.store(start, stop, outputs)
            progress.advance()

        progress.begin(label or "", sum(map(len, tiles)))
        with one_blas_thread() if len(tiles) > 1 or sums_bytes < 2**19 else _FREE:
            bound = functools.partial(step, **static)
            return host.stream(bound, sources, tiles, along, shared, keep), kept.arrays

    def attempt() -> tuple[Any, Any]:
        capacity = min(source.layout.capacity for source in sources)
        size = min(fitting_tile(tile, first), capacity)
        span = max(1, min(capacity, most) // size) * size
        order = plan(first, span, size, runtime.workers if carry is None else 1, sums_bytes)
        layouts = tuple(source.layout for source in sources)
        compiled = _compile(step, tuple(static.items()), layouts, size, runtime.on_cpu)
        results = _Results(first.count, then)

        def visit(total: Any, start: int, stop: int, fetched: list, common: Any) -> Any:
            buffers, offsets = zip(*fetched, strict=True)
            extent = np.array([stop - start, *offsets], np.int32)
            own = jax.tree.map(functools.partial(_padded, start, stop, capacity), along)
            call = compiled(None if carry is None else total, buffers, extent, own, common)
            results.store(start, stop, download(call[1], stop - start))
            sums = on_the_host(call[0])
            return sums if total is None or carry is not None else jax.tree.map(np.add, total, sums)

        def run(lane: Lane) -> list:
            own = [(i, x) for i, x in enumerate(order) if x.lane == lane.number]
            # Sending costs more than a CPU takes to copy a small array into each call.
            is_sent = len(own) > 1 and not (runtime.on_cpu and _size(shared) < 2**16)
            total, common = carry, jax.device_put(shared) if is_sent else shared
            for i, (start, stop, _) in own:
                lane.check()
                total = visit(total, start, stop, feed.get(i, lane), common)
                feed.release(i)
                progress.advance()
            return [total] if own else []

        if not order:
            # A process without items still needs the results' shapes.
            return visit(carry, 0, 0, [x.blank() for x in sources], shared), results.arrays
        progress.begin(label or "", len(order))
        lanes = max(x.lane for x in order) + 1
        threads = one_blas_thread() if lapack and lanes > 1 else _FREE
        with contextlib.closing(Feed(sources, order, size)) as feed, threads:
            each = in_lanes(run, lanes, runtime)
        totals = [total for own in each for total in own]
        return jax.tree.map(lambda *parts: sum(parts[1:], parts[0]), *totals), results.arrays

    if cluster.size > 1:
        cluster.meet((label, first.count, jax.tree.map(np.shape, shared)))
        shared = cluster.agreed(shared)
    with cluster.apart(label):
        sums, outputs = runtime.retrying(attempt, *(x.shrink for x in sources))
    sums = cluster.total(sums) if carry is None else jax.tree.map(cluster.gathered, sums)
    return sums, cluster.merged(outputs)


class Numbered:
    """The items' own numbers, as an `along` that takes no memory."""

    dtype = np.dtype(np.int64)

    def __init__(self, count: int) -> None:
        self.shape = (count,)

    def __getitem__(self, items: slice) -> np.ndarray:
        return np.arange(items.start, items.stop)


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


def fitting_tile(tile: int, blocks: Blocks) -> int:
    """The items in a tile on this device, from the number that suits a CPU's cache."""
    if not blocks.runtime.on_cpu:
        tile = max(tile, power_of_two(_DEVICE_TILE_BYTES / blocks.item_bytes))
    return min(tile, blocks.layout.capacity)


class _Results:
    """Per-item outputs, allocated when the first block shows their shapes."""

    def __init__(self, count: int, then: Callable | None) -> None:
        self.count, self.then, self.lock = count, then, threading.Lock()
        self.arrays: Any = None

    def store(self, start: int, stop: int, outputs: Any) -> None:
        outputs = outputs if self.then is None else self.then(slice(start, stop), outputs)
        parts, structure = jax.tree.flatten(outputs)
        with self.lock:
            if self.arrays is None:
                self.flat = [np.zeros((self.count, *x.shape[1:]), x.dtype) for x in parts]
                self.arrays = jax.tree.unflatten(structure, self.flat)
        copy_into([whole[start:stop] for whole in self.flat], parts)


def _size(arrays: Any) -> int:
    return sum(getattr(x, "nbytes", 0) for x in jax.tree.leaves(arrays))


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
