"""Principal component analysis."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.weighted import Options
from ..results import Biplot
from ..results.parts import Source
from ..tables import as_table
from ..tables.align import Split, as_row_weights, split_off
from ..tables.arguments import flag, not_negative, whole_number
from ..tables.coverage import as_cell_weights
from ..transforms import parse_center
from .path import How, components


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
    table = as_table(X)
    options = Options(
        rank=whole_number(rank, "rank"),
        center=parse_center(center),
        scale=flag(scale, "scale"),
        penalty=None if penalty is None else not_negative(penalty, "penalty"),
        robust=flag(robust, "robust"),
    )
    cell_weights = None if weights is None else as_cell_weights(weights, table)
    row_weights = None if row_weights is None else as_row_weights(row_weights, table)
    parts = split_off(table, row_weights, supplementary_rows, supplementary_columns)
    weight_parts = None if cell_weights is None else split_off(cell_weights, None, *parts.aside)
    active_weights = weight_parts and weight_parts.active

    how = How(device, dtype, progress)
    fit = components(
        parts.active, active_weights, parts.weights, how.runtime(parts.active), options
    )
    if active_weights and not np.isfinite(fit.total + fit.loss).all():
        raise parts.active.invalid(gaps_allowed=True)
    fit = replace(fit, source=Source(parts.active, active_weights, how._asdict()))
    return with_supplements(fit, parts, weight_parts, how)


def with_supplements(fit: Any, parts: Split, weights: Split | None, how: How) -> Any:
    """`weights` are the same parts of the cell weights."""
    if parts.rows:
        fit = replace(fit, rows_aside=tuple(np.flatnonzero(parts.aside[0]).tolist()))
        fit = fit.supplement(rows=parts.rows, weights=weights and weights.rows, **how._asdict())
    if parts.columns:
        own = weights and weights.columns
        fit = fit.supplement(columns=parts.columns, weights=own, **how._asdict())
    return fit
