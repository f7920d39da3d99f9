"""The biplot as a diagnostic for models of a two-way table (Bradu and Gabriel)."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.twoway import MODELS, Fits, fit_models
from ..engine.weighted import Options
from ..results import Biplot
from ..results.diagnosis import Diagnosis
from ..results.evidence import Evidence
from ..results.parts import Source
from ..results.records import frozen
from ..tables import InputError, Table, as_table
from ..tables.arguments import probability
from ..tables.coverage import check_coverage
from ..tables.errors import counted, listing, warn
from .assemble import in_members
from .path import How, components

MOST_CELLS, MOST_SHORT = 2**26, 2000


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
    if n * p > MOST_CELLS or min(n, p) > MOST_SHORT:
        raise InputError(
            f"A {n:,} x {p:,} table is too large for this: the limits are 2^26 cells, and "
            f"{MOST_SHORT:,} on the short side."
        )
    return replace(table, cells=np.asarray(table.cells))


def one_table(Y: Any) -> Table:
    if (table := as_table(Y)).is_stack:
        raise InputError(f"This needs one two-way table, but the shape is {table.shape}.")
    return in_memory(table)


def diagnosed(table: Table, alpha: float, how: How, quiet: bool = False) -> Diagnosis:
    (n, p), many, runtime = table.shape[-2:], table.shape[:-2], how.runtime(table)
    cells, gaps = table.cells.reshape(-1, n, p), _gaps(table)
    notes = _size_notes(table, gaps)
    fits = fit_models(cells, bool(gaps.any()), runtime)
    if not (fits.loss < 1e300).all():
        raise table.invalid(gaps_allowed=True)
    mean = fits.offset[:, 0]

    def biplot(cells: np.ndarray) -> Biplot:
        own = replace(table, cells=cells.reshape(table.shape))
        fit = components(own, None, None, runtime, Options(3, "grand", False))
        return replace(fit, default_scaling="sqrt", source=Source(own, None, how._asdict()))

    def evidence(left: np.ndarray) -> Evidence:
        stored = max(
            float(np.finfo(np.result_type(cells.dtype, np.float32)).eps),
            64 * np.finfo(runtime.wide).eps,
        )
        slack = (
            stored**2 * n * p * mean**2
            + max(1e-14, (8 * max(stored, np.finfo(runtime.dtype).eps)) ** 2) * left[:, 0]
        )
        parts: Any = gaps, fits.loss[:, :5], left, fits.plane, fits.second[:, :5], slack
        return Evidence((n, p), alpha, *(x.reshape(many + x.shape[1:]) for x in parts))

    if gaps.any():
        total = np.nansum(
            np.square(cells - np.nanmean(cells, axis=(1, 2), keepdims=True, dtype=float)),
            axis=(1, 2),
        )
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
    own = (frozen(x[:, :5].reshape(*many, 5, *x.shape[2:])) for x in (*fits[:3], fits.converged))
    found = Diagnosis(evidence(left), fit, *own, source=table)  # type: ignore[misc, arg-type]
    notes += [] if found.settled.all() else _unsettled_notes(table, found)
    for note in notes * (not quiet):
        warn(note)
    return replace(found, notes=tuple(notes))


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
    least, lacking = (
        int(freedom.min()),
        f" with {counted(int(gaps.max()), 'gap')}" * bool(gaps.any()),
    )
    if least < 2:
        raise InputError(
            f"A {n} x {p} table{lacking} is too small to tell the models apart"
            f"{in_members(table, freedom < 2)}: a rank-2 fit leaves "
            f"{counted(max(least, 0), 'degree')} of freedom for the noise. It needs 2."
        )
    few = f"Only {least} degrees of freedom measure the noise, so the tests have little power."
    return [few] * (least < 5)


def _filled(cells: np.ndarray, fits: Fits, chosen: np.ndarray) -> np.ndarray:
    at = (
        np.arange(len(cells)),
        np.where(chosen < len(MODELS), chosen, 6 + fits.loss[:, 6:].argmin(axis=1)),
    )
    return np.where(
        cells == cells, cells, fits.offset[at][:, None, None] + fits.rows[at].mT @ fits.columns[at]
    )


def _unsettled_notes(table: Table, found: Diagnosis) -> list[str]:
    unsettled = ~found.settled & (np.arange(5) == found.evidence.chosen[..., None])
    names = [x for x, own in zip(MODELS, unsettled.reshape(-1, 5).any(axis=0), strict=True) if own]
    where = in_members(table, unsettled.any(axis=-1))
    return [f"The fit of {listing(names)} was still improving when it stopped{where}."] * bool(
        names
    )
