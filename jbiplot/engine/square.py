"""Square matrices: their skew parts, and the leading eigenpairs of their Hermitian forms."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jbiplot_kernels import krylov_start, krylov_step, tolerances
from jbiplot_kernels.numerics import generic_vectors, highest_precision
from jbiplot_kernels.portable import is_on_host, xnp

from ..tables import ConvergenceError
from .blocks import Blocks
from .executor import sweep
from .lanes import Lane, in_lanes
from .lapack import factorize
from .layout import aligned_empty, power_of_two, runs_by_column
from .runtime import Runtime, cores
from .steps import living

MOST_DENSE = 10_000
_PIECE = 192


class Parts(NamedTuple):
    skew: np.ndarray | None
    symmetric_squares: float
    """A missing diagonal adds nothing."""
    skew_squares: float


def split(cells: np.ndarray, keep: bool, runtime: Runtime) -> Parts:
    """Piece by piece, so that the transposed reading stays in the cache."""
    n, lanes = len(cells), cores() if len(cells) > 2 * _PIECE else 1
    skew, starts = (
        aligned_empty((n, n), np.dtype(float)) if keep else None,
        iter(range(0, n, _PIECE)),
    )

    def work(lane: Lane) -> np.ndarray:
        totals = np.zeros((n, 2))
        for i in starts:
            lane.check()
            for j in range(i, n, _PIECE):
                here, there = slice(i, i + _PIECE), slice(j, j + _PIECE)
                upper, lower = cells[here, there], cells[there, here].T.copy()
                sums, differences = (f(upper, lower, dtype=float) for f in (np.add, np.subtract))
                if i == j:
                    np.fill_diagonal(differences, 0)
                    np.fill_diagonal(sums, np.nan_to_num(sums.diagonal()))
                totals[i] += [
                    np.einsum("ij,ij", x, x) / (4 if i == j else 2) for x in (sums, differences)
                ]
                if skew is not None:
                    np.multiply(differences, 0.5, out=skew[here, there])
                    np.multiply(differences.T, -0.5, out=skew[there, here])
        return totals

    with runtime.active():
        return Parts(skew, *np.sum(in_lanes(work, lanes, runtime), axis=0).sum(axis=0).tolist())


class Operator:
    """Products of a square matrix O, less offsets_i + offsets_j, with a few rows at a time."""

    def __init__(self, cells: Any, runtime: Runtime, offsets: np.ndarray | None = None) -> None:
        n, axis = cells.shape[0], int(runs_by_column(cells, 0))
        # There is little to do for each row, so small blocks would mostly cost their calls.
        least = (
            power_of_two(min(n / 4, 2**23 / n))
            if isinstance(cells, np.ndarray) and runtime.on_cpu
            else 1
        )
        self.blocks = Blocks(cells, runtime, axis, at_least=least, host_room=2**24)
        self.offsets = offsets
        self.sign = -1 if axis else 1
        """-1 if it is read, and so multiplied, as its transpose."""

    def times(self, rows: np.ndarray, both: bool = False, squares: bool = False) -> tuple:
        """rows O; and if wanted, rows O' and the columns' sums of squares."""
        wide, is_complex = self.blocks.runtime.wide, np.iscomplexobj(rows)
        real = (np.concatenate([rows.real, rows.imag]) if is_complex else rows).astype(wide)
        offsets = None if self.offsets is None else self.offsets.astype(wide)
        sides: dict[str, Any] = {
            "along": (real.T, offsets),
            "shared": (real if both else None, offsets),
        }
        (left, total), right = sweep(
            _products, [self.blocks], 8, "iterating", squares=squares, effort=0.5, **sides
        )

        def joined(x: np.ndarray) -> np.ndarray:
            return x[: len(rows)] + 1j * x[len(rows) :] if is_complex else x

        return joined(left), joined(right.T) if both else None, total


@highest_precision
def _products(tiles: list[Array], live: Array, along: tuple, shared: tuple, squares: bool) -> tuple:
    (weights, own), (vectors, offsets) = living(live, along), shared
    z = tiles[0].astype(weights.dtype)
    z = xnp.where(live[:, None], z if own is None else z - own[:, None] - offsets, 0)
    # On a CPU's small tiles, plain sums fill the registers better than such thin products.
    is_small, right = len(z) <= 32 and not is_on_host(), None
    left = (weights[:, :, None] * z[:, None]).sum(axis=0) if is_small else weights.T @ z
    if vectors is not None:
        right = (z[:, None] * vectors).sum(axis=2) if is_small else z @ vectors.T
    return (left, xnp.square(z).sum(axis=0) if squares else None), right


class Eigenpairs(NamedTuple):
    values: np.ndarray
    """Rank + 1, of which the last is only rough; from a full decomposition, all and a 0."""
    vectors: np.ndarray
    lowest: float
    """The lowest eigenvalue is no higher."""


def leading_eigenpairs(
    multiply: Callable[[np.ndarray], np.ndarray] | None,
    whole: Callable[[], np.ndarray],
    n: int,
    rank: int,
    runtime: Runtime,
    *,
    by_size: bool = False,
    real: bool = True,
    width: int = 4,
    guess: Callable[[int], np.ndarray] | None = None,
) -> Eigenpairs:
    """Of a Hermitian H: the highest, or those that are largest `by_size`.

    `multiply` gives H times each of `width` rows, and `whole` gives H, if that is the better way.
    `guess` gives so many unit rows to start from.
    """
    dtype = runtime.dtype if real else np.result_type(runtime.dtype, np.complex64)
    width = max(rank + 1, width if real else 0)
    with runtime.running():
        found = None
        if multiply and n > max(300, 24 * width):
            noise = generic_vectors((width, n), dtype)
            # A guess may lack an eigenvector altogether, which generic rows do not.
            start = noise if guess is None else (guess(width) + 0.01 * noise).astype(dtype)
            found = _iterated(multiply, start, noise, rank, by_size, runtime)
        if found is None:
            if n > MOST_DENSE:
                raise ConvergenceError(
                    f"This rank needs a full decomposition, which is limited to {MOST_DENSE:,} "
                    "rows. Ask for a lower one."
                )
            matrix = whole()
            unit = abs(matrix).max() or 1
            values, vectors = map(
                np.asarray, factorize(runtime, n, _eigh, (matrix / unit).astype(dtype))
            )
            # Of two that are of one size, the positive one goes first.
            order = np.argsort(-abs(values) - 1e-13 * values if by_size else -values)
            found = np.r_[values[order], 0] * unit, vectors[:, order[:rank]], values[0] * unit
    return Eigenpairs(
        found[0].astype(float), found[1].astype(np.result_type(dtype, float)), float(found[2])
    )


def _eigh(matrix: Array) -> tuple[Array, Array]:
    return tuple(xnp.linalg.eigh(matrix))  # type: ignore[return-value]


def _iterated(
    multiply: Callable,
    start: np.ndarray,
    noise: np.ndarray,
    rank: int,
    by_size: bool,
    runtime: Runtime,
) -> tuple | None:
    (width, n), dtype, unit = start.shape, start.dtype, 0.0
    capacity, tolerance = min(max(6 * width, 40), n // 2), tolerances(runtime.dtype)
    solve = functools.partial(factorize, runtime, capacity, length=n)
    state = solve(krylov_start, start, 0 * noise, capacity=capacity)
    for _ in range(max(100, n // 4 // width)):
        product = multiply(np.array(state.block))
        unit = unit or float(abs(product).max()) or 1.0
        product = (product / unit).astype(dtype)
        state, ritz = solve(krylov_step, state, product, noise, by_size=by_size)
        values, vectors, residuals = runtime.cluster.agreed(jax.device_get(ritz))
        gaps = abs(values[:rank, None] - values) + np.where(np.eye(rank, width), np.inf, 0)
        gaps = np.minimum(
            gaps.min(axis=1), abs(values[:rank]) - abs(values[rank]) if by_size else np.inf
        )
        if (
            residuals[:rank]
            <= np.maximum(tolerance.backward * abs(values[0]), tolerance.angle * gaps)
        ).all():
            lowest = np.linalg.eigvalsh(np.asarray(state.projected))[0]
            return values[: rank + 1] * unit, vectors[:rank].T, lowest * unit
    return None
