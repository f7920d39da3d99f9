"""Constrained biplots: the PCA of a table's regression on other variables."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import ChiSquare, Scale
from ..engine.effects import design_products
from ..results.constrained import Constrained, Constraints, design_of
from ..results.parts import Points
from ..results.records import divide, frozen
from ..tables import InputError, Table, as_table
from ..tables.arguments import flag, whole_number
from ..tables.coverage import complete
from ..tables.errors import counted, warned
from ..tables.limits import check_limit, check_memory
from ..tables.totals import without_totals
from ..tables.variables import for_rows
from ..transforms import Standardization
from ..transforms.bases import basis_of, centred
from ..transforms.codings import Categories
from .assemble import constant_notes, in_members, no_variation
from .correspondence import profiled
from .path import How, axes_of, finished, with_masses

MOST_CONSTRAINTS = 10_000


def rda(
    Y: Any,
    X: Any,
    rank: int = 2,
    scale: bool = False,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Constrained:
    """Redundancy analysis, which is reduced-rank regression.

    Args:
        Y: The responses: any complete table that `pca` takes.
        X: The constraints of the same rows, as numbers or categories. A stack may share them.
        rank: The number of axes. It is lowered to the rank of the constraints.
        scale: Divide each response by its standard deviation.
        device, dtype, progress: As for `pca`.
    """
    table = as_table(Y)
    rank, scale = whole_number(rank, "rank"), flag(scale, "scale")
    coding, design = _design(X, table)
    with complete(table, "Redundancy analysis"):
        return constrain(table, None, coding, design, rank, scale, How(device, dtype, progress))


def cca(
    Y: Any,
    X: Any,
    rank: int = 2,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Constrained:
    """Canonical correspondence analysis: `rda` with the counts, masses and distances of `ca`.

    Args:
        Y: The counts: any table that `ca` takes.
        X, rank, device, dtype, progress: As for `rda`.
    """
    counts = without_totals(as_table(Y))
    rank = whole_number(rank, "rank")
    how = How(device, dtype, progress)
    design = _design(X, counts)
    table, masses, coding, notes = profiled(counts, how.runtime(counts))
    fit = constrain(table, masses, *design, rank, ChiSquare(), how)
    return replace(fit, coding=coding, notes=(*notes, *fit.notes))


def _design(X: Any, table: Table) -> tuple[Categories, np.ndarray]:
    frame = for_rows(X, table.row_names, "X")
    if frame.members is not None and (frame.members, len(frame.row_names)) != table.shape[:-1]:
        raise InputError(f"X needs the constraints of a stack of shape {table.shape[:-1]}.")
    check_limit(len(frame.names), MOST_CONSTRAINTS, "columns", "X")
    coding, codes = Categories.of(frame, frame.numbers)
    check_limit(width := len(coding.owners), MOST_CONSTRAINTS, "numbers and categories", "X")
    *batch, n, p = table.shape
    check_memory(math.prod(batch) * width * (5 * n + 2 * p), "The regression on these constraints")
    design = design_of(coding, codes)
    numbers = Table(design[..., : coding.numbers], codes.row_names, codes.column_names)
    numbers.check_range(by_column=True)
    return coding, np.broadcast_to(design, (*table.shape[:-1], design.shape[-1]))


def constrain(
    table: Table,
    weights: np.ndarray | None,
    coding: Categories,
    design: np.ndarray,
    rank: int,
    scale: Scale,
    how: How,
) -> Constrained:
    runtime = how.runtime(table)
    runtime.cluster.meet((rank, scale, design))
    w = np.ones(table.shape[:-1]) if weights is None else weights
    roots = np.sqrt(w)[..., None]
    x, offset = centred(design, w)
    basis, turn = basis_of(x * roots)
    ranks = np.count_nonzero(turn.any(axis=-2), axis=-1)
    if not np.all(ranks):
        raise InputError(f"The constraints do not vary{in_members(table, ranks == 0)}.")
    columns, effects = design_products(table, (basis * roots).mT, weights, scale, runtime)
    chi = scale if isinstance(scale, ChiSquare) else None
    if np.any(flat := ~columns.squares.any(axis=-1)):
        raise InputError(f"The responses do not vary{in_members(table, flat)}.")
    if chi and np.any(columns.squares.sum(axis=-1) < (16 * np.finfo(runtime.wide).eps) ** 2):
        raise no_variation(chi)
    notes = warned(constant_notes(table, columns.scale, chi) + _rank_notes(table, coding, ranks, w))

    most = min(int(np.max(ranks)), table.shape[-1] - bool(chi))
    try:
        fit = axes_of(effects, table, runtime, rank, most)
    except InputError:
        raise InputError("The constraints are uncorrelated with every response.") from None
    transform = Standardization(
        "columns", bool(scale), frozen(columns.offset), frozen(columns.scale), None, chi and (*chi,)
    )
    averages, squares = transform.project_rows(table, fit.loadings, runtime)
    coefficients = turn @ fit.scores[..., :-1, :]
    scores = x @ coefficients
    s = fit.singular_values[..., None, :]
    lengths = np.sqrt(np.square(x * roots).sum(axis=-2))[..., None]
    correlations = divide(
        x.mT @ (scores * w[..., None]), lengths * s * ~fit.spectrum.null[..., None, :]
    )
    constraints = Constraints(
        coding=coding,
        offset=frozen(offset),
        coefficients=frozen(coefficients),
        correlations=frozen(correlations),
        rank=frozen(np.asarray(ranks)),
        held=fit.total,
    )
    loss = np.maximum(columns.squares.sum(axis=-1) - np.square(s).sum(axis=(-2, -1)), 0)
    left = squares + (scores * (scores - 2 * averages)).sum(axis=-1)
    found = finished(
        Constrained,
        fit,
        "cca" if chi else "rda",
        "covariance",
        transform=transform,
        spectrum=replace(fit.spectrum, loss=frozen(loss[...])),
        rows=Points(table.row_names, frozen(scores), frozen(squares), frozen(left)),
        columns=replace(fit.columns, squares=frozen(columns.squares)),
        row_weights=None if weights is None else frozen(weights),
        constraints=constraints,
        averages=frozen(averages),
        notes=(*notes, *fit.notes),
        source=how.source(table, design),
    )
    return with_masses(found) if chi else found


def _rank_notes(table: Table, coding: Categories, ranks: Any, w: np.ndarray) -> list[str]:
    full = len(coding.owners) - len(coding.variables) + coding.numbers
    if np.any(exact := ranks >= np.count_nonzero(w, axis=-1) - 1):
        return [
            f"The constraints fit every row exactly{in_members(table, exact)}: none is left free."
        ]
    if np.any(ranks < full):
        lost = counted(full - int(np.min(ranks)), "direction")
        return [f"The constraints are aliased{in_members(table, ranks < full)}: {lost} left out."]
    return []
