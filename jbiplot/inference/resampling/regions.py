"""Confidence regions for markers: the replicates' spread, with two corrections for coverage."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine.lanes import side_by_side
from ...engine.resample import marker_moments
from ...results.ellipsoid import Ellipsoid
from ...results.incomplete import gap_share
from ...results.radii import hotelling
from ...results.records import divide
from ...results.scaling import parse_scaling
from .quantiles import influence

if TYPE_CHECKING:
    from .result import Bootstrap

_TURN = 0.5, 0.23
"""Mean squares of sin t and of 1 - cos t, for an axis that may have turned by any angle t."""


def find_tilt(boot: Bootstrap) -> np.ndarray:
    """(rank,): each aligned principal axis's variance in the direction where it is largest."""
    if boot.fit.projector is not None:
        # Its loadings are not orthonormal, so their moves are not angles.
        return np.zeros(boot.fit.rank)
    reference, roots = boot.reference, np.transpose(boot.fit.root_weights)
    axes = reference.own.loadings[0] * roots
    found = boot.draws.kept[: max(200, min(2000, 2**22 // axes.size))]
    moves = reference.deviations(found, "form")[~found.failed].transpose(1, 0, 2) * roots
    moves -= (moves @ axes[:, :, None]) * axes[:, None]
    # Power iteration from the largest move.
    direction = moves[np.arange(len(axes)), np.einsum("krd,krd->kr", moves, moves).argmax(axis=1)]
    for _ in range(12):
        direction = divide(direction, np.linalg.norm(direction, axis=1, keepdims=True))
        along = np.einsum("krd,kd->kr", moves, direction)
        direction = np.einsum("kr,krd->kd", along, moves)
    return np.square(along).mean(axis=1) * boot.scheme.inflation * (reference.align != "none")


def loose_axes(boot: Bootstrap) -> np.ndarray:
    """An axis's tilt is about 1 / (4 z^2) if its gap is z standard errors, plus sampling noise.

    Tied axes pass the limit about 97 times in 100. Beside such a pair, a third is suspect sooner.
    """
    tilt = boot.tilt * ~boot.fit.spectrum.null / (0.03 + 1.25 / max(boot.scheme.units, 25))
    if boot.scheme.name == "counts":
        # An axis that is tied only with noise is itself as short as the errors already allow for.
        return (tilt > 1) & _next_axis_stands_out(boot.fit)
    return tilt > (1 / 3 if tilt.max() > 1 and boot.fit.column_weights is None else 1)


def _next_axis_stands_out(fit: Any) -> bool:
    """Whether its chi-square passes the edge of the spectrum of independent counts."""
    sides = np.array([fit.active_rows, np.count_nonzero(fit.column_masses)])
    left = np.maximum(sides - fit.rank - 1, 0)
    return fit.sample_size * fit.spectrum.next_singular_value**2 > np.sqrt(left).sum() ** 2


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
        sums, count = _spread(boot, side, scaling, basis)
    inflation: Any = boot.scheme.inflation
    most: Any = np.inf
    if boot.grouping is not None and not of_columns:
        # A group's variance is known from its own units alone.
        most = boot.grouping.units - 1.0
        inflation = np.maximum(inflation, 1 + divide(1, most))
    matrix = sums * divide(inflation, count).reshape(-1, 1, 1)
    if boot.loose_axes.any():
        matrix = _widened(boot, matrix, center)

    k, slack = len(dims), _slack(boot, side, scaling, shown, basis)
    slack = slack + (0 if boot.scheme.name == "jackknife" else divide(1, count))
    if boot.scheme.name == "counts":
        # A profile's variance is known about three times as well as a mean's from as many units.
        counts = fit.root_weights[:, 0] ** 2 * boot.scheme.units if of_columns else most + 1
        most = np.where(counts > 0, 3 * counts, 0)
    freedom = np.minimum(np.maximum(1 / slack, k + 2), most)
    squared = hotelling(level, k, np.where(freedom < k, np.nan, freedom)) + np.zeros(len(center))
    matrix = np.einsum("ai,jab,bl->jil", shown, matrix, shown, optimize=True)
    if boot.thinned is not None:
        bias = Ellipsoid(gap_bias(boot, scaling, side) @ shown, matrix, 1)
        squared *= _for_bias(boot, bias, level)
    return Ellipsoid(center @ shown, matrix, np.sqrt(squared))


def _spread(boot: Bootstrap, side: str, scaling: Any, basis: Any) -> tuple[Any, Any]:
    """Each marker's sums of products about the fit's, and the number of replicates in them."""
    of_columns, masses = side == "loadings", boot.fit.column_weights
    every = boot.draws.kept if of_columns else boot.draws
    step = len(every) if basis is not None else max(64, 2**19 // getattr(every, side)[0].size)

    def of_some(start: int) -> tuple[np.ndarray, np.ndarray]:
        found = every[start : start + step]
        deviations = boot.reference.deviations(found, scaling, side)
        known = ~found.failed[:, None] if of_columns else ~np.isnan(deviations[:, 0])
        if of_columns and masses is not None:
            # A column that was not drawn has no position.
            known = known & (found.loadings.any(axis=1) | (masses == 0))
        if not known.all():
            deviations = np.where(known[:, None], deviations, 0)
        return marker_moments(deviations, basis, shape=False), known.sum(axis=0)

    sums, counts = zip(*side_by_side(of_some, range(0, len(every), step)), strict=True)
    return sum(sums), sum(counts)


def gap_bias(boot: Bootstrap, scaling: Any, side: str = "loadings") -> np.ndarray:
    """(p or groups, rank): roughly how far the gaps have moved the markers.

    Taking away as many cells again moves them a little further than that.
    """
    assert boot.thinned is not None
    moves = boot.reference.deviations(boot.thinned, scaling, side)[~boot.thinned.failed]
    return 0.9 * np.nan_to_num(moves).sum(axis=0).T / max(len(moves), 1)


def _for_bias(boot: Bootstrap, bias: Ellipsoid, level: float) -> np.ndarray:
    """The factor on the squared radius that keeps the `level` if the markers are off by `bias`."""
    from scipy.special import chndtrix

    assert boot.thinned is not None
    # Which further cells were taken away is chance, and adds about this much.
    k, chance = bias.center.shape[1], gap_share(boot.fit) / len(boot.thinned)
    shift = np.clip(bias.squared_distances(0) - k * chance, 0, 100)
    return chndtrix(level, k, shift) / chndtrix(level, k, 0)


def _slack(boot: Bootstrap, side: str, scaling: Any, shown: np.ndarray, basis: Any) -> Any:
    """1 / v, for the degrees of freedom v with which each marker's variance is known.

    v = k (k + 1) n / max(m - k, 2 b), with its influence values' kurtosis m and skewness b.
    """
    units, k, left_out = boot.scheme.units, shown.shape[1], boot.left_out
    if left_out is None:
        return 1 / units
    left_out = left_out.kept if side == "loadings" else left_out
    values = influence(boot.scheme, shown.T @ boot.reference.markers(left_out, scaling, side))
    (skewness, kurtosis), parts = marker_moments(values, basis, shape=True).T, len(values)
    if parts < units:
        # Sums of several units' influences keep what exceeds a normal sample's measures.
        skewness = skewness - k * (k + 1) * (k + 2) / parts
        kurtosis = kurtosis - k * (k + 2) * (parts - 1) / (parts + 1) + k
        kurtosis += k * (k + 1) * parts / units
    slack = np.maximum(kurtosis - k, 2 * skewness) / (k * (k + 1) * parts)
    # The variance of a correlation moves with its estimate, which influence values cannot show.
    return np.maximum(slack, 0.5 / units) + 2.5 / units * boot.fit.transform.scaled


def _widened(boot: Bootstrap, matrix: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Let each loose axis turn by any angle towards those with which it is tied.

    Replicates understate that: they scatter about a sample whose gap is wider than the true one.
    """
    own = matrix.diagonal(axis1=1, axis2=2)
    needed = _TURN[0] * divide(own, boot.tilt) + _TURN[1] * np.square(center)
    return matrix + (np.maximum(needed - own, 0) * boot.loose_axes)[:, None] * np.eye(boot.fit.rank)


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
