"""Checked distances or kernel values, held or made from data as they are needed."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..engine import Runtime
from ..engine.pairs import Pairs
from ..tables import InputError, Table, as_table
from ..tables.arguments import flag
from ..tables.convert import as_numbers, shape_of
from ..tables.limits import check_limit, check_memory
from ..tables.square import MOST_OBJECTS, as_square, seems_symmetric, symmetrized
from ..tables.variables import as_frame
from ..transforms.similarity import INNER_PRODUCTS, PRECOMPUTED, Similarity
from .path import How

FEW = 600
"""Objects, up to which all eigenvalues are found."""
MOST_HELD = 20_000
MOST_PAIRED = 300_000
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
            return self.similarity.pairs(np.asarray(self.similarity.features), self.runtime)
        return Pairs(self.matrix, None, None, PRECOMPUTED, self.runtime)

    def whole(self) -> np.ndarray:
        if self.matrix is not None:
            return self.matrix
        check_limit(self.table.shape[0], MOST_HELD, "objects", "Holding all distances at once")
        return self.pairs().values()

    @property
    def diagonal(self) -> np.ndarray:
        own = self.similarity
        if own.features is not None:
            return own.own_values(own.features)
        return np.zeros(self.table.shape[0]) if own.is_distance else self.whole().diagonal()


def job_of(
    data: Any,
    kind: str,
    is_distance: bool,
    scale: Any,
    how: How,
    check_count: Callable[[int], None],
    given: tuple = (0, 0, 0),
) -> Job:
    """`check_count` may refuse the number of objects, before any cell is read. A kernel is `given`
    its gamma, or 0 for the default, its degree and its constant."""
    scale = flag(scale, "scale")
    if kind == PRECOMPUTED:
        if scale:
            raise InputError("scale is for a table of data, not for a precomputed matrix.")
        table = all_pairs(data)
        check_count(table.shape[0])
        table = distance_matrix(table, how) if is_distance else symmetrized(table)
        own = Similarity(kind, is_distance, table.row_names)
        return Job(own, table, table.cells, how.runtime(table).alone, False)

    data = as_frame(data) if kind.endswith("gower") else as_table(data)
    n = len(data.row_names)
    if kind not in INNER_PRODUCTS:
        check_paired(n)
    check_count(n)
    own, table = Similarity.of(data, kind, scale, given)
    if not is_distance and not given[0]:
        spreads = np.asarray(own.features).std(axis=0, ddof=1)
        gamma = 1 / (spreads if kind == "laplacian" else spreads**2).sum()
        own = replace(own, given=np.array([gamma, *given[1:]]))
    job = Job(own, table, None, how.runtime(table).alone, scale)
    cheap_columns = 64 if kind in ("rbf", "polynomial") else 4
    most_held = _CHEAPER_HELD if table.shape[1] > cheap_columns else _CHEAPER_HELD // 2
    if kind not in INNER_PRODUCTS and n <= most_held:
        return job._replace(matrix=job.whole())
    return job


def check_paired(n: int) -> None:
    remedy = "Fit a sample, and project the rest."
    check_limit(n, MOST_PAIRED, "rows", "A map from all pairs", remedy)


def all_pairs(data: Any, most: int = MOST_OBJECTS) -> Table:
    """A square matrix, also from SciPy's condensed form."""
    data = as_numbers(data, "The matrix") if isinstance(data, list | tuple) else data
    if len(shape := shape_of(data)) == 1:
        from scipy.spatial.distance import squareform

        n = math.isqrt(2 * shape[0]) + 1
        check_limit(n, most, "objects", "This square matrix")
        if n * (n - 1) != 2 * shape[0]:
            raise InputError(f"{shape[0]:,} numbers are not a triangle of distances.")
        data = squareform(as_numbers(data, "The matrix").astype(float, copy=False))
    hint = "For a table of data, name a distance, such as distance='euclidean'."
    return as_square(data, most, hint)


def distance_matrix(table: Table, how: How) -> Table:
    """That of `all_pairs`: symmetric, not negative, and 0 on its diagonal."""
    # Reading by rows is quicker, and the matrix should be its own transpose.
    cells = table.cells.T if table.cells.flags.f_contiguous else table.cells
    if np.isnan(diagonal := cells.diagonal().astype(float)).any():
        cells = cells.copy()
        np.fill_diagonal(cells, np.where(np.isnan(diagonal), 0, diagonal))
    table = replace(table, cells=cells)

    is_symmetric, may_be_negative = False, True
    if len(cells) > FEW:
        probe = np.random.default_rng(0).standard_normal(len(cells))
        pairs = Pairs(cells, None, None, PRECOMPUTED, how.runtime(table).alone)
        left, right, may_be_negative = pairs.survey(probe)
        is_symmetric = seems_symmetric(left, right)
    if not is_symmetric:
        table = _from_triangles(table)
        cells = table.cells

    if may_be_negative and cells.min() < 0:
        index = divmod(int(cells.argmin()), len(cells))
        raise InputError(
            f"The distance at {table.place(index)} is {cells[index]:g}, but none may be negative."
        )
    if not (top := float(cells[0].max()) or float(cells.max())):
        raise InputError("All distances are 0.")
    if not 1e-70 < top < 1e70:
        raise InputError("Rescale the distances to lie between 1e-70 and 1e70.")
    if (own := cells.diagonal()).max() > 1e-6 * cells[own.argmax()].max():
        raise InputError(
            f"The distance of {table.row_names[int(own.argmax())]!r} from itself is {own.max():g}, "
            "not 0. Are these similarities?"
        )
    return table


def _from_triangles(table: Table) -> Table:
    """`symmetrized`, where a triangle of zeros is missing too. float32 keeps its type."""
    cells = table.cells
    check_memory(4 * cells.size, f"Comparing {len(cells):,} objects' mirrored distances")
    if not np.triu(cells, 1).any() or not np.tril(cells, -1).any():
        table = replace(table, cells=np.where(cells == 0, cells.T, cells))
    table = symmetrized(table, "A matrix of distances")
    return replace(table, cells=table.cells.astype(cells.dtype)) if cells.dtype == "f4" else table
