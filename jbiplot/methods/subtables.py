"""The rows and columns whose markers lie off the line, and the diagnosis of the rest."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from ..results.evidence import parameter_counts
from ..results.patterns import Subtable
from ..results.records import divide, frozen
from ..tables import InputError, Table
from ..tables.arguments import probability
from ..tables.errors import quietly
from ..tables.table import pick
from .diagnosis import diagnosed, one_table
from .path import How
from .pca import pca

_PAIRS = 120
_PRICE = 2
"""Of leaving out a row or column, in parameters."""


def diagnose_subtable(
    Y: Any,
    alpha: float = 0.01,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Subtable:
    """Leave out the rows and columns that lie off the others' line, if the rest is then simpler.

    Over half of the rows, and of the columns, must be on it.

    Args:
        Y, alpha, device, dtype, progress: As for `diagnose`, but Y is one table.
    """
    table = one_table(Y)
    alpha = probability(alpha, "alpha")
    how = How(device, dtype, progress)
    n, p = table.shape
    whole = diagnosed(table, alpha, how)
    cells = np.asarray(table.cells, float)
    filled = np.asarray(whole.biplot.check_data().cells, float)
    floor = float(whole.evidence.slack) / p / n
    every = np.ones(n, bool), np.ones(p, bool)
    rows, columns = every
    for _ in range(3):
        before = rows, columns
        rows = _on_line(cells[:, columns], filled[:, columns], floor, alpha, how)
        columns = _on_line(cells[rows].T, filled[rows].T, floor, alpha, how)
        if all(map(np.array_equal, before, (rows, columns), strict=True)):
            break

    def cost(found: Subtable) -> float:
        counts = np.r_[parameter_counts(n, p), np.inf]
        off = len(found.off_rows + found.off_columns)
        return counts[found.rest.evidence.chosen] + _PRICE * off

    options = [Subtable(whole, whole, *every)]
    each = ([side] + [x] * (not x.all()) for side, x in zip(every, (rows, columns), strict=True))
    for kept in list(itertools.product(*each))[1:]:
        i, j = map(np.flatnonzero, kept)
        part = Table(cells[i][:, j], pick(table.row_names, i), pick(table.column_names, j))
        with contextlib.suppress(InputError), quietly():
            rest = diagnosed(part, alpha, how)
            options.append(Subtable(whole, rest, frozen(kept[0]), frozen(kept[1])))
    best = min(options, key=cost)
    filled_table = replace(table, cells=filled)
    i, j = np.flatnonzero(best.kept_rows), np.flatnonzero(best.kept_columns)
    fit = best.rest.biplot
    if best.off_rows:
        off = filled_table.take(np.flatnonzero(~best.kept_rows), j)
        fit = fit.supplement(rows=off, **how._asdict())
    if best.off_columns:
        off = filled_table.take(i, np.flatnonzero(~best.kept_columns))
        fit = fit.supplement(columns=off, **how._asdict())
    return replace(best, rest=replace(best.rest, biplot=fit))


def _on_line(
    cells: np.ndarray, filled: np.ndarray, floor: float, alpha: float, how: How
) -> np.ndarray:
    """Which rows, as points, lie on one line but for noise.

    The line through the best pair of rows gives half of them. Others join if an F test lets them.
    """
    from scipy.special import fdtrc

    n, p = cells.shape
    free = (cells == cells).sum(axis=1) - 1
    half = max(3, n // 2 + 1)
    kept = np.zeros(n, bool)
    if half >= n or free.min() < 1:
        return ~kept
    rng, best = np.random.default_rng(0), np.inf
    sample = filled[:, rng.permutation(p)[:200]]
    pairs = itertools.combinations(range(n), 2) if n <= 16 else rng.integers(n, size=(_PAIRS, 2))
    for i, k in pairs:
        moves = sample - sample[i]
        left = moves - np.outer(divide(moves @ moves[k], moves[k] @ moves[k]), moves[k])
        squares = np.square(left).sum(axis=1)
        if (total := np.partition(squares, half - 1)[:half].sum()) < best:
            best, nearest = total, np.argsort(squares, kind="stable")[:half]
    kept[nearest] = True
    for _ in range(20):
        try:
            with quietly():
                line = pca(cells, 1, row_weights=kept, penalty=0, **how._asdict())
        except InputError:
            return np.ones(n, bool)
        squares = np.nansum(np.square(cells - line.reconstruct()), axis=1)
        along = line.scores[:, 0]
        freedom = max(free[kept].sum() - 2 * (p - 1), 1)
        noise = max(squares[kept].sum() / freedom, floor * n * p / freedom)
        spread = 1 + 1 / kept.sum() + divide(along**2, np.square(along[kept]).sum())
        # The rows that are in were chosen for being close, which the wide margin allows for.
        joins = fdtrc(free, freedom, squares / free / spread / noise) > alpha / n / 10
        if not (joins & ~kept).any():
            break
        kept |= joins
    return kept
