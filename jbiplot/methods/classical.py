"""The eigenpairs of doubly centred products, and the constants that keep them from below 0."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from ..engine import decompose, reciprocal
from ..engine.lapack import one_blas_thread
from ..engine.square import Eigenpairs, leading_eigenpairs
from ..tables import InputError
from ..transforms.similarity import INNER_PRODUCTS
from .proximities import Job

_SAMPLE = 320


def classical(
    job: Job, rank: int, every: bool, flipped: float = 0
) -> tuple[Eigenpairs, np.ndarray]:
    """Of the doubly centred products B, or of `flipped` I - B; and the products' row means."""
    own, runtime = job.similarity, job.runtime
    n = job.table.shape[0]
    rank = min(rank, n - 1)
    means = np.zeros(n)
    if own.kind in INNER_PRODUCTS and not every and job.matrix is None and not flipped:
        return _of_features(job, rank), means
    pairs = job.pairs()

    def checked(values: np.ndarray) -> np.ndarray:
        if not (finite := np.isfinite(values)).all():
            cause = "Two rows have no variable in common" if own.levels else "The kernel overflows"
            row = job.table.row_names[int(finite.all(axis=1).argmin())]
            raise InputError(f"{cause}, at row {row!r}.")
        return values

    def multiply(rows: np.ndarray) -> np.ndarray:
        rows = rows - rows.mean(axis=1, keepdims=True)
        if pairs.takes_any_width and means.any():
            products = checked(pairs.times(rows, own.is_distance)).T.copy()
        else:
            both = checked(pairs.times(np.vstack([rows, np.full(n, 1 / n)]), own.is_distance))
            products, means[:] = both[:, :-1].T.copy(), both[:, -1]
        products -= products.mean(axis=1, keepdims=True)
        return flipped * rows - products if flipped else products

    def whole() -> np.ndarray:
        values = checked(job.whole().astype(float))
        values = -0.5 * values**2 if own.is_distance else values
        means[:] = values.mean(axis=1)
        values = _centred(values)
        return flipped * (np.eye(n) - 1 / n) - values if flipped else values

    is_guessed = job.matrix is None and n > 16 * _SAMPLE > 100 * rank and not flipped
    found = leading_eigenpairs(
        multiply,
        whole,
        n,
        rank,
        runtime,
        width=None if pairs.takes_any_width else 15 if job.matrix is None else 7,
        guess=functools.partial(_guess, job) if is_guessed else None,
        every=every,
    )
    return found, means * (own.kind != "euclidean")


def _of_features(job: Job, rank: int) -> Eigenpairs:
    table = replace(job.table, cells=job.similarity.features)
    svd = decompose(table, None, job.runtime, min(rank, table.shape[1]), "none", False)[0].svd
    s = np.asarray(svd.singular_values, float)
    return Eigenpairs(np.r_[s, svd.next_singular_value] ** 2, svd.scores * reciprocal(s), 0.0)


def _guess(job: Job, count: int) -> np.ndarray:
    """The axes of a sample's map, with all rows placed on them."""
    x = np.asarray(job.similarity.features)
    chosen = x[np.linspace(0, len(x) - 1, _SAMPLE).astype(int)]
    sample = replace(job.similarity, features=chosen)
    values = np.nan_to_num(sample.pairs(chosen, job.runtime).values(), posinf=0)
    with one_blas_thread():
        axes = np.linalg.eigh(_centred(-0.5 * values**2 if sample.is_distance else values))[1]
    rows = sample.products(x, axes[:, -count:].T, job.runtime)
    rows = np.nan_to_num(rows - rows.mean(axis=0))
    return (rows * reciprocal(np.linalg.norm(rows, axis=0))).T


def _centred(values: np.ndarray) -> np.ndarray:
    means = values.mean(axis=1)
    return values - means - means[:, None] + means.mean()


def corrected(job: Job, correction: str) -> tuple[Job, float]:
    """Cailliez's constant is the last at which an eigenvalue crosses 0. Solving for the crossing of
    the lowest eigenvector, again and again, climbs to it."""
    if job.similarity.kind == "euclidean":
        return job, 0.0
    constant, n = 0.0, job.table.shape[0]
    distances = job.whole() if correction == "cailliez" else np.zeros(0)
    for _ in range(100):
        top = 2 * classical(job, 1, False)[0].values[0]
        found = classical(job, 1, False, top)[0]
        lowest, v = top - found.values[0], found.vectors[:, 0]
        if lowest > -1e-12 * top:
            break
        if correction == "lingoes":
            return job, -lowest
        slope = constant - v @ distances @ v
        constant += float(np.sqrt(slope**2 - 2 * lowest) - slope)
        job = job._replace(
            matrix=distances + constant * (1 - np.eye(n)),
            similarity=replace(job.similarity, added=constant),
        )
    return job, constant
