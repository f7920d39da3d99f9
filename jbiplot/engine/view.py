"""A large table as its passes see it: centred, scaled and weighted tile by tile, never as a whole.

Passes run along one side, usually the long one. Its rows or columns are *lines* of length d.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from jbiplot_kernels.centering import Moments, keep_nonzero
from jbiplot_kernels.numerics import reciprocal

from . import host, steps
from .blocks import Blocks
from .executor import sweep
from .layout import power_of_two
from .steps import Side

_TILE_BYTES = 2**18


def lines_per_tile(blocks: Blocks, least: int, size: int = _TILE_BYTES) -> int:
    """Lines that fit a core's cache. Stored by column, it takes more to read long runs."""
    least = 64 if blocks.layout.by_column else least
    return max(least, min(power_of_two(size / (8 * blocks.layout.item[0])), 512))


def moments_in_one_pass(
    sums_about: Callable, origin: np.ndarray, slack: float
) -> tuple[Moments, Any]:
    """Moments from `sums_about`(origin) = (mass, sums, sums of squares, ...), and that last result.

    One pass is as good as two if its origin is near the mean. If cancellation costs more than a
    factor of `slack`, the origin moves to the mean and the pass is repeated.
    """
    for _attempt in range(3):
        mass, sums, raw, *_ = found = sums_about(origin)
        drift = sums * reciprocal(mass).astype(sums.dtype)
        origin, squares = origin + drift, np.maximum(raw - sums * drift, 0)
        if not (raw > slack * squares).any():
            break
    return Moments(origin, keep_nonzero(squares, np.where(raw == 0, drift, 0))), found


