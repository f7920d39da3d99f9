"""Tables of counts drawn anew, cell by cell."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jbiplot_kernels import Status, pca
from jbiplot_kernels.centering import ChiSquare
from jbiplot_kernels.draws import MOST_TABLED, poisson_counts
from jbiplot_kernels.numerics import reciprocal

from ..blocks import Blocks
from ..executor import sweep
from ..layout import bucket, power_of_two
from ..runtime import Runtime
from ..stack import members_per_tile
from .batches import Fits
from .counts import key_of

MOST_CELLS = 2**17


def redrawn(
    counts: np.ndarray, first: int, seed: int, numbers: np.ndarray, runtime: Runtime
) -> np.ndarray:
    """(len(numbers), len(counts)): Poisson draws about `counts`, the cells from `first` on."""
    piece, pieces = min(bucket(len(counts)), 2**16), []
    size, table = power_of_two(min(2**18 / piece, 2 * len(numbers) - 1)), _table_for(counts)
    with runtime.active():
        for start in range(0, len(counts), piece):
            own = np.resize(counts[start : start + piece], piece)
            given = np.int64(first + start), own, table
            parts = (np.resize(numbers[i : i + size], size) for i in range(0, len(numbers), size))
            pieces.append(
                np.vstack([runtime.call(poisson_counts, key_of(seed), x, *given) for x in parts])
            )
    return np.hstack(pieces)[: len(numbers), : len(counts)]


class CountsResampler:
    """Draws a small table's counts anew, and fits each draw while it is still in cache."""

    basis, by_rows = None, False

    def __init__(self, counts: np.ndarray, rank: int, runtime: Runtime) -> None:
        self.runtime, self._counts, self._rank = runtime, counts, rank
        self.size = power_of_two(min(2**12, 2**22 / (rank * sum(counts.shape))))

    def run(self, batches: list[tuple[Any, np.ndarray]]) -> list[Fits]:
        return [self._fit(source.seed, numbers) for source, numbers in batches]

    def _fit(self, seed: int, numbers: np.ndarray) -> Fits:
        runtime, counts = self.runtime, self._counts
        like = Blocks(counts[None], runtime)
        most = like.layout.capacity if runtime.on_cpu else power_of_two(2**24 / counts.size)
        blocks = Blocks(numbers[:, None], runtime, at_most=min(most, 2**11))
        # A number stands for a whole table, which is what decides how the work is shared.
        blocks.item_bytes = 4 * like.item_bytes
        options: dict[str, Any] = {
            "shared": (key_of(seed), counts, _table_for(counts)),
            "rank": self._rank,
        }
        found = sweep(_fit, [blocks], members_per_tile(like), None, dtype=runtime.dtype, **options)
        runtime.progress.advance(len(numbers))
        return found[1]


def _fit(tiles: list[Array], live: Array, _: None, shared: tuple, rank: int, dtype: Any) -> tuple:
    (key, means, table), numbers = shared, tiles[0][:, 0].astype(np.int64)
    counts = poisson_counts(key, numbers, jnp.int64(0), means.ravel(), table).reshape(
        -1, *means.shape
    )
    totals = lax.optimization_barrier(counts).sum(axis=2)
    masses = totals / totals.sum(axis=1, keepdims=True)
    found = pca(
        counts * reciprocal(totals)[..., None], masses, rank=rank, scale=ChiSquare(), dtype=dtype
    )
    s = found.svd.singular_values
    return None, Fits._make(
        [
            s,
            s * s / found.column_squares.sum(axis=1, keepdims=True),
            jnp.ones(len(s)),
            (found.svd.loadings * reciprocal(found.scale)[..., None]).mT,
            jnp.where(masses[:, None] > 0, found.svd.scores.mT, jnp.nan),
            ((found.scale == 0) & means.any(axis=0)).any(axis=1),
            (found.svd.status == Status.CERTIFIED) & (s[:, -1] > 1e-7),
        ]
    )


def _table_for(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _table(min(MOST_TABLED, 4 ** max(3, -(-int(counts.max(initial=0)).bit_length() // 2))))


@functools.cache
def _table(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Alias tables, made for all means at once: the poorest slot is filled from the richest."""
    from scipy.special import pdtr

    means, width = np.arange(count), 2 * power_of_two(16 * np.sqrt(count) - 1)
    own = np.maximum(means - 8 * np.sqrt(means), 0).astype(int)[:, None] + np.arange(width)
    left = np.diff(pdtr(own, means[:, None]), prepend=0) * width
    thresholds, values = np.ones(own.shape), np.stack([own, own], axis=2).astype(np.float64)
    waiting = left.copy()
    for _ in range(width - 1):
        poor, rich = waiting.argmin(axis=1), left.argmax(axis=1)
        thresholds[means, poor] = share = np.minimum(left[means, poor], 1)
        values[means, poor, 1] = own[means, rich]
        left[means, rich] -= 1 - share
        waiting[means, rich] = left[means, rich]
        left[means, poor], waiting[means, poor] = -np.inf, np.inf
    return thresholds, values
