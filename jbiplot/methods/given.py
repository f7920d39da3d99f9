"""The biplot of any pair of factor matrices."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from ..engine import axis_signs
from ..results.given import Factors
from ..results.parts import Points, Spectrum
from ..results.records import frozen
from ..tables import InputError, Names, Table, as_table
from ..tables.align import is_unnamed, per_row
from ..tables.arguments import choice
from ..tables.convert import as_numbers, check_columns, index_names
from ..tables.errors import counted
from ..transforms import Standardization
from ..transforms.bases import triangle_of

_LARGEST = 1e70
"""The product's squares stay finite below this."""


def from_factors(
    rows: Any,
    columns: Any,
    axes: str = "given",
    *,
    row_names: Any = None,
    column_names: Any = None,
    center: Any = None,
    scale: Any = None,
) -> Factors:
    """The biplot whose inner products are `rows @ columns.T`, for factors from any source.

    Without the table that they approximate, it states no shares and has no measures of fit.

    Args:
        rows: (n, k), an array or a frame. A pandas index names the rows.
        columns: (p, k), such as scikit-learn's `components_.T`. The factors need not be orthogonal.
        axes: "given" keeps the factors as they are. "principal" turns them to the singular vectors
            of their product, so that the first two axes are its best plane.
        row_names, column_names: Names in place of those of the frames.
        center, scale: (p,), what was subtracted from the table's columns and what then divided
            them. With these, calibrated axes and `reconstruct()` are in the data's own units.
    """
    is_principal = choice(axes, "axes", ("given", "principal")) == "principal"
    left, right = _factor(rows, "rows", row_names), _factor(columns, "columns", column_names)
    check_columns(right.row_names, [True] * right.shape[0], None)
    a, b = left.cells, _in_order_of(left, right)
    if is_principal:
        a, b = _principal(a, b)
    s = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    if not s.any():
        raise InputError("The factors are zero or too small to square: there is nothing to draw.")
    null = s <= is_principal * 8 * np.finfo(float).eps * s.max()
    return Factors(
        method="factors",
        default_scaling="form",
        transform=_units(center, scale, right.row_names),
        spectrum=Spectrum(frozen(s), 0.0, 0.0, 0.0, "given", frozen(null), "float64"),
        rows=_points(left.row_names, a, b),
        columns=_points(right.row_names, b, a),
        is_principal=is_principal,
    )


def _factor(data: Any, what: str, names: Any) -> Table:
    """A checked copy, since the result keeps it."""
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    elif isinstance(data, list | tuple | np.ndarray):
        cells = as_numbers(data, what)
        data = cells[:, None] if cells.ndim == 1 else cells
    table = as_table(data)
    if table.is_stack:
        raise InputError(f"{what} must be one matrix, but its shape is {table.shape}.")
    table = replace(table, cells=np.array(table.cells, np.float64))
    if found := table.find(lambda x: ~(abs(x) < _LARGEST)):
        raise InputError(
            f"In {what}, the cell at {table.place(found[0])} is {found[1]:g}. Factors must be "
            f"finite, and smaller than {_LARGEST:g}."
        )
    if names is None:
        return table
    import pandas as pd

    if isinstance(names, str) or not np.iterable(names):
        raise InputError(f"{what[:-1]}_names must be a list of names, not {names!r}.")
    n = table.shape[0]
    # One name too many is enough to refuse an endless supply.
    taken = names if isinstance(names, pd.Index) else pd.Index(list(islice(names, n + 1)))
    if len(taken) != n:
        count = "too many names" if len(taken) > n else counted(len(taken), "name")
        raise InputError(f"{what[:-1]}_names has {count} for {counted(n, what[:-1])}.")
    return replace(table, row_names=index_names(taken))


def _in_order_of(left: Table, right: Table) -> np.ndarray:
    """The `right` factors, matched by name if both sides call theirs the same."""
    k = left.shape[1]
    if right.shape[1] != k:
        raise InputError(
            f"rows and columns need one column for each factor, but their shapes are {left.shape} "
            f"and {right.shape}." + " Pass columns.T." * (right.shape[0] == k)
        )
    if is_unnamed(left.column_names) or set(left.column_names) != set(right.column_names):
        return right.cells
    return right.cells[:, [right.column_names.index(name) for name in left.column_names]]


def _principal(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """U S and V of a @ b.T, which is never formed."""
    basis, triangle = np.linalg.qr(b)
    scores = a @ triangle.T
    turn = np.linalg.svd(triangle_of(scores), full_matrices=False)[2].T
    turn = turn * axis_signs(basis @ turn)
    return scores @ turn, basis @ turn


def _points(names: Names, own: np.ndarray, other: np.ndarray) -> Points:
    squares = np.square(own @ triangle_of(other).T).sum(axis=1)
    return Points(names, frozen(own), frozen(squares))


def _units(center: Any, scale: Any, names: Names) -> Standardization:
    def each(values: Any, what: str, otherwise: float) -> np.ndarray:
        if values is None:
            return frozen(np.full(len(names), otherwise))
        found = as_numbers(per_row(values, names, what, "column"), what).astype(np.float64)
        if found.ndim != 1 or not np.isfinite(found).all():
            raise InputError(f"{what} needs one finite number for each column.")
        return frozen(found)

    offset, divisors = each(center, "center", 0.0), each(scale, "scale", 1.0)
    if (divisors <= 0).any():
        raise InputError(f"The scale of column {names[int(divisors.argmin())]!r} is not positive.")
    return Standardization(
        "none" if center is None else "columns", scale is not None, offset, divisors
    )
