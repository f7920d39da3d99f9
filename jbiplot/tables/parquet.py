"""A Parquet file, or a folder of them, read from front to back in bounded memory."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from .errors import InputError
from .sources import Source


def _place(path: str) -> tuple:
    """Folders in pandas' order, and within one, part 2 before part 10."""
    folder, name = os.path.split(path)
    return folder + "/", [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", name)]


class Files:
    """The row groups of one or more files with the same columns."""

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), [str(path)]
        if path.is_dir():
            self.paths = sorted(pyarrow.dataset.dataset(path).files, key=_place)
        if not self.paths:
            raise InputError(f"The folder {path} holds no Parquet file.")
        self.footers = [pq.read_metadata(own) for own in self.paths]
        self.schema = self.footers[0].schema.to_arrow_schema()
        for own, footer in zip(self.paths, self.footers, strict=True):
            if set(footer.schema.to_arrow_schema().names) != set(self.schema.names):
                raise InputError(f"{own} has other columns than {self.paths[0]}.")
        self.groups = [(i, j) for i, x in enumerate(self.footers) for j in range(x.num_row_groups)]
        self.edges = np.cumsum(
            [0] + [self.footers[i].row_group(j).num_rows for i, j in self.groups]
        )

    @property
    def index(self) -> list[str]:
        """The columns in which pandas stored a frame's index."""
        stored = (self.schema.pandas_metadata or {}).get("index_columns", ())
        return [name for name in stored if isinstance(name, str)]

    @property
    def row_numbers(self) -> range:
        """The index that pandas stored, if that is a range over all the rows."""
        stored = (self.schema.pandas_metadata or {}).get("index_columns", ())
        found = (range(x["start"], x["stop"], x["step"]) for x in stored if isinstance(x, dict))
        return next((x for x in found if len(x) == self.edges[-1]), range(self.edges[-1]))

    def is_numeric(self, name: str) -> bool:
        kind, types = self.schema.field(name).type, pa.types
        tests = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal
        return any(test(kind) for test in tests)

    def column(self, name: str) -> Any:
        """One whole column, as a pandas series."""
        parts = [batch.column(0) for batch in self.batches(0, [name], 2**20)]
        return pa.chunked_array(parts).to_pandas().rename(name)

    def frame(self) -> Any:
        """Every column, with those that name partition folders."""
        folder = self.name if os.path.isdir(self.name) else None
        table = pyarrow.dataset.dataset(
            self.paths, partitioning="hive" if folder else None, partition_base_dir=folder
        ).to_table()
        return table.to_pandas(date_as_object=False)

    def batches(self, group: int, names: list[str], rows: int) -> Iterator[Any]:
        for i, j in self.groups[group:]:
            # A row group may be the whole file, so it is streamed and not buffered.
            options = {"metadata": self.footers[i], "pre_buffer": False, "buffer_size": 2**16}
            with pq.ParquetFile(self.paths[i], page_checksum_verification=True, **options) as file:
                yield from file.iter_batches(rows, [j], names)


class Parquet(Source):
    by_column = in_order = streams = True

    def __init__(self, files: Files, names: list[str]) -> None:
        self.files, self.names, self.name = files, names, files.name
        self.shape = int(files.edges[-1]), len(names)
        schemas = (footer.schema.to_arrow_schema() for footer in files.footers)
        narrow = all(x.field(name).type == pa.float32() for x in schemas for name in names)
        self.dtype = np.dtype(np.float32 if narrow else np.float64)
        self._lock = threading.Lock()
        self._cursor: tuple[slice, Iterator[Any], int, Any] | None = None
        """The columns and batches being read, and the latest batch with its first row."""

    def __reduce__(self) -> tuple:
        return Parquet, (self.files, self.names)

    def edges(self, axis: int) -> np.ndarray | None:
        return None if axis else np.unique(self.files.edges)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        (rows, columns), edges = key, self.files.edges
        cells = np.empty((columns.stop - columns.start, rows.stop - rows.start), self.dtype)
        group = int(np.searchsorted(edges, rows.start, side="right")) - 1
        with self._lock:
            cursor, self._cursor = self._cursor, None
            if not (
                cursor
                and cursor[0] == columns
                and cursor[2] <= rows.start
                and cursor[2] + len(cursor[3]) >= edges[group]
            ):
                size = max(2048, 2**20 // len(cells))
                batches = self.files.batches(group, self.names[columns], size)
                cursor = columns, batches, int(edges[group]), ()
            batch: Any
            _, batches, first, batch = cursor
            while True:
                start, stop = max(first, rows.start), min(first + len(batch), rows.stop)
                if start < stop:
                    part = batch.slice(start - first, stop - start)
                    for line, name in zip(cells, self.names[columns], strict=True):
                        line[start - rows.start : stop - rows.start] = _numbers(part.column(name))
                if stop == rows.stop:
                    break
                first, batch = first + len(batch), next(batches)
            if rows.stop < len(self):
                self._cursor = columns, batches, first, batch
        return cells.T


def _numbers(column: Any) -> np.ndarray:
    """Nulls become NaN."""
    column = column if pa.types.is_floating(column.type) else column.cast("float64", safe=False)
    return column.to_numpy(zero_copy_only=False)
