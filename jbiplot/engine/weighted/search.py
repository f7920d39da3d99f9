"""Looking for the lowest weighted loss: one good start, and more where the problem is hard."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from jbiplot_kernels import Across, anderson
from jbiplot_kernels.numerics import reciprocal
from jbiplot_kernels.penalty import LOOSE

from .. import host
from ..runtime import Runtime
from . import attempts, steps
from .attempts import Found
from .sheet import WHOLE_CELLS, Sheet
from .steps import Measures
from .survey import Census

_WARM_UP = 3


def final_tolerance(runtime: Runtime, is_whole: bool) -> float:
    if runtime.dtype == np.float32:
        return 1e-4
    return 1e-9 if is_whole else 1e-6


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
        return self.sheet.is_stack or math.prod(self.sheet.size) <= WHOLE_CELLS

    @property
    def tolerance(self) -> float:
        return final_tolerance(self.sheet.runtime, self.is_whole)

    def with_gap(self, gap: np.ndarray) -> Problem:
        return replace(self, sheet=replace(self.sheet, gap=gap))

    def first(self, tolerance: float) -> Found:
        """The search from one good start."""
        axes = np.repeat(attempts.generic_axes(self.sheet, self.rank, 1), len(self.total), axis=0)
        axes[:, self.axes_used : self.rank] = 0
        if self.is_whole:
            return attempts.attempt(self._as_stack(), axes, _WARM_UP, tolerance, attempts.SWEEPS)
        # A sample of the lines is searched in full, and its answer starts the passes.
        sample = replace(self, sheet=self._as_stack()).with_gap(np.maximum(self.sheet.gap, 1e-4))
        found = attempts.attempt(sample.sheet, axes, _WARM_UP, LOOSE, attempts.SWEEPS)
        if self.used is None and sample.is_hard(found, sample.measure(found), LOOSE).any():
            found = attempts.several_starts(sample.sheet, found, self.rank, LOOSE, thorough=False)
        return self.resume(found._replace(iterations=0 * found.iterations), tolerance)

    def resume(self, found: Found, tolerance: float, limit: int | None = None) -> Found:
        """The search carried on from `found`, whose problem may have been slightly different."""
        if self.is_whole:
            return attempts.carry_on(self._as_stack(), found, tolerance, limit or attempts.SWEEPS)
        patience = attempts.MOST_SWEEPS if self.used is None else attempts.SWEEPS
        return self._stream(found, tolerance, limit or patience)

    def settle(self, found: Found) -> tuple[Found, Measured]:
        """The final answer: hard members are searched again from many starts."""
        measured = self.measure(found)
        if not self.is_whole or not (hard := self.is_hard(found, measured, self.tolerance)).any():
            return found, measured
        sheet = self._as_stack().members(np.flatnonzero(hard))
        better = attempts.several_starts(sheet, found.at(hard), self.rank, self.tolerance)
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
        following = np.sqrt(beyond) / self.census.share
        diverges = sizes[0] > 1e5 * sizes[1] if unbounded else np.zeros(len(loss), bool)
        return Measured(own, lines, across, loss, following, diverges & self.census.has_gaps)

    def axis_squares(self, measured: Measured) -> np.ndarray:
        """(members, rank), increasing: the weighted sums of squares of the principal scores."""
        weights, design = self.sheet.long.weights[..., None], self.sheet.long.design
        scores = np.nan_to_num(measured.own[..., : self.rank].astype(np.float64))
        gram = scores.mT @ (weights * scores)
        if design is not None and self.sheet.short.tie is None:
            mean = scores.mT @ (weights * design[..., None])
            gram -= mean @ mean.mT * reciprocal(design[:, None] ** 2 @ weights)
        return np.maximum(np.linalg.eigvalsh(gram), 0)

    def is_hard(self, found: Found, measured: Measured, tolerance: float) -> np.ndarray:
        """Whether another start might do better.

        In simulations a first start ended in a local minimum only after converging slowly, and then
        only with many gaps or if what it left rivalled its weakest axis: the fewer cells for each
        unknown, the sooner.
        """
        left = measured.following * reciprocal(np.sqrt(self.axis_squares(measured)[:, 0]))
        plenty = self.census.effective / measured.own.shape[-1]
        quick = (found.iterations <= -1.6 * math.log10(tolerance)) & (plenty >= 3)
        allowed = np.clip(0.12 * (plenty - 1), 0, 0.9) * (self.census.share > 0.6)
        clear = left < np.maximum(allowed, 0.7 * quick)
        is_exact = measured.loss <= (1e3 * np.finfo(measured.own.dtype).eps) ** 2 * self.total
        easy = (clear & (self.sheet.short.tie is None)) | is_exact
        return ~(easy & found.converged & ~measured.diverges)

    def _as_stack(self) -> Sheet:
        return self.sheet if self.sheet.is_stack else self.sheet.sample()

    def _stream(self, found: Found, tolerance: float, limit: int) -> Found:
        """One pass over the table for each sweep."""
        sheet, runtime = self.sheet, self.sheet.runtime
        across = Across(sheet.short.weights, sheet.short.design, sheet.short.tie)
        given = found.axes, across, self.total, np.array([tolerance])
        axes, *fixed = jax.tree.map(lambda x: np.asarray(x[0], runtime.dtype), given)
        has_offsets = sheet.long.design is not None
        search = host.call(runtime, anderson.start_search, axes)
        for _ in range(limit):
            sums = sheet.run(steps.sums, "iterating", np.asarray(search.trial)[None])[0]
            sums = jax.tree.map(lambda x: x[0], sums)
            search = host.call(
                runtime, anderson.advance, search, sums, *fixed, has_offsets=has_offsets
            )
            search = runtime.cluster.agreed(search)
            if search.converged:
                break
        search = jax.tree.map(lambda x: np.asarray(x)[None], search)
        iterations = found.iterations + search.sweeps
        return found._replace(
            axes=search.axes, loss=search.loss, iterations=iterations, converged=search.converged
        )
