"""Fitting batches of resamples: from shared sums where that is possible, else as stacks."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...engine import Runtime
from ...engine.resample import Counts, Fits, Fitted, Given, LeftOut, Resampler, WeightedResampler
from ...engine.resample.poisson import CountsResampler
from ...engine.resample.weighted import MOST_CELLS
from ...methods import Rows, refit
from ...methods.again import is_components
from ...results import Biplot
from ...results.records import divide, map_arrays
from ...tables import ConvergenceError, InputError, Table
from ...tables import Source as Cells
from ...tables.arrays import Sparse
from .data import Data, Samples
from .recount import Recounted
from .schemes import Batch, Design, Source

_STACK_CELLS = 2**22
_FEW_ROWS = 60
_LEAST_DENSITY = 0.02
_FEW_SEARCHES = 200


def stack_size(shape: tuple[int, ...]) -> int:
    return int(np.clip(_STACK_CELLS // (shape[0] * shape[1]), 1, 4096))


def joined(parts: list[Fits]) -> Fits:
    if len(parts) == 1:
        return parts[0]
    return Fits._make(x[0] if x[0] is None else np.concatenate(x) for x in zip(*parts, strict=True))


class Stacked:
    """Any method: the resamples are written out, and fitted by the method's own public call."""

    basis: np.ndarray | None = None
    at_once = 1

    def __init__(
        self, fit: Biplot, data: Data, codes: np.ndarray | None, runtime: Runtime, partial: bool
    ) -> None:
        self.fit, self.data, self.codes, self.runtime = fit, data, codes, runtime
        self.partial, self.size = partial, stack_size(data.table.shape)
        self.by_rows = data.is_large and isinstance(data.table.cells, Cells)
        self.changes = (runtime if self.by_rows else runtime.alone).how
        self.trouble = ""
        """Why the last resample that could not be fitted failed."""

    def run(self, batches: list[Batch]) -> list[Fits]:
        found = []
        for source, numbers in batches:
            found.append(self.fit_some(source, numbers))
            self.runtime.progress.advance(len(numbers))
        return found

    def fit_some(self, source: Source, numbers: np.ndarray) -> Fits:
        if len(numbers) > self.size:
            pieces = np.array_split(numbers, -(-len(numbers) // self.size))
            return joined([self.fit_some(source, piece) for piece in pieces])
        if isinstance(source, Counts):
            samples = self.data.drawn(source.on_host(numbers, self.runtime))
        else:
            samples = source.samples(numbers)
        # A penalty that jumped between the jackknife's fits would pass for an influential row.
        total = functools.partial(self._total, hold=isinstance(source, LeftOut))
        return self._each_that_can(self._partial if self.partial else total, samples)

    def _each_that_can(self, method: Callable[[Samples], Biplot], samples: Samples) -> Fits:
        """One table that cannot be fitted stops its stack, so the stack is halved around it."""
        try:
            return self._read(method(samples), samples)
        except (InputError, ConvergenceError) as error:
            if len(samples.cells) == 1:
                self.trouble = str(error).replace(" of table 0 in the stack", "")
                self.trouble = self.trouble.replace(" in table 0 of the stack", "")
                return self._blank(1, np.nan)
        half = len(samples.cells) // 2
        halves = samples.part(slice(half)), samples.part(slice(half, None))
        return joined([self._each_that_can(method, part) for part in halves])

    def _table(self, samples: Samples) -> Table:
        return Table(samples.cells, range(samples.rows.shape[1]), self.data.table.column_names)

    def _total(self, samples: Samples, hold: bool) -> Biplot:
        table, extra, weighting = self._table(samples), self.data.extra, self.fit.weighting
        weights = None if samples.weights is None else replace(table, cells=samples.weights)
        rows = Rows(
            table, weights, samples.row_weights, None if extra is None else extra[samples.rows]
        )
        if samples.row_weights is not None and (samples.row_weights > 0).sum(axis=1).min() < 2:
            raise InputError("At least 2 rows need a positive weight.")
        held = {"penalty": weighting.penalty} if hold and weighting is not None else {}
        return refit(self.fit, rows, self.changes, **held)

    def _partial(self, samples: Samples) -> Biplot:
        """The drawn rows keep their scores, and the columns are placed as supplementary ones."""
        fit, rows = self.fit, samples.rows
        samples = samples._replace(cells=np.asarray(samples.cells))
        weights, w = samples.weights, np.ones(rows.shape)
        w = w if samples.row_weights is None else samples.row_weights
        if fit.robust_weights is not None and fit.robust_row_weights is not None:
            weights = fit.robust_weights[rows] * (1 if weights is None else weights)
            w = w * fit.robust_row_weights[rows]
        scores = fit.rows.coordinates[rows]
        if fit.column_weights is not None:
            return _on_fixed_axes(fit, samples, w / w.sum(axis=1, keepdims=True))
        if fit.transform.center in ("columns", "both"):
            scores -= w[:, None] @ scores / w[:, None].sum(axis=2, keepdims=True)

        def for_drawn(transform: Any) -> Any:
            offsets = transform.row_offset
            return replace(transform, row_offset=offsets if offsets is None else offsets[0][rows])

        stack = map_arrays(lambda x: np.broadcast_to(x, (len(rows), *x.shape)), fit)
        weighting, lengths = stack.weighting, np.sqrt(w[:, None] @ scores**2)[:, 0]
        stack = replace(
            stack,
            transform=for_drawn(stack.transform),
            spectrum=replace(stack.spectrum, singular_values=lengths),
            rows=replace(stack.rows, names=range(rows.shape[1]), coordinates=scores),
            row_weights=w,
            weighting=weighting and replace(weighting, baseline=for_drawn(weighting.baseline)),
        )
        stack = stack.supplement(columns=self._table(samples), weights=weights, **self.changes)
        return replace(stack, columns=stack.supplementary_columns)

    def _blank(self, count: int, fill: float) -> Fits:
        k, d = self.fit.rank, self.data.table.shape[1]
        means = None if self.codes is None else np.full((count, k, self.codes.max() + 1), fill)
        numbers = (np.full((count, *shape), fill) for shape in ((k,), (k,), (), (k, d)))
        return Fits._make([*numbers, means, np.zeros(count, bool), np.ones(count, bool)])

    def _read(self, fits: Biplot, samples: Samples) -> Fits:
        """A resample that supports fewer axes than the fit has zeros for the rest."""
        found, k = self._blank(len(fits), 0.0), fits.rank
        s = np.where(fits.spectrum.null, 0, fits.singular_values)
        found.singular_values[:, :k], found.explained[:, :k] = s, fits.share_of(s * s)
        found.divisor[:], found.loadings[:, :k] = fits.divisor, fits.columns.coordinates.mT
        if self.fit.transform.scaled:
            varied = self.fit.transform.scale > 0
            found.constant[:] = ((fits.columns.squares == 0) & varied).any(axis=1)
        if found.means is not None and self.codes is not None:
            w, g = np.ones(samples.rows.shape), found.means.shape[2]
            w = w if fits.row_weights is None else fits.row_weights
            cells = (self.codes[samples.rows] + g * np.arange(len(w))[:, None]).ravel()
            mass, *sums = (
                np.bincount(cells, (w * x).ravel(), len(w) * g).reshape(-1, g)
                for x in (1, *np.moveaxis(fits.rows.coordinates, 2, 0))
            )
            found.means[:, :k] = np.stack(sums, axis=1)
            found.means[:] /= np.where(mass > 0, mass, np.nan)[:, None]
        if (stalled := ~np.broadcast_to(fits.converged, len(fits))).any():
            self.trouble = "The fit diverges or does not converge. Use the default penalty."
            for part in found[:5]:
                if part is not None:
                    part[stalled] = np.nan
        return found


def _on_fixed_axes(fit: Biplot, samples: Samples, masses: np.ndarray) -> Biplot:
    """Each row's and each column's new profile, placed by the fit's standard coordinates."""
    stack = map_arrays(lambda x: np.broadcast_to(x, (len(masses), *x.shape)), fit)
    shares, s = samples.cells * masses[..., None], fit.singular_values * ~fit.spectrum.null
    sums = shares.mT @ fit.rows.coordinates[samples.rows]
    loadings = divide(sums, shares.sum(axis=1)[..., None] * s**2)
    return replace(
        stack,
        rows=replace(stack.rows, coordinates=samples.cells @ fit.columns.coordinates),
        columns=replace(stack.columns, coordinates=loadings),
        row_weights=masses,
    )


class Shared:
    """A PCA: resamples share their products with the table, and few need a fit of their own."""

    def __init__(self, make: Callable[[], Any], alone: Stacked) -> None:
        self._make, self.alone = make, alone
        resampler = self.resampler = alone.runtime.retrying(make)
        self.basis, self.size, self.by_rows = resampler.basis, resampler.size, resampler.by_rows
        self.at_once = 1 if self.by_rows else 16 * alone.runtime.workers

    @property
    def trouble(self) -> str:
        return self.alone.trouble

    def _shrink(self) -> None:
        self.resampler = self._make()

    def _fit(self, batches: list[Any]) -> list[Fits]:
        """Batches are cut further if the device has run out of memory since they were sized."""
        size = self.resampler.size
        pieces = [[(x, own[i : i + size]) for i in range(0, len(own), size)] for x, own in batches]
        found = iter(self.resampler.run([piece for own in pieces for piece in own]))
        return [joined([next(found) for _ in own]) for own in pieces]

    def run(self, batches: list[Any]) -> list[Fits]:
        runtime, attempt = self.alone.runtime, functools.partial(self._fit, batches)
        # One process cannot start again while the others wait for its sums.
        in_step = self.by_rows and runtime.cluster.size > 1
        found = attempt() if in_step else runtime.retrying(attempt, self._shrink)
        for source in dict.fromkeys(source for source, _ in batches):
            own = [(fits, x[1]) for x, fits in zip(batches, found, strict=True) if x[0] is source]
            numbers = np.concatenate([numbers[~fits.certified] for fits, numbers in own])
            if len(numbers):
                _patch([fits for fits, _ in own], self.alone.fit_some(source, numbers))
        return found


def _patch(batches: list[Fits], new: Fits) -> None:
    """Put the `new` fits in the places of those that are not certified."""
    start = 0
    for fits in batches:
        redo = np.flatnonzero(~fits.certified)
        for whole, part in zip(fits, new, strict=True):
            if whole is not None and part is not None:
                whole[redo] = part[start : start + len(redo)]
        start += len(redo)


def choose_refitter(
    fit: Biplot,
    data: Data,
    design: Design,
    codes: np.ndarray | None,
    runtime: Runtime,
    partial: bool,
    room: float,
) -> Shared | Stacked:
    alone, t, weighting = Stacked(fit, data, codes, runtime, partial), fit.transform, fit.weighting
    source, count = design.runs["draws"]
    counts = source.table if isinstance(source, Recounted) else None
    by_row = codes is not None and np.array_equal(codes, np.arange(len(codes)))
    if counts is not None and by_row and not partial:
        return Shared(functools.partial(CountsResampler, counts, fit.rank, runtime.alone), alone)
    if (
        partial
        or not isinstance(source, Counts)
        or not is_components(fit)
        or fit.spectrum.null.any()
    ):
        return alone
    roots = None if fit.column_weights is None else np.sqrt(fit.column_weights)
    fitted = Fitted(t.center, t.rule, t.row_offset, t.offset, t.scale, fit.total, fit.axes, roots)
    if weighting is None:
        cells = data.table.cells
        # Shared products are dense, and cost more than a sparse fit of each resample.
        if isinstance(cells, Sparse) and data.is_large and cells.density < _LEAST_DENSITY:
            return alone
        given = cells, data.row_weights, codes, fitted, runtime, source, count, room
        shared = Shared(functools.partial(Resampler, *given), alone)  # type: ignore[arg-type]
        if isinstance(found := shared.resampler, Resampler) and found.basis is not None:
            data = replace(data, table=Table(found.cells, *map(range, found.cells.shape)))
            fit = replace(fit, transform=replace(t, center=found.fitted.center))
            shared.alone = Stacked(fit, data, codes, runtime, partial)
        return shared

    n, p = data.table.shape
    # The penalty of a wide table is chosen along its columns, which the counts do not run along.
    by_rows = n >= p or weighting.given_penalty is not None or not weighting.gaps
    is_simple = t.center in ("columns", "none") and fit.robust_weights is None and roots is None
    if not (is_simple and by_rows and n * p <= MOST_CELLS and fit.converged) or data.is_large:
        return alone
    # Where minima compete, a full search is worth its cost if they are close or resamples are few.
    is_hard = weighting.starts > 1 or data.active.sum() < _FEW_ROWS
    are_close = 2 * weighting.recurrences <= weighting.starts
    if is_hard and (are_close or count <= _FEW_SEARCHES):
        return alone
    parts = data.cell_weights, data.row_weights, codes, weighting.baseline.offset
    table = Given(data.cells, *parts, weighting.given_penalty, weighting.penalty, is_hard)
    return Shared(functools.partial(WeightedResampler, table, fitted, runtime.alone), alone)
