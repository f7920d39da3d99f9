"""Maximum-likelihood factor analysis of a correlation matrix, by scoring and Newton steps."""

import math
from typing import NamedTuple

from jax import Array

from .numerics import highest_precision, reciprocal
from .portable import cond, fori_loop, while_loop, xnp

LEAST_UNIQUENESS = 0.005
_NEAR = 0.02
"""The slope below which Newton's steps take over. Scoring crawls where the model fits badly."""


class Factors(NamedTuple):
    uniquenesses: Array
    loadings: Array
    """(p, rank)"""
    discrepancy: Array
    """Minus twice the log likelihood ratio to the saturated model, for each row."""
    slope: Array
    """The largest derivative with respect to a free log uniqueness."""


def _hessian(values: Array, axes: Array, left: Array, rank: int) -> Array:
    """Of the discrepancy in the log uniquenesses, from the eigenpairs `left` out and the others."""

    def with_factor(j: Array, total: Array) -> Array:
        value, axis = values[-1 - j], axes[:, -1 - j]
        pull = left * ~left[-1 - j] * (values - 1) * (values + value) * reciprocal(values - value)
        return total + axis * axis[:, None] * ((axes * pull) @ axes.T)

    among_left = ((axes * left * values) @ axes.T) * ((axes * left) @ axes.T)
    return fori_loop(rank, with_factor, among_left)


@highest_precision
def fit_factors(
    correlation: Array, start: Array, rank: int, tolerance: float, limit: int
) -> Factors:
    """From the uniquenesses `start` (p,)."""
    p, low = len(start), math.log(LEAST_UNIQUENESS)

    def at(logs: Array) -> tuple[Factors, Array]:
        """The fit at these log uniquenesses, and the step from them."""
        root = xnp.exp(logs / 2)
        values, axes = xnp.linalg.eigh(correlation / root / root[:, None])
        left = (xnp.arange(p) < p - rank) | (values < 1)
        slope = axes**2 @ (left * (1 - values))
        free = ~(((logs <= low) & (slope > 0)) | ((logs >= 0) & (slope < 0)))
        curvature = cond(
            abs(slope * free).max() < _NEAR,
            lambda: _hessian(values, axes, left, rank),
            lambda: xnp.square((axes * left) @ axes.T),
        )
        # Curvatures count by their size, so that a step leaves a saddle.
        sizes, turn = xnp.linalg.eigh(curvature * free * free[:, None] + xnp.diag(~free))
        move = turn @ (-slope * free @ turn / (abs(sizes) + 1e-9))
        loadings = root[:, None] * (axes * xnp.sqrt(xnp.maximum(values - 1, 0)))[:, ::-1][:, :rank]
        loss = (left * (values - xnp.log(values) - 1)).sum()
        found = Factors(root**2, loadings, loss, abs(slope * free).max())
        return found, move / xnp.maximum(abs(move).max(), 1)

    def step(state: tuple) -> tuple:
        logs, found, move, length, done = state
        trial = xnp.clip(logs + length * move, low, 0)
        new = at(trial)
        rounding = 50 * p * xnp.finfo(logs.dtype).eps
        better = new[0].discrepancy < found.discrepancy + rounding * (new[0].slope < found.slope)
        kept = cond(better, lambda: (trial, *new), lambda: (logs, found, move))
        return *kept, xnp.where(better, xnp.minimum(2 * length, 1), length / 4), done + 1

    logs = xnp.clip(xnp.log(start), low, 0)
    state = logs, *at(logs), xnp.ones((), logs.dtype), 0
    return while_loop(lambda x: (x[1].slope > tolerance) & (x[4] < limit), step, state)[1]
