"""The fits of a weighted or incomplete table's resamples, each searched from the table's own."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jbiplot_kernels.centering import variance_divisor
from jbiplot_kernels.numerics import generic_vectors, reciprocal
from jbiplot_kernels.penalty import LOOSE
from jbiplot_kernels.shared_als import Cells, ResampledFit, resampled_als

from ..lanes import Lane
from ..layout import aligned_empty, bucket, in_pieces, power_of_two
from ..runtime import Runtime
from ..weighted.search import final_tolerance
from ..weighted.sheet import WHOLE_CELLS
from .batches import Fits, Fitted, fit_batches
from .counts import Counts, LeftOut

MOST_CELLS = 2**25
"""Each core holds a few copies of the table."""

_SWEEPS = 80
_DOUBT = 0.005
"""A penalty so near the next on its grid is left to the plain fit, whose search differs."""
_RIVALS = 4
"""Further starts for each resample of a hard table. If one does better, the plain fit decides."""
_LEAST_COSINE = 0.8
"""A resample whose axes move further than this from the table's may have a better minimum."""


class Given(NamedTuple):
    cells: np.ndarray
    weights: np.ndarray | None
    row_weights: np.ndarray | None
    codes: np.ndarray | None
    baseline: np.ndarray
    """(p,): the columns' means."""
    penalty: float | None
    """As it was given."""
    own_penalty: float
    is_hard: bool
    """Whether resamples may have several minima."""


