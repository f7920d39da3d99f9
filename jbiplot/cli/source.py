"""A command's input file, and the options for reading it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from ..tables import InputError
from ..tables.align import find_name
from ..tables.binary import format_of, open_table, open_with_columns
from ..tables.delimited import read_csv
from ..tables.errors import warn
from ..tables.variables import as_frame


@dataclass(frozen=True)
class Input:
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="CSV, .parquet, .npy, .zarr, .h5 or a sparse .npz."),
    ]
    row_names: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column of row names, or 'none'. By default the first, if it is unique text.",
        ),
    ] = None
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None
    separator: Annotated[str | None, Option(help="The separator, if not the one detected.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark, '.' or ','.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether columns have headings.")
    ] = None
    encoding: Annotated[str, Option(help="The file's text encoding.")] = "utf-8-sig"
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="The array in an HDF5 file or a Zarr group.")
    ] = None

    def read(
        self, *names: str | None, text: bool = False, every: bool = True
    ) -> tuple[Any, list[Any]]:
        """The table without the named and the dropped columns, and the named ones' values.

        With `text` it is a frame, whose columns need not be numbers. `every` says that all
        of them will be analysed.
        """
        index = False if self.row_names and self.row_names.lower() == "none" else self.row_names
        if (kind := format_of(self.file)) and not text:
            return open_with_columns(self.file, self.dataset, index, self.drop or (), names)
        if kind:
            frame = as_frame(
                self.file if kind == "Parquet" else open_table(self.file, self.dataset)
            ).data
            frame = frame.set_index(find_name(frame.columns, index)) if index else frame
        elif self.dataset is not None:
            raise InputError(f"--dataset is for HDF5 and Zarr, but {self.file} is read as text.")
        else:
            form: dict[str, Any] = {"separator": self.separator, "decimal": self.decimal}
            frame = read_csv(self.file, index, header=self.header, encoding=self.encoding, **form)
        frame, taken = _take_out(frame, [*names, *(self.drop or [])], every)
        return frame, taken[: len(names)]

    def squared(self, data: Any) -> Any:
        """In a square matrix, objects that are numbered look like one more column."""
        is_wider = hasattr(data, "iloc") and data.shape[1] == data.shape[0] + 1
        return data.set_index(data.columns[0]) if is_wider and self.row_names is None else data

    def like(self, file: Path, text: bool = False) -> Any:
        """Another file with the same layout, whole."""
        return replace(self, file=file, drop=None, dataset=None).read(text=text)[0]


def _take_out(frame: Any, names: list[str | None], every: bool) -> tuple[Any, list[Any]]:
    index = frame.index.name
    whole = frame.reset_index() if index is not None and index not in frame else frame
    found = [None if name is None else find_name(whole.columns, name) for name in names]
    taken = [None if name is None else whole[name].set_axis(frame.index) for name in found]
    rest = frame.drop(columns=[name for name in found if name in frame])
    if every and rest.shape[1] > 1 and len(rest) > 5:
        first = rest.iloc[:, 0]
        if first.dtype.kind == "i" and (np.diff(first) == 1).all():
            warn(
                f"Column {first.name!r} counts the rows but is analysed as a variable. "
                f"If it only names them, add --row-names {first.name!r}."
            )
    return rest, taken


def column_names(table: Any) -> Any:
    return table.columns if hasattr(table, "columns") else table.column_names
