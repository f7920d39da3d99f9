"""The moments of each column's marker over replicates, without holding all the markers at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array

from jbiplot_kernels.elimination import unpacked
from jbiplot_kernels.numerics import AnyArray, gram_schmidt, highest_precision

from ..blocks import Blocks
from ..executor import sweep
from ..lapack import one_blas_thread
from ..runtime import Runtime


def _moment(deviations: AnyArray, shape: bool) -> AnyArray:
    """Of deviations (c, k, count): their sums of products, or Mardia's two measures about 0."""
    if not shape:
        return (deviations[:, :, None] * deviations[:, None]).sum(axis=-1)
    white, (c, k, count) = gram_schmidt(deviations), deviations.shape
    pairs = (white[:, :, None] * white[:, None]).reshape(c, k * k, count)
    skewness = ((pairs @ white.mT) ** 2).sum(axis=(1, 2))
    kurtosis = ((white**2).sum(axis=1) ** 2).sum(axis=1)
    return count * white.__array_namespace__().stack([skewness, kurtosis], axis=1)


def marker_moments(deviations: np.ndarray, basis: np.ndarray | None, shape: bool) -> np.ndarray:
    """Sums of products (p, k, k) of `deviations` (count, k, d), or their `shape`.

    That is (p, 2): Mardia's skewness and kurtosis. With a `basis` (p, d), the deviations are
    coordinates in it.
    """
    count, k, d = deviations.shape
    if basis is None:
        if not shape:
            return np.einsum("rac,rbc->abc", deviations, deviations).transpose(2, 0, 1)
        step = max(1, 2**18 // (count * k * k))
        pieces = (deviations[..., j : j + step].T.copy() for j in range(0, d, step))
        return np.concatenate([_moment(piece, shape) for piece in pieces])
    if shape or 2 * count <= (k + 1) * d:
        return _over(basis, _expanded, deviations.transpose(2, 1, 0), shape=shape)
    # With many replicates, it is less work to expand their covariances than themselves.
    with one_blas_thread():
        pairs = [deviations[:, a].T @ deviations[:, b] for a, b in np.transpose(np.tril_indices(k))]
    return _over(basis, _quadratic_forms, np.stack(pairs, axis=1))


def _over(basis: np.ndarray, step: Callable, shared: np.ndarray, **static: Any) -> np.ndarray:
    runtime = Runtime.choose(basis, None, None, False)
    shared, tile = np.ascontiguousarray(shared, runtime.dtype), 128 if len(shared) < 100 else 256
    with runtime.running():
        found = sweep(step, [Blocks(basis, runtime)], tile, "regions", shared=shared, **static)
    return found[1].astype(np.float64, copy=False)


def _times(rows: Array, matrices: Array) -> Array:
    """(m, d) times (d, ...)"""
    flat = rows.astype(matrices.dtype) @ matrices.reshape(len(matrices), -1)
    return flat.reshape(len(rows), *matrices.shape[1:])


@highest_precision
def _expanded(tiles: list[Array], live: Array, _: Any, deviations: Array, shape: bool) -> tuple:
    return None, _moment(_times(tiles[0], deviations), shape)


@highest_precision
def _quadratic_forms(tiles: list[Array], live: Array, _: Any, pairs: Array) -> tuple:
    forms = (_times(tiles[0], pairs) * tiles[0][:, None]).sum(axis=2)
    return None, unpacked(forms.T).transpose(2, 0, 1)
