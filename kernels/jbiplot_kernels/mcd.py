"""Concentration steps of Rousseeuw and Van Driessen's FAST-MCD. `vmap` them over the starts."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from .numerics import AnyArray, highest_precision

_RIDGE = 64
"""Rounding steps added to each variance, so that rows in one plane still have a factorisation."""


class Scatter(NamedTuple):
    center: Array
    """(p,)"""
    whitening: Array
    """(p, p): the inverse of the covariance's Cholesky factor."""
    log_det: Array


@highest_precision
def scatter_of(z: Array, weights: AnyArray) -> Scatter:
    """Of the columns z (p, n), in units near their spread, under `weights` (n,)."""
    total, identity = weights.sum(), jnp.eye(len(z), dtype=z.dtype)
    center = (z * weights).sum(axis=1) / total
    centred = z - center[:, None]
    covariance = (centred * weights) @ centred.T / total
    floor = _RIDGE * jnp.finfo(z.dtype).eps * (1 + covariance.diagonal())
    root = jnp.linalg.cholesky(covariance + floor * identity)
    whitening = lax.linalg.triangular_solve(root, identity, left_side=True, lower=True)
    return Scatter(center, whitening, 2 * jnp.log(root.diagonal()).sum())


def nearest(distances: Array, count: Array) -> Array:
    """Weights of 1 for the `count` least `distances`. Those tied for the last places share them."""
    integers = jnp.int64 if distances.dtype == jnp.float64 else jnp.int32
    # Floats that are not negative have the order of their bits, so bisection ends exactly.
    keys = lax.bitcast_convert_type(distances, integers)

    def halve(state: tuple) -> tuple:
        low, high, under, upto = state
        middle = low + (high - low) // 2
        found = (keys <= middle).sum(dtype=integers)
        lower, upper = (low, middle, under, found), (middle, high, found, upto)
        return tuple(jnp.where(found >= count, a, b) for a, b in zip(lower, upper, strict=True))

    start = keys.min() - 1, keys.max(), integers(0), integers(len(keys))
    low, high, under, upto = lax.while_loop(
        lambda x: (x[3] > count) & (x[1] - x[0] > 1), halve, start
    )
    share = ((count - under) / (upto - under)).astype(distances.dtype)
    return jnp.where(keys <= low, 1, jnp.where(keys <= high, share, 0))


@highest_precision
def concentrate(z: Array, live: Array, start: Scatter, count: Array, limit: Array) -> Scatter:
    """Refit to the `count` nearest of the `live` rows, while that gains, at most `limit` times."""

    def step(state: tuple) -> tuple:
        old, _, done = state
        distances = jnp.square(old.whitening @ (z - old.center[:, None])).sum(axis=0)
        new = scatter_of(z, nearest(jnp.where(live, distances, jnp.inf), count))
        return new, (new.log_det < old.log_det) | (done == 0), done + 1

    first = start, jnp.asarray(True), jnp.int32(0)
    return lax.while_loop(lambda state: state[1] & (state[2] < limit), step, first)[0]
