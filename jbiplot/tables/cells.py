"""The cells under a file's header become a frame, whatever the file's format.

A column here is a NumPy array: of numbers, or of text with "" in its empty cells.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import InputError, listing, named, warn
from .layout import Form, Record, is_comment
from .notation import (
    ERRORS,
    LEADING_ZERO,
    MISSING,
    NONE,
    NOTABLE,
    as_number,
    first_word,
    is_amount,
    is_number,
    is_qualified,
    own_decimal,
)

if TYPE_CHECKING:
    import pandas as pd

_SUMMARY = re.compile(r"((grand )?totals?|sum|all|mean|average|sd):?", re.IGNORECASE)
_SAMPLE = 1000
"""Cells by which a column of text is judged."""


def frame_of(
    columns: list[np.ndarray],
    names: Record | None,
    form: Form,
    records: Callable[[], Iterable[Record]],
) -> pd.DataFrame:
    """`records` reads the whole file again, to give the numbers of lines that are left out."""
    headings = [name for name, _ in zip_longest(names or [], columns, fillvalue="")]
    table = _without_spare(dict(enumerate(columns)), headings)
    if not table:
        raise InputError("it holds no values")
    height = len(columns[0])
    skipped = _not_data(list(table.values()), [headings[j] for j in table])
    table = _without_spare(_without_rows(table, skipped), headings)
    table = dict(zip(table, typed(table.values(), [headings[j] for j in table], form), strict=True))
    table = _without_rows(table, _filled_cells(table.values()) == 0)
    if (kept := len(next(iter(table.values()), ()))) < height:
        _report_missing_rows(records(), form.gaps)
    if not kept:
        raise InputError("it has a header but no rows")

    if names is None:
        warn("The file has no headings, so its first line is read as data.")
        labels = [f"V{j + 1}" for j in range(len(table))]
    else:
        labels = [headings[j] for j in table]
        if stray := [j for j in list(table)[1:] if not headings[j]]:
            value = table[stray[0]][~_is_empty(table[stray[0]])][0]
            raise InputError(
                f"column {stray[0] + 1} holds {value} but has no heading. Give it one, or if the "
                "header lies lower, count the lines above it in skip= (--skip on the command line)"
            )
    frame = assembled(table.values(), labels)
    return _without_summaries(frame) if any(map(_is_text, table.values())) else frame


def assembled(columns: Iterable[np.ndarray], names: Sequence[Any]) -> pd.DataFrame:
    import pandas as pd

    text = pd.StringDtype()
    arrays = (
        pd.array(np.where(cells == "", np.array(None), cells), text) if _is_text(cells) else cells
        for cells in columns
    )
    frame = pd.DataFrame(dict(enumerate(arrays)))
    frame.columns = names
    return frame


def tidied_cells(cells: np.ndarray) -> np.ndarray:
    """`tidied` for a whole column, without a Python call for each cell."""
    stripped = np.frompyfunc(str.strip, 1, 1)(cells)
    return np.frompyfunc(unicodedata.normalize, 2, 1)("NFC", stripped)


def text_of(column: pd.Series) -> np.ndarray:
    return tidied_cells(column.astype("string").to_numpy(object, na_value=""))


def typed(columns: Iterable[np.ndarray], names: Sequence[Any], form: Form) -> list[np.ndarray]:
    """Columns in which every cell is a number or missing become numbers; the others stay text."""
    gaps, found = form.gaps, []
    notable: dict[Any, set[str]] = {}
    codes = [x for x in (as_number(cell, form.decimal or ".") for cell in gaps) if x is not None]
    for name, cells in zip(names, columns, strict=True):
        if _is_text(cells):
            cells, spellings = _typed(cells, gaps, form)
            notable |= {name: spellings} if spellings else {}
        if codes and not _is_text(cells) and (hits := np.isin(cells, codes)).any():
            cells = np.where(hits, np.nan, cells)
        found.append(cells)
    if notable and form.missing is None:
        warn(
            f"Read {listing(sorted(set().union(*notable.values())))} as missing in "
            f"{named('column', notable)}. Name the spellings of a missing value yourself with "
            "missing= (--missing on the command line), and all others stay as they are."
        )
    return found


def _typed(cells: np.ndarray, gaps: frozenset[str], form: Form) -> tuple[np.ndarray, set[str]]:
    """The column, and the notable spellings that were read as missing in it."""
    import pandas as pd

    codes, distinct = pd.factorize(cells)
    if (numbers := _numbers(distinct, gaps, form)) is not None:
        return whole_if_possible(numbers)[codes], set(NOTABLE.intersection(distinct))
    # Among words, "NA" is Namibia and "None" an answer, unless the user has said otherwise.
    blanks = ERRORS | {"#N/A"} if form.missing is None else gaps
    if lost := blanks.intersection(distinct):
        cells = np.where([cell in lost for cell in distinct], "", distinct)[codes]
    return cells, set(lost & ERRORS)


def _numbers(cells: np.ndarray, gaps: frozenset[str], form: Form) -> np.ndarray | None:
    """None if any cell is a word."""
    first = next((cell for cell in cells if cell not in gaps), None)
    if first is None:
        return np.full(len(cells), np.nan) if NONE.isdisjoint(cells) else None
    if as_number(first, ".") is None:
        return None
    decimal = own_decimal(cells.tolist(), form.decimal_of(cells))
    values = [np.nan if cell in gaps else as_number(cell, decimal) for cell in cells]
    return None if None in values else np.array(values)


def whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    is_whole = ((numbers == np.rint(numbers)) & (abs(numbers) < 2**53)).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _is_text(cells: np.ndarray) -> bool:
    return cells.dtype.kind == "O"


def _is_empty(cells: np.ndarray) -> np.ndarray:
    return cells == "" if _is_text(cells) else cells != cells


def _filled_cells(columns: Iterable[np.ndarray]) -> np.ndarray:
    """How many there are in each row."""
    return np.asarray(sum(~_is_empty(cells) for cells in columns))


def _without_rows(table: dict[int, np.ndarray], out: np.ndarray) -> dict[int, np.ndarray]:
    return {j: cells[~out] for j, cells in table.items()} if out.any() else table


def _without_spare(table: dict[int, np.ndarray], headings: Record) -> dict[int, np.ndarray]:
    """Without the columns that have neither a heading nor a value."""
    return {j: cells for j, cells in table.items() if headings[j] or not _is_empty(cells).all()}


def _not_data(columns: list[np.ndarray], headings: Record) -> np.ndarray:
    """Empty rows, repeats of the header, comments, and notes of one cell under the table."""
    filled, first = _filled_cells(columns), columns[0]
    out = filled == 0
    if len(columns) == 1 or not _is_text(first):
        return out
    pairs = list(zip(columns, headings, strict=True))
    if all(_is_text(cells) for cells, name in pairs if name):
        out |= np.all([cells == name for cells, name in pairs if _is_text(cells)], axis=0)
    comments = first.astype("U1") == "#"
    comments[comments] = list(map(is_comment, first[comments]))
    numbers = (x[comments] for x in columns if not _is_text(x))
    if comments.any() and (were_data := _filled_cells(numbers) > 0).any():
        warn(f"Left out {named('commented row', first[comments][were_data])}.")
    out |= comments
    for i in reversed(range(len(first))):
        if not out[i]:
            # The last row of a triangular matrix has only its name, which heads a column too.
            if filled[i] > 1 or not first[i] or is_number(first[i]) or first[i] in headings[1:]:
                break
            if first[i] in first[:i][~out[:i]]:
                break
            warn(f"Left out the line {first[i]!r} under the table.")
            out[i] = True
    return out


def _report_missing_rows(records: Iterable[Record], gaps: frozenset[str]) -> None:
    """Rows of nothing but NA go with the empty ones, but unlike those they were samples."""
    lines = [
        i
        for i, row in enumerate(records, 1)
        if gaps.issuperset(map(str.strip, row)) and any(map(str.strip, row))
    ]
    if lines:
        warn(f"Left out {named('line', lines)}, in which every cell is missing.")


def _without_summaries(frame: pd.DataFrame) -> pd.DataFrame:
    """Last rows of totals or means would be fitted as samples, so they go if they add up."""
    labels = []
    for row in frame.iloc[:-4:-1, :20].to_numpy(object):
        words = [cell for cell in row if isinstance(cell, str) and _SUMMARY.fullmatch(cell)]
        if not words:
            break
        labels.append(words[0])
    numbers = frame.select_dtypes("number") if labels else frame
    for count in range(min(len(labels), len(frame) - 2) if numbers.size else 0, 0, -1):
        samples, last = numbers.iloc[:-count], numbers.iloc[-count]
        summaries = samples.sum(), samples.mean()
        if any(np.isclose(x, last, rtol=5e-3).mean() >= 0.5 for x in summaries):
            warn(f"Left out the {named('summary row', labels[:count][::-1])} under the table.")
            return frame.iloc[:-count]
    return frame


def is_mostly_numbers(column: pd.Series) -> bool:
    """Whether a column of text looks like numbers with slips or units, and not like codes."""
    return _are_mostly_numbers(column.iloc[:_SAMPLE].to_numpy(object))


def _are_mostly_numbers(cells: np.ndarray) -> bool:
    counts = Counter(cell for cell in cells if isinstance(cell, str) and cell not in MISSING)
    numbers = sum(count for cell, count in counts.items() if is_amount(cell))
    # Below a limit of detection, most of a column may be bounds. Bands of age have ranges too.
    are_most = 2 * numbers > counts.total() or (numbers > 0 and all(map(is_qualified, counts)))
    return are_most and not any(map(LEADING_ZERO.fullmatch, counts))


def warn_of_slips(frame: pd.DataFrame) -> None:
    """Numbers that stayed text would otherwise pass for categories."""
    texts = [j for j, dtype in enumerate(frame.dtypes) if dtype.name == "string"]
    samples = frame.iloc[:_SAMPLE, texts].to_numpy(object).T if texts else ()
    if slipped := list(compress(texts, map(_are_mostly_numbers, samples))):
        warn(
            f"Read {named('column', frame.columns[slipped])} as text"
            f"{first_word(frame.iloc[:, slipped[0]])}, though most cells look like numbers. "
            "Correct the others, or name them with missing= (--missing on the command line)."
        )
