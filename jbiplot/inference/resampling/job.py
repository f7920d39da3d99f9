"""Running all replicates in bounded memory, and resuming from a checkpoint."""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...engine import Runtime
from ...engine.resample import Counts
from ...results import storage
from ...results.records import frozen, map_arrays
from ...tables import InputError, Table
from .schemes import Batch, Design

SAVE_EVERY = 5.0
"""Seconds, or more if saving would then take above a twentieth of the time."""


@storage.storable
@dataclass(frozen=True, eq=False)
class Checkpoint:
    data: str
    settings: str
    found: Any
    running: np.ndarray | None
    trouble: str


def digest(*parts: Any) -> str:
    """Of tables by their cells' values, of arrays, and of anything else by its repr."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = Table(part.reshape(len(part), -1), (), ())
        if isinstance(part, Table):
            state.update(repr(part.shape).encode())
            for _, chunk in part.chunks():
                state.update(np.ascontiguousarray(chunk, np.float64).data)
        else:
            state.update(repr(part).encode())
    return state.hexdigest()


class Refitter(Protocol):
    size: int
    """The resamples in a batch."""
    at_once: int
    """The batches between two chances to save."""

    @property
    def trouble(self) -> str: ...

    def run(self, batches: list[Batch]) -> list[Any]: ...


class Collector(NamedTuple):
    """How a method's replicates are kept."""

    like: Any
    """A storable record of arrays, with one entry."""
    read: Callable[[Any], Any]
    """From the refitter's result for a batch to such a record."""
    most: dict[str, int]
    """The fields that are kept for only so many replicates."""
    running: Callable[[Any], np.ndarray] | None = None
    """What is added up over all replicates instead."""


class Job:
    """`found` holds the fits of the design's runs, one after the other."""

    def __init__(self, design: Design, refitter: Refitter, collector: Collector) -> None:
        self.design, self.refitter, self.collector = design, refitter, collector
        self.done, self.trouble = 0, ""
        self.running: np.ndarray | None = None
        ends = np.cumsum([0] + [count for _, count in design.runs.values()]).tolist()
        self.places = dict(zip(design.runs, map(slice, ends, ends[1:]), strict=False))
        self.first, self.total = ends[-2:]
        arrays = {}
        for name, x in vars(collector.like).items():
            length = self.first + collector.most.get(name, design.replicates)
            arrays[name] = x if x is None else np.empty((length, *x.shape[1:]), x.dtype)
        self.found = type(collector.like)(**arrays)

    def part(self, name: str) -> Any:
        """The fits of one of the design's runs, or None if it has no such run."""
        place = self.places.get(name)
        return None if place is None else map_arrays(lambda x: frozen(x[place]), self.found)

    def run(self, runtime: Runtime, checkpoint: Any, data: tuple, settings: tuple) -> None:
        """A `checkpoint` must have been made from the same `data` and `settings`."""
        path = None if checkpoint is None else Path(checkpoint).expanduser()
        if path is not None:
            scheme, (source, count) = self.design.scheme, self.design.runs["draws"]
            drawn = scheme.words, scheme.seed, count, runtime.dtype.name
            arrays = source.arrays if isinstance(source, Counts) else ()
            identity = digest(*data), digest(*settings, *drawn, *arrays)
            self._resume(path, identity)
        runtime.progress.begin("resampling", self.total)
        runtime.progress.advance(self.done)
        due = 0.0
        while self.done < self.total:
            batches = self._next_batches()
            for fits in self.refitter.run(batches):
                self._take(self.collector.read(fits))
            self.trouble = self.refitter.trouble or self.trouble
            if path is not None and (self.done == self.total or time.monotonic() >= due):
                start = time.monotonic()
                state = Checkpoint(
                    *identity,
                    map_arrays(lambda x: x[: self.done], self.found),
                    self.running,
                    self.trouble,
                )
                storage.save(state, path)
                due = start + max(SAVE_EVERY, 20 * (time.monotonic() - start))

    def _next_batches(self) -> list[Batch]:
        """Batches start at fixed places, so a resumed job rounds as an unbroken one does."""
        size = self.refitter.size
        batches: list[Batch] = []
        for name, (source, count) in self.design.runs.items():
            starts = range(max(0, self.done - self.places[name].start), count, size)
            for start in starts[: self.refitter.at_once - len(batches)]:
                batches.append((source, np.arange(start, min(start + size, count))))
        return batches

    def _take(self, new: Any) -> None:
        if self.collector.running is not None and self.done >= self.first:
            more = self.collector.running(new)
            self.running = more if self.running is None else self.running + more
        self._store(new)

    def _store(self, new: Any) -> None:
        arrays = {name: x for name, x in vars(new).items() if x is not None}
        for name, values in arrays.items():
            room = getattr(self.found, name)[self.done : self.done + len(values)]
            room[:] = values[: len(room)]
        self.done += max(map(len, arrays.values()))

    def _resume(self, path: Path, identity: tuple[str, str]) -> None:
        if not path.parent.is_dir():
            raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
        if not path.exists() or (path.is_file() and not os.path.getsize(path)):
            return
        saved, remedy = storage.load(path), "Delete it or name another checkpoint."
        if not isinstance(saved, Checkpoint):
            raise InputError(f"{path} holds a saved result, not a checkpoint. Name another file.")
        if saved.data != identity[0]:
            raise InputError(f"The checkpoint {path} was made from other data or weights. {remedy}")
        if saved.settings != identity[1]:
            raise InputError(
                f"The checkpoint {path} was made with other settings of the fit or the bootstrap, "
                f"such as the rank, seed, scheme or number of replicates. {remedy}"
            )
        self._store(saved.found)
        self.running, self.trouble = saved.running, saved.trouble
