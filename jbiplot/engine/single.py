"""One table of any size: a few passes to standardise it, find its axes and score its rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from jbiplot_kernels import Components, Status, TruncatedSVD, axis_signs
from jbiplot_kernels.centering import Center, ColumnTransform, Scale, column_transform, typical_size
from jbiplot_kernels.numerics import reciprocal
from jbiplot_kernels.svd import RESOLVED_LOSS

from ..tables.arrays import Sparse
from .blocks import Blocks
from .routes import leading_axes, pass_axis, starts_with_gram
from .runtime import Runtime
from .sparse import SparseView
from .steps import Side
from .view import View

_EVEN = 0.03
"""Where s_k / s_1 is smaller, dividing Z'U by S would leave V visibly short of orthogonal."""


class OutOfRange(Exception):
    """The table is not finite or cannot be squared. Whoever has its names finds the cell."""


def open_view(
    cells: Any, runtime: Runtime, center: Center, axis: int, weights: np.ndarray | None = None
) -> View:
    """The table, with its row means removed if `center` asks for that."""
    view = View(Blocks(cells, runtime, axis))
    if isinstance(cells, Sparse):
        view = SparseView.open(view.blocks, weights)
    if center in ("rows", "both"):
        return view.having(0, offset=view.row_means())
    return view


def decompose_table(
    cells: Any,
    weights: np.ndarray | None,
    runtime: Runtime,
    rank: int,
    center: Center,
    scale: Scale,
) -> tuple[Components, str]:
    """The components of one table, and the route that gave them."""
    view = open_view(cells, runtime, center, pass_axis(cells, rank), weights)
    row_offset = view.rows.offset
    together = view.axis == 0 and runtime.dtype == np.float64 and starts_with_gram(view, rank)
    columns, gram = standardize_view(view, weights, center, scale, together)

    total = columns.squares.sum()
    norm, factor = np.sqrt(total) or 1.0, reciprocal(columns.scale)
    roots = None if weights is None else np.sqrt(weights)
    unit = view.between(Side(row_offset, roots), Side(columns.offset, factor / norm))
    unit, axes, route = leading_axes(unit, rank, None if gram is None else gram / norm**2)

    loadings, known = axes.vectors.T.astype(np.float64), None
    if unit.axis:
        products, squares, lengths = unit.other_axes(axes.vectors)
        if lengths.min() > _EVEN * lengths.max():
            known = loadings * lengths * norm, squares * norm**2, lengths * norm
            loadings = np.divide(products, lengths, out=products)
        else:
            loadings = np.linalg.svd(products, full_matrices=False)[0]
    signs = axis_signs(loadings)
    loadings *= signs
    if known and weights is None:
        scores, row_squares, lengths = known[0] * signs, known[1], known[2]
    else:
        plain = view.between(Side(row_offset), Side(columns.offset, factor if scale else None))
        scores, row_squares, lengths = plain.scores(loadings, weights)
    singular_values = np.minimum.accumulate(lengths)

    loss = total - np.square(singular_values).sum()
    if rank >= min(cells.shape[0] - (center in ("columns", "both")), cells.shape[1]):
        loss = np.zeros(())
    elif loss < RESOLVED_LOSS * total:
        loss = unit.unexplained(axes.vectors) * total
    following, status = np.sqrt(axes.following) * norm, Status.CERTIFIED.value
    parts = scores, singular_values, loadings, following, loss, axes.residual, status
    svd = TruncatedSVD(*map(np.asarray, parts))  # type: ignore[arg-type]
    fit = Components(svd, row_offset, columns.offset, columns.scale, row_squares, columns.squares)
    return fit, route


def standardize_view(
    view: View, weights: np.ndarray | None, center: Center, scale: Scale, with_gram: bool
) -> tuple[ColumnTransform, np.ndarray | None]:
    """The column transform and, from the same pass if asked, the transformed Gram matrix."""
    moments, cross = view.moments(1, weights, with_gram)
    count = view.blocks.cells.shape[0]
    size = (count, count) if weights is None else (weights.sum(), np.count_nonzero(weights))
    mass, rows = np.array(size, moments.mean.dtype)
    columns = column_transform(
        moments, mass, rows, typical_size(view.rows.offset, weights), center, scale
    )
    if not columns.in_range:
        raise OutOfRange
    if cross is None:
        return columns, None
    lift, factor = moments.mean - columns.offset, reciprocal(columns.scale)
    return columns, (cross + mass * lift * lift[:, None]) * factor * factor[:, None]
