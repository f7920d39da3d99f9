"""Running all replicates in bounded memory, and resuming from a checkpoint."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise, starmap
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...engine import Runtime
from ...engine.transfers import copy_into
from ...results.records import frozen, map_arrays
from ..arguments import check_room
from .checkpoint import CheckpointFile, digest, drawing
from .schemes import Batch, Design

SAVE_EVERY = 5.0
"""Seconds, or more if saving would then take above a twentieth of the time."""


class Refitter(Protocol):
    size: int
    """The resamples in a batch."""
    at_once: int
    """The batches of one process between two chances to save."""
    by_rows: bool
    """Whether all processes work on each batch, rather than each on its own."""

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
        self.places = dict(zip(design.runs, starmap(slice, pairwise(ends)), strict=True))
        self.first, self.total = ends[-2:]
        like = {name: x for name, x in vars(collector.like).items() if x is not None}
        lengths = {name: self.first + collector.most.get(name, design.replicates) for name in like}
        check_room(design.replicates, sum(lengths[name] * x.nbytes for name, x in like.items()))
        room = {name: np.empty((lengths[name], *x.shape[1:]), x.dtype) for name, x in like.items()}
        self.found = replace(collector.like, **room)

    def part(self, name: str) -> Any:
        """The fits of one of the design's runs, or None if it has no such run."""
        place = self.places.get(name)
        return None if place is None else map_arrays(lambda x: frozen(x[place]), self.found)

    def run(self, runtime: Runtime, checkpoint: Any, data: tuple, settings: tuple) -> None:
        """A `checkpoint` must have been made from the same `data` and `settings`."""
        cluster, refitter, file = runtime.cluster, self.refitter, None
        if cluster.size > 1:
            cluster.meet((digest(*settings, *drawing(self.design, runtime)), checkpoint is None))
        if checkpoint is not None:
            file = CheckpointFile(checkpoint, self.design, runtime, data, settings)
            if saved := file.load():
                file.check_fits(saved, self.found)
                self._store(saved.found)
                self.running, self.trouble = saved.running, saved.trouble
        runtime.progress.begin("resampling", self.total)
        runtime.progress.advance(self.done)
        sharers, due = 1 if refitter.by_rows else cluster.size, 0.0
        size, at_once = cluster.agreed(np.array([refitter.size, refitter.at_once * sharers]))
        while self.done < self.total:
            batches = self._next_batches(size, at_once)
            for new in self._together(batches, runtime) if sharers > 1 else self._fit(batches):
                self._take(new)
            self.trouble = next(filter(None, cluster.texts(refitter.trouble)), self.trouble)
            start = time.monotonic()
            if file and cluster.agreed(np.array(self.done == self.total or start >= due)):
                so_far = map_arrays(lambda x: x[: self.done], self.found)
                file.save(so_far, self.running, self.trouble)
                due = start + max(SAVE_EVERY, 20 * (time.monotonic() - start))

    def _fit(self, batches: list[Batch]) -> list[Any]:
        return list(map(self.collector.read, self.refitter.run(batches))) if batches else []

    def _together(self, batches: list[Batch], runtime: Runtime) -> list[Any]:
        """Each process fits every so many batches, and all get the results."""
        cluster, like = runtime.cluster, self.collector.like
        shapes = {name: x for name, x in vars(like).items() if x is not None}
        found = [
            {name: np.zeros((len(numbers), *x.shape[1:]), x.dtype) for name, x in shapes.items()}
            for _, numbers in batches
        ]
        own = slice(cluster.rank, None, cluster.size)
        with cluster.apart("resampling"):
            for arrays, new in zip(found[own], self._fit(batches[own]), strict=True):
                for name, values in arrays.items():
                    values[:] = getattr(new, name)
        others = (x for i, (_, x) in enumerate(batches) if i % cluster.size != cluster.rank)
        runtime.progress.advance(sum(map(len, others)))
        return [replace(like, **arrays) for arrays in cluster.merged(found)]

    def _next_batches(self, size: int, at_once: int) -> list[Batch]:
        """Batches start at fixed places, so a resumed job rounds as an unbroken one does."""
        batches: list[Batch] = []
        for name, (source, count) in self.design.runs.items():
            starts = range(max(0, self.done - self.places[name].start), count, size)
            for start in starts[: at_once - len(batches)]:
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
            copy_into([room], [values[: len(room)]])
        self.done += max(map(len, arrays.values()))
