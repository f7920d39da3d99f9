"""The simple models of two-way tables, and the triadditive model of three-way ones."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np
from jax import Array

from jbiplot_kernels.portable import xnp
from jbiplot_kernels.triadditive import Triples, fit_triples
from jbiplot_kernels.twoway import MODELS, Fits, fit_complete, fit_incomplete

from . import host
from .blocks import Blocks
from .executor import sweep
from .layout import power_of_two
from .runtime import Runtime

__all__ = ["MODELS", "Fits", "best_triples", "fit_models"]

_MOST_SWEEPS = 5000


def fit_models(cells: np.ndarray, gaps: bool, runtime: Runtime) -> Fits:
    """Of a stack (b, n, p). With `gaps` there are more fits than the five."""

    def run(blocks: Blocks, exact: bool) -> Fits:
        # Tables in a tile wait for the slowest, which matters most where they iterate for long.
        tile = min(
            power_of_two((2**13 if gaps else 2**17) / blocks.item_bytes), 2 * blocks.count - 1
        )
        options: dict[str, Any] = {"gaps": gaps, "exact": exact, "wide": runtime.wide}
        options["most"] = max(
            tile, min(blocks.count // (4 * runtime.workers), 64 if gaps else 2**30)
        )
        # This kernel takes seconds to compile, so the host gets larger tables than usual.
        options["effort"] = math.inf if gaps else 1 / 8 + host.looping(blocks, 256)
        return sweep(_step, [blocks], power_of_two(tile), "fitting", lapack=exact, **options)[1]

    with runtime.running():
        fits: Any = run(Blocks(cells, runtime), False)
        failed = ~np.isfinite(fits.loss) if gaps else ~fits.converged[:, [1, 3, 4]]
        if (again := failed.any(axis=1)).any():
            exact = run(Blocks(cells, runtime, chosen=np.flatnonzero(again)), True)
            for whole, part in zip(fits, exact, strict=True):
                whole[again] = part
    return Fits._make(x if x.dtype == bool else x.astype(np.float64, copy=False) for x in fits)


def _step(tiles: list[Array], live: Array, *_: None, gaps: bool, exact: bool, wide: Any) -> tuple:
    y = xnp.where(live[:, None, None], tiles[0].astype(wide), 0)
    return None, (fit_incomplete if gaps else fit_complete)(y, exact)


def best_triples(z: np.ndarray, starts: np.ndarray, runtime: Runtime) -> Triples:
    """The best fit of z, which may hold NaN, from `starts` (count, rank, j + k)."""
    seen = None if (z == z).all() else (z == z).astype(runtime.wide)
    shared = np.nan_to_num(z).astype(runtime.wide), seen
    with runtime.running():
        blocks = Blocks(starts, runtime, at_most=len(starts))
        blocks.work = z.size
        found = sweep(
            _from_starts, [blocks], 1, "starts", shared=shared, most=1 if runtime.on_cpu else 2**30
        )[1]
    return jax.tree.map(lambda x: x[np.nanargmin(found.loss)], found)


def _from_starts(tiles: list[Array], live: Array, _: None, shared: tuple) -> tuple:
    def one(start: Array) -> Triples:
        z, w = shared
        start = start.astype(z.dtype)
        return fit_triples(z, w, start[:, : z.shape[1]], start[:, z.shape[1] :], _MOST_SWEEPS)

    return None, jax.vmap(one)(tiles[0])
