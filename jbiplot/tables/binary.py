"""Binary files, as tables whose cells are read in blocks, or as frames."""

from __future__ import annotations

import contextlib
import importlib
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .align import find_name
from .arguments import checked_path, listed
from .arrays import Chunked
from .cells import assembled, text_of, typed
from .convert import as_table, check_columns, check_names, index_names
from .errors import InputError, listing
from .layout import Form
from .sources import is_large, machine_memory
from .table import Names, Table

if TYPE_CHECKING:
    import pandas as pd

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
_FEW_CELLS = 2**22


def format_of(path: str | os.PathLike) -> str | None:
    path = Path(path).expanduser()
    if any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup")):
        return "Zarr"
    return FORMATS.get(path.suffix.lower(), "Parquet" if path.is_dir() else None)


def is_streamed(path: Path) -> bool:
    """Whether a file is better read in blocks, which hold only numbers, than as a frame."""
    path = path.expanduser()
    kind = format_of(path)
    if kind == "Parquet" and path.is_file():
        with _opening(path, kind):
            footer = importlib.import_module("pyarrow.parquet").read_metadata(path)
        return footer.num_rows * footer.num_columns > _FEW_CELLS
    if kind == "NumPy":
        with _opening(path, kind):
            array = _array(path, kind, None)
        return array.dtype.kind not in "SUV" and array.ndim > 1
    return kind is not None


def read_binary(path: Path, form: Form) -> pd.DataFrame:
    """The whole file as a frame, in which text is treated as that of a CSV file."""
    import pandas as pd

    kind = str(format_of(path))
    with _opening(path, kind, form.dataset):
        if kind == "Parquet":
            from .parquet import Files

            files = Files(path)
            _check_size(path, (int(files.edges[-1]), len(files.schema)))
            frame = files.frame()
        else:
            frame = _array_frame(_array(path, kind, form.dataset), path)
    if frame.empty:
        raise InputError(f"{path} is empty: its shape is {frame.shape}.")
    if form.missing is None and all(dtype.kind in "fiub" for dtype in frame.dtypes):
        return frame
    # Categories keep their order, and truth values their type.
    plain = [j for j, x in enumerate(frame.dtypes) if x.kind != "b" and x != "category"]
    columns = (_cells_of(frame.iloc[:, j]) for j in plain)
    names = frame.columns[plain]
    found = assembled(typed(columns, names, form), plain).set_axis(frame.index)
    others = frame.set_axis(range(frame.shape[1]), axis=1).drop(columns=plain)
    return pd.concat([found, others], axis=1).sort_index(axis=1).set_axis(frame.columns, axis=1)


def _cells_of(column: pd.Series) -> np.ndarray:
    if column.dtype.kind not in "fiu":
        return text_of(column)
    return column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else column.to_numpy()


def _array_frame(array: Any, path: Path) -> pd.DataFrame:
    import pandas as pd

    if not 1 <= len(array.shape) <= 2:
        raise InputError(f"This needs one table, but {path} holds the shape {array.shape}.")
    _check_size(path, array.shape)
    cells = array.toarray() if hasattr(array, "toarray") else np.asarray(array)
    return pd.DataFrame(cells.astype(cells.dtype.newbyteorder("=")))


def _check_size(path: Path, shape: tuple[int, ...]) -> None:
    if 8 * math.prod(shape) > machine_memory() / 4:
        raise InputError(
            f"{path} has the shape {shape}. As a frame it would fill over a quarter of the "
            "machine's memory; jb.open_table reads its numbers in blocks."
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
    return open_with_columns(checked_path(path), dataset, row_names, listed(drop))[0]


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
            f"Expected a table but got the path {str(path)!r}. Use jb.read_table first "
            f"for text and workbooks; other files must end in one of {', '.join(FORMATS)}."
        )
    with _opening(path, kind, dataset):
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
def _opening(path: Path, kind: str, dataset: str | None = None) -> Iterator[None]:
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path}.")
    if dataset is not None and kind not in ("Zarr", "HDF5"):
        raise InputError(f"A {kind} file holds one table, so it has no dataset {dataset!r}.")
    try:
        yield
    except InputError, MemoryError, PermissionError, Warning:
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
        try:
            return np.lib.format.open_memmap(path, mode="r")
        except ValueError as error:
            if "Python objects" not in str(error):
                raise
            raise InputError(
                f"{path} holds pickled objects, which could run code and are never read. Save "
                "the array's .astype(float) or .astype(str)."
            ) from None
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
    check_names(every)
    index = [find_name(every, row_names)] if isinstance(row_names, str) else files.index
    out = [x if x is None else find_name(every, x) for x in (*taken, *drop)]
    kept = [name for name in every if name not in {*out, *index, *files.index}]
    check_columns(kept, list(map(files.is_numeric, kept)))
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
