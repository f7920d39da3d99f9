"""Fitting other data as a fit was made. A method listed here can be resampled."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from ..results import Biplot
from ..tables import DataWarning, Table
from .pca import options_of, pca

_METHODS: dict[str, tuple[Callable[..., Biplot], Callable]] = {"pca": (pca, options_of)}


def refit(
    fit: Biplot,
    table: Table,
    weights: Any,
    row_weights: Any,
    hold: bool = False,
    **changes: Any,
) -> Biplot:
    """The fit of a table or stack by `fit`'s method and options, apart from `changes`.

    With `hold`, whatever the method tuned to the data keeps its value. The warnings that the first
    fit gave are not repeated.
    """
    method, options = _METHODS[fit.method]
    arguments = {"rank": fit.rank, "weights": weights, "row_weights": row_weights}
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return method(table, **arguments | options(fit, hold) | changes)
