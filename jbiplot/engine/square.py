"""Square matrices: their skew parts, and the leading eigenpairs of their Hermitian forms."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from jbiplot_kernels import krylov_start, tolerances
from jbiplot_kernels.krylov import krylov_absorb, krylov_extend
from jbiplot_kernels.numerics import generic_vectors, highest_precision
from jbiplot_kernels.portable import inner, is_on_host, xnp
from jbiplot_kernels.tiles import times

from ..tables import ConvergenceError
from . import host
from .blocks import Blocks
from .executor import sweep
from .lanes import Lane, in_lanes
from .lapack import factorize, one_blas_thread
from .layout import aligned_empty, power_of_two, runs_by_column
from .runtime import Runtime, cores
from .steps import living

MOST_DENSE = 10_000
_PIECE = 192
_CLEAR = 0.03
"""Residuals below this share of the gap to the next eigenvalue leave no room for a hidden one."""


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
                    np.fill_diagonal(sums, np.where((own := sums.diagonal()) == own, own, 0))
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
        self._streamed = math.inf if offsets is None else 0
        self.width = None if host.streams(self.blocks, self._streamed) else 1
        """For `leading_eigenpairs`: compiled code takes a fixed number of rows."""

    def times(self, rows: np.ndarray, both: bool = False, squares: bool = False) -> tuple:
        """rows O'; and if wanted, rows O and the sum of O's squares."""
        wide, is_complex = self.blocks.runtime.wide, np.iscomplexobj(rows)
        real = np.asarray(np.concatenate([rows.real, rows.imag]) if is_complex else rows, wide)
        offsets = None if self.offsets is None else self.offsets.astype(wide)
        options: dict[str, Any] = {"squares": squares, "effort": 0.5, "streamed": self._streamed}
        options |= {"along": (real.T if both else None, offsets), "shared": (real, offsets)}
        # One side's products make no copy of a tile, and so gain from a long one.
        tile = 8 if self.width or both or self.blocks.dtype != wide else 1024
        (left, total), right = sweep(_products, [self.blocks], tile, "iterating", **options)

        def joined(x: np.ndarray) -> np.ndarray:
            return x[: len(rows)] + 1j * x[len(rows) :] if is_complex else x

        return joined(right.T), joined(left) if both else None, total


@highest_precision
def _products(tiles: list[Array], live: Array, along: tuple, shared: tuple, squares: bool) -> tuple:
    (weights, own), (vectors, offsets) = living(live, along), shared
    z = xnp.asarray(tiles[0], vectors.dtype)
    z = living(live, z if own is None else z - own[:, None] - offsets)
    # On a CPU's small tiles, plain sums fill the registers better than such thin products.
    is_small, left = len(z) <= 32 and not is_on_host(), None
    right = (z[:, None] * vectors).sum(axis=2) if is_small else times(z, vectors).T
    if weights is not None:
        left = (weights[:, :, None] * z[:, None]).sum(axis=0) if is_small else xnp.dot(weights.T, z)
    return (left, inner(z, z).sum() if squares else None), right


class Eigenpairs(NamedTuple):
    values: np.ndarray
    """Rank + 1, of which the last is only rough; from a full decomposition, all and a 0."""
    vectors: np.ndarray
    lowest: float
    """The lowest eigenvalue is no higher."""


def leading_eigenpairs(
    multiply: Callable[[np.ndarray], np.ndarray],
    whole: Callable[[], np.ndarray],
    n: int,
    rank: int,
    runtime: Runtime,
    *,
    by_size: bool = False,
    real: bool = True,
    width: int | None = None,
    guess: Callable[[int], np.ndarray] | None = None,
    every: bool = False,
) -> Eigenpairs:
    """Of a Hermitian H: the highest, or those that are largest `by_size`.

    `multiply` gives H times each of some rows, and `whole` gives H, if that is the better way.
    With a `width`, the rows always number that or rank + 1. `guess` gives so many unit rows to
    start from. With `every`, the values are all of H's.
    """
    dtype = runtime.dtype if real else np.result_type(runtime.dtype, np.complex64)
    count = max(rank + 1, width or 0)
    with runtime.running():
        found = None
        if is_iterated(n, count):
            noise = generic_vectors((count, n), dtype)
            # A guess may lack an eigenvector altogether, which generic rows do not.
            start = noise if guess is None else (guess(count) + 0.01 * noise).astype(dtype)
            with one_blas_thread() if width is None else contextlib.nullcontext():
                found = _iterated(multiply, start, noise, rank, by_size, runtime, width is None)
        if found is None or every:
            if n > MOST_DENSE:
                raise ConvergenceError(
                    f"This rank needs a full decomposition, which is limited to {MOST_DENSE:,} "
                    "rows. Ask for a lower one."
                )
            matrix = whole()
            unit = abs(matrix).max() or 1
            matrix = (matrix / unit).astype(dtype, copy=False)
            values, vectors = factorize(runtime, n, _eigh, matrix, values_only=bool(found))
            values = np.asarray(values, np.float64)
            # Of two that are of one size, the positive one goes first.
            order = np.argsort(-abs(values) - 1e-13 * values if by_size else -values)
            vectors = found[1] if found else np.asarray(vectors)[:, order[:rank]]
            found = np.append(values[order], 0) * unit, vectors, values[0] * unit
    return Eigenpairs(
        found[0].astype(float), found[1].astype(np.result_type(dtype, float)), float(found[2])
    )


def is_iterated(n: int, count: int) -> bool:
    """Whether iterating on `count` vectors is likely to beat a full decomposition."""
    return n > max(200, 24 * count)


def _eigh(matrix: Array, values_only: bool) -> tuple:
    return (xnp.linalg.eigvalsh(matrix), None) if values_only else tuple(xnp.linalg.eigh(matrix))


def _iterated(
    multiply: Callable,
    start: np.ndarray,
    noise: np.ndarray,
    rank: int,
    by_size: bool,
    runtime: Runtime,
    narrows: bool,
) -> tuple | None:
    """Rank + 1 vectors find each copy of a repeated eigenvalue. Once the wanted ones stand clear
    of the rest, a search that `narrows` goes on with only those that are not yet accurate."""
    (width, n), dtype, unit = start.shape, start.dtype, 0.0
    capacity, tolerance = min(max(6 * width, 40), n // 2), tolerances(runtime.dtype)
    solve = functools.partial(factorize, runtime, capacity, length=n)
    state = solve(krylov_start, start, noise[:0], capacity=capacity)
    itself, earlier = np.where(np.eye(rank, width), np.inf, 0), np.inf
    for _ in range(max(150, n // 4 // width)):
        product = multiply(np.asarray(state.block))
        unit = unit or float(abs(product).max()) or 1.0
        product = (product / unit).astype(dtype, order="C", copy=False)
        state, ritz, errors = solve(krylov_absorb, state, product, count=width, by_size=by_size)
        values, vectors, residuals = map(np.asarray, runtime.cluster.agreed(ritz))
        values = values.astype(np.float64)
        sizes = abs(values) if by_size else values
        clear = sizes[:rank] - sizes[rank]
        gaps = np.minimum((abs(values[:rank, None] - values) + itself).min(axis=1), clear)
        allowed = np.maximum(tolerance.backward * abs(values[0]), tolerance.angle * gaps)
        # An eigenvalue with very many copies is found exactly, a step before a larger one may be.
        is_steady = abs(sizes[:rank] - earlier).max() <= _CLEAR * clear[-1] + allowed[-1]
        is_sure = is_steady and residuals[rank] <= clear[-1] + allowed[-1]
        passed, earlier = residuals[:rank] <= allowed, sizes[:rank]
        if is_sure and passed.all():
            lowest = float(np.linalg.eigvalsh(np.asarray(state.projected))[0])
            return values[: rank + 1] * unit, vectors[:rank].T, lowest * unit
        if narrows and is_sure and residuals[:rank].max() < _CLEAR * clear[-1]:
            errors = errors[:rank][~passed]
        state = solve(krylov_extend, state, errors, noise)
    return None
