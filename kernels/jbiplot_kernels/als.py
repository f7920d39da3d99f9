"""Gabriel and Zamir's criss-cross regressions: lower-rank approximation with any weights.

A table is n *lines* of length d, fitted by  z_ij ~ a_i'b_j + r_i u_j + v_i m_j  with known u and v.
The lines' own unknowns (a, r) follow from the rest by regression, so a search moves only
`axes` = [B; m] (rank or rank + 1, d). Every function is for one table: `vmap` them over stacks.
"""

from typing import NamedTuple

import jax
from jax import Array, lax

from .elimination import eliminate, packed_products, solve, solve_packed, unpacked
from .numerics import highest_precision, reciprocal
from .portable import fori_loop, is_on_host, xnp
from .tiles import times


class Lines(NamedTuple):
    """All or some of a table's lines. Cell ij weighs weights_i w_ij `Across.weights`_j."""

    z: Array
    """(n, d)"""
    w: Array
    """(n, d)"""
    wz: Array
    """(n, d): their product."""
    weights: Array
    """(n,)"""
    v: Array | None = None
    """(n,): None if there are no offsets m."""


class Across(NamedTuple):
    """What all the lines share."""

    weights: Array
    """(d,)"""
    u: Array | None = None
    """(d,): None if there are no offsets r."""
    tie: Array | None = None
    """(d,): if given, m is a multiple of it, as a grand mean is."""


class Sums(NamedTuple):
    """The normal equations of the axes, for the factors [a; v; r]. They add up over lines."""

    packed: Array
    right: Array


class Sweep(NamedTuple):
    loss: Array
    """At the axes that were swept."""
    gain: Array
    """By how much the regression for the axes lowers it: a scaled, squared gradient."""
    axes: Array
    """The next ones."""


def rank_of(axes: Array, has_offsets: bool) -> int:
    return len(axes) - has_offsets


def stacked(*rows: Array | None) -> Array:
    return xnp.concatenate([x if x.ndim == 2 else x[None] for x in rows if x is not None])


def line_design(axes: Array, across: Across, has_offsets: bool) -> Array:
    """[B; u; m]: what multiplies a line's [a; r; v]."""
    rank = rank_of(axes, has_offsets)
    return stacked(axes[:rank], across.u, axes[rank:])


@highest_precision
def regress_lines(lines: Lines, across: Across, axes: Array, by_column: bool = False) -> Array:
    """Each line's best [a; r] (rank or rank + 1, n). One product gives all normal equations."""
    design = line_design(axes, across, lines.v is not None)
    free = rank_of(design, lines.v is not None)
    normal = times(lines.w, packed_products(design) * across.weights, by_column)
    right = times(lines.wz, design[:free] * across.weights, by_column)
    if lines.v is not None:
        right -= normal[-1 - free : -1] * lines.v
    return solve_packed(normal, right)


@highest_precision
def residuals(lines: Lines, across: Across, axes: Array, own: Array) -> Array:
    """z minus its fit (n, d), from the lines' `own` [a; r]."""
    factors, design = stacked(own, lines.v), line_design(axes, across, lines.v is not None)
    if len(design) > 4:
        return lines.z - factors.T @ design
    return lines.z - sum(left[:, None] * right for left, right in zip(factors, design, strict=True))


@highest_precision
def axis_sums(lines: Lines, across: Across, axes: Array, by_column: bool = False) -> Sums:
    """Both half-steps' work on these lines, while they are in cache."""
    own, rank = regress_lines(lines, across, axes, by_column), rank_of(axes, lines.v is not None)
    factors = stacked(own[:rank], lines.v, own[rank:])
    packed = times(lines.w.T, packed_products(factors) * lines.weights, not by_column)
    return Sums(packed, times(lines.wz.T, factors * lines.weights, not by_column))


def whole_sums(lines: Lines, across: Across, axes: Array) -> Sums:
    """`axis_sums` of any number of lines. A CPU takes them in pieces that fit its cache."""
    n, d = lines.z.shape
    size = max(64, min(2**14 // d, 512))
    if is_on_host() or n < 4 * size:
        return axis_sums(lines, across, axes)

    def piece(first: Array | int) -> Sums:
        start = xnp.minimum(first, n - size)
        own = jax.tree.map(lambda x: lax.dynamic_slice_in_dim(x, start, size), lines)
        is_new = start + xnp.arange(size) >= first
        return axis_sums(own._replace(weights=own.weights * is_new), across, axes)

    def in_pieces() -> Sums:
        zeros = jax.tree.map(xnp.zeros_like, jax.eval_shape(piece, 0))
        return fori_loop(
            -(-n // size), lambda i, sums: jax.tree.map(xnp.add, sums, piece(i * size)), zeros
        )

    return lax.platform_dependent(cpu=in_pieces, default=lambda: axis_sums(lines, across, axes))


def regress_axes(normal: Array, right: Array, across: Across) -> Array:
    """The solutions (k, d) of the axes' normal equations, with their last row tied if asked."""
    if across.tie is None:
        return solve(normal, right)
    system = eliminate(xnp.concatenate([normal, right[:, None]], axis=1), len(normal) - 1)
    tie = across.tie * across.weights
    level = (tie * system[-1, -1]).sum() * reciprocal((tie * across.tie * system[-1, -2]).sum())
    return stacked(system[:-1, -1] - system[:-1, -2] * level * across.tie, level * across.tie)


def sweep(sums: Sums, across: Across, axes: Array, total: Array, has_offsets: bool) -> Sweep:
    """Finish a sweep from the `sums` over all lines. `total` is the weighted sum of z squared."""
    normal, free, current = unpacked(sums.packed), len(axes), stacked(axes, across.u)
    gradient = sums.right - (normal * current).sum(axis=1)
    loss = total - (across.weights * current * (sums.right + gradient)).sum()
    change = regress_axes(normal[:free, :free], gradient[:free], across)
    gain = (across.weights * change * gradient[:free]).sum()
    return Sweep(loss, abs(gain), orthonormalized(axes + change, across, has_offsets))


def orthonormalized(axes: Array, across: Across, has_offsets: bool) -> Array:
    """Axes with the same fits, made orthonormal and orthogonal to u. Zero axes stay zero."""
    rows = stacked(across.u, axes)
    count = rank_of(rows, has_offsets)

    def step(j: Array, rows: Array) -> Array:
        unit = rows[j] * reciprocal(xnp.linalg.norm(rows[j]))
        index = xnp.arange(len(rows))[:, None]
        later = (index > j) & ((index < count) | (across.tie is None))
        rows = rows - xnp.where(later, (rows * unit).sum(axis=1, keepdims=True), 0) * unit
        return xnp.where(index == j, unit, rows)

    return fori_loop(count, step, rows)[len(rows) - len(axes) :]


def is_converged(gain: Array, loss: Array, total: Array, tolerance: Array) -> Array:
    """Whether the gradient is within `tolerance` of the residuals' size, or at rounding level."""
    rounding = 30 * xnp.finfo(gain.dtype).eps
    return gain <= tolerance**2 * abs(loss) + rounding**2 * total


@highest_precision
def power_steps(y: Array, vectors: Array, count: Array | int, across: Across) -> Array:
    """`count` steps of subspace iteration towards the leading right singular vectors of y."""

    def step(_: Array, vectors: Array) -> Array:
        return orthonormalized(times(y.T, times(y, vectors), True), across, False)

    return fori_loop(count, step, vectors)
