"""Canonical correlation, and Box's test of equal covariances."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..engine import axis_signs
from ..engine.effects import group_root
from ..results.homogeneity import BoxM
from ..results.hypotheses import dimension_tests
from ..results.linear import LinearModel
from ..results.records import frozen
from ..results.variates import CanonicalCorrelation, structure_of
from ..tables import ColumnStore, InputError, Table, as_table
from ..tables.align import as_row_weights, is_unnamed, new_columns
from ..tables.coverage import complete
from ..tables.errors import counted, named, warn
from ..tables.groups import Groups, as_groups, split_groups
from ..tables.table import pick
from ..transforms.bases import basis_of, negligible_in
from .ellipsoids import data_ellipsoid
from .linear import MOST_RESPONSES
from .path import How


def cancor(
    X: Any,
    Y: Any,
    *,
    row_weights: Any = None,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> CanonicalCorrelation:
    """The pairs of combinations of X's and of Y's columns that are most correlated.

    Args:
        X, Y: Complete tables of the same rows. Frames are matched by their index.
        row_weights, device, dtype, progress: As for `pca`.
    """
    x, how = as_table(X.to_frame() if hasattr(X, "to_frame") else X), How(device, dtype, progress)
    y = new_columns(Y, x.row_names, "Y")
    if x.is_stack or y.is_stack or x.shape[1] + y.shape[1] > MOST_RESPONSES:
        raise InputError(f"cancor needs two tables, of up to {MOST_RESPONSES:,} columns in all.")
    names = [
        tuple(f"{side}{j}" for j in own) if is_unnamed(own) else tuple(own)
        for side, own in (("x", x.column_names), ("y", y.column_names))
    ]
    both, q = Table(_side_by_side(x.cells, y.cells), x.row_names, names[0] + names[1]), x.shape[1]
    w = np.ones(x.shape[0]) if row_weights is None else as_row_weights(row_weights, x)
    runtime, n = how.runtime(both), int(np.count_nonzero(w))
    with complete(both, "Canonical correlation"):
        means, origin, root = group_root(both, np.zeros(len(w), np.intp), w, 1, runtime)
    assert root is not None
    sides, notes = (root[:, :q], root[:, q:]), []
    least = negligible_in(runtime.dtype)
    bases, turns = [], []
    for side, own, labels in zip("XY", sides, names, strict=True):
        basis, turn = basis_of(own, least=least)
        bases.append(basis[:, (kept := turn.any(axis=0))])
        turns.append(turn[:, kept])
        if not kept.any():
            raise InputError(f"No column of {side} varies.")
        if lost := len(labels) - kept.sum():
            spare = np.flatnonzero((turns[-1] * (own.T @ bases[-1])).sum(axis=1) < 1 - 1e-6)
            notes.append(
                f"{side} has constant or dependent {named('column', pick(labels, spare))}: "
                f"{counted(lost, 'direction')} left out."
            )
    ranks = [basis.shape[1] for basis in bases]
    if n <= sum(ranks) + 1:
        raise InputError(
            f"{counted(n, 'row')} are too few for {' and '.join(map(str, ranks))} independent "
            "columns: a correlation would be 1 in any data. Use leading principal components."
        )
    left, cosines, right = np.linalg.svd(bases[0].T @ bases[1], full_matrices=False)
    # Sines from the residuals keep their digits where a correlation is close to 1.
    sines = np.linalg.norm(bases[1] @ right.T - bases[0] @ left * cosines, axis=0)
    roots = np.square(cosines / np.maximum(sines, 1e-16))
    if sines.min() < least:
        notes.append("X and Y share a combination of columns, whose correlation is 1.")
    for note in notes:
        warn(note)
    unit = np.sqrt(w.sum() * (n - 1) / n)
    coef = turns[0] @ left * unit, turns[1] @ right.T * unit
    signs = axis_signs(structure_of(sides[1], coef[1]))
    structures = [structure_of(own, c * signs) for own, c in zip(sides, coef, strict=True)]
    arrays: Any = *np.split(origin + means[0], [q]), coef[0] * signs, coef[1] * signs, *structures
    tests = dimension_tests(roots, ranks[1], ranks[0], n - 1 - ranks[0])
    parts: Any = x.column_names, y.column_names, *map(frozen, arrays), tests, n, tuple(notes)
    return CanonicalCorrelation(frozen(roots), *parts, source=(x, y, how._asdict()))  # type: ignore[misc]


def _side_by_side(*tables: Any) -> Any:
    if all(isinstance(x, ColumnStore) for x in tables):
        return ColumnStore([column for x in tables for column in x.columns])
    return np.hstack([np.asarray(x) for x in tables])


def box_m(X: Any, groups: Any = None, **options: Any) -> BoxM:
    """Box's test that groups have the same covariances, with their ellipses.

    Args:
        X: A complete table; or a `LinearModel`, whose residuals are grouped by its cells.
        groups: A label for each row, or the name of X's column of them.
        options: `device`, `dtype` and `progress`, as for `pca`.
    """
    means = spent = None
    if isinstance(X, LinearModel):
        labels, means, cells = X.cells.grouped(X.design, None)
        rows, used = X.rows, X.rows.weights > 0
        residuals = X.residuals * np.sqrt(rows.weights / rows.weights[used].mean())[:, None]
        codes = np.where(used, cells[rows.codes], len(labels))
        if groups is not None:
            raise InputError("A model's groups are the cells of its factors; leave groups out.")
        if rows.slopes:
            basis = rows.matrix(X.design, X.cells) * np.sqrt(rows.weights)[:, None] @ X.span[1]
            spent = np.bincount(codes, np.square(basis).sum(axis=1))[: len(labels)].clip(min=1)
        X = Table(residuals, X.row_names, X.response_names)
        found = Groups(codes, [*labels, ""], has_missing=True)
    elif groups is None:
        raise InputError("box_m needs groups: a label for each row, or their column's name.")
    else:
        X, groups = split_groups(X, groups)
        X = as_table(X)
        found = as_groups(groups, X.row_names)
        if found.has_missing:
            unlabelled = int(np.count_nonzero(found.codes == len(found.labels) - 1))
            warn(f"Left out {counted(unlabelled, 'row')} without a group.")
    if unknown := set(options) - set(How._fields):
        raise InputError(f"box_m has no {named('option', sorted(unknown))}.")
    p, labels = X.shape[-1], found.labels[: len(found.labels) - found.has_missing]
    sizes = np.bincount(found.codes, minlength=len(found.labels))[: len(labels)]
    freedom = sizes - (1 if spent is None else spent)
    usable = freedom > p - 1e-6
    kept = np.flatnonzero(usable)
    if len(kept) > 1:
        codes = np.r_[np.where(usable, usable.cumsum() - 1, len(kept)), len(kept)][found.codes]
        own = Groups(codes, [*pick(labels, kept), ""], has_missing=True)
        each = data_ellipsoid(X, groups=own, **options)
        usable[kept] = solid = each.signature[:, 0] == p
    lacking = named("group", pick(labels, np.flatnonzero(~usable)))
    reason = f"{lacking} (singular: at most {counted(p, 'row')}, or dependent columns)"
    if usable.sum() < 2:
        raise InputError(
            "Box's M needs at least 2 groups"
            + f", and cannot use {reason}" * (not usable.all())
            + "."
        )
    notes = [f"Left out {reason}."] * (not usable.all())
    for note in notes:
        warn(note)
    center = each.center[solid] if means is None else means[usable]
    matrix = each.matrix[solid] * ((sizes - 1)[usable] / freedom[usable])[:, None, None]
    counts, freedom, center, matrix = map(frozen, (sizes[usable], freedom[usable], center, matrix))
    names = tuple(pick(labels, np.flatnonzero(usable)))
    return BoxM(X.column_names, names, counts, freedom, center, matrix, tuple(notes))
