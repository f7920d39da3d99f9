"""The records that a `Biplot` is made of."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..tables import Names, Table
from ..transforms import Standardization
from .records import divide
from .storage import storable


@storable
@dataclass(frozen=True, eq=False)
class Points:
    """The rows or the columns of a table, on the principal axes."""

    names: Names
    coordinates: np.ndarray
    """(..., count, rank): principal coordinates of rows, standard coordinates of columns."""
    squares: np.ndarray
    """(..., count): sums of squares in the transformed table; weighted for columns."""
    residuals: np.ndarray | None = None
    """(..., count): the part of those that a weighted fit leaves."""

    def predictivity(self, held: np.ndarray) -> np.ndarray:
        """The share of each one's sum of squares that is fitted; an SVD's fit holds `held`."""
        fitted = held if self.residuals is None else self.squares - self.residuals
        return np.clip(divide(fitted, self.squares), 0, 1)


@storable
@dataclass(frozen=True, eq=False)
class Spectrum:
    """What the decomposition found, and how. Most have one entry for each table."""

    singular_values: np.ndarray
    next_singular_value: Any
    """The first one left out, or 0. An iteration gives it to a few digits only."""
    loss: Any
    residual: Any
    """The certificate: the largest |Z'u - s v| / s_1 of the axes."""
    route: Any
    """"gram", "krylov", "exact" or "als"."""
    null: np.ndarray
    """(..., rank): which axes are zero but for the rounding of the data or of the arithmetic."""
    dtype: str
    """The precision of that arithmetic."""


@storable
@dataclass(frozen=True, eq=False)
class Weighting:
    """How a fit with cell weights, gaps or robust weights came about. One entry for each table."""

    baseline: Standardization
    """The weighted means of the observed cells: the fit without axes, to which gaps are drawn."""
    has_weights: bool
    mean_weight: Any
    gaps: Any
    """The number of cells that are missing or weigh 0."""
    penalty: Any
    iterations: Any
    converged: Any
    starts: Any
    recurrences: Any
    """How many of the starts reached the best loss."""
    fingerprint: np.ndarray
    robust_cells: Any
    """(..., n, p), or None."""
    robust_rows: Any
    """(..., n), or None."""
    given_penalty: float | None = None
    given_row_weights: np.ndarray | None = None
    """Without the robust ones."""
    line_weights: np.ndarray | None = None
    """The sum of the cell weights in each line of the `fingerprint`."""


@dataclass(frozen=True, eq=False)
class Source:
    """A fit's reference to its data, and the `device`, `dtype` and `progress` it was given."""

    table: Table
    weights: Table | None
    how: dict[str, Any]
    extra: Any = None
    """(..., n, q): what else a refit needs of each row, such as its constraints."""

    @property
    def alone(self) -> dict[str, Any]:
        """`how`, for work that one process of a cluster may ask for without the others."""
        return self.how | {"device": [self.how["device"]]}

    def member(self, index: Any) -> Source:
        return replace(
            self,
            table=self.table.member(index),
            weights=self.weights and self.weights.member(index),
            extra=None if self.extra is None else self.extra[index],
        )
