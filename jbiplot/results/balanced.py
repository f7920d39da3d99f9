"""An ellipsoid's eigenpairs in each coordinate's own unit, where no small axis is lost."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..tables import InputError
from .records import divide

EPS = float(np.finfo(float).eps)
INDEFINITE = "An ellipsoid's matrix must be positive semi-definite, and this is not."


class Balanced(NamedTuple):
    units: np.ndarray
    """(..., k)"""
    values: np.ndarray
    """(..., k): decreasing, from inf where it is unbounded to 0 where it is flat."""
    vectors: np.ndarray
    """(..., k, k): a column for each."""

    @classmethod
    def of(cls, matrix: np.ndarray, unbounded: np.ndarray | None) -> Balanced:
        diagonal = matrix.diagonal(axis1=-2, axis2=-1)
        units, endless = np.sqrt(np.where(diagonal > 0, diagonal, 1)), None
        if unbounded is not None:
            # A coordinate that the matrix says nothing of takes its unit from these directions.
            known = (abs(unbounded) * (diagonal > 0)[..., None] / units[..., None]).max(axis=-2)
            lengths = np.where(known > 0, known, abs(unbounded).max(axis=-2))
            directions = divide(unbounded, lengths[..., None, :])
            reach = abs(directions).max(axis=-1)
            units = np.where((diagonal == 0) & (reach > 0), reach, units)
            basis, sizes, _ = np.linalg.svd(directions / units[..., None], full_matrices=False)
            basis *= (sizes > 1e-11 * sizes[..., :1])[..., None, :]
            endless = basis @ basis.mT
        with np.errstate(over="ignore"):
            return cls(units, *_eigen(matrix / units[..., None] / units[..., None, :], endless))

    @property
    def is_endless(self) -> np.ndarray:
        """(..., 1, k): marks the unbounded `vectors`."""
        return (self.values == np.inf)[..., None, :]

    def principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """At radius 1: the lengths (..., k), but 0 if unbounded, and a unit column for each."""
        endless, spans = self.is_endless, self.units[..., None] * self.vectors
        root = spans * np.sqrt(np.where(endless, 0, self.values[..., None, :]))
        if endless.any():
            basis = np.linalg.qr(spans)[0] * endless
            root -= basis @ (basis.mT @ root)
            root += basis * (1e-100 + 2 * np.linalg.norm(root, axis=(-2, -1), keepdims=True))
        # With the largest rows first, the SVD keeps the digits of axes in much smaller units.
        order = np.argsort(-self.units, axis=-1)[..., None]
        left, lengths, _ = np.linalg.svd(np.take_along_axis(root, order, axis=-2))
        is_proper = (self.values > 0) & (self.values < np.inf)
        return lengths * is_proper, np.take_along_axis(left, order.argsort(axis=-2), axis=-2)

    def nearest(self, chosen: np.ndarray, others: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """The `chosen` coordinates of the nearest point whose `others` are `moves` off the centre.

        Moves along unbounded directions are free.
        """
        units, values, vectors = self
        finite = vectors * np.where(values < np.inf, values, 0)[..., None, :] @ vectors.mT
        reach = np.concatenate([finite[..., others], vectors * self.is_endless], axis=-1)
        system = np.zeros((*reach.shape[:-2], reach.shape[-1], reach.shape[-1]))
        system[..., : len(others), :] = system.mT[..., : len(others), :] = reach[..., others, :]
        solve = reach[..., chosen, :] @ np.linalg.pinv(system, 1e-13)[..., : len(others)]
        return (solve @ (moves / units[..., others])[..., None])[..., 0] * units[..., chosen]


def _eigen(matrix: np.ndarray, endless: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Of a matrix with a diagonal up to 1: eigenvalues, decreasing from inf, and their columns.

    `endless` is the projector onto the directions that get inf.
    """
    k = matrix.shape[-1]
    if abs(matrix).max(initial=0) > 2:
        raise InputError(INDEFINITE)
    if abs(matrix - matrix.mT).max(initial=0) > 1e-7:
        raise InputError("An ellipsoid's matrix must be symmetric.")
    if endless is not None:
        rest = np.eye(k) - endless
        matrix = rest @ matrix @ rest + 2 * k * endless
    values, vectors = np.linalg.eigh(matrix)
    if (values < -1e-7 * k).any():
        raise InputError(INDEFINITE)
    values = np.where(values > 32 * k * EPS, values, 0)
    return np.where(values > 1.5 * k, np.inf, values)[..., ::-1], vectors[..., ::-1]
