"""Principal component analysis."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Center, Runtime, Together, decompose, has_early_gap
from ..engine.weighted import Options, fit_weighted
from ..results import Biplot
from ..results.parts import Source
from ..tables import InputError, Table, as_table
from ..tables.align import as_row_weights, split_off
from ..tables.arguments import flag, is_number, whole_number
from ..tables.coverage import as_cell_weights, common_weight
from ..tables.errors import MissingCells
from ..transforms import parse_center
from . import assemble


def pca(
    X: Any,
    rank: int = 2,
    center: bool | str = True,
    scale: bool = False,
    weights: Any = None,
    row_weights: Any = None,
    *,
    penalty: float | None = None,
    robust: bool = False,
    supplementary_rows: Any = None,
    supplementary_columns: Any = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Biplot:
    """The principal component biplot of a table, or of each table in a stack.

    Args:
        X: An array (n, p), a pandas, polars or Arrow frame, a sparse matrix, a file or array that
            is read in blocks, or a stack (batch, n, p). NaN marks a missing cell.
        rank: The number of axes. It is lowered to what the table's shape supports.
        center: True for column means, False, "grand", "rows" or "both".
        scale: Divide each centred column by its root mean square (divisor n - 1), as R does.
        weights: One for each cell, not negative. A cell of weight 0 counts as missing.
        row_weights: (n,) or (batch, n), not negative. A row of weight 0 is only projected.
        penalty: The weight, relative to the mean one, with which missing cells are drawn towards
            the means. 0 is plain least squares; by default it follows the noise in the data.
        robust: Let the residuals lower the weights of outlying cells and rows.
        supplementary_rows, supplementary_columns: Names or positions in `X` to show but not fit.
        device: "cpu", "gpu", "gpu:1", "tpu", "local", or JAX devices; by default all of JAX's.
        dtype: "float64" or "float32", for the decomposition. Results are float64 either way.
        progress: Show a bar always, never, or by default for long work on a terminal.
    """
    table, rank = as_table(X), whole_number(rank, "rank")
    centring, scale, robust = parse_center(center), flag(scale, "scale"), flag(robust, "robust")
    if penalty is not None and not (is_number(penalty) and penalty >= 0):
        raise InputError(f"penalty must be a number of at least 0, or None, not {penalty!r}.")
    cell_weights = None if weights is None else as_cell_weights(weights, table)
    row_weights = None if row_weights is None else as_row_weights(row_weights, table)
    parts = split_off(table, row_weights, supplementary_rows, supplementary_columns)
    table, row_weights = parts.active, parts.weights
    others = split_off(cell_weights, None, *parts.aside) if cell_weights else None
    runtime = Runtime.choose(table.cells, Together(device), dtype, progress)

    options = Options(
        min(rank, supported_rank(table, row_weights, centring)), centring, scale, penalty, robust
    )
    runtime.cluster.meet(
        (options, weights is None, row_weights is None or row_weights.sum().round(6))
    )
    fit = _fit(table, others and others.active, row_weights, runtime, options, rank)
    how = {"device": device, "dtype": dtype, "progress": progress}
    source = Source(table, others and others.active, how)
    fit = replace(fit, source=source, rows_aside=tuple(np.flatnonzero(parts.aside[0]).tolist()))
    if parts.rows:
        fit = fit.supplement(rows=parts.rows, weights=others and others.rows, **how)
    if parts.columns:
        fit = fit.supplement(columns=parts.columns, weights=others and others.columns, **how)
    return fit


def options_of(fit: Biplot, hold: bool) -> dict[str, Any]:
    """The options of `pca` behind a fit. With `hold`, its penalty is not chosen anew."""
    center, weighting = fit.transform.center, fit.weighting
    options = {"center": center != "none" and center, "scale": fit.transform.scaled}
    if weighting is None:
        return options
    penalty = weighting.penalty if hold else weighting.given_penalty
    return options | {"penalty": penalty, "robust": weighting.robust_cells is not None}


def supported_rank(table: Table, row_weights: np.ndarray | None, center: Center) -> int:
    n, p = table.shape[-2:]
    if n < 2:
        raise InputError("PCA needs at least 2 rows, but the table has 1.")
    if row_weights is not None:
        n = int(np.count_nonzero(row_weights, axis=-1).max())
    if p == 1 and center in ("rows", "both"):
        raise InputError(f"center={center!r} leaves nothing of a table with one column.")
    return min(n - (center in ("columns", "both")), p - (center in ("rows", "both")))


def _fit(
    table: Table,
    weights: Table | None,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    options: Options,
    asked: int,
) -> Biplot:
    """By the SVD where all cells weigh the same, and by alternating regressions otherwise."""
    level = 1.0 if weights is None else common_weight(weights)
    if level and not options.robust and not has_early_gap(table.cells, runtime):
        with contextlib.suppress(MissingCells):
            found, route = decompose(table, row_weights, runtime, *options[:3])
            found = found._replace(svd=found.svd._replace(loss=found.svd.loss * level))
            return assemble.biplot(table, found, route, row_weights, runtime, options, asked)
    weighted = fit_weighted(table, weights, row_weights, runtime, options)
    return assemble.weighted_biplot(
        table, weighted, weights is not None, row_weights, runtime, options, asked
    )
