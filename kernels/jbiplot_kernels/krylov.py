"""Block Lanczos with thick restarts for the leading eigenpairs of a Hermitian operator.

The caller owns the operator: it multiplies `state.block` by the Gram matrix, usually in a pass
over a table, and hands the product to `krylov_step`. All shapes are fixed, so a run compiles once.
"""

import functools
from typing import NamedTuple

from jax import Array

from .numerics import highest_precision, reciprocal
from .portable import (
    cond,
    fori_loop,
    in_use,
    is_on_host,
    largest_eigenpairs,
    orthonormal_rows,
    overwritten,
    xnp,
)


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
    state, ritz, errors = krylov_absorb(state, product, len(noise), by_size)
    return krylov_extend(state, errors, noise), ritz


@highest_precision
def krylov_absorb(
    state: Krylov, product: Array, count: int, by_size: bool = False
) -> tuple[Krylov, Ritz, Array]:
    """The first half of a step, which finds `count` eigenpairs and their unit residuals."""
    capacity = len(state.basis)
    product = _without(product, state.locked)
    size = state.size + len(product)
    basis = overwritten(state.basis, state.block, state.size)
    images = overwritten(state.images, product, state.size)
    border = in_use(basis, size) @ product.conj().T
    projected = overwritten(state.projected.T, border.T, state.size).T
    projected = overwritten(projected, border.conj().T, state.size)

    own = in_use(in_use(projected, size).T, size).T
    used = xnp.arange(len(own)) < size
    if not is_on_host():
        # Unused rows get the lowest eigenvalues, so that they never pass for null vectors.
        own += xnp.diag(xnp.where(used, 0, -2 * xnp.linalg.norm(own) - 1e-30))
    values, rotation = xnp.linalg.eigh(own)
    order = (
        xnp.argsort(xnp.where(used[::-1], -abs(values), 1)) if by_size else slice(None, None, -1)
    )
    values, rotation = values[order], rotation.conj().T[order].copy()
    vectors = rotation[:count] @ basis[: len(own)]
    errors = rotation[:count] @ images[: len(own)] - values[:count, None] * vectors
    residuals = xnp.sqrt(xnp.vecdot(errors, errors).real)

    def restart() -> tuple[Array, Array, Array, Array]:
        keep = capacity // 2
        rest = (0, capacity - keep)
        best = (xnp.pad(rotation[:keep] @ x[: len(own)], (rest, (0, 0))) for x in (basis, images))
        diagonal = xnp.diag(xnp.pad(values[:keep], rest)).astype(basis.dtype)
        return next(best), next(best), diagonal, xnp.int32(keep)

    grown = cond(size + count > capacity, restart, lambda: (basis, images, projected, size))
    return (
        Krylov(*grown, state.block, state.locked),
        Ritz(values[:count], vectors, residuals),
        errors * reciprocal(residuals)[:, None],
    )


@highest_precision
def krylov_extend(state: Krylov, errors: Array, noise: Array) -> Krylov:
    """The second half: the next block, from all or some of those residuals."""
    directions = errors + xnp.finfo(errors.dtype).eps * noise[: len(errors)]
    block = _orthonormal(directions, [state.locked, in_use(state.basis, state.size)])
    return state._replace(block=block)


def _without(rows: Array, others: Array) -> Array:
    """`rows` less their parts along the orthonormal `others`."""
    return rows - (rows.conj() @ others.T).conj() @ others if len(others) else rows


def _orthonormal(rows: Array, others: list[Array]) -> Array:
    """Orthonormal rows, orthogonal to `others`. The second round mends what cancellation broke."""

    def once(_: Array, rows: Array) -> Array:
        return orthonormal_rows(functools.reduce(_without, others, rows))

    return fori_loop(2, once, rows)


@highest_precision
def dense_eigh(gram: Array, count: int) -> Ritz:
    """The `count` leading eigenpairs of one matrix (d, d), by the device's own solver."""
    values, vectors = largest_eigenpairs(gram, count)
    residuals = xnp.linalg.norm(vectors @ gram - values[:, None] * vectors, axis=1)
    return Ritz(values, vectors, residuals)
