"""Small jobs, whose portable kernels NumPy runs sooner than compiled code could be called."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jbiplot_kernels.portable import on_host

from .blocks import Blocks
from .runtime import Runtime

MOST_CELLS = _USUAL_CELLS = 2**16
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


def _tile(items: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """With its long side contiguous, where NumPy's loops are quick."""
    is_tall = items.ndim == 2 and items.shape[0] > items.shape[1]
    return np.array(items, dtype, order="F" if is_tall else "C")
