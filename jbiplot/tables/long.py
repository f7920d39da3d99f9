"""Long tables, which have a line for each cell, spread into rows and columns."""

from __future__ import annotations

import itertools
import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .align import find_name
from .arguments import choice, is_number
from .cells import assembled, is_mostly_numbers, text_of, typed, whole_if_possible
from .convert import check_columns, check_names
from .errors import InputError, counted, listing, named, warn
from .groups import Groups, warn_of_lookalikes
from .layout import Form

if TYPE_CHECKING:
    import pandas as pd

MOST_CELLS = 2**28


@dataclass(frozen=True)
class Filling:
    """What becomes of cells that several lines give, and of those that none gives."""

    combine: str | None = None
    absent: float | None = None
    counts: bool = False
    """Whether the values are counts, so that repeats add up and absent cells are 0."""

    def __post_init__(self) -> None:
        if self.combine is not None:
            choice(self.combine, "combine", ("mean", "sum"))
        if not (self.absent is None or is_number(self.absent)):
            raise InputError(f"absent must be a number, not {self.absent!r}.")


def spread(
    keys: list[Groups], values: np.ndarray, filling: Filling, most: int = MOST_CELLS
) -> np.ndarray:
    """An array with an axis for each key, and the `values` in the cells that the keys name."""
    import pandas as pd

    shape = tuple(len(key.labels) for key in keys)
    if math.prod(shape) > most:
        raise InputError(
            f"The {named('column', [key.title for key in keys])} have {listing(shape)} levels, "
            f"which make more cells than the limit of 2^{most.bit_length() - 1}."
        )
    places = np.ravel_multi_index([key.codes for key in keys], shape)
    is_text = values.dtype.kind == "O"
    if (repeats := pd.Series(places).duplicated().to_numpy()).any():
        if filling.combine is None or is_text:
            _report_repeats(keys, places, repeats, is_text, filling.counts)
        lines = pd.Series(values).groupby(places)
        combined = lines.mean() if filling.combine == "mean" else lines.sum(min_count=1)
        places, values = combined.index.to_numpy(), combined.to_numpy()
    absent = (0 if filling.counts else np.nan) if filling.absent is None else filling.absent
    if is_text:
        cells = np.full(shape, "" if filling.absent is None else f"{absent:g}", object)
    else:
        cells = np.full(shape, absent, np.float64)
    cells.flat[places] = values
    return cells


def _report_repeats(
    keys: list[Groups], places: np.ndarray, repeats: np.ndarray, is_text: bool, counts: bool
) -> None:
    line = repeats.argmax()
    others = len(np.unique(places[repeats])) - 1
    problem = (
        f"The cell {listing(key.labels[key.codes[line]] for key in keys)} comes more than once "
        f"(data rows {listing(np.flatnonzero(places == places[line]) + 1)})"
        + f", like {counted(others, 'other')}"
        * bool(others)
    )
    if is_text:
        raise InputError(f"{problem}, and text cannot be combined. Keep one line for each cell.")
    if not counts:
        raise InputError(
            f"{problem}. Combine the values first: read_table takes combine='mean' or 'sum' "
            "(--combine on the command line)."
        )
    warn(f"{problem}. The counts have been added up.")


def key_column(frame: pd.DataFrame, name: Any) -> pd.Series:
    """A column that says where each line belongs, and so has no gaps."""
    column = frame[name]
    if column.hasnans:
        raise InputError(f"Data row {column.isna().argmax() + 1} has no {name!r}.")
    return column


def without_index(frame: pd.DataFrame) -> pd.DataFrame:
    """With a named index among the columns, and without R's or pandas' numbers of the lines."""
    is_named = all(name is not None and name not in frame for name in frame.index.names)
    frame = frame.reset_index(drop=not is_named)
    return frame.iloc[:, 1:] if frame.columns[0] == "" else frame


