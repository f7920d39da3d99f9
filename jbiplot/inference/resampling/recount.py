"""Tables of counts drawn anew. Given their total, independent Poisson counts are multinomial."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...engine import Runtime
from ...engine.resample.poisson import MOST_CELLS, redrawn
from ...results import Biplot
from ...results.records import divide
from ...tables import InputError, Source, Table
from ...tables.arrays import Sparse, lazily
from ...tables.sources import Alone
from ...transforms.codings import profiles
from .data import Data, Samples


class Recounted:
    def __init__(self, fit: Biplot, data: Data, runtime: Runtime, seed: int) -> None:
        self.data, self.seed, self._totals = data, seed, fit.coding.totals
        self._runtime = Runtime.choose(self._totals, **runtime.alone.how)
        self.freedom, cells = round(self._totals.sum()), data.table.cells
        self.table: np.ndarray | None = None
        """The counts, if they are few and dense."""
        if isinstance(cells, Sparse):
            rows = cells.lines(0)
            self._counts = _whole(rows.data * np.repeat(self._totals, np.diff(rows.indptr)))
        elif not data.is_large:
            self._counts = _whole(data.cells * self._totals[:, None]).ravel()
            if len(self._counts) <= MOST_CELLS:
                self.table = self._counts.reshape(cells.shape)

    def samples(self, numbers: np.ndarray) -> Samples:
        table, n = self.data.table, len(self._totals)
        cells = table.cells
        if isinstance(cells, Sparse) and len(numbers) == 1:
            drawn = cells.lines(0).copy()
            drawn.data = redrawn(self._counts, 0, self.seed, numbers, self._runtime)[0]
            found, totals = profiles(replace(table, cells=Sparse(drawn)), self._runtime)
        elif self.data.is_large:
            found, totals = profiles(replace(table, cells=_InBlocks(self, numbers)), self._runtime)
        else:
            counts = redrawn(self._counts, 0, self.seed, numbers, self._runtime)
            if isinstance(cells, Sparse):
                stored, counts = counts, np.zeros((len(numbers), *table.shape))
                counts[:, *cells.lines(0).tocoo().coords] = stored
            stack = Table(counts.reshape(-1, *table.shape), table.row_names, table.column_names)
            found, totals = profiles(stack, self._runtime)
        masses = np.atleast_2d(divide(totals, totals.sum(axis=-1, keepdims=True)))
        stacked = found.cells if found.is_stack else Alone(lazily(found.cells))
        return Samples(stacked, None, masses, np.broadcast_to(np.arange(n), masses.shape))

    def block(self, rows: slice, numbers: np.ndarray) -> np.ndarray:
        counts = _whole(self.data.table.cells[rows] * self._totals[rows, None])
        first = rows.start * counts.shape[1]
        drawn = redrawn(counts.ravel(), first, self.seed, numbers, self._runtime)
        return drawn.reshape(counts.shape)


class _InBlocks(Source):
    def __init__(self, source: Recounted, numbers: np.ndarray) -> None:
        self._source, self._numbers = source, numbers
        self.shape, self.dtype = source.data.table.shape, np.dtype(np.float64)

    def edges(self, axis: int) -> np.ndarray | None:
        return lazily(self._source.data.table.cells).edges(axis)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        return self._source.block(key[0], self._numbers)[:, key[1]]


def _whole(counts: np.ndarray) -> np.ndarray:
    whole = counts.round()
    if (broken := abs(counts - whole) > 1e-9 * counts).any():
        raise InputError(
            f"Only whole counts can be drawn anew, but the table holds {counts[broken][0]:g}. If "
            "its rows are the sampled units, pass scheme='rows'."
        )
    return whole
