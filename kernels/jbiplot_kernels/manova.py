"""The statistics of a multivariate linear model for many resamples, and its robust weights."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .draws import below, draw_orders, split_mix
from .elimination import half_solve
from .numerics import UNCHECKED, highest_precision, transposed
from .portable import xnp
from .tridiagonal import leading_eigh

SIDE = 32
"""A grid of replicates is this wide and this long."""
ROWS = 512
"""Of the data, at a time."""


@highest_precision
def null_statistics(
    key: Array,
    grid: Array,
    basis: Array,
    residuals: Array,
    count: Array,
    *,
    tested: int,
    scheme: str,
    statistic: str,
    parts: int = 1,
) -> Array:
    """A test `statistic` for each of the `SIDE`^2 replicates of the numbered `grid`.

    The design's `basis` (n, q) and the `residuals` (n, p) have orthonormal columns, with zeros
    after `count` rows; n is at most `ROWS` or a multiple of it. The first columns of the basis are
    `tested`. `scheme` is "permutation", "wild" or "bootstrap". The last may be cut into `parts`,
    which `grid` then numbers.
    """
    total = jnp.eye(residuals.shape[1], dtype=basis.dtype)[..., None]
    if scheme == "bootstrap":
        numbers = grid * SIDE**2 // parts + jnp.arange(SIDE**2 // parts).reshape(-1, SIDE)
        found = lax.map(lambda own: _redrawn(split_mix(key, own), basis, residuals, count), numbers)
        effects, total = (jnp.moveaxis(x.reshape(-1, *x.shape[2:]), 0, 2) for x in found)
    else:
        numbers = grid * 2 * SIDE + jnp.arange(2 * SIDE)
        effects = _crossed(key, numbers, basis, residuals, count, scheme == "wild")
    own = effects[:, :tested]
    if scheme == "bootstrap" or basis.shape[1] > tested:
        own = half_solve(total - _products(effects[:, tested:]), own)[0]
    return statistic_of(own if len(own) < tested else own.swapaxes(0, 1), statistic)


def _crossed(
    key: Array, numbers: Array, basis: Array, residuals: Array, count: Array, signed: bool
) -> Array:
    """(p, q, replicates): every shuffle or signing of the basis times every one of the residuals.

    So a few draws and one matrix product give many replicates, of which any two are independent.
    The first of grid 0 is the data as they are.
    """
    (n, p), is_data = residuals.shape, (numbers == 0) | (numbers == SIDE)

    def side_by_side() -> Array:
        return draw_orders(key, numbers, count, n)

    def in_turn() -> Array:
        return lax.map(lambda x: draw_orders(key, x[None], count, n)[:, 0], numbers).T

    # Long shuffles side by side overflow a CPU's cache.
    on_cpu = in_turn if n > 2**13 else side_by_side
    orders = None if signed else lax.platform_dependent(cpu=on_cpu, default=side_by_side)

    def products(rows: Array) -> Array:
        if orders is None:
            bits = split_mix(split_mix(key, numbers), rows[:, None])
            signs = jnp.where((bits >> 63 == 0) | is_data, 1, -1).astype(basis.dtype)[..., None]
            x, y = basis[rows, None] * signs[:, :SIDE], residuals[rows, None] * signs[:, SIDE:]
        else:
            own = lax.dynamic_slice_in_dim(orders, rows[0], len(rows))
            own = jnp.where(is_data | (rows >= count)[:, None], rows[:, None], own)
            x = basis.at[own[:, :SIDE]].get(**UNCHECKED)
            y = residuals.at[own[:, SIDE:]].get(**UNCHECKED)
        return transposed(x.reshape(len(rows), -1)) @ y.reshape(len(rows), -1)

    found = _summed(products, n).reshape(SIDE, -1, SIDE, p)
    return found.transpose(3, 1, 0, 2).reshape(p, -1, SIDE**2)


def _redrawn(keys: Array, basis: Array, residuals: Array, count: Array) -> tuple[Array, Array]:
    """The products of rows drawn with replacement with the basis (b, p, q), and with themselves."""

    def products(rows: Array) -> tuple[Array, Array]:
        sample = residuals.at[below(split_mix(keys[:, None], rows), count)].get(**UNCHECKED)
        sample = transposed(sample * (rows < count)[:, None])
        return sample @ basis[rows], sample @ sample.mT

    return _summed(products, len(basis))


def _summed(function: Callable[[Array], Any], n: int) -> Any:
    pieces = jnp.arange(n, dtype=np.int32).reshape(-1, min(n, ROWS))
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, pieces[0]))

    def add(sums: Any, rows: Array) -> tuple[Any, None]:
        return jax.tree.map(jnp.add, sums, function(rows)), None

    return lax.scan(add, zeros, pieces)[0]


def statistic_of(factor: Array, statistic: str) -> Array:
    """From a `factor` (s, m, b) of H, in units in which H + E is the identity."""
    if statistic == "pillai":
        return jnp.square(factor).sum(axis=(0, 1))
    shares = _products(factor)
    if statistic == "roy":
        top = (
            shares[0, 0]
            if len(shares) == 1
            else leading_eigh(jnp.moveaxis(shares, 2, 0), 1)[0][:, 0]
        )
        return top / jnp.maximum(1 - top, jnp.finfo(top.dtype).eps)
    solved, pivots = half_solve(
        jnp.eye(len(shares), dtype=shares.dtype)[..., None] - shares, factor
    )
    return pivots.prod(axis=0) if statistic == "wilks" else jnp.square(solved).sum(axis=(0, 1))


def _products(rows: Array) -> Array:
    return (rows[:, None] * rows).sum(axis=2)


@highest_precision
def t_step(residuals: Array, whitening: Array, freedom: float) -> tuple[Array, Array]:
    """Towards the scatter of a multivariate t about 0: the weighted sums of products of the
    whitened `residuals` (m, p), and their squared distances."""
    white = whitening.T @ residuals.T
    squares = xnp.square(white).sum(axis=0)
    weights = (freedom + len(white)) / (freedom + squares)
    return (white * weights) @ white.T, squares
