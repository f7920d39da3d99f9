"""Searches of whole tables, batched over members and over starts."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from jbiplot_kernels.numerics import generic_vectors

from . import steps
from .sheet import Sheet

STARTS = 24
"""In one batch."""
SWEEPS = 60
"""After this many, a search that has not converged is taken to be hard."""
MOST_SWEEPS = 3000
NEWTON_STEPS = 200

_MOST_BATCHES = 6
_CONVINCING = 9
"""Starts that must reach the best loss before no further batch is run."""
_FOLLOWED = 4
_ROUGH = 1e-4
_SAME_LOSS = 1e-5


class Found(NamedTuple):
    """One entry for each member."""

    axes: np.ndarray
    probe: np.ndarray
    loss: np.ndarray
    """With the gaps' penalty."""
    iterations: np.ndarray
    converged: np.ndarray
    starts: np.ndarray
    recurrences: np.ndarray

    def at(self, index: Any) -> Found:
        return Found(*(part[index] for part in self))

    def updated(self, index: Any, new: Found) -> Found:
        parts = [np.array(part) for part in self]
        for part, values in zip(parts, new, strict=True):
            part[index] = values
        return Found(*parts)


def generic_axes(sheet: Sheet, rank: int, count: int) -> np.ndarray:
    has_offsets = sheet.long.design is not None
    axes = generic_vectors((count, rank + has_offsets, sheet.size[1]), np.float64)
    axes[:, rank:] = 0
    return axes


def attempt(
    sheet: Sheet, axes: np.ndarray, warm_up: Any, tolerance: float, limit: int, newton: bool = False
) -> Found:
    """One search for each member of a stack, from its `axes`."""
    ones = np.ones(len(axes), np.int32)
    options = steps.Attempt(axes, (warm_up * ones).astype(np.int32), tolerance * ones, limit * ones)
    # A block should end within seconds even if every member runs to the limit.
    lines, d = sheet.size
    work = limit * lines * (axes[0].size ** 2 * axes.shape[1] // 20 if newton else d)
    how: dict[str, Any] = {"lapack": newton, "newton": newton, "on_host": 4}
    if sheet.runtime.on_cpu:
        how["most"] = 10**9 // (work + 1)
    (fit, probe), _ = sheet.run(steps.search, "fitting", options, **how)
    loss = np.where(np.isnan(fit.loss), np.inf, fit.loss)
    return Found(fit.axes, probe, loss, fit.iterations, fit.converged, ones, ones)


def carry_on(
    sheet: Sheet, found: Found, tolerance: float, limit: int, newton: bool = False
) -> Found:
    new = attempt(sheet, found.axes, 0, tolerance, limit, newton)
    iterations = found.iterations + new.iterations
    return new._replace(iterations=iterations, starts=found.starts, recurrences=found.recurrences)


def several_starts(
    sheet: Sheet, best: Found, rank: int, tolerance: float, thorough: bool = True
) -> Found:
    """The best of many starts for each member, with more of them where it does not recur.

    Unless `thorough`, there is one batch and nothing is pursued for long: enough for a start.
    """
    unsure = np.arange(len(best.loss))
    for batch in range(_MOST_BATCHES if thorough and _is_tiny(sheet, rank) else 1):
        axes = generic_axes(sheet, rank, STARTS + batch)[:STARTS]
        new = _batch(sheet.members(unsure), best.at(unsure), axes, rank, tolerance, thorough)
        best = best.updated(unsure, new)
        if not len(unsure := unsure[new.recurrences < _CONVINCING]):
            break
    return best


def _batch(
    sheet: Sheet, best: Found, axes: np.ndarray, rank: int, tolerance: float, thorough: bool
) -> Found:
    """All starts of all members run as one stack, and compete with each member's `best` so far."""
    count = len(best.loss)
    member = np.repeat(np.arange(count), STARTS)
    axes = np.tile(axes, (count, 1, 1))
    if sheet.short.tie is not None:
        # A grand mean may lie far off on either side, with an axis making up the difference.
        levels = np.tan(np.linspace(-1.5, 1.5, STARTS))
        axes[:, -1] = np.tile(levels, count)[:, None] * sheet.short.tie[member]
    warm_up = np.tile(np.arange(STARTS) % 3 == 0, count)
    new = attempt(sheet.members(member), axes, warm_up, _ROUGH, SWEEPS)
    new = Found(*(part.reshape(count, STARTS, *part.shape[1:]) for part in new))
    tried = Found(*(np.concatenate([a[:, None], b], 1) for a, b in zip(best, new, strict=True)))

    # Where the starts agree, the best needs only finishing. Elsewhere several are followed up.
    agree = (_is_least(sheet, tried.loss) & tried.converged).sum(axis=1) >= STARTS // 3
    several = STARTS + 1 if _is_tiny(sheet, rank) else _FOLLOWED
    follow = np.arange(STARTS + 1) < np.where(agree, 1, several)[:, None]
    chosen = np.nonzero(follow)[0], np.argsort(tried.loss, axis=1, kind="stable")[follow]
    finished = carry_on(sheet.members(chosen[0]), tried.at(chosen), tolerance, SWEEPS)
    if thorough and len(slow := np.flatnonzero(~finished.converged)):
        crawling = sheet.members(chosen[0][slow])
        finished = finished.updated(slow, _press_on(crawling, finished.at(slow), rank, tolerance))
    tried = tried.updated(chosen, finished)

    # Of equal losses, a converged one is the better answer.
    losses = np.full_like(tried.loss, np.inf)
    losses[chosen] = finished.loss + np.where(finished.converged, 0, 1e-8 * abs(finished.loss))
    winner = tried.at((np.arange(count), losses.argmin(axis=1)))
    recurrences = (_is_least(sheet, tried.loss) * tried.recurrences).sum(axis=1)
    return winner._replace(starts=best.starts + STARTS, recurrences=recurrences)


def _press_on(sheet: Sheet, found: Found, rank: int, tolerance: float) -> Found:
    """Newton steps if their matrices are small, and many more sweeps otherwise."""
    unknowns = found.axes[0].size
    small = unknowns <= 1024 and unknowns * sheet.size[0] * (rank + 1) <= 2**24
    return carry_on(sheet, found, tolerance, NEWTON_STEPS if small else MOST_SWEEPS, newton=small)


def _is_least(sheet: Sheet, losses: np.ndarray) -> np.ndarray:
    least = losses.min(axis=1, keepdims=True)
    rounding = 100 * np.finfo(losses.dtype).eps * sheet.size[0]
    return losses - least <= _SAME_LOSS * abs(least) + rounding


def _is_tiny(sheet: Sheet, rank: int) -> bool:
    """Whether a Newton step takes no more than about a millisecond."""
    lines, d = sheet.size
    return lines * rank * (d * (rank + 1)) ** 2 <= 2**24
