"""What a batch of resamples does with one tile of the table, and with its sums afterwards."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jbiplot_kernels import lobpcg, replicates
from jbiplot_kernels.centering import Center, Scale
from jbiplot_kernels.numerics import transposed
from jbiplot_kernels.portable import is_on_host
from jbiplot_kernels.replicates import Axes, Shift, Sums

from ..layout import in_pieces
from ..steps import Side, Tile, standardized


def counted(
    sources: list[Array], live: Array, along: tuple, shared: tuple, **options: Any
) -> tuple:
    """`standardized`, with the tile's counts and the argument as the short side's extra."""
    (long, own), (short, counts, argument) = along, shared
    # Either the counts come with the tile's rows, or those rows' positions in all of them do.
    own = own.T if counts is None else lax.dynamic_slice_in_dim(counts, own[0], len(live), axis=1)
    extra = jax.tree.map(lambda x: x.astype(options["dtype"]), (own, argument))
    found = standardized(sources, live, long, short._replace(extra=extra), **options)[0]
    return jax.tree.map(lambda x: x.astype(options["wide"]), found), None


def _roots(tile: Tile) -> Array:
    return tile.long.factor.astype(tile.z.dtype)


def sums(tile: Tile) -> tuple[Sums, None]:
    return replicates.resample_sums(transposed(tile.z), _roots(tile), *tile.short.extra), None


def product(tile: Tile) -> tuple[Array, None]:
    return replicates.resample_product(lax.optimization_barrier(tile.z), *tile.short.extra), None


def group_sums(tile: Tile) -> tuple[Array, None]:
    counts, (vectors, codes) = tile.short.extra
    member = (tile.long.extra == codes[:, None]).astype(tile.z.dtype)
    return replicates.group_sums(tile.z, _roots(tile), counts, vectors, member), None


def solve(
    found: Sums,
    columns: Side,
    leading: Array | None,
    *,
    rank: int,
    center: Center,
    scale: Scale,
    dtype: Any,
    size: int,
) -> tuple[Shift, Axes | tuple]:
    """The resamples' axes, or with `leading` axes the start of the search for them."""

    def some(found: Sums) -> tuple:
        shift, cross = replicates.restandardize(_flipped(found), *columns, center, scale)
        if leading is None:
            return shift, replicates.resample_axes(shift, cross, rank, dtype)
        return shift, lobpcg.start_descent(shift, cross, leading, rank)

    return some(_flipped(found)) if is_on_host() else in_pieces(some, size, _flipped(found))


def drawn_sums(rows: np.ndarray, counts: np.ndarray) -> Sums:
    """Of one resample of the `rows` [z, roots], which reads only the two thirds that were drawn."""
    drawn, products = np.flatnonzero(counts[: len(rows)]), 0
    for some in np.array_split(drawn, len(drawn) // max(rows.shape[1], 384) + 1):
        weighted = rows[some]
        weighted *= np.sqrt(counts[some], dtype=rows.dtype)[:, None]
        products = products + weighted.T @ weighted
    count = counts[drawn] @ (rows[drawn, -1] > 0)
    return Sums._make([np.array([count], rows.dtype), np.atleast_3d(products), None])


def _flipped(found: Sums) -> Sums:
    return jax.tree.map(lambda x: x.T, found)


def descend(
    state: lobpcg.Descent, product: Array, shift: Shift, model: Any, leading: Array, size: int
) -> lobpcg.Descent:
    def some(*piece: Any) -> lobpcg.Descent:
        return lobpcg.descend(*piece, leading)  # type: ignore[call-arg]

    return in_pieces(some, size, state, product, shift, model)


def on_z(vectors: Array, shift: Shift) -> Array:
    """Vectors that give the same scores from z as `vectors` do from a resample's own table."""
    return vectors * shift.factor[:, None]
