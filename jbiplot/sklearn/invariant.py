"""The transformer of invariant coordinates, which does without dependent columns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr

from .. import methods
from ..methods.sphered import tall_table
from ..results.records import divide
from ..tables import InputError, Table, as_table
from ..tables.errors import named, warn
from ..tables.table import pick
from ..transforms.bases import NEGLIGIBLE, basis_of, centred, triangle_of
from .base import BiplotTransformer


class ICS(BiplotTransformer):
    """Invariant coordinates: the directions in which two scatter matrices differ most.

    A constant column, or one that depends on the others, is left out with a warning.

    Args:
        n_components: The number of axes.
        scatters, device, dtype: As for `jb.ics`.
        components: "first", "last" or "extreme", or positions in place of `n_components`.

    Attributes:
        explained_variance_: The kurtoses of the chosen components.
        kurtoses_: (p,), those of all components, decreasing.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        scatters: tuple = ("cov", "cov4"),
        components: Any = "first",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.n_components = n_components
        self.scatters = scatters
        self.components = components
        self.device = device
        self.dtype = dtype

    def _analyse(self, table: Table, y: Any, rank: int) -> Any:
        options = rank, self.scatters, self.components
        self._span = None
        try:
            return methods.ics(table, *options, **self._how)
        except InputError:
            if (span := _span_of(table)) is None:
                raise
        # Invariant coordinates are the same for any columns that span the rest.
        fit = methods.ics(table.take(columns=span.columns), *options, **self._how)
        others = np.delete(np.arange(table.shape[1]), span.columns)
        warn(
            f"Constant or dependent {named('column', pick(table.column_names, others))}: left out."
        )
        self._span = span
        return fit

    def _fit(self, X: Any, y: Any, **more: Any) -> None:
        super()._fit(X, y, **more)
        self.kurtoses_ = np.array(self.biplot_.kurtoses)
        if self._span is not None:
            components = np.zeros((self.n_components_, len(self._span.means)))
            components[:, self._span.columns] = self.components_
            self.components_ = components
            self.mean_ = self._span.means

    def _project(self, table: Table) -> np.ndarray:
        if self._span is not None:
            table = as_table(table.take(columns=self._span.columns).cells)
        return super()._project(table)

    def _rows_at(self, scores: np.ndarray) -> np.ndarray:
        rows = super()._rows_at(scores)
        if (span := self._span) is None:
            return rows
        return (rows - span.means[span.columns]) @ span.mixing + span.means


class Span(NamedTuple):
    """Some `columns` of a table, which about the `means` give all of them."""

    columns: np.ndarray
    mixing: np.ndarray
    means: np.ndarray


def _span_of(table: Table) -> Span | None:
    """None if no column depends on the others, or if that is not what is wrong with the table."""
    if tall_table(table).find(lambda cells: ~(abs(cells) < np.float64(1e140))):
        return None
    z, means = centred(np.asarray(table.cells, np.float64), np.ones(table.shape[0]))
    root = triangle_of(z)
    pivoted, order = qr(divide(root, np.linalg.norm(root, axis=0)), mode="r", pivoting=True)
    columns = np.sort(order[abs(pivoted.diagonal()) > 10 * NEGLIGIBLE])
    if not 0 < len(columns) < table.shape[1]:
        return None
    basis, turn = basis_of(root[:, columns])
    return Span(columns, turn @ basis.T @ root, means)
