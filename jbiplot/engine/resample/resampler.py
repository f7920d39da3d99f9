"""The principal axes of a complete table's resamples, many at a time."""

from __future__ import annotations

import contextlib
import importlib
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jbiplot_kernels.centering import Center, ChiSquare, typical_size
from jbiplot_kernels.numerics import reciprocal
from jbiplot_kernels.portable import on_host
from jbiplot_kernels.replicates import Axes, Shift

from ...tables import Source
from ...tables.sources import is_large
from ..blocks import Blocks
from ..devices import memory_of
from ..executor import Pass, fitting_tile, sweep
from ..lanes import Lane
from ..lapack import one_blas_thread
from ..layout import bucket, power_of_two, room_for
from ..runtime import Runtime
from ..steps import Side, shifted
from ..transfers import download
from ..view import View
from . import steps
from .batches import Fits, Fitted, fit_batches
from .counts import Counts
from .reduce import row_space
from .routes import MOST_PACKED, choose_route

_MOST_REDUCED = 4096
_KEPT_BYTES = 2**30
_MOST_ROWS = 2**18
"""Beyond this, a lane has room for the counts of too few resamples to share much work."""
_MOST_PASSES = 600
"""For one axis. They cost about as much as two fits of each resample."""


class Resampler:
    """Attributes:
    basis: (p, d) if the table was replaced by its `cells` (n, d) in that basis, or None.
    size: The resamples in a batch.
    route: "products", "iteration" or "each".
    by_rows: Whether the table is large, so that all cores and processes share the rows of one
        batch. Otherwise each takes batches of its own.
    """

    def __init__(
        self,
        cells: Any,
        weights: np.ndarray | None,
        codes: np.ndarray | None,
        fitted: Fitted,
        runtime: Runtime,
        draws: Counts,
        replicates: int,
        room: float,
    ) -> None:
        """`codes` number the rows' groups. A basis may take up to `room` bytes."""
        self.basis, self.rank = None, fitted.loadings.shape[1]
        n, p = cells.shape
        # Only a transformation that moves all rows alike keeps them in the space that they span.
        same_span = not fitted.scaled and fitted.center != "grand" and fitted.root_masses is None
        if same_span and n < p and n <= min(_MOST_REDUCED, room / (8 * p), 20 * replicates):
            cells, fitted, self.basis = _reduced(cells, weights, fitted, runtime)
        self.by_rows = is_large(cells) or len(cells) > _MOST_ROWS
        if not self.by_rows:
            runtime = runtime.alone
            cells = cells[:] if isinstance(cells, Source) and cells.pass_cost > 1 else cells
        self.runtime, self.cells, self.fitted = runtime, cells, fitted

        d, unit = cells.shape[1], reciprocal(fitted.scale) / np.sqrt(fitted.total)
        # An accelerator's tile may be a whole block, and must leave room for its products.
        most = 2**30 if runtime.on_cpu else runtime.memory.share * 2**28 / min(d, MOST_PACKED) ** 2
        kept = 0 if self.by_rows else _KEPT_BYTES
        blocks = Blocks(cells, runtime, at_least=8, at_most=power_of_two(most), host_room=kept)
        roots = np.broadcast_to(1.0, n) if weights is None else np.sqrt(weights)
        view = View(blocks, Side(fitted.row_offset, roots, codes), Side(fitted.offset, unit))
        self.route, self._leading = choose_route(view, fitted.loadings, self.by_rows)

        self._view = view.having(1, offset=view.typical_line(weights))
        level = typical_size(fitted.row_offset, weights)
        columns = self._view.columns._replace(extra=level)
        self._columns = jax.tree.map(lambda x: x.astype(runtime.wide), columns)
        if self.route == "each":
            # Its BLAS must be loaded before it can be held to one thread.
            importlib.import_module("scipy.linalg")
            whole: Any = blocks.take(slice(None))
            z = shifted(whole, self._view.rows, self._columns, 0)
            self._rows = np.column_stack([z, roots])
        else:
            self._columns = jax.device_put(self._columns)
        # Long tiles spread the cost of adding their sums to the total.
        tile = 128 if d > 128 and self.route == "products" else 256 if n < 2048 else 512
        tile = min(tile, bucket(n + 1))
        self._tile = fitting_tile(tile, blocks)
        self._width = -(-bucket(n + 1) // self._tile) * self._tile
        self._groups = None if codes is None else np.arange(codes.max() + 1.0)
        self.size = self._batch_size(replicates, draws.is_local)

        self._sums = self._pass(steps.sums)
        self._product = None if self._leading is None else self._pass(steps.product)
        self._group_sums = None if codes is None else self._pass(steps.group_sums)

    def run(self, batches: list[tuple[Counts, np.ndarray]]) -> list[Fits]:
        """The fits of each source's numbered resamples, of which there are at most `size`."""
        # While one of an accelerator's lanes copies its results, the others keep it busy.
        lanes = 1 if self.by_rows else self.runtime.workers * (1 if self.runtime.on_cpu else 3)
        with one_blas_thread() if self.route == "each" else contextlib.nullcontext():
            return fit_batches(self._fit, batches, self.runtime, lanes)

    def _batch_size(self, replicates: int, local: bool) -> int:
        if self.route == "each":
            return 8
        d = self._view.d
        own = 24 * d * d if self._leading is None else 160 * self.rank * d
        each, share = 4 * self._width + own, self.runtime.memory.share
        if self.by_rows:
            # Every batch reads the whole table, so it is as large as memory allows.
            own += 2 * self._view.blocks.layout.capacity + (0 if local else self._width) // 2
            most = power_of_two(max(4, share * 2**28 / own))
            return min(most, bucket(-(-replicates // -(-replicates // most))))
        if not self.runtime.on_cpu:
            size = share * min(2**30, memory_of(self.runtime.device)[0] / 16)
            return min(power_of_two(size / each), room_for(replicates, 256))
        # Enough to hide the calls' overhead and share the work on a tile, but not the whole job.
        work = self._width * d * (d if self._leading is None else 16 * self.rank)
        wanted = min(max(256 if self._leading is None else 64, 2**27 // work), 1024)
        few = 16 if replicates <= 32 else 64 if replicates <= 256 else 1024
        return power_of_two(min(wanted, max(few, 2**22 // work), max(share * 2**27 / each, 4)))

    def _pass(self, kernel: Callable) -> Callable:
        long, short, static = self._view.arguments(kernel, self.runtime.dtype)
        if self.by_rows:

            def over_rows(lane: Lane, counts: Any, argument: Any) -> Any:
                own = {"along": (long, counts), "shared": (short, None, argument), **static}
                blocks, d = self._view.blocks, self._view.d
                size = 4 * counts.shape[1] * d * (d if self._leading is None else 2 * self.rank)
                return sweep(steps.counted, [blocks], self._tile, None, sums_bytes=size, **own)[0]

            return over_rows
        along, blocks = (long, np.arange(len(self.cells), dtype=np.int32)), self._view.blocks
        run, short = Pass(steps.counted, blocks, self._tile, along, **static), jax.device_put(short)
        return lambda lane, counts, argument: run(lane, (short, counts, argument))

    def _counts(self, source: Counts, numbers: np.ndarray) -> tuple[Any, int, int]:
        """The counts, for how many resamples those are, and for how many the solver is compiled."""
        runtime = self.runtime
        if self.by_rows:
            size = min(self.size, bucket(len(numbers)))
            return source.by_row(np.resize(numbers, size), runtime), size, size
        is_long = self.route == "products" and self._width * self._view.d**2 > 2**22
        is_few = is_long and runtime.on_cpu and len(numbers) <= self.size // 4
        size = self.size // 4 if is_few else self.size
        counts = source.batch(np.resize(numbers, size), self._width, runtime)
        return jax.device_put(counts), size, self.size

    def _axes(self, lane: Lane, counts: Any, short: int, total: int) -> tuple[Shift, Axes]:
        runtime, fitted, leading = self.runtime, self.fitted, self._leading
        size = 16 if leading is not None else np.clip(power_of_two(2**16 / self._view.d**2), 8, 128)
        options: dict[str, Any] = {
            "rank": self.rank,
            "center": fitted.center,
            "scale": fitted.scaled,
            "dtype": runtime.dtype,
            "size": math.gcd(int(size), total) if runtime.on_cpu else total,
        }
        if self.route == "each":
            every = (steps.drawn_sums(self._rows, own) for own in np.asarray(counts))
            each = [on_host(steps.solve, found, self._columns, None, **options) for found in every]
            return jax.tree.map(lambda *parts: np.concatenate(parts), *each)
        found = self._sums(lane, counts, leading)
        if short < total:
            # A short batch saves its products, but is not worth compiling the solver again.
            found = jax.tree.map(lambda x: np.tile(x, 4), jax.device_get(found))
        shift, axes = runtime.call(steps.solve, found, self._columns, leading, **options)
        return shift, axes if leading is None else self._iterate(lane, counts, shift, *axes)

    def _fit(self, lane: Lane, source: Counts, numbers: np.ndarray) -> Fits:
        runtime, fitted = self.runtime, self.fitted
        counts, short, total = self._counts(source, numbers)
        shift, axes = self._axes(lane, counts, short, total)
        if self._group_sums is None and fitted.root_masses is None:
            unused: dict[str, Any] = dict.fromkeys(("drift", "lift", "factor"))
            shift = shift._replace(**unused)
        own, axes = jax.tree.map(np.array, download((shift, axes), short))
        own, axes = runtime.cluster.agreed((own, axes))
        shares, loadings = (x.astype(np.float64, copy=False) for x in axes[:2])
        means = None
        if self._group_sums is not None:
            vectors = loadings * own.factor[:, None]
            sums = np.asarray(self._group_sums(lane, counts, (vectors, self._groups)))
            means = sums[:, :-1] / sums[:, -1:] + vectors @ (own.lift - own.drift)[..., None]
            means = means * np.sqrt(own.total, dtype=np.float64)[:, None, None]
        lengths, divisor = np.sqrt(shares * own.total[:, None]), own.divisor.astype(np.float64)
        if (roots := fitted.root_masses) is not None:
            if isinstance(fitted.scaled, ChiSquare):
                unit = self._view.columns.factor * np.sqrt(own.total)[:, None]
                roots = fitted.scaled.root_weights(reciprocal(own.factor * unit))
            loadings, divisor = (
                loadings * reciprocal(roots)[..., None, :],
                own.mass.astype(np.float64),
            )
        return Fits(lengths, shares, divisor, loadings, means, own.constant, axes.certified)

    def _iterate(self, lane: Lane, counts: Any, shift: Shift, state: Any, model: Any) -> Axes:
        runtime, sound = self.runtime, np.asarray(shift.sound)
        total = len(sound)
        size = power_of_two(2**13 / (self.rank * self._view.d))
        size = math.gcd(size, total) if runtime.on_cpu else total
        for done in range(_MOST_PASSES // self.rank):
            left = runtime.cluster.agreed(np.sum(sound & ~np.asarray(state.certified)))
            # A few stragglers are cheaper to fit on their own than with the whole batch.
            if not left or (done > 8 and 2400 * left < done * total * self.rank):
                break
            assert self._product is not None
            product = self._product(lane, counts, runtime.call(steps.on_z, state.block, shift))
            arguments = state, product, shift, model, self._leading
            state = runtime.call(steps.descend, *arguments, size=size)
        return state.axes


def _reduced(
    cells: Any, weights: np.ndarray | None, fitted: Fitted, runtime: Runtime
) -> tuple[np.ndarray, Fitted, np.ndarray]:
    """The table and its fit in a basis of the rows' span, and that basis."""
    centred, norm = fitted.center in ("columns", "both"), np.sqrt(fitted.total)
    rows = View(Blocks(cells, runtime), Side(fitted.row_offset))
    # Unlike the mean, this origin is not in the rows' plane, so their Gram matrix has full rank.
    origin = rows.typical_line(weights) if centred else np.zeros_like(fitted.offset)
    wide = replace(runtime, dtype=runtime.wide)
    view = View(Blocks(cells, wide, 1), rows.rows, Side(origin, np.full(len(origin), 1 / norm)))
    square, basis = row_space(view)
    square = square.astype(np.float64) * norm
    offset = np.average(square, axis=0, weights=weights) * centred
    with one_blas_thread():
        loadings = (fitted.loadings.T @ basis).T
    center: Center = "columns" if centred else "none"
    return square, Fitted(center, False, None, offset, offset**0, fitted.total, loadings), basis
