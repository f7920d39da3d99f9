"""Scatter matrices that weigh rows by their distances, and projection pursuit."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jbiplot_kernels.numerics import highest_precision
from jbiplot_kernels.portable import xnp
from jbiplot_kernels.pursuit import INDICES, MOST_STEPS, Ascent, ascend, sign_of

from .blocks import Blocks
from .executor import sweep
from .layout import power_of_two
from .runtime import Runtime
from .steps import Side, Tile
from .view import View

__all__ = ["INDICES", "climb", "sign_of", "weighted_moments"]


def weighted_moments(
    cells: Any, center: np.ndarray, whitening: np.ndarray, freedom: float | None, runtime: Runtime
) -> tuple[float, np.ndarray, np.ndarray]:
    """Of the whitened rows y: the sums of w, w y and w y y'.

    w is their squared length r, or with `freedom` 1 / (freedom + r).
    """
    view = View(
        Blocks(cells, runtime), Side(extra=np.ones(cells.shape[0])), Side(center, None, whitening.T)
    )
    with runtime.running():
        mass, sums, products = view.run(_by_squares, "scatter", 256, freedom=freedom)[0]
    return float(mass), sums.astype(float), products.astype(float)


@highest_precision
def _by_squares(tile: Tile, freedom: float | None) -> tuple[tuple, None]:
    y = tile.short.extra @ tile.z.T
    w = xnp.square(y).sum(axis=0)
    if freedom is not None:
        w = xnp.where(freedom + w > 0, tile.long.extra / (freedom + w), 0)
    return (w.sum(), (y * w).sum(axis=1), xnp.dot(y * w, y.T)), None


def climb(
    z: np.ndarray, starts: np.ndarray, index: str, runtime: Runtime, limit: int = MOST_STEPS
) -> Ascent:
    """From `starts` (s, d, p) on sphered data z (n, p)."""
    tile = int(np.clip(power_of_two(2**15 / len(z) / starts.shape[1]), 4, 16))
    most = (
        2 * tile
        if runtime.on_cpu
        else max(4, min(power_of_two(2**26 / len(z)), power_of_two(2 * len(starts))))
    )
    blocks, shared = (
        Blocks(starts, runtime, at_most=most),
        (np.asarray(z.T, runtime.dtype, order="C"), np.int32(limit)),
    )
    blocks.work = 10 * len(z)
    with runtime.running():
        return sweep(_ascend, [blocks], tile, "starts", shared=shared, index=index)[1]


def _ascend(tiles: list[Array], live: Array, _: None, shared: tuple, index: str) -> tuple:
    starts = jnp.where(live[:, None, None], tiles[0], tiles[0][0]).astype(shared[0].dtype)
    return None, ascend(shared[0], starts, shared[1], index)
