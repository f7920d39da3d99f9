"""Reading a CSV file as people and spreadsheets save it."""

from __future__ import annotations

import csv
import io
import os
import re
from itertools import islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from .align import find_name
from .arguments import choice
from .errors import InputError, named, warn
from .layout import (
    LEADING_ZERO,
    MISSING,
    Layout,
    doubtful_comma,
    find_decimal,
    find_layout,
    is_number,
)

if TYPE_CHECKING:
    import pandas as pd

_HEAD_LINES = 100
_SUMMARY = re.compile(r"((grand )?totals?|sum|all|mean|average|sd):?", re.IGNORECASE)


def read_csv(
    path: str | os.PathLike,
    row_names: str | bool | None = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """A delimited text file as a pandas frame.

    Args:
        path: The file.
        row_names: The column that names the rows, or False for none. By default it is the first
            column, if that holds unique text or has no heading.
        separator, decimal, header: Found from the first lines unless given.
        encoding: The file's text encoding.
    """
    if decimal is not None:
        choice(decimal, "decimal", (".", ","))
    separator = "\t" if separator in ("\\t", "tab") else separator
    if separator is not None and len(separator) != 1:
        raise InputError(f"The separator must be one character, not {separator!r}.")
    try:
        with open(Path(path).expanduser(), encoding=encoding) as file:
            text: TextIO = file if file.seekable() else io.StringIO(file.read())
            layout = find_layout(list(islice(text, _HEAD_LINES)), separator, header)
            text.seek(0)
            frame = _read_cells(text, layout, decimal or find_decimal(layout))
    except UnicodeError:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. Save it as 'CSV UTF-8', "
            "or name its encoding, such as cp1252 or utf-16 (--encoding on the command line)."
        ) from None
    except (ValueError, LookupError, csv.Error) as error:
        reason = str(error).strip().removeprefix("Error tokenizing data. C error: ")
        raise InputError(f"Cannot read {path}: {reason}.") from None
    return _with_row_names(_without_summaries(frame), row_names)


def _read_cells(text: TextIO, layout: Layout, decimal: str | None) -> pd.DataFrame:
    import pandas as pd

    head = list(zip_longest(layout.names or [], *layout.rows, fillvalue=""))
    plain = [_looks_numeric(column[1:]) for column in head]
    frame = pd.read_csv(
        text,
        sep=layout.separator,
        decimal=decimal or ".",
        skiprows=layout.skip,
        skipinitialspace=True,
        header=None,
        names=range(len(head)),
        index_col=False,
        # "NA" is Namibia in a column of text, and "001" is a name.
        dtype={j: str for j, numeric in enumerate(plain) if not numeric},
        keep_default_na=False,
        na_values={j: MISSING if numeric else [""] for j, numeric in enumerate(plain)},
        low_memory=False,
    )
    for j in frame.columns[[dtype.kind not in "fiu" for dtype in frame.dtypes]]:
        cells = frame[j].astype("string").str.strip()
        frame[j] = cells.mask(cells == "")
    if frame.isna().all(axis=1).any():
        _report_missing_rows(text, layout)
    frame = _without_notes(frame)
    for j in frame.columns[[dtype.kind not in "fiu" for dtype in frame.dtypes]]:
        frame[j] = _as_numbers(frame[j], decimal)

    unnamed = [j for j, column in enumerate(head) if not column[0]]
    frame = frame.drop(columns=[j for j in unnamed if frame[j].isna().all()])
    if layout.names is None:
        warn("The file has no headings, so its first line is read as data.")
        return frame.set_axis([f"V{j + 1}" for j in range(frame.shape[1])], axis=1)
    if stray := [j for j in frame.columns[1:] if j in unnamed]:
        value = frame[stray[0]].dropna().iloc[0]
        raise InputError(f"column {stray[0] + 1} holds {value} but has no heading")
    return frame.set_axis([" ".join(head[j][0].split()) for j in frame.columns], axis=1)


def _looks_numeric(cells: tuple[str, ...]) -> bool:
    return any(map(is_number, cells)) and not any(map(LEADING_ZERO.fullmatch, cells))


