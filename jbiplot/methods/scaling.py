"""Multidimensional scaling and kernel PCA."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine import axis_signs, reciprocal
from ..engine.pairs import DISTANCES, KERNELS
from ..engine.square import Eigenpairs
from ..results.maps import Map
from ..results.parts import Points, Spectrum
from ..results.records import frozen
from ..tables import InputError, Table
from ..tables.align import new_columns
from ..tables.arguments import choice, flag, is_number, whole_number
from ..tables.errors import warn
from ..tables.table import pick
from ..transforms import Standardization
from ..transforms.similarity import PRECOMPUTED
from .classical import classical, corrected
from .path import How
from .proximities import FEW, Job, job_of
from .stress import least_stress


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
    job = job_of(
        D,
        choice(kind, "distance", (*DISTANCES, PRECOMPUTED)),
        True,
        scale,
        (0, 0, 0),
        How(device, dtype, progress),
    )
    rank, constant = whole_number(rank, "rank"), 0.0
    if correction:
        job, constant = corrected(job, correction)
    found, means = classical(job, rank, flag(spectrum, "spectrum"))
    if correction == "lingoes":
        found = Eigenpairs(found.values + constant, found.vectors, 0.0)
        job = job._replace(similarity=replace(job.similarity, added_to_squares=2 * constant))
        means = means - constant * (1 - 1 / len(means))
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
        job_of(X, kind, False, scale, given, How(device, dtype, progress)),
        whole_number(rank, "rank"),
    )
    return _map(
        "kernel_pca", job, *classical(job, rank, flag(spectrum, "spectrum")), rank, variables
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
    n, values, similarity = len(means), found.values, job.similarity
    lingoes = own.get("constant", 0) * (own.get("correction") == "lingoes")
    squares = job.diagonal - 2 * means + means.mean()
    floor = 64 * np.finfo(job.runtime.dtype).eps * (abs(values[0]) + n * abs(means).max() / 16)
    if job.matrix is not None and job.table.cells.dtype == np.float32:
        floor = max(floor, 2e-7 * abs(values[0]))
    values = values * (abs(values) > floor)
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
        lowest_eigenvalue=found.lowest * (found.lowest < -floor),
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
