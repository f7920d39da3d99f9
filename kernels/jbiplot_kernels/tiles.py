"""Products with one tile z (m, d) of a table too large to hold twice.

`by_column` says that z' is what lies contiguously in memory. It changes speed, never the result.
"""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .numerics import highest_precision, transposed
from .portable import is_on_host, xnp


def _gram_panels(d: int) -> list[tuple[int, int]]:
    """Column ranges, in multiples of the 32 that XLA's products work through at a time."""
    width = 32 if d < 160 else 64 if d < 400 else 128 * -(-d // 1024)
    return list(itertools.pairwise([*range(0, max(1, d - 8), width), d]))


@highest_precision
def lower_gram(z: Array, by_column: bool = False) -> tuple[Array, list[Array]]:
    """z' and the panels of z'z on and below its diagonal, for about half the arithmetic."""
    if is_on_host():
        return z.T, [np.dot(z.T, z)]
    panels = _gram_panels(z.shape[1])
    if by_column:
        rows = lax.optimization_barrier(z.T)
        return rows, [rows[start:] @ rows[start:stop].T for start, stop in panels]
    # Transposing straight from main memory would defeat the prefetcher, hence the copy first.
    z = lax.optimization_barrier(z)
    rows = transposed(z)
    return rows, [rows[start:] @ z[:, start:stop] for start, stop in panels]


@highest_precision
def times(z: Any, vectors: Array, by_column: bool = False) -> Array:
    """vectors z' (k, m): the coordinates of z's rows on row `vectors` (k, d)."""
    count, d = vectors.shape
    if is_on_host() and count <= 4 and z.size > 2**14 and z.flags.c_contiguous:
        return _one_by_one(z, vectors)
    if count >= 4 or is_on_host():
        return xnp.dot(vectors, z.T)
    # A product with very few vectors leaves registers empty, while plain sums fill them.
    if not by_column:
        return (z[:, None] * vectors).sum(axis=2).T
    if d <= 32:
        return jnp.stack([(vector[:, None] * z.T).sum(axis=0) for vector in vectors])
    # Longer sums across contiguous rows are vectorised only as a product.
    padded = lax.optimization_barrier(jnp.pad(vectors, ((0, 4 - count), (0, 0))))
    return lax.optimization_barrier(padded @ z.T)[:count]


def _one_by_one(z: Any, vectors: Any) -> Any:
    """`times` on pieces that stay in the cache. For a matrix product, BLAS would first copy z."""
    m, d = z.shape
    step = max(4, 2**14 // d // 4 * 4)
    if len(vectors) == 1 or (m - step) * len(vectors) <= 500:
        return np.array([np.dot(z, vector) for vector in vectors])
    whole, found = m - m % step, np.empty((len(vectors), m), np.result_type(z, vectors))
    pieces = found[:, :whole].reshape(len(vectors), -1, step).swapaxes(0, 1)
    pieces[...] = np.matvec(z[:whole].reshape(-1, 1, step, d), vectors)
    found[:, whole:] = np.matvec(z[whole:], vectors)
    return found


def row_squares(z: Array, by_column: bool = False) -> Any:
    if is_on_host() and (z.shape[1] > 24 or by_column or z.size < 2**12):
        return np.einsum("ij,ij->i", z, z)
    return row_sums(xnp.square(z), by_column)


def row_sums(z: Array, by_column: bool = False) -> Array:
    return times(z, xnp.ones((1, z.shape[1]), z.dtype), by_column)[0]


@highest_precision
def normal_product(z: Array, block: Array) -> Array:
    """block z'z for row vectors `block` (b, d): both products while the tile is in cache."""
    return xnp.dot(xnp.dot(z, block.T).T, z)


@highest_precision
def times_symmetric(block: Array, matrix: Array) -> Array:
    """`normal_product` for a table whose Gram matrix has been formed."""
    return block @ matrix


def extend_triangle(triangle: Array, z: Array) -> Array:
    """R (d, d) of the QR decomposition of the rows behind `triangle` together with z."""
    return xnp.linalg.qr(xnp.concatenate([triangle, z]), mode="r")
