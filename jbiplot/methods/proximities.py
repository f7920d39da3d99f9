"""Checked distances or kernel values, held or made from data as they are needed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..engine import Runtime
from ..engine.pairs import Pairs
from ..tables import InputError, Table, as_table
from ..tables.arguments import flag
from ..tables.convert import as_numbers
from ..tables.square import as_square, symmetrized
from ..transforms.similarity import PRECOMPUTED, Similarity
from .path import How

FEW = 600
"""Objects, up to which all eigenvalues are found."""
MOST_HELD, MOST_PAIRED = 20_000, 300_000
_CHEAPER_HELD = 2**13


class Job(NamedTuple):
    similarity: Similarity
    table: Table
    matrix: np.ndarray | None
    """The distances or kernel values, if they are held."""
    runtime: Runtime
    scaled: bool

    def pairs(self) -> Pairs:
        if self.matrix is None:
            return self.similarity.pairs(self.similarity.features, self.runtime)  # type: ignore[arg-type]
        return Pairs(self.matrix, None, None, PRECOMPUTED, self.runtime)

    def whole(self) -> np.ndarray:
        if (n := self.table.shape[0]) > MOST_HELD and self.matrix is None:
            raise InputError(
                f"This needs all distances at once, of up to {MOST_HELD:,} objects, not {n:,}."
            )
        return self.pairs().values() if self.matrix is None else self.matrix

    @property
    def diagonal(self) -> np.ndarray:
        own = self.similarity
        if own.features is not None:
            return own.own_values(own.features)
        return np.zeros(self.table.shape[0]) if own.is_distance else self.whole().diagonal()


def job_of(data: Any, kind: str, is_distance: bool, scale: Any, given: tuple, how: How) -> Job:
    if kind == PRECOMPUTED:
        table = distance_matrix(data, how) if is_distance else symmetrized(_square(data))
        if flag(scale, "scale"):
            raise InputError("scale is for a table of data, not for a precomputed matrix.")
        return Job(
            Similarity(kind, is_distance, table.row_names),
            table,
            table.cells,
            how.runtime(table).alone,
            False,
        )
    own, table = Similarity.of(data, kind, flag(scale, "scale"), given)
    (n, p), x = table.shape, np.asarray(own.features)
    if n > MOST_PAIRED and kind not in ("euclidean", "linear"):
        raise InputError(
            f"{n:,} rows have too many pairs; the limit is {MOST_PAIRED:,}. Fit a sample, and "
            "project the rest."
        )
    if not is_distance and not given[0]:
        gamma = 1 / (x.std(axis=0, ddof=1) ** (1 if kind == "laplacian" else 2)).sum()
        own = replace(own, given=np.array([gamma, *given[1:]]))
    job = Job(own, table, None, how.runtime(table).alone, scale)
    is_dear = kind not in ("euclidean", "linear") and p > (
        64 if kind in ("rbf", "polynomial") else 4
    )
    return job._replace(matrix=job.whole()) if is_dear and n <= _CHEAPER_HELD else job


def _square(data: Any) -> Table:
    data = as_numbers(data, "The matrix") if isinstance(data, list | tuple) else data
    if np.ndim(data) == 1 and not isinstance(data, str):
        from scipy.spatial.distance import squareform

        try:
            data = squareform(np.asarray(data, float))
        except ValueError:
            raise InputError(f"{len(data):,} numbers are not a triangle of distances.") from None
    shape = as_table(data).shape
    if len(shape) == 2 and shape[0] != shape[1]:
        raise InputError(
            f"A matrix of all pairs is square, but the shape is {shape}. For a table of data, name "
            "a distance, such as distance='euclidean'."
        )
    if shape[-1] > 2**16:
        raise InputError(f"A matrix is limited to {2**16:,} objects, not {shape[-1]:,}.")
    table = as_square(data)
    return replace(table, cells=np.asarray(table.cells))


def distance_matrix(data: Any, how: How) -> Table:
    """Symmetric, not negative, and 0 on its diagonal."""
    table = _square(data)
    # Reading by rows is quicker, and the matrix should be its own transpose.
    cells, n = table.cells, table.shape[0]
    if cells.flags.f_contiguous:
        table = replace(table, cells=(cells := cells.T))
    if np.isnan(diagonal := cells.diagonal().astype(float)).any():
        cells = cells.copy()
        np.fill_diagonal(cells, np.nan_to_num(diagonal))
        table = replace(table, cells=cells)
    # Comparing a large matrix with its transpose costs more than its map, so try one vector first.
    probe = np.random.default_rng(0).standard_normal(n)
    left, right, has_negative = Pairs(
        cells, None, None, PRECOMPUTED, how.runtime(table).alone
    ).survey(probe)
    if n <= FEW or not (
        np.isfinite(left).all() and abs(left - right).max() <= 1e-13 * abs(left).max()
    ):
        stored = cells.dtype
        if not np.triu(cells, 1).any() or not np.tril(cells, -1).any():
            table = replace(table, cells=cells + cells.T)
        table = symmetrized(table, "A matrix of distances")
        table = replace(table, cells=table.cells.astype(stored)) if stored == np.float32 else table
    cells = table.cells
    if has_negative:
        index = np.unravel_index(cells.argmin(), cells.shape)
        raise InputError(
            f"The distance at {table.place(index)} is {cells[index]:g}, but none may be negative."
        )  # type: ignore[arg-type]
    if not 1e-70 < (top := float(cells[0].max()) or float(cells.max())) < 1e70:
        raise InputError(
            "All distances are 0."
            if not top
            else "Rescale the distances to lie between 1e-70 and 1e70."
        )
    if (own := cells.diagonal()).max() > 1e-6 * cells[own.argmax()].max():
        raise InputError(
            f"The distance of {table.row_names[int(own.argmax())]!r} from itself is {own.max():g}, "
            "not 0. Are these similarities?"
        )
    return table
