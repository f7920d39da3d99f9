"""Projection pursuit and tours."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine.sphered import INDICES, climb, sign_of
from ..results.records import frozen
from ..results.sphered import Pursuit, Tour
from ..tables import InputError, as_table
from ..tables.arguments import choice, whole_number
from ..tables.coverage import complete
from .path import How
from .sphered import sphered, tall_table

MOST_STARTS, MOST_FRAMES = 5000, 5000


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
    table, index = tall_table(X), choice(index, "index", INDICES)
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
    order, sign = np.argsort(-found.values, kind="stable"), sign_of(index)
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
    index, z = choice(index, "index", INDICES), sphered(tall_table(table), runtime)[1]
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
