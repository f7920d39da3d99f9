"""Fitting other rows as a fit was made. A method listed here can be resampled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ..engine.weighted import Options
from ..results import Biplot
from ..tables import Table
from ..tables.errors import quietly
from ..tables.groups import Groups
from .canonical import separate
from .categorical import quantify
from .constrained import constrain
from .models import factorize
from .path import How, components, with_masses


class Rows(NamedTuple):
    """The table as the method analyses it, or a stack of such."""

    table: Table
    weights: Table | None = None
    row_weights: Any = None
    extra: Any = None
    """As in a fit's source."""


def _components(fit: Any, rows: Rows, rank: int, how: How, **changes: Any) -> Biplot:
    t, weighting = fit.transform, fit.weighting
    options = Options(rank, t.center, t.rule)
    if weighting is not None:
        robust = weighting.robust_cells is not None
        options = options._replace(penalty=weighting.given_penalty, robust=robust)
    found = components(*rows[:3], how.runtime(rows.table), options._replace(**changes))
    return found if fit.column_weights is None else with_masses(found, fit.column_weights**0.5)


def _quantified(fit: Any, rows: Rows, rank: int, how: How) -> Biplot:
    own, codes = fit.coding, replace(rows.table, cells=rows.extra)
    return quantify(codes, rows.row_weights, own.categories, own.ordered, own.values, rank, how)


def _separated(fit: Any, rows: Rows, rank: int, how: How) -> Biplot:
    groups = Groups(rows.extra, list(fit.class_names))
    return separate(rows.table, rows.row_weights, groups, rank, fit.classes.weighted, how)


def _constrained(fit: Any, rows: Rows, rank: int, how: How) -> Biplot:
    coding, scale = fit.constraints.coding, fit.transform.rule
    return constrain(rows.table, rows.row_weights, coding, rows.extra, rank, scale, how)


def _factorized(fit: Any, rows: Rows, rank: int, how: How) -> Biplot:
    return factorize(rows.table, rows.row_weights, rank, fit.uniquenesses, how)


_OTHERS: dict[str, Callable[..., Biplot]] = {
    "nonlinear_pca": _quantified,
    "cva": _separated,
    "rda": _constrained,
    "cca": _constrained,
    "factor_analysis": _factorized,
}


def is_components(fit: Biplot) -> bool:
    """Whether the fit is just the principal components of its source's table."""
    return fit.method not in _OTHERS


def is_plain_pca(fit: Biplot) -> bool:
    """Whether that table is the data itself, whose cells can be simulated or shuffled."""
    return is_components(fit) and fit.coding is None


def refit(
    fit: Biplot, rows: Rows, how: dict[str, Any], rank: int | None = None, **changes: Any
) -> Biplot:
    """The fit of other rows by `fit`'s method and options, apart from `changes` to `Options`.

    The warnings that the first fit gave are not repeated.
    """
    method = _OTHERS.get(fit.method, _components)
    with quietly():
        return method(fit, rows, rank or fit.rank, How(**how), **changes)
