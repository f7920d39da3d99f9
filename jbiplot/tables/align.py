"""Matching weights, groups and new data to the rows and columns of a table."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .arrays import as_source
from .convert import as_numbers, as_table, index_names, is_pandas, shape_of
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
            "name; only data without labels, such as a NumPy array, goes by position."
        )
    if len(position) < len(given):
        raise InputError(
            f"{what} repeats {noun} labels in another order than the table's, so they cannot be "
            "matched. Make them unique, or pass a NumPy array to match by position."
        )
    return np.array([position[name] for name in wanted])


def order_of(given: Names, wanted: Names, noun: str, what: str) -> np.ndarray | None:
    """Like `match`, but by position if only one side has labels that mean something."""
    if is_unnamed(wanted) and not is_unnamed(given):
        if tuple(given) != tuple(wanted) and set(given) == set(wanted):
            raise InputError(
                f"{what} has its {noun}s 0 to {len(wanted) - 1} in another order, so it could be "
                "matched by label or by position. Pass its .sort_index() or its .to_numpy()."
            )
        return None
    if is_unnamed(given) and isinstance(wanted[0], str):
        return None
    return match(given, wanted, noun, what)


def per_row(values: Any, rows: Names, what: str, noun: str = "row") -> Any:
    """`values` with one entry per row on its last axis. A pandas Series is matched by its index."""
    if is_pandas(values, "Series"):
        order = order_of(index_names(values.index), rows, noun, what)
        values = values if order is None else values.iloc[order]
    shape = shape_of(values)
    if not shape or shape[-1] != len(rows):
        raise InputError(
            f"{what} needs one value for each of the table's {counted(len(rows), noun)}, but "
            + (f"its shape is {shape}." if shape else f"it is {values!r}.")
        )
    return values


def as_row_weights(values: Any, table: Table) -> np.ndarray:
    """Checked weights (n,), or (batch, n) for a stack."""
    weights = as_numbers(per_row(values, table.row_names, "row_weights"), "row_weights")
    if weights.shape not in (table.shape[:-1], table.shape[-2:-1]):
        raise InputError(f"row_weights has shape {weights.shape}, but the table {table.shape}.")
    weights = np.broadcast_to(weights.astype(np.float64), table.shape[:-1])
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        index = tuple(np.argwhere(bad)[0].tolist())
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


def is_one_row(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 1
    return isinstance(data, list | tuple) and len(data) > 0 and not shape_of(data[0])


def new_rows(data: Any, columns: Names) -> Table:
    """Rows to add to a fit, in the order of its columns. Further named columns are ignored."""
    if is_pandas(data, "Series"):
        data = data.to_frame().T.infer_objects()
    elif isinstance(data, dict):
        import pandas as pd

        try:
            data = pd.DataFrame({name: np.atleast_1d(value) for name, value in data.items()})
        except ValueError:
            raise InputError("The new table's columns must be lists of one length.") from None
    if is_pandas(data, "DataFrame"):
        own = index_names(data.columns)
        if not is_unnamed(columns) or set(own) == set(columns):
            order = match(own, columns, "column", "The new table")
            data = data if order is None else data.iloc[:, order]
    elif hasattr(data, "select") and hasattr(data, "columns") and not is_unnamed(columns):
        match(getattr(data, "column_names", data.columns), columns, "column", "The new table")
        data = data.select(list(columns))
    elif is_one_row(data):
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


def new_columns(data: Any, rows: Names, what: str = "The new table") -> Table:
    """Columns to add to a fit, in the order of its rows."""
    if hasattr(data, "to_frame"):
        data = data.to_frame()
    if is_pandas(data, "DataFrame"):
        import pandas as pd

        positions = pd.Series(np.arange(len(data)), data.index)
        data = data.iloc[per_row(positions, rows, what).to_numpy()]
    elif len(getattr(data, "shape", ())) == 2 and as_source(data) is not None:
        data = as_table(data)
    elif not hasattr(data, "columns") and not isinstance(data, Table):
        data = as_numbers(data, what)
        data = data[:, None] if data.ndim == 1 else data
    table = as_table(data)
    if table.shape[-2] != len(rows):
        raise InputError(f"{what} has {counted(table.shape[-2], 'row')}, but the fit {len(rows)}.")
    return table


def positions_of(chosen: Any, names: Names, noun: str) -> np.ndarray:
    """Positions of the rows or columns chosen by name, by a mask or by a slice.

    Whole numbers are names where the names are numbers, and positions otherwise.
    """
    if isinstance(chosen, slice):
        try:
            return np.arange(len(names))[chosen]
        except TypeError, ValueError:
            raise InputError(f"A slice of {noun}s needs positions, not {chosen!r}.") from None
    items: Any = [chosen] if isinstance(chosen, str) or not np.iterable(chosen) else chosen
    items = items if isinstance(items, range) else list(items)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        return np.flatnonzero(per_row(chosen, names, "The mask", noun))
    lookup: dict[Any, list[int]] = {}
    for i, name in enumerate(() if is_unnamed(names) else names):
        lookup.setdefault(name, []).append(i)
    by_position = is_unnamed(names) or isinstance(names[0], str)
    found = []
    for item in items:
        if by_position and isinstance(item, int | np.integer) and -len(names) <= item < len(names):
            found.append(int(item) % len(names))
        elif known := [key for key in _spellings(item) if key in lookup]:
            found += lookup[known[0]]
        else:
            raise InputError(
                f"There is no {noun} {item!r}. The {counted(len(names), noun)} are "
                f"{listing(names)}; give names{', or positions from 0' * by_position}."
            )
    return np.array(list(dict.fromkeys(found)), dtype=np.intp)


def find_name(columns: Any, name: Any, noun: str = "column") -> Any:
    """The column called `name`, in any letter case if that leaves just one."""
    for fold in (str, lambda text: re.sub(r"[\s_]+", " ", str(text)).strip().casefold()):
        found = [column for column in columns if fold(column) == fold(name)]
        if len(found) == 1:
            return found[0]
    problem = f"Several {noun}s are called" if found else f"There is no {noun}"
    raise InputError(f"{problem} {name!r}. The {noun}s are {listing(columns, 30)}.")


def dimensions_of(dims: Any, names: Names) -> np.ndarray:
    """The positions of at least one dimension, and by default of all."""
    if not len(chosen := positions_of(slice(None) if dims is None else dims, names, "dimension")):
        raise InputError("dims names no dimension.")
    return chosen


def _spellings(item: Any) -> list[Any]:
    """How a label may have been written down: dates and tuples become text."""
    if isinstance(item, tuple | list):
        return [" ".join(map(str, item))]
    texts = [str(item), str(item).removesuffix(" 00:00:00")]
    return [item, *texts] if isinstance(item, Hashable) else texts


class Split(NamedTuple):
    active: Table
    weights: np.ndarray | None
    rows: Table | None
    """The supplementary rows."""
    columns: Table | None
    aside: tuple[np.ndarray, np.ndarray]
    """Masks of the supplementary rows and columns."""


def split_off(table: Table, weights: np.ndarray | None, rows: Any, columns: Any) -> Split:
    """The active table and its row weights, and the supplementary rows and columns."""
    out = _mask(rows, table.row_names, "row"), _mask(columns, table.column_names, "column")
    if not (out[0].any() or out[1].any()):
        return Split(table, weights, None, None, out)
    if out[0].all() or out[1].all():
        raise InputError("Nothing is left to fit: every row or every column is supplementary.")
    # Positions stop being names once some are taken out.
    if is_unnamed(table.column_names) and out[1].any():
        table = replace(table, column_names=tuple(f"x{j}" for j in table.column_names))
    kept: list[Any] = [np.flatnonzero(~mask) if mask.any() else slice(None) for mask in out]
    aside = [np.flatnonzero(mask) for mask in out]
    active = table.take(*kept)
    return Split(
        active,
        None if weights is None else as_row_weights(weights[..., kept[0]], active),
        table.take(aside[0], kept[1]) if len(aside[0]) else None,
        table.take(kept[0], aside[1]) if len(aside[1]) else None,
        out,
    )


def _mask(chosen: Any, names: Names, noun: str) -> np.ndarray:
    if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
        return per_row(chosen.ravel(), names, "The mask", noun)
    mask = np.zeros(len(names), bool)
    if chosen is not None:
        mask[positions_of(chosen, names, noun)] = True
    return mask
