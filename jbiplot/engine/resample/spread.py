"""The moments of each column's marker over replicates, without holding all the markers at once."""

from __future__ import annotations

from typing import Any

import numpy as np
from jax import Array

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
    skewness = (
        ((white[:, :, None] * white[:, None]).reshape(c, k * k, count) @ white.mT) ** 2
    ).sum(axis=(1, 2))
    kurtosis = ((white**2).sum(axis=1) ** 2).sum(axis=1)
    return count * white.__array_namespace__().stack([skewness, kurtosis], axis=1)


def marker_moments(deviations: np.ndarray, basis: np.ndarray | None, shape: bool) -> np.ndarray:
    """Sums of products (p, k, k) of `deviations` (count, k, d), or their `shape`.

    That is (p, 2): Mardia's skewness and kurtosis. With a `basis` (p, d), the deviations are coordinates in it.
    """
    count, k, d = deviations.shape
    if basis is None:
        step = max(1, 2**18 // (count * k * k))
        pieces = (deviations[..., j : j + step].T.copy() for j in range(0, d, step))
        return np.concatenate([_moment(piece, shape) for piece in pieces])
    if not shape and count > k * d:
        # Fewer rows with the same sums of products serve as well.
        flat = deviations.reshape(count, -1)
        with one_blas_thread():
            deviations = np.linalg.qr(flat, mode="r").reshape(-1, k, d)
    runtime = Runtime.choose(basis, None, None, False)
    with runtime.running():
        shared = np.ascontiguousarray(deviations.transpose(2, 1, 0), runtime.dtype)
        found = sweep(_in_basis, [Blocks(basis, runtime)], 128, "", shared=shared, shape=shape)
    return found[1].astype(np.float64)


@highest_precision
def _in_basis(tiles: list[Array], live: Array, _: Any, deviations: Array, shape: bool) -> tuple:
    d, k, count = deviations.shape
    markers = tiles[0].astype(deviations.dtype) @ deviations.reshape(d, k * count)
    return None, _moment(markers.reshape(-1, k, count), shape)
