"""The bootstrap of a ridge trace: each resample is centred, scaled and fitted at its penalties."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...engine import Runtime, Together
from ...engine.resample import Counts
from ...methods.ridge import decomposition
from ...results import Ellipsoid, Ridge, shrinkage, storage
from ...results.ellipsoid import Interval
from ...results.records import divide, frozen, plain
from ...results.ridge import RidgeSource
from ...results.ridge_report import subject
from ...results.summary import MOST_LINES, Sheet, Text
from ...tables import InputError, Source, Table
from ...tables.align import as_row_weights, dimensions_of, new_rows
from ...tables.arguments import choice, probability
from ...tables.errors import warn
from ...transforms.predictors import regression_model
from . import quantiles
from .data import Data
from .job import Collector, Job
from .refitters import stack_size
from .schemes import Batch, Request, Scheme, make_design
from .simulate import Simulated

if TYPE_CHECKING:
    from ...plot import Display


@storage.storable
@dataclass(frozen=True, eq=False)
class Traces:
    coef: np.ndarray
    intercept: np.ndarray
    constant: np.ndarray
    """Whether a predictor turned constant."""


@storage.storable
@dataclass(frozen=True, eq=False, repr=False)
class RidgeBootstrap(storage.Saved):
    """Replicates of a `fit`. They vary about its shrunken coefficients, so they show no bias."""

    fit: Ridge
    scheme: Scheme
    draws: Traces
    jackknife: Traces | None

    @property
    def replicates(self) -> int:
        return len(self.coef)

    @property
    def seed(self) -> int | None:
        return self.scheme.seed

    @property
    def coef(self) -> np.ndarray:
        """(replicates, penalties, p), in the data's units."""
        return self.draws.coef

    @property
    def intercept(self) -> np.ndarray:
        return self.draws.intercept

    @property
    def scaled_coef(self) -> np.ndarray:
        """On the scales of the fit's own predictors, so that replicates can be compared."""
        return frozen(self._values(self.draws, "scaled_coef"))

    @property
    def degenerate(self) -> dict[str, int]:
        return {"constant_column": int(self.draws.constant.sum())}

    def ellipsoids(
        self,
        dims: Any = None,
        level: float | None = None,
        radius: Any = None,
        space: str = "scaled",
    ) -> Ellipsoid:
        """Like the fit's own, with the replicates' means and covariances."""
        linear, names = self.fit.coordinates(dims, space)
        size = self.fit.radius_for(len(names), level, radius)
        if space == "principal":
            values = self.scaled_coef @ self.fit.loadings @ linear.T
        else:
            chosen = dimensions_of(dims, self.fit.column_names)
            factor = self.fit.parts.factor[chosen] if space == "scaled" else 1
            values = divide(self.coef[..., chosen], factor)
        center = values.mean(axis=0)
        moves, is_jackknife = (values - center).transpose(1, 2, 0), self.scheme.name == "jackknife"
        matrix = moves @ moves.mT * self.scheme.inflation / max(len(values) - (not is_jackknife), 1)
        return Ellipsoid(center, matrix, size, None, names)

    def interval(
        self, name: str = "coef", level: float = 0.95, method: str | None = None
    ) -> Interval:
        """For "coef", "scaled_coef" or "intercept"; the methods are those of `Bootstrap`."""
        return Interval(*self._ends(name, level, method)[:2])

    def monte_carlo_error(
        self, name: str = "coef", level: float = 0.95, method: str | None = None
    ) -> Interval:
        return Interval(*self._ends(name, level, method)[2:])

    def standard_error(self, name: str = "coef") -> np.ndarray:
        return quantiles.standard_error(self.scheme, self._values(self.draws, name))

    def summary(self, level: float = 0.95) -> Text:
        fit, best = self.fit, self.fit.best()
        low, high = (end[best] for end in self.interval("coef", level))
        columns = fit.coef[best], fit.standard_errors[best], self.standard_error()[best]
        heads = "Coefficient", "Error in theory", "In the replicates", f"{100 * level:g}% interval"
        rows = [[f"At penalty {fit.penalties[best]:.4g}", *heads]]
        for j in np.sort(np.argsort(-abs(fit.scaled_coef[best]), kind="stable")[:MOST_LINES]):
            numbers = (f"{x[j]:z.4g}" for x in columns)
            rows.append([str(fit.column_names[j]), *numbers, f"{low[j]:z.4g} to {high[j]:z.4g}"])
        remarks = "Intervals are for the shrunken coefficients, and ignore their bias.", *self.notes
        return Sheet(f"Bootstrap of {self._heading}", [rows], remarks).as_text()

    @property
    def notes(self) -> list[str]:
        count = self.degenerate["constant_column"]
        where = f"In {count:,} of {self.replicates:,} replicates"
        note = f"{where} a predictor turned constant, and has a coefficient of 0 there."
        return [note] if count else []

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        return {
            "replicates": self.replicates,
            "scheme": self.scheme.name,
            "seed": self.seed,
            "level": level,
            "degenerate": self.degenerate,
            "standard_errors": plain(self.standard_error()),
            "intervals": {
                name: {end: plain(x) for end, x in self.interval(name, level)._asdict().items()}
                for name in ("coef", "intercept")
            },
        }

    def detached(self) -> RidgeBootstrap:
        return replace(self, fit=self.fit.detached())

    def plot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """The fit's figure, with the replicates' ellipses dashed beside its own."""
        return self.fit.plot(ax, dims, boot=self, **options)

    def pairs(self, dims: Any = None, **options: Any) -> Display:
        return self.fit.pairs(dims, boot=self, **options)

    @property
    def _heading(self) -> str:
        return f"the ridge trace of {subject(self.fit)}; {self.replicates:,} {self.scheme.words}"

    def _values(self, traces: Any, name: str) -> np.ndarray:
        if choice(name, "name", ("coef", "scaled_coef", "intercept")) == "scaled_coef":
            return divide(traces.coef, self.fit.parts.factor)
        return getattr(traces, name)

    def _ends(self, name: str, level: float, method: str | None) -> np.ndarray:
        values, estimate = self._values(self.draws, name), self._values(self.fit, name)
        left_out: Any = self.jackknife and functools.partial(self._values, self.jackknife, name)
        how = probability(level, "level"), quantiles.checked_method(method, self.scheme)
        return quantiles.ends(self.scheme, values, estimate, left_out, *how)

    def __repr__(self) -> str:
        return f"<RidgeBootstrap: {self._heading}>"


