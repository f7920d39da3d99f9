"""Centring and scaling: z_ij = (x_ij - row_offset_i - offset_j) / scale_j."""

from typing import Literal, NamedTuple

import numpy as np
from jax import Array

from .numerics import AnyArray, namespace, reciprocal, transposed
from .portable import barrier, inner, xnp

Center = Literal["columns", "none", "grand", "rows", "both"]


class ChiSquare(NamedTuple):
    """A `scale` that divides shares by the roots of their means, for chi-square distances."""

    numbers: int = 0
    """So many first columns hold measurements, and are divided by their root mean squares."""
    variables: int = 1
    """How many the columns stand for. Each gets the same weight."""

    def holds_shares(self, count: int) -> np.ndarray:
        return np.arange(count) >= self.numbers

    def root_weights(self, scale: np.ndarray) -> np.ndarray:
        """The roots of the columns' masses, from the scales that this gave them."""
        shares = self.holds_shares(scale.shape[-1])
        return np.where(shares, scale / self.variables, (scale > 0) * self.variables**-0.5)


Scale = bool | ChiSquare


class Moments(NamedTuple):
    mean: AnyArray
    squares: AnyArray
    """Weighted sum of squares about the mean."""


class ColumnTransform(NamedTuple):
    offset: AnyArray
    """(..., p)"""
    scale: AnyArray
    """(..., p): 1 without scaling, and 0 for a constant column that was to be scaled."""
    squares: AnyArray
    """(..., p): weighted sums of squares of the transformed columns."""
    in_range: AnyArray
    """(...): whether every square that matters is finite and keeps its digits."""


def keep_nonzero(squares: AnyArray, witness: AnyArray) -> AnyArray:
    """Lift squares that underflowed to 0 although `witness` is not, lest they pass as constant."""
    xp = namespace(squares)
    return xp.where((squares == 0) & (witness != 0), np.finfo(squares.dtype).tiny, squares)


def line_moments(x: Array, weights: Array | None = None) -> Moments:
    """Moments along the last axis of x (..., lines, n), with `weights` (..., n) on it.

    Sums are taken from a cell of the line, so that a large offset costs no digits and a constant
    line has exactly its value as its mean.
    """
    w: AnyArray
    if weights is None:
        # Any cell would do. A plain slice would be fused into the loops below and unvectorise them.
        origin, w, total = x[..., :2].max(axis=-1), None, x.shape[-1]
    else:
        w = xnp.broadcast_to(weights[..., None, :], (*x.shape[:-2], 1, x.shape[-1]))
        origin = xnp.take_along_axis(x, w.argmax(axis=-1, keepdims=True), axis=-1)[..., 0]
        total = w.sum(axis=-1)
    z = x - origin[..., None]
    drift = (z if w is None else w * z).sum(axis=-1) / total
    z = x - (mean := origin + drift)[..., None]
    squares = inner(z if w is None else w * z, z)
    return Moments(mean, keep_nonzero(squares, drift))


def variance_divisor(mass: AnyArray, count: AnyArray) -> AnyArray:
    """For `count` rows of positive weight that sum to `mass`; n - 1 when each weighs 1.

    Variances are then free of the weights' own unit, and of rows without weight.
    """
    return mass / count * (count - 1)


def typical_size(row_offset: AnyArray | None, weights: AnyArray | None) -> AnyArray | None:
    """(..., 1): the size of the row offsets, which sets the rounding error that they leave."""
    if row_offset is None:
        return None
    shares = (
        1 / row_offset.shape[-1] if weights is None else weights / weights.sum(-1, keepdims=True)
    )
    return (shares * abs(row_offset)).sum(axis=-1, keepdims=True)


def column_transform(
    moments: Moments,
    mass: AnyArray,
    count: AnyArray,
    row_level: AnyArray | None,
    center: Center,
    scale: Scale,
) -> ColumnTransform:
    """Offsets and scales from the column moments of a table without its row offsets.

    `mass` is the sum of a column's weights and `count` the number of positive ones; both
    broadcast against (..., p), as does `row_level`, the `typical_size` of any row offsets.
    """
    mean, squares = moments
    xp, limits = namespace(mean), np.finfo(mean.dtype)
    offset = mean
    if center not in ("columns", "both"):
        offset = xp.zeros_like(mean)
        if center == "grand":
            shares = mass / (mass + offset).sum(axis=-1, keepdims=True)
            offset += mean[..., :1] + (shares * (mean - mean[..., :1])).sum(axis=-1, keepdims=True)
        lift = mass * xp.square(mean - offset)
        squares = keep_nonzero(squares + lift, mean - offset)

    total, floor = squares.sum(axis=-1), limits.tiny / limits.eps
    in_range = xp.isfinite(total) & ((total == 0) | (total > floor))
    if not scale:
        return ColumnTransform(offset, xp.ones_like(mean), squares, in_range)

    divisor = variance_divisor(mass, count)
    deviation = xp.sqrt(squares) / xp.sqrt(divisor)
    level = abs(offset)
    if row_level is not None:
        level += 4 * (row_level + xp.sqrt(total[..., None] / mass))
    # A spread of one rounding step is noise, which scaling would blow up into a variable.
    varies = deviation > limits.eps * level
    in_range &= (~varies | (squares > floor)).all(axis=-1)
    if isinstance(scale, ChiSquare):
        spread = xp.where(scale.holds_shares(mean.shape[-1]), abs(mean), varies * squares / mass)
        spread = spread * scale.variables
        return ColumnTransform(offset, xp.sqrt(spread), squares * reciprocal(spread), in_range)
    return ColumnTransform(
        offset, xp.where(varies, deviation, 0), xp.where(varies, divisor, 0), in_range
    )


def remove_row_means(x: Array, center: Center) -> tuple[Array, Array | None]:
    """x without its row means, and those means, if `center` asks for that."""
    if center not in ("rows", "both"):
        return x, None
    means = line_moments(x).mean
    return x - means[..., None], means


def apply_transform(x: Array, offset: Array, scale: Array) -> Array:
    """Centre and scale the columns of x (..., n, p)."""
    z = x - offset[..., None, :]
    z *= reciprocal(scale)[..., None, :]
    return z


def standardize(
    x: Array, weights: Array | None = None, center: Center = "columns", scale: Scale = False
) -> tuple[Array, Array | None, ColumnTransform]:
    """The transformed tables (..., n, p), their row offsets and their column transforms."""
    x, row_offset = remove_row_means(x, center)
    every = xnp.ones(x.shape[-2], x.dtype) if weights is None else weights
    lines = transposed(barrier(x))
    mass, count = (w.sum(axis=-1, keepdims=True, dtype=x.dtype) for w in (every, every > 0))
    columns = column_transform(
        line_moments(lines, weights), mass, count, typical_size(row_offset, every), center, scale
    )
    # The same numbers either way; a tall table's Gram product reads them column by column.
    source = lines.mT if x.shape[-2] >= x.shape[-1] else x
    return apply_transform(source, columns.offset, columns.scale), row_offset, columns
