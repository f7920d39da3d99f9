"""Symmetric, skew-symmetric and Hermitian displays of a square matrix."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime, axis_signs
from ..engine.square import MOST_DENSE, Operator, Parts, is_iterated, leading_eigenpairs, split
from ..results.records import frozen
from ..results.square import Hermitian, Skew, Symmetric
from ..tables import InputError, Table
from ..tables.arguments import choice, whole_number
from ..tables.coverage import complete
from ..tables.limits import check_limit, check_memory
from ..tables.square import as_square, seems_symmetric, symmetrized
from .path import How

FEW = 100
"""Objects, up to which all planes are found by default."""


def symmetric(
    S: Any,
    rank: int = 2,
    center: bool | str = False,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Symmetric:
    """The best fit of a symmetric matrix by one set of markers, on real or imaginary axes.

    Args:
        S: A matrix, of which one triangle may be missing. Columns are matched to rows by name.
        rank: The number of axes, which are those of the eigenvalues largest in size.
        center: False, "grand" for the mean of all cells, or "both" for rows' and columns' means.
        device, dtype, progress: As for `pca`.
    """
    rank = whole_number(rank, "rank")
    centring = choice(center, "center", (False, "grand", "both")) or "none"
    table, rank, runtime = _prepared(S, rank, How(device, dtype, progress))
    found = None
    if is_iterated(table.shape[0], rank + 1):
        with contextlib.suppress(_Doubt):
            found = _of_symmetric(table, rank, centring, runtime, True)
    values, vectors, offsets, total = found or _of_symmetric(
        symmetrized(table), rank, centring, runtime, False
    )
    kept = _nonzero(values[: vectors.shape[1]], runtime, 2 * len(offsets) * abs(offsets).max())
    return Symmetric(
        names=table.row_names,
        eigenvalues=frozen(values[:kept]),
        vectors=frozen((vectors * axis_signs(vectors))[:, :kept]),
        total=total,
        center=centring,
        offsets=frozen(offsets),
        following=float(abs(values[kept])),
    )


class _Doubt(Exception):
    """The matrix may not be symmetric, or not complete."""


def _of_symmetric(table: Table, rank: int, center: str, runtime: Runtime, wary: bool) -> tuple:
    """If `wary`, the first product also tests for symmetry, which then needs no pass of its own."""
    cells, n = table.cells, table.shape[0]
    offsets = np.zeros(n)
    if center != "none":
        with np.errstate(all="ignore"):
            means = np.einsum("ij->i", cells, dtype=float, casting="unsafe") / n
            offsets += (means if center == "both" else means.mean()) - means.mean() / 2
    operator = Operator(cells, runtime, None if center == "none" else offsets)
    totals: list[float] = []

    def multiply(rows: np.ndarray) -> np.ndarray:
        product, _, squares = operator.times(rows, squares=not totals)
        if not totals:
            totals.append(float(squares))
            small = np.einsum("ai,bi->ab", product, rows)
            if wary and not seems_symmetric(small, small.T):
                raise _Doubt
            _check_range(table, totals[0])
        return product

    def whole() -> np.ndarray:
        if wary:
            raise _Doubt
        matrix = cells - offsets - offsets[:, None]
        totals.append(float(np.einsum("ij,ij", matrix, matrix)))
        _check_range(table, totals[-1])
        return matrix

    values, vectors, _ = leading_eigenpairs(
        multiply, whole, n, min(rank, n), runtime, by_size=True, width=operator.width
    )
    return values, vectors, offsets, totals[-1]


def skew(
    O: Any,  # noqa: E741
    rank: int | None = None,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Skew:
    """Gower's planes of the skew part (O - O') / 2, which are read by areas.

    Args:
        O: A square matrix, whose diagonal may be missing. Columns are matched to rows by name.
        rank: The number of planes. By default all of them for up to 100 objects, and otherwise 1.
        device, dtype, progress: As for `pca`.
    """
    table, rank, runtime = _prepared(O, rank, How(device, dtype, progress))
    n = table.shape[0]
    check_memory(2 * n * n, f"The skew part of {n:,} objects")
    parts = _parts(table, True, runtime)
    if parts.skew is None or not parts.skew_squares > 1e-29 * parts.symmetric_squares:
        raise InputError("The matrix is symmetric, so it has no skew part. Use jb.symmetric.")
    matrix, operator = parts.skew, Operator(parts.skew, runtime)
    values, vectors, _ = leading_eigenpairs(
        lambda z: 1j * operator.times(z)[0],
        lambda: 1j * matrix,
        n,
        min(rank, n // 2),
        runtime,
        real=False,
        width=operator.width,
    )
    kept = _nonzero(values[: vectors.shape[1]], runtime)
    vectors = np.sqrt(2) * _turned(vectors[:, :kept].conj())
    return Skew(table.row_names, frozen(values[:kept]), frozen(vectors), *parts[1:], table)


def hermitian(
    O: Any,  # noqa: E741
    rank: int | None = None,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Hermitian:
    """Escoufier and Grorud's planes of S + iA, which show the symmetric and skew parts together.

    Args:
        O, rank, device, dtype, progress: As for `skew`, but the diagonal must be there.
    """
    table, rank, runtime = _prepared(O, rank, How(device, dtype, progress))
    cells = table.cells
    parts = _parts(table, False, runtime)
    operator = Operator(cells, runtime)

    def multiply(z: np.ndarray) -> np.ndarray:
        right, left, _ = operator.times(z, both=True)
        return (right + left) / 2 + 0.5j * operator.sign * (right - left)

    def whole() -> np.ndarray:
        return (0.5 + 0.5j) * cells.astype(float) + (0.5 - 0.5j) * cells.T.astype(float)

    values, vectors, _ = leading_eigenpairs(
        multiply,
        whole,
        len(cells),
        min(rank, len(cells)),
        runtime,
        by_size=True,
        real=False,
        width=operator.width,
    )
    kept = _nonzero(values[: vectors.shape[1]], runtime)
    vectors = _turned(vectors[:, :kept])
    return Hermitian(table.row_names, frozen(values[:kept]), frozen(vectors), *parts[1:], table)


def _prepared(data: Any, rank: int | None, how: How) -> tuple[Table, int, Runtime]:
    table = as_square(data)
    n = table.shape[0]
    rank = (n if n <= FEW else 1) if rank is None else whole_number(rank, "rank")
    check_eigenpairs(n, rank)
    return table, rank, how.runtime(table).alone


def check_eigenpairs(n: int, rank: int) -> None:
    """An iteration needs room for 24 vectors an axis. A higher rank needs a full decomposition."""
    if n > MOST_DENSE:
        check_limit(min(rank, n), (n - 1) // 24 - 1, "axes", f"A matrix of {n:,} objects")
        check_memory(30 * rank * n, f"Rank {rank:,} of {n:,} objects", "Ask for a lower one.")


def _parts(table: Table, is_skew: bool, runtime: Runtime) -> Parts:
    parts = split(table.cells, is_skew, runtime)
    total = parts.symmetric_squares + parts.skew_squares
    if not is_skew:
        with complete(table, "A Hermitian display (unlike jb.skew)"):
            _check_range(table, total + 0 * float(table.cells.diagonal().sum()))
    elif not 1e-280 < total < 1e280:
        cells = table.cells.copy()
        np.fill_diagonal(cells, 0)
        with complete(own := replace(table, cells=cells), "Off its diagonal, this"):
            _check_range(own, total)
    return parts


def _check_range(table: Table, squares: float) -> None:
    if 1e-280 < squares < 1e280:
        return
    # Squares of 0 are either of tiny cells, or all that centring has left.
    if squares or 0 < abs(table.cells).max() < 1e-125:
        raise table.invalid()


def _nonzero(values: np.ndarray, runtime: Runtime, taken: float = 0) -> int:
    """How many stand out from rounding, also that of what centring has `taken`."""
    floor = 64 * np.finfo(runtime.dtype).eps * abs(values[0]) + 4e-16 * taken
    if not (count := int((abs(values) > floor).sum())):
        raise InputError("Nothing is left of the matrix to display: all its cells are 0.")
    return count


def _turned(vectors: np.ndarray) -> np.ndarray:
    """So that each plane's farthest marker lies on its positive x axis."""
    sizes = abs(vectors)
    farthest = (sizes >= (1 - 1e-4) * sizes.max(axis=0)).argmax(axis=0)
    leaders = vectors[farthest, range(vectors.shape[1])]
    return vectors * (leaders.conj() / abs(leaders))