class _Refitter:
    at_once, trouble = 1, ""

    def __init__(self, fit: Ridge, source: RidgeSource, data: Data, runtime: Runtime) -> None:
        self.fit, self.model, self.data, self.runtime = fit, source.model, data, runtime
        self.by_rows = data.is_large and isinstance(data.table.cells, Source)
        self.size = min(stack_size(data.table.shape), max(1, 2**22 // fit.coef.size))

    def run(self, batches: list[Batch]) -> list[Traces]:
        return [self._fit(*batch) for batch in batches]

    def _fit(self, source: Any, numbers: np.ndarray) -> Traces:
        fit, model, weights, runtime = self.fit, self.model, self.data.row_weights, self.runtime
        if isinstance(source, Counts):
            cells, _, weights, rows = self.data.drawn(source.on_host(numbers, runtime))
            if weights is not None and np.count_nonzero(weights, axis=1).min() < 2:
                raise InputError("A resample has fewer than 2 rows with weight, so it has no fit.")
            table = Table(cells, range(rows.shape[1]), fit.column_names)
            model = model._replace(predictors=table, responses=model.responses[0][rows][:, None])
        else:
            # New errors leave the predictors as they are, so they are several responses of one fit.
            model = model._replace(responses=source.tables(numbers), several=True)
        how = (runtime if self.by_rows else runtime.alone).how
        parts = decomposition(RidgeSource(model, weights, how), fit.scaled)
        penalties = np.broadcast_to(fit.penalties, (len(numbers), len(fit.penalties)))
        found = replace(fit, parts=parts, penalties=penalties)
        runtime.progress.advance(len(numbers))
        constant = ((parts.factor == 0) & (fit.parts.factor > 0)).any(axis=1)
        return Traces(found.coef, found.intercept, constant)


def _errors(fit: Ridge, y: np.ndarray, data: Data, seed: int, scheme: str) -> Simulated:
    """About the least-squares fit, so that the replicates' mean is the trace itself."""
    if scheme == "counts":
        raise InputError("The 'counts' scheme is for correspondence analysis.")
    normal = scheme == "parametric"
    if fit.parts.freedom < 1 and not normal:
        raise InputError("Least squares leaves no residuals to resample. Use scheme='parametric'.")
    signal = replace(fit, penalties=np.zeros(1), source=None).predict(data.table)[0]
    roots = np.ones(len(y)) if data.row_weights is None else np.sqrt(data.row_weights)
    pool = None if normal else ((y - signal) * roots)[data.active]
    spread = divide(np.sqrt(fit.noise_variance), roots)
    return Simulated(data, seed, signal, spread, pool, max(fit.parts.freedom, 1))


def bootstrap_ridge(
    fit: Ridge,
    data: Any,
    row_weights: Any,
    request: Request,
    checkpoint: Any,
    memory: float,
    how: dict[str, Any],
) -> RidgeBootstrap:
    source = fit.single("bootstrap").source
    if data is None and row_weights is not None:
        raise InputError("row_weights= goes with data=, for a loaded ridge trace.")
    if data is not None:
        if not isinstance(data, tuple) or len(data) != 2:
            raise InputError("For a ridge trace, data= is the pair (X, y), or (formula, frame).")
        model = regression_model(*data)
        model = model._replace(predictors=new_rows(model.predictors, fit.column_names))
        weights = source.row_weights if source and row_weights is None else row_weights
        if model.predictors.is_stack or len(model.responses) > 1:
            raise InputError("data= needs the one table and the one response that were fitted.")
        weights = None if weights is None else as_row_weights(weights, model.predictors)
        source = RidgeSource(model._replace(several=False), weights, how)
    shrinkage.left_out(fit, source, slice(1), together=True)
    assert source is not None

    table, y = source.model.predictors, source.model.responses[0]
    rows, device = Data(table, None, source.row_weights), Together(how["device"], always=True)
    runtime = Runtime.choose(table.cells, device, how["dtype"], how["progress"])
    design = make_design(rows, request.shared(runtime), functools.partial(_errors, fit, y, rows))
    if (size := design.replicates * fit.coef.nbytes) > memory:
        raise InputError(
            f"{design.replicates:,} replicates of {fit.coef.size:,} coefficients take "
            f"{size / 1e9:.2g} GB. Use fewer penalties or replicates, or pass memory={size:_}."
        )
    like = Traces(fit.coef[None], fit.intercept[None], np.zeros(1, bool))
    job = Job(design, _Refitter(fit, source, rows, runtime), Collector(like, lambda x: x, {}))
    with runtime.running():
        settings = "ridge", fit.scaled, fit.penalties, fit.given_noise
        job.run(runtime, checkpoint, (table, y, source.row_weights), settings)
    boot = RidgeBootstrap(fit, design.scheme, job.part("draws"), job.part("jackknife"))
    for note in boot.notes:
        warn(note)
    return boot
