"""Maximum-likelihood factor analysis of a correlation matrix, by Fisher scoring."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from .numerics import highest_precision

LEAST_UNIQUENESS = 0.005


class Factors(NamedTuple):
    uniquenesses: Array
    loadings: Array
    """(p, rank)"""
    discrepancy: Array
    """Minus twice the log likelihood ratio to the saturated model, for each row."""
    slope: Array
    """The largest derivative with respect to a free log uniqueness."""


@highest_precision
def fit_factors(
    correlation: Array, start: Array, rank: int, tolerance: float, limit: int
) -> Factors:
    """From the uniquenesses `start` (p,)."""
    p, low = len(start), jnp.log(LEAST_UNIQUENESS)

    def at(logs: Array) -> tuple[Factors, Array]:
        """The fit at these log uniquenesses, and the scoring step from them."""
        root = jnp.exp(logs / 2)
        values, axes = jnp.linalg.eigh(correlation / root / root[:, None])
        left = (jnp.arange(p) < p - rank) | (values < 1)
        slope = axes**2 @ (left * (1 - values))
        free = ~(((logs <= low) & (slope > 0)) | ((logs >= 0) & (slope < 0)))
        information = jnp.square((axes * left) @ axes.T) * free * free[:, None]
        move = jnp.linalg.solve(information + jnp.diag(1e-9 + ~free), -slope * free)
        loadings = root[:, None] * (axes * jnp.sqrt(jnp.maximum(values - 1, 0)))[:, ::-1][:, :rank]
        loss = (left * (values - jnp.log(values) - 1)).sum()
        found = Factors(root**2, loadings, loss, abs(slope * free).max())
        return found, move / jnp.maximum(abs(move).max(), 1)

    def step(state: tuple) -> tuple:
        logs, found, move, length, done = state
        trial = jnp.clip(logs + length * move, low, 0)
        new = at(trial)
        rounding = 50 * p * jnp.finfo(logs.dtype).eps
        better = new[0].discrepancy < found.discrepancy + rounding * (new[0].slope < found.slope)
        kept = lax.cond(better, lambda: (trial, *new), lambda: (logs, found, move))
        return *kept, jnp.where(better, jnp.minimum(2 * length, 1), length / 4), done + 1

    logs = jnp.clip(jnp.log(start), low, 0)
    state = logs, *at(logs), jnp.ones((), logs.dtype), 0
    return lax.while_loop(lambda x: (x[1].slope > tolerance) & (x[4] < limit), step, state)[1]
