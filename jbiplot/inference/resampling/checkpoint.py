"""The saved state of a job, and telling whether it belongs to another."""

from __future__ import annotations

import hashlib
import io
import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...engine import Runtime
from ...engine.checksum import table_checksum
from ...engine.resample import Counts, Segmented
from ...results import storage
from ...tables import InputError, Table
from .schemes import Design

_REMEDY = "Delete it or name another checkpoint."
_MOST_DIGESTED = 2**22
"""Cells. A larger table is hashed by the engine, in which each process reads its own rows."""


@storage.storable
@dataclass(frozen=True, eq=False)
class Checkpoint(storage.Saved):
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


def drawing(design: Design, runtime: Runtime) -> tuple:
    """All that decides the resamples and their precision."""
    scheme, (source, count) = design.scheme, design.runs["draws"]
    arrays = source.arrays if isinstance(source, Counts) else ()
    return scheme.words, scheme.seed, count, runtime.dtype.name, *arrays


class CheckpointFile:
    """Only process 0 touches the file, so the others need not see it."""

    def __init__(
        self, path: Any, design: Design, runtime: Runtime, data: tuple, settings: tuple
    ) -> None:
        self.path, self._cluster = storage.checked_path(path), runtime.cluster
        self._data, self._source = data, design.runs["draws"][0]
        self._settings = *settings, *drawing(design, runtime)
        hashed = (
            (x.shape, table_checksum(x.cells, runtime))
            if isinstance(x, Table) and math.prod(x.shape) > _MOST_DIGESTED
            else x
            for x in data
        )
        self._identity = digest(*hashed), digest(*self._settings)

    def save(self, *state: Any) -> None:
        with self._cluster.apart("saving"):
            if not self._cluster.rank:
                storage.save(Checkpoint(*self._identity, *state), self.path)

    def load(self) -> Checkpoint | None:
        cluster, saved = self._cluster, None
        with cluster.apart("resuming"):
            saved = None if cluster.rank else self._checked()
            raw = np.fromfile(self.path, np.uint8) if saved and cluster.size > 1 else np.zeros(0)
        if size := cluster.agreed(np.array(len(raw))):
            raw = cluster.agreed(np.zeros(size, np.uint8) if cluster.rank else raw)
            return saved or storage.read(io.BytesIO(raw), self.path)
        return saved

    def check_fits(self, saved: Checkpoint, room: Any) -> None:
        """Its replicates must be the first of those that the job has `room` for."""

        def fits(found: Any, whole: Any) -> bool:
            if found is None or whole is None:
                return found is whole
            return found.shape[1:] == whole.shape[1:] and len(found) <= len(whole)

        is_alike = type(saved.found) is type(room)
        if not is_alike or not all(
            map(fits, vars(saved.found).values(), vars(room).values(), strict=False)
        ):
            raise InputError(f"The checkpoint {self.path} is damaged. {_REMEDY}")

    def _checked(self) -> Checkpoint | None:
        path = self.path
        if not path.parent.is_dir():
            raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
        if not path.exists() or (path.is_file() and not os.path.getsize(path)):
            return None
        saved = storage.load(path)
        if not isinstance(saved, Checkpoint):
            raise InputError(f"{path} holds a saved result, not a checkpoint. Name another file.")
        if saved.settings != self._identity[1] and saved.settings != self._with_urns():
            raise InputError(
                f"The checkpoint {path} was made with other settings of the fit or the bootstrap, "
                f"such as the rank, seed, scheme or number of replicates. {_REMEDY}"
            )
        # Release 0.1 digested tables of any size.
        if saved.data != self._identity[0] and saved.data != digest(*self._data):
            raise InputError(
                f"The checkpoint {path} was made from other data or weights. {_REMEDY}"
            )
        return saved

    def _with_urns(self) -> str | None:
        """The settings as release 0.1 digested them, which drew long tables from urns too."""
        if not isinstance(self._source, Segmented):
            return None
        n = self._source.rows
        return digest(*self._settings, np.arange(n), *(np.broadcast_to(x, n) for x in (0, n)), None)
