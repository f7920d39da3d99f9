"""Block Lanczos with thick restarts for the leading eigenpairs of a Hermitian operator.

The caller owns the operator: it multiplies `state.block` by the Gram matrix, usually in a pass
over a table, and hands the product to `krylov_step`. All shapes are fixed, so a run compiles once.
"""

from typing import NamedTuple

from jax import Array

from .numerics import highest_precision, reciprocal
from .portable import cond, fori_loop, in_use, largest_eigenpairs, overwritten, xnp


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
    basis, images = (xnp.zeros((capacity, guess.shape[1]), guess.dtype) for _ in range(2))
    projected = xnp.zeros((capacity, capacity), guess.dtype)
    return Krylov(basis, images, projected, xnp.int32(0), _orthonormal(guess, [locked]), locked)


@highest_precision
def krylov_step(
    state: Krylov, product: Array, noise: Array, by_size: bool = False
) -> tuple[Krylov, Ritz]:
    """Take in `product` = block G; return the next state and the best eigenpairs so far.

    `noise` (b, d) is any generic array: it fills directions in which the residuals vanish. With
    `by_size`, the leading eigenvalues are those farthest from 0.
    """
    capacity, width = len(state.basis), len(state.block)
    product = product - (product @ state.locked.conj().T) @ state.locked
    basis = overwritten(state.basis, state.block, state.size)
    images = overwritten(state.images, product, state.size)
    size = state.size + width
    border = (product.conj() @ basis.T).conj()
    projected = overwritten(state.projected, border, state.size)
    projected = overwritten(projected.T, border.conj(), state.size).T

    # Unused rows get the lowest eigenvalues, so that they never pass for null vectors.
    used = in_use(xnp.arange(capacity) < size, size)
    own = projected[: len(used), : len(used)]
    unused = xnp.where(used, 0, -2 * xnp.linalg.norm(own) - 1e-30)
    values, rotation = xnp.linalg.eigh(own + xnp.diag(unused))
    values, rotation = values[::-1], rotation.conj().T[::-1].copy()
    if by_size:
        order = xnp.argsort(xnp.where(used, -abs(values), 1))
        values, rotation = values[order], rotation[order]
    vectors = rotation[:width] @ basis[: len(used)]
    errors = rotation[:width] @ images[: len(used)] - values[:width, None] * vectors
    residuals = xnp.linalg.norm(errors, axis=1)

    def restart() -> tuple[Array, Array, Array, Array]:
        keep = capacity // 2
        rest = (0, capacity - keep)
        best = (xnp.pad(rotation[:keep] @ x[: len(used)], (rest, (0, 0))) for x in (basis, images))
        diagonal = xnp.diag(xnp.pad(values[:keep], rest)).astype(basis.dtype)
        return next(best), next(best), diagonal, xnp.int32(keep)

    basis, images, projected, size = cond(
        size + width > capacity, restart, lambda: (basis, images, projected, size)
    )
    directions = errors * reciprocal(residuals)[:, None] + xnp.finfo(errors.dtype).eps * noise
    block = _orthonormal(directions, [state.locked, in_use(basis, size)])
    return (
        Krylov(basis, images, projected, size, block, state.locked),
        Ritz(values[:width], vectors, residuals),
    )


def _orthonormal(rows: Array, others: list[Array]) -> Array:
    """Orthonormal rows, orthogonal to `others`. The second round mends what cancellation broke."""

    def once(_: Array, rows: Array) -> Array:
        for other in others:
            rows = rows - (rows.conj() @ other.T).conj() @ other
        return xnp.linalg.qr(rows.T)[0].T

    return fori_loop(2, once, rows)


@highest_precision
def dense_eigh(gram: Array, count: int) -> Ritz:
    """The `count` leading eigenpairs of one matrix (d, d), by the device's own solver."""
    values, vectors = largest_eigenpairs(gram, count)
    residuals = xnp.linalg.norm(vectors @ gram - values[:, None] * vectors, axis=1)
    return Ritz(values, vectors, residuals)
