"""The leading axes of one table, by the cheapest route that certifies them.

The routes, in order: block Lanczos over the table, the Gram matrix, and QR with a full SVD.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import numpy as np

from jbiplot_kernels import Ritz, Status, certify, dense_eigh, exact_svd
from jbiplot_kernels.portable import largest_eigenpairs, on_host
from jbiplot_kernels.tiles import times_symmetric

from ..tables import ConvergenceError, Source
from ..tables.arrays import Sparse
from ..tables.derived import Derived
from ..tables.sources import grain
from . import host
from .iterate import Axes, block_width, has_room, iterate
from .lapack import factorize, one_blas_thread
from .layout import runs_by_column
from .runtime import Runtime
from .view import View

DENSE_LIMIT = 20_000
"""The longest short side for which a d x d matrix is decomposed whole."""


def pass_axis(cells: Any, rank: int) -> int:
    """The side to run along: the long one, unless the other is nearly as long and reads faster."""
    long = int(cells.shape[0] < cells.shape[1])
    short, length = sorted(cells.shape)
    if isinstance(cells, Sparse):
        return long
    if isinstance(cells, Source) and has_room(length, rank) and _rereads(cells, long) > 8:
        return min((0, 1), key=functools.partial(_rereads, cells))
    if isinstance(cells, Derived) and not cells.along(1):
        return long
    iterates = short > 1024 and has_room(short, rank) and length <= min(16 * short, 2**16)
    return 1 - long if iterates and runs_by_column(cells, long) else long


def _rereads(cells: Source, axis: int) -> float:
    """How often a pass along `axis` decodes each chunk."""
    edges = None if cells.streams else cells.edges(axis)
    return 1 if edges is None else np.diff(edges).max() / grain(cells, axis)


def starts_with_gram(view: View, rank: int) -> bool:
    """Whether the Gram matrix costs less than the passes that an iteration usually needs."""
    usual = 6 + rank / 2
    return not has_room(view.d, rank) or (_gram_fits(view) and _gram_cost(view, rank) <= usual)


def leading_axes(view: View, rank: int, gram: np.ndarray | None) -> tuple[View, Axes, str]:
    """The view whose lines the axes belong to, those axes, and the name of their route.

    `view` has unit norm, and `gram` is its Gram matrix if that is already known.
    """
    runtime, shape = view.blocks.runtime, view.blocks.cells.shape
    long = view.along(int(shape[0] < shape[1]))
    if gram is None and not starts_with_gram(view, rank):
        budget = _gram_cost(long, rank) if _gram_fits(long) else math.inf
        if axes := iterate(view.normal_product, view.d, rank, runtime, budget, deflate=True):
            return view, axes, "krylov"
    if long.d > DENSE_LIMIT:
        raise ConvergenceError(
            f"Rank {rank} of this table needs a full decomposition, which is limited to a short "
            f"side of {DENSE_LIMIT:,}; this one has {long.d:,}. Ask for a lower rank."
        )
    if gram is None and _is_long_gram(long, rank) and (axes := _from_rough_gram(long, rank)):
        return long, axes, "gram"
    if axes := _from_gram(long.gram() if gram is None else gram, rank, runtime):
        return long, axes, "gram"
    return long, _exact(long, rank), "exact"


def _gram_fits(view: View) -> bool:
    """Whether the Gram matrix and its working copies are small, or small beside the table."""
    return view.d <= (1200 if view.pass_cost <= 1 else 2400) or view.blocks.count >= 32 * view.d


def _gram_cost(view: View, rank: int) -> float:
    """In passes of the iteration, as measured on a CPU. Lines stored by column are copied first."""
    each = 42 + 3 * block_width(rank) + 30 * view.blocks.layout.by_column
    return view.d / (each * view.pass_cost)


def _is_long_gram(view: View, rank: int) -> bool:
    """Whether single precision saves more of the Gram matrix's time than refining it takes."""
    is_dear = _gram_cost(view, rank) > 12 and view.blocks.count >= 32 * view.d
    return (
        is_dear and view.blocks.runtime.dtype == np.float64 and host.streams(view.blocks, math.inf)
    )


def _from_rough_gram(view: View, rank: int) -> Axes | None:
    """Davidson's method on the table itself, with a float32 Gram matrix as the preconditioner."""
    rough = view.sums_and_gram(np.dtype(np.float32))[1].astype(np.float64)
    values, axes = on_host(largest_eigenpairs, rough, view.d)
    width = block_width(rank)
    # Each round gains the digits by which this gap exceeds float32's rounding.
    if not values[rank - 1] - values[width] > 1e-6 * values[0]:
        return None
    block, rest = axes[:width], axes[width:]
    for _ in range(6):
        images = view.normal_product(block)
        with one_blas_thread():
            own, turn = on_host(largest_eigenpairs, images @ block.T, width)
            block, errors = turn @ block, turn @ images - own[:, None] * (turn @ block)
            ritz = Ritz(own, block, np.linalg.norm(errors, axis=1))
            if certify(own, ritz.residuals[:rank]).all():
                return Axes.from_ritz(ritz, rank, own[0])
            gaps = np.maximum(own[:, None] - values[width:], 1e-7 * own[0])
            block = np.linalg.qr((block + (errors @ rest.T / gaps) @ rest).T)[0].T
    return None


def _from_gram(gram: np.ndarray, rank: int, runtime: Runtime) -> Axes | None:
    d = len(gram)
    matrix = gram.astype(runtime.dtype, copy=False)
    if d > 200 and has_room(d, rank):
        resident = jax.device_put(matrix)

        def multiply(block: Any) -> Any:
            return runtime.call(times_symmetric, block, resident)

        budget = (d / 40) ** 2 / block_width(rank)
        if axes := iterate(multiply, d, rank, runtime, budget, deflate=False):
            return axes
    ritz = Ritz._make(map(np.asarray, factorize(runtime, d, dense_eigh, matrix, count=rank + 1)))
    ritz = runtime.cluster.agreed(ritz)
    passed = certify(ritz.values, ritz.residuals[:rank]).all()
    return Axes.from_ritz(ritz, rank, ritz.values[0]) if passed else None


def _exact(view: View, rank: int) -> Axes:
    runtime = view.blocks.runtime
    svd = jax.device_get(factorize(runtime, view.d, exact_svd, view.triangle(), rank=rank))
    svd = runtime.cluster.agreed(svd)
    if svd.status != Status.CERTIFIED:
        raise ConvergenceError(
            f"The device's SVD failed on this table (residual {svd.residual:.2g}). "
            "Try device='cpu' and dtype='float64'."
        )
    return Axes(svd.loadings.T, svd.next_singular_value**2, svd.residual)
