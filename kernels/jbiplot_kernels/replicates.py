"""Principal axes of many resamples of one table, from sums that they can share.

A resample is a vector of counts. Its sums are taken over z = (x - origin) * unit, the same for all
resamples, and its own centring and scaling are applied to those sums afterwards.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from .centering import Center, Moments, Scale, column_transform, variance_divisor
from .elimination import packed_products, unpacked
from .numerics import highest_precision, reciprocal
from .portable import xnp
from .svd import certified_eigh

MOST_CANCELLATION = 64


class Sums(NamedTuple):
    """Weighted sums over the rows of b resamples, with the batch as the last axis."""

    rows: Array
    """(b,): the number of drawn rows of positive weight."""
    packed: Array
    """The `packed_products` of [t; 1], where t is z or its coordinates on some leading axes.

    Or all those products, (m + 1, m + 1, b).
    """
    columns: Array | None
    """(2 p, b): if t is not z, the sums of z and of its squares."""


class Shift(NamedTuple):
    """How each resample standardises z: its rows are (z - drift + lift) * factor, of norm 1."""

    drift: Array
    """(b, p): the mean of z."""
    lift: Array
    factor: Array
    mass: Array
    """(b,)"""
    total: Array
    """(b,): the sum of squares of the transformed table before it is given norm 1."""
    divisor: Array
    constant: Array
    """(b,): whether a column that was to be scaled has turned constant."""
    sound: Array
    """(b,): False if centring the sums has cancelled too many digits."""


@highest_precision
def resample_sums(z: Array, roots: Array, counts: Array, leading: Array | None = None) -> Sums:
    """From columns z (p, n) times the `roots` (n,) of the row weights, and `counts` (b, n).

    With `leading` (m, p), products are formed only of the coordinates on those axes.
    """
    t = z if leading is None else leading @ z
    packed = packed_products(jnp.concatenate([t, roots[None]])) @ counts.T
    columns = None if leading is None else jnp.concatenate([z * roots, z * z]) @ counts.T
    return Sums((counts * (roots > 0)).sum(axis=1), packed, columns)


def restandardize(
    sums: Sums, origin: Array, unit: Array, row_level: Array | None, center: Center, scale: Scale
) -> tuple[Shift, Array]:
    """Each resample's `Shift`, and the sums of products (b, m, m) of its t."""
    products = (sums.packed if sums.packed.ndim == 3 else unpacked(sums.packed)).transpose(2, 0, 1)
    mass, cross = products[:, -1, -1:], products[:, :-1, :-1]
    if sums.columns is None:
        first, raw = products[:, -1, :-1], cross.diagonal(axis1=1, axis2=2)
    else:
        first, raw = jnp.split(sums.columns.T, 2, axis=1)
    drift, size = first * reciprocal(mass), reciprocal(unit)
    centred = xnp.maximum(raw - first * drift, 0)
    moments, rows = Moments(origin + drift * size, centred * size * size), sums.rows[:, None]
    columns = column_transform(moments, mass, rows, row_level, center, scale)
    lift, total = (moments.mean - columns.offset) * unit, columns.squares.sum(axis=1)
    factor = reciprocal(columns.scale) * size * reciprocal(xnp.sqrt(total))[:, None]

    left = centred + mass * lift * lift
    if not scale:
        raw, left = raw.sum(axis=1, keepdims=True), left.sum(axis=1, keepdims=True)
    sound = columns.in_range & (raw <= MOST_CANCELLATION * left).all(axis=1)
    constant = ((columns.scale == 0) & (unit != 0)).any(axis=1)
    divisor = variance_divisor(mass, rows)[:, 0]
    return Shift(drift, lift, factor, mass[:, 0], total, divisor, constant, sound), cross


def recentred(cross: Array, drift: Array, lift: Array, mass: Array) -> Array:
    """Sums of products (b, m, m) about 0, moved to each resample's own offsets."""
    change = lift[:, None] * lift[..., None] - drift[:, None] * drift[..., None]
    return cross + mass[:, None, None] * change


class Axes(NamedTuple):
    shares: Array
    """(b, rank): of the total sum of squares."""
    loadings: Array
    """(b, rank, p), with any signs."""
    certified: Array


def resample_axes(shift: Shift, cross: Array, rank: int, dtype: jnp.dtype) -> Axes:
    """The leading axes from the sums of products `cross` (b, p, p) of z itself."""
    gram = recentred(cross, shift.drift, shift.lift, shift.mass)
    gram *= shift.factor[:, None] * shift.factor[..., None]
    found = certified_eigh(gram.astype(dtype), rank)
    return Axes(found.values[:, :rank], found.axes, found.certified & shift.sound)


@highest_precision
def resample_product(z: Array, counts: Array, vectors: Array) -> Array:
    """`vectors` (b, k, p) times z' diag(counts) z, for rows z (n, p) and `counts` (b, n)."""
    return (_counted_scores(z, counts, vectors).reshape(-1, len(z)) @ z).reshape(vectors.shape)


@highest_precision
def group_sums(z: Array, roots: Array, counts: Array, vectors: Array, member: Array) -> Array:
    """(b, k + 1, g): each group's weighted sums of scores, then its mass. `member` is (g, n)."""
    both = jnp.concatenate([_counted_scores(z, counts, vectors), (counts * roots)[:, None]], axis=1)
    return both @ (member * roots).T


def _counted_scores(z: Array, counts: Array, vectors: Array) -> Array:
    scores = vectors.reshape(-1, z.shape[1]) @ z.T
    return scores.reshape(len(counts), -1, len(z)) * counts[:, None]
