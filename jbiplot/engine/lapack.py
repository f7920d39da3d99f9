"""Calls that reach LAPACK. Small ones keep its threads asleep."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jbiplot_kernels.portable import on_host

from . import host
from .runtime import Runtime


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


class _OneThread:
    """The thread counts are the whole process's, so the last caller to leave restores them."""

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._counts: dict[str, tuple[Any, int]] = {}

    def __enter__(self) -> None:
        pools = _thread_pools("scipy.linalg" in sys.modules)
        with self._lock:
            self._callers += 1
            for pool in pools:
                if pool.filepath not in self._counts:
                    self._counts[pool.filepath] = pool, pool.get_num_threads()
                    pool.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            while self._counts and not self._callers:
                pool, count = self._counts.popitem()[1]
                pool.set_num_threads(count)


_ONE_THREAD = _OneThread()


def one_blas_thread() -> contextlib.AbstractContextManager:
    """Once woken, OpenBLAS's threads spin for a tenth of a second and halve a pass's speed."""
    return _ONE_THREAD


@functools.cache
def _thread_pools(scipy_is_loaded: bool) -> Any:
    """The BLAS libraries in the process. JAX loads SciPy's on first use, so look again then."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
