"""What each kind of pass does with one tile of a large table."""

from __future__ import annotations

from collections.abc import Callable
from operator import imul, isub
from typing import Any, NamedTuple

import jax
from jax import Array

from jbiplot_kernels import tiles
from jbiplot_kernels.centering import Moments, line_moments
from jbiplot_kernels.portable import inner, is_on_host, segment_sum, xnp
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


def shifted(x: Array, long: Any, short: Any, axis: int) -> Array:
    """Lines x (m, d) without the offsets of both sides, and times their factors."""
    offsets = [None if long.offset is None else long.offset[:, None], short.offset]
    # Row offsets always go first, so that every pass rounds alike.
    given = x
    for offset in offsets[::-1] if axis else offsets:
        if offset is not None:
            x = x - offset if x is given else isub(x, offset)
    for factor in None if long.factor is None else long.factor[:, None], short.factor:
        if factor is not None:
            x = x * factor if x is given else imul(x, factor)
    return x


def living(live: Array, side: Any) -> Any:
    """Per-line arrays with zeros beyond the last line. On the host, a tile ends there."""

    def masked(part: Array) -> Array:
        return xnp.where(live.reshape(-1, *[1] * (part.ndim - 1)), part, 0)

    return side if is_on_host() else jax.tree.map(masked, side)


def standardized(
    sources: list[Array],
    live: Array,
    long: Side,
    short: Side,
    *,
    kernel: Callable[..., tuple[Any, Any]],
    axis: int,
    by_column: bool,
    wide: Any,
    dtype: Any,
    **fold: Any,
) -> tuple[Any, Any]:
    """Transform a tile in the `wide` precision, then narrow it and pass it to `kernel`."""
    z = shifted(xnp.asarray(sources[0], wide), long, short, axis)
    z = xnp.asarray(living(live, z), dtype)
    if long.factor is None and long.extra is not None and not is_on_host():
        # Beyond the last line, no group's mean may be taken out.
        long = long._replace(factor=xnp.ones(len(z), wide))
    return kernel(Tile(z, living(live, long), short, by_column), **fold)


def moments_of_lines(tile: Tile) -> tuple[None, Moments]:
    return None, line_moments(tile.z, tile.short.extra)


def means_of_lines(tile: Tile) -> tuple[None, Array]:
    """About a cell of each, as in `line_moments`."""
    origin = xnp.maximum(tile.z[:, 0], tile.z[:, min(1, tile.z.shape[1] - 1)])
    drift = tiles.row_sums(tile.z - origin[:, None], tile.by_column) / tile.z.shape[1]
    return None, origin + drift


def sums(tile: Tile) -> tuple[tuple, None]:
    total = tiles.times(tile.z.T, _roots(tile)[None], not tile.by_column)[0]
    return (total, _squares_across(tile)), None


def gram(tile: Tile) -> tuple[tuple, None]:
    """With the lines' sums; if they have groups, those of each, about its given mean."""
    z = _within_groups(tile)
    rows, panels = tiles.lower_gram(z, tile.by_column)
    if tile.short.extra is not None:
        return (group_sums(tile._replace(z=z))[0], panels), None
    roots = _roots(tile)
    return (xnp.dot(rows, roots) if is_on_host() else (rows * roots).sum(axis=1), panels), None


def group_sums(tile: Tile) -> tuple[Array, None]:
    weighted = tile.z if tile.long.factor is None else tile.z * _roots(tile)[:, None]
    return segment_sum(weighted, tile.long.extra.astype(xnp.int32), len(tile.short.extra)), None


def normal_product(tile: Tile) -> tuple[Array, None]:
    return tiles.normal_product(tile.z, tile.short.extra.astype(tile.z.dtype)), None


def triangle(tile: Tile, carry: Array) -> tuple[Array, None]:
    return tiles.extend_triangle(carry, _within_groups(tile)), None


def project_lines(tile: Tile) -> tuple[Array, tuple]:
    coordinates = tiles.times(tile.z, tile.short.extra, tile.by_column)
    weighted = coordinates if tile.long.extra is None else tile.long.extra * coordinates
    squares = tiles.row_squares(tile.z, tile.by_column)
    return inner(weighted, coordinates), (coordinates.T, squares)


def combine_lines(tile: Tile) -> tuple[Array, None]:
    return tiles.times(tile.z.T, tile.long.extra.T, not tile.by_column), None


def project_across(tile: Tile) -> tuple[tuple, None]:
    return (combine_lines(tile)[0], _squares_across(tile)), None


def other_axes(tile: Tile) -> tuple[tuple, Array]:
    """Like `project_lines`, with the sums of squares taken across the lines instead."""
    totals, (coordinates, _) = project_lines(tile)
    return (totals, _squares_across(tile)), coordinates


def residual_squares(tile: Tile) -> tuple[Array, None]:
    return unexplained(tile.z, tile.short.extra), None


def _within_groups(tile: Tile) -> Array:
    """If the lines have groups as their extra, the lines about the groups' given means."""
    if tile.short.extra is None or (is_on_host() and not tile.short.extra.any()):
        return tile.z
    means = tile.short.extra.astype(tile.z.dtype)
    return tile.z - _roots(tile)[:, None] * means[tile.long.extra.astype(int)]


def _squares_across(tile: Tile) -> Array:
    return tiles.row_squares(tile.z.T, not tile.by_column)


def _roots(tile: Tile) -> Array:
    """Square roots of the lines' weights. The tile carries them once; a weighted sum needs two."""
    roots = xnp.ones(len(tile.z)) if tile.long.factor is None else tile.long.factor
    return roots.astype(tile.z.dtype)
