"""The results of analyses with masses: correspondence analysis and log-ratio analysis."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tables.arguments import flag
from ..tables.errors import counted
from .biplot import Biplot
from .records import divide, frozen
from .storage import storable
from .summary import Report


@dataclass(frozen=True, eq=False, repr=False)
class WithMasses(Biplot):
    @property
    def row_masses(self) -> Any:
        return self.row_weights

    @property
    def column_masses(self) -> Any:
        return self.column_weights

    @property
    def row_distances(self) -> np.ndarray:
        """(n,): from the centroid, in the whole space; for CA, chi-square distances."""
        return frozen(np.sqrt(self.rows.squares) * (self.row_masses > 0))

    @property
    def column_distances(self) -> np.ndarray:
        return frozen(np.sqrt(divide(self.columns.squares, self.column_masses)))


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Correspondence(WithMasses):
    @property
    def sample_size(self) -> Any:
        """The sum of the counts."""
        return frozen(self.coding.totals.sum(axis=-1)[...])

    @property
    def chi_square(self) -> Any:
        """Pearson's statistic of independence."""
        return self.total * self.sample_size

    @property
    def freedom(self) -> Any:
        return (self.active_rows - 1) * (np.count_nonzero(self.column_masses, axis=-1) - 1)

    @property
    def p_value(self) -> Any:
        from scipy.special import chdtrc

        return chdtrc(self.freedom, self.chi_square)

    def residuals(self, data: Any = None, fitted: bool = False) -> np.ndarray:
        """(n, p): Pearson's (observed - expected) / sqrt(expected), or their `fitted` part."""
        expected = self.coding.totals[..., None] * self.column_masses[..., None, :]
        if flag(fitted, "fitted"):
            counts = self.reconstruct()
        else:
            counts = self.decoded(np.asarray(self.check_data(data).cells))
        return divide(counts - expected, np.sqrt(expected))

    def details(self) -> list[str]:
        return ["chi-square distances"]

    def report(self) -> Report:
        remark = (
            f"Total inertia {self.total:.5g}; chi-square {self.chi_square:.5g} on "
            f"{counted(int(self.freedom), 'degree')} of freedom, p = {self.p_value:.3g}."
        )
        return Report(
            (), [remark], ("total", "chi_square", "p_value", "row_masses", "column_masses")
        )


@storable
@dataclass(frozen=True, eq=False, repr=False)
class LogRatio(WithMasses):
    def details(self) -> list[str]:
        return ["unweighted" if self.coding.levels is None else "weighted by the margins"]

    def report(self) -> Report:
        return Report((), [f"Total log-ratio variance {self.total:.5g}."], ("total",))
