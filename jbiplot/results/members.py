"""Results that can hold many along a leading axis, and are then indexed like a list."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .records import frozen, map_arrays


class Members:
    def __len__(self) -> int:
        """A result that holds just one raises a TypeError."""
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        raise NotImplementedError

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def _selection(self, index: Any) -> Any:
        """One position from 0, or a slice, positions or a mask that leave some members."""
        count = len(self)
        if not isinstance(index, slice) and np.ndim(index) != 1:
            return range(count)[operator.index(index)]
        if not len(np.arange(count)[index]):
            raise IndexError("The selection holds no member of the stack.")
        return index

    def _arrays_at(self, index: Any) -> Self:
        return map_arrays(lambda array: frozen(np.asarray(array[index])), self)