@dataclass(frozen=True)
class View:
    blocks: Blocks
    rows: Side = field(default_factory=Side)
    columns: Side = field(default_factory=Side)

    @property
    def d(self) -> int:
        return self.blocks.layout.item[0]

    @property
    def axis(self) -> int:
        return self.blocks.axis

    def side(self, axis: int) -> Side:
        return self.columns if axis else self.rows

    def having(self, axis: int, **changes: Any) -> View:
        """The view with the `Side` of its rows (axis 0) or columns (axis 1) changed."""
        side = self.side(axis)._replace(**changes)
        return self.between(self.rows, side) if axis else self.between(side, self.columns)

    def between(self, rows: Side, columns: Side) -> View:
        """The same table with other sides, in a fifth of the time that `replace` takes."""
        view = object.__new__(type(self))
        vars(view).update(vars(self), rows=rows, columns=columns)
        return view

    def along(self, axis: int) -> View:
        """The same table, with its passes running along `axis`."""
        old = self.blocks
        if axis == old.axis:
            return self
        return View(Blocks(old.cells, old.runtime, axis), self.rows, self.columns)

    @property
    def pass_cost(self) -> float:
        """In passes over an array in memory."""
        own = np.array(getattr(self.blocks.cells, "pass_cost", 1), float)
        return float(self.blocks.runtime.cluster.agreed(own))

    def moments(
        self, axis: int, weights: np.ndarray | None = None, gram: bool = False
    ) -> tuple[Moments, np.ndarray | None]:
        """Moments of each row (axis 0) or column (axis 1), with `weights` on the other side.

        With `gram`, a pass along the other side also gives their centred cross-products.
        """
        if axis == self.axis:
            view = self.having(1 - axis, extra=weights)
            return view.run(steps.moments_of_lines, "means", self._tile(8))[1], None
        total = self.blocks.count if weights is None else weights.sum()
        view = self if weights is None else self.having(self.axis, factor=np.sqrt(weights))

        def sums_about(origin: np.ndarray) -> tuple:
            return np.float64(total), *view.having(axis, offset=origin)._sums(gram)

        found, (_, sums, _, cross) = moments_in_one_pass(sums_about, self.typical_line(weights), 16)
        return found, None if cross is None else cross - np.outer(sums, sums / total)

    def row_means(self) -> np.ndarray:
        if self.axis:
            return self.moments(0)[0].mean
        return self.run(steps.means_of_lines, "means", self._tile(8))[1]

    def gram(self) -> np.ndarray:
        return self.sums_and_gram(self.blocks.runtime.dtype)[1]

    def normal_product(self, block: Any) -> np.ndarray:
        """block Z'Z for row vectors (b, d)."""
        view = self.having(1 - self.axis, extra=block)
        return view.run(steps.normal_product, "iterating", self._tile(16), block.dtype)[0]

    def triangle(self) -> np.ndarray:
        """R (d, d) of Z = QR."""
        old, dtype = self.blocks, self.blocks.runtime.dtype
        # Each step factorises R again, so it should add more lines than R has.
        tile = power_of_two(max(2**16 // self.d, min(4 * self.d, 2 * old.count - 1)))
        view = replace(self, blocks=Blocks(old.cells, old.runtime, old.axis, at_least=tile))
        carry = np.zeros((self.d, self.d), dtype)
        each = view.run(steps.triangle, "exact route", tile, dtype, carry=carry, lapack=True)[0]
        return functools.reduce(lambda *two: np.linalg.qr(np.concatenate(two), mode="r"), each)

    def scores(
        self, loadings: np.ndarray, weights: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Z V, each row's sum of squares, and the lengths of Z V's columns under `weights`."""
        if self.axis == 0:
            view = self.having(0, extra=weights).having(1, extra=loadings.T)
            totals, (scores, squares) = view.run(steps.project_lines, "scores", self._tile(8))
            return scores, squares, np.sqrt(totals)
        view = self.having(1, extra=loadings)
        (scores, squares), _ = view.run(steps.project_across, "scores", self._tile(8))
        totals = (np.square(scores) * (1 if weights is None else weights)).sum(axis=1)
        return scores.T.copy(), squares, np.sqrt(totals)

    def each_row(self, loadings: np.ndarray, then: Callable) -> Any:
        """`then`(a slice of the rows, their scores and squares), without holding all of those."""
        if self.axis:
            return then(slice(None), self.scores(loadings)[:2])
        view = self.having(1, extra=loadings.T)
        streamed = math.inf if loadings.shape[1] >= 16 else host.MIDDLING_CELLS
        return view.run(steps.project_lines, "scores", self._tile(8), then=then, streamed=streamed)[
            1
        ]

    def across(self, values: np.ndarray) -> np.ndarray:
        """`values` (m, lines) times the lines: (m, d)."""
        view = self.having(self.axis, extra=values.T)
        return view.run(steps.combine_lines, "products", self._tile(16))[0]

    def other_axes(self, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Z'U from `axes` = U' (k, n), each row's sum of squares, and Z'U's column lengths."""
        view = self.having(0, extra=axes)
        (totals, squares), products = view.run(steps.other_axes, "loadings", self._tile(8))
        return products, squares, np.sqrt(totals)

    def unexplained(self, axes: np.ndarray) -> np.ndarray:
        """The sum of squares outside the span of `axes` (k, d)."""
        view = self.having(1 - self.axis, extra=axes)
        return view.run(steps.residual_squares, "residuals", self._tile(16))[0]

    def typical_line(self, weights: np.ndarray | None) -> np.ndarray:
        """The median of a few lines: a cell of each column, so that constants cancel exactly."""
        count, offset = self.blocks.count, self.side(self.axis).offset
        # Where reading is dear, lines that are far apart would cost a chunk each.
        reach = count if self.blocks.edges is None else min(count, 16)
        if weights is None:
            chosen = np.arange(0, reach, -(-reach // 16))
        else:
            usable = np.flatnonzero(weights)[:reach]
            chosen = usable[:: -(-len(usable) // 16)]
        sample = self.blocks.sample(chosen).astype(self.blocks.runtime.wide)
        if offset is not None:
            sample -= offset[chosen, None]
        return np.sort(sample, axis=0)[len(sample) // 2]

    def arguments(self, kernel: Callable, dtype: Any = None) -> tuple[Side, Side, dict[str, Any]]:
        """What `steps.standardized` takes along the lines, across them, and as constants."""
        wide = self.blocks.runtime.wide
        long, short = (
            Side(*(x if x is None else convert(x, wide) for x in self.side(axis)))
            for axis, convert in ((self.axis, np.asarray), (1 - self.axis, np.ascontiguousarray))
        )
        static = {"kernel": kernel, "axis": self.axis, "wide": wide, "dtype": dtype or wide}
        return long, short, static | {"by_column": self.blocks.layout.by_column}

    def run(
        self, kernel: Callable, label: str, tile: int, dtype: Any = None, **options: Any
    ) -> tuple[Any, Any]:
        long, short, static = self.arguments(kernel, dtype)
        options.setdefault("streamed", host.MIDDLING_CELLS)
        options |= {"along": long, "shared": short, "effort": 1, **static}
        return sweep(steps.standardized, [self.blocks], tile, label, **options)

    def _tile(self, least: int) -> int:
        return lines_per_tile(self.blocks, least)

    def _sums(self, gram: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        wide = self.blocks.runtime.wide
        if gram:
            sums, cross = self.sums_and_gram(wide)
            return sums, cross.diagonal().copy(), cross
        sums, squares = self.run(steps.sums, "means", self._tile(16))[0]
        return sums, squares, None

    def sums_and_gram(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        d, groups = self.d, self.side(1 - self.axis).extra
        tile = 256 if d < 256 else max(128, power_of_two(d / 6))
        tile = tile if groups is None else max(tile, power_of_two(len(groups)))
        options = {"sums_bytes": 4 * d * d, "streamed": math.inf}
        sums, panels = self.run(steps.gram, "cross-products", tile, dtype, **options)[0]
        gram = np.empty((d, d), dtype)
        for panel in panels:
            start = d - len(panel)
            gram[start : start + panel.shape[1], start:] = panel.T
            gram[start:, start : start + panel.shape[1]] = panel
        return sums, gram
