"""What each kind of pass does with one tile of a large table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jbiplot_kernels import tiles
from jbiplot_kernels.centering import Moments, line_moments
from jbiplot_kernels.svd import unexplained


class Side(NamedTuple):
    """What is done to each row, or to each column: (x - offset) * factor."""

    offset: Any = None
    factor: Any = None
    extra: Any = None
    """Whatever else a step needs of each."""


class Tile(NamedTuple):
    z: Array
    """(m, d): transformed lines, and zeros beyond the last one."""
    long: Side
    short: Side
    by_column: bool


def standardized(
    carry: Any,
    x: Array,
    live: Array,
    long: Side,
    short: Side,
    *,
    kernel: Callable[[Any, Tile], tuple[Any, Any]],
    axis: int,
    by_column: bool,
    wide: Any,
    dtype: Any,
) -> tuple[Any, Any]:
    """Transform a tile in the `wide` precision, then narrow it and pass it to `kernel`."""
    z = x.astype(wide)
    offsets = [None if long.offset is None else long.offset[:, None], short.offset]
    # Row offsets always go first, so that every pass rounds alike.
    for offset in offsets[::-1] if axis else offsets:
        z = z if offset is None else z - offset
    z = z if long.factor is None else z * long.factor[:, None]
    z = z if short.factor is None else z * short.factor
    z = jnp.where(live[:, None], z, 0).astype(dtype)
    long = Side(*(part if part is None else jnp.where(live, part.T, 0).T for part in long))
    return kernel(carry, Tile(z, long, short, by_column))


def moments_of_lines(carry: None, tile: Tile) -> tuple[None, Moments]:
    return carry, line_moments(tile.z, tile.short.extra)


def sums(carry: tuple[Array, Array], tile: Tile) -> tuple[tuple, None]:
    total, squares = tiles.project(tile.z.T, _roots(tile)[None], not tile.by_column)
    return (carry[0] + total[:, 0], carry[1] + squares), None


def gram(carry: tuple[Array, list[Array]], tile: Tile) -> tuple[tuple, None]:
    rows, new = tiles.lower_gram(tile.z, tile.by_column)
    panels = [old + part for old, part in zip(carry[1], new, strict=True)]
    return (carry[0] + (rows * _roots(tile)).sum(axis=1), panels), None


def normal_product(carry: Array, tile: Tile) -> tuple[Array, None]:
    return carry + tiles.normal_product(tile.z, tile.short.extra.astype(carry.dtype)), None


def triangle(carry: Array, tile: Tile) -> tuple[Array, None]:
    return tiles.extend_triangle(carry, tile.z), None


def project_lines(carry: Array, tile: Tile) -> tuple[Array, tuple]:
    coordinates, squares = tiles.project(tile.z, tile.short.extra, tile.by_column)
    weights = 1 if tile.long.extra is None else tile.long.extra[:, None]
    return carry + (weights * coordinates * coordinates).sum(axis=0), (coordinates, squares)


def project_across(carry: tuple[Array, Array], tile: Tile) -> tuple[tuple, None]:
    coordinates, squares = tiles.project(tile.z.T, tile.long.extra.T, not tile.by_column)
    return (carry[0] + coordinates, carry[1] + squares), None


def other_axes(carry: tuple[Array, Array], tile: Tile) -> tuple[tuple, Array]:
    """Like `project_lines`, with the sums of squares taken across the lines instead."""
    totals, (coordinates, _) = project_lines(carry[0], tile)
    _, squares = tiles.project(tile.z.T, _roots(tile)[None], not tile.by_column)
    return (totals, carry[1] + squares), coordinates


def residual_squares(carry: Array, tile: Tile) -> tuple[Array, None]:
    return carry + unexplained(tile.z, tile.short.extra), None


def _roots(tile: Tile) -> Array:
    """Square roots of the lines' weights. The tile carries them once; a weighted sum needs two."""
    roots = jnp.ones(len(tile.z)) if tile.long.factor is None else tile.long.factor
    return roots.astype(tile.z.dtype)
