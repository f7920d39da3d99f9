"""Reading a file of any supported format as a frame."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .align import find_name
from .arguments import checked_path, flag, listed
from .binary import format_of, read_binary
from .cells import is_mostly_numbers, warn_of_slips
from .delimited import read_delimited
from .errors import InputError, warn
from .layout import Form
from .long import Filling, widened, without_index
from .sheets import is_workbook, read_sheet

if TYPE_CHECKING:
    import pandas as pd


def read_table(
    path: str | os.PathLike,
    row_names: str | bool | None = None,
    *,
    drop: Sequence[str | int] | str = (),
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
    skip: int | None = None,
    missing: Sequence[str | float] | str | float | None = None,
    sheet: str | int | None = None,
    dataset: str | None = None,
    long: Sequence[str | int] | None = None,
    keep: Sequence[str | int] | str = (),
    combine: str | None = None,
    absent: float | None = None,
    square: bool = False,
) -> pd.DataFrame:
    """A text file, a workbook's sheet, or a Parquet, NumPy, HDF5 or Zarr table as a pandas frame.

    Args:
        path: The file. Its suffix gives the format; an unknown one is read as text.
        row_names: The column that names the rows, or False for none. By default it is the first
            column, if that holds unique text or has no heading.
        drop: Columns to leave out.
        separator, decimal, header: Found from the first lines unless given.
        encoding: A text file's encoding.
        skip: The number of lines above the table, if its titles are not found.
        missing: The spellings of a missing value in all columns, in place of the usual ones in
            columns of numbers. An empty cell is always missing.
        sheet: A sheet's name, or its number from 1. Needed if several hold cells.
        dataset: The array in an HDF5 file or a Zarr group that holds several.
        long: For a file with a line for each cell, the columns (row, column, value). With only
            (row, column), the lines are counted.
        keep: Further columns of a long file, which have one value for each row.
        combine: "mean" or "sum", for cells that a long file gives more than once.
        absent: The value of cells that a long file does not give. By default they are missing.
        square: Whether the rows and the columns are the same objects.
    """
    spellings = None if missing is None else tuple(map(str, listed(missing)))
    form = Form(separator, decimal, header, encoding, skip, spellings, sheet, dataset)
    filling, square = Filling(combine, absent), flag(square, "square")
    if long is None and (listed(keep) or filling != Filling()):
        raise InputError(
            "keep, combine and absent are for a long table. Name its columns in long=."
        )
    if long is not None and row_names is not None:
        raise InputError("The first name in long= gives the row names, so leave row_names out.")
    frame = read_columns(path, form)
    if long is None:
        frame = without(with_row_names(frame, row_names), listed(drop))
        frame = squared(frame) if square and row_names is None else frame
    else:
        frame = without_index(frame)
        lines, levels = among(frame, listed(drop))
        frame = widened(without(frame, lines), listed(long), filling, form, listed(keep), square)
        frame = without(frame, levels)
    warn_of_slips(frame)
    return frame


def read_csv(
    path: str | os.PathLike, row_names: str | bool | None = None, **options: Any
) -> pd.DataFrame:
    """A delimited text file as a pandas frame. The options are those of `read_table`."""
    return read_table(path, row_names, **options)


def read_columns(path: str | os.PathLike, form: Form) -> pd.DataFrame:
    """All of a file's columns, before any is given a role."""
    path = checked_path(path)
    if form.sheet is not None and not is_workbook(path):
        raise InputError(f"{path} is no workbook, so it has no sheet {form.sheet!r}.")
    if format_of(path):
        return read_binary(path, form)
    if form.dataset is not None:
        raise InputError(f"Only HDF5 and Zarr have datasets, and {path} is neither.")
    try:
        return read_sheet(path, form) if is_workbook(path) else read_delimited(path, form)
    except InputError as error:
        reason = str(error).rstrip(".")
        reason = reason if reason[:2].isupper() else reason[:1].lower() + reason[1:]
        raise InputError(f"Cannot read {path}: {reason}.") from None


def with_row_names(frame: pd.DataFrame, row_names: str | bool | None) -> pd.DataFrame:
    """`frame` may have an index already, as Parquet stores one."""
    import pandas as pd

    if isinstance(row_names, str):
        stored = [name for name in frame.index.names if name is not None and name not in frame]
        name = find_name([*stored, *frame.columns], row_names)
        return (
            frame.set_axis(frame.index.get_level_values(name))
            if name in stored
            else frame.set_index(name)
        )
    if row_names is not None and not isinstance(row_names, bool):
        raise InputError(f"row_names must be a column's name or False, not {row_names!r}.")
    if row_names is False:
        return frame.reset_index(drop=True)
    first = frame.iloc[:, 0]
    if frame.shape[1] == 1 or not isinstance(frame.index, pd.RangeIndex):
        return frame
    if not (row_names or _names_rows(first)):
        return frame
    if row_names is None and first.dtype.kind == "f" and (first.dropna() % 1).any():
        warn(
            "The first column has no heading, so its numbers name the rows. If they are a "
            "variable, say row_names=False (--row-names none on the command line)."
        )
    names = first.fillna("") if first.dtype == "string" else first
    return frame.iloc[:, 1:].set_axis(pd.Index(names).rename(first.name or None))


def _names_rows(first: pd.Series) -> bool:
    # A column of numbers with one slip in it is a mistake to report, not a list of names.
    return first.name == "" or (
        first.dtype == "string" and not is_mostly_numbers(first) and first.dropna().is_unique
    )


def squared(frame: pd.DataFrame) -> pd.DataFrame:
    """In a square matrix, objects that are numbered look like one more column."""
    return frame.set_index(frame.columns[0]) if frame.shape[1] == len(frame) + 1 else frame


def among(frame: pd.DataFrame, names: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The frame's columns that these names mean, and the names that mean none."""
    found, others = [], []
    for name in names:
        try:
            found.append(find_name(frame.columns, name))
        except InputError:
            others.append(name)
    return found, others


def without(frame: pd.DataFrame, names: Sequence[Any]) -> pd.DataFrame:
    """A column that names the rows is out of the table already."""
    known = [*frame.columns, *(x for x in frame.index.names if x is not None and x not in frame)]
    found = [find_name(known, name) for name in names]
    return frame.drop(columns=[name for name in found if name in frame]) if found else frame
