"""A sparse matrix read as panels of strips, and its plain products."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jbiplot_kernels.strips import Panel, across_lines, along_lines, cut

from .blocks import Blocks
from .executor import sweep
from .layout import aligned_empty, power_of_two
from .runtime import Runtime


class _Stretch(NamedTuple):
    """A `Layout` whose panels all lie in one buffer, at the places that their strips name."""

    width: int
    capacity: int

    def read(self, buffer: Array, offset: Array, start: Array, count: int) -> tuple:
        return buffer, offset


class _Entries:
    """The values or indices of a CSR matrix as `Blocks` of panels, read in place."""

    def __init__(self, entries: np.ndarray, ends: np.ndarray, strips: Blocks, width: int) -> None:
        self._ends, self.layout = ends, _Stretch(width, strips.layout.capacity)
        most = strips.layout.capacity * strips.layout.item[1] * width
        dtype = entries.dtype if entries.dtype.itemsize in (4, 8) else np.dtype(np.float64)
        bounds: dict[str, Any] = dict.fromkeys(("at_least", "at_most"), most)
        self._blocks = Blocks(entries, strips.runtime, dtype=dtype.newbyteorder("="), **bounds)
        self.waits, self.cells, self.blank = self._blocks.waits, entries, self._blocks.blank

    def shrink(self) -> None:
        self._blocks.shrink()
        self.layout = self.layout._replace(capacity=max(1, self.layout.capacity // 4))

    def fetch(self, start: int, stop: int, slot: int, tile: int) -> tuple[Any, Any]:
        first, last = self._ends[[start, stop]].tolist()
        # The last strip is read whole. Places are 32 bits wide, and may wrap around.
        buffer, offset = self._blocks.fetch(first, last, slot, last - first + self.layout.width)
        return buffer, np.int64(offset - first).astype(np.int32)


class Panels:
    """The rows of a CSR matrix X are its lines. Only where its strips lie is worked out."""

    def __init__(self, matrix: Any, runtime: Runtime) -> None:
        self.runtime, (count, self.d) = runtime, matrix.shape
        lengths = np.diff(matrix.indptr).astype(np.int64)
        self._width = width = min(16, power_of_two(lengths.mean() / 3))
        strips = np.maximum(-(-lengths // width), 1)
        ends = np.concatenate([[0], strips.cumsum()])
        slots = 2**12 if runtime.on_cpu else min(2**20, power_of_two(ends[-1] * width / 16))
        size = max(slots // width, power_of_two(4 * strips.max()))
        firsts = [0]
        while firsts[-1] < count:
            # The last strip stays free, which leaves room to read past the last entry.
            firsts.append(int(ends.searchsorted(ends[firsts[-1]] + size)) - 1)
        held = np.diff(firsts)
        self.lines = power_of_two(2 * int(held.max()) - 1)
        self._used = np.arange(self.lines) < held[:, None]

        layout = aligned_empty((len(held), 3, size), np.dtype(np.int32))
        (starts, fill, line), taken = layout.swapaxes(0, 1), np.diff(ends[firsts])
        real, each = np.arange(size) < taken[:, None], np.full(ends[-1], width, np.int8)
        each[ends[1:] - 1] = lengths - (strips - 1) * width
        fill[:], line[:], entries = 0, 0, matrix.indptr[firsts].astype(np.int64)
        fill[real] = each
        line[real] = np.repeat(np.nonzero(self._used)[1].astype(np.int32), strips)
        np.cumsum(fill, axis=1, out=starts)
        starts += entries[:-1, None].astype(np.int32) - fill

        # Each tile adds to sums as long as the lines, so it should have many more entries.
        self._tile = power_of_two(max(2**16, 64 * self.d) / (size * width))
        most = power_of_two(
            runtime.memory.share * 2 ** (21 if runtime.on_cpu else 24) / size / width
        )
        most = min(max(most, self._tile), 16 ** math.ceil(math.log(len(held) + 1, 16)))
        first = Blocks(layout, runtime, at_least=most, at_most=most, dtype=np.int32)
        others = (_Entries(x, entries, first, width) for x in (matrix.data, matrix.indices))
        self._sources: list = [first, *others]

    def times(self, vectors: np.ndarray, squared: bool = False) -> np.ndarray:
        """X `vectors` (d, k). If `squared`, the last vector meets the squares of X."""
        found = self._run(_times, "scores", None, vectors, lines=self.lines, squared=squared)
        return found[1][self._used]

    def transposed_times(self, vectors: np.ndarray, squared: bool = False) -> np.ndarray:
        """X' `vectors` (lines, k), likewise."""
        along = self.by_panel(vectors)
        return self._run(_transposed_times, "means", along, None, d=self.d, squared=squared)[0]

    def normal_product(self, vectors: np.ndarray, shifts: np.ndarray, along: np.ndarray) -> tuple:
        """X'U and O'U, for U = w (X `vectors` - O `shifts`) and `along` = `by_panel`([w, O])."""
        return self._run(_normal_product, "iterating", along, (vectors, shifts))[0]

    def by_panel(self, values: np.ndarray) -> np.ndarray:
        packed = np.zeros((*self._used.shape, values.shape[1]), self.runtime.wide)
        packed[self._used] = values
        return packed

    def _run(self, step: Callable, label: str, along: Any, shared: Any, **static: Any) -> tuple:
        shared = jax.tree.map(lambda x: np.ascontiguousarray(x, self.runtime.wide), shared)
        static |= {"kernel": step, "width": self._width, "dtype": self.runtime.wide}
        return sweep(_step, self._sources, self._tile, label, along=along, shared=shared, **static)


def _step(
    tiles: list, live: Array, *given: Any, kernel: Callable, width: int, dtype: Any, **static: Any
) -> tuple:
    """The dead panels at a tile's end hold anything at all, so they are never visited."""

    def each_panel(visit: Callable, start: Any) -> Any:
        def body(i: Array, state: Any) -> Any:
            starts, fill, line = tiles[0][i]
            values, places = (cut(x, starts + offset, fill, width) for x, offset in tiles[1:])
            return visit(i, Panel(values.astype(dtype), places, line), state)

        return lax.fori_loop(np.int32(0), live.sum(dtype=np.int32), body, start)

    return kernel(each_panel, live, *given, **static)


def _times(
    each_panel: Callable, live: Array, _: None, vectors: Array, lines: int, squared: bool
) -> tuple:
    def visit(i: Array, panel: Panel, found: Array) -> Array:
        return found.at[i].set(along_lines(panel, vectors, lines, squared))

    empty = jnp.zeros((len(live), lines, vectors.shape[1]), vectors.dtype)
    return None, each_panel(visit, empty)


def _transposed_times(
    each_panel: Callable, live: Array, own: Array, _: None, d: int, squared: bool
) -> tuple:
    def visit(i: Array, panel: Panel, total: Array) -> Array:
        return across_lines(panel, own[i], total, squared)

    return each_panel(visit, jnp.zeros((d, own.shape[2]), own.dtype)), None


def _normal_product(each_panel: Callable, live: Array, own: Array, shared: tuple) -> tuple:
    vectors, shifts = shared

    def visit(i: Array, panel: Panel, totals: tuple) -> tuple:
        weights, offsets = own[i, :, :1], own[i, :, 1:, None]
        u = weights * (along_lines(panel, vectors, len(weights)) - (offsets * shifts).sum(axis=1))
        return across_lines(panel, u, totals[0]), totals[1] + (offsets * u[:, None]).sum(axis=0)

    return each_panel(visit, jax.tree.map(jnp.zeros_like, shared)), None
