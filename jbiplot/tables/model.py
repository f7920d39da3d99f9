"""Predictors and responses, from arrays, frames or a formula."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .align import is_unnamed, new_columns, new_rows, positions_of
from .convert import as_numbers, as_table, is_pandas
from .errors import InputError, listing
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


def as_model(X: Any, y: Any, data: Any) -> Model:
    """`y` may name columns of X, and X may be a formula on `data`, which may come second."""
    coding = None
    if isinstance(X, str) and "~" in X and not X.startswith("~/"):
        if (y is None) == (data is None):
            raise InputError("A formula needs one frame, as its second argument or as data=.")
        X, y, coding = _from_formula(X, data if y is None else y)
    elif data is not None:
        raise InputError("data= goes with a formula, such as 'y ~ a + b'.")
    elif y is None:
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
    values = np.array(responses.cells[:], np.float64).mT
    if not np.isfinite(values).all():
        index, value = responses.find(lambda cells: ~np.isfinite(cells)) or ((), 0)
        raise InputError(
            f"The response is {value} at {responses.place(index)}. Drop that row or fill it in."
        )
    return Model(table, values, tuple(responses.column_names), several, coding)


def _responses(y: Any, table: Table) -> tuple[Table, bool]:
    several = np.ndim(y) == len(table.shape)
    if table.is_stack:
        values = as_numbers(y, "y")
        values = values if several else values[..., None]
        if values.shape[:-1] not in (table.shape[:-1], table.shape[1:2]):
            raise InputError(
                f"y needs the shape {table.shape[:-1]}, with a further axis for several responses, "
                f"but its shape is {np.shape(y)}."
            )
        found = as_table(np.broadcast_to(values, (*table.shape[:-1], values.shape[-1])))
    else:
        if np.ndim(y) not in (1, 2) or np.shape(y)[0] != table.shape[0]:
            raise InputError(
                f"y needs a value for each of the predictors' {table.shape[0]:,} rows, but its "
                f"shape is {np.shape(y)}."
            )
        found = new_columns(y, table.row_names, "y")
    names: Names = found.column_names
    if is_unnamed(names) or names == (0,) or names == ("",):
        names = tuple(f"y{j}" for j in range(len(names))) if several else ("y",)
    return Table(found.cells, table.row_names, names), several


def _as_pandas(data: Any) -> Any:
    import pandas as pd

    if isinstance(data, dict):
        return pd.DataFrame(data)
    if not is_pandas(data, "DataFrame") and not hasattr(data, "to_pandas"):
        raise InputError(f"A formula needs a frame, not {type(data).__name__}.")
    return data if is_pandas(data, "DataFrame") else data.to_pandas()


def _from_formula(formula: str, data: Any) -> tuple[Any, Any, Any]:
    from formulaic import model_matrix
    from formulaic.errors import FormulaicError

    frame = _as_pandas(data)
    try:
        with np.errstate(all="ignore"):
            sides = model_matrix(formula, frame, context={}, na_action="ignore")
        y, X = sides.lhs, sides.rhs
    except (FormulaicError, ValueError, AttributeError, TypeError, SyntaxError) as error:
        raise InputError(
            f"The formula {formula!r} cannot be used: {str(error).splitlines()[0]} It needs the "
            f"form 'y ~ a + b'; the frame has {listing(frame.columns, 12)}."
        ) from None
    for side in y, X:
        _check_complete(frame, side.model_spec)
    if y.model_spec.factor_contrasts:
        raise InputError(f"The response of {formula!r} must hold numbers, not categories.")
    if "Intercept" not in X.columns or X.shape[1] == 1:
        raise InputError(f"The formula {formula!r} needs its intercept and at least one predictor.")
    y = y.__wrapped__
    return (
        X.__wrapped__.drop(columns="Intercept"),
        y if y.shape[1] > 1 else y.iloc[:, 0],
        X.model_spec,
    )


def _check_complete(frame: Any, coding: Any) -> None:
    """A missing category would otherwise be coded as the first."""
    for name in sorted(map(str, coding.required_variables)):
        if name in frame and (gaps := frame[name].isna().to_numpy()).any():
            raise InputError(
                f"The cell at row {frame.index.tolist()[gaps.argmax()]!r}, column {name!r} is "
                "missing. Drop that row, or fill it in."
            )


def new_predictors(data: Any, names: Names, coding: Any) -> Table:
    """Rows to predict for, coded as in the fit."""
    if coding is None:
        return new_rows(data, names)
    import warnings

    from formulaic.errors import DataMismatchWarning, FormulaicError

    frame = _as_pandas(data)
    _check_complete(frame, coding)
    # Categories stay categories, even if they now come as numbers.
    frame = frame.astype({x.expr: object for x in coding.factor_contrasts if x.expr in frame})
    try:
        with (
            warnings.catch_warnings(action="error", category=DataMismatchWarning),
            np.errstate(all="ignore"),
        ):
            return new_rows(coding.get_model_matrix(frame).__wrapped__, names)
    except (FormulaicError, ValueError, DataMismatchWarning) as error:
        raise InputError(f"The new data does not suit the formula: {error}") from None
