"""Three-way tables, from an array or a long frame."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np

from .align import find_name
from .convert import as_numbers
from .errors import InputError, listing
from .groups import as_groups, warn_of_lookalikes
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


def as_cube(data: Any, value: Any, factors: Any) -> Cube:
    if isinstance(data, Cube):
        return data
    if factors is not None and (
        isinstance(factors, str) or not np.iterable(factors) or len(set(map(str, factors))) != 3
    ):
        raise InputError(f"factors needs three different names, not {factors!r}.")
    if hasattr(data, "columns") or isinstance(data, dict):
        cube = _from_long(as_frame(data).data, value, factors)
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


def _from_long(frame: Any, value: Any, factors: Any) -> Cube:
    import pandas as pd

    frame = frame.reset_index() if all(frame.index.names) and frame.shape[1] < 4 else frame
    factors = None if factors is None else [find_name(frame.columns, x) for x in factors]
    if value is None:
        spare = [x for x in frame if x not in (factors or ()) and frame[x].dtype.kind in "fiu"]
        if len(spare) != 1:
            raise InputError(
                f"Name the column of values with value=, among {listing(frame.columns)}."
            )
        value = spare[0]
    value = find_name(frame.columns, value)
    factors = factors or [x for x in frame if x != value]
    if len(factors) != 3 or value in factors:
        raise InputError(f"Name three factors besides {value!r}, among {listing(frame.columns)}.")
    groups = []
    for name in factors:
        column = frame[name].array
        if column.isna().any():
            raise InputError(f"Row {frame.index[column.isna()].tolist()[0]!r} has no {name!r}.")
        if column.dtype.kind not in "fiu" and str(column.dtype) != "category":
            column = pd.Categorical(column, column.unique())
        groups.append(found := as_groups(pd.Series(column, name=name), range(len(frame))))
        warn_of_lookalikes(found)
    shape = tuple(len(x.labels) for x in groups)
    if np.prod(shape, dtype=float) > MOST_CELLS:
        raise InputError(f"The factors have {listing(shape)} levels; the limit is 2^24 cells.")
    places = np.ravel_multi_index([x.codes for x in groups], shape)
    if (repeated := pd.Series(places).duplicated()).any():
        cell = listing(x.labels[x.codes[repeated.argmax()]] for x in groups)
        raise InputError(f"The cell {cell} comes more than once. Average its values first.")
    cells = np.full(shape, np.nan)
    cells.flat[places] = as_numbers(
        frame[value].to_numpy(na_value=np.nan) if frame[value].hasnans else frame[value],
        f"Column {value!r}",
    )
    return Cube(cells, tuple(map(str, factors)), tuple(tuple(x.labels) for x in groups))
