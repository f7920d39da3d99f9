"""Rows with too few cells for a regression on the axes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..tables import Table
from ..tables.align import as_row_weights


def rows_with_fewer(table: Table, cells: int) -> np.ndarray:
    """The rows that have a gap and fewer observed `cells` than this."""
    if not table.find(np.isnan):
        return np.zeros(0, np.intp)
    if table.find(np.isinf):
        raise table.invalid(gaps_allowed=True)
    observed = [np.count_nonzero(chunk == chunk, axis=1) for _, chunk in table.chunks()]
    return np.flatnonzero(np.concatenate(observed) < min(cells, table.shape[1]))


def with_means(table: Table, rows: np.ndarray, weights: Any) -> Table:
    """A column without observed cells keeps its gaps, for the method to name."""
    cells = np.array(table.cells, np.float64)
    w = np.ones(len(cells)) if weights is None else as_row_weights(weights, table)
    masses = w @ (cells == cells)
    means = w @ np.nan_to_num(cells) / np.where(masses, masses, np.nan)
    cells[rows] = np.where(np.isnan(cells[rows]), means, cells[rows])
    return replace(table, cells=cells)
