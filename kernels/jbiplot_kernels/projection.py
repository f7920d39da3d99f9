"""Variable projection: damped Newton steps on the axes, with the lines' unknowns eliminated.

A step costs the cube of the axes' size, but it crosses the long valleys that uneven weights make
and in which alternating regressions crawl.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from . import als
from .als import Across, Lines
from .anderson import WeightedFit
from .elimination import eliminate, packed_products, unpacked
from .numerics import highest_precision


class _Point(NamedTuple):
    axes: Array
    own: Array
    residuals: Array
    loss: Array


class _State(NamedTuple):
    point: _Point
    damping: Array
    is_close: Array
    """Whether to use the exact Hessian; far from a minimum, Gauss-Newton's is the safer guide."""
    steps: Array
    converged: Array


@highest_precision
def variable_projection(
    lines: Lines, across: Across, axes: Array, tolerance: Array | float, limit: Array | int
) -> WeightedFit:
    """Like `weighted_als`, for a small table."""
    has_offsets, eps = lines.v is not None, jnp.finfo(axes.dtype).eps
    rank = als.rank_of(axes, has_offsets)
    w = lines.weights[:, None] * lines.w * across.weights
    total = (w * lines.z**2).sum()

    def at(axes: Array) -> _Point:
        axes = als.orthonormalized(axes, across, has_offsets)

        # Regressing the residuals again wins back the digits that normal equations lose.
        def refine(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            rest = lines._replace(wz=lines.w * state[1], v=None)
            own = state[0] + als.regress_lines(rest, across, axes[:rank])
            return own, als.residuals(lines, across, axes, own)

        own = jnp.zeros((rank + (across.u is not None), len(w)), axes.dtype)
        own, left = lax.fori_loop(0, 3, refine, (own, als.residuals(lines, across, axes, own)))
        return _Point(axes, own, left, (w * left**2).sum())

    def step(state: _State) -> _State:
        point = state.point
        factors = als.stacked(point.own[:rank], lines.v)
        gradient = factors @ (w * point.residuals)
        normal = unpacked(packed_products(factors) @ w)
        gain = abs((als.regress_axes(normal, gradient, across) * gradient).sum())
        converged = als.is_converged(gain, point.loss, total, jnp.asarray(tolerance, axes.dtype))

        design = als.stacked(point.axes[:rank], across.u)
        curvature = w * point.residuals * state.is_close
        hessian = _hessian(w, curvature, design, factors, normal, rank)
        trial = at(point.axes + _newton_step(hessian, gradient, state.damping, across.tie))
        rounding = 16 * eps * jnp.sqrt(total * point.loss)
        better = ~converged & (trial.loss <= point.loss + rounding)
        return _State(
            point=_Point(*(jnp.where(better, *pair) for pair in zip(trial, point, strict=True))),
            damping=jnp.clip(state.damping * jnp.where(better, 0.1, 8), 4 * eps, 1e6),
            is_close=better & (point.loss - trial.loss < 1e-3 * point.loss),
            steps=state.steps + 1,
            converged=converged,
        )

    no = jnp.asarray(False)
    start = _State(at(axes), jnp.asarray(1e-3, axes.dtype), no, jnp.int32(0), no)
    state = lax.while_loop(lambda state: ~state.converged & (state.steps < limit), step, start)
    return WeightedFit(state.point.axes, state.point.loss, state.steps, state.converged)


def _hessian(
    w: Array, curvature: Array, design: Array, factors: Array, normal: Array, rank: int
) -> Array:
    """The Schur complement of the lines' blocks in the loss's Hessian, (k d, k d)."""
    (n, d), free, k = w.shape, len(design), len(factors)
    same_axis = jnp.eye(free, k, dtype=w.dtype) * (jnp.arange(k) < rank)
    mixed = jnp.einsum("cj,ei,ij->icej", design, factors, w)
    mixed = (mixed - same_axis[:, :, None] * curvature[:, None, None]).reshape(n, free, k * d)
    identity = jnp.broadcast_to(jnp.eye(free, dtype=w.dtype)[..., None], (free, free, n))
    own_normal = unpacked(packed_products(design) @ w.T)
    inverse = eliminate(jnp.concatenate([own_normal, identity], axis=1), free)[:, free:]
    solved = jnp.einsum("cei,iex->icx", inverse, mixed)
    blocks = normal[:, :, :, None].transpose(0, 2, 1, 3) * jnp.eye(d, dtype=w.dtype)[:, None]
    return blocks.reshape(k * d, k * d) - mixed.reshape(-1, k * d).T @ solved.reshape(-1, k * d)


def _newton_step(hessian: Array, gradient: Array, damping: Array, tie: Array | None) -> Array:
    """NaN where the damped Hessian is not positive definite, which rejects the step."""
    right, identity = gradient.reshape(-1, 1), jnp.eye(gradient.size, dtype=gradient.dtype)
    if tie is not None:
        allowed = identity.at[-len(tie) :, -len(tie) :].set(jnp.outer(tie, tie) / (tie @ tie))
        hessian, right = allowed @ hessian @ allowed, allowed @ right
    root = jnp.linalg.cholesky(hessian + damping * abs(hessian.diagonal()).max() * identity)
    half = lax.linalg.triangular_solve(root, right, left_side=True, lower=True)
    step = lax.linalg.triangular_solve(root, half, left_side=True, lower=True, transpose_a=True)
    return (step if tie is None else allowed @ step).reshape(gradient.shape)
