"""Fitting with cells held out, and predicting them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from jbiplot_kernels.numerics import reciprocal
from jbiplot_kernels.penalty import FIRST_GUESS, LOOSE

from ...tables import Table, as_table
from ...tables.coverage import check_coverage, invalid_weights
from ..runtime import Runtime
from ..single import OutOfRange
from . import penalty
from .canonical import canonical
from .fit import Fitter, Options
from .sheet import WHOLE_CELLS, Sheet
from .survey import take_census

_SWEEPS = 30
"""About so many in a search, which makes even small folds worth a core each."""


def held_out_errors(
    table: Table,
    weights: Table | None,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    options: Options,
    folds: np.ndarray,
) -> np.ndarray:
    """(rank + 1, folds): the weighted mean squared error, for each rank from 0, of each fold.

    `folds` (n, p) numbers each cell's fold. The folds of a small table are fitted as one stack,
    and lower ranks by leaving axes at zero, so that one compilation serves them all.
    """
    x, given = np.asarray(table.cells), None if weights is None else np.asarray(weights.cells)
    numbers = np.arange(folds.max() + 1)
    with runtime.running():
        try:
            census = take_census(Sheet.open(table, weights, row_weights, runtime))
            check_coverage(table, weights, row_weights, census.counts, 1, [1, 2])
            batches = [numbers] if x.size <= WHOLE_CELLS else numbers[:, None]
            parts = [
                _errors(x, given, row_weights, runtime, options, folds == batch[:, None, None])
                for batch in batches
            ]
        except OutOfRange:
            raise invalid_weights(table, weights) from None
    return np.concatenate(parts, axis=1)


def _errors(
    x: np.ndarray,
    given: np.ndarray | None,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    options: Options,
    hidden: np.ndarray,
) -> np.ndarray:
    count = len(hidden)
    training = ~hidden if given is None else given * ~hidden
    rows = None if row_weights is None else np.broadcast_to(row_weights, hidden.shape[:2])
    cells, training = (
        (np.broadcast_to(x, hidden.shape), training) if count > 1 else (x, training[0])
    )
    sheet = Sheet.open(as_table(cells), as_table(training), rows, runtime)
    for source in sheet.sources:
        source.work = _SWEEPS
    fitter = Fitter(sheet, take_census(sheet), options)
    posed = fitter.pose(replace(sheet, gap=np.full(count, FIRST_GUESS)))

    fold, i, j = np.nonzero(hidden & ~np.isnan(x) & (given is None or given > 0))
    # A column that a fold leaves without a spread has nothing to be predicted from.
    w = (fitter.census.counts[1] >= 2)[fold, j] * sheet.margins[0].weights[fold, i]
    w = w if given is None else w * given[i, j]
    scale = fitter.baseline.scale[fold, j]
    errors = np.empty((options.rank + 1, count))
    for rank in range(options.rank + 1):
        problem = replace(posed, used=rank)
        problem, found = penalty.tune(problem, problem.first(LOOSE), problem.census.has_gaps)
        found = problem.resume(found, LOOSE)
        own = problem.measure(found).own
        fit = canonical(
            problem.sheet,
            fitter.baseline,
            options.center,
            found.axes,
            own,
            options.rank,
            sheet.margins[0].weights,
        )
        left = (
            x[i, j]
            - fit.offset[fold, j]
            - (0 if fit.row_offset is None else fit.row_offset[fold, i])
        )
        left = left * reciprocal(scale) - np.einsum(
            "ck,ck->c", fit.scores[fold, i, :rank], fit.loadings[fold, j, :rank]
        )
        errors[rank] = np.bincount(fold, w * left**2, count) * reciprocal(
            np.bincount(fold, w, count)
        )
    return errors
