"""Projection pursuit and tours."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.sphered import INDICES, climb, sign_of
from ..results.records import frozen
from ..results.sphered import Pursuit, Tour
from ..tables import InputError, Table, as_table
from ..tables.arguments import choice, whole_number
from ..tables.coverage import check_complete
from ..tables.limits import check_memory
from .path import How
from .sphered import sphered, tall_table

MOST_STARTS = 5000
MOST_FRAMES = 5000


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
        X: A complete table, with at least two more rows than columns.
        index: "kurtosis-min" and "holes" find clusters, "kurtosis-max" outliers, and "skewness"
            and "friedman" other departures.
        dimensions: 1 or 2.
        starts, seed: The number of random starts, and their seed.
        device, dtype, progress: As for `pca`.
    """
    table = tall_table(X)
    index = choice(index, "index", INDICES)
    dimensions = whole_number(dimensions, "dimensions", most=2)
    count = whole_number(starts, "starts", most=MOST_STARTS)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    if dimensions >= (p := table.shape[1]):
        raise InputError(f"Pursuit needs more columns than dimensions, but the table has {p}.")
    runtime = How(device, dtype, progress).runtime(table).alone
    sphering, z = sphered(table, runtime)
    found = climb(z, rng.standard_normal((count, dimensions, p)), index, runtime)
    order = np.argsort(-found.values, kind="stable")
    steps = int((found.traces == found.traces).any(axis=0).sum())
    return Pursuit(
        index=index,
        sphering=sphering,
        bases=frozen(found.bases[order].astype(float)),
        values=frozen(sign_of(index) * found.values[order].astype(float)),
        traces=frozen(sign_of(index) * found.traces[order, :steps].astype(float)),
        converged=frozen(found.converged[order]),
        source=table,
    )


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

    Args:
        X: A complete table of at least 3 columns.
        frames: The number of planes along the path.
        seed: Of the random planes, or of the guided tour's starts.
        device, dtype, progress: As for `pca`.
    """
    table = as_table(X)
    index = None if index is None else choice(index, "index", INDICES)
    frames = whole_number(frames, "frames", 2, MOST_FRAMES)
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    if table.is_stack or table.shape[0] < 2 or table.shape[1] < 3:
        raise InputError(
            f"A tour needs one table of at least 2 rows and 3 columns, not the shape {table.shape}."
        )
    p = table.shape[1]
    check_memory(6 * frames * p, "The tour's planes", "Use fewer frames or columns.")
    runtime = How(device, dtype, progress).runtime(table).alone
    if index is None:
        z = _standardized(table)
        bases = _path(np.linalg.qr(rng.standard_normal((frames // 30 + 2, p, 2)))[0], frames)
        return Tour(frozen(z), table.row_names, table.column_names, frozen(bases))
    z = sphered(tall_table(table), runtime)[1]
    starts = rng.standard_normal((16, 2, p))
    best = climb(z, starts, index, runtime).values.argmax()
    stops = [
        climb(z, starts, index, runtime, limit).bases[best].T
        for limit in (1, 3, 6, 12, 25, 60, 1000)
    ]
    bases = _path(np.array(stops, float), frames)
    values = climb(z, bases.mT.copy(), index, runtime, 1).values * sign_of(index)
    return Tour(
        frozen(z), table.row_names, table.column_names, frozen(bases), frozen(values), index
    )


def _standardized(table: Table) -> np.ndarray:
    table = replace(table, cells=table.held(4))
    check_complete(table, "A tour")
    table.check_range(by_column=True)
    z = table.cells - table.cells[0]
    if not z.any():
        raise InputError("All rows are equal, so there is nothing to tour.")
    return (z - z.mean(axis=0)) / np.where(z.any(axis=0), z.std(axis=0, ddof=1), 1)


def _path(planes: np.ndarray, frames: int) -> np.ndarray:
    """At an even pace along the geodesics between planes, with no spin within them."""
    legs, basis = [], planes[0]
    for target in planes[1:]:
        left, cosines, right = np.linalg.svd(basis.T @ target)
        start = basis @ left
        angles = np.arccos(cosines.clip(0, 1))
        angles[angles <= 1e-6] = 0
        away = target @ right.T - start * cosines
        away *= (angles > 0) / np.linalg.norm(away, axis=0).clip(1e-7)
        legs.append((start, away, angles, left.T))
        basis = (start * np.cos(angles) + away * np.sin(angles)) @ left.T
    ends = np.cumsum([np.linalg.norm(leg[2]) + 1e-12 for leg in legs])
    found = []
    for at in np.interp(np.linspace(0, ends[-1], frames), np.r_[0, ends], np.arange(len(legs) + 1)):
        start, away, angles, back = legs[i := min(int(at), len(legs) - 1)]
        found.append((start * np.cos((at - i) * angles) + away * np.sin((at - i) * angles)) @ back)
    return np.array(found)
