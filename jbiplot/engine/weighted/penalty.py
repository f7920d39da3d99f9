"""The default pull of the gaps towards the means."""

from __future__ import annotations

import numpy as np

from jbiplot_kernels.numerics import reciprocal

from .attempts import Found
from .search import LOOSE, Measured, Problem

FIRST_GUESS = 0.02
STRENGTH = 1.0
"""Held-out errors are flat from 1 to 2 (benchmarks/studies.py), and the least shrinks least."""


def suggested(problem: Problem, found: Found) -> np.ndarray:
    """The noise variance over the axes' mean variance, for members that have gaps.

    With that weight on its gaps, a line's scores are about their posterior mean under a normal
    model, while complete lines are not shrunk at all.
    """
    measured = problem.measure(found)
    sheet, rank, cells = problem.sheet, problem.axes_used, problem.census.cells
    lines, d = (np.count_nonzero(side.weights, axis=1) for side in (sheet.long, sheet.short))
    own, shared = rank + (sheet.short.design is not None), rank + (sheet.long.design is not None)
    freedom = np.maximum(cells - own * lines - shared * (d - own), 0)
    # With next to no degrees of freedom, the residuals say nothing: assume that all is noise.
    prior = np.maximum(4 - freedom, 0)
    noise = (measured.loss + prior * problem.total / cells) / (freedom + prior)
    # The axes' variance is judged on observed cells, since a poor fit can run wild at the gaps.
    signal = np.maximum(problem.total - measured.loss, 0) / (problem.census.share * lines)
    ratio = STRENGTH * noise * _unevenness(problem, found, measured) * rank * reciprocal(signal)
    # A coarse grid makes the choice the same however the search got here.
    ratio = 10 ** (np.round(5 * np.log10(np.clip(ratio, 1e-12, 0.4))) / 5)
    return np.where(problem.census.has_gaps, ratio, 0)


def _unevenness(problem: Problem, found: Found, measured: Measured) -> np.ndarray:
    """How much noisier than average the columns are that the scores rest on, and at least 1.

    In unscaled data, a row without its largest column is placed by the next largest alone.
    """
    leverage = np.square(found.axes[:, : problem.rank], dtype=np.float64).sum(axis=1)
    rest, counts = np.maximum(1 - leverage, 0), problem.census.counts[1 - problem.sheet.axis]
    variances = measured.across.residual * reciprocal(counts)
    resting = (leverage * variances).sum(axis=1) * reciprocal((leverage * rest).sum(axis=1))
    return np.maximum(resting * rest.sum(axis=1) * reciprocal(variances.sum(axis=1)), 1)


def tune(problem: Problem, found: Found, moving: np.ndarray) -> tuple[Problem, Found]:
    """Fit loosely and update the `moving` members' penalties in turn, until they settle."""
    for _ in range(8):
        if not moving.any():
            break
        old = problem.sheet.gap
        new = np.where(moving, suggested(problem, found), old)
        moving = (new > 2 * old) | (old > 2 * new)
        problem = problem.with_gap(new)
        if moving.any():
            found = problem.resume(found, LOOSE)
    return problem, found
