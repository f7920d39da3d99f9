"""Resampled tests of a linear model, and the robust distances of its residuals."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jax import Array

from jbiplot_kernels import manova
from jbiplot_kernels.portable import xnp

from .blocks import Blocks
from .executor import Numbered, sweep
from .layout import bucket
from .runtime import Runtime
from .view import lines_per_tile

T_FREEDOM = 5


def null_statistics(
    basis: np.ndarray, residuals: np.ndarray, count: int, seed: int, runtime: Runtime, **static: Any
) -> np.ndarray:
    """The kernel of that name for `count` replicates; `basis` is (n, q) and `residuals` (n, p)."""
    # Resamples with replacement share nothing, so that all cores can have a part of one grid.
    static["parts"] = 8 if static["scheme"] == "bootstrap" else 1
    n, grids = len(basis), (count // manova.SIDE**2 + 1) * static["parts"]
    room = bucket(n) if n <= manova.ROWS else -(-bucket(n) // manova.ROWS) * manova.ROWS
    padded = (np.pad(x.astype(runtime.dtype), ((0, room - n), (0, 0))) for x in (basis, residuals))
    rng = np.random.default_rng(seed)
    shared = rng.integers(2**64, dtype=np.uint64), *padded, np.int32(n)
    most = max(1, min(2**20 // room, -(-grids // runtime.workers)))
    width = basis.shape[1] + residuals.shape[1]
    together = int(np.clip(2**18 // (room + width * (width + manova.ROWS)), 1, 256))
    blocks = Blocks(np.zeros((grids, 1)), runtime, at_most=256 if runtime.on_cpu else together)
    blocks.work = room * manova.SIDE
    options = {"along": Numbered(grids), "shared": shared, "most": most, **static}
    found = sweep(_null_step, [blocks], 1, "resampling", **options)[1].ravel()[1:]
    # Replicates that are spare go at random, so that the data keep a place like any other's.
    spare = rng.choice(len(found), len(found) - count, replace=False)
    return np.delete(found, spare).astype(np.float64)


def _null_step(tiles: Any, live: Array, grids: Array, shared: tuple, **static: Any) -> tuple:
    def one(grid: Array) -> Array:
        return manova.null_statistics(shared[0], grid, *shared[1:], **static)

    return None, one(grids[0])[None] if len(grids) == 1 else jax.vmap(one)(grids)


def t_distances(
    residuals: np.ndarray, whitening: np.ndarray, counts: np.ndarray, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The whitening of the residuals' t scatter, to 1% from the one given, and their distances.

    Only the rows that `counts` marks have a part in the scatter; the others must be 0.
    """
    blocks, p = Blocks(residuals, runtime), residuals.shape[1]
    for _ in range(100):
        shared = whitening.astype(runtime.wide)
        scatter, squares = sweep(
            _t_step, [blocks], lines_per_tile(blocks, 16), None, shared=shared, effort=1
        )
        # Dividing by the weights' sum has the same fixed point as by n, and gets there sooner.
        scatter = scatter / ((T_FREEDOM + p) * (counts / (T_FREEDOM + squares)).sum())
        values, axes = np.linalg.eigh(scatter)
        whitening = whitening @ (axes / np.sqrt(np.maximum(values, 1e-16)))
        if abs(values - 1).max() < 0.01:
            break
    return whitening, squares.astype(np.float64)


def _t_step(tiles: list[Array], live: Array, _: None, whitening: Array) -> tuple:
    residuals = xnp.where(live[:, None], tiles[0].astype(whitening.dtype), 0)
    return manova.t_step(residuals, whitening, T_FREEDOM)
