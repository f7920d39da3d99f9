"""The engine's entry points: named tables in, NumPy out, and failures put into words."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from jbiplot_kernels import Components, Status
from jbiplot_kernels.centering import Center
from jbiplot_kernels.numerics import reciprocal

from ..tables import ConvergenceError, Table
from ..tables.errors import named
from . import stack
from .runtime import Runtime
from .single import OutOfRange, decompose_table, open_view


def decompose(
    table: Table,
    weights: np.ndarray | None,
    runtime: Runtime,
    rank: int,
    center: Center,
    scale: bool,
) -> tuple[Components, np.ndarray]:
    """The certified components of a table or a stack, and the name of each one's route."""
    options: dict[str, Any] = {"rank": rank, "center": center, "scale": scale}
    with runtime.running():
        if table.is_stack and stack.fits_in_kernel(table.shape):
            fit, exact = stack.decompose_stack(table.cells, weights, runtime, **options)
            check_members(table, np.asarray(fit.svd.status))
            return fit, np.array(["gram", "exact"])[exact.astype(np.intp)]
        try:
            if not table.is_stack:
                fit, route = decompose_table(table.cells, weights, runtime, **options)
                return fit, np.array(route)
            each = [None] * table.shape[0] if weights is None else weights
            fits, routes = zip(
                *(
                    decompose_table(table.cells[i], w, runtime, **options)
                    for i, w in enumerate(each)
                ),
                strict=True,
            )
        except OutOfRange:
            raise table.invalid() from None
    return jax.tree.map(lambda *parts: np.stack(parts), *fits), np.array(routes)


def project_rows(
    table: Table,
    runtime: Runtime,
    center: Center,
    offset: np.ndarray,
    scale: np.ndarray,
    loadings: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and sums of squares of new rows; `table` is a stack if `loadings` is."""
    with runtime.running():
        if table.is_stack:
            found = stack.project_members(table.cells, runtime, (offset, scale, loadings), center)
        else:
            view = open_view(table.cells, runtime, center, int(table.shape[1] > 2**16))
            found = view.having(1, offset=offset, factor=reciprocal(scale)).scores(loadings)[:2]
    return _finite(table, *found)


def project_columns(
    table: Table,
    runtime: Runtime,
    weights: np.ndarray,
    left: np.ndarray,
    center: Center,
    scale: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Z'W left and the sums of squares of new columns, standardised each on its own."""
    with runtime.running():
        if table.is_stack:
            found = stack.regress_members(table.cells, runtime, weights, left, center, scale)
            return _finite(table, *found)
        cells = np.asarray(table.cells)[None]
        found = stack.regress_members(cells, runtime, weights[None], left[None], center, scale)
    return _finite(table, found[0][0], found[1][0])


def _finite(table: Table, values: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not (np.isfinite(values).all() and np.isfinite(squares).all()):
        raise table.invalid()
    return values.astype(np.float64, copy=False), squares.astype(np.float64, copy=False)


def check_members(table: Table, status: np.ndarray) -> None:
    if (status == Status.INVALID).any():
        raise table.invalid()
    if status.any():
        raise ConvergenceError(
            f"The device's SVD failed on {named('table', np.flatnonzero(status))} of the stack. "
            "Try device='cpu' and dtype='float64'."
        )
