"""Biadditive models of two-way tables, and factor analysis."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import reciprocal, variance_divisor
from ..engine.moments import LEAST_UNIQUENESS, best_factors
from ..engine.scatter import cross_products
from ..engine.weighted import Options
from ..results.models import Biadditive, CommonFactors
from ..results.parts import Points, Source
from ..results.records import frozen
from ..tables import ConvergenceError, InputError, Table, as_table
from ..tables.arguments import choice, whole_number
from ..tables.coverage import complete
from ..tables.errors import counted, named, warn
from ..tables.table import pick
from ..transforms import Standardization
from .assemble import in_members
from .path import How, components, finished
from .pca import pca

MOST_VARIABLES = 2000


def biadditive(Y: Any, rank: int = 2, model: str = "ammi", **options: Any) -> Biadditive:
    """Main effects plus multiplicative terms, for genotypes (rows) in environments (columns).

    Args:
        Y: Any table that `pca` takes. NaN marks a missing cell.
        rank: The number of multiplicative terms.
        model: "ammi" takes out both main effects, and "gge" only the columns'.
        options: `scale`, `weights`, `penalty`, `robust`, `device`, `dtype` and `progress`.
    """
    model, table = choice(str(model).lower(), "model", ("ammi", "gge")), as_table(Y)
    if unknown := set(options) - {"scale", "weights", "penalty", "robust", *How._fields}:
        raise InputError(f"biadditive has no {named('option', sorted(unknown))}.")
    if min(table.shape[-2:]) < 2:
        raise InputError(
            f"A two-way table needs 2 rows and 2 columns, but its shape is {table.shape}."
        )
    fit = pca(table, rank, "both" if model == "ammi" else True, **options)
    return finished(Biadditive, fit, model, "sqrt")


def factor_analysis(
    X: Any,
    rank: int = 2,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> CommonFactors:
    """Common factors by maximum likelihood, on their principal axes, with Bartlett's scores.

    Args:
        X: Any complete table that `pca` takes. Its columns are standardised.
        rank: The number of factors.
        device, dtype, progress: As for `pca`.
    """
    table = as_table(X)
    with complete(table, "Factor analysis"):
        return factorize(
            table, None, whole_number(rank, "rank"), None, How(device, dtype, progress)
        )


def factorize(
    table: Table, weights: np.ndarray | None, rank: int, like: np.ndarray | None, how: How
) -> CommonFactors:
    """The uniquenesses start from those that they are `like`, among others."""
    (n, p), runtime = table.shape[-2:], how.runtime(table)
    if (p - rank) ** 2 < p + rank or rank >= p:
        most = int((2 * p + 1 - np.sqrt(8 * p + 1)) / 2 + 1e-9)
        raise InputError(
            f"{counted(p, 'column')} can identify {counted(most, 'factor')}, not {rank}."
        )
    if not p < n or p > MOST_VARIABLES:
        raise InputError(
            f"Factor analysis needs more rows than columns, and up to {MOST_VARIABLES:,} columns."
        )
    mean, cross = cross_products(table, weights, runtime)
    divisor = np.asarray(
        n - 1.0 if weights is None else variance_divisor(weights.sum(-1), (weights > 0).sum(-1))
    )
    lengths = np.sqrt(cross.diagonal(0, -2, -1))
    unit = reciprocal(lengths)
    correlations = (cross * unit[..., None] * unit[..., None, :]).reshape(-1, p, p)
    values, axes = np.linalg.eigh(correlations)
    if (singular := values[:, 0] < 1e-10).any():
        names = pick(table.column_names, np.flatnonzero(abs(axes[singular.argmax(), :, 0]) > 1e-3))
        raise InputError(
            f"The correlation matrix is singular{in_members(table, singular)}, through "
            f"{named('column', names)}. Drop a constant or dependent one."
        )
    unexplained = 1 / (axes**2 / values[:, None]).sum(axis=2)
    shares = np.random.default_rng(0).uniform(0.1, 1, (5 if like is None and p <= 100 else 1, p))
    shares[0] = 1 - rank / (2 * p)
    starts = unexplained[:, None] * shares
    if like is not None:
        starts = np.concatenate([np.broadcast_to(like, starts.shape), starts], axis=1)
    found, converged = best_factors(correlations, starts, rank, runtime)
    if not converged.all():
        raise ConvergenceError(
            f"The factors did not converge{in_members(table, ~converged)}. Try fewer."
        )
    uniquenesses, loadings, discrepancy = (
        np.asarray(x if table.is_stack else x[0], float) for x in found[:3]
    )

    # The common part's own principal axes. A row of zeros lets one factor pass as a table.
    common = np.concatenate([loadings.mT, 0 * loadings.mT[..., :1, :]], axis=-2)
    small = Table(common * np.sqrt(divisor)[..., None, None], range(rank + 1), table.column_names)
    fit = components(small, None, None, runtime.alone, Options(rank, "none", False))
    weighed = fit.loadings / uniquenesses[..., None]
    projector = frozen(weighed @ np.linalg.inv(fit.loadings.mT @ weighed))
    scale = lengths / np.sqrt(divisor)[..., None]
    transform = Standardization("columns", True, frozen(mean), frozen(scale))
    scores, squares = transform.project_rows(table, projector, runtime)
    plain = transform.project_rows(table, fit.loadings, runtime)[0]
    left = squares + (scores * (scores - 2 * plain)).sum(axis=-1)

    notes, bound = [], np.atleast_2d(uniquenesses <= 1.0001 * LEAST_UNIQUENESS)
    if bound.any():
        names = pick(table.column_names, np.flatnonzero(bound.any(axis=0)))
        notes.append(
            f"A Heywood case{in_members(table, bound.any(axis=1))}: the uniqueness of "
            f"{named('column', names)} is at its least, {LEAST_UNIQUENESS}."
        )
        warn(notes[0])
    return finished(
        CommonFactors,
        fit,
        "factor_analysis",
        "covariance",
        transform=transform,
        spectrum=replace(fit.spectrum, loss=frozen(p * divisor - fit.total)),
        rows=Points(table.row_names, frozen(scores), frozen(squares), frozen(left)),
        columns=replace(fit.columns, squares=frozen(divisor[..., None] + 0 * scale)),
        row_weights=None if weights is None else frozen(weights),
        projector=projector,
        uniquenesses=frozen(uniquenesses),
        discrepancy=frozen(np.asarray(discrepancy)),
        notes=tuple(notes),
        source=Source(table, None, how._asdict()),
    )
