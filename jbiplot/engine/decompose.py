"""The engine's entry points: named tables in, NumPy out, and failures put into words."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jbiplot_kernels import Components, Status
from jbiplot_kernels.centering import Center, Scale
from jbiplot_kernels.numerics import reciprocal

from ..tables import ConvergenceError, InputError, Source, Table
from ..tables.errors import named
from ..tables.sources import member_of
from . import stack
from .blocks import Blocks
from .effects import standardized_view
from .members import each_member
from .runtime import Runtime
from .single import OutOfRange, decompose_table, open_view


def decompose(
    table: Table,
    weights: np.ndarray | None,
    runtime: Runtime,
    rank: int,
    center: Center,
    scale: Scale,
) -> tuple[Components, np.ndarray]:
    """The certified components of a table or a stack, and the name of each one's route."""
    options: dict[str, Any] = {"rank": rank, "center": center, "scale": scale}
    with runtime.running():
        if table.is_stack and stack.fits_in_kernel(table.shape):
            fit, exact = stack.decompose_stack(table.cells, weights, runtime, **options)
            check_members(table, np.asarray(fit.svd.status))
            return fit, np.array(["gram", "exact"])[exact.astype(np.intp)]

        def one(member: Table, runtime: Runtime, weights: Any) -> tuple[Components, np.ndarray]:
            try:
                fit, route = decompose_table(member.cells, weights, runtime, **options)
            except OutOfRange:
                raise _unusable(table, runtime) from None
            return fit, np.array(route, "U6")

        if table.is_stack:
            return each_member(one, table, runtime, weights)
        return one(table, runtime, weights)


def project_rows(
    table: Table,
    runtime: Runtime,
    center: Center,
    offset: np.ndarray,
    scale: np.ndarray,
    loadings: np.ndarray,
    then: Callable | None = None,
) -> Any:
    """Scores and sums of squares of new rows; `table` is a stack if `loadings` is.

    Or just `then`(a slice of the table's first axis, those two), put together.
    """

    def kept(part: slice, found: tuple) -> tuple:
        scores, squares = (x.astype(np.float64, copy=False) for x in found)
        finite = np.isfinite(squares) & np.isfinite(scores).all()
        return finite, (scores, squares) if then is None else then(part, scores, squares)

    def one(member: Table, runtime: Runtime, *fitted: np.ndarray) -> tuple:
        n, p = member.shape
        axis = int(p > 2**16 and (n < p or not isinstance(member.cells, Source)))
        view = open_view(member.cells, runtime, center, axis)
        factor = None if (fitted[1] == 1).all() else reciprocal(fitted[1])
        view = view.having(1, offset=fitted[0], factor=factor)
        return view.each_row(fitted[2], (lambda _, x: x) if table.is_stack else kept)

    fitted = offset, scale, loadings
    with runtime.running():
        if not table.is_stack:
            finite, found = one(table, runtime, *fitted)
        elif stack.fits_in_kernel(table.shape):
            finite, found = kept(
                slice(None), stack.project_members(table.cells, runtime, fitted, center)
            )
        else:
            finite, found = kept(slice(None), each_member(one, table, runtime, *fitted))
    if not finite.all():
        raise table.invalid()
    return found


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
        if isinstance(table.cells, Source):
            view, own = standardized_view(table, weights, scale, runtime, center)
            return _finite(table, view.across(left.T * weights).T, own.squares)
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


def has_early_gap(cells: Any, runtime: Runtime) -> bool:
    """Whether the first few cells include a missing one, which saves trying the complete route."""
    first, cluster = member_of(cells, 0) if cells.ndim == 3 else cells, runtime.cluster
    found: Any = False
    with cluster.apart("looking for gaps"):
        parts = Blocks(cells, runtime).parts() if cluster.size > 1 else [(0, cells.shape[0], None)]
        if stop := next((stop for start, stop, _ in parts if not start), 0):
            rows = min(2**13 // cells.shape[-1] + 1, stop if cells.ndim == 2 else cells.shape[1])
            found = np.isnan(np.asarray(first[:rows], np.float64)).any()
    return bool(cluster.gathered(np.array(found)).any())


def _unusable(table: Table, runtime: Runtime) -> InputError:
    """`table.invalid`, for which each process first searches its own rows."""
    if runtime.cluster.size > 1 and not table.is_stack:
        with runtime.cluster.apart("searching"):
            for start, stop, _ in Blocks(table.cells, runtime).parts():
                if (own := table.take(slice(start, stop))).find(lambda x: ~np.isfinite(x)):
                    raise own.invalid()
    return table.invalid()
