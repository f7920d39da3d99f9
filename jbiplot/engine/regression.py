"""The one decomposition behind a ridge trace, and its leave-one-out pass."""

from __future__ import annotations

import contextlib
import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

import jbiplot_kernels as kernels
from jbiplot_kernels import Components, TruncatedSVD, axis_signs
from jbiplot_kernels.numerics import highest_precision, namespace, reciprocal
from jbiplot_kernels.portable import largest_eigenpairs, side_by_side, xnp
from jbiplot_kernels.ridge import (
    LeftOut,
    Path,
    Weights,
    inverses,
    leave_one_out,
    project_responses,
    trace,
)

from ..tables import Table
from . import host, stack
from .blocks import Blocks
from .decompose import check_members, decompose
from .executor import sweep
from .lapack import factorize, one_blas_thread
from .layout import power_of_two
from .members import each_member
from .runtime import Runtime
from .single import OutOfRange, standardize_view
from .steps import Side, Tile
from .view import View

__all__ = ["Path", "inverses", "left_out_errors", "regress", "traces"]


class Regression(NamedTuple):
    predictors: Components
    """Their PCA at full rank, without scores. The singular values of null axes may be 0."""
    effects: Any
    """(..., m, r)"""
    residual: Any
    """(..., m): the responses' squares outside those axes."""


def regress(
    table: Table, y: np.ndarray, weights: np.ndarray | None, runtime: Runtime, scale: bool
) -> Regression:
    """y (..., m, n) is centred, and multiplied by the roots of the `weights`."""
    n, p = table.shape[-2:]
    rank = min(n - 1, p)
    if table.is_stack and stack.fits_in_kernel(table.shape):
        with runtime.running():
            found = stack.certified_members(
                _regress_members, table.cells, (weights, y), runtime, rank=rank, scale=scale
            )[0]
        check_members(table, found.predictors.svd.status)
        return found
    if table.is_stack:

        def one(member: Table, runtime: Runtime, y: np.ndarray, w: Any) -> Regression:
            return regress(member, y, w, runtime, scale)

        return each_member(one, table, runtime, y, weights)
    if n <= 2 * p or n * p * len(y) <= 2**15:
        pca = decompose(table, weights, runtime, rank, "columns", scale)[0]
        s = np.asarray(pca.svd.singular_values)
        with runtime.active():
            return _with_effects(pca, y, weights, runtime.dtype, bool(s[-1] < 1e-4 * s[0]))
    with runtime.running():
        try:
            return _regress_tall(View(Blocks(table.cells, runtime)), y, weights, scale)
        except OutOfRange:
            raise table.invalid() from None


def _with_effects(found: Any, y: Any, weights: Any, dtype: Any, has_weak_axes: bool) -> Regression:
    svd, s = found.svd, found.svd.singular_values
    xp, s = namespace(s), s * (s > 16 * np.finfo(dtype).eps * s[..., :1])
    left = svd.scores.mT * reciprocal(s)[..., None]
    left = left if weights is None else left * weights[..., None, :] ** 0.5
    if has_weak_axes:
        # Scores that are mostly rounding are not orthogonal to the others.
        basis, triangle = xp.linalg.qr(left.mT)
        left = basis.mT * xp.sign(s * triangle.diagonal(axis1=-2, axis2=-1))[..., None]
    found = found._replace(svd=svd._replace(scores=None, singular_values=s), row_squares=None)
    return Regression(found, *project_responses(left, y))


def _regress_members(
    tiles: list[Array], live: Array, own: tuple, _: None, *, wide: Any, **options: Any
) -> tuple[None, Regression]:
    found = kernels.pca(tiles[0].astype(wide), own[0], **options)
    return None, _with_effects(found, own[1], own[0], options["dtype"], options["exact"])


def _regress_tall(view: View, y: np.ndarray, weights: np.ndarray | None, scale: bool) -> Regression:
    """From the Gram matrix, and if that is ill-conditioned from the whitened table's as well."""
    runtime, p = view.blocks.runtime, view.d
    eps, together = np.finfo(runtime.dtype).eps, runtime.dtype == np.float64
    columns, gram = standardize_view(view, weights, "columns", scale, together)
    norm = np.sqrt(columns.squares.sum()) or 1.0
    roots = None if weights is None else np.sqrt(weights)
    view = View(
        view.blocks, Side(None, roots), Side(columns.offset, reciprocal(columns.scale) / norm)
    )
    gram = view.gram() if gram is None else gram / norm**2
    found = factorize(runtime, p, largest_eigenpairs, gram, count=p)
    values, axes = map(np.asarray, runtime.cluster.agreed(found))
    s, axes = np.sqrt(np.maximum(values, eps * values[0]), dtype=float), axes.astype(float)

    if values[-1] > 1e10 * eps * values[0]:
        effects = np.einsum("mp,rp->mr", view.across(y), axes) / s
    else:
        whitened = view.having(0, extra=y.T).having(1, extra=axes * reciprocal(s)[:, None])
        gram, products = whitened.run(_whitened_sums, "refining", 256, runtime.dtype)[0]
        with one_blas_thread() if p <= 600 else contextlib.nullcontext():
            s, axes, effects = _refined(gram, products, s, axes)

    # Subtracting the explained squares from the total may leave too few digits.
    coefficients, total = effects * reciprocal(s), np.square(y).sum(axis=1)
    residual = total - np.square(effects).sum(axis=1)
    if (1e10 * eps * (total + np.square(coefficients * s[0]).sum(axis=1)) > residual).any():
        fitted = view.scores(np.einsum("rp,mr->pm", axes, coefficients))[0]
        residual = np.square(y - fitted.T).sum(axis=1)
    signs = axis_signs(axes.T)
    svd = TruncatedSVD._make([None, s * norm, axes.T * signs, *np.zeros(4)])
    found = Components._make([svd, None, columns.offset, columns.scale, None, columns.squares])
    return Regression(found, effects * signs, residual)


