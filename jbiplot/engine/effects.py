"""Sums of a table by groups or against a design, and the cells of a derived table."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jbiplot_kernels.centering import Center, ColumnTransform, Scale, standardize
from jbiplot_kernels.numerics import highest_precision, reciprocal
from jbiplot_kernels.portable import side_by_side, xnp

from ..tables import Source, Table
from . import host, stack, steps
from .blocks import Blocks
from .executor import sweep
from .lapack import one_blas_thread
from .layout import power_of_two
from .members import each_member
from .runtime import Runtime
from .single import OutOfRange, open_view, standardize_view
from .steps import Side
from .view import View, lines_per_tile


def evaluate(cells: Any, runtime: Runtime) -> np.ndarray:
    """A narrow `Derived` table on the host, from one pass over its base."""
    if not isinstance(cells, Source):
        return cells
    with runtime.running():
        blocks = Blocks(cells, runtime)
        tile = power_of_two(2**18 / blocks.item_bytes)
        return sweep(_as_it_is, [blocks], tile, "totals", streamed=host.MIDDLING_CELLS)[1]


def held(table: Table, runtime: Runtime) -> Table:
    """A middling `Derived` table made once, for a function that costs more than reading does."""
    is_held = isinstance(table.cells, Source) and not table.is_stack
    if is_held and host.streams(Blocks(table.cells, runtime), host.MIDDLING_CELLS):
        return replace(table, cells=evaluate(table.cells, runtime))
    return table


def _as_it_is(tiles: list[Array], live: Array, *_: None) -> tuple:
    return None, tiles[0]


class Scatter(NamedTuple):
    means: np.ndarray
    """(..., g, p): about the `origin`; 0 for a group without weight."""
    origin: np.ndarray
    within: np.ndarray | None
    """(..., p, p): the sums of products about the means."""


def group_scatter(
    table: Table, codes: np.ndarray, weights: np.ndarray, count: int, within: bool, runtime: Runtime
) -> Scatter:
    """`codes` (..., n) number the rows' groups, of which there are `count`."""

    def one(member: Table, runtime: Runtime, codes: np.ndarray, weights: np.ndarray) -> Scatter:
        view, gram = _about_means(member, codes, weights, count, within, runtime)
        return Scatter(view.columns.extra, view.columns.offset, gram)

    with runtime.running():
        if not table.is_stack:
            found = one(table, runtime, codes, weights)
        elif stack.fits_in_kernel(table.shape):
            blocks, along = Blocks(table.cells, runtime), (codes, weights.astype(runtime.wide))
            options: dict[str, Any] = {"along": along, "count": count, "within": within}
            tile = stack.members_per_tile(blocks)
            found = sweep(
                _members_scatter,
                [blocks],
                tile,
                "means",
                effort=2 + host.looping(blocks, 32),
                **options,
            )[1]
        else:
            found = each_member(one, table, runtime, codes, weights)
    if not all(np.isfinite(x).all() for x in jax.tree.leaves(found)):
        raise table.invalid()
    return jax.tree.map(lambda x: x.astype(np.float64), found)


def group_root(
    table: Table, codes: np.ndarray, weights: np.ndarray, count: int, runtime: Runtime
) -> Scatter:
    """`group_scatter` of one table, with R of R'R in place of the sums of products.

    Nearly dependent columns lose their digits in those sums, so they are factorised directly.
    """
    with runtime.running():
        view, gram = _about_means(table, codes, weights, count, True, runtime)
        lengths, means = np.sqrt(gram.diagonal()), view.columns.extra
        if not np.isfinite(gram).all() or ((lengths < 1e-140) & (lengths > 0)).any():
            raise table.invalid()
        unit = reciprocal(lengths)
        with one_blas_thread():
            values, axes = np.linalg.eigh(gram * unit * unit[:, None] + np.diag(lengths == 0))
        if values[0] > 1e-5 * values[-1] and gram.dtype == np.float64:
            root = np.sqrt(values)[:, None] * axes.T * lengths
        else:
            root = view.triangle()
    return Scatter(*(np.asarray(x, np.float64) for x in (means, view.columns.offset, root)))


