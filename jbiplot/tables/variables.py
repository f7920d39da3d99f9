"""Frames whose columns are categories or measurements, as numbers."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .align import is_one_row, is_unnamed, match, per_row, positions_of
from .convert import as_table, check_columns, check_names, index_names, is_pandas, shape_of
from .errors import InputError, listing, quietly
from .groups import Groups, as_groups, plain_array, warn_of_lookalikes
from .limits import check_memory
from .table import ColumnStore, Names, Table


class Frame(NamedTuple):
    """One frame, or a stack of them one under the other."""

    data: Any
    row_names: Names
    members: int | None

    @property
    def names(self) -> Names:
        return index_names(self.data.columns)

    @property
    def numbers(self) -> set[int]:
        """The positions of the columns that hold numbers."""
        return {j for j, dtype in enumerate(self.data.dtypes) if dtype.kind in "fiu"}

    def chosen(self, columns: Any) -> set[int]:
        if columns is None:
            return set()
        return set(positions_of(columns, self.names, "column").tolist())

    def order_for(self, names: Names, positions: Iterable[int]) -> list[int]:
        """Where a fit's variables stand: by their `names`, or if it has none at `positions`."""
        if is_unnamed(self.names) and len(self.names) == len(names):
            return list(positions)
        found = match(self.names, names, "column", "The new table")
        return list(range(len(names))) if found is None else found.tolist()


def as_frame(data: Any) -> Frame:
    try:
        return data if isinstance(data, Frame) else _as_frame(data)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Cannot make a table of this; do its parts differ in length? {error}"
        ) from None


def _as_frame(data: Any) -> Frame:
    import pandas as pd

    if isinstance(data, str | os.PathLike) and str(data).lower().endswith((".parquet", ".pq")):
        data = pd.read_parquet(data)
    if isinstance(data, np.ndarray):
        check_memory(2 * math.prod(data.shape), f"A frame of shape {data.shape}")
        data = plain_array(data)
    is_listed = isinstance(data, list | tuple) and data and len(shape_of(data[0])) == 2
    if is_listed or (isinstance(data, np.ndarray) and data.ndim == 3):
        return _stacked([as_frame(member) for member in data])
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if is_pandas(data, "Series"):
        data = data.to_frame()
    elif isinstance(data, dict):
        data = pd.DataFrame({name: [x] if np.isscalar(x) else x for name, x in data.items()})
    elif isinstance(data, list | tuple | np.ndarray) and np.ndim(data) in (1, 2):
        data = pd.DataFrame(data).infer_objects()
    elif not is_pandas(data, "DataFrame"):
        table = as_table(data)
        if table.is_stack:
            return as_frame(np.asarray(table.cells))
        data = pd.DataFrame(np.asarray(table.cells), table.row_names, table.column_names)
    if 0 in data.shape:
        raise InputError(f"The table is empty: its shape is {data.shape}.")
    check_names(index_names(data.columns))
    return Frame(data, index_names(data.index), None)


def _stacked(frames: list[Frame]) -> Frame:
    import pandas as pd

    if not frames:
        raise InputError("The stack is empty.")
    first, *others = frames
    for i, other in enumerate(others, 1):
        if other.data.shape != first.data.shape or set(other.names) != set(first.names):
            raise InputError(f"Table {i} of the stack has other rows or columns than the first.")
    same = all(other.row_names == first.row_names for other in others)
    whole = pd.concat([frame.data for frame in frames], ignore_index=True)
    return Frame(whole, first.row_names if same else range(len(first.data)), len(frames))


def for_rows(data: Any, rows: Names, what: str) -> Frame:
    """`as_frame` in the order of these `rows`, to which a pandas index is matched."""
    import pandas as pd

    frame = as_frame(data)
    if frame.members is not None:
        return frame
    places: Any = np.arange(len(frame.data))
    if isinstance(data, pd.DataFrame | pd.Series):
        places = pd.Series(places, frame.data.index)
    return Frame(frame.data.iloc[np.asarray(per_row(places, rows, what))], rows, None)


def is_whole(column: Any) -> bool:
    values = column.dropna() if column.dtype.kind == "f" else None
    return values is None or bool((values == values.round()).all())


def coded(frame: Frame, order: list[int], numbers: int) -> tuple[Table, list[Groups]]:
    """The columns in this `order`: so many `numbers`, then codes; and the codes' levels."""
    columns: list[np.ndarray] = []
    levels, every = [], [column for _, column in frame.data.reset_index(drop=True).items()]
    for i, j in enumerate(order):
        column = every[j]
        if i < numbers:
            if column.dtype.kind not in "fiub":
                check_columns([frame.names[j]], [False], column.to_frame())
            columns.append(column.to_numpy(np.float64, na_value=np.nan))
            levels.append(Groups(np.zeros(0), []))
            continue
        if column.dtype.kind == "c":
            raise InputError(f"Column {frame.names[j]!r} holds complex numbers.")
        found = as_groups(column, range(len(column)), what=f"Column {frame.names[j]!r}")
        warn_of_lookalikes(found)
        columns.append(found.codes.astype(np.min_scalar_type(len(found.labels))))
        levels.append(found._replace(codes=np.zeros(0)))
    return _table(frame, columns, [frame.names[j] for j in order]), levels


def coded_as(data: Any, names: Names, levels: tuple, positions: tuple) -> Table:
    """New rows in a fit's coding. `positions` are those of its variables in an unnamed table."""
    if is_pandas(data, "Series") and not (len(names) == 1 and data.name == names[0]):
        data = data.to_frame().T.infer_objects()
    elif is_one_row(data) and len(data) == len(names) > 1:
        data = [list(data)]
    frame = as_frame(data)
    order = frame.order_for(names, positions)
    with quietly():
        table, own = coded(frame, order, sum(not x for x in levels))
    columns = [
        table.cells[..., j] if table.is_stack else table.cells[:, [j]] for j in range(len(own))
    ]
    for j, (name, known) in enumerate(zip(names, levels, strict=True)):
        seen = own[j].labels
        place = {label: i for i, label in enumerate(known)}
        if unseen := [label for label in seen if label not in place]:
            raise InputError(
                f"Column {name!r} has categories that the fit has not seen, {listing(unseen)}; "
                f"it knows {listing(known, 12)}. Recode or drop those rows."
            )
        if known:
            columns[j] = np.array([place[label] for label in seen])[columns[j].astype(np.intp)]
    return _table(frame, [x.ravel() for x in columns], names)


def _table(frame: Frame, columns: list[np.ndarray], names: Any) -> Table:
    cells: Any = ColumnStore(columns)
    if frame.members is not None:
        cells = np.asarray(cells).reshape(frame.members, -1, len(columns))
    return Table(cells, frame.row_names, tuple(names))
