"""Orthogonal rotations of the fitted axes. All work on stacks of (p, k) marker matrices."""

import itertools

import numpy as np

from ..engine import axis_signs
from ..tables import ConvergenceError
from .records import divide


def procrustes(markers: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The rotation or reflection R that brings markers @ R closest to `target`."""
    return nearest_rotation(_unit(markers).mT @ _unit(target))


def nearest_rotation(cross: np.ndarray) -> np.ndarray:
    """The orthogonal factor of the polar decomposition of each matrix (..., k, k)."""
    if cross.shape[-1] != 2:
        u, _, vt = np.linalg.svd(cross)
        return u @ vt
    # In the plane, where a call to LAPACK for each would take longer than the fits themselves.
    (a, b), (c, d) = np.moveaxis(cross, (-2, -1), (0, 1))
    sign = np.where(a * d < b * c, -1, 1)
    cos, sin = a + sign * d, c - sign * b
    length = np.hypot(cos, sin)
    cos, sin = divide(cos, length) + (length == 0), divide(sin, length)
    return np.stack([cos, -sign * sin, sin, sign * cos], axis=-1).reshape(cross.shape)


def varimax(markers: np.ndarray, normalize: bool) -> np.ndarray:
    """Kaiser's varimax rotation, its axes ordered by size and signed by the usual rule.

    Each pair of axes is turned to its exact optimum in turn, which cannot stall on a saddle as
    gradient steps do when the loadings are symmetric.
    """
    markers = _unit(markers)
    p, rank = markers.shape[-2:]
    # A constant column is left out of the fit, and normalising would blow its rounding error up.
    lengths = np.linalg.norm(markers, axis=-1, keepdims=True)
    markers = np.where(lengths > 1e-13, markers, 0)
    counted = np.maximum(np.count_nonzero(markers.any(axis=-1), axis=-1), 1)
    identity = np.broadcast_to(np.eye(rank), (*markers.shape[:-2], rank, rank))
    # The rotation rides along below the markers, so that each turn applies to both.
    axes = np.concatenate(
        [divide(markers, lengths if normalize else 1), identity], axis=-2
    ).mT.copy()
    for _ in range(5000):
        largest = 0.0
        for i, j in itertools.combinations(range(rank), 2):
            pair = axes[..., i, :] + 1j * axes[..., j, :]
            squares = pair[..., :p] ** 2
            fourth = (squares**2).sum(axis=-1) - squares.sum(axis=-1) ** 2 / counted
            flat = abs(fourth) <= 1e-12 * (abs(squares) ** 2).sum(axis=-1)
            angle = np.where(flat, 0, np.angle(fourth) / 4)
            pair *= np.exp(-1j * angle)[..., None]
            axes[..., i, :], axes[..., j, :] = pair.real, pair.imag
            largest = max(largest, abs(angle * np.minimum(abs(fourth), 1)).max())
        if largest < 1e-12:
            break
    else:
        raise ConvergenceError("Varimax did not converge. Try fewer axes.")
    rotation = axes[..., p:].mT
    order = np.argsort(-np.square(markers @ rotation).sum(axis=-2), axis=-1, kind="stable")
    rotation = np.take_along_axis(rotation, order[..., None, :], axis=-1)
    return rotation * axis_signs(markers @ rotation)


def _unit(markers: np.ndarray) -> np.ndarray:
    return divide(markers, abs(markers).max(axis=(-2, -1), keepdims=True))
