"""Tables of counts drawn anew, cell by cell."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from jax import Array

from jbiplot_kernels.draws import MOST_TABLED, poisson_counts

from ..blocks import Blocks, power_of_two
from ..executor import sweep
from ..runtime import Runtime
from .counts import bucket, key_of


def redrawn(
    counts: np.ndarray, first: int, seed: int, numbers: np.ndarray, runtime: Runtime
) -> np.ndarray:
    """(len(numbers), len(counts)): Poisson draws about `counts`, the cells from number `first` on."""
    piece = min(bucket(len(counts)), 2**16)
    if len(counts) > piece:
        starts = range(0, len(counts), piece)
        return np.hstack(
            [redrawn(counts[i : i + piece], first + i, seed, numbers, runtime) for i in starts]
        )
    table = _table(min(MOST_TABLED, max(64, 2 * power_of_two(counts.max(initial=1)))))
    shared = key_of(seed), np.int64(first), np.pad(counts, (0, piece - len(counts))), table
    with runtime.active():
        if len(numbers) == 1:
            return np.asarray(runtime.call(_draw, numbers, shared))[:, : len(counts)]
        # Each number is as wide as its table, so that blocks and lanes suit the work.
        most = power_of_two(2**18 / piece)
        blocks = Blocks(numbers[:, None], runtime.alone, at_most=most)
        blocks.item_bytes = 8 * piece
        found = sweep(_step, [blocks], power_of_two(2**12 / piece), None, shared=shared)[1]
    return found[:, : len(counts)]


@functools.cache
def _table(count: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.special import pdtr

    means = np.arange(count)
    least = np.maximum(means - 8 * np.sqrt(means), 0).astype(np.int32)
    values = least[:, None] + np.arange(2 * power_of_two(16 * np.sqrt(count)))
    return least, pdtr(values, means[:, None])


def _draw(numbers: Array, shared: tuple) -> Array:
    return poisson_counts(shared[0], numbers, *shared[1:])


def _step(tiles: list[Array], live: Array, _: Any, shared: tuple) -> tuple:
    return None, _draw(tiles[0][:, 0].astype(np.int64), shared)
