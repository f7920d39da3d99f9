"""Block Lanczos with thick restarts for the leading eigenpairs of a Hermitian operator.

The caller owns the operator: it multiplies `state.block` by the Gram matrix, usually in a pass
over a table, and hands the product to `krylov_step`. All shapes are fixed, so a run compiles once.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from .numerics import highest_precision, reciprocal


class Krylov(NamedTuple):
    basis: Array
    """(capacity, d): orthonormal rows, then zeros."""
    images: Array
    """(capacity, d): the operator applied to each."""
    projected: Array
    """(capacity, capacity): the operator in that basis."""
    size: Array
    """Rows of the basis in use."""
    block: Array
    """(b, d): the rows to multiply next."""
    locked: Array
    """(b, d): finished eigenvectors that the search stays orthogonal to, then zeros."""


class Ritz(NamedTuple):
    values: Array
    """(b,), decreasing."""
    vectors: Array
    """(b, d)"""
    residuals: Array
    """(b,): norms of G v - value v."""


@highest_precision
def krylov_start(guess: Array, locked: Array, capacity: int) -> Krylov:
    """A search from the rows of `guess` (b, d) with room for `capacity` >= 3 b vectors."""
    empty = jnp.zeros((capacity, guess.shape[1]), guess.dtype)
    projected = jnp.zeros((capacity, capacity), guess.dtype)
    return Krylov(empty, empty, projected, jnp.int32(0), _orthonormal(guess, [locked]), locked)


@highest_precision
def krylov_step(
    state: Krylov, product: Array, noise: Array, by_size: bool = False
) -> tuple[Krylov, Ritz]:
    """Take in `product` = block G; return the next state and the best eigenpairs so far.

    `noise` (b, d) is any generic array: it fills directions in which the residuals vanish. With
    `by_size`, the leading eigenvalues are those farthest from 0.
    """
    capacity, width = len(state.basis), len(state.block)
    product -= (product @ state.locked.conj().T) @ state.locked
    basis = lax.dynamic_update_slice_in_dim(state.basis, state.block, state.size, axis=0)
    images = lax.dynamic_update_slice_in_dim(state.images, product, state.size, axis=0)
    border = (product.conj() @ basis.T).conj()
    projected = lax.dynamic_update_slice_in_dim(state.projected, border, state.size, axis=0)
    projected = lax.dynamic_update_slice_in_dim(projected, border.conj().T, state.size, axis=1)
    size = state.size + width

    # Unused rows get the lowest eigenvalues, so that they never pass for null vectors.
    used = jnp.arange(capacity) < size
    unused = jnp.where(used, 0, -2 * jnp.linalg.norm(projected) - 1e-30)
    values, rotation = jnp.linalg.eigh(projected + jnp.diag(unused))
    values, rotation = values[::-1], rotation.conj().T[::-1]
    if by_size:
        order = jnp.argsort(jnp.where(used, -abs(values), 1))
        values, rotation = values[order], rotation[order]
    vectors = rotation[:width] @ basis
    errors = rotation[:width] @ images - values[:width, None] * vectors
    residuals = jnp.linalg.norm(errors, axis=1)

    def restart() -> tuple[Array, Array, Array, Array]:
        keep = capacity // 2
        kept = jnp.arange(capacity) < keep
        best = jnp.where(kept[:, None], rotation, 0)
        diagonal = jnp.diag(jnp.where(kept, values, 0)).astype(basis.dtype)
        return best @ basis, best @ images, diagonal, jnp.int32(keep)

    basis, images, projected, size = lax.cond(
        size + width > capacity, restart, lambda: (basis, images, projected, size)
    )
    directions = errors * reciprocal(residuals)[:, None] + jnp.finfo(errors.dtype).eps * noise
    block = _orthonormal(directions, [state.locked, basis])
    return (
        Krylov(basis, images, projected, size, block, state.locked),
        Ritz(values[:width], vectors, residuals),
    )


def _orthonormal(rows: Array, others: list[Array]) -> Array:
    """Orthonormal rows, orthogonal to `others`. The second round mends what cancellation broke."""

    def once(_: Array, rows: Array) -> Array:
        for other in others:
            rows -= (rows.conj() @ other.T).conj() @ other
        return jnp.linalg.qr(rows.T)[0].T

    return lax.fori_loop(0, 2, once, rows)


@highest_precision
def dense_eigh(gram: Array, count: int) -> Ritz:
    """The `count` leading eigenpairs of one matrix (d, d), by the device's own solver."""
    values, vectors = jnp.linalg.eigh(gram)
    values, vectors = values[::-1][:count], vectors.T[::-1][:count]
    residuals = jnp.linalg.norm(vectors @ gram - values[:, None] * vectors, axis=1)
    return Ritz(values, vectors, residuals)
