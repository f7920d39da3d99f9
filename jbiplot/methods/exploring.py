"""The other steps of a search for a table's model: residuals, re-expressions and median polish."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..results import Biplot, Diagnosis, LinearModel
from ..results.diagnosis import Candidate
from ..results.patterns import Reexpressions
from ..results.polish import MedianPolish
from ..results.records import frozen
from ..tables import InputError, Table, as_table
from ..tables.arguments import is_number, not_negative, probability, whole_number
from ..tables.convert import as_number_list
from ..tables.coverage import as_cell_weights, check_counts
from ..tables.errors import warn
from ..tables.limits import check_memory
from .diagnosis import diagnosed, in_memory, one_table
from .path import How
from .pca import pca

MOST_POWERS = 25


def residual_biplot(fitted: Any, data: Any = None, rank: int = 2, **options: Any) -> Biplot:
    """The biplot of what a model leaves, without centring.

    Args:
        fitted: A table of fitted values; or a diagnosis, one of its fits, a median polish, a
            biplot or a linear model.
        data: The table that was fitted, unless the model knows it.
        rank: The number of axes.
        options: Others of `pca`.
    """
    fitted = fitted.fit if isinstance(fitted, Diagnosis) else fitted
    if isinstance(fitted, LinearModel | MedianPolish) and data is not None:
        raise InputError("This model has its own residuals, so leave data out.")
    size = 0.0
    if isinstance(fitted, LinearModel):
        left = Table(fitted.residuals, fitted.row_names, fitted.response_names)
    elif isinstance(fitted, MedianPolish):
        left = Table(fitted.residuals, fitted.row_names, fitted.column_names)
    else:
        if isinstance(fitted, Biplot):
            data = fitted.check_data(data) if fitted.coding is None else data
            fitted = fitted.reconstruct()
        elif isinstance(fitted, Candidate):
            own, fitted = fitted.diagnosis, fitted.fitted
            like = Table(fitted, own.row_names, own.column_names)
            data = own.table if data is None else as_cell_weights(data, like, "data")
        if data is None:
            raise InputError("These residuals need the table too, as data=.")
        table = as_table(data)
        values = as_cell_weights(fitted, table, "fitted").held(3)
        with np.errstate(all="ignore"):
            left = replace(table, cells=table.held(3) - values)
        size = float(np.fmax.reduce(abs(values), axis=None, initial=0))
    if np.isnan(left.cells).all():
        raise InputError("No cell has both a value and a fitted value.")
    left.check_range()
    if not np.nanmax(abs(left.cells)) > 1e-13 * size:
        raise InputError("The model fits exactly, so there are no residuals to draw.")
    fit = pca(left, rank, **{"center": False, **options})
    return replace(fit, method="residuals", default_scaling="sqrt")


def reexpress(
    Y: Any,
    powers: Any = (-1, -0.5, 0, 0.5, 1, 2),
    alpha: float = 0.01,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Reexpressions:
    """`diagnose` each of the `powers` of a positive table, where 0 stands for the logarithm.

    Args:
        Y, alpha, device, dtype, progress: As for `diagnose`, but Y is one table.
        powers: Up to 25, between -10 and 10.
    """
    table = one_table(Y)
    powers = as_number_list(powers, "powers", MOST_POWERS)
    if not (abs(powers) <= 10).all():
        raise InputError("powers needs numbers between -10 and 10.")
    alpha = probability(alpha, "alpha")
    check_memory(4 * len(powers) * table.cells.size, "All these powers", "Try fewer at a time.")
    logs = powered(table, 0).cells
    if not np.fmax.reduce(logs, axis=None) > np.fmin.reduce(logs, axis=None):
        raise InputError("No two cells differ, so no power can make the table simpler.")
    stack = replace(table, cells=np.stack([powered(table, power).cells for power in powers]))
    found = diagnosed(stack, alpha, How(device, dtype, progress))
    own = found.evidence
    count = np.count_nonzero(logs == logs)
    losses = np.maximum(np.column_stack([own.loss, own.plane]), own.slack[:, None])
    stretch = count * np.log(np.where(powers, abs(powers), 1)) + (powers - 1) * np.nansum(logs)
    likelihoods = stretch[:, None] - count / 2 * np.log(losses)
    # A product stays one under every power, and is a sum under the logarithm.
    tiers = np.array([0, 1, 2, 3, 3, 4])[own.chosen]
    chosen = np.lexsort((-likelihoods[np.arange(len(powers)), own.chosen], tiers))[0]
    additive = frozen(likelihoods[:, 0] - likelihoods[:, 0].max())
    return Reexpressions(frozen(powers), found, additive, int(chosen))


def powered(table: Table, power: float) -> Table:
    if not is_number(power):
        raise InputError(f"A power must be a finite number, not {power}.")
    if bad := table.find(lambda cells: cells <= 0):
        raise InputError(
            f"Powers and logarithms need positive cells, but that at {table.place(bad[0])} is "
            f"{bad[1]:g}. Add a constant first."
        )
    cells = np.asarray(table.cells, float)
    with np.errstate(over="ignore"):
        return replace(table, cells=cells**power if power else np.log(cells))


def median_polish(Y: Any, tolerance: float = 0.01, sweeps: int = 10) -> MedianPolish:
    """Overall, row and column effects by medians, as in R's medpolish: rows first.

    Args:
        Y: A table or a stack of them. NaN marks a missing cell.
        tolerance: It stops once a sweep changes the sum of absolute residuals by less than this
            share, or after so many `sweeps`.
    """
    table = in_memory(Y)
    tolerance = not_negative(tolerance, "tolerance")
    sweeps = whole_number(sweeps, "sweeps")
    table.check_range()
    left = table.cells.astype(float).reshape(-1, *table.shape[-2:])
    for axis, noun in (2, "row"), (1, "column"):
        check_counts(table, (left == left).sum(axis=axis), 1, noun, 0)
    rows, columns = np.zeros(left.shape[:2]), np.zeros(left.shape[::2])
    overall, size, busy = np.zeros(len(left)), np.zeros(len(left)), np.ones(len(left), bool)
    for _ in range(sweeps):
        for axis, own, other in (2, rows, columns), (1, columns, rows):
            own += (step := _medians(left, axis) * busy[:, None])
            left -= np.expand_dims(step, axis)
            overall += (middle := _medians(other, 1) * busy)
            other -= middle[:, None]
        before, size = size, np.nansum(abs(left), axis=(1, 2))
        busy &= (size > 0) & (abs(size - before) >= tolerance * size) & (size != before)
        if not busy.any():
            break
    else:
        warn(f"The median polish was still changing after {sweeps} sweeps.")
    parts = (
        frozen(x if table.is_stack else x[0, ...]) for x in (overall, rows, columns, left, ~busy)
    )
    return MedianPolish(table.row_names, table.column_names, *parts)


def _medians(values: np.ndarray, axis: int) -> np.ndarray:
    """Without NaN, which sorts last. NumPy's own loops in Python over long axes."""
    ordered, count = np.sort(values, axis), (values == values).sum(axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, x // 2, axis) for x in (count - 1, count))
    return ((low + high) / 2).squeeze(axis)
