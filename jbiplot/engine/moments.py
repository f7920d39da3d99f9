"""Searches that need only a table's cross-products, run from several starts for each table."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jbiplot_kernels.factors import LEAST_UNIQUENESS, Factors, fit_factors
from jbiplot_kernels.portable import in_turn, is_on_host, xnp
from jbiplot_kernels.scaling import Levels, Scaled, optimal_scaling

from . import host
from .blocks import Blocks
from .executor import sweep
from .runtime import Runtime

__all__ = ["LEAST_UNIQUENESS", "best_factors", "best_scaling"]


def _tolerance(runtime: Runtime) -> float:
    return 1e-9 if runtime.wide == np.float64 else 1e-4


def best_factors(
    correlations: np.ndarray, starts: np.ndarray, rank: int, runtime: Runtime
) -> tuple[Factors, np.ndarray]:
    """For `correlations` (b, p, p) and `starts` (b, s, p). Also says which have converged."""
    found = _search(_factors, correlations, starts, rank, runtime, portable=True)
    return found, found.slope <= 1e3 * _tolerance(runtime)


def best_scaling(
    covariances: np.ndarray, given: tuple, starts: np.ndarray, rank: int, runtime: Runtime
) -> tuple[Scaled, np.ndarray]:
    """For the parts of `Levels` and `starts` (b, s, q, l). Also says which have converged."""
    found = _search(_scaling, covariances, (given, starts), rank, runtime)
    return found, found.change <= 1e3 * _tolerance(runtime)


def _search(
    step: Any, matrices: np.ndarray, along: Any, rank: int, runtime: Runtime, portable: bool = False
) -> Any:
    along = jax.tree.map(lambda x: x.astype(runtime.wide) if x.dtype.kind == "f" else x, along)
    with runtime.running():
        blocks = Blocks(matrices.astype(runtime.wide), runtime.alone, at_most=64)
        options: dict[str, Any] = {"rank": rank, "tolerance": _tolerance(runtime), "lapack": True}
        options["effort"] = host.looping(blocks, 1) if portable else math.inf
        blocks.work = 100
        return runtime.cluster.agreed(
            sweep(step, [blocks], 1, "fitting", along=along, **options)[1]
        )


def _best(found: Any, losses: Array) -> Any:
    """Of nearly equal losses, the first."""
    first = (losses <= xnp.nanmin(losses) + 1e-9).argmax()
    return jax.tree.map(lambda x: x[first], found)


def _factors(tiles: list, live: Array, starts: Array, _: None, **options: Any) -> tuple:
    def one(correlation: Array, starts: Array) -> Factors:
        fit: Any = functools.partial(fit_factors, correlation, limit=2000, **options)
        # Together, all take as many steps as the slowest, which pays where Python's time rules.
        found = fit(starts) if is_on_host() and len(correlation) <= 24 else in_turn(fit, starts)
        return _best(found, found.discrepancy)

    return None, in_turn(one, tiles[0], starts)


def _scaling(tiles: list, live: Array, own: tuple, _: None, **options: Any) -> tuple:
    levels = Levels(tiles[0][0], *(x[0] for x in own[0]))
    found = lax.map(lambda x: optimal_scaling(levels, x, limit=50_000, **options), own[1][0])
    return None, jax.tree.map(lambda x: x[None], _best(found, -found.fit))
