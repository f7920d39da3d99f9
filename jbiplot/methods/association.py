"""Canonical correlation, and Box's test of equal covariances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine import axis_signs
from ..engine.effects import group_root
from ..results.homogeneity import BoxM
from ..results.hypotheses import dimension_tests
from ..results.linear import LinearModel
from ..results.records import frozen
from ..results.variates import CanonicalCorrelation, structure_of
from ..tables import ColumnStore, InputError, Names, Table, as_table
from ..tables.align import as_row_weights, is_unnamed, new_columns
from ..tables.arguments import check_options
from ..tables.coverage import check_underflow, complete
from ..tables.errors import counted, warn, warned
from ..tables.groups import Groups, as_groups, split_groups
from ..tables.limits import check_limit, check_memory
from ..tables.sources import Beside
from ..tables.table import flagged, pick
from ..transforms.bases import basis_of, negligible_in
from .ellipsoids import MOST_COLUMNS, data_ellipsoid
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
    x = as_table(X.to_frame() if hasattr(X, "to_frame") else X)
    y = new_columns(Y, x.row_names, "Y")
    if x.is_stack or y.is_stack:
        raise InputError("cancor needs two tables, not stacks.")
    check_limit(x.shape[1] + y.shape[1], MOST_RESPONSES, "columns in all", "cancor")
    x_names, y_names = _names(x, "x"), _names(y, "y")
    both = Table(_side_by_side(x.cells, y.cells), x.row_names, x_names + y_names)
    w = np.ones(x.shape[0]) if row_weights is None else as_row_weights(row_weights, x)
    n = int(np.count_nonzero(w))
    how = How(device, dtype, progress)
    runtime = how.runtime(both)
    with complete(both, "Canonical correlation"):
        means, origin, root = group_root(both, np.zeros(len(w), np.intp), w, 1, runtime)
    assert root is not None
    check_underflow(both, np.linalg.norm(root, axis=0) < 1e-125)

    least = negligible_in(runtime.dtype)
    x_root, y_root = np.split(root, [len(x_names)], axis=1)
    x_basis, x_turn, x_notes = _span("X", x_root, x_names, least)
    y_basis, y_turn, y_notes = _span("Y", y_root, y_names, least)
    x_rank, y_rank = x_basis.shape[1], y_basis.shape[1]
    if n <= x_rank + y_rank + 1:
        raise InputError(
            f"{counted(n, 'row')} are too few for {x_rank} and {y_rank} independent columns: a "
            "correlation would be 1 in any data. Use leading principal components."
        )
    left, cosines, right = np.linalg.svd(x_basis.T @ y_basis, full_matrices=False)
    # Sines from the residuals keep their digits where a correlation is close to 1.
    sines = np.linalg.norm(y_basis @ right.T - x_basis @ left * cosines, axis=0)
    roots = np.square(cosines / np.maximum(sines, 1e-16))
    notes = x_notes + y_notes
    if sines.min() < least:
        notes.append("X and Y share a combination of columns, whose correlation is 1.")

    unit = np.sqrt(w.sum() * (n - 1) / n)
    x_coef, y_coef = x_turn @ left * unit, y_turn @ right.T * unit
    signs = axis_signs(structure_of(y_root, y_coef))
    x_center, y_center = np.split(origin + means[0], [len(x_names)])
    return CanonicalCorrelation(
        eigenvalues=frozen(roots),
        x_names=x.column_names,
        y_names=y.column_names,
        x_center=frozen(x_center),
        y_center=frozen(y_center),
        x_coef=frozen(x_coef * signs),
        y_coef=frozen(y_coef * signs),
        x_structure=frozen(structure_of(x_root, x_coef * signs)),
        y_structure=frozen(structure_of(y_root, y_coef * signs)),
        tests=dimension_tests(roots, y_rank, x_rank, n - 1 - x_rank),
        count=n,
        notes=tuple(warned(notes)),
        source=(x, y, how._asdict()),
    )


def _names(table: Table, prefix: str) -> tuple:
    names = table.column_names
    return tuple(f"{prefix}{j}" for j in names) if is_unnamed(names) else tuple(names)


def _side_by_side(*tables: Any) -> Any:
    if all(isinstance(x, ColumnStore) for x in tables):
        return ColumnStore([column for x in tables for column in x.columns])
    cells = sum(math.prod(x.shape) for x in tables)
    if cells > 2**20 and all(isinstance(x, np.ndarray) for x in tables):
        return Beside(*tables)
    check_memory(2 * cells, "A copy of X and Y")
    return np.hstack([np.asarray(x) for x in tables])


def _span(side: str, root: np.ndarray, names: Names, least: float) -> tuple:
    """As `basis_of` without the aliased directions, and a note on those."""
    basis, turn = basis_of(root, least=least)
    kept = turn.any(axis=0)
    if not kept.any():
        raise InputError(f"No column of {side} varies.")
    basis, turn = basis[:, kept], turn[:, kept]
    if not (lost := len(names) - int(kept.sum())):
        return basis, turn, []
    spare = flagged("column", names, (turn * (root.T @ basis)).sum(axis=1) < 1 - 1e-6)
    note = f"{side} has constant or dependent {spare}: {counted(lost, 'direction')} left out."
    return basis, turn, [note]


def box_m(X: Any, groups: Any = None, **options: Any) -> BoxM:
    """Box's test that groups have the same covariances, with their ellipses.

    Args:
        X: A complete table; or a `LinearModel`, whose residuals are grouped by its cells.
        groups: A label for each row, or the name of X's column of them.
        options: `device`, `dtype` and `progress`, as for `pca`.
    """
    check_options(options, "box_m")
    if isinstance(X, LinearModel):
        if groups is not None:
            raise InputError("A model's groups are the cells of its factors; leave groups out.")
        return _box_m(*_grouped_residuals(X), options)
    if groups is None:
        raise InputError("box_m needs groups: a label for each row, or their column's name.")
    X, groups = split_groups(X, groups)
    table = as_table(X)
    found = as_groups(groups, table.row_names)
    if found.has_missing:
        warn(f"Left out {counted(found.unlabelled, 'row')} without a group.")
    return _box_m(table, found, None, 1, options)


def _grouped_residuals(model: LinearModel) -> tuple[Table, Groups, np.ndarray, Any]:
    """And each group's means, and the degrees of freedom that the model has taken from it."""
    labels, means, cells = model.cells.grouped(model.design, None)
    rows = model.rows
    used = rows.weights > 0
    residuals = model.residuals * np.sqrt(rows.weights / rows.weights[used].mean())[:, None]
    codes = np.where(used, cells[rows.codes], len(labels))
    spent: Any = 1
    if rows.slopes:
        weighted = rows.matrix(model.design, model.cells) * np.sqrt(rows.weights)[:, None]
        leverages = np.square(weighted @ model.span[1]).sum(axis=1)
        spent = np.bincount(codes, leverages)[: len(labels)].clip(min=1)
    table = Table(residuals, model.row_names, model.response_names)
    return table, Groups(codes, [*labels, ""], has_missing=True), means, spent


