"""Running all replicates in bounded memory, and resuming from a checkpoint."""

from __future__ import annotations

import hashlib
import os
import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ...engine import Runtime
from ...engine.resample import Fits, marker_moments
from ...results import storage
from ...tables import InputError, Table
from .refitters import Batch, Shared, Stacked
from .replicates import Reference, Replicates
from .schemes import Design

SAVE_EVERY = 5.0
"""Seconds, or more if saving would then take above a twentieth of the time."""


@storage.storable
@dataclass(frozen=True, eq=False)
class Checkpoint:
    data: str
    settings: str
    found: Replicates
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


class Job:
    """`found` holds the fits of the design's runs, one after the other.

    Loadings are kept for as many as fit in `room` bytes. If those are not all, `running` gathers
    the sums of products of all their markers' deviations in the default `scaling`.
    """

    def __init__(
        self,
        design: Design,
        refitter: Shared | Stacked,
        reference: Reference,
        scaling: str,
        room: float,
    ) -> None:
        self.design, self.refitter, self.reference = design, refitter, reference
        self.scaling, self.done, self.trouble = scaling, 0, ""
        ends = np.cumsum([0] + [count for _, count in design.runs.values()]).tolist()
        self.places = dict(zip(design.runs, map(slice, ends, ends[1:]), strict=False))
        self.first, self.total = ends[-2:]
        own = reference.own
        kept = min(design.replicates, max(int(room // own.loadings.nbytes), 100))
        arrays: dict[str, Any] = {}
        for field in fields(own):
            length = self.first + kept if field.name == "loadings" else self.total
            x = getattr(own, field.name)
            arrays[field.name] = x if x is None else np.empty((length, *x.shape[1:]), x.dtype)
        self.found = Replicates(**arrays)
        k, d = own.loadings.shape[1:]
        p = d if reference.basis is None else len(reference.basis)
        self.running = None if kept == design.replicates else np.zeros((p, k, k))

    def run(self, runtime: Runtime, path: Path | None, identity: tuple[str, str]) -> None:
        if path is not None:
            self._resume(path, identity)
        runtime.progress.begin("resampling", self.total)
        runtime.progress.advance(self.done)
        due = 0.0
        while self.done < self.total:
            batches = self._next_batches()
            for fits in self.refitter.run(batches):
                self._take(fits)
            self.trouble = self.refitter.trouble or self.trouble
            if path is not None and (self.done == self.total or time.monotonic() >= due):
                start = time.monotonic()
                state = Checkpoint(*identity, self.found[: self.done], self.running, self.trouble)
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

    def _take(self, fits: Fits) -> None:
        reference, k = self.reference, fits.loadings.shape[1]
        overlap = np.eye(k) + 0 * fits.divisor[:, None, None]
        if reference.align != "none":
            overlap = np.einsum("rad,bd->rab", fits.loadings, reference.own.loadings[0])
        new = Replicates(*fits[:-1], overlap)  # type: ignore[call-arg, arg-type]
        if self.running is not None and self.done >= self.first:
            deviations = reference.deviations(new, self.scaling)[~new.failed]
            self.running += marker_moments(deviations, reference.basis, shape=False)
        self._store(new)

    def _store(self, new: Replicates) -> None:
        for field in fields(new):
            if (values := getattr(new, field.name)) is not None:
                room = getattr(self.found, field.name)[self.done : self.done + len(new)]
                room[:] = values[: len(room)]
        self.done += len(new)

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
        self.running = None if saved.running is None else saved.running.copy()
        self.trouble = saved.trouble
