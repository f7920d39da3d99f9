"""The statistics of a multivariate linear model for many resamples, and its robust weights."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .draws import below, draw_orders, split_mix
from .elimination import half_solve
from .numerics import UNCHECKED, highest_precision
from .tridiagonal import leading_eigh


@highest_precision
def null_statistics(
    key: Array,
    replicates: Array,
    basis: Array,
    residuals: Array,
    count: Array,
    *,
    tested: int,
    scheme: str,
    statistic: str,
) -> Array:
    """(b,): a test `statistic` for each of the `replicates` of the `residuals` (p, n).

    Those and the design's `basis` (q, n) have orthonormal rows, with zeros after `count` columns.
    The first rows of the basis are `tested`. `scheme` is "permutation", "wild" or "bootstrap".
    """
    (p, n), total = residuals.shape, None
    rows = jnp.arange(n, dtype=np.int32)
    if scheme == "permutation":
        orders = draw_orders(key, replicates, count, n)
        # Shuffling either side against the other is the same test, so the narrower one moves.
        moved, still = (basis, residuals) if len(basis) <= p else (residuals, basis)
        effects = lax.map(lambda row: still @ row.at[orders].get(**UNCHECKED), moved)
        effects = effects.swapaxes(0, 1) if len(basis) <= p else effects
    elif scheme == "wild":
        bits = split_mix(split_mix(key, replicates), rows[:, None])
        signs = jnp.where(bits >> 63, 1, -1).astype(basis.dtype)
        effects = lax.map(lambda row: basis @ (row[:, None] * signs), residuals)
    else:
        drawn = below(split_mix(split_mix(key, replicates)[:, None], rows), count)
        sample = residuals.at[:, drawn].get(**UNCHECKED) * (rows < count)
        effects = jnp.einsum("pbn,qn->pqb", sample, basis)
        total = jnp.einsum("pbn,rbn->prb", sample, sample)

    own, others = effects[:, :tested], effects[:, tested:]
    if total is not None or len(basis) > tested:
        total = jnp.eye(p, dtype=basis.dtype)[..., None] if total is None else total
        own = half_solve(total - _products(others), own)[0]
    return statistic_of(own if p < tested else own.swapaxes(0, 1), statistic)


def statistic_of(factor: Array, statistic: str) -> Array:
    """From a `factor` (s, m, b) of H, in units in which H + E is the identity."""
    if statistic == "pillai":
        return jnp.square(factor).sum(axis=(0, 1))
    shares = _products(factor)
    if statistic == "roy":
        top = (
            shares[0, 0]
            if len(shares) == 1
            else leading_eigh(jnp.moveaxis(shares, 2, 0), 1)[0][:, 0]
        )
        return top / jnp.maximum(1 - top, jnp.finfo(top.dtype).eps)
    solved, pivots = half_solve(
        jnp.eye(len(shares), dtype=shares.dtype)[..., None] - shares, factor
    )
    return pivots.prod(axis=0) if statistic == "wilks" else jnp.square(solved).sum(axis=(0, 1))


def _products(rows: Array) -> Array:
    return (rows[:, None] * rows).sum(axis=2)


@highest_precision
def t_step(residuals: Array, whitening: Array, freedom: float) -> tuple[Array, Array]:
    """Towards the scatter of a multivariate t about 0: the weighted sums of products of the
    whitened `residuals` (m, p), and their squared distances."""
    white = whitening.T @ residuals.T
    squares = jnp.square(white).sum(axis=0)
    weights = (freedom + len(white)) / (freedom + squares)
    return (white * weights) @ white.T, squares
