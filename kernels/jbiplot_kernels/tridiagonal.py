"""Leading eigenpairs of many small Gram matrices, without a LAPACK call for each.

Each matrix is reduced to tridiagonal form, bisection finds the wanted eigenvalues, and a twisted
factorisation gives their vectors (Parlett and Dhillon).
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from .numerics import certify, generic_vectors, highest_precision, reciprocal
from .portable import is_on_host, largest_eigenpairs, xnp

_UNROLLED = 32


class Lanczos(NamedTuple):
    """m steps of the reduction Q G Q' = T."""

    basis: Array
    """(b, m, p): the orthonormal rows of Q."""
    diagonal: Array
    """(m, b)"""
    off: Array
    """(m, b): the last entry links T to the part of G not yet reached."""
    following: Array
    """(b, p): the next row of Q."""
    previous: Array
    """(b, p): the last row of Q times its link."""


def lanczos(gram: Array, steps: int, state: Lanczos | None = None) -> Lanczos:
    """Continue the reduction of `gram` (b, p, p), of unit trace, until it has `steps` rows.

    Run to its end with full reorthogonalisation, this is as exact as Householder reduction. It
    only reads the matrices, which XLA does several times faster than it rewrites them.
    """
    batch, p, _ = gram.shape
    noise = jnp.asarray(generic_vectors((p + 1, p), gram.dtype))
    # A nudge at rounding level carries the recurrence on past an invariant subspace.
    nudges = jnp.finfo(gram.dtype).eps * noise
    if state is None:
        none, start = jnp.zeros((0, batch), gram.dtype), jnp.broadcast_to(noise[p], (batch, p))
        state = Lanczos(gram[:, :0], none, none, start, jnp.zeros_like(start))

    def step(carry: tuple[Array, Array, Array], j: Array) -> tuple[tuple, tuple]:
        basis, q, previous = carry
        basis = lax.dynamic_update_index_in_dim(basis, q, j, axis=1, allow_negative_indices=False)
        w = _combine(q, gram) if p <= _UNROLLED else _times(gram, q)
        diagonal = (w * q).sum(axis=1, keepdims=True)
        w = w - diagonal * q - previous + nudges[j]
        w -= _combine(_times(basis, w), basis)
        length = jnp.sqrt((w * w).sum(axis=1, keepdims=True))
        return (basis, w / length, q * length), (diagonal[:, 0], length[:, 0])

    done = len(state.diagonal)
    basis = jnp.pad(state.basis, ((0, 0), (0, steps - done), (0, 0)))
    (basis, q, previous), (diagonal, off) = lax.scan(
        step, (basis, state.following, state.previous), jnp.arange(done, steps)
    )
    diagonal, off = jnp.concatenate([state.diagonal, diagonal]), jnp.concatenate([state.off, off])
    return Lanczos(basis, diagonal, off, q, previous)


def _times(rows: Array, vector: Array) -> Array:
    return (rows * vector[:, None]).sum(axis=2)


def _combine(weights: Array, rows: Array) -> Array:
    if rows.shape[1] <= _UNROLLED:
        return (weights[:, :, None] * rows).sum(axis=1)
    # XLA vectorises a sum over rows only while it can unroll it, and a product only from two rows.
    return (jnp.stack([weights, -weights], axis=1) @ rows)[:, 0]


def bisect(diagonal: Array, off: Array, count: int) -> Array:
    """The `count` largest eigenvalues (count, b) of tridiagonal matrices with spectra in [0, 1]."""
    couplings = jnp.roll(off * off, 1, axis=0)
    order = jnp.arange(count, dtype=diagonal.dtype)[:, None]
    lower = jnp.zeros((count, diagonal.shape[1]), diagonal.dtype)

    def halve(lower: Array, width: Array) -> tuple[Array, None]:
        middle = lower + width

        def pivot(state: tuple[Array, Array], row: tuple[Array, Array]) -> tuple[tuple, None]:
            last = row[0] - middle - row[1] / state[0]
            return (last, state[1] + (last >= 0).astype(last.dtype)), None

        start = jnp.ones_like(lower), jnp.zeros_like(lower)
        (_, above), _ = lax.scan(pivot, start, (diagonal, couplings), unroll=len(diagonal) <= 128)
        return jnp.where(above > order, middle, lower), None

    bits = jnp.finfo(diagonal.dtype).nmant + 3
    return lax.scan(halve, lower, jnp.asarray([0.5**i for i in range(1, bits)], lower.dtype))[0]


