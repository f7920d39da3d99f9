"""What a weighted, incomplete or robust fit has to say beyond any other."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError
from ..tables.errors import counted, listing
from ..tables.table import pick
from .supplementary import given_weights

if TYPE_CHECKING:
    import pandas as pd

    from .biplot import Biplot

DISTRUSTED = 0.5
"""A robust weight below this is reported: a residual beyond 3.6 robust standard deviations."""


def impute(fit: Biplot, data: Any, weights: Any) -> np.ndarray:
    table = fit.check_data(data)
    given = given_weights(fit, table, weights)
    filled = fit.transform.invert(fit.rows.coordinates @ fit.axes.mT)
    gaps = 0
    for start, chunk in table.chunks():
        part = slice(start, start + len(chunk))
        known = chunk == chunk
        if given is not None:
            known &= np.asarray(given.cells[part]) != 0
        np.copyto(filled[part], chunk, where=known)
        gaps += known.size - np.count_nonzero(known)
    if fit.weighting is not None and gaps < np.sum(fit.weighting.gaps):
        raise InputError("Some cells had weight 0 in this fit. Pass its weights again as weights=.")
    return fit.decoded(filled)


def robust_weighting(fit: Biplot) -> tuple[np.ndarray, np.ndarray]:
    """The robust weights of one table's cells and rows."""
    weighting = fit.weighting
    if weighting is None or weighting.robust_cells is None or weighting.robust_rows is None:
        raise InputError("Only a fit with robust=True down-weights anything.")
    if fit.is_stack:
        raise InputError("This needs one table of the stack, such as fits[0].")
    return weighting.robust_cells, weighting.robust_rows


def downweighted(fit: Biplot) -> pd.DataFrame:
    import pandas as pd

    cells, rows = robust_weighting(fit)
    i, j = np.nonzero(cells < DISTRUSTED)
    whole = np.flatnonzero(rows < DISTRUSTED)
    columns = {
        "row": pick(fit.row_names, np.concatenate([whole, i])),
        "column": pd.Series([None] * len(whole) + list(pick(fit.column_names, j)), dtype=object),
        "weight": np.concatenate([rows[whole], cells[i, j]]),
    }
    return pd.DataFrame(columns)


def gap_share(fit: Biplot) -> float:
    gaps = 0 if fit.weighting is None else np.sum(fit.weighting.gaps)
    return gaps / (fit.rows.squares.size * len(fit.column_names))


def data_notes(fit: Biplot) -> list[str]:
    """Short enough for a figure."""
    weighting, notes = fit.weighting, []
    if weighting is None:
        return []
    if gaps := int(np.sum(weighting.gaps)):
        notes.append(f"Fitted with {counted(gaps, 'missing cell')} ({100 * gap_share(fit):.2g}%).")
    if weighting.robust_cells is not None and weighting.robust_rows is not None:
        cells = counted(int(np.sum(weighting.robust_cells < DISTRUSTED)), "cell")
        rows = counted(int(np.sum(weighting.robust_rows < DISTRUSTED)), "row")
        notes.append(f"Robust fit: {cells} and {rows} down-weighted.")
    return notes


def search_remarks(fit: Biplot) -> list[str]:
    weighting = fit.weighting
    if weighting is None:
        return []
    remarks = []
    if not fit.is_stack and fit.robust_row_weights is not None:
        cells, rows = robust_weighting(fit)
        if len(whole := np.flatnonzero(rows < DISTRUSTED)):
            remarks.append(f"Down-weighted rows: {listing(pick(fit.row_names, whole))}.")
        i, j = np.nonzero((cells < DISTRUSTED) & (rows >= DISTRUSTED)[:, None])
        worst = np.argsort(cells[i, j], kind="stable")[:4]
        if places := [f"({fit.row_names[i[x]]}, {fit.column_names[j[x]]})" for x in worst]:
            remarks.append(f"Least trusted cells: {', '.join(places)}; downweighted() lists all.")
    if np.any(weighting.penalty):
        remarks.append(
            f"Gaps are drawn towards the means with penalty {_span(weighting.penalty, '.2g')}."
        )
    remarks.append(f"Weighted least squares in {_span(weighting.iterations, 'd')} iterations.")
    tried = np.asarray(weighting.starts) > 1
    if fit.is_stack and tried.any():
        once = np.count_nonzero(tried & (weighting.recurrences == 1))
        remarks.append(
            f"{counted(int(tried.sum()), 'table')} needed several starts; "
            f"in {once:,} of them the best loss did not recur."
        )
    elif tried.any():
        doubt = ", so a lower one may exist" * (weighting.recurrences == 1)
        remarks.append(
            f"The best loss came from {weighting.recurrences} of {weighting.starts} starts{doubt}."
        )
    return remarks


def _span(values: Any, form: str) -> str:
    low, high = format(np.min(values), form), format(np.max(values), form)
    return low if low == high else f"{low} to {high}"
