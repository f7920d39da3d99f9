"""How rows, or their distances from the fitted ones, become the products that a map is made of."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine import Runtime, reciprocal
from ..engine.pairs import DISTANCES, Pairs
from ..tables import InputError, Names, Table, as_table
from ..tables.align import is_unnamed, match, new_rows
from ..tables.convert import is_pandas
from ..tables.coverage import complete
from ..tables.errors import named, warn
from ..tables.groups import as_groups
from ..tables.table import pick
from ..tables.variables import as_frame

PRECOMPUTED = "precomputed"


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
        own = cls(
            kind, kind in DISTANCES, table.column_names, given=np.array(given, float), levels=levels
        )
        x = own.checked(table)
        flat = ~(np.fmax.reduce(x) > np.fmin.reduce(x))
        if flat.all():
            raise InputError("All rows are equal, so there is nothing to map.")
        if flat.any() and scale:
            warn(
                "No variation in "
                f"{named('column', pick(table.column_names, np.flatnonzero(flat)))}."
            )
        offset, factor = np.zeros(x.shape[1]), np.ones(x.shape[1])
        if levels:
            marks = np.array([bool(known) for known in levels])
            factor = np.where(
                marks, 1, reciprocal(np.nan_to_num(np.fmax.reduce(x) - np.fmin.reduce(x)))
            )
            own = replace(own, given=marks * 1.0)
        elif kind not in ("clark", "bray-curtis"):
            offset = x.mean(axis=0) if scale or kind != "polynomial" else offset
            factor = reciprocal(x.std(axis=0, ddof=1) * ~flat) if scale else factor
        elif scale:
            raise InputError(
                f"The {kind} distance is of the data as they are, so it takes no scale."
            )
        return replace(own, features=(x - offset) * factor, offset=offset, factor=factor), table

    def checked(self, table: Table) -> np.ndarray:
        x = np.asarray(table.cells, float)
        if np.isinf(x).any() or (abs(x) > 1e70).any():
            raise table.invalid(gaps_allowed=True)
        if not self.levels:
            with complete(
                table,
                f"The {self.kind} map (unlike one by Gower's distance)"
                if self.is_distance
                else "A kernel",
                scan=True,
            ):
                pass
        needs_positive = self.kind in ("clark", "bray-curtis") or (
            self.kind == PRECOMPUTED and self.is_distance
        )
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
        if self.kind in ("linear", "euclidean") and self.features is not None:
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
        if self.kind in ("linear", "euclidean", "polynomial"):
            squares = np.square(rows).sum(axis=1)
            return (
                squares
                if self.kind != "polynomial"
                else (self.given[0] * squares + self.given[2]) ** self.given[1]
            )
        return np.full(
            len(rows), np.nan if self.kind == PRECOMPUTED and not self.is_distance else 0.0
        )


def _mixed(data: Any, like: Similarity | None) -> tuple[Table, tuple]:
    """Numbers, and codes for categories. A category that a fit has not seen matches no other."""
    frame = as_frame(
        data.to_frame().T.infer_objects() if like and is_pandas(data, "Series") else data
    )
    if frame.members is not None:
        raise InputError("A map needs one table, not a stack.")
    order = range(len(frame.names))
    if like is not None and not (is_unnamed(frame.names) and len(order) == len(like.names)):
        found = match(frame.names, like.names, "column", "The new table")
        order = order if found is None else found.tolist()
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
        labels = groups.labels[: len(groups.labels) - groups.has_missing]
        known = {label: code for code, label in enumerate(like.levels[i] if like else labels)}
        columns.append(np.array([*(known.get(x, -1) for x in labels), np.nan])[groups.codes])
        levels.append(tuple(known))
    return Table(
        np.column_stack(columns), frame.row_names, like.names if like else frame.names
    ), tuple(levels)
