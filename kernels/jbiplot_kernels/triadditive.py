"""Sums of triple products, fitted to a three-way table by alternating regressions."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from .elimination import packed_products, solve_packed
from .numerics import highest_precision, reciprocal
from .tiles import times
from .twoway import descend, regress


class Triples(NamedTuple):
    factors: tuple[Array, Array, Array]
    """(rank, levels) each. Those of the second and third have unit length."""
    loss: Array
    converged: Array


@highest_precision
def fit_triples(z: Array, w: Array | None, second: Array, third: Array, limit: int) -> Triples:
    """Of z (i, j, k) under any cell weights w, from starts for two of the factors."""

    def unfolded(x: Array) -> list[Array]:
        return [jnp.moveaxis(x, i, 0).reshape(x.shape[i], -1) for i in range(3)]

    cells, weights = unfolded(z), None if w is None else unfolded(w)

    def pairs(left: Array, right: Array) -> Array:
        return (left[:, :, None] * right[:, None]).reshape(len(left), -1)

    def along(axis: int, design: Array) -> Array:
        if weights is not None:
            return regress(cells[axis], weights[axis], design)
        right = times(cells[axis], design)
        normal = packed_products(design).sum(axis=1, keepdims=True)
        return solve_packed(jnp.broadcast_to(normal, (len(normal), right.shape[1])), right)

    def unit(x: Array) -> Array:
        return x * reciprocal(jnp.linalg.norm(x, axis=1, keepdims=True))

    def completed(b: Array, c: Array) -> tuple[Array, Array, Array]:
        return along(0, pairs(b, c)), b, c

    def loss_of(state: tuple) -> Array:
        a, b, c = state[0]
        squares = jnp.square(cells[0] - a.T @ pairs(b, c))
        return (squares if weights is None else weights[0] * squares).sum()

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
    total = (z * z if w is None else w * z * z).sum()
    (factors, _), loss, converged = descend(step, loss_of, start, total, 1, limit)
    return Triples(factors, loss, converged)
