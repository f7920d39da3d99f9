"""Invariant coordinate selection."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import axis_signs
from ..engine.sphered import weighted_moments
from ..results.records import frozen
from ..results.sphered import InvariantCoordinates
from ..tables import ConvergenceError, InputError, Table
from ..tables.align import dimensions_of, order_of
from ..tables.arguments import choice, whole_number
from ..tables.convert import as_numbers, is_pandas
from ..tables.square import as_square
from .ellipsoids import data_ellipsoid
from .path import How
from .sphered import moments, sphering_of, tall_table

SCATTERS = "cov", "cov4", "axis", "cauchy", "mcd"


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
    table = tall_table(X)
    p = table.shape[1]
    rank = min(whole_number(rank, "rank"), p)
    if not isinstance(scatters, list | tuple) or len(scatters) != 2:
        raise InputError(f"scatters needs two of {', '.join(SCATTERS)}, or two matrices.")
    if components is None or isinstance(components, str):
        components = choice(components, "components", ("first", "last", "extreme"))
    else:
        components = dimensions_of(components, range(p))
    how = How(device, dtype, progress)
    runtime = how.runtime(table)
    base = moments(table, runtime)
    center, first = _scatter(scatters[0], table, base, how)
    second = _scatter(scatters[1], table, base, how)[1]
    sphering = sphering_of(table, center, first)
    if not isinstance(scatters[1], str):
        sphering_of(table, center, second)
    white = second / sphering.transform.scale @ sphering.whitening
    _, roots, axes = np.linalg.svd(white)
    kurtoses = roots**2
    if np.ptp(kurtoses) < 1e-9 * kurtoses[0] and p > 1:
        raise InputError("The two scatter matrices are proportional, so no direction stands out.")
    chosen = _chosen(components, kurtoses, rank) if isinstance(components, str) else components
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


def _chosen(which: str, kurtoses: np.ndarray, rank: int) -> np.ndarray:
    if which == "extreme":
        return np.sort(np.argsort(-abs(kurtoses - np.median(kurtoses)), kind="stable")[:rank])
    return np.arange(rank) + (len(kurtoses) - rank if which == "last" else 0)


def _root_of(matrix: np.ndarray) -> np.ndarray:
    unit = np.sqrt(abs(matrix.diagonal())) + (matrix.diagonal() == 0)
    values, axes = np.linalg.eigh(matrix / unit / unit[:, None])
    if values[0] < -1e-9 or abs(matrix - matrix.T).max() > 1e-9 * abs(matrix).max():
        raise InputError("A scatter matrix must be symmetric and positive semi-definite.")
    return np.sqrt(values * (values > 1e-15))[:, None] * axes.T * unit


def _given_scatter(matrix: Any, table: Table) -> np.ndarray:
    p = table.shape[1]
    if is_pandas(matrix, "DataFrame") and matrix.shape == (p, p):
        given = as_square(matrix)
        order = order_of(given.column_names, table.column_names, "column", "A scatter matrix")
        matrix = given.cells if order is None else given.take(order, order).cells
    matrix = as_numbers(matrix, "A scatter matrix")
    if matrix.shape != (p, p) or not np.isfinite(matrix).all():
        raise InputError(f"A scatter matrix needs {p} x {p} finite numbers.")
    Table(matrix, table.column_names, table.column_names).check_range()
    return matrix.astype(float)


def _scatter(kind: Any, table: Table, base: tuple, how: How) -> tuple[np.ndarray, np.ndarray]:
    """Its centre, and a root of it."""
    n, p = table.shape
    center, root = base
    if not isinstance(kind, str):
        return center, _root_of(_given_scatter(kind, table))
    if choice(kind, "scatters", SCATTERS) == "cov":
        return base
    if kind == "mcd":
        found = data_ellipsoid(table, robust=True, **how._asdict())
        return np.array(found.center), _root_of(found.matrix)
    runtime = how.runtime(table)
    freedom = {"cov4": None, "axis": 0, "cauchy": 1}[kind]
    for _ in range(1000):
        own = sphering_of(table, center, root)
        whitening = own.whitening / own.transform.scale[:, None]
        back = np.linalg.inv(own.whitening) * own.transform.scale
        mass, sums, products = weighted_moments(table.cells, center, whitening, freedom, runtime)
        if kind != "cauchy":
            return center, _root_of(products / n * (1 / (p + 2) if kind == "cov4" else p)) @ back
        shift = sums / mass
        white = products / mass - np.outer(shift, shift)
        center, root = center + shift @ back, _root_of(white) @ back
        if max(abs(white - np.eye(p)).max(), abs(shift).max()) < np.finfo(runtime.wide).eps ** 0.6:
            return center, root
    raise ConvergenceError("The Cauchy scatter did not settle. Do many rows lie in a subspace?")
