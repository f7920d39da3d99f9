"""Multidimensional scaling and kernel PCA."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..engine import Runtime, axis_signs, decompose, reciprocal
from ..engine.pairs import DISTANCES, KERNELS, Pairs
from ..engine.square import Eigenpairs, leading_eigenpairs
from ..results.maps import Map
from ..results.parts import Points, Spectrum
from ..results.records import frozen
from ..tables import InputError, Table, as_table
from ..tables.align import new_columns
from ..tables.arguments import choice, flag, is_number, whole_number
from ..tables.errors import warn
from ..tables.square import as_square, symmetrized
from ..tables.table import pick
from ..transforms import Standardization
from ..transforms.similarity import PRECOMPUTED, Similarity
from .path import How
from .stress import least_stress

FEW = 600
"""Objects, up to which all eigenvalues are found."""
MOST_HELD, MOST_PAIRED = 20_000, 300_000
_CHEAPER_HELD = 2**13


def mds(
    D: Any,
    rank: int = 2,
    distance: str | None = None,
    *,
    method: str = "classical",
    correction: str | None = None,
    variables: Any = None,
    scale: bool = False,
    spectrum: bool = False,
    starts: int | None = None,
    seed: int = 0,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Map:
    """A map whose distances are as close as they can be to the given ones.

    Args:
        D: A matrix of distances or one of its triangles, SciPy's condensed form, or with a
            `distance` a table of data.
        distance: "euclidean", "clark", "sqrt-manhattan", "bray-curtis", "gower" or "sqrt-gower".
        method: "classical", or "smacof" for the least stress.
        correction: "cailliez" adds a constant to the distances, and "lingoes" to their squares,
            so that no eigenvalue is negative.
        variables: A table to draw by regression. By default the data's numeric columns.
        scale: Standardise the data's columns first.
        spectrum: Find all eigenvalues, even of over 600 objects.
        starts, seed: For SMACOF: the classical map and random ones; by default 8 in all for up to
            600 objects, and otherwise 1.
        device, dtype, progress: As for `pca`.
    """
    method = choice(str(method).lower(), "method", ("classical", "smacof"))
    correction = (
        ""
        if correction is None
        else choice(str(correction).lower(), "correction", ("cailliez", "lingoes"))
    )
    if correction and method == "smacof":
        raise InputError("A correction is for classical scaling. SMACOF needs none.")
    kind = (
        PRECOMPUTED
        if distance is None
        else str(distance).lower().replace("_", "-").replace("braycurtis", "bray-curtis")
    )
    job = _job(
        D,
        choice(kind, "distance", (*DISTANCES, PRECOMPUTED)),
        True,
        scale,
        (0, 0, 0),
        How(device, dtype, progress),
    )
    rank, constant = whole_number(rank, "rank"), 0.0
    if correction:
        job, constant = _corrected(job, correction)
    found, means = _classical(job, rank, flag(spectrum, "spectrum"))
    if correction == "lingoes":
        found = Eigenpairs(found.values + constant, found.vectors, 0.0)
    if method == "classical":
        return _map(
            "mds", job, found, means, rank, variables, correction=correction, constant=constant
        )
    n, s = len(means), np.sqrt(found.values[: found.vectors.shape[1]].clip(0))
    count = whole_number((8 if n <= FEW else 1) if starts is None else starts, "starts")
    total = job.diagonal.sum() - means.sum()
    scores, stresses, settled = least_stress(
        job.pairs(), found.vectors * s, 2 * n * total, count, whole_number(seed, "seed", 0)
    )
    u, s, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    if not settled:
        warn("The stress was still falling when the iteration stopped.")
    own: dict[str, Any] = {
        "stress": float(stresses.min()),
        "stresses": frozen(stresses),
        "settled": settled,
    }
    return _map("mds", job, Eigenpairs(np.r_[s * s, 0], u, 0.0), means, rank, variables, **own)


def kernel_pca(
    X: Any,
    rank: int = 2,
    kernel: str = "rbf",
    gamma: float | None = None,
    *,
    degree: int = 3,
    constant: float = 1.0,
    variables: Any = None,
    scale: bool = False,
    spectrum: bool = False,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Map:
    """The principal components of the rows in a kernel's space.

    Args:
        kernel: "rbf", exp(-gamma d^2); "laplacian", exp(-gamma times the Manhattan distance);
            "polynomial", (gamma x'y + constant)^degree; "linear"; or "precomputed".
        gamma: By default the reciprocal of the sum of the columns' variances, or for "laplacian"
            of their standard deviations.
        variables, scale, spectrum, device, dtype, progress: As for `mds`.
    """
    kind = choice(
        "polynomial" if kernel == "poly" else str(kernel).lower(), "kernel", (*KERNELS, PRECOMPUTED)
    )
    if not (gamma is None or (is_number(gamma) and gamma > 0)) or not is_number(constant):
        raise InputError(
            f"gamma must be positive and constant a number, not {gamma!r} and {constant!r}."
        )
    given = gamma or 0, whole_number(degree, "degree"), constant
    job, rank = (
        _job(X, kind, False, scale, given, How(device, dtype, progress)),
        whole_number(rank, "rank"),
    )
    return _map(
        "kernel_pca", job, *_classical(job, rank, flag(spectrum, "spectrum")), rank, variables
    )


class _Job(NamedTuple):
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


def _job(data: Any, kind: str, is_distance: bool, scale: Any, given: tuple, how: How) -> _Job:
    if kind == PRECOMPUTED:
        table = distance_matrix(data) if is_distance else symmetrized(_square(data))
        if flag(scale, "scale"):
            raise InputError("scale is for a table of data, not for a precomputed matrix.")
        return _Job(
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
    job = _Job(own, table, None, how.runtime(table).alone, scale)
    is_dear = kind not in ("euclidean", "linear") and p > (
        64 if kind in ("rbf", "polynomial") else 4
    )
    return job._replace(matrix=job.whole()) if is_dear and n <= _CHEAPER_HELD else job


def _square(data: Any) -> Table:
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


def distance_matrix(data: Any) -> Table:
    """Symmetric, not negative, and 0 on its diagonal."""
    table = _square(data)
    cells, n = table.cells, table.shape[0]
    if np.isnan(diagonal := cells.diagonal().astype(float)).any():
        cells = cells.copy()
        np.fill_diagonal(cells, np.nan_to_num(diagonal))
        table = replace(table, cells=cells)
    # Comparing a large matrix with its transpose costs more than its map, so try one vector first.
    probe = np.random.default_rng(0).standard_normal(n)
    left, right = np.einsum("i,ij->j", probe, cells), np.einsum("ij,j->i", cells, probe)
    if not abs(left - right).max() <= 1e-13 * abs(left).max() or n <= FEW:
        table = symmetrized(table, "A matrix of distances")
    cells = table.cells
    if cells.min() < 0:
        index = np.unravel_index(cells.argmin(), cells.shape)
        raise InputError(
            f"The distance at {table.place(index)} is {cells[index]:g}, but none may be negative."
        )  # type: ignore[arg-type]
    if not 1e-70 < (top := abs(left).max() if n > FEW else cells.max()) < 1e70:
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


def _classical(
    job: _Job, rank: int, every: bool, flipped: float = 0
) -> tuple[Eigenpairs, np.ndarray]:
    """Of the doubly centred products B, or of `flipped` I - B; and the products' row means."""
    own, n, runtime = job.similarity, job.table.shape[0], job.runtime
    rank, means = min(rank, n - 1), np.zeros(n)
    if (
        own.kind in ("euclidean", "linear")
        and n > FEW
        and not every
        and job.matrix is None
        and not flipped
    ):
        table = replace(job.table, cells=own.features)
        svd = decompose(table, None, runtime, min(rank, table.shape[1]), "none", False)[0].svd
        s = np.asarray(svd.singular_values, float)
        return Eigenpairs(
            np.r_[s, svd.next_singular_value] ** 2, svd.scores * reciprocal(s), 0.0
        ), means
    pairs = job.pairs()

    def checked(values: np.ndarray) -> np.ndarray:
        if not np.isfinite(values).all():
            cause = "Two rows have no variable in common" if own.levels else "The kernel overflows"
            raise InputError(
                f"{cause}, at row "
                f"{job.table.row_names[int(np.isfinite(values).all(axis=1).argmin())]!r}."
            )
        return values

    def multiply(rows: np.ndarray) -> np.ndarray:
        block = np.vstack([rows - rows.mean(axis=1, keepdims=True), np.full(n, 1 / n)])
        products = checked(pairs.times(block, own.is_distance))
        means[:], products = products[:, -1], (products[:, :-1] - products[:, :-1].mean(axis=0)).T
        return flipped * block[:-1] - products if flipped else products

    def whole() -> np.ndarray:
        values = checked(job.whole().astype(float))
        values = -0.5 * values**2 if own.is_distance else values
        means[:] = values.mean(axis=1)
        values = values - means - means[:, None] + means.mean()
        return flipped * (np.eye(n) - 1 / n) - values if flipped else values

    width = 7 if job.matrix is not None else 15
    found = leading_eigenpairs(
        None if every or n <= FEW else multiply, whole, n, rank, runtime, width=width
    )
    return found, means * (own.kind != "euclidean")


def _corrected(job: _Job, correction: str) -> tuple[_Job, float]:
    """Cailliez's constant is the last at which an eigenvalue crosses 0. Solving for the crossing of
    the lowest eigenvector, again and again, climbs to it."""
    if job.similarity.kind == "euclidean":
        return job, 0.0
    constant, n = 0.0, job.table.shape[0]
    distances = job.whole() if correction == "cailliez" else np.zeros(0)
    for _ in range(100):
        top = 2 * _classical(job, 1, False)[0].values[0]
        found = _classical(job, 1, False, top)[0]
        lowest, v = top - found.values[0], found.vectors[:, 0]
        if lowest > -1e-12 * top or correction == "lingoes":
            return job, -lowest * (lowest < -1e-12 * top) if correction == "lingoes" else constant
        slope = constant - v @ distances @ v
        constant += float(np.sqrt(slope**2 - 2 * lowest) - slope)
        job = job._replace(
            matrix=distances + constant * (1 - np.eye(n)),
            similarity=replace(job.similarity, added=constant),
        )
    return job, constant


def _map(
    method: str,
    job: _Job,
    found: Eigenpairs,
    means: np.ndarray,
    rank: int,
    variables: Any,
    **own: Any,
) -> Map:
    n, values, similarity = len(means), found.values, job.similarity
    lingoes = own.get("constant", 0) * (own.get("correction") == "lingoes")
    squares = job.diagonal - 2 * means + means.mean() + lingoes * (1 - 1 / n)
    floor = 64 * np.finfo(job.runtime.dtype).eps * (abs(values[0]) + n * abs(means).max() / 16)
    if not (kept := int((values[: found.vectors.shape[1]] > floor).sum())):
        raise InputError("No eigenvalue is positive, so there is nothing to map.")
    s, u = np.sqrt(values[:kept]), found.vectors[:, :kept]
    u = u - u.mean(axis=0)
    notes = [f"The rank was lowered from {rank} to {kept}, the number of positive eigenvalues."] * (
        kept < rank
    )

    table, scaled = Table(np.zeros((n, 0)), job.table.row_names, ()), True
    if variables is not None:
        table = new_columns(variables, job.table.row_names, "variables")
    elif similarity.features is not None:
        numeric = np.flatnonzero([not x for x in similarity.levels] or np.ones(job.table.shape[1]))
        names = (
            job.table.column_names
            if len(numeric) == job.table.shape[1]
            else pick(job.table.column_names, numeric)
        )
        table = Table(np.asarray(job.table.cells)[:, numeric], table.row_names, names)
        scaled = job.scaled or similarity.kind not in ("euclidean", "linear")
    transform, loadings, column_squares = _regressed(table, u * s, scaled)
    signs = axis_signs(loadings if loadings.any(axis=0).all() and len(loadings) else u)
    every = None
    if len(values) == n + 1 and "stress" not in own:
        every = np.sort(
            values[:-1] - lingoes * (np.arange(n) == abs(values[:-1] - lingoes).argmin())
        )[::-1]
    null, following = frozen(np.zeros(kept, bool)), float(np.sqrt(max(values[kept], 0)))
    loss = own["stress"] ** 2 * n * squares.sum() if "stress" in own else squares.sum() - s @ s
    return Map(
        method,
        "form",
        transform,
        Spectrum(frozen(s), following, float(loss), 0.0, "eigen", null, job.runtime.dtype.name),
        Points(job.table.row_names, frozen(u * s * signs), frozen(squares)),
        Points(table.column_names, frozen(loadings * signs), frozen(column_squares)),
        notes=tuple(notes),
        similarity=similarity,
        trace=float(squares.sum()),
        row_means=frozen(means),
        all_eigenvalues=None if every is None else frozen(every),
        lowest_eigenvalue=min(found.lowest, 0.0),
        **own,
    )


def _regressed(
    table: Table, scores: np.ndarray, scaled: bool
) -> tuple[Standardization, np.ndarray, np.ndarray]:
    """Each variable's regression on the scores, over the rows in which it is observed."""
    z = np.array(table.cells, float)
    if table.is_stack or np.isinf(z).any():
        raise InputError("variables must be one table of finite numbers or NaN.")
    seen = z == z
    counts = seen.sum(axis=0)
    z -= (origin := np.nan_to_num(np.fmax.reduce(z, initial=np.nan)))
    z[~seen] = 0
    z -= (mean := z.sum(axis=0) / counts.clip(1)) * seen
    scale = (
        np.sqrt(np.einsum("ij,ij->j", z, z) / (counts - 1).clip(1))
        if scaled
        else np.ones(len(mean))
    )
    z *= reciprocal(scale)
    loadings = z.T @ scores / np.square(scores).sum(axis=0)
    for j in np.flatnonzero((counts < len(z)) & (counts > 0)):
        own = scores[seen[:, j]]
        loadings[j] = np.linalg.lstsq(own - own.mean(axis=0), z[seen[:, j], j])[0]
    squares = np.einsum("ij,ij->j", z, z) * (len(z) - 1) / (counts - 1).clip(1)
    return (
        Standardization("columns", scaled, frozen(origin + mean), frozen(scale)),
        loadings,
        squares,
    )
