"""Placing rows and columns that took no part in a fit, and recognising those that did."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime, project_rows
from ..engine.weighted import Frame, fingerprint, place_lines
from ..tables import InputError, Table
from ..tables.align import new_columns
from ..tables.coverage import as_cell_weights, check_complete, complete
from ..tables.errors import MissingCells
from .expectations import expected_rows
from .parts import Points
from .records import divide, frozen

if TYPE_CHECKING:
    from .biplot import Biplot


def place_rows(fit: Biplot, data: Any, weights: Any, options: tuple) -> Points:
    table = _for_each_member(fit.encoded(data), fit)
    runtime = Runtime.choose(table.cells, *options)
    if fit.coding is not None:
        fit.coding.check_new(table, fit.transform.scale)
    if fit.projector is not None:
        if weights is not None:
            raise InputError(f"{fit.words.title} places rows without cell weights.")
        with complete(table, fit.words.title):
            found = fit.transform.project_rows(table, fit.projector, runtime)
        return Points(table.row_names, *map(frozen, found))
    if fit.weighting is None and weights is None:
        with contextlib.suppress(MissingCells):
            scores, squares = fit.transform.project_rows(table, fit.axes, runtime)
            return Points(table.row_names, frozen(scores), frozen(squares))
    baseline = fit.transform if fit.weighting is None else fit.weighting.baseline
    fixed = fit.axes, baseline.offset, fit.transform.offset, fit.transform.scale
    given = None if weights is None else as_cell_weights(weights, table)
    return _steadied(fit, table, given, _regress(fit, table, given, runtime, 0, fixed))


def _steadied(fit: Biplot, table: Table, weights: Table | None, points: Points) -> Points:
    """A fit to a complete table has no penalty that would hold rows with gaps in place."""
    had_gaps = np.asarray(0 if fit.weighting is None else fit.weighting.gaps) > 0
    if had_gaps.all():
        return points
    expected = expected_rows(fit, table, weights)
    chosen = expected.rows & ~had_gaps[..., None]
    coordinates = np.where(chosen[..., None], expected.coordinates, points.coordinates)
    residuals = np.where(chosen, expected.residuals, np.asarray(points.residuals))
    return replace(points, coordinates=frozen(coordinates), residuals=frozen(residuals))


def place_columns(fit: Biplot, data: Any, weights: Any, options: tuple) -> Points:
    """Each column's weighted regression on the scores."""
    if fit.column_weights is not None:
        return _place_by_masses(fit, data, weights, options)
    if fit.method in ("cva", "factor_analysis", "ics"):
        raise InputError(f"{fit.words.title} takes supplementary rows, but not columns.")
    table = _for_each_member(new_columns(data, fit.row_names), fit)
    runtime = Runtime.choose(table.cells, *options)
    row_weights = np.ones(table.shape[:-1]) if fit.row_weights is None else fit.row_weights
    s = np.where(fit.spectrum.null, 0, fit.singular_values)[..., None, :]
    left = divide(fit.rows.coordinates, s)
    if fit.weighting is None and weights is None:
        with contextlib.suppress(MissingCells):
            products, squares = fit.transform.project_columns(table, row_weights, left, runtime)
            return Points(table.column_names, frozen(divide(products, s)), frozen(squares))
    baseline = fit.transform if fit.weighting is None else fit.weighting.baseline
    offsets = (x.across_columns() + np.zeros(table.shape[:-1]) for x in (baseline, fit.transform))
    given = None if weights is None else as_cell_weights(weights, table)
    points = _regress(fit, table, given, runtime, 1, (left, *offsets, row_weights))
    return replace(points, coordinates=frozen(divide(points.coordinates, s)))


def _place_by_masses(fit: Biplot, data: Any, weights: Any, options: tuple) -> Points:
    """Shares become ratios to their means, as the fit's own columns did."""
    masses: Any = fit.row_weights
    if weights is not None:
        raise InputError(f"{fit.words.title} places columns without cell weights.")
    table, are_shares = fit.coding.further_columns(data, fit.row_names)
    table = _for_each_member(table, fit)
    Runtime.choose(table.cells, *options)  # only checked: this is too little work for a device
    check_complete(table, "A supplementary column of this fit")
    z, t = np.asarray(table.cells, np.float64), fit.transform
    if abs(z).max() > 1e140:
        raise table.invalid()
    if t.row_offset is not None:
        z = z - t.row_offset[..., None] / fit.root_weights[..., :1, :]
    mean = masses[..., None, :] @ z
    z = z - mean
    if t.chi_square is not None:
        z = divide(z, np.where(are_shares, mean, np.sqrt(masses[..., None, :] @ z**2)))
    s = np.where(fit.spectrum.null, 0, fit.singular_values)[..., None, :]
    found = divide(z.mT @ (masses[..., None] * fit.rows.coordinates), s * s)
    return Points(table.column_names, frozen(found), frozen((masses[..., None] * z * z).sum(-2)))


def _regress(
    fit: Biplot, table: Table, given: Table | None, runtime: Runtime, axis: int, fixed: tuple
) -> Points:
    level = fit.weighting.mean_weight if fit.weighting and fit.weighting.has_weights else 0
    frame = Frame._make([*fixed, *(x + np.zeros(table.shape[:-2]) for x in (fit.penalty, level))])
    placed = place_lines(
        table, given, runtime, axis, frame, fit.transform.center, fit.transform.scaled
    )
    return Points(table.column_names if axis else table.row_names, *map(frozen, placed))


