"""Other libraries' arrays as sources: chunked, memory-mapped, sparse, or on a device."""

from __future__ import annotations

import importlib
import mmap
import sys
from functools import cached_property
from typing import Any

import numpy as np

from .errors import InputError
from .sources import Source, machine_memory

_DLPACK_HOST = 1, 3
"""DLPack's codes of plain and of pinned host memory."""
_LET_GO = getattr(mmap, "MADV_DONTNEED", 0)


def as_source(data: Any) -> Source | None:
    """`data` as a source, unless it is best taken as an array in memory."""
    if isinstance(data, Source):
        return data
    if isinstance(data, np.ndarray):
        return Mapped(data) if not np.ma.isMaskedArray(data) and _memmap_under(data) else None
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data):
        return Sparse(data)
    if hasattr(data, "sharding"):
        devices = data.sharding.device_set
        on_host = len(devices) == 1 and next(iter(devices)).platform == "cpu"
        return None if on_host else OnDevice(data)
    if hasattr(data, "__dlpack_device__"):
        return None if data.__dlpack_device__()[0] in _DLPACK_HOST else OnDevice(data)
    if hasattr(data, "dims") and hasattr(data, "data"):
        return as_source(data.data)
    return Chunked(data) if hasattr(data, "chunks") and hasattr(data, "dtype") else None


def lazily(cells: Any) -> Source:
    """Any table's cells, such that selecting from them copies nothing."""
    return cells if isinstance(cells, Source) else Chunked(cells, "the table")


def plain_tensor(data: Any) -> Any:
    """A torch tensor without its gradient, and in a precision that NumPy has."""
    if not hasattr(data, "requires_grad"):
        return data
    if data.layout != sys.modules["torch"].strided:
        raise InputError("Sparse tensors are not supported. Pass a SciPy sparse matrix.")
    data = data.detach()
    return data.float() if data.is_floating_point() and data.element_size() < 4 else data


class Chunked(Source):
    """A Zarr, HDF5 or Dask array, or any other that gives NumPy arrays when it is sliced."""

    def __init__(self, array: Any, name: str | None = None) -> None:
        if np.isnan(array.shape).any():
            raise InputError("The Dask array's shape is unknown. Call its compute_chunk_sizes().")
        self.array, self.shape, self.dtype = array, tuple(array.shape), np.dtype(array.dtype)
        self.name = name or f"the {type(array).__module__.partition('.')[0]} array"
        # HDF5 lets in one thread at a time.
        self.in_order = type(array).__module__.startswith("h5py")
        if isinstance(array, np.ndarray):
            self.by_column, self.pass_cost = array.ndim == 2 and array.flags.fnc, 1

    def __reduce_ex__(self, protocol: Any) -> Any:
        """An open HDF5 file cannot be pickled, so it is opened again."""
        if not self.in_order:
            return super().__reduce_ex__(protocol)
        return _in_hdf5, (self.array.file.filename, self.array.name)

    def edges(self, axis: int) -> np.ndarray | None:
        if not (chunks := getattr(self.array, "chunks", None)):
            return None
        if isinstance(chunks[axis], tuple):
            return np.cumsum((0, *chunks[axis]))
        return np.append(np.arange(0, self.shape[axis], chunks[axis]), self.shape[axis])

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        found = self.array[key]
        found = found.compute() if hasattr(found, "compute") else found
        found = found.toarray() if hasattr(found, "toarray") else found
        return np.where(found.mask, np.nan, found) if np.ma.is_masked(found) else np.asarray(found)


def _in_hdf5(path: str, name: str) -> Chunked:
    return Chunked(importlib.import_module("h5py").File(path, "r")[name], path)


class Mapped(Chunked):
    """A memory map. Its pages are the system's, not the process's, and are read in place."""

    _RESIDENT_BYTES = 2**28

    def __init__(self, array: np.ndarray) -> None:
        ((self._file, self._mapping),) = _memmap_under(array)
        super().__init__(np.asarray(array), str(self._file.filename or "the memory map"))
        self._touched = 0
        self.is_large = array.nbytes > machine_memory() / 2
        """Whether each pass will have to wait for the disk."""
        self.pass_cost = 4 if self.is_large else 1

    def __reduce_ex__(self, protocol: Any) -> Any:
        """As NumPy pickles a memory map: by its cells."""
        return np.asarray, (self.array,)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        return self.prepare(self.array[key])

    def prepare(self, cells: np.ndarray) -> np.ndarray:
        """Check that some of its `cells` are still there, and in a large file have them read."""
        # Touching a page that the file no longer has would kill the process.
        if self._mapping.size() < len(self._mapping):
            raise InputError(f"{self.name} has been truncated since it was opened.")
        if self.is_large:
            self._touched += cells.nbytes
            if self._touched > self._RESIDENT_BYTES and self._file.mode != "c" and _LET_GO:
                # The pages stay in the system's cache, but no longer count towards a job's limit.
                self._touched = 0
                self._mapping.madvise(_LET_GO)
            if cells.ndim == 1:
                cells[:: mmap.PAGESIZE // cells.itemsize].max()
        return cells


def _memmap_under(array: Any) -> list[tuple[np.memmap, mmap.mmap]]:
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap):
            return [(array, array.base)]
        array = array.base
    return []