def widened(
    frame: pd.DataFrame,
    long: Sequence[Any],
    filling: Filling,
    form: Form,
    keep: Sequence[Any] = (),
    square: bool = False,
) -> pd.DataFrame:
    """`long` names the columns of rows, columns and values. Without the last, lines are counted."""
    import pandas as pd

    check_names(tuple(frame.columns))
    roles = [find_name(frame.columns, name) for name in long]
    if len(roles) not in (2, 3) or len(set(roles)) < len(roles):
        raise InputError(
            "A long table needs different columns for its rows, its columns and, unless the "
            f"lines are counted, its values; not {listing(long)}."
        )
    keep = list(dict.fromkeys(find_name(frame.columns, name) for name in keep))
    if spare := [x for x in frame if x not in (*roles, *keep) and frame[x].dtype.kind in "fiu"]:
        warn(
            f"Left out the long table's {named('column', spare)}. Use keep= to analyse a column "
            "with one value for each row, or drop= (--keep or --drop on the command line)."
        )
    rows, columns = _keys(frame, roles[:2], square)
    names = list(map(str, columns.labels))
    if len(roles) == 2:
        counting = Filling("sum", filling.absent, counts=True)
        cells = spread([rows, columns], np.ones(len(frame)), counting)
    else:
        cells = spread([rows, columns], _values(frame[roles[2]], filling), filling)
    if cells.dtype.kind == "O":
        form = replace(form, decimal=form.decimal_of(pd.unique(cells.ravel())))
        wide = assembled(typed(cells.T, names, form), names)
    else:
        is_whole = len(roles) == 2 or frame[roles[2]].dtype.kind in "iu"
        wide = pd.DataFrame(whole_if_possible(cells) if is_whole else cells, columns=names)
    if clash := [name for name in keep if name in wide]:
        raise InputError(f"{clash[0]!r} is both a column to keep and a level of {roles[1]!r}.")
    carried = [_carried(frame[name], rows) for name in keep]
    return pd.concat([wide, *carried], axis=1).set_axis(pd.Index(rows.labels, name=roles[0]))


def _keys(frame: pd.DataFrame, names: list[Any], square: bool) -> tuple[Groups, Groups]:
    """In the order of first appearance. A `square` table has the same objects on both sides."""
    import pandas as pd

    ends = [key_column(frame, name).to_numpy() for name in names]
    ends = [whole_if_possible(x) if x.dtype.kind == "f" else x for x in ends]
    if square:
        if ends[0].dtype != ends[1].dtype:
            ends = [x.astype(str).astype(object) for x in ends]
        codes, labels = pd.factorize(np.column_stack(ends).ravel())
        found = [(codes[0::2], labels), (codes[1::2], labels)]
    else:
        found = [pd.factorize(x) for x in ends]
    rows, columns = (
        Groups(codes, labels.tolist(), str(name))
        for (codes, labels), name in zip(found, names, strict=True)
    )
    for key in [rows] if square else [rows, columns]:
        if isinstance(key.labels[0], str):
            warn_of_lookalikes(key)
    return rows, columns


def _values(column: pd.Series, filling: Filling) -> np.ndarray:
    if column.dtype.kind in "fiub":
        return column.to_numpy(np.float64, na_value=np.nan)
    if filling.counts or (filling.combine and is_mostly_numbers(column.astype("string"))):
        check_columns([column.name], [False], column.to_frame())
    return text_of(column)


def constant_columns(frame: pd.DataFrame, row: Any) -> list[Any]:
    """The other columns of a long table that have one value for each of its rows."""
    values = frame.groupby(row, sort=False, observed=True).nunique()
    return [name for name in values if values[name].max() <= 1]


def _carried(column: pd.Series, rows: Groups) -> pd.Series:
    """The one value that each row has in this column."""
    lines = column.groupby(rows.codes)
    if (several := lines.nunique() > 1).any():
        row = several.idxmax()
        raise InputError(
            f"Column {column.name!r} needs one value for each {rows.title!r}, but "
            f"{rows.labels[row]!r} has {listing(lines.get_group(row).dropna().unique().tolist())}."
        )
    return lines.first().reindex(range(len(rows.labels)))


def long_hint(frame: pd.DataFrame, surely: bool = False) -> str:
    """A sentence that names the option, if a table that is read as wide looks long.

    `surely` asks for three columns, in which two have each pair of their levels just once.
    """
    if not frame.columns.is_unique or not 2 <= frame.shape[1] <= (3 if surely else 12):
        return ""
    is_text = {name: dtype.kind not in "fiub" for name, dtype in frame.dtypes.items()}
    keys = {name: frame[name].nunique() for name in frame if frame[name].dtype.kind != "f"}
    keys = {name: count for name, count in keys.items() if 1 < count < len(frame)}
    for pair in itertools.combinations(keys, 2):
        cells = keys[pair[0]] * keys[pair[1]]
        others = [name for name in frame if name not in pair]
        is_dense = cells == len(frame) if surely else len(frame) <= cells < 2.5 * len(frame)
        is_grid = is_dense and bool(others) and not frame.duplicated(list(pair)).any()
        are_labels = not surely and is_text[pair[0]] and is_text[pair[1]] and len(others) < 2
        if is_grid or are_labels:
            names = (*pair, *([x for x in others if not is_text[x]] or others)[-1:])
            option = f"--{'long' if others else 'crosstab'} {shlex.join(map(str, names))}"
            return (
                f"If the table is long, with a line for each {'cell' if others else 'case'}, read "
                f"it with long={names!r} ({option} on the command line)."
            )
    return ""
