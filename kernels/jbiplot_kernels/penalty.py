"""The default pull of a table's gaps towards the means. All of this runs on the host too."""

from typing import NamedTuple

from .numerics import AnyArray, reciprocal

FIRST_GUESS = 0.02
LOOSE = 1e-3
"""A tolerance at which the loss has about five digits: enough to compare and to steer by."""
MOST_ROUNDS = 8
STRENGTH = 1.0
"""Held-out errors are flat from 1 to 2 (benchmarks/studies.py), and the least shrinks least."""


class Evidence(NamedTuple):
    """About a fit of lines of length d. Arrays may have leading axes."""

    axes: AnyArray
    """(rank, d): orthonormal."""
    residuals: AnyArray
    """(d,): weighted sums of squares over the observed cells."""
    counts: AnyArray
    """(d,): of those cells."""
    weights: AnyArray
    """(d,): across the lines."""
    lines: AnyArray
    total: AnyArray


def suggested_step(evidence: Evidence, rank: int, line_offsets: bool, offsets: bool) -> AnyArray:
    """The noise variance over the axes' mean variance, in the steps of `on_grid`.

    With that weight on its gaps, a line's scores are about their posterior mean under a normal
    model, while complete lines are not shrunk at all.
    """
    axes, residuals, counts, weights, lines, total = evidence
    xp, d, own = axes.__array_namespace__(), (weights > 0).sum(axis=-1), rank + line_offsets
    loss, cells = (residuals * weights).sum(axis=-1), (counts * (weights > 0)).sum(axis=-1)
    freedom = xp.maximum(cells - own * lines - (rank + offsets) * (d - own), 0)
    # With next to no degrees of freedom, the residuals say nothing: assume that all is noise.
    prior = xp.maximum(4 - freedom, 0)
    noise = (loss + prior * total / cells) / (freedom + prior)
    # The axes' variance is judged on observed cells, since a poor fit can run wild at the gaps.
    signal = xp.maximum(total - loss, 0) * d / cells

    # In unscaled data, a row without its largest column is placed by the next largest alone, so
    # what counts is the noise of the columns that the scores rest on.
    leverage, variances = (axes * axes).sum(axis=-2), residuals * reciprocal(counts)
    rest = xp.maximum(1 - leverage, 0)
    resting = (leverage * variances).sum(axis=-1) * reciprocal((leverage * rest).sum(axis=-1))
    unevenness = xp.maximum(resting * rest.sum(axis=-1) * reciprocal(variances.sum(axis=-1)), 1)
    ratio = STRENGTH * noise * unevenness * rank * reciprocal(signal)
    return 5 * xp.log10(xp.clip(ratio, 1e-12, 0.4))


def on_grid(step: AnyArray) -> AnyArray:
    """A coarse grid makes the choice the same however the search got there."""
    return 10 ** (step.round() / 5)


def is_far(new: AnyArray, old: AnyArray) -> AnyArray:
    """Whether the fit at a `new` penalty may suggest yet another."""
    return (new > 2 * old) | (old > 2 * new)
