"""Predictors and responses, from arrays, frames or a formula."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .align import is_unnamed, new_columns, new_rows, positions_of
from .convert import as_numbers, as_table, shape_of
from .errors import InputError
from .limits import check_memory
from .table import Names, Table


class Model(NamedTuple):
    predictors: Table
    responses: np.ndarray
    """(..., m, n): a copy."""
    names: tuple
    several: bool
    """Whether the responses came as a table, and so have an axis of their own."""
    coding: Any = None
    """How a formula turns new data into predictors."""


def as_model(X: Any, y: Any, coding: Any = None) -> Model:
    """`y` may name columns of X."""
    if y is None:
        raise InputError("The response y is missing: give its values, or its column's name.")
    table = as_table(X)
    if isinstance(y, str) or (isinstance(y, list | tuple) and y and isinstance(y[0], str)):
        chosen = positions_of(y, table.column_names, "column")
        if len(chosen) == table.shape[-1]:
            raise InputError("No column is left to be a predictor.")
        responses, several = table.take(columns=chosen), not isinstance(y, str)
        table = table.take(columns=np.delete(np.arange(table.shape[-1]), chosen))
    else:
        responses, several = _responses(y, table)
    values = np.array(responses.held(3)).mT
    if not np.isfinite(values).all():
        index, value = responses.find(lambda cells: ~np.isfinite(cells)) or ((), 0)
        raise InputError(
            f"The response is {value} at {responses.place(index)}. Drop that row or fill it in."
        )
    return Model(table, values, tuple(responses.column_names), several, coding)


def _responses(y: Any, table: Table) -> tuple[Table, bool]:
    shape = shape_of(y)
    check_memory(3 * math.prod(shape), "The responses", "Fit fewer at a time.")
    several = len(shape) == len(table.shape)
    if table.is_stack:
        values = as_numbers(y, "y")
        values = values if several else values[..., None]
        if values.shape[:-1] not in (table.shape[:-1], table.shape[1:2]):
            raise InputError(
                f"y needs the shape {table.shape[:-1]}, with a further axis for several responses, "
                f"but its shape is {shape}."
            )
        found = as_table(np.broadcast_to(values, (*table.shape[:-1], values.shape[-1])))
    else:
        if len(shape) not in (1, 2) or shape[0] != table.shape[0]:
            raise InputError(
                f"y needs a value for each of the predictors' {table.shape[0]:,} rows, but its "
                f"shape is {shape}."
            )
        found = new_columns(y, table.row_names, "y")
    names: Names = found.column_names
    if is_unnamed(names) or names == (0,) or names == ("",):
        names = tuple(f"y{j}" for j in range(len(names))) if several else ("y",)
    return Table(found.cells, table.row_names, names), several


def new_predictors(data: Any, names: Names, coding: Any) -> Table:
    """Rows to predict for, coded as in the fit."""
    return new_rows(data, names) if coding is None else coding.predictors(data)
