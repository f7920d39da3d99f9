"""The locus of osculation: where two families of concentric ellipsoids touch."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..tables import InputError
from ..tables.arguments import whole_number
from ..tables.convert import as_numbers
from .ellipsoid import Ellipsoid


class Locus(NamedTuple):
    points: np.ndarray
    """(count, k)"""
    first: Ellipsoid
    """The member of each family that passes through each point."""
    second: Ellipsoid


def osculation(first: Ellipsoid, second: Ellipsoid, count: int = 101, radii: Any = None) -> Locus:
    """The points between two centres at which the ellipsoids around them have a common tangent.

    Args:
        first, second: One proper ellipsoid of each family.
        count: The number of points, at even steps of the first family's radius.
        radii: Radii of the first family, to take in place of those steps.
    """
    pair = first, second
    if not all(isinstance(x, Ellipsoid) and x.center.ndim == 1 for x in pair):
        raise InputError("osculation needs two single ellipsoids.")
    if first.dimension != second.dimension or any(x.signature[1:].any() for x in pair):
        raise InputError("osculation needs proper ellipsoids of the same dimension.")
    # Here the first family is of spheres about 0, and the second lies along the coordinates.
    axes = first.resized(1).conjugate_axes().T
    inverse = np.linalg.inv(axes)
    values, turn = np.linalg.eigh(inverse @ second.matrix @ inverse.T)
    goal = turn.T @ inverse @ (second.center - first.center)
    if abs(goal).max() > 1e150:
        raise InputError("The centres lie further apart than the limit of 1e150 radii.")
    reach = np.linalg.norm(goal)
    count = whole_number(count, "count", 2, 10**6)
    wanted = np.linspace(0, reach, count)
    if radii is not None:
        wanted = np.ravel(as_numbers(radii, "radii"))
        if not ((wanted >= 0) & (wanted <= reach * (1 + 1e-12))).all():
            raise InputError(
                f"radii must lie between 0 and {reach:.6g}, which reaches the other centre."
            )

    def at(log_weight: np.ndarray) -> np.ndarray:
        return goal / (1 + values * np.exp(-log_weight[:, None]))

    low = np.full(len(wanted), np.log(values.max()) - 128)
    for step in 0.5 ** np.arange(-7, 50):
        low += step * (np.linalg.norm(at(low + step), axis=1) < wanted)
    points = first.center + at(low) @ (axes @ turn).T
    return Locus(points, *(x.resized(np.sqrt(x.squared_distances(points))) for x in pair))
