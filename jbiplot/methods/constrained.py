"""Constrained biplots: the PCA of a table's regression on other variables."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import ChiSquare, Scale
from ..engine.effects import design_products
from ..engine.weighted import Options
from ..results.constrained import Constrained, Constraints, design_of
from ..results.parts import Points, Source
from ..results.records import divide, frozen
from ..tables import InputError, Table, as_table
from ..tables.arguments import flag, whole_number
from ..tables.coverage import complete
from ..tables.errors import counted, warn
from ..tables.totals import without_totals
from ..tables.variables import for_rows
from ..transforms import Standardization
from ..transforms.bases import basis_of, centred
from ..transforms.codings import Categories
from .assemble import constant_notes, in_members
from .correspondence import profiled
from .path import How, components, finished, with_masses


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
    table, how = as_table(Y), How(device, dtype, progress)
    rank, scale = whole_number(rank, "rank"), flag(scale, "scale")
    with complete(table, "Redundancy analysis"):
        return constrain(table, None, *_design(X, table), rank, scale, how)


def cca(
    Y: Any,
    X: Any,
    rank: int = 2,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Constrained:
    """Canonical correspondence analysis: `rda` with the counts, masses and distances of `ca`."""
    counts, how, rank = (
        without_totals(as_table(Y)),
        How(device, dtype, progress),
        whole_number(rank, "rank"),
    )
    design = _design(X, counts)
    table, masses, coding, notes = profiled(counts, how.runtime(counts))
    fit = constrain(table, masses, *design, rank, ChiSquare(), how)
    return replace(fit, coding=coding, notes=(*notes, *fit.notes))


def _design(X: Any, table: Table) -> tuple[Categories, np.ndarray]:
    frame = for_rows(X, table.row_names, "X")
    if frame.members is not None and (frame.members, len(frame.row_names)) != table.shape[:-1]:
        raise InputError(f"X needs the constraints of a stack of shape {table.shape[:-1]}.")
    coding, codes = Categories.of(frame, frame.numbers)
    design = design_of(coding, codes)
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
    runtime, w = how.runtime(table), np.ones(table.shape[:-1]) if weights is None else weights
    runtime.cluster.meet((rank, scale, design))
    (x, offset), roots = centred(design, w), np.sqrt(w)[..., None]
    basis, turn = basis_of(x * roots)
    ranks = np.count_nonzero(turn.any(axis=-2), axis=-1)
    if not np.all(ranks):
        raise InputError(f"The constraints do not vary{in_members(table, ranks == 0)}.")
    columns, effects = design_products(table, (basis * roots).mT, weights, scale, runtime)
    if np.any(flat := ~columns.squares.any(axis=-1)):
        raise InputError(f"The responses do not vary{in_members(table, flat)}.")
    chi = scale if isinstance(scale, ChiSquare) else None
    notes = [*constant_notes(table, columns.scale, chi), *_rank_notes(table, coding, ranks, w)]
    for note in notes:
        warn(note)

    # A row of zeros changes nothing, and lets a single constraint pass as a table.
    padded = np.concatenate([effects, 0 * effects[..., :1, :]], axis=-2)
    small = Table(padded, range(padded.shape[-2]), table.column_names)
    most = min(int(np.max(ranks)), table.shape[-1] - bool(chi))
    try:
        fit = components(small, None, None, runtime.alone, Options(rank, "none", False), most)
    except InputError:
        raise InputError("The constraints are uncorrelated with every response.") from None
    given = frozen(columns.offset), frozen(columns.scale), None, chi and (*chi,)
    transform = Standardization("columns", bool(scale), *given)
    averages, squares = transform.project_rows(table, fit.loadings, runtime)
    coefficients = turn @ fit.scores[..., :-1, :]
    scores, s = x @ coefficients, fit.singular_values[..., None, :]
    lengths = np.sqrt(np.square(x * roots).sum(axis=-2))[..., None]
    correlations = divide(
        x.mT @ (scores * w[..., None]), lengths * s * ~fit.spectrum.null[..., None, :]
    )
    own = frozen(offset), frozen(coefficients), frozen(correlations), frozen(np.asarray(ranks))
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
        constraints=Constraints(coding, *own, fit.total),
        averages=frozen(averages),
        notes=(*notes, *fit.notes),
        source=Source(table, None, how._asdict(), design),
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
