"""Sums of triple products, fitted to a three-way table by alternating regressions."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from .numerics import highest_precision, reciprocal
from .twoway import descend, regress


class Triples(NamedTuple):
    factors: tuple[Array, Array, Array]
    """(rank, levels) each. Those of the second and third have unit length."""
    loss: Array
    converged: Array


@highest_precision
def fit_triples(z: Array, w: Array, second: Array, third: Array, limit: int) -> Triples:
    """Of z (i, j, k) under cell weights w, from a start for the `second` and `third` factors."""
    unfolded = [[jnp.moveaxis(x, i, 0).reshape(x.shape[i], -1) for x in (z, w)] for i in range(3)]

    def pairs(left: Array, right: Array) -> Array:
        return (left[:, :, None] * right[:, None]).reshape(len(left), -1)

    def along(axis: int, design: Array) -> Array:
        return regress(unfolded[axis][0], unfolded[axis][1], design)

    def unit(x: Array) -> Array:
        return x * reciprocal(jnp.linalg.norm(x, axis=1, keepdims=True))

    def completed(b: Array, c: Array) -> tuple[Array, Array, Array]:
        return along(0, pairs(b, c)), b, c

    def loss_of(state: tuple) -> Array:
        a, b, c = state[0]
        return (unfolded[0][1] * jnp.square(unfolded[0][0] - a.T @ pairs(b, c))).sum()

    def step(state: tuple) -> tuple:
        """A sweep, and then a leap along it, which grows for as long as leaps pay."""
        (a, old_b, old_c), leap = state
        b = unit(along(1, pairs(a, old_c)))
        c = unit(along(2, pairs(completed(b, old_c)[0], b)))
        near = completed(b, c)
        far = completed(unit(b + leap * (b - old_b)), unit(c + leap * (c - old_c)))
        pays = loss_of((far,)) < loss_of((near,))
        chosen = tuple(jnp.where(pays, x, y) for x, y in zip(far, near, strict=True))
        return chosen, jnp.where(pays, 2 * leap, jnp.maximum(leap / 2, 0.5))

    start = completed(unit(second), unit(third)), jnp.ones((), z.dtype)
    (factors, _), loss, converged = descend(step, loss_of, start, (w * z * z).sum(), 1, limit)
    return Triples(factors, loss, converged)
