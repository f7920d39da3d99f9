"""Where a computation runs, in which precision, and how its kernels are compiled."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from ..tables import InputError, Source
from ..tables.arrays import Sparse
from ..tables.derived import Derived
from .cluster import Cluster
from .devices import Together, find_devices
from .progress import Progress

# The executor gives each core its own block, so XLA's splitting of single operations only adds
# hand-overs. Its library and tree reductions cost more to enter than a cache-sized tile does to
# sum, and dropping the kernels' barriers before fusing would repeat transpositions.
_CPU_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_disable_hlo_passes": (
        "cpu-parallel-task-assigner,tree_reduction_rewriter,cse_barrier_expander"
    ),
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}

_USUAL: tuple[tuple[Any, Any], ...] = (
    (jax.enable_x64, True),
    (jax.numpy_rank_promotion, "allow"),
    (jax.numpy_dtype_promotion, "standard"),
    (jax.debug_nans, False),
)

SHARED_CELLS = 2**19
"""A smaller table in memory is quicker for each process to fit than to share."""
_MOST_RETRIES = 6


@dataclass
class Memory:
    share: float = 1.0
    """Of the usual size of blocks and batches. It falls whenever the device runs out."""


@dataclass(frozen=True)
class Runtime:
    devices: tuple
    """This process's own."""
    dtype: np.dtype
    """Of products and decompositions."""
    wide: np.dtype
    """Of centring and scaling, which come before any narrowing."""
    progress: Progress
    cluster: Cluster = field(default_factory=Cluster)
    memory: Memory = field(default_factory=Memory)

    @classmethod
    def choose(cls, cells: Any, device: Any, dtype: Any, progress: bool | None) -> Runtime:
        """Check the three options that every computing call takes."""
        together = device if isinstance(device, Together) else None
        while isinstance(device, Together):
            device = device.device
        devices, everywhere = find_devices(device, cells)
        device, cluster = devices[0], Cluster()
        is_large = isinstance(cells, Source) or math.prod(cells.shape) >= SHARED_CELLS
        must = isinstance(cells, Source) and cells.spans_processes
        if must or (together and everywhere and (is_large or together.always)):
            cluster = Cluster.of(device.platform)
        has_float64 = device.platform != "tpu"
        try:
            dtype = np.dtype(("float64" if has_float64 else "float32") if dtype is None else dtype)
        except TypeError, ValueError:
            dtype = repr(dtype)
        if dtype not in (np.float32, np.float64):
            raise InputError(f"dtype must be 'float64' or 'float32', not {dtype}.")
        narrow = not has_float64 and cells.dtype == dtype == np.float32
        wide, bar = np.dtype(np.float32 if narrow else np.float64), Progress(progress)
        if cluster.size > 1:
            identity = None
            with cluster.apart("opening"):
                identity = _identity(cells)
            cluster.meet((identity, dtype))
        return cls(devices, dtype, wide, Progress(False) if cluster.rank else bar, cluster)

    @property
    def device(self) -> Any:
        return self.devices[0]

    @property
    def alone(self) -> Runtime:
        """For work that this process does without the others."""
        return self if self.cluster.size == 1 else replace(self, cluster=Cluster())

    @property
    def how(self) -> dict[str, Any]:
        """The options for a public call that is part of this one."""
        device = self.devices if self.cluster.size == 1 else self.device.platform
        return {"device": device, "dtype": self.dtype, "progress": False}

    @property
    def on_cpu(self) -> bool:
        return self.device.platform == "cpu"

    @property
    def workers(self) -> int:
        return max(len(self.devices), cores() if self.on_cpu else 1)

    def device_of(self, lane: int) -> Any:
        return self.devices[lane % len(self.devices)]

    def retrying[T](self, attempt: Callable[[], T], *shrinks: Callable[[], None]) -> T:
        """`attempt`, and after each lack of memory the `shrinks` and another attempt."""
        for tried in itertools.count():
            try:
                return attempt()
            except (jax.errors.JaxRuntimeError, ValueError, MemoryError) as error:
                text = str(error)
                if "RESOURCE_EXHAUSTED" not in text and "out of memory" not in text.lower():
                    raise
            if tried == _MOST_RETRIES:
                break
            self.memory.share /= 4
            for shrink in shrinks:
                shrink()
        raise MemoryError(
            f"Even the smallest blocks do not fit on {self.device!r}. Free its memory, lower the "
            f"rank, or pass device='cpu'. JAX asked for: {text.rpartition('emory')[2][:200]}"
        )

    def active(self, lane: int = 0) -> contextlib.AbstractContextManager:
        """JAX's settings for this thread alone; the caller's own are left as they are."""
        return _Active(self.device_of(lane), None)

    def running(self) -> contextlib.AbstractContextManager:
        """The whole of a public call."""
        return _Active(self.device, self.progress)

    def call(self, kernel: Callable, *args: Any, **static: Any) -> Any:
        """Run `kernel` with `static` arguments fixed."""
        return _compiled(kernel, tuple(static.items()), self.on_cpu)(*args)


class _Active:
    def __init__(self, device: Any, progress: Progress | None) -> None:
        self._device, self._progress = device, progress

    def __enter__(self) -> None:
        wanted = *_USUAL, (jax.default_device, self._device)
        self._entered = [setting(value) for setting, value in wanted if setting.value != value]
        self._entered.append(np.errstate(all="ignore"))
        for context in self._entered:
            context.__enter__()

    def __exit__(self, *error: object) -> None:
        for context in reversed(self._entered):
            context.__exit__(*error)
        if self._progress is not None:
            self._progress.close()


def jit(function: Callable, on_cpu: bool) -> Callable:
    return jax.jit(function, compiler_options=_cpu_options() if on_cpu else None)


@functools.lru_cache(maxsize=256)
def _compiled(kernel: Callable, static: tuple, on_cpu: bool) -> Callable:
    return jit(functools.partial(kernel, **dict(static)), on_cpu)


@functools.cache
def _cpu_options() -> dict[str, Any]:
    """The tuning options, or none where a later XLA has dropped one of them."""
    try:
        jax.jit(lambda: None, compiler_options=_CPU_OPTIONS).lower().compile()
    except jax.errors.JaxRuntimeError, ValueError:
        return {}
    return _CPU_OPTIONS


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _identity(cells: Any) -> tuple:
    """Tells the same table from another of its shape. Of a source it reads only the first row."""
    if isinstance(cells, Derived):
        return _identity(cells.base)
    if isinstance(cells, Sparse):
        return (
            cells.shape,
            cells.matrix.nnz,
            (stored := cells.lines(0).data)[:: len(stored) // 99 + 1],
        )
    if isinstance(cells, Source):
        return cells.shape, None if cells.spans_processes else cells[:1]
    return cells.shape, np.asarray(cells[:: cells.shape[0] // 8 + 1])
