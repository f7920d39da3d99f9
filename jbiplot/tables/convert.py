"""Arrays, frames and lists of them become a `Table`."""

import contextlib
import numbers
import os
import sys
from collections import Counter
from typing import Any

import numpy as np

from .arrays import as_source, plain_tensor
from .errors import InputError, named
from .limits import MOST_DENSE_CELLS, check_limit, check_memory
from .notation import first_word
from .table import ColumnStore, Names, Table

_COPY_BELOW = 2**22
"""Cells. A frame this small is quicker to copy into one array than to read column by column."""


def as_table(data: Any) -> Table:
    """A table or a stack of tables, without copying the numbers wherever that is possible."""
    if isinstance(data, Table):
        table = data
    elif isinstance(data, str | os.PathLike):
        from .binary import open_table

        table = open_table(data)
    elif is_pandas(data, "DataFrame"):
        table = _from_pandas(data)
    elif _has_pandas_index(data):
        table = _from_pandas(data.to_pandas())
    elif type(data).__name__ == "RecordBatch":
        table = _from_frame(sys.modules["pyarrow"].table(data))
    elif _is_frame(data):
        table = _from_frame(data)
    elif isinstance(data, list | tuple) and any(map(_is_frame, data)):
        table = _from_frames(data)
    else:
        table = _from_array(data)
    if 0 in table.shape:
        raise InputError(f"The table is empty: its shape is {table.shape}.")
    return table


def is_pandas(data: Any, kind: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, kind))


def index_names(index: Any) -> Names:
    """The labels of a pandas index as plain text or numbers."""
    if is_pandas(index, "RangeIndex"):
        return range(index.start, index.stop, index.step)
    if index.nlevels > 1:
        return tuple(" ".join(map(str, parts)) for parts in index)
    if index.inferred_type in ("integer", "string", "floating") and not index.hasnans:
        return tuple(index.tolist())
    return tuple(map(str, index.astype(str).tolist()))


def _is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns")


def _has_pandas_index(data: Any) -> bool:
    """Whether an Arrow table keeps a pandas index among its columns."""
    is_arrow = type(data).__module__.startswith("pyarrow") and _is_frame(data)
    stored = (data.schema.pandas_metadata or {}).get("index_columns", ()) if is_arrow else ()
    return any(name in data.column_names for name in stored)


def _from_array(data: Any) -> Table:
    data = plain_tensor(data)
    cells: Any = as_source(data)
    if cells is None:
        cells = as_numbers(data, "The table")
    elif cells.dtype.kind not in "fiub":
        raise InputError(f"The table must hold real numbers, but its type is {cells.dtype}.")
    if cells.ndim not in (2, 3):
        raise InputError(
            f"Expected a table (n, p) or a stack (batch, n, p), but the shape is {cells.shape}."
            + " Use X[:, None] for a single column." * (cells.ndim == 1)
        )
    return Table(cells, range(cells.shape[-2]), range(cells.shape[-1]))


