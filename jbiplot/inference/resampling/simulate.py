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
    """A `signal` plus errors, drawn from the `pool` or without one from the normal law.

    The errors have variance 1 before they are multiplied by their cell's `spread`.
    """

    def __init__(
        self,
        data: Data,
        seed: int,
        signal: np.ndarray,
        spread: np.ndarray,
        pool: np.ndarray | None,
        freedom: int,
    ) -> None:
        self.data, self.seed, self.freedom = data, seed, freedom
        self._signal, self._spread, self._pool = signal, spread, pool
        if pool is not None:
            self._pool = divide(pool - pool.mean(), pool.std())

    def tables(self, numbers: np.ndarray) -> np.ndarray:
        cells = np.empty((len(numbers), *self._signal.shape))
        for table, generator in zip(cells, generators(self.seed, numbers), strict=True):
            if self._pool is None:
                generator.standard_normal(out=table)
            else:
                table[:] = self._pool[generator.integers(len(self._pool), size=table.shape)]
        cells *= self._spread
        cells += self._signal
        return cells

    def samples(self, numbers: np.ndarray) -> Samples:
        return self.data.replaced(self.tables(numbers))


def two_way_errors(fit: Biplot, data: Data, seed: int, normal: bool) -> Simulated:
    """A cell of weight w has errors 1 / sqrt(w) as large, and gaps stay gaps."""
    t, k, by_cell = fit.transform, fit.rank, data.observed() * (fit.transform.scale > 0)
    w = by_cell * (1 if data.row_weights is None else data.row_weights[:, None])
    by_row, by_column = t.center in ("rows", "both"), t.center in ("columns", "both")
    n, p, cells = int(data.active.sum()), np.count_nonzero(t.scale), np.count_nonzero(w)
    freedom = (n - by_column - k) * (p - by_row - k) - (t.center == "grand") - (n * p - cells)
    if freedom < 1:
        raise InputError(
            f"The rank-{k} fit leaves no degrees of freedom for errors. Lower the rank, or "
            "resample the rows."
        )
    residuals = divide(np.where(w > 0, data.cells - fit.reconstruct(), 0) * np.sqrt(w), t.scale)
    loadings, deviations = (
        fit.columns.coordinates,
        np.full(len(t.scale), np.sqrt(fit.loss / freedom)),
    )
    if t.scaled:
        # Columns in different units have errors of their own size.
        seen = (w > 0).sum(axis=0)
        own = variances = divide(np.square(residuals).sum(axis=0), seen)
        for _ in range(20):
            leaked = (loadings @ (loadings.T * variances @ loadings) * loadings).sum(axis=1)
            expected = variances * (1 - 2 * np.square(loadings).sum(axis=1)) + leaked
            variances = variances * np.minimum(divide(own, abs(expected)), 2)
        deviations = np.sqrt(variances * n / (n - by_column - k))

    # The fit holds noise already. Its axes are shortened, so that new noise brings them back.
    known = divide(by_cell.sum(axis=0), (by_cell > 0).sum(axis=0)) * cells / (n * p)
    noise = divide(np.square(deviations), known)
    down, across = n * noise @ np.square(loadings), noise.sum()
    squares = np.square(fit.singular_values)
    left, mixed = (
        1 - divide(down + across, squares),
        divide(down, squares) * divide(across, squares),
    )
    left = np.maximum(left, 2 * np.sqrt(mixed))
    kept = np.minimum((left + np.sqrt(np.maximum(left * left - 4 * mixed, 0))) / 2, 1)
    signal = np.where(
        w > 0, t.invert(fit.rows.coordinates * np.sqrt(kept) @ loadings.T), data.cells
    )
    pool = None if normal else divide(residuals, deviations)[w > 0]
    return Simulated(
        data, seed, signal, divide(deviations * t.scale, np.sqrt(w)), pool, int(freedom)
    )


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