class WeightedResampler:
    """For a table whose columns are centred, or nothing is."""

    basis, by_rows = None, False

    def __init__(self, given: Given, fitted: Fitted, runtime: Runtime) -> None:
        self.given, self.fitted, self.runtime = given, fitted, runtime
        (n, p), self._centred = given.cells.shape, fitted.center == "columns"
        self._tolerance = final_tolerance(runtime, n * p <= WHOLE_CELLS)
        length = bucket(n + 1)
        tiles = -(-length // 384) if runtime.on_cpu else 1
        self._shape = tiles, -(-length // (8 * tiles)) * 8
        self._width = tiles * self._shape[1]
        self._piece = 32 if length <= 128 else 16
        self.size = max(32, min(power_of_two(2**22 / (n * p)), 256))
        if not runtime.on_cpu:
            self._piece = self.size = max(16, power_of_two(runtime.memory.share * 2**23 / length))

        self._unit = reciprocal(fitted.scale)
        self._mean_weight = 1.0 if given.weights is None else given.weights.mean(dtype=np.float64)
        rows = np.ones(n) if given.row_weights is None else given.row_weights
        self._row_weight = rows.mean()
        self._norm = np.sqrt(fitted.total / (rows.sum() * self._mean_weight))
        offsets = (fitted.offset - given.baseline) * self._unit / self._norm
        start = np.vstack([fitted.loadings.T, offsets][: 1 + self._centred])
        member = (
            None
            if given.codes is None
            else given.codes[:, None] == np.arange(given.codes.max() + 1)
        )
        weights = None if given.weights is None else given.weights / self._mean_weight
        fixed = (self._tiled(x) for x in (weights, rows / self._row_weight, member))
        self._fixed = jax.device_put(tuple(fixed))
        self._start = start.astype(runtime.dtype)
        self._penalty = -1 if given.penalty is None else given.penalty
        self._z = self._standardized(given.cells)

    def run(self, batches: list[tuple[Any, np.ndarray]]) -> list[Fits]:
        """A source that is not of counts has `samples`: other tables, fitted only roughly."""
        return fit_batches(self._fit, batches, self.runtime, self.runtime.workers)

    def _tiled(self, values: np.ndarray | None) -> Any:
        if values is None:
            return None
        tiled = aligned_empty((self._width, *values.shape[1:]), self.runtime.dtype)
        tiled[: len(values)], tiled[len(values) :] = values, 0
        return tiled.reshape(*self._shape, *values.shape[1:])

    def _standardized(self, cells: np.ndarray) -> Array:
        return jax.device_put(
            self._tiled((cells - self.given.baseline) * (self._unit / self._norm))
        )

    def _fit(self, lane: Lane, source: Any, numbers: np.ndarray) -> Fits:
        if not isinstance(source, Counts):
            once, found = np.ones((self.size, self._width), np.int32), []
            for number in numbers[:, None]:
                z = self._standardized(source.samples(number).cells[0])
                found.append(self._search(z, once, self._start, [self._penalty], LOOSE))
            return self._principal(jax.tree.map(lambda *x: np.concatenate(x), *found))

        counts = source.batch(np.resize(numbers, self.size), self._width, self.runtime)
        counts, is_jackknife = jax.device_put(counts), isinstance(source, LeftOut)
        penalties = [self.given.own_penalty if is_jackknife else self._penalty] * len(numbers)
        best = self._search(self._z, counts, self._start, penalties, self._tolerance)
        fits = self._principal(best)
        trusted = (best.standard.counts.min(axis=1) > len(fits.loadings[0])) & (best.doubt > _DOUBT)
        if self.given.is_hard and not is_jackknife:
            starts = generic_vectors((_RIVALS, *self._start.shape), self.runtime.dtype)
            starts[:, len(fits.loadings[0]) :] = 0
            for start in starts:
                lane.check()
                rival = self._search(self._z, counts, start, best.penalty, LOOSE)
                trusted &= ~(rival.loss < best.loss * (1 - 10 * self._tolerance))
        else:
            nearness = np.square(fits.loadings @ self.fitted.loadings).sum(axis=2).min(axis=1)
            trusted &= nearness > _LEAST_COSINE**2
        return fits._replace(certified=fits.certified & trusted)

    def _search(
        self, z: Array, counts: Any, start: np.ndarray, penalties: Any, tolerance: float
    ) -> ResampledFit:
        """As many resamples as there are `penalties`."""
        real, dtype = len(penalties), self.runtime.dtype
        limits = np.where(np.arange(self.size) < real, _SWEEPS, 0).astype(np.int32)
        each = counts, np.resize(penalties, self.size).astype(dtype), limits
        shared = z, *self._fixed, start, np.asarray(tolerance, dtype)
        options = {"centred": self._centred, "scale": self.fitted.scaled, "piece": self._piece}
        found = self.runtime.call(_fit_batch, each, *shared, **options)
        return jax.tree.map(lambda x: np.asarray(x)[:real].astype(np.float64), found)

    def _principal(self, found: ResampledFit) -> Fits:
        """The plain PCA of each complete fitted table, from its axes and its scores' moments."""
        standard, look, k = found.standard, found.look, self.fitted.loadings.shape[1]
        free = k + self._centred
        moments = np.empty((len(look.axes), free, free))
        moments[:, *np.tril_indices(free)] = moments.mT[:, *np.tril_indices(free)] = look.moments
        mean = moments[:, :k, k:].sum(axis=2, keepdims=True) / standard.mass[:, None, None]
        spread = moments[:, :k, :k] - standard.mass[:, None, None] * mean * mean.mT
        good = (found.converged > 0) & np.isfinite(spread).all(axis=(1, 2))
        axes, spread = (np.where(good[:, None, None], x, 0) for x in (look.axes[:, :k], spread))
        basis, triangle = np.linalg.qr(axes.mT)
        values, turn = np.linalg.eigh(triangle @ spread @ triangle.mT)
        values, turn = np.maximum(values[:, ::-1], 0), turn[..., ::-1]
        loadings = (basis @ turn).mT

        size = 1.0 if self.fitted.scaled else self._norm
        means = None
        if found.group_sums is not None:
            own = found.group_sums[:, :k] / found.group_sums[:, k:] - mean
            means = size * turn.mT @ triangle @ own
        held = np.clip(1 - look.residuals.sum(axis=1) / standard.squares.sum(axis=1), 0, 1)
        good &= (standard.sound > 0) & (values[:, -1] > 1e-6 * values[:, 0])
        return Fits(
            singular_values=size * np.sqrt(values * self._row_weight),
            explained=held[:, None] * values / values.sum(axis=1, keepdims=True),
            divisor=variance_divisor(standard.mass * self._row_weight, standard.rows),
            loadings=loadings,
            means=means,
            constant=((standard.factor == 0) & (self._unit != 0)).any(axis=1),
            certified=good,
        )


def _fit_batch(
    each: tuple,
    z: Array,
    weights: Array | None,
    row_weights: Array,
    member: Array | None,
    start: Array,
    tolerance: Array,
    *,
    piece: int,
    **options: Any,
) -> ResampledFit:
    cells = Cells.of(z, weights, row_weights)

    def one(counts: Array, penalty: Array, limit: Array) -> ResampledFit:
        counts = counts.astype(z.dtype).reshape(row_weights.shape)
        return resampled_als(cells, counts, start, penalty, tolerance, limit, member, **options)

    return in_pieces(jax.vmap(one), piece, *each)
