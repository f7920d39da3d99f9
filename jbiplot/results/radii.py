"""The radii of statistical ellipsoids, and the ellipses that summarise groups of points."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from .ellipsoid import Ellipsoid
from .records import divide


def chi_squared(level: float, k: Any) -> Any:
    """The `level` quantile, with at least 1 degree of freedom."""
    if np.ndim(k) == 0 and k == 2:
        return -2 * np.log1p(-level)
    from scipy.special import chdtri

    return chdtri(np.maximum(k, 1), 1 - level)


def f_radius(level: float, k: int, freedom: Any) -> Any:
    """The root of k times the `level` quantile of F(k, freedom)."""
    from scipy.special import fdtri

    return np.sqrt(k * fdtri(k, freedom, level))


def hotelling(level: float, k: int, freedom: np.ndarray) -> np.ndarray:
    """The `level` quantile of Hotelling's T^2 in k dimensions: kv / (v - k + 1) times F's."""
    if k == 2:
        return freedom * np.expm1(-2 * np.log1p(-level) / (freedom - 1))
    from scipy.special import betaincinv

    share = betaincinv(k / 2, (freedom - k + 1) / 2, level)
    return freedom * share / (1 - share)


def group_ellipses(
    points: np.ndarray,
    codes: np.ndarray,
    count: int,
    weights: np.ndarray | None,
    level: float,
    kind: str,
) -> tuple[Ellipsoid, np.ndarray]:
    """An ellipsoid for each of `count` groups of points (k, n), and whether it exists.

    A "data" ellipse holds `level` of a normal population with the group's mean and covariance. A
    "confidence" ellipse is Hotelling's region for the mean. Weights act through Kish's sample size.
    """

    def total(values: Any) -> np.ndarray:
        return np.bincount(codes, values * w, count)

    w = np.ones(len(codes)) if weights is None else weights / weights.max()
    mass = total(1)
    size = divide(mass**2, total(w))
    center = np.stack([divide(total(x), mass) for x in points])
    moves, k = points - center[:, codes], len(points)
    matrix = np.zeros((count, k, k))
    for i, j in itertools.combinations_with_replacement(range(k), 2):
        products = total(moves[i] * moves[j])
        matrix[:, i, j] = matrix[:, j, i] = divide(products * size, mass * (size - 1))
    deviations = np.sqrt(matrix.diagonal(axis1=1, axis2=2))
    correlations = divide(matrix, deviations[:, :, None] * deviations[:, None, :])
    exists = (size > k + 0.5) & (np.linalg.eigvalsh(correlations)[:, 0] > 1e-12)
    size = np.maximum(size, k + 0.5)
    squared = chi_squared(level, k) if kind == "data" else hotelling(level, k, size - 1) / size
    return Ellipsoid(center.T, matrix, np.sqrt(squared)), exists
