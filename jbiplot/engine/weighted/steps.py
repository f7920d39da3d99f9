"""What each operation on a `Sheet` does with one tile."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jbiplot_kernels import als, variable_projection, weighted_als
from jbiplot_kernels.numerics import generic_vectors, reciprocal
from jbiplot_kernels.portable import replaced, xnp
from jbiplot_kernels.tiles import row_sums, times

from .sheet import Tile

_PROBE_STEPS = 5


class Attempt(NamedTuple):
    axes: Any
    warm_up: Any
    """Steps of subspace iteration on the table, which turn generic axes into a good start."""
    tolerance: Any
    limit: Any


class Measures(NamedTuple):
    """Weighted sums of squares of each line, or of each position across the lines."""

    residual: Any
    total: Any


def _each_line(tile: Tile, cells: Array, weights: Array) -> Array:
    return times(cells, weights[None], tile.by_column)[0]


def _each_across(tile: Tile, cells: Array, weights: Array) -> Array:
    return times(cells.T, weights[None], not tile.by_column)[0]


def moments(tile: Tile, _: None, *, of_lines: bool, binary: bool) -> tuple[Any, Any]:
    """The mass, sum and sum of squares of each line, or of each position across the lines."""
    w, z = tile.present.astype(tile.x.dtype) if binary else tile.observed(), tile.lines.z
    if of_lines:
        return None, [_each_line(tile, x, tile.across.weights) for x in (w, w * z, w * z * z)]
    return [_each_across(tile, x, tile.lines.weights) for x in (w, w * z, w * z * z)], None


def census(tile: Tile, _: None, *, weighted: bool) -> tuple[Any, Any]:
    """Counts of the cells that take part, what the weights are like, and the fingerprint."""
    present = tile.present.astype(tile.x.dtype)
    lines, across = ((x.weights > 0).astype(present.dtype) for x in (tile.lines, tile.across))
    counts = effective = mass = _each_line(tile, present, across)
    if weighted:
        # A weight that is negative or NaN, also at a gap, spoils the mass and so is noticed.
        checked = xnp.where(tile.given >= 0, tile.observed() + 0 * tile.given, xnp.nan)
        mass = _each_line(tile, checked, across)
        shares = tile.observed() * reciprocal(mass)[:, None]
        effective = reciprocal(_each_line(tile, shares * shares, across))
    mix = xnp.asarray(generic_vectors(tile.x.shape[1:], tile.x.dtype))
    fingerprint = _each_line(tile, xnp.where(xnp.isfinite(tile.x), tile.x, 0), mix)
    outputs = counts, mass, effective, fingerprint
    return _each_across(tile, present, lines), outputs


def sums(tile: Tile, axes: Array) -> tuple[als.Sums, None]:
    return als.axis_sums(tile.lines, tile.across, axes, tile.by_column), None


def search(tile: Tile, attempt: Attempt, *, newton: bool) -> tuple[tuple, None]:
    """Fit a whole table. Also returns a probe: roughly the leading axis of what the fit leaves."""
    lines, across, axes = tile.lines, tile.across, attempt.axes
    roots = xnp.sqrt(lines.weights[:, None] * across.weights)
    if not newton:
        rank = als.rank_of(axes, lines.v is not None)
        # Capped weights keep both weightless cells and a few heavy ones from deciding the start.
        capped = roots * lines.z * xnp.minimum(tile.observed(), 1)
        warm = als.power_steps(capped, axes[:rank], attempt.warm_up, across)
        axes = replaced(axes, np.s_[:rank], warm)
    solver = variable_projection if newton else weighted_als
    fit = solver(lines, across, axes, attempt.tolerance, attempt.limit)
    left = als.residuals(lines, across, fit.axes, als.regress_lines(lines, across, fit.axes))
    probe = xnp.asarray(generic_vectors((1, axes.shape[1]), axes.dtype))
    return (
        fit,
        als.power_steps(roots * tile.observed() * left, probe, _PROBE_STEPS, across)[0],
    ), None


def measure(tile: Tile, argument: tuple[Array, Array], *, unbounded: bool) -> tuple[Any, Any]:
    """Each line's own unknowns, and the sums of squares of the fit at given axes and probe."""
    (axes, probe), lines, across, w = argument, tile.lines, tile.across, tile.observed()
    own = als.regress_lines(lines, across, axes, tile.by_column)
    left = als.residuals(lines, across, axes, own)
    squares = w * left * left, w * lines.z * lines.z
    beyond = _each_line(tile, w * left, probe * xnp.sqrt(across.weights))
    # Only plain least squares can run off to infinity, which shows in the gaps' fitted values.
    sizes = [row_sums(x * x, tile.by_column) @ lines.weights for x in (left, lines.z) * unbounded]
    totals = Measures(*(_each_across(tile, x, lines.weights) for x in squares))
    outputs = Measures(*(_each_line(tile, x, across.weights) for x in squares))
    return (totals, beyond**2 @ lines.weights, sizes), (own.T, outputs)


def residual_cells(tile: Tile, axes: Array) -> tuple[None, Array]:
    """The residuals themselves, NaN at the gaps."""
    own = als.regress_lines(tile.lines, tile.across, axes, tile.by_column)
    left = als.residuals(tile.lines, tile.across, axes, own)
    return None, xnp.where(tile.present, left, xnp.nan).astype(xnp.float32)
