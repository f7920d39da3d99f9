"""Tables with the same rows and columns as the data, but with new errors or with more gaps."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ...results import Biplot
from ...results.records import divide
from ...tables import InputError, Source
from ...tables.arrays import lazily
from ...tables.sources import Alone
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
    loadings = fit.columns.coordinates
    deviations = np.full(len(t.scale), np.sqrt(fit.loss / freedom))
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
    mixed = divide(down, squares) * divide(across, squares)
    left = np.maximum(1 - divide(down + across, squares), 2 * np.sqrt(mixed))
    kept = np.minimum((left + np.sqrt(np.maximum(left * left - 4 * mixed, 0))) / 2, 1)
    shortened = t.invert(fit.rows.coordinates * np.sqrt(kept) @ loadings.T)
    signal = np.where(w > 0, shortened, data.cells)
    spread = divide(deviations * t.scale, np.sqrt(w))
    pool = None if normal else divide(residuals, deviations)[w > 0]
    return Simulated(data, seed, signal, spread, pool, int(freedom))


class Thinned:
    """Each row also loses the cells that another row lacks, unless too few would be left."""

    def __init__(self, fit: Biplot, data: Data) -> None:
        self.data, self._least = data, fit.rank + 1

    @cached_property
    def _gaps(self) -> np.ndarray:
        return self.data.observed() == 0

    def samples(self, numbers: np.ndarray) -> Samples:
        data, streams = self.data, generators(0, numbers)
        if data.is_large:
            shift = int(data.table.shape[0] * streams[0].uniform(0.1, 0.9))
            return data.replaced(Alone(_ThinnedInBlocks(data, shift, self._least)))
        active = np.flatnonzero(data.active)
        others = np.array([x.choice(active, len(self._gaps)) for x in streams])
        return data.replaced(_thinned(data.cells, self._gaps | self._gaps[others], self._least))


def _thinned(cells: np.ndarray, gaps: np.ndarray, least: int) -> np.ndarray:
    return np.where(gaps & ((~gaps).sum(axis=-1, keepdims=True) >= least), np.nan, cells)


class _ThinnedInBlocks(Source):
    """The other row lies `shift` rows on, so that a block needs just one other."""

    def __init__(self, data: Data, shift: int, least: int) -> None:
        self.shape, self.dtype = data.table.shape, np.dtype(np.float64)
        self._tables = [lazily(x.cells) for x in (data.table, data.weights) if x is not None]
        self._shift, self._least = shift, least

    def edges(self, axis: int) -> np.ndarray | None:
        return self._tables[0].edges(axis)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        own = np.arange(key[0].start, key[0].stop)
        (cells, *weights), (others, *more) = (
            [x[rows] for x in self._tables] for rows in (own, (own + self._shift) % len(self))
        )
        gaps = np.any(
            [np.isnan(cells), np.isnan(others), *(w == 0 for w in weights + more)], axis=0
        )
        return _thinned(cells, gaps, self._least)[:, key[1]]
