"""Ellipsoids, and those that summarise groups of points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .records import divide, per_table


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The points x with (x - center)' matrix^-1 (x - center) <= radius^2; may hold many."""

    center: np.ndarray
    matrix: np.ndarray
    radius: Any

    def contains(self, points: Any) -> np.ndarray:
        """Whether `points` (..., k) lie inside. A flat ellipsoid holds only points in its plane."""
        return self.squared_distances(points) <= np.square(self.radius)

    def squared_distances(self, points: Any) -> np.ndarray:
        """Mahalanobis's, from the centre."""
        values, vectors = np.linalg.eigh(self.matrix)
        offsets = ((np.asarray(points) - self.center)[..., None] * vectors).sum(axis=-2)
        rounding = 1e-12 * abs(self.center).max(axis=-1, keepdims=True)
        values = np.maximum(values, 1e-15 * values[..., -1:] + rounding**2)
        distances = np.where((values == 0) & (offsets != 0), np.inf, divide(offsets**2, values))
        return distances.sum(axis=-1)

    def __len__(self) -> int:
        return len(self.center[..., 0])

    def __getitem__(self, index: Any) -> Ellipsoid:
        radius = np.broadcast_to(self.radius, self.center.shape[:-1])
        return Ellipsoid(self.center[index], self.matrix[index], radius[index])

    def boundary(self, count: int = 181) -> np.ndarray:
        """(..., count, 2): a closed outline, for ellipses in the plane."""
        values, vectors = np.linalg.eigh(self.matrix)
        angles = np.linspace(0, 2 * np.pi, count) % (2 * np.pi)
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        half_axes = np.sqrt(np.maximum(values, 0)) * per_table(self.radius)
        return self.center[..., None, :] + (circle * half_axes[..., None, :]) @ vectors.mT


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
