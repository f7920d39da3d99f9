"""Which way of fitting a table's resamples costs least, from its shape and its spectrum."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np

from jbiplot_kernels.numerics import generic_vectors, reciprocal

from ..lapack import one_blas_thread
from ..view import View

MOST_PACKED = 256
"""Columns, whose products then take 34 MB a tile."""
_MOST_COPIED = 2**25
_FLAT = 40
"""Passes. On a spectrum that needs more, LAPACK's reduction is quicker than the compiled one."""


def choose_route(view: View, loadings: np.ndarray, by_rows: bool) -> tuple[str, Any]:
    """The route, and for "iteration" roughly the leading axes of `view`, which has unit norm."""
    (d, rank), n, runtime = loadings.shape, view.blocks.count, view.blocks.runtime
    count = 20 + 2 * rank
    if d <= min(24 * (rank + 1), MOST_PACKED) or d <= 2 * count:
        return "products", None
    leading, values = _leading_axes(view, loadings, count)
    # Resampling raises the largest of the other eigenvalues, as it would those of noise.
    weights = np.square(view.rows.factor[:: n // 2**16 + 1])
    unevenness = np.square(weights * reciprocal(weights.mean())).mean()
    spread = max(1 - values.sum(), 0) * unevenness / n
    edge = (math.sqrt(values[-1]) + math.sqrt(spread)) ** 2
    passes = 2 + 23 / math.acosh(1 + 2 * max(values[rank - 1] / max(edge, 1e-30) - 1, 1e-3))

    # Both in flops for each cell of a resample.
    iterating, alone = 6 * rank * passes, d + 12 * d * d / n
    can_copy = runtime.on_cpu and not by_rows and n * d <= _MOST_COPIED
    if can_copy and iterating > alone and (d > MOST_PACKED or (d > 128 and passes > _FLAT)):
        return "each", None
    if d <= MOST_PACKED and iterating > d:
        return "products", None
    return "iteration", jax.device_put(leading.astype(runtime.dtype))


def _leading_axes(view: View, loadings: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Roughly, with their eigenvalues."""
    d, rank = loadings.shape
    leading = np.concatenate([loadings.T, generic_vectors((count - rank, d), np.float64)])
    for _ in range(3):
        images = view.normal_product(leading.astype(view.blocks.runtime.dtype))
        with one_blas_thread():
            basis, triangle = np.linalg.qr(images.T.astype(np.float64))
        leading = basis.T
    return leading, abs(triangle.diagonal())
