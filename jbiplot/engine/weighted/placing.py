"""New rows or columns with weights or gaps, each placed by its own regression."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jbiplot_kernels.centering import Center
from jbiplot_kernels.numerics import reciprocal

from ...tables import Table
from ...tables.coverage import check_counts, invalid_weights
from ..runtime import Runtime
from ..single import OutOfRange
from . import steps
from .fit import each_part
from .sheet import Sheet
from .survey import standardize, take_census, with_offsets, without_row_means


class Frame(NamedTuple):
    """What a fit fixes for new lines. Arrays have a leading axis if it is of a stack."""

    axes: np.ndarray
    """(d, rank): the loadings for new rows, and the scores for new columns."""
    baseline: np.ndarray
    """(d,): the offsets across the lines, towards which gaps are drawn."""
    offset: np.ndarray
    """(d,): the fitted ones."""
    side: np.ndarray
    """(d,): the columns' scales for new rows, and the row weights for new columns."""
    penalty: np.ndarray
    mean_weight: np.ndarray
    """Of the fit's cell weights, or 0 if it had none."""


def place_lines(
    table: Table,
    weights: Table | None,
    runtime: Runtime,
    axis: int,
    frame: Frame,
    center: Center,
    scale: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The coordinates of new rows (axis 0) or columns, and their total and residual squares."""
    rank = frame.axes.shape[-1]

    def place(table: Table, runtime: Runtime, given: Any, frame: Frame) -> tuple:
        frame = frame if table.is_stack else jax.tree.map(lambda x: np.asarray(x)[None], frame)
        sheet = Sheet.open(table, given, frame.side if axis else None, runtime, axis)
        census = take_census(sheet)
        level = np.where(
            frame.mean_weight * (given is not None) > 0, frame.mean_weight, census.mean_weight
        )
        sheet = replace(sheet, unit=reciprocal(level), gap=frame.penalty)
        if axis:
            own: Center = "columns" if center in ("columns", "both") else "none"
            sheet, baseline = standardize(
                sheet.having(0, offset=frame.baseline), census, own, scale
            )
            sheet = sheet.having(1, design=sheet.margins[1].factor)
            norm, known = baseline.norm, frame.offset - frame.baseline
        else:
            sheet = without_row_means(sheet, center)
            sheet = with_offsets(
                sheet.having(1, offset=frame.baseline, factor=reciprocal(frame.side)), center
            )
            norm, known = (
                np.ones(len(level)),
                (frame.offset - frame.baseline) * reciprocal(frame.side),
            )
        axes = frame.axes.mT
        if sheet.long.design is not None:
            axes = np.concatenate([axes, known[:, None]], axis=1)
        _, (found, squares) = sheet.run(
            steps.measure, "scores", (axes, 0 * known), narrow=False, unbounded=False
        )
        unit = (norm**2 * level)[:, None]
        return (
            census.counts[axis],
            found[..., :rank] * norm[:, None, None],
            squares.total * unit,
            squares.residual * unit,
        )

    with runtime.running():
        try:
            counts, *placed = each_part(place, table, runtime, weights, frame)
            check_counts(table, counts, rank, ("row", "column")[axis], rank)
            if not all(np.isfinite(part).all() for part in placed):
                raise OutOfRange
        except OutOfRange:
            raise invalid_weights(table, weights) from None
    coordinates, total, residual = (
        x.astype(np.float64) if table.is_stack else x[0].astype(np.float64) for x in placed
    )
    return coordinates, total, residual


def fingerprint(
    table: Table, weights: Table | None, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """What a weighted fit would record as its `fingerprint` and its `line_weights`."""

    def take(table: Table, runtime: Runtime, given: Any) -> tuple:
        return take_census(Sheet.open(table, given, None, runtime))[-2:]

    with runtime.running():
        try:
            found = each_part(take, table, runtime, weights)
        except OutOfRange:
            raise invalid_weights(table, weights) from None
    return found if table.is_stack else (found[0][0], found[1][0])
