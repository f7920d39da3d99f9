"""Projection pursuit on sphered data, for many starts at once."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import erf

from .numerics import gram_schmidt, highest_precision

INDICES = "kurtosis-min", "kurtosis-max", "skewness", "friedman", "holes"
MOST_STEPS = 1000


class Ascent(NamedTuple):
    bases: Array
    """(s, d, p), orthonormal."""
    values: Array
    traces: Array
    """(s, `MOST_STEPS`): the value after each step, and then NaN."""
    converged: Array


def sign_of(index: str) -> int:
    """-1 for an index that is minimised, and so is climbed as its negative."""
    return -1 if index == "kurtosis-min" else 1


def index_of(y: Array, index: str) -> Array:
    """(...): of projections y (..., d, n) with the identity as their covariance. More is better."""
    d, squares = y.shape[-2], jnp.square(y).sum(axis=-2)
    if index.startswith("kurtosis"):
        return jnp.square(squares).mean(axis=-1) * sign_of(index)
    if index == "holes":
        return (1 - jnp.exp(-squares / 2).mean(axis=-1)) / (1 - jnp.exp(-d / 2).astype(y.dtype))
    if index == "skewness":
        a, b = y[..., 0, :], y[..., -1, :]
        terms = [(a**3, 1)] + [(b**3, 1), (a * a * b, 3), (a * b * b, 3)] * (d - 1)
        return jnp.asarray(sum(count * jnp.square(x.mean(axis=-1)) for x, count in terms))
    # Friedman's distance from the normal law, by Legendre polynomials up to degree 4.
    r = erf(y * 0.5**0.5)
    legendre = r, 1.5 * r**2 - 0.5, 2.5 * r**3 - 1.5 * r, 4.375 * r**4 - 3.75 * r**2 + 0.375
    total = sum(
        (2 * j + 3) * jnp.square(x.mean(axis=-1)).sum(axis=-1) for j, x in enumerate(legendre)
    )
    for j in range(3 * (d - 1)):
        for k in range(3 - j):
            mixed = (legendre[j][..., 0, :] * legendre[k][..., 1, :]).mean(axis=-1)
            total += (2 * j + 3) * (2 * k + 3) * jnp.square(mixed)
    return total / 2**d


@highest_precision
def ascend(z: Array, starts: Array, limit: Array, index: str) -> Ascent:
    """Climb from `starts` (s, d, p) on the data z (p, n), with Barzilai and Borwein's step lengths.

    A step may lose a little, which lets those lengths work; one that loses more is shortened.
    """
    tolerance = jnp.finfo(z.dtype).eps ** 0.45

    def inner(a: Array, b: Array) -> Array:
        return (a * b).sum(axis=(1, 2))

    def measure(bases: Array) -> tuple[Array, Array]:
        y = (bases.reshape(-1, len(z)) @ z).reshape(*bases.shape[:2], -1)
        values, back = jax.vjp(lambda y: index_of(y, index), y)
        slope = (back(jnp.ones_like(values))[0].reshape(-1, z.shape[1]) @ z.T).reshape(bases.shape)
        within = (slope[:, :, None] * bases[:, None]).sum(axis=3)
        return values, slope - ((within + within.mT)[..., None] / 2 * bases[:, None]).sum(axis=2)

    def step(state: tuple) -> tuple:
        i, bases, values, slope, rate, floor, traces, done = state
        size = jnp.sqrt(inner(slope, slope))
        rate = jnp.minimum(rate, 0.5 / jnp.maximum(size, 1e-30))
        new = gram_schmidt(bases + rate[:, None, None] * slope)
        found, turned = measure(new)
        taken = (found >= floor - 8 * jnp.finfo(z.dtype).eps * abs(floor)) & ~done
        moved, bend = new - bases, slope - turned
        guess = jnp.where(inner(moved, bend) > 0, inner(moved, bend) / inner(bend, bend), 2 * rate)
        bases = jnp.where(taken[:, None, None], new, bases)
        slope = jnp.where(taken[:, None, None], turned, slope)
        values = jnp.where(taken, found, values)
        traces = traces.at[i].set(jnp.where(done, jnp.nan, values))
        done |= inner(slope, slope) <= jnp.square(tolerance * values)
        floor = jnp.where(taken, 0.7 * floor + 0.3 * values, floor)
        return i + 1, bases, values, slope, jnp.where(taken, guess, rate / 4), floor, traces, done

    bases = gram_schmidt(starts)
    values, slope = measure(bases)
    traces = jnp.full((MOST_STEPS, len(bases)), jnp.nan, z.dtype).at[0].set(values)
    start = 1, bases, values, slope, 1e9 + 0 * values, values, traces, values != values
    state = lax.while_loop(lambda x: (x[0] < limit) & ~x[-1].all(), step, start)
    return Ascent(state[1], state[2], state[6].T, state[7])
