"""Symmetric, skew-symmetric and Hermitian displays of a square matrix."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime, axis_signs
from ..engine.square import Operator, Parts, leading_eigenpairs, split
from ..results.records import frozen
from ..results.square import Hermitian, Skew, Symmetric
from ..tables import InputError, Table
from ..tables.arguments import choice, whole_number
from ..tables.coverage import complete
from ..tables.square import as_square, symmetrized
from .path import How

MOST_OBJECTS = 2**16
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
    table, rank, runtime = _prepared(S, whole_number(rank, "rank"), How(device, dtype, progress))
    centring = choice(center, "center", (False, "grand", "both")) or "none"
    try:
        values, vectors, offsets, total = _of_symmetric(table, rank, centring, runtime, True)
    except _Doubt:
        table = symmetrized(table)
        values, vectors, offsets, total = _of_symmetric(table, rank, centring, runtime, False)
    kept = _nonzero(values[: vectors.shape[1]], runtime, 2 * len(offsets) * abs(offsets).max())
    parts = frozen(values[:kept]), frozen((vectors * axis_signs(vectors))[:, :kept])
    return Symmetric(
        table.row_names, *parts, total, centring, frozen(offsets), float(abs(values[kept]))
    )


class _Doubt(Exception):
    """The matrix may not be symmetric, or not complete."""


def _of_symmetric(table: Table, rank: int, center: str, runtime: Runtime, wary: bool) -> tuple:
    """Comparing a large matrix with its transpose costs more than its eigenvectors. If `wary`, the
    first product does that instead: for generic x and y, xSy equals ySx only if S is symmetric."""
    cells, n = table.cells, table.shape[0]
    means = np.zeros(n) if center == "none" else np.einsum("ij->i", cells, dtype=float) / n
    offsets = (means if center == "both" else means.mean()) - means.mean() / 2 + np.zeros(n)
    operator = Operator(cells, runtime, None if center == "none" else offsets)
    totals: list[float] = []

    def multiply(rows: np.ndarray) -> np.ndarray:
        product, _, squares = operator.times(rows, squares=not totals)
        if not totals:
            totals.append(float(squares.sum()))
            small = np.einsum("ai,bi->ab", product, rows)
            if wary and not abs(small - small.T).max() <= 1e-14 * np.sqrt(totals[0] / n):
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

    values, vectors, _ = leading_eigenpairs(multiply, whole, n, min(rank, n), runtime, by_size=True)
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
    parts, n = _parts(table, True, runtime), table.shape[0]
    if parts.skew is None or not parts.skew_squares > 1e-29 * parts.symmetric_squares:
        raise InputError("The matrix is symmetric, so it has no skew part. Use jb.symmetric.")
    matrix, operator = parts.skew, Operator(parts.skew, runtime)
    values, vectors, _ = leading_eigenpairs(
        lambda z: -1j * operator.times(z)[0],
        lambda: 1j * matrix,
        n,
        min(rank, n // 2),
        runtime,
        real=False,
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

    The arguments are those of `skew`, but the diagonal must be there.
    """
    table, rank, runtime = _prepared(O, rank, How(device, dtype, progress))
    cells, parts, operator = (
        table.cells,
        _parts(table, False, runtime),
        Operator(table.cells, runtime),
    )

    def multiply(z: np.ndarray) -> np.ndarray:
        left, right, _ = operator.times(z, both=True)
        return (right + left) / 2 + 0.5j * operator.sign * (right - left)

    def whole() -> np.ndarray:
        return (0.5 + 0.5j) * cells.astype(float) + (0.5 - 0.5j) * cells.T.astype(float)

    values, vectors, _ = leading_eigenpairs(
        multiply, whole, len(cells), min(rank, len(cells)), runtime, by_size=True, real=False
    )
    kept = _nonzero(values[: vectors.shape[1]], runtime)
    return Hermitian(
        table.row_names,
        frozen(values[:kept]),
        frozen(_turned(vectors[:, :kept])),
        *parts[1:],
        table,
    )


def _prepared(data: Any, rank: int | None, how: How) -> tuple[Table, int, Runtime]:
    table = as_square(data)
    if (n := table.shape[0]) > MOST_OBJECTS:
        raise InputError(f"This is limited to {MOST_OBJECTS:,} objects, not {n:,}.")
    table = replace(table, cells=np.asarray(table.cells))
    rank = (n if n <= FEW else 1) if rank is None else whole_number(rank, "rank")
    return table, rank, how.runtime(table).alone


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
    if (
        not 1e-280 < squares < 1e280
        and (squares or abs(table.cells).max() < 1e-125)
        and table.cells.any()
    ):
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
    leaders = vectors[
        (sizes >= (1 - 1e-4) * sizes.max(axis=0)).argmax(axis=0), range(vectors.shape[1])
    ]
    return vectors * (leaders.conj() / abs(leaders))
