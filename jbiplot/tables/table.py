"""The checked table that every method starts from."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import Sparse
from .errors import InputError, MissingCells, named
from .limits import check_memory
from .sources import Source, grain, member_of, spans

Names = Sequence[Any]
"""Labels of rows or columns: a tuple of text or numbers, or a range where none were given."""


class ColumnStore:
    """A frame's separate columns, sliced like a matrix, so that they are never copied whole."""

    ndim, in_memory = 2, True

    def __init__(self, columns: list[np.ndarray]) -> None:
        self.columns = columns
        self.shape = (len(columns[0]), len(columns))
        self.dtype = np.result_type(*{column.dtype for column in columns})

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        chosen = np.arange(self.shape[1])[columns]
        return np.array([self.columns[j][rows] for j in chosen], self.dtype).T

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


@dataclass(frozen=True, eq=False)
class Table:
    """Numbers with names. The numbers are the caller's own, not a copy."""

    cells: Any
    """(n, p) or (batch, n, p): a NumPy array, a `ColumnStore`, or a `Source`."""
    row_names: Names
    column_names: Names

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.cells.shape)

    @property
    def is_stack(self) -> bool:
        return len(self.shape) == 3

    def member(self, index: Any) -> Table:
        return replace(self, cells=member_of(self.cells, index))

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> Table:
        """The table of the given row and column positions."""
        if isinstance(self.cells, Source):
            cells = self.cells.select(*[slice(None)] * self.is_stack, rows, columns)
        else:
            cells = (self.cells[..., rows, :] if self.is_stack else self.cells[rows])[..., columns]
        return Table(cells, pick(self.row_names, rows), pick(self.column_names, columns))

    def held(self, copies: int) -> np.ndarray:
        """All cells as float64, if there is room for so many working `copies` of them."""
        check_memory(copies * math.prod(self.shape), f"This work on a table of shape {self.shape}")
        return np.asarray(self.cells, np.float64)

    def chunks(self) -> Iterator[tuple[int, np.ndarray]]:
        """Pieces along the first axis with their starts, small enough to scan in NumPy."""
        step = max(grain(self.cells, 0), 2**20 // math.prod(self.shape[1:]))
        edges = self.cells.edges(0) if isinstance(self.cells, Source) else None
        for start, stop in spans(0, self.shape[0], step, edges):
            yield start, np.asarray(self.cells[start:stop])

    def place(self, index: Sequence[int]) -> str:
        """A cell in words, from its index."""
        cell = f"row {self.row_names[index[-2]]!r}, column {self.column_names[index[-1]]!r}"
        return f"table {index[0]} of the stack, {cell}" if self.is_stack else cell

    def find(self, test: Any) -> tuple[tuple[int, ...], float] | None:
        """The index and value of the first cell that passes the elementwise `test`."""
        if isinstance(self.cells, Sparse) and not test(np.zeros(1))[0]:
            rows = self.cells.lines(0)
            if not (hits := test(rows.data)).any():
                return None
            at = hits.argmax()
            row = np.searchsorted(rows.indptr, at, side="right") - 1
            return (int(row), int(rows.indices[at])), float(rows.data[at])
        for start, chunk in self.chunks():
            if (hits := test(chunk)).any():
                first = np.unravel_index(hits.argmax(), chunk.shape)
                return (start + int(first[0]), *map(int, first[1:])), float(chunk[first])
        return None

    def check_range(self, most: float = 1e140, by_column: bool = False) -> None:
        """For cells in memory that NumPy will square, as a whole or each column on its own."""
        axes = tuple(range(self.cells.ndim - by_column))
        tops = np.fmax.reduce(np.abs(self.cells), axes, np.float64, initial=0)
        if not (odd := (tops > most) | ((tops < 1e-125) & (tops > 0))).any():
            return
        if np.isinf(tops).any():
            raise self.invalid(gaps_allowed=True)
        index, value = self.find(lambda cells: odd & (abs(cells) == tops)) or ((), 0)
        part = "column" if by_column else "table"
        raise InputError(
            f"The cell at {self.place(index)} is {value:g}, the largest of its {part}. Rescale the "
            f"{part} to lie between 1e-125 and {most:g}."
        )

    def invalid(self, gaps_allowed: bool = False) -> InputError:
        """The error for a table that a kernel found unusable. Only then is it searched."""
        if found := self.find(np.isinf if gaps_allowed else lambda cells: ~np.isfinite(cells)):
            index, value = found
            kind = MissingCells if math.isnan(value) else InputError
            return kind(
                f"The cell at {self.place(index)} is {value}. Correct it, or mark it as missing "
                "with NaN."
            )
        if found := self.find(lambda cells: abs(cells) > np.float64(1e140)):
            return InputError(
                f"The cell at {self.place(found[0])} is {found[1]:g}, too large to be squared. "
                "Rescale the data to stay below 1e140."
            )
        found = self.find(lambda cells: (abs(cells) < np.float64(1e-125)) & (cells != 0))
        where = f"The cell at {self.place(found[0])} is {found[1]:g}: t" if found else "T"
        return InputError(
            f"{where}he weighted squares of the data leave the floating-point range. "
            "Rescale the data and any weights to lie between 1e-125 and 1e125."
        )


def flagged(noun: str, names: Names, flags: np.ndarray) -> str:
    """The rows or columns with `flags` (..., count) in any member of a stack, in words."""
    return named(noun, pick(names, np.flatnonzero(flags.reshape(-1, len(names)).any(axis=0))))


def pick(names: Names, positions: Any) -> Names:
    """The names at a slice or at an array of positions."""
    if isinstance(positions, slice):
        return names[positions]
    positions = np.asarray(positions)
    if isinstance(names, range) and len(positions) > 1000:
        if (np.diff(positions) == 1).all():
            return names[positions[0] : positions[-1] + 1]
        return tuple((names.start + names.step * (positions % len(names))).tolist())
    return tuple(names[i] for i in positions.tolist())
