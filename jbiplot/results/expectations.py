"""Scores for rows with gaps under probabilistic PCA, where a regression would mostly fit noise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..tables import Table
from .records import divide

if TYPE_CHECKING:
    from .approximation import Approximation

CLEAR = 2.0
"""A regression stands if the scores' variance is this many times its error's, in any direction."""


class Expected(NamedTuple):
    rows: np.ndarray
    """(..., m): those that have gaps and no clear regression. The others' entries are 0."""
    coordinates: np.ndarray
    residuals: np.ndarray


def expected_rows(
    fit: Approximation, table: Table, weights: Table | None, clear: float = CLEAR
) -> Expected:
    """The mean of the scores that the complete rows would get, given their observed cells."""
    shape, t = table.shape[:-1], fit.transform
    found = Expected(np.zeros(shape, bool), np.zeros((*shape, fit.rank)), np.zeros(shape))
    ratios = _over_noise(fit)
    for start, chunk in table.chunks():
        part = slice(start, start + len(chunk))
        own: Any = part if fit.is_stack else ...
        w = (chunk == chunk) * (1.0 if weights is None else np.asarray(weights.cells[part], float))
        if not (has_gaps := (w == 0).any(axis=-1)).any():
            continue
        level = np.ones((*has_gaps.shape, 1))
        if weights is not None and fit.weighting and fit.weighting.has_weights:
            level *= np.asarray(fit.weighting.mean_weight)[own][..., None, None]
        elif weights is not None:
            level = divide(w.sum(axis=-1), np.count_nonzero(w, axis=-1))[..., None]
        factor = divide(np.ones_like(t.scale[own]), t.scale[own])
        z = np.where(w > 0, chunk - t.offset[own][..., None, :], 0) * factor[..., None, :]
        offsets = factor if t.center in ("rows", "both") else None
        normal, right, total = _equations(z, divide(w, level), fit.axes[own], offsets)
        ratio = np.broadcast_to(ratios[own][..., None, :], right.shape)
        chosen = found.rows[part] = has_gaps & _is_unclear(normal, ratio, clear)
        normal, right, ratio = normal[chosen], right[chosen], ratio[chosen]
        system = normal * np.maximum(ratio - 1, 0)[:, None] + np.eye(fit.rank)
        scores = ratio * np.linalg.solve(system, right[..., None])[..., 0]
        held = (scores * (2 * right - np.einsum("ijk,ik->ij", normal, scores))).sum(axis=-1)
        found.coordinates[part][chosen] = scores
        found.residuals[part][chosen] = np.maximum(total[chosen] - held, 0) * level[chosen][:, 0]
    return found


def _over_noise(fit: Approximation) -> np.ndarray:
    """(..., rank): each axis's variance, over the mean of those that the fit leaves out."""
    t, squares, loss = fit.transform, np.square(fit.singular_values), fit.loss
    if fit.weighting and fit.weighting.has_weights:
        squares = squares * np.asarray(fit.weighting.mean_weight)[..., None]
    left_out = np.count_nonzero(t.scale, axis=-1) - fit.rank - (t.center in ("rows", "both"))
    # With all axes, any noise up to the least variance implies the same covariance matrix.
    noise = np.where(left_out > 0, loss / np.maximum(left_out, 1), squares[..., -1])
    return divide(squares, np.maximum(noise, 1e-13 * squares[..., 0])[..., None])


def _equations(
    z: np.ndarray, w: np.ndarray, axes: np.ndarray, offsets: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's V'WV, V'Wz and z'Wz, once any multiple of `offsets` is taken out of it."""
    normal = np.stack([w @ (axes * axes[..., [j]]) for j in range(axes.shape[-1])], axis=-1)
    if offsets is not None:
        u = offsets[..., None]
        mass, cross = w @ (u * u), w @ (axes * u)
        normal -= cross[..., None] * divide(cross, mass)[..., None, :]
        z = z - divide((w * z) @ u, mass) * u.mT
    return normal, (pull := w * z) @ axes, np.einsum("...j,...j", pull, z)


def _is_unclear(normal: np.ndarray, ratio: np.ndarray, clear: float) -> np.ndarray:
    roots = np.sqrt(ratio)
    precision = normal * roots[..., None] * roots[..., None, :]
    # The diagonal and Gershgorin's discs settle most rows without an eigenvalue.
    diagonal = np.einsum("...jj->...j", precision)
    unclear = (diagonal < clear).any(axis=-1)
    still_open = ~unclear & (2 * diagonal - abs(precision).sum(axis=-1) < clear).any(axis=-1)
    unclear[still_open] = np.linalg.eigvalsh(precision[still_open])[:, 0] < clear
    return unclear