def checked_data(fit: Biplot, data: Any, device: Any = None) -> tuple[Table, Any]:
    """The analysed table, and what else the method needs of its rows.

    A plain fit's scores and sums of squares are its fingerprint, since it took them anyway.
    """
    if fit.is_terminal:
        raise InputError(f"This is not available for {fit.words.title}.")
    if data is None and fit.source is None:
        raise InputError("A loaded fit holds no data. Pass the fitted table as data=.")
    own = fit.source if data is None else None
    table, extra = (own.table, own.extra) if own else fit.read(data)
    if fit.rows_aside and table.shape[-2] == len(fit.row_names) + len(fit.rows_aside):
        table = table.take(np.delete(np.arange(table.shape[-2]), fit.rows_aside))
    if table.shape[:-1] != fit.rows.squares.shape:
        raise InputError(
            f"The data has shape {table.shape}, which is not that of the fitted table."
        )
    if fit.weighting is None:
        runtime, axes = Runtime.choose(table.cells, device, None, False), fit.projection
        moved = fit.transform.project_rows(table, axes, runtime, functools.partial(_moved, fit))
        # A constant column that was left out shows in neither.
        is_plain = fit.projector is None and not fit.is_stack
        if is_plain and len(constant := np.flatnonzero(fit.transform.scale == 0)):
            moved |= _left_its_level(fit, table.take(columns=constant), constant, runtime)
        _refuse(fit, moved, "The data is")
    else:
        taken = fingerprint(table, None, Runtime.choose(table.cells, device, None, False))[0]
        _refuse(fit, _differs(fit, taken, fit.weighting.fingerprint), "The data is")
    return table, extra


def _moved(fit: Biplot, part: slice, scores: np.ndarray, squares: np.ndarray) -> np.ndarray:
    s, precision = fit.singular_values[..., None, :], _precision(fit)
    allowed = precision * (s + s[..., :1] / (100 if fit.spectrum.dtype == "float64" else 1))
    moved = (abs(scores - fit.projected_rows[part]) > allowed).any(axis=-1)
    return moved | (abs(np.sqrt(squares) - np.sqrt(fit.rows.squares[part])) > allowed[..., 0])


def _left_its_level(fit: Biplot, table: Table, columns: np.ndarray, runtime: Runtime) -> np.ndarray:
    t, nothing = fit.transform, np.zeros((len(columns), 1))
    size = 1e-6 * (abs(t.offset).max() + (0 if t.row_offset is None else abs(t.row_offset).max()))
    if t.row_offset is not None:
        table = replace(table, cells=np.asarray(table.cells) - t.row_offset[:, None])
    fitted = t.offset[columns], np.full(len(columns), size or 1e-100), nothing
    differs = project_rows(table, runtime, "columns", *fitted, lambda _, __, squares: squares > 1)
    return differs & (True if fit.row_weights is None else fit.row_weights > 0)


def given_weights(fit: Biplot, table: Table, weights: Any) -> Table | None:
    """The cell weights that are passed again, or else the fit's own."""
    if weights is not None:
        return as_cell_weights(weights, table)
    return None if fit.source is None else fit.source.weights


def checked_weights(fit: Biplot, table: Table, weights: Any, device: Any) -> Table | None:
    """The cell weights of a fit to `table`, if neither they nor its gaps have changed since."""
    weighting = fit.weighting
    if weighting is None:
        if weights is not None:
            raise InputError("This fit has no cell weights, so leave out weights=, or fit it anew.")
        return None
    given = given_weights(fit, table, weights)
    if weighting.has_weights and given is None:
        raise InputError("A loaded fit holds no cell weights. Pass them again as weights=.")
    if weighting.line_weights is not None:
        now = fingerprint(table, given, Runtime.choose(table.cells, device, None, False))[1]
        what = "The missing cells are" if given is None else "The weights or missing cells are"
        _refuse(fit, _differs(fit, now, weighting.line_weights), what)
    return given


def _precision(fit: Biplot) -> float:
    return 1e-9 if fit.spectrum.dtype == "float64" else 1e-4


def _differs(fit: Biplot, now: np.ndarray, then: np.ndarray) -> np.ndarray:
    size = abs(then) + np.median(abs(then), -1, keepdims=True)
    return abs(now - then) > _precision(fit) / 100 * size


def _refuse(fit: Biplot, changed: np.ndarray, what: str) -> None:
    if changed.any():
        by_row = changed.shape[-1] == len(fit.row_names)
        noun, names = ("row", fit.row_names) if by_row else ("column", fit.column_names)
        place = f"{noun} {names[int(np.argwhere(changed)[0][-1])]!r}"
        raise InputError(f"{what} not what was fitted: {place} differs. Fit it again.")


def _for_each_member(table: Table, fit: Biplot) -> Table:
    """One new table serves every member of a stack."""
    if fit.is_stack and not table.is_stack:
        return replace(
            table, cells=np.broadcast_to(np.asarray(table.cells), (len(fit), *table.shape))
        )
    if table.shape[:-2] != fit.singular_values.shape[:-1]:
        fitted = f"a stack of {len(fit):,}" if fit.is_stack else "one table"
        raise InputError(
            f"The new data is a stack of {table.shape[0]:,}, but the fit is of {fitted}."
        )
    return table
