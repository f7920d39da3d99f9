"""Multidimensional scaling and kernel PCA."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import axis_signs, reciprocal
from ..engine.pairs import DISTANCES, KERNELS
from ..engine.square import MOST_DENSE, Eigenpairs
from ..results.maps import Map
from ..results.parts import Points, Spectrum
from ..results.records import frozen
from ..tables import InputError, Table
from ..tables.align import new_columns
from ..tables.arguments import flag, is_number, positive, whole_number, word
from ..tables.errors import warn
from ..tables.limits import check_limit, check_memory
from ..transforms import Standardization
from ..transforms.similarity import INNER_PRODUCTS, PRECOMPUTED
from .classical import classical, corrected
from .path import How
from .proximities import FEW, MOST_HELD, Job, check_paired, job_of
from .square import check_eigenpairs
from .stress import least_stress

MOST_STARTS = 1000
MOST_DEGREE = 1000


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
        rank: The number of axes. It is lowered to the number of positive eigenvalues.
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
    rank = whole_number(rank, "rank")
    kind = PRECOMPUTED
    if distance is not None:
        kind = word(distance, "distance", (*DISTANCES, PRECOMPUTED), {"braycurtis": "bray-curtis"})
    by_stress = word(method, "method", ("classical", "smacof")) == "smacof"
    if correction is not None:
        correction = word(correction, "correction", ("cailliez", "lingoes"))
        if by_stress:
            raise InputError("A correction is for classical scaling. SMACOF needs none.")
    spectrum = flag(spectrum, "spectrum")
    starts = None if starts is None else whole_number(starts, "starts", most=MOST_STARTS)
    seed = whole_number(seed, "seed", 0)

    def check_count(n: int) -> None:
        _check_axes(n, kind, rank, spectrum)
        if by_stress:
            check_paired(n)
            numbers = 8 * (starts or 1) * n * min(rank, n)
            check_memory(numbers, "SMACOF's maps", "Use fewer starts or axes.")
        if correction == "cailliez" and kind not in ("euclidean", PRECOMPUTED):
            check_limit(n, MOST_HELD, "objects", "Cailliez's correction from data")

    job = job_of(D, kind, True, scale, How(device, dtype, progress), check_count)
    job, constant = corrected(job, correction) if correction else (job, 0.0)
    found, means = classical(job, rank, not by_stress and _gets_spectrum(job, spectrum))
    if by_stress:
        return _by_stress(job, found, means, rank, variables, starts, seed)
    if correction == "lingoes":
        found = Eigenpairs(found.values + constant, found.vectors, 0.0)
        job = job._replace(similarity=replace(job.similarity, added_to_squares=2 * constant))
        means = means - constant * (1 - 1 / len(means))
    return _map(
        "mds", job, found, means, rank, variables, correction=correction or "", constant=constant
    )


def _gets_spectrum(job: Job, asked: bool) -> bool:
    return asked or job.table.shape[0] <= FEW


def _check_axes(n: int, kind: str, rank: int, spectrum: bool) -> None:
    if spectrum:
        check_limit(n, MOST_DENSE, "objects", "spectrum=True")
    elif kind not in INNER_PRODUCTS:
        check_eigenpairs(n, rank)


def _by_stress(
    job: Job,
    first: Eigenpairs,
    means: np.ndarray,
    rank: int,
    variables: Any,
    starts: int | None,
    seed: int,
) -> Map:
    n, kept = first.vectors.shape
    start = first.vectors * np.sqrt(first.values[:kept].clip(0))
    total = 2 * n * (job.diagonal.sum() - means.sum())
    count = starts or (8 if n <= FEW else 1)
    scores, stresses, settled = least_stress(job.pairs(), start, total, count, seed)
    if not settled:
        warn("The stress was still falling when the iteration stopped.")
    u, s, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    found = Eigenpairs(np.r_[s * s, 0], u, 0.0)
    own = {"stress": float(stresses.min()), "stresses": frozen(stresses), "settled": settled}
    return _map("mds", job, found, means, rank, variables, **own)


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
        X: A complete table, or the square matrix of a "precomputed" kernel.
        kernel: "rbf", exp(-gamma d^2); "laplacian", exp(-gamma times the Manhattan distance);
            "polynomial", (gamma x'y + constant)^degree; "linear"; or "precomputed".
        gamma: By default the reciprocal of the sum of the columns' variances, or for "laplacian"
            of their standard deviations.
        degree, constant: Of the polynomial kernel.
        rank, variables, scale, spectrum, device, dtype, progress: As for `mds`.
    """
    rank = whole_number(rank, "rank")
    kind = word(kernel, "kernel", (*KERNELS, PRECOMPUTED), {"poly": "polynomial"})
    gamma = 0 if gamma is None else positive(gamma, "gamma")
    degree = whole_number(degree, "degree", most=MOST_DEGREE)
    if not is_number(constant):
        raise InputError(f"constant must be a number, not {constant!r}.")
    spectrum = flag(spectrum, "spectrum")

    def check_count(n: int) -> None:
        _check_axes(n, kind, rank, spectrum)

    how = How(device, dtype, progress)
    job = job_of(X, kind, False, scale, how, check_count, (gamma, degree, constant))
    return _map(
        "kernel_pca", job, *classical(job, rank, _gets_spectrum(job, spectrum)), rank, variables
    )


