"""Maximum-likelihood factor analysis of a correlation matrix, by scoring and Newton steps."""

import math
from typing import NamedTuple

import numpy as np
from jax import Array

from .numerics import highest_precision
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


class _Point(NamedTuple):
    logs: Array
    """Of the uniquenesses."""
    move: Array
    """The step from them."""
    loadings: Array
    loss: Array
    slope: Array


def _hessian(values: Array, axes: Array, left: Array, rank: int) -> Array:
    """Of the discrepancy in the log uniquenesses, from the eigenpairs `left` out and the others."""

    def weighed(weights: Array) -> Array:
        return (axes * weights[..., None, :]) @ axes.mT

    def with_factor(j: Array, total: Array) -> Array:
        value, axis, is_out = (x[..., -1 - j, None] for x in (values, axes, left))
        pull = left * ~is_out * (values - 1) * (values + value) * (values < value)
        return total + axis * axis.mT * weighed(pull / xnp.where(values < value, values - value, 1))

    return fori_loop(rank, with_factor, weighed(left * values) * weighed(left))


@highest_precision
def fit_factors(
    correlation: Array, start: Array, rank: int, tolerance: float, limit: int
) -> Factors:
    """From the uniquenesses `start` (..., p). Several starts take their steps together."""
    p, low = start.shape[-1], math.log(LEAST_UNIQUENESS)
    is_minor, identity = xnp.arange(p) < p - rank, xnp.eye(p, dtype=start.dtype)

    def at(logs: Array) -> _Point:
        root = xnp.exp(logs / 2)
        values, axes = xnp.linalg.eigh(correlation / (root[..., None] * root[..., None, :]))
        left = is_minor | (values < 1)
        slope = xnp.matvec(axes * axes, left * (1 - values))
        free = xnp.where(slope > 0, logs > low, (logs < 0) | (slope == 0))
        steepest = abs(slope := slope * free).max(axis=-1)
        near = (steepest < _NEAR)[..., None, None]
        scoring = xnp.square((axes * left[..., None, :]) @ axes.mT)
        curvature = cond(
            near.any(),
            lambda: xnp.where(near, _hessian(values, axes, left, rank), scoring),
            lambda: scoring,
        )
        # Curvatures count by their size, so that a step leaves a saddle.
        both = free[..., None] & free[..., None, :]
        sizes, turn = xnp.linalg.eigh(xnp.where(both, curvature, identity))
        move = xnp.matvec(turn, xnp.vecmat(-slope, turn) / (abs(sizes) + 1e-9))
        move /= xnp.maximum(abs(move).max(axis=-1, keepdims=True), 1)
        major = np.s_[..., : -1 - rank : -1]
        lengths = xnp.sqrt(xnp.maximum(values[major] - 1, 0))
        loadings = root[..., None] * axes[major] * lengths[..., None, :]
        loss = (left * (values - xnp.log(values) - 1)).sum(axis=-1)
        return _Point(logs, move, loadings, loss, steepest)

    def step(state: tuple) -> tuple:
        old, length, done = state
        new = at(xnp.minimum(xnp.maximum(old.logs + length[..., None] * old.move, low), 0))
        rounding = 50 * p * xnp.finfo(start.dtype).eps
        better = (new.loss < old.loss + rounding * (new.slope < old.slope)) & (
            old.slope > tolerance
        )
        kept = (xnp.where(better.T, a.T, b.T).T for a, b in zip(new, old, strict=True))
        return _Point(*kept), xnp.where(better, xnp.minimum(2 * length, 1), length / 4), done + 1

    state = at(xnp.clip(xnp.log(start), low, 0)), xnp.ones(start.shape[:-1], start.dtype), 0
    found = while_loop(lambda x: (x[0].slope > tolerance).any() & (x[2] < limit), step, state)[0]
    return Factors(xnp.exp(found.logs), *found[2:])
