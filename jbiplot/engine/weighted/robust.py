"""Adaptive fits: each fit's residuals set the next one's weights."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jbiplot_kernels.penalty import LOOSE

from . import steps
from .attempts import Found
from .search import Problem
from .sheet import Sheet

CUTOFF = 3.0
"""Residuals within this many robust standard deviations keep their whole weight."""
ROW_CUTOFF = 1.6
"""The same for a row's `_distance`, which is 0.53 for normal residuals."""
_ROW_CAP = 10.0

_MOST_ROUNDS = 300
_SCALE_ROUNDS = 15
_SAMPLE_ROWS = 2048


class Trust(NamedTuple):
    cells: np.ndarray
    """(members, n, p), between 0 and 1."""
    rows: np.ndarray
    """(members, n)"""


def first_trust(sheet: Sheet) -> tuple[Trust, np.ndarray]:
    """Weights from each column's median and spread alone, and those spreads (members, p).

    All rows further out than the median one lose weight, so that no cluster of them can claim an
    axis and then pass as well fitted.
    """
    x, *weights = (np.asarray(source.cells) for source in sheet.sources)
    x = x.reshape(-1, *x.shape[-2:]).astype(np.float64)
    if weights:
        x[weights[0].reshape(x.shape) == 0] = np.nan
    active = sheet.margins[0].weights > 0
    x -= _column_medians(_sample(x, active))[:, None]
    spread = _spread(_sample(x, active))
    x /= np.where(spread > 0, spread, 1)[:, None]
    squares = np.square(x, dtype=np.float32)
    distance = _distance(squares, _ROW_CAP)
    typical = _column_medians(_sample(distance[..., None], active))
    return Trust(_cell_weights(squares), np.exp(-3 * np.clip(distance - typical, 0, 20))), spread


def adapt(
    problem: Problem,
    found: Found,
    trust: Trust,
    spread: np.ndarray,
    reweigh: Callable[[Problem, Found, Trust, bool], Problem],
) -> tuple[Problem, Found, Trust, np.ndarray]:
    """Reweigh and refit until the weights stop changing. Also says for which members they did."""
    moving, active = np.ones(len(spread), bool), problem.sheet.margins[0].weights > 0
    for done in range(_MOST_ROUNDS):
        residuals = problem.sheet.run(steps.residual_cells, "residuals", found.axes)[1]
        residuals = residuals.mT if problem.sheet.axis else residuals
        # Scales are refreshed early on and then held, which is what lets the weights settle.
        if refresh := done < _SCALE_ROUNDS:
            sigma = _residual_scales(
                _sample(residuals, active), spread * problem.sheet.margins[1].factor
            )
        residuals /= sigma[:, None].astype(np.float32)
        squares = np.square(residuals, out=residuals)
        rows, cells = _row_weights(squares), _cell_weights(squares)
        if done > 2 * _SCALE_ROUNDS:
            rows = (rows + trust.rows) / 2
        changes = abs(cells - trust.cells).mean(axis=2) + abs(rows - trust.rows)
        change = changes.mean(axis=1, where=active)
        trust.cells[moving], trust.rows[moving] = cells[moving], rows[moving]
        moving &= (change > 1e-5) | (done < 3)
        problem = reweigh(problem, found, trust, refresh or not moving.any())
        if not moving.any():
            break
        found = problem.resume(found, LOOSE / 100, 6 if problem.is_whole else 2)
    return problem, found, trust, ~moving


def _cell_weights(squares: np.ndarray) -> np.ndarray:
    """From squared standardised residuals, which it overwrites.

    A weight falls with the fourth power, so a gross error's pull vanishes but never its weight.
    """
    np.fmax(squares, CUTOFF**2, out=squares)
    weights = np.square(np.divide(CUTOFF**2, squares, out=squares), out=squares)
    return np.maximum(weights, 1e-37, out=weights)


def _row_weights(squares: np.ndarray) -> np.ndarray:
    """It takes many bad cells to make a bad row; how bad they are then sets its weight."""
    suspicion = np.clip((_distance(squares, _ROW_CAP) - ROW_CUTOFF) / 0.4, 0, 1)
    excess, bad = np.zeros_like(suspicion), suspicion > 0
    excess[bad] = _distance(squares[bad], 1e15) - ROW_CUTOFF
    return np.exp(-2 * suspicion * excess)


def _distance(squares: np.ndarray, cap: float) -> np.ndarray:
    """Each row's mean of log(1 + u^2) over its observed cells, with u at most `cap`."""
    logs = np.log(np.minimum(squares, cap**2) + 1)
    counts = np.count_nonzero(logs == logs, axis=-1)
    return np.fmax(logs, 0, out=logs).sum(axis=-1) / np.maximum(counts, 1)


def _residual_scales(residuals: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Each column's robust residual scale, held up where an axis fits just that column."""
    sigma = _spread(residuals)
    spread = np.where(spread > 0, spread, np.nan)
    typical = _column_medians((sigma / spread)[..., None])
    floor = np.fmax(0.3 * typical, 1e-7) * spread
    return np.where(np.isnan(floor), 1, np.maximum(sigma, floor))


def _sample(x: np.ndarray, active: np.ndarray) -> np.ndarray:
    """Evenly spread rows of x (members, n, p), with NaN in those that are not `active`."""
    rows = np.flatnonzero(active.any(axis=0))
    rows = rows[:: len(rows) // _SAMPLE_ROWS + 1]
    return np.where(active[:, rows, None], x[:, rows], np.nan)


def _spread(deviations: np.ndarray) -> np.ndarray:
    """A normal-consistent scale: from the median, or from the mean where most deviations are 0."""
    sizes = abs(deviations)
    median = 1.4826 * _column_medians(sizes)
    counts = np.maximum(np.count_nonzero(sizes > 0, axis=1), 1)
    return np.where(median > 0, median, np.nansum(sizes, axis=1) / counts)


def _column_medians(x: np.ndarray) -> np.ndarray:
    """(members, p). Sorting puts NaN last, and beats nanmedian by far."""
    ordered = np.sort(x.mT, axis=2)
    count = np.count_nonzero(~np.isnan(ordered), axis=2, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=2)
    return np.nan_to_num(np.take_along_axis(ordered, middle, axis=2).mean(axis=2))
