"""Resampled tests of a linear model, and the robust distances of its residuals."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jbiplot_kernels import manova

from .blocks import Blocks
from .executor import Numbered, sweep
from .layout import power_of_two
from .resample.counts import bucket
from .runtime import Runtime
from .view import lines_per_tile

T_FREEDOM = 5


def null_statistics(
    basis: np.ndarray, residuals: np.ndarray, count: int, seed: int, runtime: Runtime, **static: Any
) -> np.ndarray:
    """The kernel of that name for `count` replicates; `basis` is (n, q) and `residuals` (n, p)."""
    (n, p), q = residuals.shape, basis.shape[1]
    each = bucket(n) * (p if static["scheme"] == "bootstrap" else 1) + p * (p + q)
    tile = min(512, power_of_two((2**18 if runtime.on_cpu else 2**26) / each))
    # A few long shuffles side by side are slower than one at a time.
    tile = 1 if tile < 4 else max(tile, 16)
    padded = (
        np.pad(x.T.astype(runtime.dtype), ((0, 0), (0, bucket(n) - n))) for x in (basis, residuals)
    )
    key = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]
    blocks = Blocks(np.zeros((count, 1)), runtime, at_most=tile * (1 + runtime.on_cpu))
    options = {"along": Numbered(count), "shared": (key, *padded, np.int32(n)), **static}
    return sweep(_null_step, [blocks], tile, "resampling", **options)[1].astype(np.float64)


def _null_step(tiles: Any, live: Array, numbers: Array, shared: tuple, **static: Any) -> tuple:
    return None, manova.null_statistics(shared[0], numbers, *shared[1:], **static)


def t_distances(
    residuals: np.ndarray, whitening: np.ndarray, counts: np.ndarray, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The whitening of the residuals' t scatter, to 1% from the one given, and their distances.

    Only the rows that `counts` marks have a part in the scatter; the others must be 0.
    """
    blocks, p = Blocks(residuals, runtime), residuals.shape[1]
    for _ in range(100):
        shared = whitening.astype(runtime.wide)
        scatter, squares = sweep(_t_step, [blocks], lines_per_tile(blocks, 16), None, shared=shared)
        # Dividing by the weights' sum has the same fixed point as by n, and gets there sooner.
        scatter = scatter / ((T_FREEDOM + p) * (counts / (T_FREEDOM + squares)).sum())
        values, axes = np.linalg.eigh(scatter)
        whitening = whitening @ (axes / np.sqrt(np.maximum(values, 1e-16)))
        if abs(values - 1).max() < 0.01:
            break
    return whitening, squares.astype(np.float64)


def _t_step(tiles: list[Array], live: Array, _: None, whitening: Array) -> tuple:
    residuals = jnp.where(live[:, None], tiles[0].astype(whitening.dtype), 0)
    return manova.t_step(residuals, whitening, T_FREEDOM)
