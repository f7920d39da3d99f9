"""The radii of statistical ellipsoids, and the ellipses that summarise groups of points."""

from __future__ import annotations

from typing import Any

import numpy as np

from .ellipsoid import Ellipsoid
from .records import divide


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
    xy: np.ndarray,
    codes: np.ndarray,
    count: int,
    weights: np.ndarray | None,
    level: float,
    kind: str,
) -> tuple[Ellipsoid, np.ndarray]:
    """An ellipse for each of `count` groups of points xy (2, n), and whether it exists.

    A "data" ellipse holds `level` of a normal population with the group's mean and covariance. A
    "confidence" ellipse is Hotelling's region for the mean. Weights act through Kish's sample size.
    """

    def total(values: Any) -> np.ndarray:
        return np.bincount(codes, values * w, count)

    w = np.ones(len(codes)) if weights is None else weights / weights.max()
    mass = total(1)
    size = divide(mass**2, total(w))
    center = np.stack([divide(total(x), mass) for x in xy])
    x, y = xy - center[:, codes]
    xx, cross, yy = (divide(total(v) * size, mass * (size - 1)) for v in (x * x, x * y, y * y))
    correlation = divide(cross, np.sqrt(xx) * np.sqrt(yy))
    exists = (size > 2.5) & (xx > 0) & (yy > 0) & (abs(correlation) < 1 - 1e-12)
    size = np.maximum(size, 2.5)
    if kind == "data":
        squared = np.full(count, -2 * np.log1p(-level))
    else:
        squared = hotelling(level, 2, size - 1) / size
    matrix = np.array([[xx, cross], [cross, yy]]).transpose(2, 0, 1)
    return Ellipsoid(center.T, matrix, np.sqrt(squared)), exists
