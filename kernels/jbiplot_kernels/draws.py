"""Resamples as counts. Each draw is a hash of its seed, replicate and place, so no state is kept
and neither batch size nor device changes it."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import ndtri

from .numerics import UNCHECKED, AnyArray

_GAMMA = np.uint64(0x9E3779B97F4A7C15)


class Urns(NamedTuple):
    """Draw t picks the unit first_t + (a uniform integer below size_t). Arrays are (draws,)."""

    stream: AnyArray
    """Draws of one stream share their integer, as the rows of a moving block do."""
    first: AnyArray
    size: AnyArray


def split_mix(key: Array, position: Array) -> Array:
    """Output number `position` of the SplitMix64 generator started at `key`."""
    x = key + (position.astype(np.uint64) + 1) * _GAMMA
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)


def below(bits: Array, size: AnyArray) -> Array:
    """A uniform integer below `size`: the top word of a 96-bit product, biased by size / 2^64."""
    size = size.astype(np.uint64)
    return (((bits >> 32) * size + (((bits & 0xFFFFFFFF) * size) >> 32)) >> 32).astype(np.int32)


def draw_orders(key: Array, replicates: Array, count: Array, room: int) -> Array:
    """(room, b): a uniform order of 0 to `count` - 1 for each of the `replicates`, then zeros.

    All take the same step of Fisher and Yates's shuffle at once, which is far quicker than a sort.
    """
    b, keys = len(replicates), split_mix(key, replicates)

    def insert(i: Array, orders: Array) -> Array:
        places = below(split_mix(keys, i), i + 1) * b + jnp.arange(b, dtype=np.int32)
        moved = orders.at[places].get(**UNCHECKED)
        orders = lax.dynamic_update_slice_in_dim(
            orders, moved, i * b, 0, allow_negative_indices=False
        )
        return orders.at[places].set(i, unique_indices=True, **UNCHECKED)

    start = jnp.zeros(room * b, np.int32)
    return lax.fori_loop(np.int32(0), count.astype(np.int32), insert, start).reshape(room, b)


def draw_counts(key: Array, replicates: Array, urns: Urns, units: int) -> Array:
    """How often each of `units` is drawn in the numbered `replicates` (b,): (b, units).

    `key` is a uint64, so this needs `jax.enable_x64`.
    """
    bits = split_mix(split_mix(key, replicates)[:, None], urns.stream)
    starts = jnp.arange(len(replicates), dtype=np.int32)[:, None] * units
    cells = starts + urns.first + below(bits, urns.size)
    counts = jnp.zeros(len(replicates) * units, np.int32)
    return counts.at[cells.ravel()].add(1, mode="promise_in_bounds").reshape(-1, units)


MOST_TABLED = 1024
SEGMENT = 1024
MOST_DRAWS = SEGMENT + 320
"""In one segment: ten standard deviations above the mean."""


def segment_counts(
    key: Array, replicates: Array, segment: Array, draws: Array, size: Array
) -> Array:
    """(b, `SEGMENT`): counts of the `draws` (b,) that fall on one `segment` of `size` rows."""
    place = jnp.arange(MOST_DRAWS, dtype=np.int32)
    bits = split_mix(split_mix(split_mix(key, replicates), segment)[:, None], place)
    rows = (((bits >> 16) * size.astype(np.uint64)) >> 48).astype(np.int32)
    cells = jnp.arange(len(replicates), dtype=np.int32)[:, None] * SEGMENT + rows
    counts, real = jnp.zeros(len(replicates) * SEGMENT, np.int32), place < draws[:, None]
    counts = counts.at[cells.ravel()].add(real.ravel().astype(np.int32), mode="promise_in_bounds")
    return counts.reshape(-1, SEGMENT)


def checksum(cells: Array, first: Array) -> Array:
    """(m,): a hash of each row of float64 `cells` (m, p), which are numbered from `first` on."""
    bits = lax.bitcast_convert_type(jnp.where(cells == cells, cells + 0.0, np.inf), np.uint64)
    return split_mix(bits, first[:, None] + jnp.arange(cells.shape[1])).sum(axis=1)


def poisson_counts(
    key: Array, replicates: Array, first: Array, means: Array, table: tuple
) -> Array:
    """(b, m): Poisson draws for the whole `means` (m,) of the cells that are numbered from `first`.

    `table` is Walker's for each mean from 0 on: (thresholds (t, w), values (t, w, 2)). Means beyond
    it get the Cornish-Fisher expansion, which is off by under 0.02 of a count there.
    """
    (thresholds, values), place = table, first + jnp.arange(len(means))
    count, width = thresholds.shape
    bits = lax.optimization_barrier(split_mix(split_mix(key, replicates)[:, None], place))
    slot = jnp.minimum(means, count - 1).astype(np.int32) * width + (bits & (width - 1)).astype(
        np.int32
    )
    u = ((bits >> 12).astype(np.int64) + 0.5) * 2.0**-52
    drawn = (
        values.ravel()
        .at[2 * slot + (u > thresholds.ravel().at[slot].get(**UNCHECKED))]
        .get(**UNCHECKED)
    )
    if count < MOST_TABLED:
        return drawn
    z = ndtri(u)
    return jnp.where(means < count, drawn, jnp.round(means + jnp.sqrt(means) * z + (z * z - 1) / 6))
