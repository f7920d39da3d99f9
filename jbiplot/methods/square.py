"""Symmetric, skew-symmetric and Hermitian displays of a square matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import Runtime, axis_signs, decompose
from ..engine.square import hermitian_eigh, hermitian_space, split
from ..results.records import frozen
from ..results.square import Hermitian, Skew, Symmetric
from ..tables import InputError, Source, Table
from ..tables.arguments import choice, whole_number
from ..tables.coverage import complete
from ..tables.sources import is_large
from ..tables.square import as_square, check_symmetric, mirrored
from .path import How

FEW = 100
"""Objects, up to which all planes are found by default."""
_SCANNED = 2000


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
    table, rank = as_square(S), whole_number(rank, "rank")
    centring: Any = choice(center, "center", (False, "grand", "both")) or "none"
    n, how = table.shape[0], How(device, dtype, progress)
    found: list[Any] = []

    def space(count: int) -> tuple[np.ndarray, np.ndarray]:
        found[:] = decompose(table, None, runtime, count, centring, False)
        return np.asarray(found[0].svd.loadings, float), np.asarray(found[0].svd.scores, float)

    def scan() -> None:
        if not isinstance(table.cells, Source) or not is_large(table.cells):
            check_symmetric(table)

    runtime = how.runtime(table)
    if (
        np.isnan(np.asarray(table.cells[:1], float)).any()
        or np.isnan(np.asarray(table.cells[-1:], float)).any()
    ):
        table = mirrored(table)
    with complete(table, "A symmetric display"):
        if n <= _SCANNED:
            scan()
        values, vectors = _leading(space, 1, min(rank, n), n - (centring == "both"), scan, runtime)
    own, svd = found[0], found[0].svd
    if not len(values):
        raise InputError("Nothing is left of the matrix to display: all its cells are 0.")
    offsets = (own.offset + (0 if own.row_offset is None else own.row_offset)) / 2
    following = np.r_[svd.singular_values, svd.next_singular_value][len(values)]
    total = float(np.sum(own.column_squares))
    parts = frozen(values), frozen(vectors * axis_signs(vectors)), total, centring, frozen(offsets)
    return Symmetric(table.row_names, *parts, float(following))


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
    parts, n = split(table.cells, True, runtime), table.shape[0]
    if not np.isfinite(parts.skew_squares + parts.symmetric_squares):
        with complete(
            own := replace(table, cells=np.where(np.eye(n), 0, table.cells)),
            "Off its diagonal, this",
        ):
            raise own.invalid()
    if not parts.skew_squares > 1e-29 * parts.symmetric_squares:
        raise InputError("The matrix is symmetric, so it has no skew part. Use jb.symmetric.")

    def space(count: int) -> tuple[np.ndarray, np.ndarray]:
        svd = decompose(replace(table, cells=parts.skew), None, runtime, count, "none", False)[
            0
        ].svd
        return np.asarray(svd.loadings, float), 1j * np.asarray(svd.scores, float)

    values, vectors = _leading(space, 2, min(rank, n // 2), n, lambda: None, runtime)
    vectors = np.sqrt(2) * _turned(vectors.conj())
    return Skew(table.row_names, frozen(values), frozen(vectors), *parts[1:], table)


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
    cells, parts = table.cells, split(table.cells, False, runtime)
    size = np.sqrt(parts.symmetric_squares + parts.skew_squares)
    with complete(table, "A Hermitian display (unlike jb.skew)"):
        if not np.isfinite(size + cells.diagonal().sum()):
            raise table.invalid()
    if not size:
        raise InputError("Nothing is left of the matrix to display: all its cells are 0.")

    def space(count: int) -> tuple[Any, np.ndarray]:
        found = hermitian_space(cells, size, count, runtime)
        return found or (None, ((1 + 1j) * cells + (1 - 1j) * cells.T) / 2)

    values, vectors = _leading(space, 1, min(rank, len(cells)), len(cells), lambda: None, runtime)
    return Hermitian(table.row_names, frozen(values), frozen(_turned(vectors)), *parts[1:], table)


def _prepared(data: Any, rank: int | None, how: How) -> tuple[Table, int, Runtime]:
    table = as_square(data)
    if (n := table.shape[0]) > 2**15:
        raise InputError(f"This is limited to {2**15:,} objects, not {n:,}.")
    table = replace(table, cells=np.asarray(table.cells))
    rank = (n if n <= FEW else 1) if rank is None else whole_number(rank, "rank")
    return table, rank, how.runtime(table).alone


def _leading(
    space: Callable, width: int, rank: int, most: int, on_doubt: Callable, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray]:
    """The eigenpairs of a Hermitian H that are largest in size, and not 0.

    `space`(count) gives leading singular vectors, or None for all, and H times them. They hold the
    eigenvectors unless they end between eigenvalues of one size and opposite signs; then more are
    taken. With a `width` of 2 all come in such pairs, of which the positive ones are wanted.
    """
    count, eps = min(width * rank, most), float(np.finfo(runtime.dtype).eps)
    while True:
        basis, images = space(count)
        small = images if basis is None else basis.conj().T @ images
        values, turn = hermitian_eigh((small + small.conj().T) / 2, runtime.alone)
        top = np.linalg.norm(images, axis=0).max()
        kept = np.flatnonzero((abs(values) if width == 1 else values) > 64 * eps * abs(values[0]))[
            :rank
        ]
        values, turn = values[kept], turn[:, kept]
        if basis is None:
            return values, turn
        errors = np.linalg.norm(images @ turn - basis @ turn * values, axis=0)
        hidden = np.square(abs(images - basis @ small)).sum() if len(kept) < rank else 0
        if count == most or max(errors.max(initial=0), np.sqrt(hidden)) <= eps**0.55 * top:
            return values, basis @ turn
        on_doubt()
        count = min(2 * count + 2, most)


def _turned(vectors: np.ndarray) -> np.ndarray:
    """So that each plane's farthest marker lies on its positive x axis."""
    sizes = abs(vectors)
    leaders = vectors[
        (sizes >= (1 - 1e-4) * sizes.max(axis=0)).argmax(axis=0), range(vectors.shape[1])
    ]
    return vectors * (leaders.conj() / abs(leaders))
