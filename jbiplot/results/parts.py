"""The records that a `Biplot` is made of."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..tables import DataWarning, Names, Table
from .records import per_table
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


@storable
@dataclass(frozen=True, eq=False)
class Spectrum:
    """What the decomposition found, and how. All but the first have one entry for each table."""

    singular_values: np.ndarray
    next_singular_value: Any
    """The first one left out, or 0. An iteration gives it to a few digits only."""
    loss: Any
    residual: Any
    """The certificate: the largest |Z'u - s v| / s_1 of the axes."""
    route: Any
    """"gram", "krylov" or "exact"."""
    resolution: Any
    """Singular values up to this one are zero but for rounding."""

    @property
    def null(self) -> np.ndarray:
        return self.singular_values <= per_table(self.resolution)


@dataclass(frozen=True, eq=False)
class Source:
    """A fit's reference to its data, and the call that fits such data in the same way."""

    table: Table
    refit: Callable[..., Any]
    """(table, rank=, row_weights=) -> Biplot"""

    def at_rank(self, table: Table, rank: int, row_weights: Any) -> Any:
        """The fit at another rank, without the warnings that the first one already gave."""
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return self.refit(table, rank=rank, row_weights=row_weights)

    def member(self, index: Any) -> Source:
        return replace(self, table=self.table.member(index))
