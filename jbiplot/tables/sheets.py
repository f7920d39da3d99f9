"""Reading a sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .align import find_name
from .cells import frame_of, whole_if_possible
from .errors import InputError, listing
from .layout import Form, Record, find_layout, head_of
from .notation import tidied

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_SIGNATURES = b"PK", b"\xd0\xcf"


def is_workbook(path: Path) -> bool:
    """Many instruments write plain text under the suffix .xls."""
    if path.suffix.lower() not in SUFFIXES:
        return False
    with open(path.expanduser(), "rb") as file:
        return file.read(2) in _SIGNATURES


def read_sheet(path: Path, form: Form) -> pd.DataFrame:
    rows = _rows(path, form.sheet)
    layout = find_layout(list(map(_record, head_of(rows, form.skip))), form)
    body = np.array(rows[layout.skip :], object)
    # Only numbers that are stored as text have a decimal mark of their own.
    texts = (x.strip() for row in head_of(rows, layout.skip) for x in row if isinstance(x, str))
    form = replace(form, decimal=form.decimal_of(texts))
    columns = [_column(cells, form.decimal or ".") for cells in body.T]
    return frame_of(columns, layout.names, form, lambda: map(_record, rows))


def _rows(path: Path, wanted: str | int | None) -> list[list[Any]]:
    """The sheet's cells, from its first line and its first used column."""
    import python_calamine as calamine

    try:
        with open(path, "rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            has_merges = path.suffix.lower() != ".ods"
            sheet = _sheet(book, wanted, has_merges)
    except calamine.CalamineError as error:
        raise InputError(f"it is damaged, or locked by a password ({error})") from None
    if not sheet.height:
        raise InputError(f"the sheet {sheet.name!r} is empty")
    top, left = sheet.start
    rows = sheet.to_python(preserve_errors=True)
    # A cell that is merged downwards, as a group's label often is, belongs to each of its rows.
    for (first, j), (last, k) in sheet.merged_cell_ranges if has_merges else ():
        if j == k and 0 <= first - top < len(rows) and 0 <= j - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[j - left] = rows[first - top][j - left]
    return [[""] * sheet.width] * top + rows


def _sheet(book: Any, wanted: str | int | None, has_merges: bool) -> Any:
    import python_calamine as calamine

    def load(name: str) -> Any:
        return book.get_sheet_by_name(name, load_merged_cells=has_merges)

    every = [x for x in book.sheets_metadata if x.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [x.name for x in every]
    if wanted is not None:
        number = str(wanted)
        if wanted not in names and number.isdecimal() and 1 <= int(number) <= len(names):
            return load(names[int(number) - 1])
        return load(find_name(names, wanted, "sheet"))
    shown = (x.name for x in every if x.visible == calamine.SheetVisibleEnum.Visible)
    filled = [sheet for sheet in map(load, shown) if sheet.height]
    if len(filled) > 1:
        raise InputError(
            f"it has the sheets {listing([x.name for x in filled], 20)}. "
            "Name one with sheet= (--sheet on the command line)"
        )
    if not filled:
        raise InputError("it is empty")
    return filled[0]


def _column(cells: np.ndarray, decimal: str) -> np.ndarray:
    from pandas.api.types import infer_dtype

    is_empty = cells == ""
    if infer_dtype(cells[~is_empty]) in ("floating", "integer", "mixed-integer-float", "empty"):
        return whole_if_possible(np.where(is_empty, np.nan, cells).astype(np.float64))
    return np.array([_text(cell, decimal) for cell in cells], object)


def _record(row: list[Any]) -> Record:
    return [_text(cell, ".") for cell in row]


def _text(cell: Any, decimal: str) -> str:
    """A cell as a CSV file would have it, with dates in the ISO form."""
    if isinstance(cell, str):
        return tidied(cell)
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    # An error cell has its spelling, such as #DIV/0!, as its value.
    return str(getattr(cell, "value", cell))
