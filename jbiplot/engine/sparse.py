"""A sparse table as a `View`: centring and scaling are applied to its products, not to its cells.

Passes that have no sparse form, such as the Gram matrix, are inherited and run on dense blocks.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from jbiplot_kernels.centering import Moments, keep_nonzero

from .blocks import Blocks
from .panels import Panels
from .view import View

_ENTRY_COST = 8
"""Of a stored entry in a pass, in cells of a dense one."""


@dataclass(frozen=True)
class Packed:
    """The table less `base` in each row, which keeps columns far from 0 from cancelling."""

    blocks: Blocks
    base: np.ndarray

    @cached_property
    def panels(self) -> Panels:
        from scipy.sparse import csr_array

        blocks = self.blocks
        matrix = blocks.cells.lines(blocks.axis)
        if self.base.any():
            rows = csr_array(np.ones((blocks.cells.shape[0], 1))) @ csr_array(self.base[None])
            matrix = csr_array(matrix - (rows.T if blocks.axis else rows))
        return Panels(matrix, blocks.runtime)


@dataclass(frozen=True)
class SparseView(View):
    packed: Packed = field(kw_only=True)

    @classmethod
    def open(cls, blocks: Blocks, weights: np.ndarray | None) -> SparseView:
        # A median of rows is 0 in all columns but those that are mostly stored anyway.
        base = View(Blocks(blocks.cells, blocks.runtime.alone)).typical_line(weights)
        return cls(blocks, packed=Packed(blocks, np.nan_to_num(base, posinf=0, neginf=0)))

    @property
    def pass_cost(self) -> float:
        return _ENTRY_COST * (self.blocks.cells.density + 8 / self.d)

    def moments(
        self, axis: int, weights: np.ndarray | None = None, gram: bool = False
    ) -> tuple[Moments, np.ndarray | None]:
        if gram:
            return super().moments(axis, weights, gram)
        own, other = self._offset(axis), self._offset(1 - axis)
        w = np.ones(len(other)) if weights is None else weights
        level = np.average(other, weights=w)
        other, mass = other - level, w.sum()
        sums, cross, raw = self._product(axis, np.column_stack([w, w * other, w]), True).T
        raw, mean = raw + (w * other * other).sum(), sums / mass
        squares = raw - 2 * cross - mass * mean * mean
        # What is left of a constant line is the rounding of these sums.
        squares[(squares < 1e3 * np.finfo(raw.dtype).eps * raw) & np.isfinite(raw)] = 0
        given = self.side(axis).offset
        origin = (0 if given is None else given) - own - level
        return Moments(origin + mean, keep_nonzero(squares, np.where(raw == 0, mean, 0))), None

    def row_means(self) -> np.ndarray:
        return self.moments(0)[0].mean

    def normal_product(self, block: Any) -> np.ndarray:
        factor, offset = self._factor(1 - self.axis), self._offset(1 - self.axis)
        vectors = np.asarray(block) * factor
        shifts = np.stack([vectors.sum(axis=1), (vectors * offset).sum(axis=1)])
        products, sums = self.packed.panels.normal_product(vectors.T, shifts, self._along)
        found = products.T - sums[0][:, None] - sums[1][:, None] * offset
        return (found * factor).astype(block.dtype)

    def scores(
        self, loadings: np.ndarray, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scores, squares = self._combined(0, loadings)
        totals = np.einsum("nk,nk,n->k", scores, scores, np.ones(1) if weights is None else weights)
        return scores, squares, np.sqrt(totals)

    def each_row(self, loadings: np.ndarray, then: Callable) -> Any:
        return then(slice(None), self._combined(0, loadings))

    def across(self, values: np.ndarray) -> np.ndarray:
        return self._combined(1 - self.axis, values.T)[0].T

    def other_axes(self, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        products = self._combined(1, axes.T)[0]
        squares = self._combined(0, np.zeros((len(products), 0)))[1]
        return products, squares, np.sqrt(np.square(products).sum(axis=0))

    def _combined(self, axis: int, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row (axis 0) or column of Z times `vectors`, and its sum of squares."""
        own, other, factor = self._offset(axis), self._offset(1 - axis), self._factor(1 - axis)
        w = factor * factor
        level = (w * other).sum() / (w.sum() or 1) if own.any() else 0
        own, other, vectors = own + level, other - level, vectors * factor[:, None]
        given = [vectors, *[w] * bool(own.any()), w * other, w]
        found = self._product(axis, np.column_stack(given), True)
        products = found[:, : vectors.shape[1]] - (other[:, None] * vectors).sum(axis=0)
        squares = found[:, -1] - 2 * found[:, -2] + (w * other * other).sum()
        if own.any():
            products -= own[:, None] * vectors.sum(axis=0)
            squares += own * (own * w.sum() - 2 * found[:, -3])
        gain = self._factor(axis)
        return products * gain[:, None], np.maximum(squares, 0) * gain * gain

    def _product(self, axis: int, vectors: np.ndarray, squared: bool) -> np.ndarray:
        panels, count = self.packed.panels, vectors.shape[1]
        # Vectors of 4 or 8 fill a register.
        vectors = np.pad(vectors, ((0, 0), (-count % 4, 0)))
        product = panels.times if axis == self.axis else panels.transposed_times
        return product(vectors, squared)[:, -count:]

    @cached_property
    def _along(self) -> np.ndarray:
        factor, offset = self._factor(self.axis), self._offset(self.axis)
        return self.packed.panels.by_panel(np.column_stack([factor**2, offset, offset**0]))

    def _offset(self, axis: int) -> np.ndarray:
        """What is subtracted from the packed table. Only the sum of both sides' matters."""
        rows, offset = self.rows.offset, self.side(axis).offset
        level = 0 if rows is None else rows.mean()
        found = np.zeros(self.blocks.cells.shape[axis]) + (0 if offset is None else offset)
        return found - self.packed.base + level if axis else found - level

    def _factor(self, axis: int) -> np.ndarray:
        factor = self.side(axis).factor
        return np.ones(self.blocks.cells.shape[axis]) if factor is None else factor