def _report_missing_rows(text: TextIO, layout: Layout) -> None:
    """Rows of nothing but NA go with the empty ones, but unlike those they were samples."""
    text.seek(0)
    rows = (set(map(str.strip, row)) for row in csv.reader(text, delimiter=layout.separator))
    if lines := [i for i, cells in enumerate(rows, 1) if any(cells) and cells <= MISSING]:
        warn(f"Left out {named('line', lines)}, in which every cell is missing.")


def _without_notes(frame: pd.DataFrame) -> pd.DataFrame:
    """Without empty rows, comments, and notes under the table, which fill one cell only."""
    drop = frame.isna().all(axis=1).to_numpy(copy=True)
    if frame.shape[1] > 1 and frame[0].dtype.kind not in "fiu":
        numbers = frame.iloc[:, 1:].select_dtypes("number").notna().any(axis=1).to_numpy()
        comments = frame[0].str.match("#( |$)").fillna(False).to_numpy(bool)
        if (comments & numbers).any():
            warn(f"Left out {named('commented row', frame[0][comments & numbers])}.")
        drop |= comments
        alone = frame.iloc[:, 1:].isna().all(axis=1).to_numpy() | drop
        for i in reversed(range(len(frame))):
            if not alone[i] or (not drop[i] and is_number(frame[0].iloc[i])):
                break
            if not drop[i]:
                warn(f"Left out the line {frame[0].iloc[i]!r} under the table.")
            drop[i] = True
    return frame[~drop].reset_index(drop=True) if drop.any() else frame


def _as_numbers(cells: pd.Series, decimal: str | None) -> pd.Series:
    """Numbers with thousands separators or typeset minus signs; any other text stays text."""
    import pandas as pd

    present = cells.mask(cells.isin(MISSING)).str.replace("−", "-")
    if present.count() and (not is_number(present.dropna().iloc[0]) or _has_codes(present)):
        return cells
    if decimal is None and len(
        doubtful := present[present.str.fullmatch(r"[+-]?\d+,\d+").fillna(False)]
    ):
        raise doubtful_comma(doubtful.iloc[0])
    decimal = decimal or "."
    marks = f"[{'.' if decimal == ',' else ','}' \u00a0\u202f]"
    grouped = present.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?")
    present = present.mask(grouped.fillna(False), present.str.replace(marks, "", regex=True))
    numbers = pd.to_numeric(present.str.replace(decimal, "."), errors="coerce")
    if numbers.count() < present.count():
        return cells
    return numbers.astype(np.float64 if numbers.hasnans or numbers.dtype.kind == "f" else np.int64)


def _has_codes(cells: pd.Series) -> bool:
    return bool(cells.str.fullmatch(LEADING_ZERO.pattern).any())


def _with_row_names(frame: pd.DataFrame, row_names: str | bool | None) -> pd.DataFrame:
    first = frame.iloc[:, 0]
    if isinstance(row_names, str):
        return frame.set_index(find_name(frame.columns, row_names))
    if row_names is None:
        given = first.dropna().head(1000)
        # A column of numbers with one slip in it is a mistake to report, not a list of names.
        text = first.dtype.kind not in "fiu" and (
            _has_codes(given) or sum(map(is_number, given.str.strip("%$€£¥ "))) <= len(given) / 2
        )
        row_names = first.name == "" or (text and first.dropna().is_unique)
    if not row_names or frame.shape[1] == 1:
        return frame
    names = first.fillna("") if first.dtype.kind not in "fiu" else first
    return frame.iloc[:, 1:].set_index(names.rename(first.name or None))


def _without_summaries(frame: pd.DataFrame) -> pd.DataFrame:
    """Last rows of totals or means would be fitted as samples, so they go if they add up."""
    labels = []
    for _, row in frame.iloc[:-4:-1].iterrows():
        words = [cell for cell in row if isinstance(cell, str) and _SUMMARY.fullmatch(cell)]
        if not words:
            break
        labels.append(words[0])
    numbers = frame.select_dtypes("number") if labels else frame
    for count in range(min(len(labels), len(frame) - 2), 0, -1):
        samples, last = numbers.iloc[:-count], numbers.iloc[-count]
        if any(
            np.isclose(x, last, rtol=5e-3).mean() >= 0.5 for x in (samples.sum(), samples.mean())
        ):
            warn(f"Left out the {named('summary row', labels[:count][::-1])} under the table.")
            return frame.iloc[:-count]
    return frame
