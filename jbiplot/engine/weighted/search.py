"""Looking for the lowest weighted loss: one good start, and more where the problem is hard."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np

from jbiplot_kernels import anderson
from jbiplot_kernels.als import Across
from jbiplot_kernels.numerics import generic_vectors, reciprocal

from . import steps
from .sheet import WHOLE_CELLS, Sheet
from .steps import Attempt, Measures
from .survey import Census

STARTS = 24
LOOSE = 1e-3
"""A tolerance at which the loss has about five digits: enough to compare and to steer by."""

_WARM_UP = 3
_FIRST_SWEEPS, _START_SWEEPS, _MOST_SWEEPS, _NEWTON_STEPS = 60, 60, 3000, 200
_POLISHED = 4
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


class Measured(NamedTuple):
    own: np.ndarray
    """(members, lines, rank or rank + 1): the lines' [a, r]."""
    lines: Measures
    across: Measures
    loss: np.ndarray
    following: np.ndarray
    """A lower bound of the largest singular value that the fit leaves."""
    diverges: np.ndarray


@dataclass(frozen=True)
class Problem:
    sheet: Sheet
    census: Census
    total: np.ndarray
    rank: int
    used: int | None = None
    """If given, the later axes stay zero, and the fit is only wanted roughly."""

    @property
    def axes_used(self) -> int:
        return self.rank if self.used is None else self.used

    @property
    def is_whole(self) -> bool:
        return self.sheet.is_stack or np.prod(self.sheet.size) <= WHOLE_CELLS

    @property
    def tolerance(self) -> float:
        if self.sheet.runtime.dtype == np.float32:
            return 1e-4
        return 1e-9 if self.is_whole else 1e-7

    def with_gap(self, gap: np.ndarray) -> Problem:
        return replace(self, sheet=replace(self.sheet, gap=gap))

    def first(self, tolerance: float) -> Found:
        """The search from one good start."""
        axes = np.repeat(self._generic(1), len(self.total), axis=0)
        axes[:, self.axes_used : self.rank] = 0
        if self.is_whole:
            return self._attempt(self._whole(), axes, _WARM_UP, tolerance, _FIRST_SWEEPS)
        # A sample of the lines is searched in full, and its answer starts the passes.
        sheet = self.sheet.sample()
        sample = replace(self, sheet=replace(sheet, gap=np.maximum(sheet.gap, 1e-4)))
        found = self._attempt(sample.sheet, axes, _WARM_UP, LOOSE, _FIRST_SWEEPS)
        if self.used is None and sample.is_hard(found, sample.measure(found)).any():
            found = sample._several(sample.sheet, found, LOOSE, newton=False)
        return self.resume(found._replace(iterations=0 * found.iterations), tolerance)

    def resume(self, found: Found, tolerance: float, limit: int | None = None) -> Found:
        """The search carried on from `found`, whose problem may have been slightly different."""
        if self.is_whole:
            return self._carry_on(self._whole(), found, tolerance, limit or _FIRST_SWEEPS)
        return self._stream(
            found, tolerance, limit or (_MOST_SWEEPS if self.used is None else _FIRST_SWEEPS)
        )

    def settle(self, found: Found) -> tuple[Found, Measured]:
        """The final answer: hard members are searched again from many starts."""
        measured = self.measure(found)
        hard = np.flatnonzero(self.is_hard(found, measured))
        if not self.is_whole or not len(hard):
            return found, measured
        better = self._several(self._whole().members(hard), found.at(hard), self.tolerance)
        found = found.updated(hard, better)
        return found, self.measure(found)

    def measure(self, found: Found) -> Measured:
        sheet = self.sheet
        unbounded = bool((self.census.has_gaps & (sheet.gap == 0)).any())
        (across, beyond, sizes), (own, lines) = sheet.run(
            steps.measure, "scores", (found.axes, found.probe), unbounded=unbounded
        )
        loss = (lines.residual * sheet.long.weights).sum(axis=1)
        # Residuals are 0 at the gaps, which shrinks a direction by the share of cells observed.
        share = (self.census.counts[1] / self.census.counts[0].shape[1]).mean(axis=1)
        diverges = sizes[0] > 1e5 * sizes[1] if sizes else np.zeros(len(loss), bool)
        return Measured(own, lines, across, loss, np.sqrt(beyond) / share, diverges)

    def axis_squares(self, measured: Measured) -> np.ndarray:
        """(members, rank), increasing: the weighted sums of squares of the principal scores."""
        weights, design = self.sheet.long.weights[..., None], self.sheet.long.design
        scores = np.nan_to_num(measured.own[..., : self.rank].astype(np.float64))
        gram = scores.mT @ (weights * scores)
        if design is not None and self.sheet.short.tie is None:
            mean = scores.mT @ (weights * design[..., None])
            gram -= mean @ mean.mT * reciprocal((weights[..., 0] * design**2).sum(1))[:, None, None]
        return np.maximum(np.linalg.eigvalsh(gram), 0)

    def is_hard(self, found: Found, measured: Measured) -> np.ndarray:
        """Whether another start might do better.

        That is so if what is left rivals the weakest axis, or if lines have so few cells for each
        unknown that a wrong fit can leave little.
        """
        weakest = np.sqrt(self.axis_squares(measured)[:, 0])
        plenty = self.census.effective / measured.own.shape[-1]
        clear = measured.following < weakest * np.clip(0.1 * (plenty - 1), 0, 0.7)
        is_exact = measured.loss <= (1e3 * np.finfo(measured.own.dtype).eps) ** 2 * self.total
        easy = (clear & (self.sheet.short.tie is None)) | is_exact
        return ~(easy & found.converged & ~measured.diverges)

    def _whole(self) -> Sheet:
        return self.sheet if self.sheet.is_stack else self.sheet.sample()

    def _generic(self, count: int) -> np.ndarray:
        has_offsets = self.sheet.long.design is not None
        axes = generic_vectors((count, self.rank + has_offsets, self.sheet.size[1]), np.float64)
        axes[:, self.rank :] = 0
        return axes

    def _attempt(
        self,
        sheet: Sheet,
        axes: np.ndarray,
        warm_up: Any,
        tolerance: float,
        limit: int,
        newton: bool = False,
    ) -> Found:
        ones = np.ones(len(axes), np.int32)
        attempt = Attempt(axes, (warm_up * ones).astype(np.int32), tolerance * ones, limit * ones)
        (fit, probe), _ = sheet.run(steps.search, "fitting", attempt, lapack=newton, newton=newton)
        return Found(fit.axes, probe, fit.loss, fit.iterations, fit.converged, ones, ones)

    def _carry_on(
        self, sheet: Sheet, found: Found, tolerance: float, limit: int, newton: bool = False
    ) -> Found:
        new = self._attempt(sheet, found.axes, 0, tolerance, limit, newton)
        return found._replace(
            **{
                **new._asdict(),
                "starts": found.starts,
                "recurrences": found.recurrences,
                "iterations": found.iterations + new.iterations,
            }
        )

    def _several(self, sheet: Sheet, first: Found, tolerance: float, newton: bool = True) -> Found:
        """The best of `STARTS` starts for each member of `sheet`, all run as one stack."""
        count, others = len(first.loss), STARTS - 1
        member = np.repeat(np.arange(count), others)
        axes = np.tile(self._generic(others), (count, 1, 1))
        if sheet.short.tie is not None:
            # A grand mean may lie far off on either side, with an axis making up the difference.
            levels = np.tan(np.linspace(-1.5, 1.5, others))
            axes[:, -1] = np.tile(levels, count)[:, None] * sheet.short.tie[member]
        warm_up = np.tile(np.arange(others) % 3 == 0, count)
        new = self._attempt(sheet.members(member), axes, warm_up, LOOSE / 10, _START_SWEEPS)
        tried = Found(
            *(
                np.concatenate([old[:, None], part.reshape(count, others, *part.shape[1:])], axis=1)
                for old, part in zip(first, new, strict=True)
            )
        )
        tried = tried._replace(loss=np.nan_to_num(tried.loss, nan=np.inf))
        members, order = np.arange(count), np.argsort(tried.loss, axis=1, kind="stable")
        agree = self._recurrences(tried.loss, tried.converged)

        # Where the starts agree, the best needs only finishing. Elsewhere several are followed up.
        follow = np.arange(STARTS) < np.where(agree >= STARTS // 4, 1, _POLISHED)[:, None]
        chosen = np.nonzero(follow)[0], order[follow]
        finished = self._finish(sheet.members(chosen[0]), tried.at(chosen), tolerance, newton)
        tried = tried.updated(chosen, finished)
        losses = np.full_like(tried.loss, np.inf)
        # Of equal losses, a converged one is the better answer.
        losses[chosen] = np.nan_to_num(
            finished.loss + abs(finished.loss) * 1e-8 * ~finished.converged, nan=np.inf
        )
        best = tried.at((members, losses.argmin(axis=1)))
        recurrences = np.maximum(self._recurrences(tried.loss, True), 1)
        return best._replace(starts=np.full(count, STARTS), recurrences=recurrences)

    def _recurrences(self, losses: np.ndarray, converged: Any) -> np.ndarray:
        least = losses.min(axis=1, keepdims=True)
        rounding = 100 * np.finfo(losses.dtype).eps * self.total.max()
        return ((losses - least <= _SAME_LOSS * abs(least) + rounding) & converged).sum(axis=1)

    def _finish(self, sheet: Sheet, found: Found, tolerance: float, newton: bool) -> Found:
        """Sweep on; what still crawls gets Newton steps if it is small, else many more sweeps."""
        found = self._carry_on(sheet, found, tolerance, _FIRST_SWEEPS)
        slow = np.flatnonzero(~found.converged)
        if not len(slow) or not newton:
            return found
        unknowns = found.axes[0].size
        small = unknowns <= 1024 and unknowns * sheet.size[0] * (self.rank + 1) <= 2**24
        limit = _NEWTON_STEPS if small else _MOST_SWEEPS
        return found.updated(
            slow, self._carry_on(sheet.members(slow), found.at(slow), tolerance, limit, small)
        )

    def _stream(self, found: Found, tolerance: float, limit: int) -> Found:
        sheet, runtime = self.sheet, self.sheet.runtime
        fixed = (
            Across(sheet.short.weights, sheet.short.design, sheet.short.tie),
            self.total,
            [tolerance],
        )
        across, total, accuracy = jax.tree.map(
            lambda x: np.asarray(x, runtime.dtype)[0], (*fixed[:2], np.array(fixed[2]))
        )
        search = runtime.call(anderson.start_search, found.axes[0].astype(runtime.dtype))
        has_offsets = sheet.long.design is not None
        for _ in range(limit):
            sums = sheet.run(steps.sums, "iterating", np.asarray(search.trial)[None])[0]
            arguments = search, jax.tree.map(lambda x: x[0], sums), across, total, accuracy
            search = runtime.call(anderson.advance, *arguments, has_offsets=has_offsets)
            if search.converged:
                break
        axes, loss, sweeps, converged = (np.asarray(x)[None] for x in search[1:5])
        return found._replace(
            axes=axes, loss=loss, iterations=found.iterations + sweeps, converged=converged
        )
