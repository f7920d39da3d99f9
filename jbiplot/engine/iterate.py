"""Driving the block Lanczos kernel until its residuals certify the leading axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from jbiplot_kernels import Ritz, certify, krylov_start, krylov_step, tolerances
from jbiplot_kernels.numerics import generic_vectors

from .lapack import factorize
from .runtime import Runtime


class Axes(NamedTuple):
    vectors: np.ndarray
    """(rank, d), orthonormal."""
    following: float
    """The next eigenvalue of Z'Z."""
    residual: float
    """The largest |Z'u - s v| / s_1."""

    @classmethod
    def from_ritz(cls, ritz: Ritz, rank: int, top: float) -> Axes:
        values, vectors, residuals = map(np.asarray, ritz)
        values = np.maximum(values, 0, dtype=np.float64)
        scale = np.maximum(np.sqrt(top * values[:rank]), np.finfo(vectors.dtype).eps * top)
        following = values[rank] if len(values) > rank else 0.0
        return cls(vectors[:rank], following, (residuals[:rank] / scale).max())


def block_width(rank: int) -> int:
    """More than `rank`, so that no repeated singular value among the leading ones is missed."""
    return 4 * math.ceil((1.1 * rank + 0.5) / 4)


def has_room(d: int, rank: int) -> bool:
    return d >= 16 * block_width(rank)


def iterate(
    multiply: Callable, d: int, rank: int, runtime: Runtime, budget: float, deflate: bool
) -> Axes | None:
    """The leading eigenvectors of `multiply`, or None once they look over `budget` steps away.

    Squaring hides singular values far below the largest. If the operator is the table itself
    (`deflate`), they are reached by locking the large axes and starting again without them.
    """
    width, tolerance = block_width(rank), tolerances(runtime.dtype)
    capacity = min(max(8 * width, 48 if d < 2048 else 96), d // 2)
    noise = generic_vectors((width, d), runtime.dtype)
    locked, done, top, worst = np.zeros_like(noise), 0, 0.0, 0.0
    solve = functools.partial(factorize, runtime, capacity, length=d)
    state = solve(krylov_start, noise, locked, capacity=capacity)
    errors: list[float] = []
    for _ in range(max(200, d // 8)):
        state, ritz = solve(krylov_step, state, np.asarray(multiply(state.block)), noise)
        ritz = runtime.cluster.agreed(ritz)
        values, residuals = jax.device_get((ritz.values, ritz.residuals))
        values, residuals = np.maximum(values, 0), residuals[: rank - done]
        top = top if done else values[0]
        # After locking, the rounding error of a product is still set by the largest axis of all.
        floor = 4 * tolerance.rounding * np.sqrt(top * values[0]) if done else -1
        if (certify(values, residuals) | (residuals <= floor)).all():
            axes = Axes.from_ritz(ritz, rank - done, top)
            vectors = np.concatenate([locked[:done], axes.vectors])
            return Axes(vectors, axes.following, max(worst, axes.residual))

        visible = certify(values, np.full_like(residuals, 4 * tolerance.rounding * values[0]))
        certain = visible & (residuals <= tolerance.backward * np.sqrt(top * values[: rank - done]))
        count = int(np.argmin(certain))
        if count and not visible[count]:
            if not deflate:
                break
            axes = Axes.from_ritz(ritz, count, top)
            locked = np.concatenate([locked[:done], axes.vectors, locked[done + count :]])
            done, worst, errors = done + count, max(worst, axes.residual), []
            guess = generic_vectors((width + done, d), runtime.dtype)[:width]
            state = solve(krylov_start, guess, locked, capacity=capacity)
            continue

        errors.append(np.log1p(residuals.max() / (tolerance.backward * values[0])))
        # Convergence speeds up as it goes, so the latest gain is counted one and a half times.
        if len(errors) >= 4 and not errors[-1] <= 1.5 * budget * max(errors[-2] - errors[-1], 0.1):
            break
    return None
