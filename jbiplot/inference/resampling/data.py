"""The data behind a fit, checked against it, and stacks of tables made from that data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...methods.again import is_components
from ...results import Biplot
from ...results.linear import LinearModel
from ...results.supplementary import checked_data, checked_weights
from ...tables import InputError, Source, Table
from ...tables.arrays import lazily
from ...tables.sources import Alone, is_large


class Samples(NamedTuple):
    """b tables of m rows each, of which some may be padding of weight 0."""

    cells: Any
    """Of a large table, one resample that is read from it block by block."""
    weights: Any
    row_weights: np.ndarray | None
    rows: np.ndarray
    """(b, m): the row of the data behind each."""

    def part(self, index: slice) -> Samples:
        return Samples._make(x if x is None else x[index] for x in self)


@dataclass(frozen=True, eq=False)
class Data:
    table: Table
    weights: Table | None
    row_weights: np.ndarray | None
    """As they were given: a robust fit's own are found anew in each resample."""
    aside: tuple[int, ...] = ()
    """Where supplementary rows stood, whose labels are skipped."""
    extra: Any = None
    """(n, ...): what else the method needs of each row."""

    @classmethod
    def of(cls, fit: Any, data: Any, weights: Any, device: Any, caller: str) -> Data:
        if not isinstance(fit, Biplot):
            raise InputError(
                f"{caller} needs a fit, such as jb.pca(X), but got {type(fit).__name__}."
                + " A linear model takes jb.bootstrap_test." * isinstance(fit, LinearModel)
            )
        if fit.is_terminal:
            raise InputError(f"{caller} is not available for {fit.words.title}.")
        if fit.is_stack:
            raise InputError(f"{caller} needs the fit of one table, such as fits[0], not a stack.")
        table, extra = checked_data(fit, data, device)
        rows = fit.row_weights
        if fit.weighting is not None and fit.robust_weights is not None:
            rows = fit.weighting.given_row_weights
        weights = checked_weights(fit, table, weights, device)
        extra = None if is_components(fit) or extra is None else np.asarray(extra)
        return cls(table, weights, rows, fit.rows_aside, extra)

    @cached_property
    def active(self) -> np.ndarray:
        """(n,): which rows have weight."""
        everywhere = np.broadcast_to(True, self.table.shape[0])
        return everywhere if self.row_weights is None else self.row_weights > 0

    @cached_property
    def cells(self) -> np.ndarray:
        return np.ascontiguousarray(self.table.cells)

    @cached_property
    def cell_weights(self) -> np.ndarray | None:
        return None if self.weights is None else np.ascontiguousarray(self.weights.cells)

    @cached_property
    def is_large(self) -> bool:
        return is_large(self.table.cells)

    def observed(self) -> np.ndarray:
        """(n, p): the cells' weights, and 0 at the gaps."""
        return np.where(
            np.isnan(self.cells), 0.0, 1 if self.cell_weights is None else self.cell_weights
        )

    def drawn(self, counts: np.ndarray) -> Samples:
        """The tables that have each row as often as `counts` (b, n) say."""
        (b, n), sizes = counts.shape, counts.sum(axis=1)
        if self.is_large and b == 1:
            rows = np.repeat(np.arange(n), counts[0])
            cells, by_cell = (
                x and Alone(lazily(x.cells).select(rows)) for x in (self.table, self.weights)
            )
            by_row = None if self.row_weights is None else self.row_weights[rows][None]
            return Samples(cells, by_cell, by_row, rows[None])
        # Every new length would be compiled for, so there are few: n, and steps of a quarter.
        length = n + -(-max(0, sizes.max() - n) // (n // 4 + 1)) * (n // 4 + 1)
        real, rows = np.arange(length) < sizes[:, None], np.zeros((b, length), np.intp)
        rows[real] = np.repeat(np.tile(np.arange(n), b), counts.ravel())
        row_weights = None if self.row_weights is None else self.row_weights[rows]
        if not real.all():
            rows = np.where(real, rows, rows[:, :1])
            row_weights = real * (1.0 if row_weights is None else row_weights)
        weights = None if self.cell_weights is None else self.cell_weights.take(rows, axis=0)
        return Samples(self.cells.take(rows, axis=0), weights, row_weights, rows)

    def replaced(self, cells: Any) -> Samples:
        """Other tables (b, n, p) under this one's weights."""
        unread = isinstance(cells, Source)
        given = None if unread else self.cell_weights, self.row_weights, np.arange(cells.shape[1])
        repeated = (x if x is None else np.broadcast_to(x, (len(cells), *x.shape)) for x in given)
        found = Samples._make([cells, *repeated])
        if unread and self.weights is not None:
            return found._replace(weights=Alone(lazily(self.weights.cells)))
        return found
