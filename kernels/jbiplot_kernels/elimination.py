"""Many tiny symmetric systems at once, with the batch as the last axis."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def packed_products(rows: Array) -> Array:
    """(k (k + 1) / 2, n): the product of each pair of `rows` (k, n)."""
    if len(rows) <= 8:
        return jnp.concatenate([rows[: i + 1] * rows[i] for i in range(len(rows))])
    # Many slices compile slowly.
    left, right = (rows.at[i].get(mode="promise_in_bounds") for i in np.tril_indices(len(rows)))
    return left * right


def unpacked(packed: Array) -> Array:
    """The symmetric matrices (k, k, n) behind sums of `packed_products`."""
    k = int(np.sqrt(2 * len(packed)))
    i, j = np.indices((k, k))
    high, low = np.maximum(i, j), np.minimum(i, j)
    return packed.at[high * (high + 1) // 2 + low].get(mode="promise_in_bounds")


def eliminate(system: Array, count: int) -> Array:
    """Gauss-Jordan elimination of the first `count` unknowns of [N | right sides] (k, columns, n).

    N is positive semi-definite, so no pivoting is needed. An unknown that the earlier ones already
    determine is set to 0, which keeps singular systems finite.
    """
    k = len(system)
    floors = 16 * jnp.finfo(system.dtype).eps * jnp.stack([system[i, i] for i in range(k)])

    def step(j: Array, system: Array) -> Array:
        row, column = system[j], system[:, j]
        usable = row[j] > floors[j]
        row *= jnp.where(usable, 1 / jnp.where(usable, row[j], 1), 0)
        return jnp.where((jnp.arange(k) == j)[:, None, None], row, system - column[:, None] * row)

    return lax.fori_loop(0, count, step, system)


def solve(normal: Array, right: Array) -> Array:
    """x (k, n) of normal (k, k, n) x = right (k, n)."""
    return eliminate(jnp.concatenate([normal, right[:, None]], axis=1), len(normal))[:, -1]
