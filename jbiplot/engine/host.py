"""Portable kernels run by NumPy: small jobs, and passes that are all BLAS."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jbiplot_kernels.portable import on_host

from .blocks import Blocks
from .lanes import Lane, in_lanes
from .runtime import Runtime

MOST_CELLS = _USUAL_CELLS = 2**16
_BLAS_LENGTH = 384
_LIVE = np.broadcast_to(True, 2**31)


def is_small(cells: float) -> bool:
    return cells <= MOST_CELLS


def takes(sources: Sequence[Blocks], effort: float) -> bool:
    """Whether a pass that does `effort` times the usual for each cell should run on the host."""
    first = sources[0]
    cells = effort * first.work * first.count * first.item_cells
    return is_small(cells) and first.runtime.cluster.size == 1 and not first.is_on_device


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
    tiles = [_tile(x.take(slice(None)), x.dtype) for x in sources]
    live = _LIVE[: len(tiles[0])]
    if carry is not None:
        return on_host(step, tiles, live, along, shared, carry=carry, **static)[0][None], None
    sums, outputs = on_host(step, tiles, live, along, shared, **static)
    if outputs is not None:
        outputs = jax.tree.map(np.ascontiguousarray, outputs)
    return sums, outputs if then is None else then(slice(0, len(live)), outputs)


def suits_blas(blocks: Blocks, length: int) -> bool:
    """Whether products of this `length` outweigh the passes that NumPy cannot fuse."""
    runtime, is_array = blocks.runtime, isinstance(blocks.cells, np.ndarray)
    return length >= _BLAS_LENGTH and runtime.on_cpu and runtime.cluster.size == 1 and is_array


def blas_lanes(blocks: Blocks) -> int:
    """Each may hold a few d x d matrices. Unless those are small beside the table, there is one."""
    workers = blocks.runtime.workers
    return workers if blocks.count >= 16 * blocks.item_cells * workers else 1


def sums(step: Callable, blocks: Blocks, label: str, along: Any, shared: Any, static: dict) -> Any:
    """The sums of the executor's `sweep`, for a step that `suits_blas`."""
    runtime, d, lanes = blocks.runtime, blocks.item_cells, blas_lanes(blocks)
    most = max(2**19 // d, min(d, 2**24 // d), 64)
    count = lanes * -(-blocks.count // (most * lanes))
    ends = np.linspace(0, blocks.count, count + 1).astype(int).tolist()

    def run(lane: Lane) -> Any:
        total = None
        for i in range(lane.number, count, lanes):
            lane.check()
            own = slice(ends[i], ends[i + 1])
            tile, given = blocks.take(own), jax.tree.map(operator.itemgetter(own), along)
            found = on_host(step, [tile], _LIVE[: len(tile)], given, shared, **static)[0]
            total = found if total is None else jax.tree.map(operator.iadd, total, found)
            runtime.progress.advance()
        return total

    runtime.progress.begin(label, count)
    each = in_lanes(run, lanes, runtime)
    return jax.tree.map(lambda *parts: sum(parts[1:], parts[0]), *each)


def _tile(items: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """With its long side contiguous, where NumPy's loops are quick."""
    is_tall = items.ndim == 2 and items.shape[0] > items.shape[1]
    return np.array(items, dtype, order="F" if is_tall else "C")
