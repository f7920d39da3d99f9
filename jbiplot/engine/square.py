"""The skew part of a square matrix, and the eigenvectors of its Hermitian form."""

from __future__ import annotations

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jbiplot_kernels import tiles

from ..tables import ConvergenceError
from .blocks import Blocks
from .iterate import has_room, iterate
from .lanes import Lane, in_lanes
from .lapack import call_lapack
from .layout import aligned_empty
from .routes import DENSE_LIMIT
from .runtime import Runtime, cores
from .steps import Tile
from .view import View, lines_per_tile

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
                upper, lower = (
                    cells[here, there].astype(float),
                    cells[there, here].T.astype(float, order="C"),
                )
                sums, differences = upper + lower, np.subtract(upper, lower, out=upper)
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


def hermitian_eigh(matrix: np.ndarray, runtime: Runtime) -> tuple[np.ndarray, np.ndarray]:
    """All eigenvalues, by decreasing size, and their columns."""
    kind = (
        np.result_type(runtime.dtype, np.complex64) if matrix.dtype.kind == "c" else runtime.dtype
    )
    with runtime.active():
        values, vectors = jax.device_get(
            call_lapack(runtime, len(matrix), jnp.linalg.eigh, matrix.astype(kind))
        )
    order = np.argsort(
        -np.round(abs(values) / (abs(values).max() or 1), 13) - 1e-14 * (values > 0), kind="stable"
    )
    return values[order].astype(float), vectors[:, order].astype(np.result_type(kind, float))


def hermitian_space(
    cells: np.ndarray, size: float, rank: int, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray] | None:
    """Orthonormal columns that span the leading eigenvectors of H, and H times them.

    None if a full decomposition is the better way. `size` is the norm of the `cells`.
    """
    n = len(cells)
    if n <= 400 or not has_room(n, 2 * rank):
        _check_size(n)
        return None
    view = View(Blocks(cells, runtime, int(abs(cells.strides[0]) < abs(cells.strides[1]))))

    def times(z: np.ndarray) -> np.ndarray:
        """H = ((1 + i) O + (1 - i) O') / 2 for rows z, with both products from one pass."""
        block = np.concatenate([z.real, z.imag]) / size
        own = view.having(view.axis, extra=block.T).having(1 - view.axis, extra=block)
        across, along = own.run(_both_products, "iterating", lines_per_tile(view.blocks, 16))
        right, left = (
            x[: len(z)] + 1j * x[len(z) :]
            for x in ((across, along.T) if view.axis else (along.T, across))
        )
        return ((1 + 1j) * right + (1 - 1j) * left) / 2

    def squared(block: Array) -> np.ndarray:
        z = times(times(np.asarray(block, float).view(complex)))
        return np.ascontiguousarray(z).view(float).astype(runtime.dtype)

    # As real vectors, z and iz are two eigenvectors.
    with runtime.running():
        axes = iterate(squared, 2 * n, 2 * rank, runtime, n / 8, deflate=True)
        if axes is None:
            _check_size(n)
            return None
        basis, sizes, _ = np.linalg.svd(
            np.ascontiguousarray(axes.vectors, float).view(complex).T, full_matrices=False
        )
        basis = basis[:, sizes > 1e-3]
        return basis, times(basis.T).T * size


def _check_size(n: int) -> None:
    if n > DENSE_LIMIT // 2:
        raise ConvergenceError(
            f"This needs a full decomposition, which is limited to {DENSE_LIMIT // 2:,} rows. Ask "
            "for fewer planes."
        )


def _both_products(tile: Tile) -> tuple[Array, Array]:
    along = tiles.times(tile.z, tile.short.extra, tile.by_column)
    return tiles.times(tile.z.T, tile.long.extra.T, not tile.by_column), along.T
