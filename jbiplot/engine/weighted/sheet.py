"""A weighted or incomplete table, or a stack of small ones, as its kernels see it.

On the host every array has a leading axis of members, of length 1 for a single table. Weights for
the gaps are made tile by tile, so a table with missing cells never gets a weight matrix.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jbiplot_kernels.als import Across, Lines
from jbiplot_kernels.numerics import highest_precision
from jbiplot_kernels.portable import is_on_host, side_by_side, xnp

from ...tables import Table
from .. import host
from ..blocks import Blocks
from ..executor import sweep
from ..layout import power_of_two
from ..runtime import Runtime
from ..steps import living, shifted
from ..view import lines_per_tile

WHOLE_CELLS = 2**18
"""A table up to this size is searched in one piece, and a larger one pass by pass."""
_SAMPLE_CELLS = 2**17
_STREAMED_CELLS = 2**20
"""NumPy takes half as long again as compiled code, which up to here is 1% of compiling it."""


class Margin(NamedTuple):
    """Arrays (members, count) for the rows or the columns: z = (x - offset) * factor."""

    offset: Any
    factor: Any
    weights: Any
    design: Any = None
    """What multiplies the other side's fitted offsets, if it has any."""
    tie: Any = None


class Tile(NamedTuple):
    x: Array
    given: Array
    """The weights as they came, or just 1."""
    present: Array
    weights: Array
    """Those that count wherever a cell is present: `given` times the sheet's unit."""
    lines: Lines
    across: Across
    by_column: bool

    def observed(self) -> Array:
        """The weights of the cells that are present, and 0 elsewhere."""
        return xnp.asarray(xnp.where(self.present, self.weights, 0), self.lines.z.dtype)


