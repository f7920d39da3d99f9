"""Many tiny symmetric systems at once, with the batch as the last axis."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .portable import barrier, fori_loop, is_on_host, rows_at, xnp

_FLOOR = 16
"""Rounding steps of its diagonal entry, below which a pivot counts as 0."""


def packed_products(rows: Array) -> Array:
    """(k (k + 1) / 2, n): the product of each pair of `rows` (k, n)."""
    if len(rows) <= 8:
        return xnp.concatenate([rows[: i + 1] * rows[i] for i in range(len(rows))])
    # Many slices compile slowly.
    left, right = (rows_at(rows, i) for i in np.tril_indices(len(rows)))
    return left * right


def unpacked(packed: Array) -> Array:
    """The symmetric matrices (k, k, n) behind sums of `packed_products`."""
    k = int(np.sqrt(2 * len(packed)))
    i, j = np.indices((k, k))
    high, low = np.maximum(i, j), np.minimum(i, j)
    return rows_at(packed, high * (high + 1) // 2 + low)


def eliminate(system: Array, count: int) -> Array:
    """Gauss-Jordan elimination of the first `count` unknowns of [N | right sides] (k, columns, n).

    N is positive semi-definite, so no pivoting is needed. An unknown that the earlier ones already
    determine is set to 0, which keeps singular systems finite.
    """
    k = len(system)
    floors = _FLOOR * xnp.finfo(system.dtype).eps * xnp.stack([system[i, i] for i in range(k)])

    def step(j: Array, system: Array) -> Array:
        row, column = system[j], system[:, j]
        usable = row[j] > floors[j]
        row = row * (usable / xnp.where(usable, row[j], 1))
        return xnp.where((xnp.arange(k) == j)[:, None, None], row, system - column[:, None] * row)

    return fori_loop(count, step, system)


def half_solve(normal: Array, right: Array) -> tuple[Array, Array]:
    """L^-1 `right` (k, columns, n) for Cholesky's factor L of `normal`, and its pivots (k, n).

    A pivot is kept above rounding level, so a singular matrix gives large but finite results.
    """
    k, floor = len(normal), jnp.finfo(normal.dtype).eps

    def step(system: Array, j: Array) -> tuple[Array, tuple]:
        row, pivot = system[j], jnp.maximum(system[j, j], floor)
        return system - system[:, j, None] * (row / pivot), (row[k:] * lax.rsqrt(pivot), pivot)

    return lax.scan(step, jnp.concatenate([normal, right], axis=1), jnp.arange(k))[1]


def solve(normal: Array, right: Array, unrolled: bool = False) -> Array:
    """x (k, n) of normal (k, k, n) x = right (k, n), with 0 as in `eliminate`.

    Steps that are `unrolled` can shrink, which runs three times as fast but compiles more slowly.
    """
    system = xnp.concatenate([normal, right[:, None]], axis=1)
    if not (unrolled or is_on_host()):
        return eliminate(system, len(normal))[:, -1]
    rows = []
    for floor in _FLOOR * xnp.finfo(system.dtype).eps * normal.diagonal().T:
        usable = system[0, 0] > floor
        rows.append(barrier(system[0, 1:] * (usable / xnp.where(usable, system[0, 0], 1))))
        system = barrier(system[1:, 1:] - system[1:, :1] * rows[-1])
    x = rows.pop()
    for row in reversed(rows):
        x = xnp.concatenate([row[-1:] - (row[:-1] * x).sum(axis=0), x])
    return x


def solve_packed(packed: Array, right: Array) -> Array:
    """`solve` for packed matrices. Tiny ones are written out, which fuses into a single loop."""
    k, eps = len(right), xnp.finfo(right.dtype).eps
    if k > 3:
        return solve(unpacked(packed[: k * (k + 1) // 2]), right, k <= 10 and right.shape[1] >= 256)
    normal = [[packed[i * (i + 1) // 2 + j] for j in range(i + 1)] for i in range(k)]
    floors, x, inverses = [_FLOOR * eps * row[-1] for row in normal], list(right), []
    for j in range(k):
        inverses.append(xnp.where(normal[j][j] > floors[j], 1 / normal[j][j], 0))
        for i in range(j + 1, k):
            multiple = normal[i][j] * inverses[j]
            x[i] = x[i] - multiple * x[j]
            for h in range(j + 1, i + 1):
                normal[i][h] = normal[i][h] - multiple * normal[h][j]
    for j in reversed(range(k)):
        x[j] = (x[j] - sum(normal[i][j] * x[i] for i in range(j + 1, k))) * inverses[j]
    return xnp.stack(x)
