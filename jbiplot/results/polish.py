"""Tukey's median polish."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import Names
from .records import divide, frozen, per_table, plain_values
from .storage import Saved, storable
from .summary import Sheet, Summarised, cells

if TYPE_CHECKING:
    from ..plot import Display


@storable
@dataclass(frozen=True, eq=False, repr=False)
class MedianPolish(Summarised, Saved):
    row_names: Names
    column_names: Names
    overall: Any
    row_effects: np.ndarray
    column_effects: np.ndarray
    residuals: np.ndarray
    converged: Any

    @property
    def fitted(self) -> np.ndarray:
        effects = self.row_effects[..., None] + self.column_effects[..., None, :]
        return per_table(self.overall, 2) + effects

    @property
    def comparison_values(self) -> np.ndarray:
        """(n, p): row effect times column effect, over the overall value; all 0 if that is 0."""
        products = self.row_effects[..., None] * self.column_effects[..., None, :]
        return divide(products, per_table(self.overall, 2))

    @property
    def slope(self) -> Any:
        """Of the residuals on those, through 0 and by least absolute deviations."""
        x, y = (z.reshape(*z.shape[:-2], -1) for z in (self.comparison_values, self.residuals))
        weights = abs(x) * (y == y)
        weights = weights + ~weights.any(axis=-1, keepdims=True)
        ratios = divide(np.nan_to_num(y), x)
        return frozen(
            np.quantile(ratios, 0.5, axis=-1, weights=weights, method="inverted_cdf")[...]
        )

    @property
    def power(self) -> Any:
        """1 - slope: the re-expression towards additivity, where 0 is the logarithm."""
        return 1 - self.slope

    def to_dict(self) -> dict[str, Any]:
        names = "overall", "row_effects", "column_effects", "residuals", "slope", "power"
        found = {"row_names": list(self.row_names), "column_names": list(self.column_names)}
        return found | plain_values(self, *names)

    def sheet(self) -> Sheet:
        size = " x ".join(f"{x:,}" for x in self.residuals.shape)
        if self.residuals.ndim == 3:
            return Sheet(f"Median polish of a stack of {size}", [], [])
        rows = [["Residuals", *map(str, self.column_names[:10]), "Effect"]]
        for name, own, effect in zip(
            self.row_names[:20], self.residuals, self.row_effects, strict=False
        ):
            rows.append([str(name), *cells([*own[:10], effect])])
        rows.append(["Effect", *cells([*self.column_effects[:10], self.overall])])
        remark = (
            f"The diagnostic plot's slope is {self.slope:z.3g}, for the power {self.power:z.3g}."
        )
        return Sheet(f"Median polish of a {size} table", [rows], [remark] * bool(self.overall))

    def plot(self, ax: Any = None) -> Display:
        """Draw Tukey's diagnostic plot: the residuals against the comparison values."""
        from .. import plot

        return plot.comparison_values(self, ax)