def twisted_vectors(diagonal: Array, off: Array, values: Array) -> Array:
    """Eigenvectors (p, k, b), not normalised, for the eigenvalues `values` (k, b)."""
    smallest = jnp.finfo(diagonal.dtype).eps ** 2
    shifted = diagonal[:, None] - values
    # Axis 1 holds the recurrence from the top and the one from the bottom, to share their loops.
    both = jnp.stack([shifted, shifted[::-1]], axis=1)
    links = jnp.stack([off, jnp.roll(off, 1, axis=0)[::-1]], axis=1)[:, :, None]

    def eliminate(fill: Array, row: tuple[Array, Array]) -> tuple[Array, Any]:
        pivot = row[0] - fill
        ratio = row[1] / jnp.where(abs(pivot) < smallest, smallest, pivot)
        return ratio * row[1], (pivot, ratio)

    _, (pivots, ratios) = lax.scan(eliminate, jnp.zeros_like(both[0]), (both, links))
    twist = jnp.argmin(abs(pivots[:, 0] + pivots[::-1, 1] - shifted), axis=0)
    seed = (jnp.arange(len(diagonal))[:, None, None] == twist).astype(diagonal.dtype)

    def substitute(later: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
        entry = row[0] - row[1] * later
        return entry, entry

    seeds = jnp.stack([seed, seed[::-1]], axis=1)
    _, halves = lax.scan(substitute, jnp.zeros_like(both[0]), (seeds, ratios), reverse=True)
    return halves[:, 0] + halves[::-1, 1] - seed


@highest_precision
def leading_eigh(gram: Array, rank: int) -> tuple[Array, Array]:
    """The leading eigenvalues (b, min(rank + 1, p)) and eigenvectors (b, rank, p) of `gram`.

    `gram` (b, p, p) is positive semi-definite. The value after the `rank`-th may be approximate.
    Equal eigenvalues get equal vectors and a failed reduction gives NaN, so check the result, as
    `gram_svd` does.
    """
    if is_on_host():
        # The reduction's many small steps only pay once they are compiled.
        finite = xnp.where(xnp.isfinite(gram), gram, 0)
        values, axes = largest_eigenpairs(finite, rank + 1)
        return values, axes[:, :rank]
    p = gram.shape[-1]
    trace = gram.diagonal(axis1=1, axis2=2).sum(axis=1)
    gram *= reciprocal(trace)[:, None, None]

    def solve(state: Lanczos) -> tuple[Array, Array, Array]:
        off = state.off.at[-1].set(0)
        values = bisect(state.diagonal, off, min(rank + 1, p))
        small = twisted_vectors(state.diagonal, off, values[:rank]).T
        small *= lax.rsqrt((small * small).sum(axis=2, keepdims=True))
        return values.T, small @ state.basis, abs(small[..., -1] * state.off[-1, :, None])

    def finish(state: Lanczos | None) -> tuple[Array, Array]:
        state = lanczos(gram, p, state)
        values, vectors, _ = solve(state)
        # A basis that lost its orthogonality repeats eigenvalues, which shows in the trace.
        intact = abs(state.diagonal.sum(axis=0) - 1) < jnp.finfo(gram.dtype).eps ** 0.5
        return jnp.where(intact[:, None], values, jnp.nan), vectors

    early = min(p // 2, 44 + 2 * rank)
    if early < 20 + 2 * rank:
        values, vectors = finish(None)
    else:
        state = lanczos(gram, early)
        values, vectors, residuals = solve(state)
        settled = certify(values, 4 * residuals).all(axis=1) & _none_hidden(gram, state, values)
        values, vectors = lax.cond(
            (settled | (trace == 0)).all(), lambda: (values, vectors), lambda: finish(state)
        )
    return values * trace[:, None], vectors


def _none_hidden(gram: Array, state: Lanczos, values: Array) -> Array:
    """Whether the part of `gram` not yet reached is provably too small to hold a leading value."""
    squares = (gram * gram).sum(axis=(1, 2))
    reached = (state.diagonal**2 + 2 * state.off**2).sum(axis=0)
    rest = jnp.sqrt(abs(squares - reached) + 64 * jnp.finfo(gram.dtype).eps * squares)
    return jnp.maximum(values[:, -1], rest) + state.off[-1] < values[:, -2]
