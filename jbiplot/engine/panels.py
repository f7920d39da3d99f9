"""A sparse matrix packed into panels of strips, and its plain products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jbiplot_kernels.strips import Panel, across_lines, along_lines

from .blocks import Blocks, aligned_empty, power_of_two
from .executor import sweep
from .lanes import Lane, in_lanes
from .runtime import Runtime


class Panels:
    """The rows of a CSR matrix X are its lines."""

    def __init__(self, matrix: Any, runtime: Runtime) -> None:
        self.runtime, (self.count, self.d) = runtime, matrix.shape
        lengths = np.diff(matrix.indptr).astype(np.int64)
        width = min(16, power_of_two(lengths.mean() / 3))
        strips = np.maximum(-(-lengths // width), 1)
        ends = np.concatenate([[0], strips.cumsum()])
        slots = 2**12 if runtime.on_cpu else min(2**20, power_of_two(ends[-1] * width / 16))
        size = max(slots // width, power_of_two(4 * strips.max()))
        firsts = [0]
        while firsts[-1] < self.count:
            firsts.append(int(np.searchsorted(ends, ends[firsts[-1]] + size, side="right")) - 1)
        held = np.diff(firsts)
        self.lines = power_of_two(2 * held.max() - 1)
        self._used = np.arange(self.lines) < held[:, None]
        values = aligned_empty((len(held), size, width), runtime.wide)
        places = aligned_empty(values.shape, np.dtype(np.int32))
        line = aligned_empty(values.shape[:2], np.dtype(np.int32))
        step = max(1, 2**18 // (size * width))
        waiting = iter(range(0, len(held), step))

        def pack(lane: Lane) -> None:
            for a in waiting:
                lane.check()
                b = min(a + step, len(held))
                own = slice(firsts[a], firsts[b])
                real = np.arange(size) < np.diff(ends[firsts[a : b + 1]])[:, None]
                fill = np.zeros(real.shape, np.int8)
                each = np.full(ends[own.stop] - ends[own.start], width, np.int8)
                each[strips[own].cumsum() - 1] = lengths[own] - (strips[own] - 1) * width
                fill[real], line[a:b] = each, 0
                line[a:b][real] = np.repeat(np.nonzero(self._used[a:b])[1], strips[own])
                filled = np.tri(width + 1, width, -1, bool).take(fill, axis=0).reshape(-1)
                entries = slice(matrix.indptr[own.start], matrix.indptr[own.stop])
                for packed, given in (values, matrix.data), (places, matrix.indices):
                    packed[a:b] = 0
                    packed[a:b].reshape(-1)[filled] = given[entries]

        in_lanes(pack, min(runtime.workers, -(-len(held) // step)), runtime)
        # Each tile adds to sums as long as the lines, so it should have many more entries.
        self._tile = power_of_two(max(2**16, 32 * self.d) / (size * width))
        bounds: dict[str, Any] = {"at_least": self._tile} if runtime.on_cpu else {}
        first = Blocks(values, runtime, **bounds)
        bounds = dict.fromkeys(("at_least", "at_most"), first.layout.capacity)
        others = (Blocks(x, runtime, dtype=np.int32, **bounds) for x in (places, line))
        self._sources = [first, *others]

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
        return sweep(step, self._sources, self._tile, label, along=along, shared=shared, **static)


def _each_panel(tiles: list[Array], live: Array, visit: Callable, start: Any) -> Any:
    """The dead panels at a tile's end hold any places at all, so they are never visited."""

    def body(i: Array, state: Any) -> Any:
        return visit(i, Panel(*(x[i] for x in tiles)), state)

    return lax.fori_loop(np.int32(0), live.sum(dtype=np.int32), body, start)


def _times(tiles: list, live: Array, _: None, vectors: Array, lines: int, squared: bool) -> tuple:
    def visit(i: Array, panel: Panel, found: Array) -> Array:
        return found.at[i].set(along_lines(panel, vectors, lines, squared))

    empty = jnp.zeros((len(live), lines, vectors.shape[1]), vectors.dtype)
    return None, _each_panel(tiles, live, visit, empty)


def _transposed_times(
    tiles: list, live: Array, own: Array, _: None, d: int, squared: bool
) -> tuple:
    def visit(i: Array, panel: Panel, total: Array) -> Array:
        return across_lines(panel, own[i], total, squared)

    return _each_panel(tiles, live, visit, jnp.zeros((d, own.shape[2]), own.dtype)), None


def _normal_product(tiles: list, live: Array, own: Array, shared: tuple) -> tuple:
    vectors, shifts = shared

    def visit(i: Array, panel: Panel, totals: tuple) -> tuple:
        weights, offsets = own[i, :, :1], own[i, :, 1:, None]
        u = weights * (along_lines(panel, vectors, len(weights)) - (offsets * shifts).sum(axis=1))
        return across_lines(panel, u, totals[0]), totals[1] + (offsets * u[:, None]).sum(axis=0)

    return _each_panel(tiles, live, visit, jax.tree.map(jnp.zeros_like, shared)), None
