"""Matrices whose rows and columns are the same objects."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from .align import is_unnamed
from .convert import as_table
from .errors import InputError, listing, warn
from .limits import check_limit, check_memory
from .table import Names, Table

MOST_OBJECTS = 2**16


def as_square(data: Any, most: int = MOST_OBJECTS, hint: str = "") -> Table:
    """With its columns in the rows' order. The `hint` is for a table that is not square."""
    if isinstance(data, np.ndarray) and data.ndim == 2:
        check_limit(min(data.shape), most, "objects", "This square matrix")
    table = as_table(data)
    n, p = table.shape[-2:]
    if table.is_stack or n != p or n < 2:
        hint = "Are the row names one of its columns? " * (p == n + 1) + hint
        raise InputError(
            f"This needs one square matrix, but the shape is {table.shape}. {hint}".strip()
        )
    check_limit(n, most, "objects", "This square matrix")
    names = table.column_names if is_unnamed(table.row_names) else table.row_names
    if not is_unnamed(table.row_names) and not is_unnamed(table.column_names):
        table = _matched(table)
    return Table(np.asarray(table.cells), names, names)


def _matched(table: Table) -> Table:
    """Names that do not agree as they are may still do so apart from case and spaces."""
    rows, columns = list(map(str, table.row_names)), list(map(str, table.column_names))
    if set(rows) != set(columns):
        rows, columns = ([" ".join(x.split()).casefold() for x in own] for own in (rows, columns))
    if unshared := set(rows) ^ set(columns):

        def odd(names: Names, keys: list[str]) -> str:
            return listing(compress(names, (key in unshared for key in keys))) or "none"

        raise InputError(
            "The rows and columns must be the same objects, but only the rows have "
            f"{odd(table.row_names, rows)} and only the columns {odd(table.column_names, columns)}."
        )
    if rows == columns:
        return table
    if len(set(rows)) < len(rows):
        raise InputError("The names repeat, and the columns have them in another order.")
    warn("The columns were in another order than the rows, and have been matched by name.")
    place = {name: j for j, name in enumerate(columns)}
    return table.take(columns=np.array([place[name] for name in rows]))


def seems_symmetric(products: np.ndarray, mirrored: np.ndarray) -> bool:
    """From generic `products` with a matrix, and the same with its transpose.

    Comparing all cells of a large matrix costs more than its eigenvectors. So only one that fails
    this need be `symmetrized`.
    """
    if not (np.isfinite(products).all() and np.isfinite(mirrored).all()):
        return False
    return bool(abs(products - mirrored).max() <= 1e-13 * abs(products).max())


def symmetrized(table: Table, what: str = "A symmetric display") -> Table:
    """Exactly symmetric. One of two mirrored cells may be missing, or off by rounding."""
    cells = table.cells
    check_memory(3 * cells.size, f"Comparing {len(cells):,} objects' mirrored cells")
    whole = np.where(cells == cells, cells, cells.T).astype(float)
    own = replace(table, cells=whole)
    if bad := own.find(lambda x: ~np.isfinite(x)):
        value = "missing, as is its mirror image" if np.isnan(bad[1]) else bad[1]
        raise InputError(
            f"{what} must be complete, but the cell at {own.place(bad[0])} is {value}."
        )
    own.check_range()
    off = abs(whole - whole.T)
    if off.max() > (1e-6 if cells.dtype == np.float32 else 1e-10) * abs(whole).max():
        i, j = map(int, np.unravel_index(off.argmax(), off.shape))
        raise InputError(
            f"The matrix is not symmetric: the cell at {table.place((i, j))} is "
            f"{whole[i, j]:.12g}, and its mirror image {whole[j, i]:.12g}. Average it with its "
            "transpose, or use jb.skew or jb.hermitian."
        )
    return replace(own, cells=(whole + whole.T) / 2) if off.any() else own
