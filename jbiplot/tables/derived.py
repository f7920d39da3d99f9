"""Tables that are a function of another's rows, such as their logarithms or their profiles."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import lazily
from .sources import Source, is_in_memory, is_large
from .table import ColumnStore

_SMALL = 2**20
"""Cells. Up to here a copy costs less than compiling the function into every pass."""


class Derived(Source):
    """`function`(rows (..., p), *`arguments`) -> (..., width), on NumPy or JAX arrays alike.

    The engine reads the base where it is, and applies the function to each tile. With `gains`
    (n,), the function only multiplies each row by its own, and so columns can be read too.
    """

    def __init__(
        self, base: Any, function: Callable, arguments: tuple, width: int, gains: Any = None
    ) -> None:
        self.gains = gains
        self.base, self.function, self.arguments = base, function, arguments
        self._rows, self.dtype = lazily(base), np.dtype(np.float64)
        self.shape, self.name = (*base.shape[:-1], width), getattr(base, "name", self.name)
        self.in_order, self.streams = self._rows.in_order, self._rows.streams
        self.by_column = self._rows.by_column or isinstance(base, ColumnStore)
        self.spans_processes = self._rows.spans_processes
        self.in_memory = is_in_memory(base)
        self.pass_cost = getattr(base, "pass_cost", 1)

    def edges(self, axis: int) -> np.ndarray | None:
        if axis == self.ndim - 1 and self.gains is None:
            return np.array([0, self.shape[-1]])
        return self._rows.edges(axis)

    def along(self, axis: int) -> tuple[Callable, tuple] | None:
        """What turns the base's items along `axis` into its own, and the further arguments."""
        if axis:
            return None if self.gains is None else (operator.mul, (self.gains,))
        return self.function, self.arguments

    def select(self, *keys: Any) -> Source:
        if len(keys) == 1 and isinstance(keys[0], int) and self.ndim == 3:
            member = self.base.select(keys[0]) if isinstance(self.base, Source) else self.base[keys]
            return Derived(member, self.function, self.arguments, self.shape[-1])
        return super().select(*keys)

    def __getitem__(self, key: Any) -> np.ndarray:
        """Scattered rows are derived alone, and not with all those between them."""
        if not isinstance(key, np.ndarray):
            return super().__getitem__(key)
        rows = self._rows[key]
        return self._of(rows) if self.gains is None else rows * self.gains[key, None]

    def _of(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return self.function(np.asarray(rows, np.float64), *self.arguments)

    def _read(self, key: tuple[slice, ...]) -> np.ndarray:
        if self.gains is not None:
            return self._rows.read(key) * self.gains[key[0], None]
        return self._of(self._rows.read((*key[:-1], slice(0, self.base.shape[-1]))))[..., key[-1]]


def derive(
    cells: Any,
    function: Callable,
    *arguments: np.ndarray,
    width: int | None = None,
    gains: Any = None,
) -> Any:
    """The `Derived` cells; computed now if they are few, or if passes could not follow them."""
    found = Derived(cells, function, arguments, width or cells.shape[-1], gains)
    is_wide = (
        found.shape[-1] > found.shape[-2]
        and found.ndim == 2
        and gains is None
        and not is_large(cells)
    )
    is_small = max(math.prod(x.shape) for x in (found, cells)) <= _SMALL
    return found[:] if (is_wide or is_small) and not found.spans_processes else found
