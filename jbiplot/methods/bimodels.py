"""Planes and ellipses among the markers of a three-dimensional bimodel."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from ..results import Ellipsoid
from ..results.evidence import NEGLIGIBLE, axis_p_value
from ..results.patterns import Bimodel, Plane
from ..results.records import frozen
from ..tables import InputError
from ..tables.arguments import probability
from .diagnosis import one_table
from .path import How
from .pca import pca


def diagnose_bimodel(
    Y: Any,
    alpha: float = 0.01,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Bimodel:
    """Whether the row or column markers are coplanar, and on the ellipse of a harmonic model.

    An ellipse needs six markers or more.

    Args:
        Y, alpha, device, dtype, progress: As for `diagnose`, but Y is one table.
    """
    table = one_table(Y)
    alpha = probability(alpha, "alpha")
    how = How(device, dtype, progress)
    if min(table.shape) < 4 or max(table.shape) < 5:
        raise InputError(
            f"A table of shape {table.shape} is too small to tell a plane from noise. It needs "
            "5 x 4 cells or more."
        )
    biplot = replace(pca(table, 3, "grand", **how._asdict()), default_scaling="sqrt")
    cells = np.asarray(table.cells, float)
    return Bimodel(
        biplot, _plane("rows", cells, alpha, how), _plane("columns", cells.T, alpha, how)
    )


def _plane(side: str, cells: np.ndarray, alpha: float, how: How) -> Plane:
    """Rows are coplanar if the table has rank 2 about its column means."""
    (n, p), gaps = cells.shape, int(np.isnan(cells).sum())
    if not (total := np.nansum(np.square(cells - np.nanmean(cells, axis=0)))):
        return Plane(side, False, 1.0, 1.0, frozen(np.zeros((n, 2))))
    fits = [pca(cells, k, **how._asdict()) for k in (1, 2, 3)]
    eps = 64 * np.finfo(fits[0].spectrum.dtype).eps
    left = np.maximum(
        [x.loss for x in fits], max(1e-14, eps**2) * total + eps**2 * np.nansum(cells**2)
    )
    second, third = (
        float(axis_p_value(max(left[k - 1] - left[k], 0), left[k], n - 1 - k, p - k, gaps))
        for k in (1, 2)
    )
    freedom = (n - 3) * (p - 2) - gaps
    is_flat = third > alpha or left[1] - left[2] < NEGLIGIBLE * (left[0] - left[1])
    markers = fits[1].scores
    found = Plane(side, bool(is_flat and second < alpha), 1 - left[1] / total, third, markers)
    if not found.coplanar or n < 6 or freedom < 1:
        return found
    return _with_ellipse(found, cells, left[1] / freedom, freedom, alpha)


def _with_ellipse(
    plane: Plane, cells: np.ndarray, noise: float, freedom: int, alpha: float
) -> Plane:
    """Markers at their true distances have the table's noise in each coordinate."""
    from scipy.optimize import least_squares
    from scipy.special import fdtrc

    size = np.sqrt(np.square(plane.markers).mean())
    xy, spread = plane.markers / size, plane.markers.std(axis=0) / size

    @functools.lru_cache(1)
    def nearest(*given: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return _nearest(xy, np.array(given))

    def fitted(start: np.ndarray) -> Any:
        tight = {"xtol": 1e-14, "ftol": 1e-12, "gtol": 1e-14, "max_nfev": 200}
        return least_squares(lambda x: nearest(*x)[1], start, lambda x: nearest(*x)[2], **tight)

    starts = [_algebraic(xy / spread, round) * spread[[0, 1, 0, 1, 1]] for round in (True, False)]
    best = min((fitted(x) for x in starts if np.isfinite(x).all()), key=lambda x: x.cost)
    center, root = _center_and_root(best.x * size)
    p_value = float(fdtrc(len(xy) - 5, freedom, 2 * best.cost * size**2 / (len(xy) - 5) / noise))

    angles = nearest(*best.x)[0]
    phases = angles - angles[0]
    phases = phases * (1 if np.sin(np.diff(phases)).sum() >= 0 else -1) % (2 * np.pi)
    waves, gof = _waves(cells, phases)
    # A short arc is as well a parabola, which is a quadratic trend.
    gain = max(_off_parabola(xy) - 2 * best.cost, 0) * size**2
    is_closed = fdtrc(1, freedom, gain / noise) < alpha
    return replace(
        plane,
        harmonic=bool(p_value > alpha and is_closed),
        ellipse_p_value=p_value,
        ellipse=Ellipsoid(center, root @ root.T),
        phases=frozen(phases),
        parameters=frozen(waves),
        gof=gof,
    )


def _center_and_root(ellipse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return ellipse[:2], np.array([[ellipse[2], 0], ellipse[3:]])


def _nearest(xy: np.ndarray, ellipse: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The angle of each marker's nearest point on the `ellipse`, its signed distance, and the
    derivatives of that by the ellipse's five numbers."""
    center, root = _center_and_root(ellipse)
    grid = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    outline = np.column_stack([np.cos(grid), np.sin(grid)]) @ root.T
    t = grid[(np.square(outline).sum(axis=1) - 2 * (xy - center) @ outline.T).argmin(axis=1)]
    for _ in range(6):
        cos, sin = np.cos(t), np.sin(t)
        point = np.column_stack([cos, sin]) @ root.T
        tangent = np.column_stack([-sin, cos]) @ root.T
        off = xy - center - point
        bend = (tangent * tangent).sum(axis=1) + np.maximum((off * point).sum(axis=1), 0)
        t = t + np.clip((off * tangent).sum(axis=1) / (bend + 1e-300), -0.1, 0.1)
    distances = np.hypot(*off.T) * np.sign(off[:, 0] * tangent[:, 1] - off[:, 1] * tangent[:, 0])
    nx, ny = np.array([tangent[:, 1], -tangent[:, 0]]) / (np.hypot(*tangent.T) + 1e-300)
    return t, distances, -np.column_stack([nx, ny, nx * cos, ny * cos, ny * sin])


def _waves(cells: np.ndarray, phases: np.ndarray) -> tuple[np.ndarray, float]:
    """Each column's level, amplitude and peak over the rows' `phases`, and the goodness of fit."""
    design = np.column_stack([np.ones(len(phases)), np.cos(phases), np.sin(phases)])
    normal = np.einsum("ij,ia,ib->jab", cells == cells, design, design)
    coef = (np.linalg.pinv(normal) @ (np.nan_to_num(cells).T @ design)[..., None])[..., 0].T
    loss, total = (np.nansum(np.square(cells - x)) for x in (design @ coef, np.nanmean(cells)))
    level, cosine, sine = coef
    waves = np.array([level, np.hypot(cosine, sine), np.arctan2(sine, cosine) % (2 * np.pi)])
    return waves, float(1 - loss / total)


def _off_parabola(xy: np.ndarray) -> float:
    """The least sum of squared distances from a parabola, to first order."""
    from scipy.optimize import least_squares

    def turned(angle: float) -> np.ndarray:
        return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) @ xy.T

    def distances(given: np.ndarray) -> np.ndarray:
        u, v = turned(given[0])
        return (v - np.polyval(given[1:], u)) / np.hypot(1, 2 * given[1] * u + given[2])

    angles = np.linspace(0, np.pi, 24, endpoint=False)
    starts = (
        np.r_[x, np.linalg.lstsq(np.vander(turned(x)[0], 3), turned(x)[1])[0]] for x in angles
    )
    start = min(starts, key=lambda x: np.square(distances(x)).sum())
    return 2 * least_squares(distances, start).cost


def _algebraic(xy: np.ndarray, round: bool) -> np.ndarray:
    """The centre and Cholesky factor of the circle or conic that best solves the points' equations.

    They are NaN if that conic is no ellipse.
    """
    x, y = xy.T
    columns = np.column_stack(
        [x, y, np.ones(len(x)), *([] if round else [x * x - y * y, 2 * x * y])]
    )
    *linear, level, stretch, shear = np.r_[np.linalg.lstsq(columns, x * x + y * y)[0], 0, 0][:5]
    form = np.array([[1 - stretch, -shear], [-shear, 1 + stretch]])
    try:
        center = np.linalg.solve(form, linear) / 2
        root = np.linalg.cholesky(np.linalg.inv(form) * (level + center @ form @ center))
    except np.linalg.LinAlgError:
        return np.full(5, np.nan)
    return np.r_[center, root[0, 0], root[1]]
