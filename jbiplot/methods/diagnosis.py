"""The biplot as a diagnostic for models of a two-way table (Bradu and Gabriel)."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime
from ..engine.twoway import MODELS, Fits, fit_models
from ..engine.weighted import Options
from ..results import Biplot
from ..results.diagnosis import Diagnosis
from ..results.evidence import Evidence
from ..results.records import frozen
from ..tables import InputError, Table, as_table
from ..tables.arguments import probability
from ..tables.coverage import check_coverage
from ..tables.errors import counted, listing, warned
from ..tables.limits import check_limit, check_memory
from .assemble import in_members
from .path import How, components

MOST_CELLS = 2**26
MOST_SHORT = 2000


def diagnose(
    Y: Any,
    alpha: float = 0.01,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Diagnosis:
    """The simplest model of a two-way table that an F test against its rank-2 fit does not reject.

    Args:
        Y: A table or a stack of them, as for `pca`. NaN marks a missing cell.
        alpha: The level of the tests.
        device, dtype, progress: As for `pca`.
    """
    return diagnosed(in_memory(Y), probability(alpha, "alpha"), How(device, dtype, progress))


def in_memory(Y: Any) -> Table:
    table = as_table(Y)
    n, p = table.shape[-2:]
    what = "A two-way analysis"
    check_limit(min(n, p), MOST_SHORT, "rows or columns, whichever are fewer", what)
    check_limit(n * p, MOST_CELLS, "cells", what)
    check_memory(3 * math.prod(table.shape), "This stack", "Analyse it in parts.")
    return replace(table, cells=np.asarray(table.cells))


def one_table(Y: Any) -> Table:
    if (table := as_table(Y)).is_stack:
        raise InputError(f"This needs one two-way table, but the shape is {table.shape}.")
    return in_memory(table)


def diagnosed(table: Table, alpha: float, how: How) -> Diagnosis:
    runtime = how.runtime(table)
    batch, (n, p) = table.shape[:-2], table.shape[-2:]
    cells = table.cells.reshape(-1, n, p)
    gaps = _gaps(table)
    notes = _size_notes(table, gaps)
    fits = fit_models(cells, bool(gaps.any()), runtime)
    if not (fits.loss < 1e300).all():
        raise table.invalid(gaps_allowed=True)

    def shaped(values: Any) -> np.ndarray:
        return values.reshape(batch + values.shape[1:])

    def biplot(cells: np.ndarray) -> Biplot:
        own = replace(table, cells=shaped(cells))
        fit = components(own, None, None, runtime, Options(3, "grand", False))
        return replace(fit, default_scaling="sqrt", source=how.source(own))

    def evidence(left: np.ndarray) -> Evidence:
        return Evidence(
            shape=(n, p),
            alpha=alpha,
            gaps=shaped(gaps),
            loss=shaped(fits.loss[:, :5]),
            left=shaped(left),
            uncentred=shaped(fits.plane),
            second=shaped(fits.second[:, :5]),
            slack=shaped(_slack(cells, fits.offset[:, 0], left[:, 0], runtime)),
        )

    if gaps.any():
        means = np.nanmean(cells, axis=(1, 2), keepdims=True, dtype=float)
        total = np.nansum(np.square(cells - means), axis=(1, 2))
        # The other models are of rank 2 as well, so none can truly be better than that fit.
        plane = fits.loss[:, :-1].min(axis=1)
        left = np.column_stack([total, fits.loss[:, 5], plane, plane])
        if np.any(flat := total == 0):
            raise InputError(f"All cells are equal{in_members(table, flat)}.")
        fit = biplot(_filled(cells, fits, np.ravel(evidence(left).chosen)))
        third = np.square(fit.singular_values[..., 2])
        left[:, 3] *= np.ravel(1 - third / np.maximum(third + fit.loss, 1e-300))
    else:
        fit = biplot(cells)
        squares = np.square(fit.singular_values).reshape(-1, 3)
        left = np.column_stack([squares, np.ravel(fit.loss)])[:, ::-1].cumsum(axis=1)[:, ::-1]
    offsets, rows, columns, settled = (
        frozen(shaped(x[:, :5])) for x in (fits.offset, fits.rows, fits.columns, fits.converged)
    )
    found = Diagnosis(evidence(left), fit, offsets, rows, columns, settled, source=table)
    notes += [] if found.settled.all() else _unsettled_notes(table, found)
    return replace(found, notes=tuple(warned(notes)))


def _slack(cells: np.ndarray, mean: Any, total: np.ndarray, runtime: Runtime) -> np.ndarray:
    """The sum of squares that rounding may leave of an exact fit."""
    stored = float(np.finfo(np.result_type(cells.dtype, np.float32)).eps)
    stored = max(stored, 64 * np.finfo(runtime.wide).eps)
    computed = max(1e-14, (8 * max(stored, np.finfo(runtime.dtype).eps)) ** 2)
    return stored**2 * cells[0].size * mean**2 + computed * total


def _gaps(table: Table) -> np.ndarray:
    """(members,): their numbers, once it is clear that the other cells can be fitted."""
    cells = table.cells.reshape(-1, *table.shape[-2:])
    if cells.dtype.kind != "f" or np.isfinite(np.einsum("ijk->", cells)):
        return np.zeros(len(cells), int)
    if np.isinf(cells).any():
        raise table.invalid(gaps_allowed=True)
    seen = cells == cells
    if min(cells.shape[1:]) > 2:
        check_coverage(table, None, None, (seen.sum(axis=2), seen.sum(axis=1)), 2, [2, 2])
    return (~seen).sum(axis=(1, 2))


def _size_notes(table: Table, gaps: np.ndarray) -> list[str]:
    n, p = table.shape[-2:]
    freedom = max(n - 2, 0) * max(p - 2, 0) - gaps
    least = int(freedom.min())
    lacking = f" with {counted(int(gaps.max()), 'gap')}" if gaps.any() else ""
    if least < 2:
        raise InputError(
            f"A {n} x {p} table{lacking} is too small to tell the models apart"
            f"{in_members(table, freedom < 2)}: a rank-2 fit leaves "
            f"{counted(max(least, 0), 'degree')} of freedom for the noise. It needs 2."
        )
    few = f"Only {least} degrees of freedom measure the noise, so the tests have little power."
    return [few] * (least < 5)


def _filled(cells: np.ndarray, fits: Fits, chosen: np.ndarray) -> np.ndarray:
    models = np.where(chosen < len(MODELS), chosen, 6 + fits.loss[:, 6:].argmin(axis=1))
    return np.where(cells == cells, cells, fitted_cells(fits, models))


def fitted_cells(fits: Fits, models: np.ndarray) -> np.ndarray:
    """(members, n, p): each member's fit by its own one of the `models`."""
    at = np.arange(len(models)), models
    return np.asarray(fits.offset[at][:, None, None] + fits.rows[at].mT @ fits.columns[at])


def _unsettled_notes(table: Table, found: Diagnosis) -> list[str]:
    unsettled = ~found.settled & (np.arange(5) == found.evidence.chosen[..., None])
    names = [x for x, own in zip(MODELS, unsettled.reshape(-1, 5).any(axis=0), strict=True) if own]
    where = in_members(table, unsettled.any(axis=-1))
    note = f"The fit of {listing(names)} was still improving when it stopped{where}."
    return [note] if names else []
