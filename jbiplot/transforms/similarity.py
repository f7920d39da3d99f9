"""How rows, or their distances from the fitted ones, become the products that a map is made of."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine import Runtime, reciprocal
from ..engine.pairs import DISTANCES, Pairs
from ..tables import InputError, Names, Table, as_table
from ..tables.align import new_rows
from ..tables.convert import is_pandas
from ..tables.coverage import check_complete
from ..tables.errors import warn
from ..tables.groups import as_groups
from ..tables.table import flagged
from ..tables.variables import as_frame

PRECOMPUTED = "precomputed"
INNER_PRODUCTS = "euclidean", "linear"
"""The kinds whose map is the data's PCA, and needs no pairs."""
_OF_AMOUNTS = "clark", "bray-curtis"


@dataclass(frozen=True, eq=False)
class Similarity:
    kind: str
    is_distance: bool
    names: Names
    """Of the variables; for a precomputed matrix, of its objects."""
    features: np.ndarray | None = None
    """(n, p): the fitted rows, less `offset` and times `factor`. Categories are codes."""
    offset: Any = 0.0
    factor: Any = 1.0
    given: Any = None
    levels: tuple = ()
    """For Gower's distances: each variable's categories, or none for a number."""
    added: float = 0.0
    """To each distance between different objects."""
    added_to_squares: float = 0.0

    @classmethod
    def of(cls, data: Any, kind: str, scale: bool, given: Any) -> tuple[Similarity, Table]:
        """And the data as numbers."""
        table, levels = _mixed(data, None) if kind.endswith("gower") else (as_table(data), ())
        if table.is_stack or table.shape[0] < 2:
            raise InputError(
                f"A map needs one table of at least 2 rows, but the shape is {table.shape}."
            )
        if scale and kind in _OF_AMOUNTS:
            raise InputError(
                f"The {kind} distance is of the data as they are, so it takes no scale."
            )
        given = np.array([bool(known) for known in levels] if levels else given, float)
        own = cls(kind, kind in DISTANCES, table.column_names, given=given, levels=levels)
        x = own.checked(table)
        ranges = np.nan_to_num(np.fmax.reduce(x) - np.fmin.reduce(x))
        if not ranges.any():
            raise InputError("All rows are equal, so there is nothing to map.")
        if ranges[ranges > 0].min() < 1e-70 if scale or levels else ranges.max() < 1e-70:
            raise InputError("The data vary by less than 1e-70. Rescale them.")
        if scale and not ranges.all():
            warn(f"No variation in {flagged('column', table.column_names, ranges == 0)}.")
        offset, factor = np.zeros(x.shape[1]), np.ones(x.shape[1])
        if levels:
            factor = np.where(given, 1, reciprocal(ranges))
        elif scale:
            offset, factor = x.mean(axis=0), reciprocal(x.std(axis=0, ddof=1) * (ranges > 0))
        elif kind not in (*_OF_AMOUNTS, "polynomial"):
            offset = x.mean(axis=0)
        return replace(own, features=(x - offset) * factor, offset=offset, factor=factor), table

    def checked(self, table: Table) -> np.ndarray:
        x = table.held(4)
        if (abs(x) > 1e70).any():
            replace(table, cells=x).check_range(most=1e70)
        if not self.levels:
            what = f"The {self.kind} map (unlike one by Gower's distance)"
            check_complete(table, what if self.is_distance else "A kernel")
        needs_positive = self.kind in _OF_AMOUNTS or (self.kind == PRECOMPUTED and self.is_distance)
        if needs_positive and (bad := table.find(lambda cells: cells < 0)):
            raise InputError(
                f"The cell at {table.place(bad[0])} is {bad[1]:g}, but none may be negative."
            )
        return x

    def encode(self, data: Any) -> tuple[np.ndarray, Names]:
        """New rows as `features`, or their precomputed values."""
        table = _mixed(data, self)[0] if self.levels else new_rows(data, self.names)
        if table.is_stack:
            raise InputError("New points come as one table, not a stack.")
        return (self.checked(table) - self.offset) * self.factor, table.row_names

    def pairs(self, rows: np.ndarray, runtime: Runtime) -> Pairs:
        return Pairs(rows, self.features, self.given, self.kind, runtime)

    def products(self, rows: np.ndarray, vectors: np.ndarray, runtime: Runtime) -> np.ndarray:
        """(m, k): the kernel, or minus half the squared distances, times `vectors` (k, n)."""
        if self.kind in INNER_PRODUCTS and self.features is not None:
            # These differ from the inner products only by terms that centring takes out.
            return rows @ (vectors @ self.features).T
        pairs = self.pairs(rows, runtime)
        if self.added or self.added_to_squares:
            values = pairs.values()
            values = np.hypot(values + self.added, np.sqrt(self.added_to_squares)) * (values > 0)
            pairs = Pairs(values, None, None, PRECOMPUTED, runtime)
        return pairs.times(vectors, self.is_distance)

    def own_values(self, rows: np.ndarray) -> np.ndarray:
        """(m,): each row's product with itself; unknown for a precomputed kernel."""
        if self.kind in INNER_PRODUCTS:
            return np.square(rows).sum(axis=1)
        if self.kind == "polynomial":
            gamma, degree, constant = self.given
            return (gamma * np.square(rows).sum(axis=1) + constant) ** degree
        is_unknown = self.kind == PRECOMPUTED and not self.is_distance
        return np.full(len(rows), np.nan if is_unknown else 0.0)


def _mixed(data: Any, like: Similarity | None) -> tuple[Table, tuple]:
    """Numbers, and codes for categories. A category that a fit has not seen matches no other."""
    if like and is_pandas(data, "Series"):
        data = data.to_frame().T.infer_objects()
    frame = as_frame(data)
    if frame.members is not None:
        raise InputError("A map needs one table, not a stack.")
    names = like.names if like else frame.names
    order = frame.order_for(names, range(len(names)))
    columns, numbers = [], frame.numbers
    levels: list[tuple] = []
    for i, j in enumerate(order):
        column = frame.data.iloc[:, j].reset_index(drop=True)
        if j in numbers and not (like and like.levels[i]):
            columns.append(column.to_numpy(float, na_value=np.nan))
            levels.append(())
            continue
        if like and not like.levels[i]:
            raise InputError(f"Column {frame.names[j]!r} must hold numbers, as it did in the fit.")
        groups = as_groups(column, range(len(column)))
        labels = groups.known
        known = {label: code for code, label in enumerate(like.levels[i] if like else labels)}
        columns.append(np.array([*(known.get(x, -1) for x in labels), np.nan])[groups.codes])
        levels.append(tuple(known))
    return Table(np.column_stack(columns), frame.row_names, names), tuple(levels)