def _about_means(
    table: Table, codes: np.ndarray, weights: np.ndarray, count: int, within: bool, runtime: Runtime
) -> tuple[View, Any]:
    """The view that knows the groups' means, and if wanted the sums of products `within` them.

    One pass is enough unless the means lie so far apart that taking them out costs digits.
    """
    roots = None if (weights == 1).all() else np.sqrt(weights)
    view = View(Blocks(table.cells, runtime), Side(None, roots, codes))
    origin = view.typical_line(None if weights.all() else weights)
    view = view.having(1, offset=origin, extra=np.zeros((count, view.d)))
    shares = reciprocal(np.bincount(codes, weights, count))[:, None]
    if not within:
        tile = max(lines_per_tile(view.blocks, 16), power_of_two(count))
        return view.having(1, extra=shares * view.run(steps.group_sums, "means", tile)[0]), None
    for _attempt in range(3):
        sums, raw = view.sums_and_gram(runtime.wide)
        view = view.having(1, extra=view.columns.extra + shares * sums)
        with one_blas_thread():
            gram = (raw - sums.T @ (shares * sums)).astype(runtime.wide)
        if not (raw.diagonal() > 16 * gram.diagonal()).any():
            break
    varies = gram.diagonal() > 0
    return view, gram * varies * varies[:, None]


@highest_precision
def _members_scatter(
    tiles: list[Array], live: Array, own: tuple, _: None, count: int, within: bool
) -> tuple:
    def one(x: Array, codes: Array, weights: Array) -> Scatter:
        origin = x[weights.argmax()].astype(weights.dtype)
        z, member = x - origin, (codes == xnp.arange(count)[:, None]) * weights
        means = member @ z * reciprocal(member.sum(axis=1))[:, None]
        left = (z - means[codes]) * xnp.sqrt(weights)[:, None]
        return Scatter(means, origin, left.T @ left if within else None)  # type: ignore[arg-type]

    return None, side_by_side(one, tiles[0], *own)


def design_products(
    table: Table, design: np.ndarray, weights: np.ndarray | None, scale: Scale, runtime: Runtime
) -> tuple[ColumnTransform, np.ndarray]:
    """The table's standardisation to Z, and `design` (..., q, n) times Z."""

    def one(member: Table, runtime: Runtime, design: np.ndarray, weights: Any) -> tuple:
        view, columns = standardized_view(member, weights, scale, runtime)
        return columns, view.across(design)

    with runtime.running():
        if not table.is_stack:
            return one(table, runtime, design, weights)
        if not stack.fits_in_kernel(table.shape):
            return each_member(one, table, runtime, design, weights)
        blocks = Blocks(table.cells, runtime)
        along = jax.tree.map(lambda x: np.asarray(x, runtime.wide), (design, weights))
        tile = stack.members_per_tile(blocks)
        found = sweep(
            _members_products, [blocks], tile, "products", along=along, scale=scale, effort=2
        )[1]
    if not found[0].in_range.all():
        raise table.invalid()
    return found


def standardized_view(
    table: Table,
    weights: np.ndarray | None,
    scale: Scale,
    runtime: Runtime,
    center: Center = "columns",
) -> tuple[View, ColumnTransform]:
    view = open_view(table.cells, runtime, center, 0, weights)
    try:
        columns = standardize_view(view, weights, center, scale, False)[0]
    except OutOfRange:
        raise table.invalid() from None
    return replace(view, columns=Side(columns.offset, reciprocal(columns.scale))), columns


@highest_precision
def _members_products(tiles: list[Array], live: Array, own: tuple, _: None, scale: Scale) -> tuple:
    z, _offsets, columns = standardize(tiles[0].astype(own[0].dtype), own[1], "columns", scale)
    return None, (columns, own[0] @ z)
