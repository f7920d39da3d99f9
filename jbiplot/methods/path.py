"""The steps that every method takes once it has made its table."""

from __future__ import annotations

import contextlib
from dataclasses import fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..engine import Center, ChiSquare, Runtime, Together, decompose, has_early_gap, reciprocal
from ..engine.weighted import Options, fit_weighted
from ..results import Biplot
from ..results.records import frozen
from ..tables import InputError, Table
from ..tables.coverage import common_weight
from ..tables.errors import MissingCells
from . import assemble

B = TypeVar("B", bound=Biplot)


class How(NamedTuple):
    """The three options of every computing call."""

    device: Any
    dtype: Any
    progress: bool | None

    def runtime(self, table: Table) -> Runtime:
        return Runtime.choose(table.cells, Together(self.device), self.dtype, self.progress)


def supported_rank(table: Table, row_weights: np.ndarray | None, center: Center) -> int:
    n, p = table.shape[-2:]
    if n < 2:
        raise InputError("A biplot needs at least 2 rows, but the table has 1.")
    if row_weights is not None:
        n = int(np.count_nonzero(row_weights, axis=-1).max())
    if p == 1 and center in ("rows", "both"):
        raise InputError(f"center={center!r} leaves nothing of a table with one column.")
    return min(n - (center in ("columns", "both")), p - (center in ("rows", "both")))


def components(
    table: Table,
    weights: Table | None,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    options: Options,
    most: int | None = None,
) -> Biplot:
    """By the SVD where all cells weigh the same, and by alternating regressions otherwise.

    The rank is lowered to what the shape supports, and to the `most` that the method does.
    """
    asked, limit = options.rank, supported_rank(table, row_weights, options.center)
    options = options._replace(rank=min(asked, limit, limit if most is None else most))
    runtime.cluster.meet((options, weights is None, row_weights))
    level = 1.0 if weights is None else common_weight(weights)
    if level and not options.robust and not has_early_gap(table.cells, runtime):
        with contextlib.suppress(MissingCells):
            found, route = decompose(table, row_weights, runtime, *options[:3])
            found = found._replace(svd=found.svd._replace(loss=found.svd.loss * level))
            return assemble.biplot(table, found, route, row_weights, runtime, options, asked)
    weighted = fit_weighted(table, weights, row_weights, runtime, options)
    return assemble.weighted_biplot(
        table, weighted, weights is not None, row_weights, runtime, options, asked
    )


def with_masses(fit: B, roots: Any = None) -> B:
    """Loadings in standard coordinates, for column masses `roots`^2 or the chi-square ones."""
    if isinstance(rule := fit.transform.rule, ChiSquare):
        roots = rule.root_weights(fit.transform.scale)
    roots = np.broadcast_to(roots, fit.transform.scale.shape)
    loadings = frozen(fit.columns.coordinates * reciprocal(roots)[..., None])
    columns = replace(fit.columns, coordinates=loadings)
    return replace(fit, columns=columns, column_weights=frozen(roots**2))


def equal_masses(table: Table) -> np.ndarray:
    return np.full(table.shape[:-1], 1 / table.shape[-2])


def finished(kind: type[B], fit: Biplot, method: str, scaling: str, **changes: Any) -> B:
    """The fit as a result of its method's own `kind`."""
    own: dict[str, Any] = {field.name: getattr(fit, field.name) for field in fields(Biplot)}
    own |= {"method": method, "default_scaling": scaling, **changes}
    return kind(**own)
