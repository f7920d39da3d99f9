"""Calls that reach LAPACK. Small ones keep its threads asleep."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from jbiplot_kernels.portable import on_host

from . import host
from .runtime import Runtime

_COUNTS_LOCK = threading.RLock()
"""The thread counts are the whole process's, so callers take turns to change them."""


def call_lapack(runtime: Runtime, order: int, kernel: Callable, *args: Any, **static: Any) -> Any:
    """Run a kernel that factorises matrices of about `order` rows, and wait for its result."""
    with _threads_for(order if runtime.on_cpu else 0):
        return jax.block_until_ready(runtime.call(kernel, *args, **static))


def factorize(
    runtime: Runtime, order: int, kernel: Callable, *args: Any, length: int = 0, **static: Any
) -> Any:
    """`call_lapack` for a portable kernel, whose rows may have a `length` above their number.

    On a CPU, compiling would add nothing to its LAPACK. An accelerator's solvers are slow to start.
    """
    if host.is_small(1 if runtime.on_cpu else order * max(order, length) / 2):
        with _threads_for(order), contextlib.suppress(np.linalg.LinAlgError):
            return on_host(kernel, *args, **static)
    return call_lapack(runtime, order, kernel, *args, **static)


def _threads_for(order: int) -> contextlib.AbstractContextManager:
    return one_blas_thread() if 32 < order <= 600 else contextlib.nullcontext()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Once woken, OpenBLAS's threads spin for a tenth of a second and halve a pass's speed."""
    with _COUNTS_LOCK:
        counts = [(pool, pool.num_threads) for pool in _thread_pools("scipy.linalg" in sys.modules)]
        try:
            for pool, _ in counts:
                pool.set_num_threads(1)
            yield
        finally:
            for pool, count in counts:
                pool.set_num_threads(count)


@functools.cache
def _thread_pools(scipy_is_loaded: bool) -> Any:
    """The BLAS libraries in the process. JAX loads SciPy's on first use, so look again then."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
