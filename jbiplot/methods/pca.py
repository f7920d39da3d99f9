"""Principal component analysis."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime, Together
from ..engine.weighted import Options
from ..results import Biplot
from ..results.parts import Source
from ..tables import InputError, as_table
from ..tables.align import Split, as_row_weights, split_off
from ..tables.arguments import flag, is_number, whole_number
from ..tables.coverage import as_cell_weights
from ..transforms import parse_center
from .path import components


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

    options = Options(rank, centring, scale, penalty, robust)
    fit = components(table, others and others.active, row_weights, runtime, options)
    how = {"device": device, "dtype": dtype, "progress": progress}
    source = Source(table, others and others.active, how)
    return with_supplements(replace(fit, source=source), parts, others, how)


def with_supplements(fit: Any, parts: Split, others: Split | None, how: dict) -> Any:
    """`others` are the parts of the cell weights."""
    fit = replace(fit, rows_aside=tuple(np.flatnonzero(parts.aside[0]).tolist()))
    if parts.rows:
        fit = fit.supplement(rows=parts.rows, weights=others and others.rows, **how)
    if parts.columns:
        fit = fit.supplement(columns=parts.columns, weights=others and others.columns, **how)
    return fit
