"""Filling the gaps of rows for which a regression on the axes would give wild scores, or none."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..results import Biplot
from ..results.records import divide
from ..tables import Table
from ..tables.align import as_row_weights


def rows_with_fewer(table: Table, cells: int) -> np.ndarray:
    """The rows that have a gap and fewer observed `cells` than this."""
    if not table.find(np.isnan):
        return np.zeros(0, np.intp)
    if table.find(np.isinf):
        raise table.invalid(gaps_allowed=True)
    observed = [np.count_nonzero(chunk == chunk, axis=1) for _, chunk in table.chunks()]
    return np.flatnonzero(np.concatenate(observed) < min(cells, table.shape[1]))


def with_means(table: Table, rows: np.ndarray, weights: Any) -> Table:
    """A column without observed cells keeps its gaps, for the method to name."""
    cells = np.array(table.cells, np.float64)
    w = np.ones(len(cells)) if weights is None else as_row_weights(weights, table)
    masses = w @ (cells == cells)
    means = w @ np.nan_to_num(cells) / np.where(masses, masses, np.nan)
    cells[rows] = np.where(np.isnan(cells[rows]), means, cells[rows])
    return replace(table, cells=cells)


def with_expectations(table: Table, rows: np.ndarray, fit: Biplot) -> Table:
    """Gaps get their expectations given the row's other cells, as in probabilistic PCA."""
    variances, t = fit.eigenvalues, fit.transform
    left_out = np.count_nonzero(t.scale) - fit.rank
    # With all axes, any noise up to the least variance implies the same covariance matrix.
    noise = fit.loss / fit.divisor / left_out if left_out else variances[-1]
    noise = max(noise, 1e-13 * variances[0])
    factors = fit.axes * np.sqrt(np.maximum(variances - noise, 0))
    cells = np.array(table.cells, np.float64)
    for part in np.array_split(rows, len(rows) * factors.size // 2**22 + 1):
        gaps = np.isnan(own := cells[part])
        z = np.where(gaps, 0, divide(own - t.offset, t.scale))
        normal = (factors.T * ~gaps[:, None]) @ factors + noise * np.eye(fit.rank)
        latent = np.linalg.solve(normal, (z @ factors)[..., None])[..., 0]
        cells[part] = np.where(gaps, t.invert(latent @ factors.T), own)
    return replace(table, cells=cells)
