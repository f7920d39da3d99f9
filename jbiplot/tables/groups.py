"""Group labels as codes."""

from __future__ import annotations

import unicodedata
from typing import Any, NamedTuple

import numpy as np

from .align import per_row, positions_of
from .convert import check_names, index_names, is_pandas, shape_of
from .errors import InputError, warn
from .table import Names

MISSING_LEVEL = "(missing)"
_STRAIGHT = str.maketrans("\u2018\u2019\u2013\u2014", "''--")


class Groups(NamedTuple):
    codes: np.ndarray
    """(n,): each row's position in `labels`."""
    labels: list[str]
    title: str = ""
    has_missing: bool = False
    """Whether the last label stands for rows without a group."""
    values: tuple = ()
    """What the labels were, if that was numbers or truth values."""

    @property
    def known(self) -> list[str]:
        """The labels of real groups."""
        return self.labels[: len(self.labels) - self.has_missing]

    @property
    def unlabelled(self) -> int:
        return int(np.count_nonzero(self.codes >= len(self.known))) if self.has_missing else 0


def as_groups(
    values: Any, rows: Names, aside: tuple[int, ...] = (), what: str = "groups"
) -> Groups:
    """Groups in their categories' order, or sorted. Labels of the rows set `aside` are skipped."""
    if isinstance(values, Groups):
        return values
    if isinstance(values, str):
        raise InputError(
            f"{what} needs a label for each row, such as frame[{values!r}], not a name."
        )
    title = getattr(values, "name", None)
    if type(getattr(values, "dtype", None)).__name__ == "Enum":
        import pandas as pd

        values = pd.Categorical(values.to_numpy(), values.dtype.categories.to_list())
    labelled = is_pandas(values, "Series") and not is_pandas(values.index, "RangeIndex")
    if aside and not labelled and shape_of(values) == (len(rows) + len(aside),):
        kept = np.delete(np.arange(len(values)), aside)
        values = getattr(values, "array", values)
        values = (
            values[kept] if is_pandas(values, "Categorical") else np.asarray(values, object)[kept]
        )
    values = per_row(values, rows, what)
    if not is_pandas(values, "Series") and not is_pandas(values, "Categorical"):
        values = plain_array(values)
    if values.ndim > 1:
        raise InputError(f"{what} needs one label for each row, but its shape is {values.shape}.")
    quick = isinstance(values, np.ndarray) and values.dtype.kind in "iubU"
    codes, levels = _sorted_codes(values) if quick else _hashed_codes(values, what)
    labels = [str(int(x) if isinstance(x, float) and x.is_integer() else x) for x in levels]
    title = "" if title is None else str(title)
    if len(set(labels)) < len(labels):
        raise InputError(f"The factor {title or what!r} mixes numbers and text that read alike.")
    if has_missing := bool(codes.min() < 0):
        codes, labels = np.where(codes < 0, len(labels), codes), [*labels, MISSING_LEVEL]
    if len(labels) > max(8, 0.75 * len(rows)):
        warn(
            f"The factor {title or 'groups'!r} has {len(labels):,} levels for {len(rows):,} rows. "
            "It looks like an identifier or a measurement, not a grouping."
        )
    are_plain = all(isinstance(x, int | float) for x in levels)
    return Groups(codes, labels, title, has_missing, tuple(levels) * are_plain)


def plain_array(values: Any) -> np.ndarray:
    """As pandas can take it: in this machine's byte order, and with masked items missing."""
    if np.ma.is_masked(values):
        gap = np.array(np.nan if values.dtype.kind in "fiu" else None)
        return np.where(values.mask, gap, values)
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values))
    array = np.asarray(values)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def split_groups(data: Any, groups: Any) -> tuple[Any, Any]:
    """If `groups` names a column of a frame: the other columns, and that one."""
    if not isinstance(groups, str) or not (
        is_pandas(data, "DataFrame") or hasattr(data, "to_pandas")
    ):
        return data, groups
    frame = data if is_pandas(data, "DataFrame") else data.to_pandas()
    check_names(index_names(frame.columns))
    name = frame.columns[positions_of(groups, tuple(frame.columns), "column")[0]]
    return frame.drop(columns=name), frame[name]


def warn_of_lookalikes(groups: Groups) -> None:
    """Labels that differ only in case, form or punctuation may be slips, or truly different."""
    seen: dict[str, str] = {}
    for label in groups.labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        plain = plain.translate(_STRAIGHT)
        if (other := seen.setdefault(plain, label)) != label:
            where = f" of {groups.title!r}" * bool(groups.title)
            warn(f"The categories {other!r} and {label!r}{where} look alike, but are kept apart.")
            return


def _sorted_codes(values: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Levels come from a sample, and then from what it missed: far quicker than a full sort."""
    levels = np.unique(values[:: len(values) // 1000 + 1])
    codes = np.searchsorted(levels, values)
    if (unseen := levels.take(codes, mode="clip") != values).any():
        levels = np.union1d(levels, values[unseen])
        codes = np.searchsorted(levels, values)
    return codes, levels.tolist()


def _hashed_codes(values: Any, what: str) -> tuple[np.ndarray, list[Any]]:
    import pandas as pd

    if is_pandas(own := getattr(values, "array", values), "Categorical"):
        codes = own.codes.astype(np.intp)
        if codes.min() >= 0 and np.bincount(codes, minlength=len(own.categories)).all():
            return codes, own.categories.tolist()
    try:
        codes, levels = pd.factorize(values, sort=True)
    except TypeError as error:
        raise InputError(f"{what} must hold plain labels: {error}.") from None
    return codes, levels.tolist()