@dataclass(frozen=True)
class Sheet:
    sources: tuple[Blocks, ...]
    """The cells, then their weights if there are any."""
    axis: int
    """0 if the lines are rows and 1 if they are columns."""
    margins: tuple[Margin, Margin]
    unit: np.ndarray
    """(members,): multiplies the cells' weights."""
    gap: np.ndarray
    """(members,): the weight with which a gap is drawn to z = 0."""

    @classmethod
    def open(
        cls,
        table: Table,
        weights: Table | None,
        row_weights: Any,
        runtime: Runtime,
        axis: int | None = None,
    ) -> Sheet:
        cells = table.cells
        members, (n, p) = len(cells) if cells.ndim == 3 else 1, cells.shape[-2:]
        axis = int(n < p) if axis is None else axis
        rows = (
            np.broadcast_to(1.0, (members, n))
            if row_weights is None
            else np.reshape(row_weights, (members, n))
        )
        margins = (
            Margin(None, None, rows),
            Margin(np.zeros((members, p)), *np.ones((2, members, p))),
        )
        source = Blocks(cells, runtime, 0 if cells.ndim == 3 else axis)
        sheet = cls((source,), axis, margins, np.ones(members), np.zeros(members))
        return sheet.weighted(weights and weights.cells)

    def weighted(self, weights: Any) -> Sheet:
        first = self.sources[0]
        others = () if weights is None else (Blocks(weights, first.runtime, first.axis),)
        return replace(self, sources=(first, *others))

    @property
    def runtime(self) -> Runtime:
        return self.sources[0].runtime

    @property
    def is_stack(self) -> bool:
        return self.sources[0].cells.ndim == 3

    @property
    def long(self) -> Margin:
        return self.margins[self.axis]

    @property
    def short(self) -> Margin:
        return self.margins[1 - self.axis]

    @property
    def size(self) -> tuple[int, int]:
        """The number of lines, and their length."""
        return self.long.weights.shape[1], self.short.weights.shape[1]

    def having(self, axis: int, **changes: Any) -> Sheet:
        new = self.margins[axis]._replace(**changes)
        return replace(self, margins=(self.margins[0], new) if axis else (new, self.margins[1]))

    def members(self, chosen: np.ndarray) -> Sheet:
        """The stack of the `chosen` members, which may repeat."""
        margins, unit, gap = jax.tree.map(lambda x: x[chosen], (self.margins, self.unit, self.gap))
        return Sheet(tuple(x.only(chosen) for x in self.sources), self.axis, margins, unit, gap)

    def sample(self) -> Sheet:
        """A single table as a stack of one: all its lines if it is small, else evenly spread ones.

        The number of lines is a power of two, so that few lengths need compiling.
        """
        n, d = self.size
        lines = power_of_two(2 * n - 1) if n * d <= WHOLE_CELLS else power_of_two(_SAMPLE_CELLS / d)
        lines = max(lines, 32)
        chosen = np.linspace(0, n - 1, lines).astype(np.intp) if n > lines else np.arange(lines) % n
        long = jax.tree.map(lambda x: x[:, chosen], self.long)
        long = long._replace(weights=long.weights * (np.arange(lines) < n))
        taken = (np.ascontiguousarray(x.sample(chosen))[None] for x in self.sources)
        sources = tuple(Blocks(x, self.runtime, at_most=16) for x in taken)
        return Sheet(sources, 0, (long, self.short), self.unit, self.gap)

    def run(
        self,
        kernel: Callable,
        label: str,
        argument: Any = None,
        *,
        narrow: bool = True,
        lapack: bool = False,
        most: int = 2**30,
        on_host: int = 16,
        **static: Any,
    ) -> tuple[Any, Any]:
        """`kernel`(tile, argument) -> (sums, per-line outputs), for every member.

        A stack's members are whole tiles. Tiles are in the wide precision unless `narrow`. Up to
        `on_host` small members need no compilation.
        """
        first, runtime = self.sources[0], self.runtime
        dtype = runtime.dtype if narrow else runtime.wide
        long, *rest = jax.tree.map(
            lambda x: np.asarray(x, runtime.wide), (self.long, self.short, self.unit, self.gap)
        )
        argument = jax.tree.map(lambda x: x.astype(dtype) if x.dtype.kind == "f" else x, argument)
        options: dict[str, Any] = {
            "kernel": kernel,
            "static": tuple(static.items()),
            "dtype": dtype,
        }
        options |= {"axis": self.axis, "lapack": lapack, "most": most}
        effort = 2 + self.is_stack * host.looping(first, on_host)
        # A lone member is one table or its sample, whose search takes longest to compile.
        is_lone = self.is_stack and first.count == 1
        options["effort"] = math.inf if lapack else 1 / 8 if is_lone else effort * first.work
        if self.is_stack:
            tile = (
                1
                if lapack or len(first.cells) == 1 or first.work > 1
                else int(np.clip(2**17 // first.item_bytes, 1, 32))
            )
            along = long, (*rest, argument)
            return sweep(for_members, self.sources, tile, label, along=along, **options)[1]
        along, shared = jax.tree.map(lambda x: x[0], (long, (*rest, argument)))
        options |= {"along": along, "shared": shared, "by_column": first.layout.by_column}
        options["streamed"] = _STREAMED_CELLS if first.work == 1 else 0
        found = sweep(for_lines, self.sources, lines_per_tile(first, 16), label, **options)
        return jax.tree.map(lambda x: np.asarray(x)[None], found)


@highest_precision
def for_lines(
    sources: list[Array],
    live: Array,
    long: Margin,
    shared: tuple,
    *,
    kernel: Callable,
    static: tuple,
    axis: int,
    dtype: Any,
    by_column: bool = False,
) -> tuple[Any, Any]:
    short, unit, gap, argument = shared
    x, long = xnp.asarray(sources[0], unit.dtype), living(live, long)
    present, given = x == x, sources[1] if len(sources) > 1 else xnp.ones((), x.dtype)
    if len(sources) > 1:
        present &= given != 0
    if not is_on_host():
        present &= live[:, None]
    z = xnp.asarray(xnp.where(present, shifted(x, long, short, axis), 0), dtype)
    w = xnp.asarray(xnp.where(present, weights := given * unit, gap), dtype)
    long, short = jax.tree.map(lambda part: part.astype(dtype), (long, short))
    # Without cell weights `unit` is 1, and z is 0 wherever w is not.
    lines = Lines(z, w, w * z if len(sources) > 1 else z, long.weights, long.design)
    across = Across(short.weights, short.design, short.tie)
    return kernel(
        Tile(x, given, present, weights, lines, across, by_column), argument, **dict(static)
    )


def for_members(
    sources: list[Array], live: Array, along: tuple, _: None, **options: Any
) -> tuple[None, Any]:
    # Members beyond the last get zeros, which include a limit of no iterations.
    long, shared = living(live, along)
    sources = [x.mT if options["axis"] else x for x in sources]
    every = xnp.ones(sources[0].shape[1], bool)

    def one(sources: list[Array], long: Margin, shared: tuple) -> tuple:
        return for_lines(sources, every, long, shared, **options)

    return None, side_by_side(one, sources, long, shared)