def _box_m(table: Table, groups: Groups, means: Any, spent: Any, options: dict) -> BoxM:
    p, labels = table.shape[-1], groups.known
    check_limit(p, MOST_COLUMNS, "columns", "Box's M")
    sizes = np.bincount(groups.codes, minlength=len(groups.labels))[: len(labels)]
    freedom = sizes - spent
    usable = freedom > p - 1e-6
    kept = np.flatnonzero(usable)
    if len(kept) > 1:
        codes = np.r_[np.where(usable, usable.cumsum() - 1, len(kept)), len(kept)][groups.codes]
        own = Groups(codes, [*pick(labels, kept), ""], has_missing=True)
        each = data_ellipsoid(table, groups=own, **options)
        usable[kept] = solid = each.signature[:, 0] == p
    reason = ""
    if not usable.all():
        lacking = flagged("group", labels, ~usable)
        reason = f"{lacking} (singular: at most {counted(p, 'row')}, or dependent columns)"
    if usable.sum() < 2:
        raise InputError(
            f"Box's M needs at least 2 groups{reason and ', and cannot use '}{reason}."
        )
    covariances = each.matrix[solid] * ((sizes - 1)[usable] / freedom[usable])[:, None, None]
    return BoxM(
        names=table.column_names,
        group_names=tuple(pick(labels, np.flatnonzero(usable))),
        counts=frozen(sizes[usable]),
        freedom=frozen(freedom[usable]),
        means=frozen(each.center[solid] if means is None else means[usable]),
        covariances=frozen(covariances),
        notes=tuple(warned([f"Left out {reason}."] if reason else [])),
    )
