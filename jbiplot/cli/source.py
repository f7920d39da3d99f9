"""A command's input file, and the options for reading it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from ..tables import InputError
from ..tables.align import find_name
from ..tables.binary import format_of, is_streamed, open_table, open_with_columns
from ..tables.cells import warn_of_slips
from ..tables.cubes import Cube, as_cube
from ..tables.edges import as_network, is_adjacency
from ..tables.errors import named, warn
from ..tables.layout import Form
from ..tables.long import Filling, constant_columns, long_hint, widened, without_index
from ..tables.reading import among, read_columns, squared, with_row_names, without
from ..tables.sheets import is_workbook


@dataclass(frozen=True)
class Input:
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, TSV, Excel, Parquet, .npy, Zarr, HDF5 or .npz.")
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
    long: Annotated[
        tuple[str, str, str] | None,
        Option(metavar="ROW COLUMN VALUE", help="FILE has a line for each cell."),
    ] = None
    crosstab: Annotated[
        tuple[str, str] | None,
        Option(metavar="ROW COLUMN", help="Count FILE's lines by these two columns."),
    ] = None
    keep: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Add a long file's column to the table. Repeatable."),
    ] = None
    combine: Annotated[
        str | None, Option(metavar="mean|sum", help="For cells that a long file repeats.")
    ] = None
    absent: Annotated[
        float | None, Option(metavar="X", help="The value of cells that a long file lacks.")
    ] = None
    sheet: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A workbook's sheet. Give it again for a second file."),
    ] = None
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="The array in an HDF5 file or a Zarr group.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Only this means missing, in any column. Repeatable."),
    ] = None
    skip: Annotated[
        int | None, Option(min=0, metavar="N", help="The number of lines above the table.")
    ] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether columns have headings.")
    ] = None
    separator: Annotated[str | None, Option(help="The separator, if not the one detected.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark, '.' or ','.")] = None
    encoding: Annotated[str, Option(help="The file's text encoding.")] = "utf-8-sig"

    def read(
        self,
        *names: str | None,
        text: bool = False,
        every: bool = True,
        counts: bool = False,
        square: bool = False,
    ) -> tuple[Any, list[Any]]:
        """The table without the named and the dropped columns, and the named ones' values.

        With `text` it is a frame, whose columns need not be numbers. `every` says that all
        of them will be analysed, `counts` that they are counts, and `square` that they are the
        same objects as the rows.
        """
        if not (self._roles() or text or self.missing) and is_streamed(self.file):
            return open_with_columns(self.file, self.dataset, self._index, self.drop or (), names)
        frame = self._columns()
        if self._roles():
            frame, drop = self._widened(frame, names, every, counts, square)
        else:
            frame, drop = with_row_names(frame, self._index), self.drop or []
        frame, taken = _take_out(frame, names, drop)
        if square and self.row_names is None:
            frame = squared(frame)
        if every and not (square or self._roles()):
            _warn_of_mistaken_roles(frame, text)
        # Where numbers are needed, text gets an error of its own.
        for part in [frame] * text + [x.to_frame() for x in taken if x is not None]:
            warn_of_slips(part)
        return frame, taken

    def variables(self, *names: str | None, na_is_gap: bool = False) -> tuple[Any, list[Any]]:
        """As `read`, for a formula, which knows an array's columns as x0, x1 and so on."""
        frame, taken = self.read(*names, text=True, every=False)
        frame = frame.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
        labels = frame.select_dtypes("string")
        if na_is_gap and not self.missing and (gaps := labels.isin(["NA"])).any(axis=None):
            columns = labels.columns[gaps.any()]
            warn(
                f"Read 'NA' in {named('column', columns)} as missing, as R writes it. "
                "If it is a category, add --keep-na."
            )
            frame[columns] = labels[columns].mask(gaps[columns])
        return frame, taken

    def cube(self, value: str | None, factors: list[str] | None) -> Cube:
        if self.long or self.crosstab or self.keep:
            raise InputError("Name the columns of a three-way table with --factor and --value.")
        if format_of(self.file) not in (None, "Parquet") and is_streamed(self.file):
            table = open_table(self.file, self.dataset)
            if table.is_stack:
                return as_cube(table.cells, value, factors)
        frame = without(without_index(self._columns()), self.drop or [])
        return as_cube(frame, value, factors, self._filling(counts=False))

    def network(self, weight: str | None) -> Any:
        """An adjacency matrix, or a graph whose edges have their strengths as `weight`."""
        if format_of(self.file) == "SciPy sparse":
            return self.read()[0]
        if roles := self._roles():
            frame = without_index(self._columns())
            frame = frame[[find_name(frame.columns, name) for name in roles]]
            return as_network(frame, self.long and self.long[2], may_lack_header=False)
        frame = self._columns()
        if weight is None and is_adjacency(matrix := squared(with_row_names(frame, self._index))):
            return matrix.fillna(0)
        frame = without(without_index(frame), self.drop or [])
        return as_network(frame, weight, self.header is None and not format_of(self.file))

    def like(self, file: Path, text: bool = False) -> Any:
        """A second file about the same rows, whole. It may have another format, long or wide."""
        sheets = (self.sheet or [])[is_workbook(self.file) :]
        if is_workbook(file) and not sheets and file.expanduser().samefile(self.file.expanduser()):
            raise InputError(f"Give --sheet twice: for FILE, and for the second table in {file}.")
        other = Input(file, sheet=sheets, missing=self.missing, encoding=self.encoding)
        other = replace(other, separator=self.separator, decimal=self.decimal, header=self.header)
        if not (text or self._roles()) and is_streamed(file):
            names = self.row_names if format_of(file) == "Parquet" else None
            return replace(other, row_names=names).read()[0]
        frame = other._columns()
        index = self._roles()[0] if self._roles() else self._index
        if isinstance(index, str) and not among(without_index(frame), [index])[0]:
            index = None
        wide = with_row_names(frame, index)
        if self._roles() and index and not wide.index.is_unique:
            wide = self._widened_like(without_index(frame), file)
        if text:
            warn_of_slips(wide)
        return wide

    @property
    def _index(self) -> str | bool | None:
        return False if self.row_names and self.row_names.lower() == "none" else self.row_names

    def _roles(self) -> tuple[str, ...]:
        """The columns of a long file's rows, columns and values; none if the file is wide."""
        if self.long and self.crosstab:
            raise InputError("Choose one of --long and --crosstab.")
        roles = self.long or self.crosstab or ()
        if not roles and (self.keep or self.combine or self.absent is not None):
            raise InputError("--keep, --combine and --absent need --long ROW COLUMN VALUE.")
        if roles and self.row_names:
            raise InputError(f"{roles[0]!r} names a long file's rows, so leave --row-names out.")
        return roles

    def _form(self) -> Form:
        return Form(
            separator=self.separator,
            decimal=self.decimal,
            header=self.header,
            encoding=self.encoding,
            skip=self.skip,
            missing=tuple(self.missing) if self.missing else None,
            sheet=self.sheet[0] if self.sheet and is_workbook(self.file) else None,
            dataset=self.dataset,
        )

    def _filling(self, counts: bool) -> Filling:
        return Filling(self.combine and self.combine.lower(), self.absent, counts)

    def _columns(self) -> Any:
        return read_columns(self.file, self._form())

    def _widened_like(self, frame: Any, file: Path) -> Any:
        """A second long table, whose columns besides that of the rows may have other names."""
        row, column, *value = self._roles()
        if frame.shape[1] == 4 and file.expanduser().samefile(self.file.expanduser()):
            frame = without(frame, value)
        if frame.shape[1] != 3:
            raise InputError(f"{file} repeats its rows, so it needs just three columns.")
        others = without(frame, [row])
        column = (among(others, [column])[0] or others.columns)[0]
        roles = row, column, without(others, [column]).columns[0]
        return widened(frame, roles, self._filling(counts=False), self._form())

    def _widened(
        self, frame: Any, names: tuple[str | None, ...], every: bool, counts: bool, square: bool
    ) -> tuple[Any, list[str]]:
        """The wide table with the columns that the command needs, and what is still to drop."""
        frame = without_index(frame)
        roles = [find_name(frame.columns, name) for name in self._roles()]
        dropped, levels = among(frame, self.drop or [])
        frame = frame.drop(columns=[name for name in dropped if name not in roles])
        others = frame.drop(columns=roles)
        keep = [*(self.keep or []), *among(others, [x for x in names if x is not None])[0]]
        if not (every or square):
            keep += constant_columns(frame.drop(columns=roles[1:]), roles[0])
        return widened(frame, roles, self._filling(counts), self._form(), keep, square), levels


