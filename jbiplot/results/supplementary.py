"""Placing rows and columns that took no part in a fit."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime
from ..tables import InputError, Table
from ..tables.align import new_columns, new_rows
from .parts import Points
from .records import divide, frozen

if TYPE_CHECKING:
    from .biplot import Biplot


def place_rows(fit: Biplot, data: Any, options: tuple) -> Points:
    table = _for_each_member(new_rows(data, fit.column_names), fit)
    runtime = Runtime.choose(table.cells, *options)
    scores, squares = fit.transform.project_rows(table, fit.columns.coordinates, runtime)
    return Points(table.row_names, frozen(scores), frozen(squares))


def place_columns(fit: Biplot, data: Any, options: tuple) -> Points:
    """Each column's weighted regression on the scores."""
    table = _for_each_member(new_columns(data, fit.row_names), fit)
    runtime = Runtime.choose(table.cells, *options)
    weights = np.ones(table.shape[:-1]) if fit.row_weights is None else fit.row_weights
    s = np.where(fit.spectrum.null, 0, fit.singular_values)[..., None, :]
    left = divide(fit.rows.coordinates, s)
    products, squares = fit.transform.project_columns(table, weights, left, runtime)
    return Points(table.column_names, frozen(divide(products, s)), frozen(squares))


def checked_data(fit: Biplot, data: Any) -> Table:
    """The scores and the rows' sums of squares are the fingerprint: the fit took them anyway."""
    if data is None and fit.source is None:
        raise InputError("A loaded fit holds no data. Pass the fitted table as data=.")
    table = fit.source.table if fit.source and data is None else new_rows(data, fit.column_names)
    if table.shape[:-1] != fit.rows.squares.shape:
        raise InputError(
            f"The data has shape {table.shape}, which is not that of the fitted table."
        )
    now = place_rows(fit, table, (None, None, False))
    size = np.sqrt(fit.rows.squares)
    moved = abs(now.coordinates - fit.rows.coordinates).max(axis=-1)
    moved += abs(np.sqrt(now.squares) - size)
    # The resolution follows the fit's precision; scores are certified to within 1e5 times it.
    allowed = np.minimum(
        1e5 * np.asarray(fit.spectrum.resolution), 1e-4 * fit.singular_values[..., 0]
    )
    if (changed := moved > allowed[..., None]).any():
        row = fit.row_names[np.argwhere(changed)[0][-1]]
        raise InputError(f"The data is not what was fitted: row {row!r} differs. Fit it again.")
    return table


def _for_each_member(table: Table, fit: Biplot) -> Table:
    """One new table serves every member of a stack."""
    if fit.is_stack and not table.is_stack:
        return replace(table, cells=np.broadcast_to(table.cells, (len(fit), *table.shape)))
    if table.shape[:-2] != fit.singular_values.shape[:-1]:
        fitted = f"a stack of {len(fit):,}" if fit.is_stack else "one table"
        raise InputError(
            f"The new data is a stack of {table.shape[0]:,}, but the fit is of {fitted}."
        )
    return table
