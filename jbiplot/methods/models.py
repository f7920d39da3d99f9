"""Biadditive models of two-way tables, and factor analysis."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime, reciprocal, variance_divisor
from ..engine.moments import LEAST_UNIQUENESS, best_factors
from ..engine.scatter import cross_products
from ..results.models import Biadditive, CommonFactors
from ..results.parts import Points
from ..results.records import frozen
from ..tables import ConvergenceError, InputError, Table, as_table
from ..tables.arguments import check_options, whole_number, word
from ..tables.coverage import check_underflow, complete
from ..tables.errors import counted, warned
from ..tables.limits import check_limit, check_memory
from ..tables.table import flagged
from ..transforms import Standardization
from .assemble import in_members
from .path import How, axes_of, finished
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
    table = as_table(Y)
    model = word(model, "model", ("ammi", "gge"))
    check_options(options, "biadditive", "scale", "weights", "penalty", "robust")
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
    rank = whole_number(rank, "rank")
    *batch, n, p = table.shape
    check_limit(p, MOST_VARIABLES, "columns", "Factor analysis")
    check_memory(10 * math.prod(batch) * p * p, "This stack's correlations", "Fit it in parts.")
    if (p - rank) ** 2 < p + rank or rank >= p:
        most = int((2 * p + 1 - np.sqrt(8 * p + 1)) / 2 + 1e-9)
        raise InputError(
            f"{counted(p, 'column')} can identify {counted(most, 'factor')}, not {rank}."
        )
    if n <= p:
        raise InputError(f"Factor analysis needs more rows than columns, not {n:,} for {p:,}.")
    with complete(table, "Factor analysis"):
        return factorize(table, None, rank, None, How(device, dtype, progress))


def _most_likely(
    table: Table, correlations: np.ndarray, rank: int, like: np.ndarray | None, runtime: Runtime
) -> list[np.ndarray]:
    """The uniquenesses, loadings and discrepancy, for `correlations` (members, p, p)."""
    p = table.shape[-1]
    values, axes = np.linalg.eigh(correlations)
    if (singular := values[:, 0] < 1e-10).any():
        involved = abs(axes[singular.argmax(), :, 0]) > 1e-3
        raise InputError(
            f"The correlation matrix is singular{in_members(table, singular)}, through "
            f"{flagged('column', table.column_names, involved)}. Drop a constant or dependent one."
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
    return [np.asarray(x if table.is_stack else x[0], float) for x in found[:3]]


def _heywood_notes(table: Table, uniquenesses: np.ndarray) -> list[str]:
    bound = np.atleast_2d(uniquenesses <= 1.0001 * LEAST_UNIQUENESS)
    if not bound.any():
        return []
    return [
        f"A Heywood case{in_members(table, bound.any(axis=1))}: the uniqueness of "
        f"{flagged('column', table.column_names, bound)} is at its least, {LEAST_UNIQUENESS}."
    ]


def factorize(
    table: Table, weights: np.ndarray | None, rank: int, like: np.ndarray | None, how: How
) -> CommonFactors:
    """The uniquenesses start from those that they are `like`, among others."""
    n, p = table.shape[-2:]
    runtime = how.runtime(table)
    mean, cross = cross_products(table, weights, runtime)
    divisor = np.asarray(
        n - 1.0 if weights is None else variance_divisor(weights.sum(-1), (weights > 0).sum(-1))
    )
    lengths = np.sqrt(cross.diagonal(0, -2, -1))
    check_underflow(table, lengths < 1e-125)
    unit = reciprocal(lengths)
    correlations = (cross * unit[..., None] * unit[..., None, :]).reshape(-1, p, p)
    uniquenesses, loadings, discrepancy = _most_likely(table, correlations, rank, like, runtime)

    # The common part's own principal axes.
    fit = axes_of(loadings.mT * np.sqrt(divisor)[..., None, None], table, runtime, rank, rank)
    weighed = fit.loadings / uniquenesses[..., None]
    projector = frozen(weighed @ np.linalg.inv(fit.loadings.mT @ weighed))
    scale = lengths / np.sqrt(divisor)[..., None]
    transform = Standardization("columns", True, frozen(mean), frozen(scale))
    scores, squares = transform.project_rows(table, projector, runtime)
    plain = transform.project_rows(table, fit.loadings, runtime)[0]
    left = squares + (scores * (scores - 2 * plain)).sum(axis=-1)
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
        notes=tuple(warned(_heywood_notes(table, uniquenesses))),
        source=how.source(table),
    )
