"""Tuning the pull of the gaps towards the means."""

from __future__ import annotations

import numpy as np

from jbiplot_kernels.penalty import LOOSE, MOST_ROUNDS, Evidence, is_far, on_grid, suggested_step

from .attempts import Found
from .search import Problem


def suggested(problem: Problem, found: Found) -> np.ndarray:
    """The penalty that the residuals of a fit call for, in members that have gaps."""
    sheet, census = problem.sheet, problem.census
    evidence = Evidence(
        axes=found.axes[:, : problem.rank].astype(np.float64),
        residuals=problem.measure(found).across.residual.astype(np.float64),
        counts=census.counts[1 - sheet.axis],
        weights=sheet.short.weights,
        lines=np.count_nonzero(sheet.long.weights, axis=1),
        total=problem.total,
    )
    offsets = (side.design is not None for side in (sheet.short, sheet.long))
    return census.has_gaps * on_grid(suggested_step(evidence, problem.axes_used, *offsets))


def tune(problem: Problem, found: Found, moving: np.ndarray) -> tuple[Problem, Found]:
    """Fit loosely and update the `moving` members' penalties in turn, until they settle."""
    for _ in range(MOST_ROUNDS):
        if not moving.any():
            break
        old = problem.sheet.gap
        new = np.where(moving, suggested(problem, found), old)
        moving = is_far(new, old)
        problem = problem.with_gap(new)
        if moving.any():
            found = problem.resume(found, LOOSE)
    return problem, found
