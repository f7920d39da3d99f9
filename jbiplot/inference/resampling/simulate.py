"""Tables with the same rows and columns as the data, but with new errors or with more gaps."""

from __future__ import annotations

import numpy as np

from ...results import Biplot
from ...results.records import divide
from ...tables import InputError
from .data import Data, Samples


def generators(seed: int, numbers: np.ndarray) -> list[np.random.Generator]:
    """One stream for each replicate, so that batches do not matter."""
    return [np.random.default_rng([number, seed]) for number in numbers.tolist()]


class Simulated:
    """Errors are drawn from the residuals, or from a normal law with their variance.

    A cell of weight w has errors 1 / sqrt(w) as large, and gaps stay gaps.
    """

    def __init__(self, fit: Biplot, data: Data, seed: int, normal: bool) -> None:
        self.data, self.seed, scale = data, seed, fit.transform.scale
        w = data.observed()
        w *= (scale > 0) * (1 if data.row_weights is None else data.row_weights[:, None])
        self._spread = divide(scale, np.sqrt(w))
        self._fitted = np.where(w > 0, fit.reconstruct(), data.cells)

        residuals = divide(data.cells - self._fitted, self._spread)[w > 0]
        n, p, k, center = data.active.sum(), np.count_nonzero(scale), fit.rank, fit.transform.center
        by_row, by_column = center in ("rows", "both"), center in ("columns", "both")
        left = (n - by_column - k) * (p - by_row - k) - (center == "grand")
        self.freedom = int(left - (n * p - len(residuals)))
        if self.freedom < 1:
            raise InputError(
                f"The rank-{k} fit leaves no degrees of freedom for errors. Lower the rank, or "
                "resample the rows."
            )
        self._deviation = np.sqrt(fit.loss / self.freedom)
        # Residuals are smaller than errors, by the degrees of freedom that the fit took.
        inflated = (residuals - residuals.mean()) * np.sqrt(len(residuals) / self.freedom)
        self._pool = None if normal else inflated

    def samples(self, numbers: np.ndarray) -> Samples:
        cells = np.empty((len(numbers), *self._fitted.shape))
        for table, generator in zip(cells, generators(self.seed, numbers), strict=True):
            if self._pool is None:
                table[:] = generator.normal(0, self._deviation, table.shape)
            else:
                table[:] = self._pool[generator.integers(len(self._pool), size=table.shape)]
        cells *= self._spread
        cells += self._fitted
        return self.data.replaced(cells)


class Thinned:
    """Each row also loses the cells that another row lacks, unless too few would be left."""

    def __init__(self, fit: Biplot, data: Data) -> None:
        self.data, self._least = data, fit.rank + 1
        self._gaps = data.observed() == 0

    def samples(self, numbers: np.ndarray) -> Samples:
        active = np.flatnonzero(self.data.active)
        others = [x.choice(active, len(self._gaps)) for x in generators(0, numbers)]
        gaps = self._gaps | self._gaps[np.array(others)]
        gaps &= (~gaps).sum(axis=2, keepdims=True) >= self._least
        return self.data.replaced(np.where(gaps, np.nan, self.data.cells))
