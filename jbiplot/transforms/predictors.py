"""A regression's predictors, from a formula or as they are given."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..tables import InputError, Table
from ..tables.formula import Columns, Formula, Variables
from ..tables.model import Model, as_model
from .design import Design


class FormulaCoding(NamedTuple):
    formula: Formula
    design: Design

    def predictors(self, data: Any) -> Table:
        return self.table_of(self.formula.variables(Columns(data), fitting=False))

    def table_of(self, found: Variables) -> Table:
        """The design's columns after the intercept."""
        cells = self.design.rows_of(found)[:, 1:]
        return Table(cells, found.row_names, self.design.coefficient_names[1:])


def regression_model(X: Any, y: Any, data: Any = None) -> Model:
    """As `as_model`, but X may also be a formula on `data`, which may come second."""
    if not (isinstance(X, str) and "~" in X and not X.startswith("~/")):
        if data is not None:
            raise InputError("data= goes with a formula, such as 'y ~ a + b'.")
        return as_model(X, y)
    if (y is None) == (data is None):
        raise InputError("A formula needs one frame, as its second argument or as data=.")
    columns = Columns(data if y is None else y)
    formula = Formula.parse(X, columns)
    if formula.terms[0] or len(formula.terms) == 1:
        raise InputError(f"The formula {X!r} needs its intercept and at least one predictor.")
    found = formula.variables(columns, dropping=False)
    coding = FormulaCoding(formula, Design.as_written(formula.terms, found))
    names, responses = found.response_names, np.hstack(list(found.responses.values()))
    model = as_model(coding.table_of(found), Table(responses, found.row_names, names), coding)
    return model._replace(names=names, several=len(names) > 1)
