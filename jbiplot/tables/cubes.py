"""Three-way tables, from an array, a long frame, or a wide one with two factors."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from .align import find_name
from .convert import as_numbers, as_table, check_columns
from .errors import InputError, listing
from .groups import Groups, as_groups, warn_of_lookalikes
from .long import Filling, key_column, spread
from .table import Table
from .variables import as_frame

MOST_CELLS = 2**24


class Cube(NamedTuple):
    cells: np.ndarray
    """NaN marks a missing one."""
    factors: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]

    def crossing(self, axis: int) -> Table:
        """One factor in the columns, and the other two crossed in the rows."""
        crossed = itertools.product(*(x for i, x in enumerate(self.levels) if i != axis))
        cells = np.moveaxis(self.cells, axis, 2).reshape(-1, self.cells.shape[axis])
        return Table(cells, tuple(map(" ".join, crossed)), self.levels[axis])


def as_cube(data: Any, value: Any, factors: Any, filling: Filling | None = None) -> Cube:
    if isinstance(data, Cube):
        return data
    is_frame = hasattr(data, "columns") or isinstance(data, dict)
    if factors is not None and (
        isinstance(factors, str)
        or not np.iterable(factors)
        or len(set(map(str, factors))) not in ((2, 3) if is_frame else (3,))
    ):
        raise InputError(f"factors needs three different names, not {factors!r}.")
    if is_frame:
        cube = _from_frame(as_frame(data).data, value, factors, filling or Filling())
    else:
        cells = as_numbers(data, "The table")
        if cells.ndim != 3 or value is not None or cells.size > MOST_CELLS:
            raise InputError(
                "A three-way table is a long frame, or an array with three axes and up to 2^24 "
                f"cells, which needs no value=. This has the shape {cells.shape}."
            )
        names = tuple(map(str, "ABC" if factors is None else factors))
        given = list(factors.values()) if isinstance(factors, dict) else [None] * 3
        levels = tuple(
            tuple(f"{name}{i}" for i in range(size)) if own is None else tuple(map(str, own))
            for name, size, own in zip(names, cells.shape, given, strict=True)
        )
        if tuple(map(len, levels)) != cells.shape:
            raise InputError(f"The factors' levels do not match the shape {cells.shape}.")
        cube = Cube(cells.astype(float), names, levels)
    for axis, (name, own) in enumerate(zip(cube.factors, cube.levels, strict=True)):
        if len(own) < 2:
            raise InputError(f"The factor {name!r} needs at least 2 levels.")
        seen = (cube.cells == cube.cells).any(axis=tuple({0, 1, 2} - {axis}))
        if not seen.all():
            raise InputError(f"Level {own[seen.argmin()]!r} of {name!r} has no value.")
    if (abs(cube.cells) > 1e140).any():
        raise cube.crossing(2).invalid(gaps_allowed=True)
    return cube


def _from_frame(frame: Any, value: Any, factors: Any, filling: Filling) -> Cube:
    frame = frame.reset_index() if all(frame.index.names) and frame.shape[1] < 4 else frame
    labels = [x for x in frame if frame[x].dtype.kind not in "fiu"]
    factors = None if factors is None else [find_name(frame.columns, x) for x in factors]
    if value is None and _is_wide(frame, factors or labels):
        frame, value, factors = _melted(frame, factors or labels)
    if value is None:
        spare = [x for x in frame if x not in (*(factors or ()), *labels)]
        if len(spare) != 1:
            raise InputError(
                "Name the column of values with value= (--value on the command line), among "
                f"{listing(frame.columns)}."
            )
        value = spare[0]
    value = find_name(frame.columns, value)
    factors = factors or [x for x in frame if x != value]
    if len(factors) != 3 or value in factors:
        raise InputError(
            f"Name three factors besides {value!r} (--factor on the command line), among "
            f"{listing(frame.columns)}."
        )
    keys = [_factor(key_column(frame, name)) for name in factors]
    column = frame[value]
    check_columns([value], [column.dtype.kind in "fiub"], column.to_frame())
    cells = spread(keys, column.to_numpy(np.float64, na_value=np.nan), filling, MOST_CELLS)
    return Cube(cells, tuple(map(str, factors)), tuple(tuple(key.labels) for key in keys))


def _is_wide(frame: Any, factors: list[Any]) -> bool:
    """Whether two factors tell the rows apart, so that the columns are the third's levels."""
    return len(factors) == 2 and frame.shape[1] > 3 and not frame.duplicated(factors).any()


def _melted(frame: Any, factors: list[Any]) -> tuple[Any, str, list[Any]]:
    import pandas as pd

    table = as_table(frame.drop(columns=factors))
    rows, columns = table.shape
    long = frame[factors].iloc[np.repeat(np.arange(rows), columns)].reset_index(drop=True)
    third, value = (name + "_" * (name in factors) for name in ("column", "value"))
    long[third] = pd.Categorical.from_codes(np.tile(np.arange(columns), rows), table.column_names)
    long[value] = np.asarray(table.cells).ravel()
    return long, value, [*factors, third]


def _factor(column: Any) -> Groups:
    """Numbers are sorted, and text keeps the order of its first appearance."""
    import pandas as pd

    if column.dtype.kind not in "fiu" and str(column.dtype) != "category":
        column = column.astype(pd.CategoricalDtype(column.unique()))
    found = as_groups(column.reset_index(drop=True), range(len(column)))
    warn_of_lookalikes(found)
    return found
