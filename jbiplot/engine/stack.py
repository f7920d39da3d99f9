"""Many small tables: whole members go through one batched kernel."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

import jbiplot_kernels as kernels
from jbiplot_kernels import Components, Status
from jbiplot_kernels.portable import xnp

from .blocks import Blocks
from .executor import sweep
from .runtime import Runtime

_EFFORT = 16
"""Of a member's fit on the host, where each has its own call of LAPACK."""
_MOST_REDUCED = 180
"""For a longer short side, a CPU's BLAS and LAPACK are quicker than the compiled reduction."""


def fits_in_kernel(shape: tuple[int, ...]) -> bool:
    """Whether members are small enough to gain from being fitted side by side."""
    return min(shape[-2:]) <= 512 and shape[-2] * shape[-1] <= 2**20


def decompose_stack(
    cells: Any, weights: np.ndarray | None, runtime: Runtime, **options: Any
) -> tuple[Components, np.ndarray]:
    """The components of every member, and which of them took the exact route."""
    return certified_members(fit_members, cells, weights, runtime, **options)


def certified_members(
    step: Callable, cells: Any, along: Any, runtime: Runtime, **options: Any
) -> tuple[Any, np.ndarray]:
    """The results of `step`, which are `Components` or start with them, and which were redone."""

    def run(blocks: Blocks, along: Any, exact: bool) -> Any:
        label, tile = "exact fits" if exact else "fitting", members_per_tile(blocks)
        static = {"exact": exact, "dtype": runtime.dtype, "wide": runtime.wide, **options}
        if min(blocks.layout.item) > _MOST_REDUCED:
            # Its BLAS must be loaded before it can be held to one thread.
            importlib.import_module("scipy.linalg")
            static["streamed"] = math.inf
        return sweep(
            step, [blocks], tile, label, along=along, lapack=exact, effort=_EFFORT, **static
        )[1]

    along = jax.tree.map(lambda x: np.asarray(x, runtime.wide), along)
    fit = run(Blocks(cells, runtime), along, False)
    status = (fit if isinstance(fit, Components) else fit[0]).svd.status
    redo = np.asarray(status) == Status.UNCERTIFIED
    if redo.any() and not (status == Status.INVALID).any():
        blocks = Blocks(cells, runtime, chosen=np.flatnonzero(redo))
        exact = run(blocks, jax.tree.map(lambda x: x[redo], along), True)
        for whole, part in zip(jax.tree.leaves(fit), jax.tree.leaves(exact), strict=True):
            whole[redo] = part
    return fit, redo


def members_per_tile(blocks: Blocks) -> int:
    """As many as keep their Gram matrices in cache, but enough to share each step's overhead."""
    by_gram = 2**17 // (8 * min(blocks.layout.item) ** 2)
    return max(1, min(512, max(4, by_gram // 8 * 8), 2**21 // blocks.item_bytes))


def fit_members(
    tiles: list[Array], live: Array, weights: Any, shared: None, *, wide: Any, **options: Any
) -> tuple[None, Components]:
    return None, kernels.pca(xnp.asarray(tiles[0], wide), weights, **options)


def project_members(
    cells: Any, runtime: Runtime, fitted: tuple[np.ndarray, ...], center: str
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and sums of squares of each member's new rows, from its offset, scale and loadings."""
    blocks = Blocks(cells, runtime)
    along = tuple(np.asarray(part, runtime.wide) for part in fitted)
    tile = members_per_tile(blocks)
    return sweep(_project_rows, [blocks], tile, "scores", along=along, center=center, effort=1)[1]


def regress_members(
    cells: Any, runtime: Runtime, weights: np.ndarray, left: np.ndarray, center: str, scale: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Z'W left and the sums of squares of each member's new columns."""
    blocks = Blocks(cells, runtime)
    along = np.asarray(weights, runtime.wide), np.asarray(left, runtime.wide)
    options: dict[str, Any] = {"along": along, "center": center, "scale": scale, "effort": 2}
    return sweep(_project_columns, [blocks], members_per_tile(blocks), "loadings", **options)[1]


def _project_rows(tiles: list[Array], live: Array, own: tuple, _: None, **options: Any) -> tuple:
    return None, kernels.project_rows(tiles[0].astype(own[0].dtype), *own, **options)


def _project_columns(tiles: list[Array], live: Array, own: tuple, _: None, **options: Any) -> tuple:
    return None, kernels.project_columns(tiles[0].astype(own[0].dtype), *own, **options)
