"""A weighted, incomplete or robust fit from start to end."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import jax
import numpy as np

from jbiplot_kernels import Components, TruncatedSVD
from jbiplot_kernels.centering import Center, Scale
from jbiplot_kernels.numerics import reciprocal
from jbiplot_kernels.penalty import FIRST_GUESS, LOOSE

from ...tables import Table
from ...tables.coverage import check_coverage, invalid_weights
from ..members import each_member
from ..runtime import Runtime
from ..single import OutOfRange
from . import penalty, robust
from .attempts import Found
from .canonical import canonical
from .robust import Trust
from .search import Measured, Problem
from .sheet import WHOLE_CELLS, Sheet
from .survey import Baseline, Census, standardize, take_census


class Options(NamedTuple):
    rank: int
    center: Center
    scale: Scale
    penalty: float | None = None
    robust: bool = False


class WeightedComponents(NamedTuple):
    """One entry for each member. Sums of squares are weighted, and about the baseline."""

    components: Components
    row_residuals: np.ndarray
    column_residuals: np.ndarray
    baseline_row_offset: np.ndarray | None
    baseline_offset: np.ndarray
    penalty: np.ndarray
    mean_weight: np.ndarray
    gaps: np.ndarray
    iterations: np.ndarray
    converged: np.ndarray
    diverges: np.ndarray
    starts: np.ndarray
    recurrences: np.ndarray
    fingerprint: np.ndarray
    line_weights: np.ndarray
    trust: Trust | None


def each_part(run: Callable, table: Table, runtime: Runtime, *arrays: Any) -> Any:
    """`run`(table, runtime, *arrays) on the table or stack, or member by member if those are large.

    Its results have a leading axis of members.
    """
    if not table.is_stack or table.shape[1] * table.shape[2] <= WHOLE_CELLS:
        return run(table, runtime, *arrays)
    return jax.tree.map(lambda x: x[:, 0], each_member(run, table, runtime, *arrays))


def fit_weighted(
    table: Table,
    weights: Table | None,
    row_weights: np.ndarray | None,
    runtime: Runtime,
    options: Options,
) -> WeightedComponents:
    """The fit of a table or stack whose cells have `weights` or are missing."""
    arrays, is_stack = (weights, row_weights), table.is_stack

    @cache
    def whole() -> Sheet:
        return Sheet.open(table, weights, row_weights, runtime)

    def sheet(part: Table, *arguments: Any) -> Sheet:
        """Both rounds share one, so that a device is sent the table only once."""
        return whole() if part is table else Sheet.open(part, *arguments)

    def count(table: Table, runtime: Runtime, weights: Any, row_weights: Any) -> Census:
        return take_census(sheet(table, weights, row_weights, runtime))

    def fit(table: Table, runtime: Runtime, weights: Any, row_weights: Any, census: Census) -> Any:
        # A member taken from a stack has lost the leading axis that the engine expects.
        if is_stack and not table.is_stack:
            census = jax.tree.map(lambda x: np.asarray(x)[None], census)
        return Fitter(sheet(table, weights, row_weights, runtime), census, options).run()

    with runtime.running():
        try:
            census = each_part(count, table, runtime, *arrays)
            offsets = [options.center in kinds for kinds in (("rows", "both"), ("columns", "both"))]
            needed = [options.rank + (extra and options.penalty == 0) for extra in offsets]
            check_coverage(table, weights, row_weights, census.counts, options.rank, needed)
            found = each_part(fit, table, runtime, *arrays, census)
        except OutOfRange:
            raise invalid_weights(table, weights) from None
    return found if table.is_stack else jax.tree.map(lambda x: x[0, ...], found)


def _retuned(
    problem: Problem, found: Found, measured: Measured, improved: np.ndarray
) -> tuple[Problem, Found, Measured]:
    """A better minimum has other residuals, which call for another penalty."""
    if not improved.any():
        return problem, found, measured
    problem, found = penalty.tune(problem, found, improved)
    found = problem.resume(found, problem.tolerance)
    if found.converged.all():
        return problem, found, problem.measure(found)
    return problem, *problem.settle(found)


def _held(problem: Problem, found: Found, measured: Measured) -> tuple[Problem, Found, Measured]:
    """A pull too faint to hold a table without a minimum is made stronger."""
    while (weak := ~found.converged & problem.census.has_gaps & (problem.sheet.gap < 0.01)).any():
        gap = problem.sheet.gap
        problem = problem.with_gap(np.where(weak, np.clip(np.sqrt(gap), 1e-4, 0.02), gap))
        found, measured = problem.settle(problem.resume(found, problem.tolerance))
    return problem, found, measured


@dataclass
class Fitter:
    """One table, or one stack of small ones."""

    bare: Sheet
    """With the weights as given."""
    census: Census
    options: Options
    baseline: Baseline = field(init=False)
    """Of the problem last standardised."""

    @cached_property
    def row_unit(self) -> np.ndarray:
        """(members,): the mean of the positive row weights."""
        weights = self.bare.margins[0].weights
        return weights.sum(axis=1) / np.count_nonzero(weights, axis=1)

    def pose(
        self, sheet: Sheet, trust: Trust | None = None, keep: Problem | None = None
    ) -> Problem:
        """The problem with weights of mean 1, standardised anew unless there is one to `keep`."""
        row_weights, trusted = self.bare.margins[0].weights, None
        if trust is not None:
            cells = trust.cells if sheet.is_stack else trust.cells[0]
            given = [np.asarray(source.cells) for source in self.bare.sources[1:]]
            trusted = sheet.weighted(cells * (given[0] > 0) if given else cells)
            sheet = sheet.weighted(cells * given[0].astype(np.float64)) if given else trusted
            row_weights = row_weights * trust.rows
        sheet = sheet.having(0, weights=row_weights / self.row_unit[:, None])
        sheet = replace(sheet, unit=reciprocal(self.census.mean_weight))
        if keep is not None:
            return replace(keep, sheet=sheet)
        center, scale = self.options.center, self.options.scale
        sheet, self.baseline = standardize(sheet, self.census, center, scale, trusted)
        return Problem(sheet, self.census, self.baseline.total, self.options.rank)

    def run(self) -> WeightedComponents:
        options, census = self.options, self.census
        automatic = options.penalty is None and census.has_gaps.any()
        gap = census.has_gaps * (FIRST_GUESS if options.penalty is None else options.penalty)
        trust, spread = robust.first_trust(self.bare) if options.robust else (None, None)
        problem = self.pose(replace(self.bare, gap=gap), trust)
        provisional = automatic or options.robust
        found = problem.first(LOOSE if provisional else problem.tolerance)
        settled = np.ones(len(gap), bool)
        if trust is not None and spread is not None:
            problem, found, trust, settled = robust.adapt(
                problem, found, trust, spread, self._reweigh
            )
        elif automatic:
            problem, found = penalty.tune(problem, found, census.has_gaps)
        if provisional:
            found = problem.resume(found, problem.tolerance)
        before = found.loss
        found, measured = problem.settle(found)
        if automatic:
            problem, found, measured = _retuned(problem, found, measured, found.loss < 0.9 * before)
            problem, found, measured = _held(problem, found, measured)
        found = found._replace(converged=found.converged & settled & ~measured.diverges)
        return self._report(problem, found, measured, trust)

    def _reweigh(self, problem: Problem, found: Found, trust: Trust, refresh: bool) -> Problem:
        if not refresh:
            return self.pose(problem.sheet, trust, problem)
        problem = self.pose(problem.sheet, trust)
        if self.options.penalty is None and self.census.has_gaps.any():
            return problem.with_gap(penalty.suggested(problem, found))
        return problem

    def _report(
        self, problem: Problem, found: Found, measured: Measured, trust: Trust | None
    ) -> WeightedComponents:
        sheet, census, baseline = problem.sheet, self.census, self.baseline
        row_weights = sheet.margins[0].weights * self.row_unit[:, None]
        axes = canonical(
            sheet,
            baseline,
            self.options.center,
            found.axes,
            measured.own,
            problem.rank,
            row_weights,
        )
        rows, columns = (
            (measured.across, measured.lines) if sheet.axis else (measured.lines, measured.across)
        )
        unit = (baseline.norm**2 * census.mean_weight)[:, None]
        column_unit = unit * self.row_unit[:, None]
        following = measured.following * baseline.norm * np.sqrt(self.row_unit)
        svd: dict[str, Any] = {
            "scores": axes.scores,
            "singular_values": axes.singular_values,
            "loadings": axes.loadings,
            "next_singular_value": np.minimum(following, axes.singular_values[:, -1]),
            "loss": measured.loss * column_unit[:, 0],
            "residual": np.where(found.converged, problem.tolerance, np.inf),
            "status": ~found.converged,
        }
        parts: Any = (
            axes.row_offset,
            axes.offset,
            baseline.scale,
            rows.total * unit,
            columns.total * column_unit,
        )
        return WeightedComponents(
            components=Components(TruncatedSVD(**svd), *parts),
            row_residuals=rows.residual * unit,
            column_residuals=columns.residual * column_unit,
            baseline_row_offset=baseline.row_offset,
            baseline_offset=baseline.offset,
            penalty=sheet.gap,
            mean_weight=census.mean_weight,
            gaps=(census.counts[1].shape[1] - census.counts[0]).sum(axis=1).astype(np.int64),
            iterations=found.iterations,
            converged=found.converged,
            diverges=measured.diverges,
            starts=found.starts,
            recurrences=found.recurrences,
            fingerprint=census.fingerprint,
            line_weights=census.line_weights,
            trust=trust,
        )
