"""The means and covariances of tables, and the half of their rows that is most concentrated."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jax import Array

from jbiplot_kernels.centering import standardize
from jbiplot_kernels.mcd import Scatter, concentrate, scatter_of
from jbiplot_kernels.numerics import highest_precision

from ..tables import Table
from . import stack
from .blocks import Blocks
from .executor import sweep
from .lapack import call_lapack
from .layout import bucket, in_pieces, power_of_two
from .runtime import Runtime
from .single import OutOfRange, standardize_view
from .view import View

STARTS = 500
_SUBSETS, _SUBSET_ROWS = 5, 300
_FINALISTS = 10
_MOST_STEPS = 500


def cross_products(
    table: Table, weights: np.ndarray | None, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted means (..., p), and the sums of products (..., p, p) about them."""
    with runtime.running():
        if table.is_stack:
            blocks = Blocks(table.cells, runtime)
            along = None if weights is None else np.asarray(weights, runtime.wide)
            tile, wide = stack.members_per_tile(blocks), runtime.wide
            *found, valid = sweep(
                _of_members, [blocks], tile, "moments", along=along, wide=wide, effort=2
            )[1]
            if not valid.all():
                raise table.invalid()
        else:
            try:
                view = View(Blocks(table.cells, runtime))
                columns, cross = standardize_view(view, weights, "columns", False, True)
            except OutOfRange:
                raise table.invalid() from None
            found = [columns.offset, cross]
    mean, cross = (np.asarray(x, np.float64) for x in found)
    return mean, (cross + cross.mT) / 2


@highest_precision
def _of_members(tiles: list[Array], live: Array, weights: Any, _: None, wide: Any) -> tuple:
    z, _offsets, columns = standardize(tiles[0].astype(wide), weights)
    weighted = z if weights is None else z * weights[..., None]
    return None, (columns.offset, weighted.mT @ z, columns.in_range)


def concentrated_rows(x: np.ndarray, count: int, seed: int, runtime: Runtime) -> np.ndarray:
    """FAST-MCD: the positions of the `count` rows of x whose covariance has the least determinant.

    Random starts are improved on small subsets, the best of them on their union, and the best of
    those on all rows.
    """
    (n, p), rng = x.shape, np.random.default_rng(seed)
    columns = np.array(x.T, np.float64, order="C")
    columns -= np.median(columns, axis=1, keepdims=True)
    spread = np.median(abs(columns), axis=1)
    spread = np.where(spread > 0, spread, abs(columns).mean(axis=1))
    # Rows beyond these bounds stay outliers, and their squares stay finite.
    z = np.clip(columns / np.where(spread > 0, spread, 1)[:, None], -1e9, 1e9)

    size = max(_SUBSET_ROWS, 10 * p)
    subsets = [np.arange(n)]
    if n >= 2 * size:
        subsets = np.split(
            rng.permutation(n)[: min(_SUBSETS, n // size) * size], min(_SUBSETS, n // size)
        )

    # A small table is searched whole both times, which then share their compiled code.
    slots = STARTS if len(subsets) == 1 else 1

    def improved(rows: Any, starts: Scatter, steps: int, keep: int) -> Scatter:
        part = z[:, rows]
        found = _concentrated(part, starts, -(-count * part.shape[1] // n), steps, slots, runtime)
        _, distinct = np.unique(found.log_det.round(10), return_index=True)
        runtime.progress.advance()
        return jax.tree.map(lambda part: part[distinct[:keep]], found)

    with runtime.running():
        runtime.progress.begin("concentrating", len(subsets) + 2)
        best = []
        for rows in subsets:
            chosen = rng.random((STARTS // len(subsets), len(rows))).argpartition(p, axis=1)
            few = z[:, rows[chosen[:, : p + 1]]].swapaxes(0, 1).astype(runtime.dtype)
            starts = jax.device_get(call_lapack(runtime, p, _starts, few))
            best.append(improved(rows, starts, 3, 2 * _FINALISTS))
        merged = jax.tree.map(lambda *parts: np.concatenate(parts), *best)
        if len(subsets) > 1:
            merged = improved(np.concatenate(subsets), merged, 3, _FINALISTS)
        winner = improved(slice(None), merged, _MOST_STEPS, 1)
    distances = np.square(np.einsum("ab,bn->an", winner.whitening[0], z - winner.center.T)).sum(
        axis=0
    )
    return np.sort(np.argpartition(distances, count - 1)[:count])


def _starts(few: Array) -> Scatter:
    return jax.vmap(scatter_of, (0, None))(few, np.ones(few.shape[2], few.dtype))


def _concentrated(
    z: np.ndarray, starts: Scatter, count: int, steps: int, slots: int, runtime: Runtime
) -> Scatter:
    (p, n), real = z.shape, len(starts.log_det)
    padded = np.pad(z, ((0, 0), (0, bucket(n) - n))).astype(runtime.dtype)
    piece = (
        min(4, power_of_two(2**15 / padded.size))
        if runtime.on_cpu
        else power_of_two(min(512, 2**26 / padded.size))
    )
    # Rounding the number of starts up keeps the shapes few. The spare ones take no step.
    step = 25 * piece if runtime.on_cpu else piece
    total = -(-max(real, slots) // step) * step
    starts = jax.tree.map(lambda x: np.resize(x, (total, *x.shape[1:])), starts)
    limits = np.where(np.arange(total) < real, steps, 0).astype(np.int32)
    arguments = padded, np.arange(bucket(n)) < n, starts, np.int32(count), limits
    found = call_lapack(runtime, p, _concentrate_all, *arguments, piece=piece)
    return jax.tree.map(lambda x: np.asarray(x)[:real], found)


def _concentrate_all(
    z: Array, live: Array, starts: Scatter, count: Array, limits: Array, piece: int
) -> Scatter:
    def one(start: Scatter, limit: Array) -> Scatter:
        return concentrate(z, live, start, count, limit)

    return in_pieces(jax.vmap(one), piece, starts, limits)
