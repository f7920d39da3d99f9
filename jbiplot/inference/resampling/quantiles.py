"""Standard errors and intervals from the replicates of any statistic, along their first axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...results.records import divide
from ...tables.arguments import choice
from ...tables.errors import warn
from .schemes import Scheme


def checked_method(method: Any, scheme: Scheme) -> str:
    methods = ("t",) if scheme.name == "jackknife" else ("percentile", "bca", "basic")
    method = method.lower() if isinstance(method, str) else method
    return methods[0] if method is None else choice(method, "method", methods)


def influence(scheme: Scheme, values: np.ndarray) -> np.ndarray:
    """Jackknife influence values, up to a factor, from the jackknife's `values` (parts, ...)."""
    strata, known = scheme.part_strata, ~np.isnan(values)
    assert strata is not None
    starts, filled = np.flatnonzero(np.diff(strata, prepend=-1)), np.where(known, values, 0)
    sums, counts = (np.add.reduceat(x, starts, axis=0, dtype=float) for x in (filled, known))
    return np.where(known, divide(sums, counts)[strata] - filled, 0)


def standard_error(scheme: Scheme, values: np.ndarray) -> np.ndarray:
    count = np.count_nonzero(~np.isnan(values), axis=0)
    moves = np.nan_to_num(values - divide(np.nansum(values, axis=0), count))
    size = abs(moves).max(axis=0)
    variance = divide(
        np.square(divide(moves, size)).sum(axis=0), count - (scheme.name != "jackknife")
    )
    return size * np.sqrt(np.where(count > 1, variance * scheme.inflation, np.nan))


def ends(
    scheme: Scheme,
    values: np.ndarray,
    estimate: np.ndarray,
    left_out: Callable[[], np.ndarray] | None,
    level: float,
    method: str,
) -> np.ndarray:
    """(4, ...): the interval's two ends, then their Monte Carlo standard errors."""
    from scipy.special import ndtr, ndtri, stdtrit

    tails = np.reshape([1 - level, 1 + level], (2,) + (1,) * estimate.ndim) / 2
    if method == "t":
        found = estimate + stdtrit(scheme.units - 1, tails) * standard_error(scheme, values)
        return np.concatenate([found, 0 * found])

    ordered = np.moveaxis(values, 0, -1).copy()
    ordered.sort(axis=-1)
    count = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=-1), 1)
    z = ndtri(tails) * np.sqrt(scheme.inflation)
    tails, from_bias, usable = ndtr(z), 0.0, True
    if method == "bca":
        below = (ordered < estimate[..., None]).sum(-1) + (ordered <= estimate[..., None]).sum(-1)
        spread = np.fmax.reduce(ordered, axis=-1) - ordered[..., 0]
        # What varies by rounding alone, as a constant column's arrow does, has no bias.
        rounding = 1e-9 * abs(estimate) + 1e-14 * np.fmax.reduce(abs(estimate), axis=None)
        usable = ((below > 0) & (below < 2 * count)) | ~(spread > rounding)
        below = np.clip(below / (2 * count), 0.5 / count, 1 - 0.5 / count)
        bias = ndtri(below)
        acceleration = 0 if left_out is None else _acceleration(influence(scheme, left_out()))
        z = bias + (bias + z) / np.maximum(1 - acceleration * (bias + z), 1e-3)
        # The bias is estimated from the same replicates, and enters twice.
        tails, slope = ndtr(z), 2 * np.exp((bias**2 - z**2) / 2)
        shared = np.minimum(tails, below) - tails * below
        from_bias = slope * (slope * below * (1 - below) - 2 * shared)
    if not np.all(usable):
        warn(
            "Some estimates lie outside all of their replicates, so their BCa intervals are NaN. "
            "They are mostly bias, which method='basic' allows for."
        )

    def quantile(share: np.ndarray) -> np.ndarray:
        place = np.clip(share, 0, 1) * (count - 1)
        low, high = (
            np.take_along_axis(ordered[None], index.astype(np.intp)[..., None], axis=-1)[..., 0]
            for index in (np.floor(place), np.ceil(place))
        )
        return np.where(usable, low + (place % 1) * (high - low), np.nan)

    error = np.maximum(np.sqrt(abs(tails * (1 - tails) + from_bias) / count), 1 / count)
    found, error = quantile(tails), (quantile(tails + error) - quantile(tails - error)) / 2
    if method == "basic":
        found, error = 2 * estimate - found[::-1], error[::-1]
    return np.concatenate([found, error])


def _acceleration(influences: np.ndarray) -> np.ndarray:
    values = divide(influences, abs(influences).max(axis=0))
    return divide((values**3).sum(axis=0), 6 * np.square(values).sum(axis=0) ** 1.5)
