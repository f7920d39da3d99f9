"""What the processes of a `jax.distributed` job exchange. Every exchange is a sum over a mesh."""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from ..tables import ClusterError, ConvergenceError, InputError
from ..tables.arguments import whole_number
from ..tables.errors import MissingCells

_MESSAGE_BYTES = 1000
_PIECE = 2**22
_KINDS = MissingCells, InputError, ConvergenceError, OSError, MemoryError
"""These keep their type on the other processes, so that all of them handle a failure alike."""


def join_cluster(
    coordinator: str | None = None,
    processes: int | None = None,
    process: int | None = None,
    *,
    patience: int = 20,
    **options: Any,
) -> int:
    """Start `jax.distributed`, before any other use of JAX, and return this process's number.

    Under SLURM, Open MPI or Kubernetes, and on TPU pods, JAX finds the first three arguments.

    Args:
        coordinator: "host:port" of process 0, which listens on that address only.
        processes: How many there are.
        process: This one's number, from 0.
        patience: Seconds of silence after which a process counts as dead, and all others stop.
        options: For `jax.distributed.initialize`.
    """
    seconds = whole_number(patience, "patience")
    defaults: dict[str, Any] = {"heartbeat_timeout_seconds": seconds}
    # Process 0 may still be writing long after the others have finished.
    defaults["shutdown_timeout_seconds"] = 7 * 24 * 3600
    if not isinstance(coordinator, str | None):
        raise InputError(f'coordinator must be "host:port", not {coordinator!r:.60}.')
    if coordinator is not None:
        defaults["coordinator_bind_address"] = coordinator
        if processes is not None and process is not None:
            if whole_number(process, "process", 0) >= whole_number(processes, "processes"):
                raise InputError(f"{processes} processes are numbered 0 to {processes - 1}.")
            defaults["cluster_detection_method"] = "deactivate"
    if not jax.distributed.is_initialized():
        try:
            jax.distributed.initialize(coordinator, processes, process, **defaults | options)
        except ValueError as error:
            raise InputError(
                f"JAX cannot form a cluster: {error} Outside SLURM and Open MPI, give the "
                "coordinator, the number of processes and this one's number."
            ) from None
        except RuntimeError as error:
            raise ClusterError(f"JAX cannot form a cluster: {error}") from None
        if jax.process_count() > 1:
            atexit.register(_take_leave)
            sys.excepthook = functools.partial(_report_and_stop, sys.excepthook)
    # The first exchange opens the connections, and it does not wait long for the others.
    with _quiet_stdout():
        Cluster.of(jax.default_backend()).meet("start")
    return jax.process_index()


def _take_leave() -> None:
    """A process that waits to end still counts as alive, so the others have to be told."""
    with contextlib.suppress(ClusterError, *_KINDS):
        if jax.distributed.is_initialized():
            ended = ClusterError("It has ended without making this call.")
            Cluster.of(jax.default_backend()).meet("end", ended)


def _report_and_stop(report: Callable, *error: Any) -> None:
    report(*error)
    stop_cluster()


def stop_cluster() -> None:
    """After a failure, end this process at once if others may be waiting for it."""
    if jax.distributed.is_initialized() and jax.process_count() > 1:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)


