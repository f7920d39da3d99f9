"""Correspondence analysis and log-ratio analysis: PCA with masses on both sides."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import Center, ChiSquare, Runtime
from ..engine.effects import design_products, evaluate, held
from ..engine.weighted import Options
from ..results.counts import Correspondence, LogRatio
from ..results.records import frozen
from ..tables import InputError, Table, as_table
from ..tables.align import split_off
from ..tables.arguments import flag, whole_number
from ..tables.arrays import Sparse
from ..tables.coverage import complete
from ..tables.derived import derive
from ..tables.errors import TooLarge, warned
from ..tables.table import flagged
from ..tables.totals import without_totals
from ..transforms.codings import LogRatios, Profiles, check_positive, log_levels, profiles
from .assemble import in_members
from .path import How, components, equal_masses, finished, with_masses
from .pca import with_supplements


def ca(
    N: Any,
    rank: int = 2,
    *,
    supplementary_rows: Any = None,
    supplementary_columns: Any = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Correspondence:
    """The correspondence analysis of a table of counts, or of each table in a stack.

    Args:
        N: Any table that `pca` takes, with cells that are not negative. Empty rows and columns
            are left out, and stay at the origin.
        rank: The number of axes. It is lowered to what the table supports.
        supplementary_rows, supplementary_columns: Names or positions in `N` to show but not fit.
        device, dtype, progress: As for `pca`.
    """
    parts = split_off(without_totals(as_table(N)), None, supplementary_rows, supplementary_columns)
    options = Options(whole_number(rank, "rank"), "columns", ChiSquare())
    how = How(device, dtype, progress)
    runtime = how.runtime(parts.active)
    table, masses, coding, notes = profiled(parts.active, runtime)
    fit = with_masses(components(table, None, masses, runtime, options, table.shape[-1] - 1))
    own = {"coding": coding, "notes": (*notes, *fit.notes), "source": how.source(table)}
    fit = finished(Correspondence, fit, "ca", "principal", **own)
    return with_supplements(fit, parts, None, how)


def profiled(counts: Table, runtime: Runtime) -> tuple[Table, np.ndarray, Profiles, list[str]]:
    """The rows' profiles and masses, their coding, and a note on any empty ones."""
    table, totals = profiles(counts, runtime)
    few = (np.count_nonzero(totals, axis=-1) < 2) | (table.shape[-1] < 2)
    if few.any():
        raise InputError(
            f"A table of counts needs 2 rows and 2 columns with some{in_members(table, few)}."
        )
    notes, empty = [], np.atleast_2d(totals == 0)
    if empty.any():
        names = flagged("row", table.row_names, empty)
        notes = warned([f"Empty {names}{in_members(table, empty.any(axis=1))}: left out."])
    return table, _shares(totals), Profiles(frozen(totals)), notes


def _shares(totals: np.ndarray) -> np.ndarray:
    return totals / totals.sum(axis=-1, keepdims=True)


def log_ratio(
    X: Any,
    rank: int = 2,
    weighted: bool = False,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> LogRatio:
    """The biplot of a positive table's double-centred logarithms, for compositions.

    Args:
        X: Any table that `pca` takes. Its rows need not add up to one. NaN marks a missing cell.
        rank: The number of axes.
        weighted: Give rows and columns their shares of the total as masses, and not equal ones.
        device, dtype, progress: As for `pca`.
    """
    given = without_totals(as_table(X))
    center: Center = "columns" if flag(weighted, "weighted") else "both"
    options = Options(whole_number(rank, "rank"), center, False)
    how = How(device, dtype, progress)
    runtime, p = how.runtime(given), given.shape[-1]
    if p < 2:
        raise InputError("A ratio needs 2 columns, but the table has 1.")
    if isinstance(given.cells, Sparse):
        check_positive(given)
    try:
        if weighted:
            with complete(given, "A weighted log-ratio analysis"):
                masses, coding = _by_margins(given, runtime)
        else:
            masses = equal_masses(given)
            coding = LogRatios(np.full((*given.shape[:-2], p), p**-0.5), None)
        table = coding.of(given)
        fit = components(held(table, runtime), None, masses, runtime, options, p - 1)
    except InputError as error:
        if not isinstance(error, TooLarge):
            check_positive(given)
        raise
    fit, source = with_masses(fit, coding.roots), how.source(table)
    return finished(LogRatio, fit, "log_ratio", "covariance", coding=coding, source=source)


def _by_margins(table: Table, runtime: Runtime) -> tuple[np.ndarray, LogRatios]:
    totals = profiles(table, runtime)[1]
    means = design_products(table, totals[..., None, :], None, False, runtime)[0].offset
    roots = np.sqrt(_shares(means))
    if table.is_stack:
        with np.errstate(all="ignore"):
            levels = log_levels(np.asarray(table.cells, float), roots[:, None])
    else:
        levels = evaluate(derive(table.cells, log_levels, roots, width=1), runtime)
    return _shares(totals), LogRatios(frozen(roots), frozen(levels[..., 0]))
