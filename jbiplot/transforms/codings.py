"""What a method makes of a table before it is centred and scaled. Each is kept as plain data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine import Runtime, logarithm, reciprocal
from ..engine.effects import evaluate
from ..tables import InputError, Names, Table
from ..tables.align import new_columns, new_rows
from ..tables.arrays import Sparse
from ..tables.coverage import check_complete
from ..tables.derived import derive
from ..tables.variables import coded, coded_as, for_rows

_MOST_DENSE_LEVELS = 400


class Coding:
    def encode(self, data: Any, columns: Names) -> Table:
        """New rows as the method analyses them, in the fit's `columns`."""
        raise NotImplementedError

    def check_new(self, table: Table, scale: np.ndarray) -> None:
        """Refuse encoded new rows that a fit with this column `scale` cannot place."""

    def decode(self, cells: np.ndarray) -> np.ndarray:
        """Cells of the analysed table in the data's own units."""
        return cells

    def further_columns(self, data: Any, rows: Names) -> tuple[Table, Any]:
        """New columns as the method analyses them, and whether each is a share."""
        return new_columns(data, rows), False


@dataclass(frozen=True, eq=False)
class Profiles(Coding):
    """Each row as shares of its total."""

    totals: np.ndarray

    def encode(self, data: Any, columns: Names) -> Table:
        table = new_rows(data, columns)
        return profiles(table, Runtime.choose(table.cells, None, None, False))[0]

    def check_new(self, table: Table, scale: np.ndarray) -> None:
        empty = np.flatnonzero(np.atleast_2d(scale == 0).all(axis=0))
        if len(empty) and (found := (own := table.take(columns=empty)).find(lambda x: x > 0)):
            raise InputError(
                f"There is a count at {own.place(found[0])}, but that column was empty in the fit. "
                "Set it to 0 to leave it out."
            )

    def decode(self, cells: np.ndarray) -> np.ndarray:
        return cells * self.totals[..., None]

    def further_columns(self, data: Any, rows: Names) -> tuple[Table, Any]:
        table = new_columns(data, rows)
        _check_counts(table)
        shares = np.asarray(table.cells) * reciprocal(self.totals)[..., None]
        return replace(table, cells=shares), True


def profiles(table: Table, runtime: Runtime) -> tuple[Table, np.ndarray]:
    """The rows' profiles, 0 for an empty one, and their totals."""
    cells = table.cells
    if isinstance(cells, Sparse):
        _check_counts(table)
        rows = cells.lines(0)
        with np.errstate(over="ignore"):
            totals = rows.sum(axis=1, dtype=np.float64)
        _check_totals(table, totals)
        shares = np.repeat(reciprocal(totals), np.diff(rows.indptr))
        shares *= rows.data
        matrix = type(rows)((shares, rows.indices, rows.indptr), rows.shape)
        return replace(table, cells=Sparse(matrix)), totals
    totals = evaluate(derive(cells, _totals, width=1), runtime)[..., 0]
    _check_totals(table, totals)
    gains = None if table.is_stack else reciprocal(totals)
    return replace(table, cells=derive(cells, _profiles, gains=gains)), totals


def _check_totals(table: Table, totals: np.ndarray) -> None:
    """Their sum and their reciprocals must be numbers too."""
    if not ((totals < 1e290) & ((totals > 1e-290) | (totals == 0))).all():
        _check_counts(table)
        raise table.invalid()


def _totals(x: Any) -> Any:
    if not (isinstance(x, np.ndarray) and x.min() >= 0):
        x = x.__array_namespace__().where(x < 0, np.nan, x)
    return x.sum(axis=-1, keepdims=True)


def _profiles(x: Any) -> Any:
    return x * reciprocal(x.sum(axis=-1, keepdims=True))


def _check_counts(table: Table) -> None:
    if found := table.find(lambda x: ~((x >= 0) & (x < np.inf))):
        remedy = (
            "Without it, its row and column have no totals: fill it in, with 0 if nothing was "
            "counted, or drop one of them."
            if np.isnan(found[1])
            else "Counts must be finite and not negative."
        )
        value = "missing" if np.isnan(found[1]) else f"{found[1]:g}"
        raise InputError(f"The count at {table.place(found[0])} is {value}. {remedy}")


@dataclass(frozen=True, eq=False)
class LogRatios(Coding):
    """Logarithms, times the roots of the columns' masses."""

    roots: np.ndarray
    levels: np.ndarray | None
    """Each row's weighted mean logarithm, if that is taken out here and not by centring."""

    def encode(self, data: Any, columns: Names) -> Table:
        table = new_rows(data, columns)
        check_positive(table)
        if self.levels is not None:
            check_complete(table, "A weighted log-ratio analysis")
        return self.of(table)

    def of(self, table: Table) -> Table:
        function = _logs if self.levels is None else _log_ratios
        if self.roots.ndim == 1:
            return replace(table, cells=derive(table.cells, function, self.roots))
        with np.errstate(all="ignore"):
            return replace(
                table, cells=function(np.asarray(table.cells, float), self.roots[:, None])
            )

    def decode(self, cells: np.ndarray) -> np.ndarray:
        logs = cells / self.roots[..., None, :]
        return np.exp(logs if self.levels is None else logs + self.levels[..., None])

    def further_columns(self, data: Any, rows: Names) -> tuple[Table, Any]:
        table = new_columns(data, rows)
        check_positive(table)
        logs = np.log(np.asarray(table.cells, np.float64))
        levels = 0 if self.levels is None else self.levels[..., None]
        return replace(table, cells=logs - levels), False


