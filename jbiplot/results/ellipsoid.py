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
        offsets = (np.asarray(points) - self.center)[..., None]
        distances = (offsets * np.linalg.solve(self.matrix, offsets)).sum(axis=(-2, -1))
        return distances <= np.square(self.radius)

    def boundary(self, count: int = 181) -> np.ndarray:
        """(..., count, 2): a closed outline, for ellipses in the plane."""
        values, vectors = np.linalg.eigh(self.matrix)
        angles = np.linspace(0, 2 * np.pi, count) % (2 * np.pi)
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        half_axes = np.sqrt(np.maximum(values, 0)) * per_table(self.radius)
        return self.center[..., None, :] + (circle * half_axes[..., None, :]) @ vectors.mT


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
        squared = (size - 1) / size * np.expm1(-2 * np.log1p(-level) / (size - 2))
    matrix = np.array([[xx, cross], [cross, yy]]).transpose(2, 0, 1)
    return Ellipsoid(center.T, matrix, np.sqrt(squared)), exists
