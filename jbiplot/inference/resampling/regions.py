"""Confidence regions for markers: the replicates' spread, with two corrections for coverage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...engine.resample import marker_moments
from ...results.ellipsoid import Ellipsoid, hotelling
from ...results.records import divide
from ...results.scaling import parse_scaling

if TYPE_CHECKING:
    from .result import Bootstrap

LOOSE = 0.03
"""The variance, in squared radians, above which an axis's tilt towards one direction marks a tie.

It is 1 / (4 z^2) for a gap of z standard errors, and a true tie shows z < 2.9 nineteen times in
twenty.
"""
_TURN = 0.5, 0.2
"""Mean squares of sin t and of 1 - cos t, for an axis that may have turned by any angle t."""


class Tilt(NamedTuple):
    """For each principal axis, the direction towards which the aligned replicates tilt most."""

    variance: np.ndarray
    direction: np.ndarray
    """(rank, d)"""


def find_tilt(boot: Bootstrap) -> Tilt:
    reference, axes = boot.reference, boot.reference.own.loadings[0]
    found = boot.draws.kept[: max(200, min(2000, 2**22 // axes.size))]
    moves = reference.deviations(found, "form")[~found.failed].transpose(1, 0, 2).copy()
    moves -= (moves @ axes[:, :, None]) * axes[:, None]
    # Power iteration from the largest move.
    direction = moves[np.arange(len(axes)), np.einsum("krd,krd->kr", moves, moves).argmax(axis=1)]
    for _ in range(12):
        direction = divide(direction, np.linalg.norm(direction, axis=1, keepdims=True))
        along = np.einsum("krd,kd->kr", moves, direction)
        direction = np.einsum("kr,krd->kd", along, moves)
    variance = np.square(along).mean(axis=1) * boot.scheme.inflation * (reference.align != "none")
    return Tilt(variance, divide(direction, np.linalg.norm(direction, axis=1, keepdims=True)))


def influence(boot: Bootstrap, values: np.ndarray) -> np.ndarray:
    """Jackknife influence values, up to a factor, from the jackknife's `values` (parts, ...)."""
    strata, known = boot.scheme.part_strata, ~np.isnan(values)
    assert strata is not None
    starts, filled = np.flatnonzero(np.diff(strata, prepend=-1)), np.where(known, values, 0)
    sums, counts = (np.add.reduceat(x, starts, axis=0, dtype=float) for x in (filled, known))
    return np.where(known, divide(sums, counts)[strata] - filled, 0)


def regions(boot: Bootstrap, side: str, level: float, scaling: Any, dims: list[int]) -> Ellipsoid:
    """For the columns' "loadings" or the groups' "means", in the fit's reported axes `dims`."""
    fit, reference, of_columns = boot.fit, boot.reference, side == "loadings"
    basis = reference.basis if of_columns else None
    shown = fit.turned(np.eye(fit.rank))[:, dims]
    if of_columns:
        center = fit.columns.coordinates @ reference.maps(reference.own, scaling)[1][0]
    else:
        center = reference.markers(reference.own, scaling, side)[0].T

    if of_columns and boot.running is not None and scaling == parse_scaling(fit.default_scaling):
        sums, count = boot.running, np.count_nonzero(~boot.draws.failed)
    else:
        found = boot.draws.kept if of_columns else boot.draws
        deviations = reference.deviations(found, scaling, side)
        known = ~found.failed[:, None] if of_columns else ~np.isnan(deviations[:, 0])
        if not known.all():
            deviations = np.nan_to_num(deviations)
        sums, count = marker_moments(deviations, basis, fourth=False), known.sum(axis=0)
    matrix = sums * divide(boot.scheme.inflation, count).reshape(-1, 1, 1)
    if boot.loose_axes.any():
        matrix = _widened(boot, matrix, center, of_columns)

    k, slack = len(dims), _slack(boot, side, scaling, shown, basis)
    slack = slack + (0 if boot.scheme.name == "jackknife" else divide(1, count))
    radius = np.sqrt(hotelling(level, k, np.maximum(1 / slack, k + 2)))
    radius = np.broadcast_to(radius, len(center)).copy()
    return Ellipsoid(center @ shown, np.einsum("ai,jab,bl->jil", shown, matrix, shown), radius)


def _slack(boot: Bootstrap, side: str, scaling: Any, shown: np.ndarray, basis: Any) -> Any:
    """1 / v, for the degrees of freedom v with which each marker's variance is known.

    v is k (k + 1) n / (m - k), where m is the kurtosis of the marker's influence values.
    """
    units, k, left_out = boot.scheme.units, shown.shape[1], boot.left_out
    if left_out is None:
        return 1 / units
    left_out = left_out.kept if side == "loadings" else left_out
    values = influence(boot, shown.T @ boot.reference.markers(left_out, scaling, side))
    kurtosis, parts = marker_moments(values, basis, fourth=True), len(values)
    slack = (kurtosis - k) / (k * (k + 1) * parts)
    if parts < units:
        # The sum of many units' influences keeps their excess kurtosis, over their number.
        normal = k * (k + 2) * (parts - 1) / (parts + 1)
        slack = 1 / units + (kurtosis - normal) / (k * (k + 1) * parts)
    return np.maximum(slack, 0.5 / units)


def _widened(
    boot: Bootstrap, matrix: np.ndarray, center: np.ndarray, of_columns: bool
) -> np.ndarray:
    """Let each loose axis turn by any angle towards the axis with which it is tied.

    Replicates understate that: they scatter about a sample whose gap is wider than the true one.
    """
    reference, (variance, direction) = boot.reference, boot.tilt
    own = matrix.diagonal(axis1=1, axis2=2)
    if of_columns:
        partner = direction.T if reference.basis is None else reference.basis @ direction.T
        beyond = np.square(partner) * np.square(center).sum(axis=0)
    else:
        beyond = divide(own, variance)
    needed = _TURN[0] * beyond + _TURN[1] * np.square(center)
    return matrix + (np.maximum(needed - own, 0) * boot.loose_axes)[:, None] * np.eye(len(variance))


def directions(region: Ellipsoid) -> np.ndarray:
    """Half the angle, in degrees, that each region spans seen from the origin; 180 if around it."""
    center, around = region.center, region.contains(0)
    if center.shape[-1] == 1:
        return 180.0 * around
    unit = abs(center).max()
    cone = center[:, None] / unit * center[..., None] / unit
    cone -= np.square(region.radius / unit)[:, None, None] * region.matrix
    sine = 2 * np.sqrt(np.maximum(-np.linalg.det(cone), 0))
    return np.where(around, 180, np.degrees(np.arctan2(sine, cone.trace(axis1=1, axis2=2))) / 2)
