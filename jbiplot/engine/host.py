"""Portable kernels run by NumPy: small jobs whole, and middling or BLAS-bound ones by tiles."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import jax
import numpy as np

from jbiplot_kernels.portable import on_host

from ..tables.derived import Derived
from ..tables.sources import is_in_memory
from .blocks import Blocks
from .lanes import Lane, in_lanes
from .runtime import Runtime

MOST_CELLS = _USUAL_CELLS = 2**16
MIDDLING_CELLS = 2**23
"""Up to here, a plain pass gains less from fusing than it loses to the calls of compiled code."""
_TILE_BYTES = 2**21
_PATIENCE = ContextVar("patience", default=1)
_LIVE = np.broadcast_to(True, 2**31)


def is_small(cells: float) -> bool:
    return cells <= MOST_CELLS


def takes(sources: Sequence[Blocks], effort: float) -> bool:
    """Whether a pass that does `effort` times the usual for each cell should run on the host."""
    first = sources[0]
    cells = effort * first.count * first.item_cells
    return (
        is_small(cells / _PATIENCE.get())
        and first.runtime.cluster.size == 1
        and not first.is_on_device
    )


@contextlib.contextmanager
def one_off(cells: int) -> Iterator[None]:
    """For stacks of so many `cells` in all that are made up for one call, and so not likely to
    come again. Where that takes milliseconds, NumPy fits them too."""
    token = _PATIENCE.set(256 if cells <= 2**20 else 1)
    try:
        yield
    finally:
        _PATIENCE.reset(token)


def looping(blocks: Blocks, most: int) -> float:
    """The effort of a step that Python loops over the items, and that suits `most` of them."""
    return _USUAL_CELLS / most / blocks.item_cells


def call(runtime: Runtime, kernel: Callable, *args: Any, cells: int = 1, **static: Any) -> Any:
    """`Runtime.call` for a portable kernel that works on about so many `cells`."""
    return (on_host if is_small(cells) else runtime.call)(kernel, *args, **static)


def sweep(
    step: Callable,
    sources: Sequence[Blocks],
    along: Any,
    shared: Any,
    carry: Any,
    then: Callable | None,
    static: dict[str, Any],
) -> tuple[Any, Any]:
    """The executor's `sweep`, with all items as one tile."""
    _keep_freed_memory()
    tiles = [_tile(x.take(slice(None)), x.dtype) for x in sources]
    live = _LIVE[: len(tiles[0])]
    if carry is not None:
        return on_host(step, tiles, live, along, shared, carry=carry, **static)[0][None], None
    sums, outputs = on_host(step, tiles, live, along, shared, **static)
    if outputs is not None:
        outputs = jax.tree.map(np.ascontiguousarray, outputs)
    return sums, outputs if then is None else then(slice(0, len(live)), outputs)


def streams(blocks: Blocks, most: float) -> bool:
    """Whether NumPy should take this pass tile by tile, as it can for up to the `most` cells."""
    runtime, cells = blocks.runtime, blocks.count * _width(blocks)
    most = min(most, MIDDLING_CELLS) if isinstance(blocks.cells, Derived) else most
    alone = runtime.on_cpu and len(runtime.devices) == runtime.cluster.size == 1
    return alone and is_small(1) and cells <= most and is_in_memory(blocks.cells)


def _width(blocks: Blocks) -> int:
    """The cells of an item, or of the wider one that it is derived from."""
    cells = blocks.cells
    is_derived = isinstance(cells, Derived) and not blocks.axis
    return max(blocks.item_cells, math.prod(cells.base.shape[1:]) if is_derived else 0)


def plan(blocks: Blocks, least: int, sums_bytes: int) -> list[list[slice]]:
    """Each lane's tiles, of about `least` items or more.

    A lane holds its own sums. Unless those are small beside the table, BLAS's threads share one.
    """
    count, line, lanes = blocks.count, 8 * _width(blocks), blocks.runtime.workers
    most = max(_TILE_BYTES // line, min(2 * sums_bytes, 2**27) // line, least)
    lanes = min(lanes, -(-count // most)) if count * line >= 32 * sums_bytes * lanes else 1
    tiles = min(lanes * -(-count // (most * lanes)), count)
    every = [slice(count * i // tiles, count * (i + 1) // tiles) for i in range(tiles)]
    return [every[lane::lanes] for lane in range(lanes)]


def stream(
    step: Callable,
    sources: Sequence[Blocks],
    order: list[list[slice]],
    along: Any,
    shared: Any,
    keep: Callable[[int, int, Any], None],
) -> Any:
    """The sums of the executor's `sweep`. Each tile's outputs are passed to `keep`."""
    _keep_freed_memory()
    arrays, inputs = jax.tree.flatten(along)

    def run(lane: Lane) -> Any:
        total: list = []
        for own in order[lane.number]:
            lane.check()
            tiles = [np.asarray(x.take(own), x.dtype) for x in sources]
            given = jax.tree.unflatten(inputs, [x[own] for x in arrays])
            sums, outputs = on_host(step, tiles, _LIVE[: len(tiles[0])], given, shared)
            parts, structure = jax.tree.flatten(sums)
            total = list(map(operator.iadd, total, parts, strict=True)) if total else parts
            keep(own.start, own.stop, outputs)
        return jax.tree.unflatten(structure, total)

    each = in_lanes(run, len(order), sources[0].runtime)
    return jax.tree.map(lambda *parts: sum(parts[1:], parts[0]), *each)


@functools.cache
def _keep_freed_memory() -> None:
    """glibc gives freed memory back until it has seen a larger block freed, as mallopt(3) says.
    Each tile's arrays would then be paged in anew, which can double the time of a pass."""
    np.empty(15 * _TILE_BYTES, np.uint8)


def _tile(items: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """With its long side contiguous, where NumPy's loops are quick."""
    is_tall = items.ndim == 2 and items.shape[0] > items.shape[1]
    return np.array(items, dtype, order="F" if is_tall else "C")
