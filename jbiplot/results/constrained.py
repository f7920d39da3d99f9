"""The result of a redundancy analysis or a canonical correspondence analysis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine import Runtime
from ..tables import InputError, Names, Table
from ..tables.convert import is_pandas, shape_of
from ..tables.coverage import check_complete
from ..tables.errors import counted
from ..tables.variables import for_rows
from ..transforms.codings import Categories
from .biplot import Biplot
from .export import axis_names
from .records import divide, frozen, within_range
from .storage import storable
from .summary import MOST_LINES, Report

_USUAL: dict[str, Any] = {"device": None, "dtype": None, "progress": None}


@storable
@dataclass(frozen=True, eq=False)
class Constraints:
    coding: Categories
    offset: np.ndarray
    coefficients: np.ndarray
    """(q, rank)"""
    correlations: np.ndarray
    """(q, rank): with the unrotated scores."""
    rank: Any
    held: Any
    """The sum of squares that all constrained axes hold together."""

    def design(self, data: Any) -> np.ndarray:
        return design_of(self.coding, self.coding.codes(data))


def design_of(coding: Categories, codes: Table) -> np.ndarray:
    check_complete(codes, "The constraints' table")
    return np.asarray(coding.indicators(codes).cells)


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Constrained(Biplot):
    """Its `scores` are linear combinations of the constraints."""

    constraints: Constraints
    averages: np.ndarray

    @property
    def projected_rows(self) -> np.ndarray:
        return self.averages

    @property
    def response_scores(self) -> np.ndarray:
        """(n, rank): the rows placed by their responses; vegan's weighted averages."""
        return frozen(self.turned(self.averages))

    @property
    def constraint_names(self) -> Names:
        return self.constraints.coding.names

    @property
    def constraint_correlations(self) -> np.ndarray:
        """(q, rank): of each constraint with each axis's scores."""
        spread = self.turned(self.constraints.correlations * self.singular_values[..., None, :])
        return frozen(divide(spread, np.sqrt(self._axis_squares)[..., None, :]))

    @property
    def constraint_tips(self) -> np.ndarray:
        """(q, rank): the correlations, on the scale of the unrotated scores."""
        return self.constraints.correlations * self.singular_values / np.sqrt(self.divisor)

    @property
    def coefficients(self) -> np.ndarray:
        """(q, rank): scores are the centred constraints times these."""
        return frozen(self.turned(self.constraints.coefficients))

    @property
    def r_squared(self) -> Any:
        """The share of the total that the constraints hold, on all their axes."""
        return self.constraints.held / self.total

    @property
    def freedom(self) -> tuple[Any, Any]:
        return self.constraints.rank, self.active_rows - 1 - self.constraints.rank

    @property
    def adjusted_r_squared(self) -> Any:
        """Ezekiel's."""
        return frozen(1 - (1 - self.r_squared) * (self.active_rows - 1) / self._left)

    @property
    def F(self) -> Any:
        with np.errstate(divide="ignore"):
            return frozen(self.r_squared * self._left / (self.freedom[0] * (1 - self.r_squared)))

    @property
    def _left(self) -> np.ndarray:
        return np.where(self.freedom[1] > 0, self.freedom[1], np.nan)

    @within_range
    def predict(self, constraints: Any) -> np.ndarray:
        """(m, rank): the `scores` of new rows, from their constraints."""
        own = self.constraints
        return (own.design(constraints) - own.offset[..., None, :]) @ self.coefficients

    def project(self, new_rows: Any, weights: Any = None, **options: Any) -> np.ndarray:
        """`response_scores` from new responses, or `scores` from new constraints."""
        names = self.constraints.coding.variables
        own = getattr(new_rows, "column_names", getattr(new_rows, "columns", None))
        if isinstance(new_rows, dict) or is_pandas(new_rows, "Series"):
            own = new_rows.keys()
        if own is not None and any(isinstance(name, str) for name in own):
            are_constraints = set(names) <= set(own) and not set(self.column_names) <= set(own)
        else:
            are_constraints = shape_of(new_rows)[-1:] == (len(names),) != (len(self.column_names),)
        if are_constraints and weights is None:
            Runtime.choose(self.averages, **_USUAL | options)  # only checked: no device is needed
            return self.predict(new_rows)
        return super().project(new_rows, weights, **options)

    def read(self, data: Any) -> tuple[Table, Any]:
        if not isinstance(data, tuple) or len(data) != 2:
            raise InputError(f"For {self.words.title}, data= is the pair (Y, X).")
        own = self.constraints
        design = own.design(for_rows(data[1], self.row_names, "X"))
        found = (design - own.offset[..., None, :]) @ own.coefficients
        scores = self.rows.coordinates
        if found.shape != scores.shape or abs(found - scores).max() > 1e-6 * abs(scores).max():
            raise InputError("The constraints are not what was fitted. Fit it again.")
        return self.encoded(data[0]), design

    def details(self) -> list[str]:
        kind = ["chi-square distances"] if self.coding else super().details()
        return [*kind, counted(len(self.constraints.coding.variables), "constraint")]

    def report(self) -> Report:
        rows = [["Correlations", *axis_names(self)[:6]]]
        names = self.constraint_names[:MOST_LINES]
        for name, own in zip(names, self.constraint_correlations, strict=False):
            rows.append([str(name), *(f"{x:z.3f}" for x in own[:6])])
        remark = (
            f"The constraints hold {self.r_squared:.1%} of the total "
            f"({self.adjusted_r_squared:.1%} adjusted); F = {self.F:.4g} on {self.freedom[0]} "
            f"and {self.freedom[1]:,} degrees of freedom."
        )
        values = "constraint_names", "constraint_correlations", "response_scores", "r_squared", "F"
        return Report([rows], [remark], values)