def _take_out(frame: Any, names: tuple[str | None, ...], drop: list[str]) -> tuple[Any, list[Any]]:
    index = frame.index.name
    known = [*frame.columns, *[index] * (index is not None and index not in frame)]
    found = [None if name is None else find_name(known, name) for name in names]
    taken = [
        None if name is None else frame[name] if name in frame else frame.index.to_series()
        for name in found
    ]
    return without(frame, [*(name for name in found if name is not None), *drop]), taken


def _warn_of_mistaken_roles(frame: Any, text: bool) -> None:
    """Keys and row numbers are numbers too, so no error would stop their analysis."""
    if frame.shape[1] < 2 or len(frame) <= 5:
        return
    first = frame.iloc[:, 0]
    if first.dtype.kind == "i" and (np.diff(first) == 1).all():
        warn(
            f"Column {first.name!r} counts the rows but is analysed as a variable. "
            f"If it only names them, add --row-names {first.name!r}."
        )
    would_pass = text or all(dtype.kind in "fiub" for dtype in frame.dtypes)
    if would_pass and (hint := long_hint(frame, surely=True)):
        warn(f"Two columns have every pair of their levels just once. {hint}")


def column_names(table: Any) -> Any:
    return table.columns if hasattr(table, "columns") else table.column_names
