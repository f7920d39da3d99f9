"""Margins that were saved with a table of counts or parts, and would be fitted as part of it."""

from __future__ import annotations

import re

import numpy as np

from .errors import warn
from .table import Table

_TOTAL = re.compile(r"((grand|row|column) )?(totals?|sums?|all):?", re.IGNORECASE)


def without_totals(table: Table) -> Table:
    """Without a last column or row that is called a total and adds up."""
    if table.is_stack:
        return table
    if table.shape[1] > 2 and _TOTAL.fullmatch(str(name := table.column_names[-1]).strip()):
        cells = np.asarray(table.cells[:1000], np.float64)
        if np.allclose(np.nansum(cells[:, :-1], axis=1), cells[:, -1], rtol=5e-3):
            warn(f"Left out the column {name!r}, which holds the rows' totals.")
            table = table.take(columns=slice(-1))
    if table.shape[0] > 2 and _TOTAL.fullmatch(str(name := table.row_names[-1]).strip()):
        cells = np.asarray(table.cells[:, :1000], np.float64)
        if np.allclose(np.nansum(cells[:-1], axis=0), cells[-1], rtol=5e-3):
            warn(f"Left out the row {name!r}, which holds the columns' totals.")
            table = table.take(slice(-1))
    return table
