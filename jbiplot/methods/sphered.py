"""Sphering: the coordinates in which a table's scatter is the identity."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import Runtime
from ..engine.effects import group_root
from ..engine.lapack import one_blas_thread
from ..results.records import frozen
from ..results.sphered import Sphering
from ..tables import InputError, Table, as_table
from ..tables.coverage import check_underflow, complete
from ..tables.errors import counted
from ..tables.limits import check_limit, check_memory
from ..tables.table import flagged
from ..transforms import Standardization
from ..transforms.bases import NEGLIGIBLE

MOST_COLUMNS = 2000


def tall_table(X: Any) -> Table:
    table = as_table(X)
    if table.is_stack:
        raise InputError(f"This needs one table, not a stack of shape {table.shape}.")
    n, p = table.shape
    remedy = "Use leading principal components."
    check_limit(p, MOST_COLUMNS, "columns", "Sphering", remedy)
    if n < p + 2:
        raise InputError(
            f"The scatter matrix is singular or says nothing: {counted(p, 'column')} need at least "
            f"{p + 2:,} rows, not {n:,}. {remedy}"
        )
    return table


def moments(table: Table, runtime: Runtime) -> tuple[np.ndarray, np.ndarray]:
    """The means, and a root of the covariance matrix."""
    n = table.shape[0]
    with complete(table, "Sphering"):
        means, origin, root = group_root(table, np.zeros(n, np.intp), np.ones(n), 1, runtime)
    return origin + means[0], np.asarray(root) / np.sqrt(n - 1)


def sphering_of(table: Table, center: np.ndarray, root: np.ndarray) -> Sphering:
    """By the symmetric root of the correlations, which stays closest to the variables."""
    scale = np.linalg.norm(root, axis=0)
    check_underflow(table, scale < 1e-125)
    involved = scale <= 4e-16 * abs(center)
    if not involved.any():
        with one_blas_thread():
            _, values, axes = np.linalg.svd(root / scale)
        involved = abs(axes[values < NEGLIGIBLE]).max(axis=0, initial=0) > 1e-4
    if involved.any():
        names = flagged("column", table.column_names, involved)
        raise InputError(
            f"The scatter matrix is singular, through {names}. Drop a constant or dependent one."
        )
    transform = Standardization("columns", True, frozen(center), frozen(scale))
    return Sphering(transform, frozen(axes.T / values @ axes), table.row_names, table.column_names)


def sphered(table: Table, runtime: Runtime) -> tuple[Sphering, np.ndarray]:
    """The rows with the identity as their covariance, for the divisor n."""
    n, p = table.shape
    check_memory(3 * n * p, "The sphered table")
    own = sphering_of(table, *moments(table, runtime))
    return own, own.transform.project_rows(table, own.whitening, runtime)[0] * np.sqrt(n / (n - 1))