class Sparse(Source):
    """A SciPy sparse matrix. Only a block of it is ever dense; what is not stored is 0."""

    name = "the sparse matrix"
    pass_cost = 2

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim > 2:
            raise InputError(
                f"A sparse table has two axes, but this one's shape is {matrix.shape}."
            )
        self.matrix, self.shape, self.dtype = matrix, matrix.shape, matrix.dtype

    @property
    def density(self) -> float:
        return self.matrix.nnz / self.shape[0] / self.shape[1]

    def most_cells(self) -> float:
        return 2**25

    def lines(self, axis: int) -> Any:
        """In CSR form, with the rows (axis 0) or the columns as its rows."""
        return self._columns if axis else self._rows

    @cached_property
    def _rows(self) -> Any:
        return _canonical(self.matrix)

    @cached_property
    def _columns(self) -> Any:
        return _canonical(self.matrix.T)

    def select(self, *keys: Any) -> Source:
        if any(isinstance(key, int | np.integer) for key in keys):
            return super().select(*keys)
        rows, columns = (*keys, slice(None), slice(None))[:2]
        if isinstance(rows, slice) and rows == slice(None) and keys[1:]:
            return Sparse(self._columns[columns].T)
        found = self._rows[rows]
        return Sparse(found[:, columns] if keys[1:] else found)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        whole = all(x == slice(0, length) for x, length in zip(key, self.shape, strict=True))
        return (self.matrix if whole else self._rows[key]).toarray()


def _canonical(matrix: Any) -> Any:
    """Entries that are stored twice add up, as they do in SciPy."""
    found = sys.modules["scipy.sparse"].csr_array(matrix)
    if not found.has_canonical_format:
        found = found.copy()
        found.sum_duplicates()
    return found


class OnDevice(Source):
    """A JAX, torch or CuPy array. The engine reads it where it is; only samples go to the host."""

    name = "the array on the device"
    pass_cost = 1

    def __init__(self, array: Any) -> None:
        self.array, self.shape = array, tuple(array.shape)
        self.spans_processes = (
            not getattr(array, "is_fully_addressable", True) and not array.is_fully_replicated
        )
        name = str(array.dtype).removeprefix("torch.")
        self.dtype = np.dtype("float32" if name == "bfloat16" else name)

    def shards(self, axis: int) -> list[tuple[int, Any]]:
        """The start and device of each shard in turn, if it is split along `axis` and no other."""
        sharding = getattr(self.array, "sharding", None)
        if sharding is None or sharding.is_fully_replicated:
            return []
        size = sharding.shard_shape(self.shape)
        if size[:axis] + size[axis + 1 :] != self.shape[:axis] + self.shape[axis + 1 :]:
            return []
        places = sharding.devices_indices_map(self.shape).items()
        return sorted({key[axis].start or 0: device for device, key in places}.items())

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        if not hasattr(self.array, "addressable_shards"):
            return self._on_host(self.array[key])
        cells, found = np.empty([x.stop - x.start for x in key], self.dtype), 0
        for shard in {str(x.index): x for x in self.array.addressable_shards}.values():
            held = [x.indices(n)[:2] for x, n in zip(shard.index, self.shape, strict=True)]
            ends = [(max(a, x.start), min(b, x.stop)) for (a, b), x in zip(held, key, strict=True)]
            if all(a < b for a, b in ends):
                inside, outside = (
                    tuple(
                        slice(a - first, b - first)
                        for (a, b), first in zip(ends, firsts, strict=True)
                    )
                    for firsts in ([a for a, _ in held], [x.start for x in key])
                )
                cells[outside] = part = self._on_host(shard.data[inside])
                found += part.size
        if found < cells.size:
            raise InputError(
                "This needs cells that another process holds. Only a table with more rows than "
                "columns may span processes, split by rows; give responses, weights and labels "
                "whole. To resample it with gaps, or by a method other than PCA, use a file."
            )
        return cells

    def _on_host(self, part: Any) -> np.ndarray:
        part = part.cpu() if hasattr(part, "cpu") else part.get() if hasattr(part, "get") else part
        return np.asarray(part).astype(self.dtype, copy=False)
