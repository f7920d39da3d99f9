"""Alternating least squares with guarded Anderson acceleration."""

from typing import NamedTuple

from jax import Array

from . import als
from .als import Across, Lines, Sums
from .elimination import solve
from .numerics import highest_precision
from .portable import while_loop, xnp

DEPTH = 5


class Search(NamedTuple):
    trial: Array
    """The axes to sweep next."""
    axes: Array
    """The result of the last accepted sweep."""
    loss: Array
    sweeps: Array
    converged: Array
    step: Array
    """Of the last accepted sweep, flattened."""
    step_changes: Array
    """(DEPTH, size): differences between successive steps, the newest first."""
    axis_changes: Array
    is_plain: Array
    """Whether `trial` is a plain sweep's result, which cannot raise the loss."""


class WeightedFit(NamedTuple):
    axes: Array
    loss: Array
    iterations: Array
    converged: Array


def start_search(axes: Array) -> Search:
    history = xnp.zeros((DEPTH, axes.size), axes.dtype)
    worst, no = xnp.asarray(xnp.inf, axes.dtype), xnp.asarray(False)
    return Search(axes, axes, worst, xnp.int32(0), no, history[0], history, history, ~no)


@highest_precision
def advance(
    search: Search, sums: Sums, across: Across, total: Array, tolerance: Array, has_offsets: bool
) -> Search:
    """Take in the `sums` over all lines at `search.trial`, and choose the next trial."""
    loss, gain, axes = als.sweep(sums, across, search.trial, total, has_offsets)
    accepted = search.is_plain | (loss <= search.loss + 16 * xnp.finfo(loss.dtype).eps * total)
    step = (axes - search.trial).ravel()

    # The first step is mostly a change of basis, and a rejected one shows the history to mislead.
    def remember(history: Array, change: Array) -> Array:
        return xnp.where(accepted & (search.sweeps > 1), als.stacked(change, history[:-1]), 0)

    step_changes = remember(search.step_changes, step - search.step)
    axis_changes = remember(search.axis_changes, (axes - search.axes).ravel())
    normal = (step_changes[:, None] * step_changes).sum(axis=2)
    mix = solve(normal[..., None], (step_changes * step).sum(axis=1)[:, None])
    leap = -(mix * axis_changes).sum(axis=0)
    # A leap against the plain step heads for a saddle, which plain steps would leave.
    useful = accepted & (((leap + step) * step).sum() > 0) & xnp.isfinite(leap).all()

    best = xnp.where(accepted, axes, search.axes)
    return Search(
        trial=best + xnp.where(useful, leap, 0).reshape(axes.shape),
        axes=best,
        loss=xnp.where(accepted, loss, search.loss),
        sweeps=search.sweeps + 1,
        converged=accepted & als.is_converged(gain, loss, total, tolerance),
        step=xnp.where(accepted, step, search.step),
        step_changes=step_changes,
        axis_changes=axis_changes,
        is_plain=~useful,
    )


@highest_precision
def weighted_als(
    lines: Lines, across: Across, axes: Array, tolerance: Array | float, limit: Array | int
) -> WeightedFit:
    """Sweep one whole table from `axes` until it converges, at most `limit` times."""
    total = (lines.weights * (lines.wz * lines.z * across.weights).sum(axis=1)).sum()
    accuracy = xnp.asarray(tolerance, axes.dtype)

    def once(search: Search) -> Search:
        sums = als.whole_sums(lines, across, search.trial)
        return advance(search, sums, across, total, accuracy, lines.v is not None)

    def unfinished(search: Search) -> Array:
        return ~search.converged & (search.sweeps < limit)

    search = while_loop(unfinished, once, start_search(axes))
    return WeightedFit(search.axes, search.loss, search.sweeps, search.converged)