@highest_precision
def _whitened_sums(tile: Tile) -> tuple[tuple, None]:
    t = tile.short.extra.astype(tile.z.dtype) @ tile.z.T
    sums = t @ t.T, (t @ tile.long.extra.astype(t.dtype)).T
    return jax.tree.map(lambda x: x.astype(tile.short.extra.dtype), sums), None


def _refined(gram: np.ndarray, products: np.ndarray, s: np.ndarray, axes: np.ndarray) -> tuple:
    """The SVD of Z = T S V' from T'T and y'T, where T's columns are nearly orthogonal."""
    eps, lengths = np.finfo(gram.dtype).eps, np.sqrt(gram.diagonal())
    unit = reciprocal(lengths)
    values, vectors = np.linalg.eigh(gram * unit * unit[:, None])
    roots = np.sqrt(values * (values > len(s) * eps))
    left, s, right = np.linalg.svd((vectors * roots).T * (lengths * s))
    effects = (products * unit) @ (vectors * reciprocal(roots)) @ left
    real = s > 16 * eps * s[0]
    return s * real, right @ axes, effects * real


def traces(axes: np.ndarray, *rest: np.ndarray) -> tuple:
    """`trace` for any leading axes. Very many small ones are worth compiling for."""
    many, count = axes.shape[:-2], rest[-1].shape[-1]
    if math.prod(many) < 256 or count * axes.shape[-1] > 2**14:
        with one_blas_thread() if axes.size * count < 2**28 else contextlib.nullcontext():
            return trace(axes, *rest)
    axes, *along = (x.reshape(-1, *x.shape[len(many) :]) for x in (axes, *rest))
    runtime = Runtime.choose(axes, "cpu", None, False)
    with runtime.running():
        most = power_of_two(2**17 / (count * axes.shape[1]))
        blocks = Blocks(axes, runtime, at_most=most)
        found = sweep(_traces, [blocks], min(most, 16), "traces", along=along)[1]
    return tuple(x.reshape(*many, *x.shape[1:]) for x in found)


def _traces(tiles: list[Array], live: Array, along: list, _: None) -> tuple:
    return None, trace(tiles[0], *along)


def left_out_errors(
    table: Table,
    y: np.ndarray,
    weights: np.ndarray,
    transform: tuple[np.ndarray, np.ndarray],
    path: Path,
    runtime: Runtime,
) -> LeftOut:
    """The sums of `leave_one_out`, for predictors standardised by (offset, factor) `transform`."""
    rows = np.sqrt(weights), y, weights / weights.sum(axis=-1, keepdims=True)
    rows, transform, path = jax.tree.map(
        lambda x: np.asarray(x, runtime.wide), (rows, transform, path)
    )
    if table.is_stack and not stack.fits_in_kernel(table.shape):

        def one(member: Table, runtime: Runtime, *own: Any) -> LeftOut:
            return left_out_errors(member, own[0], own[1], own[2], own[3], runtime)

        return each_member(one, table, runtime, y, weights, transform, path)
    with runtime.running():
        blocks, label = Blocks(table.cells, runtime), "leaving out"
        effort = 1 + y.shape[-2] * path.penalties.shape[-1] / table.shape[-1]
        if table.is_stack:
            tile = int(np.clip(2**15 // (y[0].size * path.penalties.shape[1]), 1, 32))
            along, effort = (rows, transform, path), effort + host.looping(blocks, 32)
            return sweep(_members_left_out, [blocks], tile, label, along=along, effort=effort)[1]
        along, tile = (rows[0], rows[1].T, rows[2]), 256 if len(path.singular_values) > 32 else 128
        tile = min(tile, max(8, 2**22 // table.shape[1]))
        options: dict[str, Any] = {"along": along, "shared": (transform, Weights.of(path))}
        streamed = math.inf if len(path.singular_values) >= 128 else host.MIDDLING_CELLS
        options |= {"effort": effort, "streamed": streamed}
        return sweep(_rows_left_out, [blocks], tile, label, **options)[0]


def _left_out(x: Array, rows: tuple, transform: tuple, path: Weights) -> LeftOut:
    (roots, y, shares), (offset, factor) = rows, transform
    z = xnp.where(roots[:, None] > 0, (x - offset) * factor * roots[:, None], 0)
    return leave_one_out(z, y, shares, path)


def _rows_left_out(tiles: list[Array], live: Array, own: tuple, shared: tuple) -> tuple:
    roots, y, shares = (xnp.where(live, x.T, 0) for x in own)
    return _left_out(tiles[0], (roots, y, shares), *shared), None


def _members_left_out(tiles: list[Array], live: Array, own: tuple, _: None) -> tuple:
    return None, side_by_side(_left_out, tiles[0], *own[:2], side_by_side(Weights.of, own[2]))