def _logs(x: Any, roots: Any) -> Any:
    """A cell that has none becomes infinite, since NaN would pass for a missing one."""
    logs = logarithm(x)
    if not (isinstance(x, np.ndarray) and np.isfinite(logs.sum())):
        logs = x.__array_namespace__().where(x <= 0, np.inf, logs)
    logs *= roots
    return logs


def log_levels(x: Any, roots: Any) -> Any:
    return (_logs(x, roots) * roots).sum(axis=-1, keepdims=True)


def _log_ratios(x: Any, roots: Any) -> Any:
    return _logs(x, roots) - log_levels(x, roots) * roots


def check_positive(table: Table) -> None:
    if found := table.find(lambda x: x <= 0):
        raise InputError(
            f"The cell at {table.place(found[0])} is {found[1]:g}, which has no logarithm. Mark it "
            "as missing with NaN, replace it by a detection limit, or use jb.ca, which takes zeros."
        )


@dataclass(frozen=True, eq=False)
class Categories(Coding):
    """A column for each measurement, then one of 0 and 1 for each category."""

    variables: tuple
    levels: tuple[tuple[str, ...], ...]
    """Each variable's; a measurement has none."""
    positions: tuple[int, ...]
    """Where the variables stood in the data."""
    values: tuple[tuple, ...]
    """Each variable's levels as they were given, unless that was as text."""

    @classmethod
    def of(cls, frame: Any, numeric: set[int]) -> tuple[Categories, Table]:
        """The coding of a frame with these `numeric` columns, and its `codes`."""
        order = sorted(range(len(frame.names)), key=lambda j: j not in numeric)
        table, levels = coded(frame, order, len(numeric))
        labels, values = tuple(tuple(x.labels) for x in levels), tuple(x.values for x in levels)
        return cls(tuple(table.column_names), labels, tuple(order), values), table

    @property
    def numbers(self) -> int:
        return sum(not own for own in self.levels)

    @property
    def owners(self) -> np.ndarray:
        """The variable behind each column."""
        return np.repeat(np.arange(len(self.levels)), [len(x) or 1 for x in self.levels])

    @property
    def places(self) -> np.ndarray:
        """Each column's place among those of its variable."""
        return np.concatenate([np.arange(len(own) or 1) for own in self.levels])

    @property
    def names(self) -> tuple:
        pairs = zip(self.variables, self.levels, strict=True)
        shown = ((f"x{name}" if isinstance(name, int) else name, own) for name, own in pairs)
        return tuple(x for name, own in shown for x in [f"{name}:{y}" for y in own] or [name])

    def codes(self, data: Any) -> Table:
        return coded_as(data, self.variables, self.levels, self.positions)

    def encode(self, data: Any, columns: Names) -> Table:
        return self.indicators(self.codes(data))

    def indicators(self, codes: Table) -> Table:
        owners, numbers = self.owners, self.numbers
        if len(owners) <= _MOST_DENSE_LEVELS or codes.is_stack:
            places = np.where(owners < numbers, -1.0, self.places)
            cells = derive(codes.cells, _indicators, owners, places, width=len(owners))
            return Table(cells, codes.row_names, self.names)
        from scipy.sparse import csr_array

        given, (n, q) = np.asarray(codes.cells), codes.shape
        values = np.ones((n, q), np.float64 if numbers else np.float32)
        values[:, :numbers] = given[:, :numbers]
        columns = np.zeros((n, q), np.int32)
        columns[:, numbers:] = given[:, numbers:]
        columns += np.flatnonzero(self.places == 0).astype(np.int32)
        starts = np.arange(0, n * q + 1, q, dtype=np.int32 if n * q < 2**31 else np.int64)
        matrix = csr_array((values.ravel(), columns.ravel(), starts), (n, len(owners)))
        return Table(Sparse(matrix), codes.row_names, self.names)

    def further_columns(self, data: Any, rows: Names) -> tuple[Table, Any]:
        frame = for_rows(data, rows, "The new table")
        coding, codes = Categories.of(frame, frame.numbers)
        return coding.indicators(codes), coding.owners >= coding.numbers


def _indicators(x: Any, owners: Any, places: Any) -> Any:
    own = x[..., owners]
    return x.__array_namespace__().where(places < 0, own, own == places)


@dataclass(frozen=True, eq=False)
class Quantified(Coding):
    """Each category replaced by a value, and each measurement left as it is."""

    categories: Categories
    values: np.ndarray
    """(..., variables, most levels)"""
    ordered: tuple[bool, ...]

    def encode(self, data: Any, columns: Names) -> Table:
        return self.of(self.categories.codes(data))

    def of(self, codes: Table) -> Table:
        is_number = np.arange(codes.shape[-1]) < self.categories.numbers
        if self.values.ndim == 2:
            return replace(codes, cells=derive(codes.cells, _quantified, self.values, is_number))
        cells = np.broadcast_to(codes.cells, (len(self.values), *codes.shape[-2:]))
        found = [_quantified(x, own, is_number) for x, own in zip(cells, self.values, strict=True)]
        return replace(codes, cells=np.stack(found))


def _quantified(x: Any, values: Any, is_number: Any) -> Any:
    xp = x.__array_namespace__()
    codes = xp.where(is_number, 0, x).astype(np.int32)
    return xp.where(is_number, x, values[np.arange(len(is_number)), codes])
