"""Optimal scaling: the values for categories that give a PCA its largest leading eigenvalues.

It works on the cross-products of the categories' indicators, so no step depends on the rows.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .numerics import highest_precision, reciprocal


class Levels(NamedTuple):
    """q variables with up to l categories each. A measurement is a variable with one."""

    covariance: Array
    """(q, l, q, l): of the indicators and measurements."""
    share: Array
    """(q, l): each category's share of the rows, and 0 for padding."""
    ordered: Array
    """(q, l): whether its value may not fall below that of an earlier ordered category."""
    fixed: Array
    """(q,): whether it is a measurement."""


class Scaled(NamedTuple):
    values: Array
    """(q, l): with mean 0 and variance 1."""
    fit: Array
    """The sum of the leading eigenvalues of the correlation matrix."""
    steps: Array
    change: Array


def isotonic(values: Array, weights: Array) -> Array:
    """The nearest rising sequences (..., l), by the max-min formula over all runs."""
    sums, mass = (jnp.cumsum(x, axis=-1) for x in (values * weights, weights))
    total = sums[..., None, :] - (sums - values * weights)[..., None]
    held = mass[..., None, :] - (mass - weights)[..., None]
    is_run = np.tri(values.shape[-1], dtype=bool).T
    means = jnp.where(is_run & (held > 1e-14), total * reciprocal(held), jnp.inf)
    least = lax.cummin(means, means.ndim - 1, reverse=True)
    return jnp.where(is_run & (least < jnp.inf), least, -jnp.inf).max(axis=-2)


def standard(levels: Levels, values: Array) -> Array:
    own = jnp.einsum("qaqb->qab", levels.covariance)
    values -= (values * levels.share).sum(axis=1, keepdims=True) * ~levels.fixed[:, None]
    variance = jnp.einsum("qa,qab,qb->q", values, own, values)
    return values * reciprocal(jnp.sqrt(jnp.maximum(variance, 0)))[:, None]


@highest_precision
def optimal_scaling(
    levels: Levels, start: Array, rank: int, tolerance: float, limit: int
) -> Scaled:
    """Alternate between the leading axes and each variable's best values given their scores."""

    def step(state: Scaled) -> Scaled:
        mixed = jnp.einsum("qarb,rb->qar", levels.covariance, state.values)
        roots, axes = jnp.linalg.eigh(jnp.einsum("qa,qar->qr", state.values, mixed))
        roots, axes = roots[-rank:], axes[:, -rank:]
        means = jnp.einsum("qar,rq->qa", mixed, axes @ axes.T) * reciprocal(levels.share)
        rising = isotonic(means, levels.share * levels.ordered)
        new = standard(levels, jnp.where(levels.ordered & (levels.share > 0), rising, means))
        # A variable that the axes do not see at all keeps its values.
        keep = levels.fixed | ~(abs(new).max(axis=1) > 0)
        new = jnp.where(keep[:, None], state.values, new)
        change = (abs(new - state.values) * jnp.sqrt(levels.share)).max()
        return Scaled(new, roots.sum(), state.steps + 1, change)

    zero = jnp.zeros((), start.dtype)
    state = Scaled(standard(levels, start), zero, jnp.int32(0), zero + jnp.inf)
    return lax.while_loop(lambda x: (x.change > tolerance) & (x.steps < limit), step, state)
