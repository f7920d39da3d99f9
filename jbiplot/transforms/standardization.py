"""Centring and scaling: z_ij = (x_ij - row_offset_i - offset_j) / scale_j."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import engine
from ..engine import Center, ChiSquare, Runtime, Scale
from ..tables import Table
from ..tables.arguments import choice

_CENTERS: dict[Any, Center] = {
    True: "columns",
    False: "none",
    "columns": "columns",
    "grand": "grand",
    "rows": "rows",
    "both": "both",
}
_WORDS = {
    "columns": "columns centred",
    "none": "not centred",
    "grand": "grand mean removed",
    "rows": "rows centred",
    "both": "rows and columns centred",
}


def parse_center(center: Any) -> Center:
    return _CENTERS[choice(center, "center", _CENTERS)]


@dataclass(frozen=True, eq=False)
class Standardization:
    center: Center
    scaled: bool
    offset: np.ndarray
    """(..., p): subtracted from each column."""
    scale: np.ndarray
    """(..., p): each column's divisor; 0 marks a constant column, which is left out."""
    row_offset: np.ndarray | None = None
    """(..., n): subtracted from each row first."""
    chi_square: tuple[int, int] | None = None
    """The fields of the `ChiSquare` rule, if that gave the scales."""

    @property
    def rule(self) -> Scale:
        return self.scaled if self.chi_square is None else ChiSquare(*self.chi_square)

    def describe(self) -> str:
        return _WORDS[self.center] + (", columns scaled" if self.scaled else "")

    def invert(self, z: np.ndarray) -> np.ndarray:
        """Turn transformed values (..., n, p) back into the data's units, in place."""
        z *= self.scale[..., None, :]
        z += self.offset[..., None, :]
        if self.row_offset is not None:
            z += self.row_offset[..., None]
        return z

    def across_columns(self) -> np.ndarray:
        """(..., n) or (..., 1): the row means or the grand mean, which new columns lose too."""
        grand = self.offset[..., :1] * (self.center == "grand")
        return grand if self.row_offset is None else self.row_offset

    def project_rows(
        self, table: Table, loadings: np.ndarray, runtime: Runtime, then: Any = None
    ) -> Any:
        """Scores and sums of squares of new rows. A row that is centred loses its own mean."""
        fitted = self.offset, self.scale, loadings
        return engine.project_rows(table, runtime, self.center, *fitted, then)

    def project_columns(
        self, table: Table, weights: np.ndarray, left: np.ndarray, runtime: Runtime
    ) -> tuple[np.ndarray, np.ndarray]:
        """Z'W left and sums of squares of new columns. Row and grand means stay as fitted."""
        if (fitted := self.across_columns()).any():
            table = replace(table, cells=np.asarray(table.cells) - fitted[..., None])
        own: Center = "columns" if self.center in ("columns", "both") else "none"
        return engine.project_columns(table, runtime, weights, left, own, self.scaled)