def _map(
    method: str,
    job: Job,
    found: Eigenpairs,
    means: np.ndarray,
    rank: int,
    variables: Any,
    **own: Any,
) -> Map:
    n, values = len(means), found.values
    squares = job.diagonal - 2 * means + means.mean()
    floor = 64 * np.finfo(job.runtime.dtype).eps * (abs(values[0]) + n * abs(means).max() / 16)
    if job.matrix is not None and job.table.cells.dtype == np.float32:
        floor = max(floor, 2e-7 * abs(values[0]))
    values = values * (abs(values) > floor)
    if not (kept := int((values[: found.vectors.shape[1]] > floor).sum())):
        raise InputError("No eigenvalue is positive, so there is nothing to map.")
    s, u = np.sqrt(values[:kept]), found.vectors[:, :kept]
    u = u - u.mean(axis=0)
    notes = []
    if kept < rank:
        notes.append(
            f"The rank was lowered from {rank} to {kept}, the number of positive eigenvalues."
        )

    table, scaled = _variables(job, variables)
    transform, loadings, column_squares = _regressed(table, u * s, scaled)
    signs = axis_signs(loadings if loadings.any(axis=0).all() and len(loadings) else u)
    every = None
    if len(values) == n + 1 and "stress" not in own:
        every = values[:-1].copy()
        if own.get("correction") == "lingoes":
            # The constant is added to all eigenvalues but the 0 that centring makes.
            every[abs(every - own["constant"]).argmin()] -= own["constant"]
        every = np.sort(every)[::-1]
    loss = own["stress"] ** 2 * n * squares.sum() if "stress" in own else squares.sum() - s @ s
    return Map(
        method=method,
        default_scaling="form",
        transform=transform,
        spectrum=Spectrum(
            singular_values=frozen(s),
            next_singular_value=float(np.sqrt(max(values[kept], 0))),
            loss=float(loss),
            residual=0.0,
            route="eigen",
            null=frozen(np.zeros(kept, bool)),
            dtype=job.runtime.dtype.name,
        ),
        rows=Points(job.table.row_names, frozen(u * s * signs), frozen(squares)),
        columns=Points(table.column_names, frozen(loadings * signs), frozen(column_squares)),
        notes=tuple(notes),
        similarity=job.similarity,
        trace=float(squares.sum()),
        row_means=frozen(means),
        all_eigenvalues=None if every is None else frozen(every),
        lowest_eigenvalue=found.lowest * (found.lowest < -floor),
        **own,
    )


def _variables(job: Job, given: Any) -> tuple[Table, bool]:
    """Those to be drawn on the map, and whether they are standardised for it."""
    table, similarity = job.table, job.similarity
    if given is not None:
        return new_columns(given, table.row_names, "variables"), True
    if similarity.features is None:
        return Table(np.zeros((table.shape[0], 0)), table.row_names, ()), True
    if any(similarity.levels):
        table = table.take(columns=np.flatnonzero([not own for own in similarity.levels]))
    return table, job.scaled or similarity.kind not in INNER_PRODUCTS


def _regressed(
    table: Table, scores: np.ndarray, scaled: bool
) -> tuple[Standardization, np.ndarray, np.ndarray]:
    """Each variable's regression on the scores, over the rows in which it is observed."""
    if table.is_stack:
        raise InputError("variables must be one table, not a stack.")
    z = table.held(3).copy()
    replace(table, cells=z).check_range(by_column=scaled)
    seen = z == z
    counts = seen.sum(axis=0)
    z -= (origin := np.nan_to_num(np.fmax.reduce(z, initial=np.nan)))
    z[~seen] = 0
    z -= (mean := z.sum(axis=0) / counts.clip(1)) * seen
    scale = np.ones(len(mean))
    if scaled:
        scale = np.sqrt(np.einsum("ij,ij->j", z, z) / (counts - 1).clip(1))
    z *= reciprocal(scale)
    loadings = z.T @ scores / np.square(scores).sum(axis=0)
    for j in np.flatnonzero((counts < len(z)) & (counts > 0)):
        own = scores[seen[:, j]]
        loadings[j] = np.linalg.lstsq(own - own.mean(axis=0), z[seen[:, j], j])[0]
    squares = np.einsum("ij,ij->j", z, z) * (len(z) - 1) / (counts - 1).clip(1)
    transform = Standardization("columns", scaled, frozen(origin + mean), frozen(scale))
    return transform, loadings, squares
