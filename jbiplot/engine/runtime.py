"""Where a computation runs, in which precision, and how its kernels are compiled."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ..tables import InputError
from .progress import Progress

# The executor gives each core its own block, so XLA's splitting of single operations only adds
# hand-overs. Its library and tree reductions cost more to enter than a cache-sized tile does to
# sum, and JAX 0.10 would drop the kernels' barriers before fusing, which repeats transpositions.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": (
        "cpu-parallel-task-assigner,tree_reduction_rewriter,cse_barrier_expander"
    ),
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}


@dataclass(frozen=True)
class Runtime:
    device: Any
    dtype: np.dtype
    """Of products and decompositions."""
    wide: np.dtype
    """Of centring and scaling, which come before any narrowing."""
    progress: Progress

    @classmethod
    def choose(cls, cells: Any, device: Any, dtype: Any, progress: bool | None) -> Runtime:
        """Check the three options that every computing call takes."""
        device = _device(device, cells)
        has_float64 = device.platform != "tpu"
        try:
            dtype = np.dtype(("float64" if has_float64 else "float32") if dtype is None else dtype)
        except TypeError:
            dtype = repr(dtype)
        if dtype not in (np.float32, np.float64):
            raise InputError(f"dtype must be 'float64' or 'float32', not {dtype}.")
        narrow = not has_float64 and cells.dtype == dtype == np.float32
        return cls(
            device, dtype, np.dtype(np.float32 if narrow else np.float64), Progress(progress)
        )

    @property
    def on_cpu(self) -> bool:
        return self.device.platform == "cpu"

    @property
    def workers(self) -> int:
        if not self.on_cpu:
            return 1
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """JAX's settings for this thread alone; the caller's own are left as they are."""
        with (
            jax.enable_x64(True),
            jax.default_device(self.device),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
            jax.debug_nans(False),
            np.errstate(all="ignore"),
        ):
            yield

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """The whole of a public call."""
        with self.active(), contextlib.closing(self.progress):
            yield

    def call(self, kernel: Callable, *args: Any, **static: Any) -> Any:
        """Run `kernel` compiled, with `static` arguments fixed."""
        return _compiled(kernel, tuple(static.items()), self.on_cpu)(*args)


def jit(function: Callable, on_cpu: bool, **options: Any) -> Callable:
    return jax.jit(function, compiler_options=_cpu_options() if on_cpu else None, **options)


@functools.lru_cache(maxsize=256)
def _compiled(kernel: Callable, static: tuple, on_cpu: bool) -> Callable:
    return jit(functools.partial(kernel, **dict(static)), on_cpu)


@functools.cache
def _cpu_options() -> dict[str, Any]:
    """The tuning options, or none where a later XLA has dropped one of them."""
    try:
        jax.jit(lambda: None, compiler_options=_CPU_OPTIONS).lower().compile()
    except (jax.errors.JaxRuntimeError, ValueError):
        return {}
    return _CPU_OPTIONS


def _device(device: Any, cells: Any) -> Any:
    if isinstance(device, jax.Device):
        return device
    if device is None:
        if isinstance(cells, jax.Array):
            return min(cells.devices(), key=lambda own: own.id)
        device = jax.default_device.value
        return jax.local_devices()[0] if device is None else _device(device, cells)
    platform, _, number = str(device).lower().partition(":")
    try:
        return jax.local_devices(backend=platform)[int(number or 0)]
    except (RuntimeError, IndexError, ValueError):
        present = ", ".join(f"'{own.platform}:{i}'" for i, own in enumerate(jax.local_devices()))
        raise InputError(
            f"There is no device {device!r}; JAX sees {present}. A GPU needs jbiplot's 'cuda' "
            "extra, and a TPU its 'tpu' extra."
        ) from None
