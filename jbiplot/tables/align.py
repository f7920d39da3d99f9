"""Matching weights, groups and new data to the rows and columns of a table."""

from typing import Any

import numpy as np

from .convert import as_numbers, as_table, index_names, is_pandas
from .errors import InputError, counted, listing, named
from .table import Names, Table


def is_unnamed(names: Names) -> bool:
    return isinstance(names, range) and names == range(len(names))


def match(given: Names, wanted: Names, noun: str, what: str) -> np.ndarray | None:
    """Where each wanted name stands in `given`, or None if they already agree."""
    if given == wanted or (len(given) == len(wanted) and tuple(given) == tuple(wanted)):
        return None
    position = {name: i for i, name in enumerate(given)}
    if missing := [name for name in wanted if name not in position]:
        raise InputError(
            f"{what} lacks {named(noun, missing)}; it has {listing(given)}. Labels are matched by "
            "name: pass a NumPy array to match by position."
        )
    if len(position) < len(given):
        raise InputError(
            f"{what} repeats {noun} labels in another order than the table's, so they cannot be "
            "matched. Make them unique, or pass a NumPy array to match by position."
        )
    return np.array([position[name] for name in wanted])


def per_row(values: Any, rows: Names, what: str) -> Any:
    """`values` with one entry per row on its last axis. A pandas Series is matched by its index."""
    if is_pandas(values, "Series"):
        own = index_names(values.index)
        # A permutation of 0..n-1 is a reordered default index; other labels mean nothing here.
        foreign = is_unnamed(rows) and not is_unnamed(own) and set(own) != set(rows)
        positional = foreign or (is_unnamed(own) and isinstance(rows[0], str))
        if not positional and (order := match(own, rows, "row", what)) is not None:
            values = values.iloc[order]
    shape = getattr(values, "shape", None) or np.shape(np.asarray(values, dtype=object))
    if not shape or shape[-1] != len(rows):
        raise InputError(
            f"{what} needs one value for each of the table's {counted(len(rows), 'row')}, but "
            + (f"its shape is {tuple(shape)}." if shape else f"it is {values!r}.")
        )
    return values


def as_row_weights(values: Any, table: Table) -> np.ndarray:
    """Checked weights (n,), or (batch, n) for a stack."""
    weights = as_numbers(per_row(values, table.row_names, "row_weights"), "row_weights")
    if weights.shape not in (table.shape[:-1], table.shape[-2:-1]):
        raise InputError(f"row_weights has shape {weights.shape}, but the table {table.shape}.")
    weights = np.broadcast_to(weights.astype(np.float64), table.shape[:-1])
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        index = tuple(np.argwhere(bad)[0])
        raise InputError(
            f"The weight of row {table.row_names[index[-1]]!r}{_member(index[:-1])} is "
            f"{weights[index]}. Weights must be finite and not negative; 0 leaves a row out."
        )
    if (few := np.count_nonzero(weights, axis=-1) < 2).any():
        where = _member(np.argwhere(few)[0])
        raise InputError(f"At least 2 rows{where} need a positive weight.")
    return weights


def _member(index: Any) -> str:
    return f" in table {index[0]} of the stack" if len(index) else ""


def new_rows(data: Any, columns: Names) -> Table:
    """Rows to add to a fit, in the order of its columns. Further named columns are ignored."""
    if is_pandas(data, "Series"):
        data = data.to_frame().T.infer_objects()
    elif isinstance(data, dict):
        import pandas as pd

        data = pd.DataFrame({name: np.atleast_1d(value) for name, value in data.items()})
    if is_pandas(data, "DataFrame"):
        own = index_names(data.columns)
        if not is_unnamed(columns) or set(own) == set(columns):
            order = match(own, columns, "column", "The new table")
            data = data if order is None else data.iloc[:, order]
    elif hasattr(data, "select") and not is_unnamed(columns):
        match(getattr(data, "column_names", data.columns), columns, "column", "The new table")
        data = data.select(list(columns))
    elif isinstance(data, list | tuple | np.ndarray) and len(data) and np.ndim(data[0]) == 0:
        data = as_numbers(data, "The new row")[None]
    table = as_table(data)
    if not is_unnamed(table.column_names) and not is_unnamed(columns):
        order = match(table.column_names, columns, "column", "The new table")
        table = table if order is None else table.take(columns=order)
    if table.shape[-1] != len(columns):
        raise InputError(
            f"The new table has {counted(table.shape[-1], 'column')}, but the fit {len(columns)}."
        )
    return table


def new_columns(data: Any, rows: Names) -> Table:
    """Columns to add to a fit, in the order of its rows."""
    if is_pandas(data, "Series"):
        data = data.to_frame()
    if is_pandas(data, "DataFrame"):
        import pandas as pd

        positions = pd.Series(np.arange(len(data)), data.index)
        data = data.iloc[per_row(positions, rows, "The new table").to_numpy()]
    elif not hasattr(data, "columns") and not isinstance(data, Table):
        data = as_numbers(data, "The new table")
        data = data[:, None] if data.ndim == 1 else data
    table = as_table(data)
    if table.shape[-2] != len(rows):
        raise InputError(
            f"The new table has {counted(table.shape[-2], 'row')}, but the fit {len(rows)}."
        )
    return table


def positions_of(chosen: Any, names: Names, noun: str) -> np.ndarray:
    """Positions of the chosen rows or columns: text is a name, a whole number a position."""
    chosen = [chosen] if isinstance(chosen, str | int) else list(chosen)
    if len(chosen) == len(names) and all(isinstance(x, bool | np.bool_) for x in chosen):
        return np.flatnonzero(chosen)
    lookup = {name: i for i, name in enumerate(names)} if not is_unnamed(names) else {}
    found = []
    for item in chosen:
        if isinstance(item, int | np.integer) and -len(names) <= item < len(names):
            found.append(int(item) % len(names))
        elif isinstance(item, str) and item in lookup:
            found.append(lookup[item])
        else:
            raise InputError(
                f"There is no {noun} {item!r}. The {counted(len(names), noun)} are "
                f"{listing(names)}; give names, or positions from 0."
            )
    return np.array(list(dict.fromkeys(found)), dtype=np.intp)


def split_off(
    table: Table, weights: np.ndarray | None, rows: Any, columns: Any
) -> tuple[Table, np.ndarray | None, Table | None, Table | None]:
    """The active table and its weights, then the supplementary rows and columns taken from it."""
    if rows is None and columns is None:
        return table, weights, None, None
    sides = (rows, table.row_names, "row"), (columns, table.column_names, "column")
    out = [
        positions_of(() if chosen is None else chosen, names, noun) for chosen, names, noun in sides
    ]
    kept = [np.delete(np.arange(size), at) for size, at in zip(table.shape[-2:], out, strict=True)]
    if not (len(kept[0]) and len(kept[1])):
        raise InputError("Nothing is left to fit: every row or every column is supplementary.")
    active = table.take(*kept)
    return (
        active,
        None if weights is None else as_row_weights(weights[..., kept[0]], active),
        table.take(out[0], kept[1]) if len(out[0]) else None,
        table.take(kept[0], out[1]) if len(out[1]) else None,
    )
