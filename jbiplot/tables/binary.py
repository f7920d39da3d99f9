"""Opening binary files as tables, without reading their cells."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .align import find_name
from .arrays import Chunked
from .convert import as_table, check_columns, index_names
from .errors import InputError, listing
from .sources import is_large
from .table import Names, Table

FORMATS = {
    ".npy": "NumPy",
    ".npz": "SciPy sparse",
    ".zarr": "Zarr",
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".parquet": "Parquet",
    ".pq": "Parquet",
}
_MOST_NAMED_ROWS = 10**6


def format_of(path: str | os.PathLike) -> str | None:
    path = Path(path).expanduser()
    is_zarr = any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))
    return (
        "Zarr" if is_zarr else FORMATS.get(path.suffix.lower(), "Parquet" * path.is_dir() or None)
    )


def open_table(
    path: str | os.PathLike,
    dataset: str | None = None,
    *,
    row_names: str | bool | None = None,
    drop: Sequence[str | int] | str = (),
) -> Table:
    """A file as a table that every method reads block by block.

    Args:
        path: A .npy, .zarr, .h5 or .parquet file or folder, or SciPy's sparse .npz.
        dataset: The array in a Zarr group or an HDF5 file that holds several.
        row_names: The Parquet column that names the rows, or False for none. By default it is the
            index that pandas stored, for up to a million rows.
        drop: Columns to leave out, by name or, in an array, by position.
    """
    return open_with_columns(path, dataset, row_names, [drop] if isinstance(drop, str) else drop)[0]


def open_with_columns(
    path: str | os.PathLike,
    dataset: str | None,
    row_names: str | bool | None,
    drop: Sequence[str | int],
    taken: Sequence[str | None] = (),
) -> tuple[Table, list[Any]]:
    """The table without the columns to `drop` and those `taken`, and the latter's values."""
    path, kind = Path(path).expanduser(), format_of(path)
    if kind is None:
        raise InputError(
            f"Expected a table but got the path {str(path)!r}. Use jb.read_csv first for text; "
            f"other files must end in one of {', '.join(FORMATS)}."
        )
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if dataset is not None and kind not in ("Zarr", "HDF5"):
        raise InputError(f"A {kind} file holds one table, so it has no dataset {dataset!r}.")
    with _opening(path, kind):
        if kind == "Parquet":
            return _parquet(path, row_names, drop, taken)
        table = as_table(_array(path, kind, dataset))
    if isinstance(row_names, str):
        raise InputError(f"A {kind} file holds only numbers, so no column can name its rows.")
    places = [x if x is None else find_name(table.column_names, x) for x in (*taken, *drop)]
    if table.is_stack and any(x is not None for x in taken):
        raise InputError(f"{path} holds a stack, from which no single column can be taken.")
    values = [x if x is None else table.cells[:, [x]][:, 0] for x in places[: len(taken)]]
    if out := [x for x in places if x is not None]:
        table = as_table(table.take(columns=np.delete(np.arange(table.shape[-1]), out)))
    return table, values


@contextlib.contextmanager
def _opening(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except ImportError as error:
        raise InputError(
            f"Reading {kind} needs {error.name}, which comes with jbiplot's 'files' extra."
        ) from None
    except Exception as error:
        # Each library has exceptions of its own.
        raise InputError(
            f"Cannot open {path} as a {kind} file; it may be truncated, damaged or of another "
            f"kind: {error}"
        ) from error


def _array(path: Path, kind: str, dataset: str | None) -> Any:
    if kind == "NumPy":
        return np.lib.format.open_memmap(path, mode="r")
    if kind == "SciPy sparse":
        return importlib.import_module("scipy.sparse").load_npz(path)
    if kind == "Zarr":
        root = importlib.import_module("zarr").open(path, mode="r")
    else:
        root = importlib.import_module("h5py").File(path, "r")
    found = {name: x for name, x in _arrays(root, "") if len(x.shape or ()) in (2, 3)}
    if dataset is None and len(found) == 1:
        dataset = next(iter(found))
    if dataset is None or dataset.strip("/") not in found:
        raise InputError(
            f"{path} holds {f'the tables {listing(found, 20)}' if found else 'no table'}"
            + ("" if dataset is None else f", but none called {dataset!r}")
            + ". Name one with dataset= (--dataset on the command line)." * bool(found)
        )
    return Chunked(found[dataset.strip("/")], str(path))


def _arrays(node: Any, name: str) -> Iterator[tuple[str, Any]]:
    if hasattr(node, "shape"):
        yield name.strip("/"), node
    elif hasattr(node, "keys") and name.count("/") < 8:
        for key in sorted(node.keys()):
            yield from _arrays(node.get(key), f"{name}/{key}")


def _parquet(
    path: Path, row_names: str | bool | None, drop: Sequence[Any], taken: Sequence[str | None]
) -> tuple[Table, list[Any]]:
    from .parquet import Files, Parquet

    files = Files(path)
    every, count = files.schema.names, int(files.edges[-1])
    check_columns(every, [True] * len(every), None)
    index = [find_name(every, row_names)] if isinstance(row_names, str) else files.index
    out = [x if x is None else find_name(every, x) for x in (*taken, *drop)]
    kept = [name for name in every if name not in {*out, *index, *files.index}]
    check_columns(kept, list(map(files.is_numeric, kept)), None)
    rows: Names = range(count) if row_names is False else files.row_numbers
    if count and index and (row_names or (row_names is None and count <= _MOST_NAMED_ROWS)):
        levels = list(map(files.column, index))
        rows = index_names(levels[0].to_frame().set_index(levels).index)
    cells = Parquet(files, kept)
    # Every read costs something for each column, so a small wide table is read just once.
    table = as_table(
        Table(
            cells[:] if 0 < count < len(kept) and not is_large(cells) else cells, rows, tuple(kept)
        )
    )
    return table, [x and files.column(x).set_axis(rows) for x in out[: len(taken)]]
