"""Matrices whose rows and columns are the same objects."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .align import is_unnamed
from .convert import as_table
from .errors import InputError, listing, warn
from .table import Table


def as_square(data: Any) -> Table:
    """With its columns in the rows' order."""
    table = as_table(data)
    if table.is_stack or table.shape[0] != table.shape[1] or table.shape[0] < 2:
        hint = " Are the row names one of its columns?" * (table.shape[-1] == table.shape[-2] + 1)
        raise InputError(f"This needs one square matrix, but the shape is {table.shape}.{hint}")
    names = table.column_names if is_unnamed(table.row_names) else table.row_names
    if not is_unnamed(table.row_names) and not is_unnamed(table.column_names):
        rows, columns = ([str(x) for x in own] for own in (names, table.column_names))
        if set(rows) != set(columns):
            rows, columns = (
                [" ".join(x.split()).casefold() for x in own] for own in (rows, columns)
            )
        if only := set(rows) ^ set(columns):
            odd = (
                [x for x, key in zip(own, keys, strict=True) if key in only]
                for own, keys in ((names, rows), (table.column_names, columns))
            )
            raise InputError(
                "The rows and columns must be the same objects, but only the rows have {} and only "
                "the columns {}.".format(*(listing(x) or "none" for x in odd))
            )
        if rows != columns:
            if len(set(rows)) < len(rows):
                raise InputError("The names repeat, and the columns have them in another order.")
            place = {name: j for j, name in enumerate(columns)}
            table = table.take(columns=np.array([place[name] for name in rows]))
            warn("The columns were in another order than the rows, and have been matched by name.")
    return replace(table, row_names=names, column_names=names)


def symmetrized(table: Table, what: str = "A symmetric display") -> Table:
    """Exactly symmetric. One of two mirrored cells may be missing, or off by rounding."""
    cells = np.asarray(table.cells)
    whole = np.where(cells == cells, cells, cells.T).astype(float)
    own = replace(table, cells=whole)
    if bad := own.find(lambda x: ~np.isfinite(x)):
        value = "missing, as is its mirror image" if np.isnan(bad[1]) else bad[1]
        raise InputError(
            f"{what} must be complete, but the cell at {own.place(bad[0])} is {value}."
        )
    off = abs(whole - whole.T)
    if off.max() > (1e-6 if cells.dtype == np.float32 else 1e-10) * abs(whole).max():
        i, j = map(int, np.unravel_index(off.argmax(), off.shape))
        raise InputError(
            f"The matrix is not symmetric: the cell at {table.place((i, j))} is "
            f"{whole[i, j]:.12g}, and its mirror image {whole[j, i]:.12g}. Average it with its "
            "transpose, or use jb.skew or jb.hermitian."
        )
    return replace(own, cells=(whole + whole.T) / 2) if off.any() else own