def as_numbers(data: Any, what: str) -> np.ndarray:
    """A real NumPy array in its own precision. Masked cells become NaN; text is never parsed."""
    data = plain_tensor(data)
    if isinstance(data, range):
        check_memory(4 * ((data.stop - data.start) // data.step), what, "Give fewer numbers.")
    source = None if isinstance(data, np.ndarray) else as_source(data)
    try:
        array = np.asarray(data if source is None else source)
    except InputError:
        raise
    except ValueError:
        raise InputError(f"{what} has parts of unequal length.") from None
    check_limit(array.size, MOST_DENSE_CELLS, "cells", "An array in memory")
    if array.dtype.kind == "O":
        check_memory(array.size, what)
        for index, value in np.ndenumerate(array):
            if value is not None and not isinstance(value, numbers.Real | np.bool_):
                where = f" at {list(index)}" if index else ""
                raise InputError(f"{what} must hold numbers, but holds {value!r:.60}{where}.")
        try:
            array = array.astype(np.float64)
        except OverflowError:
            raise InputError(f"{what} holds a number beyond 1e308. Rescale it.") from None
    elif array.dtype.kind == "V" and array.dtype.name == "bfloat16":
        array = array.astype(np.float32)
    elif array.dtype.kind not in "fiub":
        raise InputError(f"{what} must hold real numbers, but its type is {array.dtype}.")
    if isinstance(data, np.ma.MaskedArray) and data.mask.any():
        return np.where(data.mask, np.nan, array)
    return array


def as_number_list(values: Any, name: str, most: int) -> np.ndarray:
    """One number, or a list of them."""
    found = np.atleast_1d(as_numbers(values, name))
    if found.ndim != 1 or not 0 < len(found) <= most or found.dtype == bool:
        raise InputError(
            f"{name} needs a list of 1 to {most:,} numbers, not {found.dtype} values of shape "
            f"{found.shape}."
        )
    return found.astype(np.float64)


def shape_of(data: Any) -> tuple[int, ...]:
    """NumPy's, in which parts of unequal length count as single items."""
    if hasattr(data, "shape"):
        return tuple(data.shape)
    if isinstance(data, range):
        return (len(data),)
    try:
        return np.asarray(data, dtype=object).shape
    except ValueError:
        return (len(data),)


def check_names(names: Names) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"Duplicate {named('column name', repeated)}. Make the names unique.")


def check_columns(names: Names, numeric: list[bool], frame: Any = None) -> None:
    """With the `frame`, the message shows a cell that is at fault."""
    check_names(names)
    if all(numeric):
        return
    others = [name for name, ok in zip(names, numeric, strict=True) if not ok]
    cells = [] if frame is None else frame[list(frame.columns)[numeric.index(False)]].to_list()
    message = (
        f"Non-numeric {named('column', others)}{first_word(cells)}. Text is never read as "
        "numbers: correct it, drop the column, or use it for row names or groups "
        "(--drop, --row-names or --groups on the command line)."
    )
    if is_pandas(frame, "DataFrame"):
        from .long import long_hint

        # Cells that cannot be hashed, such as lists, are no labels of a long table.
        with contextlib.suppress(TypeError):
            message = f"{message} {long_hint(frame)}".strip()
    raise InputError(message)


def _from_pandas(frame: Any) -> Table:
    names, dtypes = index_names(frame.columns), frame.dtypes.tolist()
    check_columns(names, [dtype.kind in "fiub" for dtype in dtypes], frame)
    plain = all(isinstance(dtype, np.dtype) for dtype in dtypes)
    options = {} if plain else {"dtype": np.float64, "na_value": np.nan}
    if frame.size < _COPY_BELOW:
        cells = frame.to_numpy(**options or {"dtype": np.float64})
    elif plain and np.shares_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()):
        cells = frame.to_numpy()
    else:
        cells = ColumnStore([column.to_numpy(**options) for _, column in frame.items()])
    return Table(cells, index_names(frame.index), names)


def _from_frame(data: Any) -> Table:
    import narwhals as nw

    try:
        frame = nw.from_native(data, eager_only=True)
    except (TypeError, nw.exceptions.DuplicateError) as error:
        raise InputError(f"Cannot read this frame; collect it if it is lazy. {error}") from None
    names, dtypes = tuple(frame.columns), frame.schema.dtypes()
    check_columns(names, [dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes], frame)
    columns = [
        (column if dtype.is_float() else column.cast(nw.Float64)).to_numpy()
        for column, dtype in zip(frame.iter_columns(), dtypes, strict=True)
    ]
    cells: Any = ColumnStore(columns) if columns else np.empty((0, 0))
    small = len(frame) * len(columns) < _COPY_BELOW
    return Table(np.asarray(cells) if small else cells, range(len(frame)), names)


def _from_frames(frames: Any) -> Table:
    """Members whose rows or columns are the first's in another order are put in its order."""
    first, *others = (as_table(frame) for frame in frames)
    members, same_rows = [np.asarray(first.cells)], True
    for i, table in enumerate(others, 1):
        if table.shape != first.shape:
            raise InputError(
                f"Table {i} of the stack differs from the first in its shape, {table.shape} "
                f"against {first.shape}. Fit such tables one by one."
            )
        rows = _reordering(table.row_names, first.row_names)
        columns = _reordering(table.column_names, first.column_names)
        if columns is None:
            raise InputError(
                f"Table {i} of the stack has {named('column', table.column_names)}, but the "
                f"first has {named('column', first.column_names)}. Name them alike."
            )
        same_rows &= rows is not None
        members.append(np.asarray(table.cells)[slice(None) if rows is None else rows][:, columns])
    return Table(
        np.stack(members),
        first.row_names if same_rows else range(first.shape[0]),
        first.column_names,
    )


def _reordering(given: Names, wanted: Names) -> Any:
    if tuple(given) == tuple(wanted):
        return slice(None)
    position = {name: i for i, name in enumerate(given)}
    if len(position) < len(given) or set(position) != set(wanted):
        return None
    return [position[name] for name in wanted]