@contextlib.contextmanager
def _quiet_stdout() -> Iterator[None]:
    """Gloo reports its connections on standard output, where they would spoil a JSON result."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)


@dataclass(frozen=True)
class Cluster:
    """All processes call the same methods in the same order. Alone, they change nothing."""

    size: int = 1
    rank: int = 0
    platform: str = ""

    @classmethod
    def of(cls, platform: str) -> Cluster:
        return cls(jax.process_count(platform), jax.process_index(platform), platform)

    def share(self, count: int) -> range:
        """This process's part of so many items."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def total(self, parts: Any) -> Any:
        """The sums of the processes' arrays."""
        return parts if self.size == 1 else jax.tree.map(self._sum, parts)

    def merged(self, parts: Any) -> Any:
        """Arrays of which each entry is 0 on all processes but one, put together bit for bit."""
        if self.size == 1:
            return parts
        leaves, structure = jax.tree.flatten(parts)
        leaves = [np.require(x, requirements=["C", "W"]) for x in leaves]
        small = [x.reshape(-1).view(np.uint8) for x in leaves if x.nbytes < _PIECE]
        large = [x.reshape(-1).view(np.uint8) for x in leaves if x.nbytes >= _PIECE]
        joined = np.concatenate([np.zeros(0, np.uint8), *small])
        for raw in joined, *large:
            self._in_pieces(raw, np.uint32)
        for raw in small:
            raw[:], joined = joined[: len(raw)], joined[len(raw) :]
        return jax.tree.unflatten(structure, leaves)

    def agreed(self, values: Any) -> Any:
        """Process 0's arrays. Other hardware may round otherwise, and must not decide otherwise."""
        if self.size == 1:
            return values
        own: Any = np.zeros_like if self.rank else np.array
        return self.merged(jax.tree.map(own, values))

    def gathered(self, values: np.ndarray) -> np.ndarray:
        """The processes' arrays along a new first axis."""
        every = np.zeros((self.size, *values.shape), values.dtype)
        every[self.rank] = values
        return self.merged(every)

    def texts(self, own: str) -> list[str]:
        if self.size == 1:
            return [own]
        raw = np.frombuffer(own.encode()[:_MESSAGE_BYTES].ljust(_MESSAGE_BYTES, b"\0"), np.uint8)
        return [x.tobytes().rstrip(b"\0").decode(errors="ignore") for x in self.gathered(raw)]

    def meet(self, about: Any, error: BaseException | None = None) -> None:
        """Wait for the others; raise if one of them has failed or is `about` something else."""
        if self.size == 1:
            return
        kind = next((i for i, x in enumerate(_KINDS) if isinstance(error, x)), len(_KINDS))
        problem = "" if error is None else f"{kind}{str(error) or type(error).__name__}"
        summed = jax.tree.map(lambda x: _crc(x) if isinstance(x, np.ndarray) else x, about)
        texts = self.texts(hashlib.sha256(repr(summed).encode()).hexdigest()[:16] + problem)
        for number, text in enumerate(texts):
            if len(text) > 16:
                # All must raise the same kind, since some kinds are caught and the work goes on.
                if error is not None and int(text[16]) == kind:
                    return
                failure = (*_KINDS, ClusterError)[int(text[16])]
                raise failure(f"Process {number} failed: {text[17:]}")
        if len(set(texts)) > 1:
            raise ClusterError(
                "The processes were given different tables or options. To share one job, each "
                "makes the same call on the whole table, and reads only its own rows of it. For a "
                "job of each one's own, pass device='local'."
            )

    @contextlib.contextmanager
    def apart(self, about: Any) -> Iterator[None]:
        """Work without exchanges, at whose end a failure in any process is raised in all."""
        try:
            yield
        except Exception as error:
            self.meet(about, error)
            raise
        self.meet(about)

    def _sum(self, own: Any) -> np.ndarray:
        own = np.array(own, order="C")
        self._in_pieces(own.reshape(-1).view(np.uint8), own.dtype)
        return own

    def _in_pieces(self, raw: np.ndarray, dtype: Any) -> None:
        """Add up bytes in place, as numbers of `dtype`. Few lengths are used, as each compiles."""
        sharding, add = _collective(self.platform)
        for start in range(0, len(raw), _PIECE):
            part = raw[start : start + _PIECE]
            padded = np.zeros(max(2**14, 4 ** -(-(len(part) - 1).bit_length() // 2)), np.uint8)
            padded[: len(part)] = part
            try:
                with jax.enable_x64(True):
                    own = jax.make_array_from_process_local_data(sharding, padded.view(dtype)[None])
                    part[:] = np.asarray(add(own).addressable_data(0)).view(np.uint8)[: len(part)]
            except (jax.errors.JaxRuntimeError, ValueError) as error:
                raise ClusterError(
                    "Another process has died or cannot be reached. A bootstrap with a checkpoint "
                    f"resumes from it, on any number of processes. JAX reports: {error}"
                ) from None


def _crc(values: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(values, np.float32).data)


@functools.cache
def _collective(platform: str) -> tuple[NamedSharding, Callable]:
    first = {device.process_index: device for device in reversed(jax.devices(platform))}
    mesh = Mesh(np.array([first[i] for i in sorted(first)]), ("host",), axis_types=(AxisType.Auto,))
    add = jax.jit(
        lambda x: x.sum(axis=0, dtype=x.dtype), out_shardings=NamedSharding(mesh, PartitionSpec())
    )
    return NamedSharding(mesh, PartitionSpec("host")), add


def is_first_process() -> bool:
    return not jax.distributed.is_initialized() or jax.process_index() == 0
