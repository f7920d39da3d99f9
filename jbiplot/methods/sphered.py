"""Invariant coordinate selection, projection pursuit and tours."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import Runtime, axis_signs
from ..engine.effects import group_root
from ..engine.lapack import one_blas_thread
from ..engine.sphered import INDICES, climb, weighted_moments
from ..results.records import frozen
from ..results.sphered import InvariantCoordinates, Pursuit, Sphering, Tour
from ..tables import ConvergenceError, InputError, Table, as_table
from ..tables.align import dimensions_of
from ..tables.arguments import choice, whole_number
from ..tables.convert import as_numbers
from ..tables.coverage import complete
from ..tables.errors import counted, named
from ..tables.table import pick
from ..transforms import Standardization
from ..transforms.bases import NEGLIGIBLE
from .ellipsoids import data_ellipsoid
from .path import How

SCATTERS = "cov", "cov4", "axis", "cauchy", "mcd"
MOST_COLUMNS, MOST_STARTS, MOST_FRAMES = 2000, 5000, 5000


def ics(
    X: Any,
    rank: int = 2,
    scatters: tuple = ("cov", "cov4"),
    components: Any = "first",
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> InvariantCoordinates:
    """The directions in which two scatter matrices differ most. They do not depend on the basis.

    Args:
        X: Any complete table that `pca` takes.
        scatters: Two of "cov", "cov4", "axis", "cauchy" and "mcd", or matrices. With the more
            robust one first, outliers show in the first components, and large clusters in the last.
        components: The axes: the "first" or "last" `rank`, those with the most "extreme" kurtoses
            against the median, or a list of positions.
        device, dtype, progress: As for `pca`.
    """
    table, how = _checked(X), How(device, dtype, progress)
    if isinstance(scatters, str) or len(scatters) != 2:
        raise InputError(f"scatters needs two of {', '.join(SCATTERS)}, or two matrices.")
    runtime, p = how.runtime(table), table.shape[1]
    base = _moments(table, runtime)
    center, first = _scatter(scatters[0], table, base, how)
    second = _scatter(scatters[1], table, base, how)[1]
    sphering = _sphering(table, center, first)
    white = second / sphering.transform.scale @ sphering.whitening
    _, roots, axes = np.linalg.svd(white)
    kurtoses, rank = roots**2, min(whole_number(rank, "rank"), p)
    if np.ptp(kurtoses) < 1e-9 * kurtoses[0] and p > 1:
        raise InputError("The two scatter matrices are proportional, so no direction stands out.")
    if isinstance(components, str):
        extreme = np.sort(np.argsort(-abs(kurtoses - np.median(kurtoses)), kind="stable")[:rank])
        options = {"first": np.arange(rank), "last": np.arange(p - rank, p), "extreme": extreme}
        chosen = options[choice(components, "components", options)]
    else:
        chosen = dimensions_of(components, range(p))
    axes = axes.T * axis_signs(np.linalg.solve(sphering.whitening.T, axes.T))
    return sphering.view(
        InvariantCoordinates,
        "ics",
        axes[:, chosen],
        table,
        runtime,
        values=frozen(kurtoses[chosen]),
        whole=float(kurtoses.sum()),
        description=" and ".join(x if isinstance(x, str) else "a given matrix" for x in scatters),
        kurtoses=frozen(kurtoses),
        unmixing=frozen((sphering.whitening @ axes).T / sphering.transform.scale),
        components=tuple(chosen.tolist()),
        table=table,
    )


def _checked(X: Any) -> Table:
    table = as_table(X)
    if table.is_stack or table.shape[1] > MOST_COLUMNS:
        raise InputError(
            f"This needs one table of up to {MOST_COLUMNS:,} columns, not the shape {table.shape}."
        )
    if table.shape[0] < table.shape[1] + 2:
        raise InputError(
            f"The scatter matrix is singular or says nothing: {counted(table.shape[1], 'column')} "
            "need at least "
            f"{table.shape[1] + 2:,} rows, not {table.shape[0]:,}. Use leading principal "
            "components."
        )
    return table


def _moments(table: Table, runtime: Runtime) -> tuple[np.ndarray, np.ndarray]:
    """The means, and a root of the covariance matrix."""
    n = table.shape[0]
    with complete(table, "Sphering"):
        means, origin, root = group_root(table, np.zeros(n, np.intp), np.ones(n), 1, runtime)
    return origin + means[0], np.asarray(root) / np.sqrt(n - 1)


def _sphering(table: Table, center: np.ndarray, root: np.ndarray) -> Sphering:
    """By the symmetric root of the correlations, which stays closest to the variables."""
    scale = np.linalg.norm(root, axis=0)
    involved = scale <= 4e-16 * abs(center)
    if not involved.any():
        with one_blas_thread():
            _, values, axes = np.linalg.svd(root / scale)
        involved = abs(axes[values < NEGLIGIBLE]).max(axis=0, initial=0) > 1e-4
    if involved.any():
        names = named("column", pick(table.column_names, np.flatnonzero(involved)))
        raise InputError(
            f"The scatter matrix is singular, through {names}. Drop a constant or dependent one."
        )
    transform = Standardization("columns", True, frozen(center), frozen(scale))
    return Sphering(transform, frozen(axes.T / values @ axes), table.row_names, table.column_names)


def _scatter(kind: Any, table: Table, base: tuple, how: How) -> tuple[np.ndarray, np.ndarray]:
    """Its centre, and a root of it."""
    (n, p), (center, root), runtime = table.shape, base, how.runtime(table)

    def root_of(matrix: np.ndarray) -> np.ndarray:
        unit = np.sqrt(abs(matrix.diagonal())) + (matrix.diagonal() == 0)
        values, axes = np.linalg.eigh(matrix / unit / unit[:, None])
        if values[0] < -1e-9 or abs(matrix - matrix.T).max() > 1e-9 * abs(matrix).max():
            raise InputError("A scatter matrix must be symmetric and positive semi-definite.")
        return np.sqrt(values * (values > 1e-15))[:, None] * axes.T * unit

    if not isinstance(kind, str):
        if (matrix := as_numbers(kind, "A scatter matrix")).shape != (p, p) or not np.isfinite(
            matrix
        ).all():
            raise InputError(f"A scatter matrix needs {p} x {p} finite numbers.")
        return center, root_of(matrix.astype(float))
    if choice(kind, "scatters", SCATTERS) == "cov":
        return base
    if kind == "mcd":
        found = data_ellipsoid(table, robust=True, **how._asdict())
        return np.array(found.center), root_of(found.matrix)
    for _ in range(1000):
        own = _sphering(table, center, root)
        whitening = own.whitening / own.transform.scale[:, None]
        back = np.linalg.inv(own.whitening) * own.transform.scale
        freedom = {"cov4": None, "axis": 0, "cauchy": 1}[kind]
        mass, sums, products = weighted_moments(table.cells, center, whitening, freedom, runtime)
        if kind != "cauchy":
            return center, root_of(products / n * (1 / (p + 2) if kind == "cov4" else p)) @ back
        shift = sums / mass
        white = products / mass - np.outer(shift, shift)
        center, root = center + shift @ back, root_of(white) @ back
        if max(abs(white - np.eye(p)).max(), abs(shift).max()) < np.finfo(runtime.wide).eps ** 0.6:
            return center, root
    raise ConvergenceError("The Cauchy scatter did not settle. Do many rows lie in a subspace?")


def sphered(table: Table, runtime: Runtime) -> tuple[Sphering, np.ndarray]:
    """The rows with the identity as their covariance, for the divisor n."""
    own, n = _sphering(table, *_moments(table, runtime)), table.shape[0]
    return own, own.transform.project_rows(table, own.whitening, runtime)[0] * np.sqrt(n / (n - 1))


def pursuit(
    X: Any,
    index: str = "kurtosis-min",
    dimensions: int = 1,
    starts: int = 100,
    seed: int = 0,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Pursuit:
    """Search the sphered data for its least normal projections, from many random starts.

    Args:
        index: "kurtosis-min" and "holes" find clusters, "kurtosis-max" outliers, and "skewness"
            and "friedman" other departures.
        dimensions: 1 or 2.
        device, dtype, progress: As for `pca`.
    """
    table, index = _checked(X), choice(index, "index", INDICES)
    d, count = whole_number(dimensions, "dimensions"), whole_number(starts, "starts")
    if d > min(2, table.shape[1] - 1) or count > MOST_STARTS:
        raise InputError(
            f"Pursuit needs 1 or 2 dimensions, more columns than that, and up to {MOST_STARTS:,} "
            "starts."
        )
    runtime = How(device, dtype, progress).runtime(table).alone
    own, z = sphered(table, runtime)
    guesses = np.random.default_rng(whole_number(seed, "seed", 0)).standard_normal(
        (count, d, z.shape[1])
    )
    found = climb(z, guesses, index, runtime)
    order, sign = np.argsort(-found.values, kind="stable"), -1 if index == "kurtosis-min" else 1
    traces = found.traces[order, : int((found.traces == found.traces).any(axis=0).sum())]
    parts = found.bases[order], sign * found.values[order], sign * traces
    return Pursuit(
        index, own, *(frozen(x.astype(float)) for x in parts), frozen(found.converged[order]), table
    )  # type: ignore[call-arg, misc]


def tour(
    X: Any,
    index: str | None = None,
    frames: int = 200,
    seed: int = 0,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Tour:
    """A smooth path of planes: among random ones, or with an `index` of `pursuit` up its slope.

    The grand tour shows the standardised data, and the guided tour the sphered data.
    """
    table, rng = as_table(X), np.random.default_rng(whole_number(seed, "seed", 0))
    if (
        table.is_stack
        or table.shape[1] < 3
        or not 2 <= whole_number(frames, "frames") <= MOST_FRAMES
    ):
        raise InputError(
            f"A tour needs one table of at least 3 columns, and 2 to {MOST_FRAMES:,} frames."
        )
    runtime, p = How(device, dtype, progress).runtime(table).alone, table.shape[1]
    if index is None:
        with complete(table, "A tour", scan=True):
            z = np.asarray(table.cells, float)
        z = z - z[0]
        z = (z - z.mean(axis=0)) / np.where(z.any(axis=0), z.std(axis=0, ddof=1), 1)
        bases = _path(np.linalg.qr(rng.standard_normal((frames // 30 + 2, p, 2)))[0], frames)
        return Tour(frozen(z), table.row_names, table.column_names, frozen(bases))
    index, z = choice(index, "index", INDICES), sphered(_checked(table), runtime)[1]
    starts = rng.standard_normal((16, 2, p))
    best = climb(z, starts, index, runtime).values.argmax()
    stops = [
        climb(z, starts, index, runtime, limit).bases[best].T
        for limit in (1, 3, 6, 12, 25, 60, 1000)
    ]
    bases = _path(np.array(stops, float), frames)
    values = climb(z, bases.mT.copy(), index, runtime, 1).values * (
        -1 if index == "kurtosis-min" else 1
    )
    return Tour(
        frozen(z), table.row_names, table.column_names, frozen(bases), frozen(values), index
    )


def _path(planes: np.ndarray, frames: int) -> np.ndarray:
    """At an even pace along the geodesics between planes, with no spin within them."""
    legs, basis = [], planes[0]
    for target in planes[1:]:
        left, cosines, right = np.linalg.svd(basis.T @ target)
        start, angles = basis @ left, np.arccos(cosines.clip(0, 1))
        away = target @ right.T - start * cosines
        away = (
            away
            / np.linalg.norm(away, axis=0).clip(1e-7)
            * (angles := angles * (angles > 1e-6)).astype(bool)
        )
        legs.append((start, away, angles, left.T))
        basis = (start * np.cos(angles) + away * np.sin(angles)) @ left.T
    ends = np.cumsum([np.linalg.norm(leg[2]) + 1e-12 for leg in legs])
    found = []
    for at in np.interp(np.linspace(0, ends[-1], frames), np.r_[0, ends], np.arange(len(legs) + 1)):
        start, away, angles, back = legs[i := min(int(at), len(legs) - 1)]
        found.append((start * np.cos((at - i) * angles) + away * np.sin((at - i) * angles)) @ back)
    return np.array(found)
