"""The steps that every method takes once it has made its table."""

from __future__ import annotations

import contextlib
import math
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from ..engine import Center, ChiSquare, Runtime, Together, decompose, has_early_gap, reciprocal
from ..engine.iterate import has_room
from ..engine.routes import DENSE_LIMIT
from ..engine.weighted import Options, fit_weighted
from ..results import Biplot
from ..results.parts import Source
from ..results.records import frozen
from ..tables import InputError, Table
from ..tables.arrays import Sparse
from ..tables.coverage import common_weight
from ..tables.errors import MissingCells, TooLarge
from ..tables.limits import MOST_DENSE_CELLS, check_limit, check_memory
from . import assemble


class How(NamedTuple):
    """The three options of every computing call."""

    device: Any
    dtype: Any
    progress: bool | None

    def runtime(self, table: Table) -> Runtime:
        return Runtime.choose(table.cells, Together(self.device), self.dtype, self.progress)

    def source(self, table: Table, extra: Any = None) -> Source:
        """What an unweighted fit keeps, to be made again."""
        return Source(table, None, self._asdict(), extra)


def supported_rank(table: Table, row_weights: np.ndarray | None, center: Center) -> int:
    n, p = table.shape[-2:]
    if n < 2:
        raise InputError("A biplot needs at least 2 rows, but the table has 1.")
    if row_weights is not None:
        n = int(np.count_nonzero(row_weights, axis=-1).max())
    if p == 1 and center in ("rows", "both"):
        raise InputError(f"center={center!r} leaves nothing of a table with one column.")
    return min(n - (center in ("columns", "both")), p - (center in ("rows", "both")))


def _check_rank(table: Table, rank: int) -> None:
    *batch, n, p = table.shape
    short, remedy = min(n, p), "Ask for a lower rank."
    if short > DENSE_LIMIT and not has_room(short, rank):
        raise TooLarge(
            f"Rank {rank:,} of this table needs a full decomposition, which is limited to a short "
            f"side of {DENSE_LIMIT:,}; this one has {short:,}. {remedy}"
        )
    # An iteration holds about ten vectors of the short side for each axis.
    numbers = math.prod(batch) * (rank + 1) * (n + p) + 10 * rank * short
    check_memory(numbers, "The axes of this table", remedy)


def _check_weighted(table: Table, options: Options) -> None:
    cells, what = math.prod(table.shape), "A fit with weights or gaps"
    if isinstance(table.cells, Sparse):
        check_limit(cells, MOST_DENSE_CELLS, "cells, stored or not", what)
    if options.robust:
        check_memory(2 * cells, "A robust fit")
    check_memory(min(table.shape[-2:]) * options.rank**2, what, "Ask for a lower rank.")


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
    asked = options.rank
    limit = supported_rank(table, row_weights, options.center)
    options = options._replace(rank=min(asked, limit, limit if most is None else most))
    _check_rank(table, options.rank)
    if weights is not None or options.robust:
        _check_weighted(table, options)
    runtime.cluster.meet((options, weights is None, row_weights))
    level = 1.0 if weights is None else common_weight(weights)
    if level and not options.robust and not has_early_gap(table.cells, runtime):
        with contextlib.suppress(MissingCells):
            found, route = decompose(table, row_weights, runtime, *options[:3])
            found = found._replace(svd=found.svd._replace(loss=found.svd.loss * level))
            return assemble.biplot(table, found, route, row_weights, runtime, options, asked)
    _check_weighted(table, options)
    weighted = fit_weighted(table, weights, row_weights, runtime, options)
    return assemble.weighted_biplot(
        table, weighted, weights is not None, row_weights, runtime, options, asked
    )


def axes_of(rows: np.ndarray, like: Table, runtime: Runtime, rank: int, most: int) -> Biplot:
    """The uncentred components of a few `rows` with the columns of a table `like` them."""
    # A row of zeros changes nothing, and lets a single row pass as a table.
    padded = np.concatenate([rows, np.zeros_like(rows[..., :1, :])], axis=-2)
    small = Table(padded, range(padded.shape[-2]), like.column_names)
    return components(small, None, None, runtime.alone, Options(rank, "none", False), most)


def with_masses[B: Biplot](fit: B, roots: Any = None) -> B:
    """Loadings in standard coordinates, for column masses `roots`^2 or the chi-square ones."""
    if isinstance(rule := fit.transform.rule, ChiSquare):
        roots = rule.root_weights(fit.transform.scale)
    roots = np.broadcast_to(roots, fit.transform.scale.shape)
    loadings = frozen(fit.columns.coordinates * reciprocal(roots)[..., None])
    columns = replace(fit.columns, coordinates=loadings)
    return replace(fit, columns=columns, column_weights=frozen(roots**2))


def equal_masses(table: Table) -> np.ndarray:
    return np.full(table.shape[:-1], 1 / table.shape[-2])


def finished[B: Biplot](kind: type[B], fit: Biplot, method: str, scaling: str, **changes: Any) -> B:
    """The fit as a result of its method's own `kind`."""
    own: dict[str, Any] = {field.name: getattr(fit, field.name) for field in fields(Biplot)}
    own |= {"method": method, "default_scaling": scaling, **changes}
    return kind(**own)
