"""How many axes stand out from those of tables with independent columns."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime
from ..engine.host import one_off
from ..engine.lanes import Lane, in_lanes
from ..methods import Rows, refit
from ..methods.again import is_plain_pca
from ..results import Biplot
from ..results.constrained import Constrained
from ..results.linear import LinearModel
from ..results.records import divide, frozen, plain_values
from ..results.storage import Saved, storable
from ..results.summary import Sheet, Summarised
from ..tables import InputError, Table, as_table
from ..tables.arguments import flag, probability, whole_number
from ..tables.errors import counted
from .arguments import check_room, checked_count, checked_seed, refuse_unused
from .constraints import permute_constraints
from .resampling.data import Data
from .resampling.refitters import stack_size
from .resampling.simulate import generators
from .terms import resample_terms

if TYPE_CHECKING:
    from ..plot import Display


@storable
@dataclass(frozen=True, eq=False, repr=False)
class AxisTest(Summarised, Saved):
    """Each axis's share against those of tables with independent columns, and a `rank`."""

    _format_version = 3

    explained: np.ndarray
    """(axes,): each one's share of the table's total."""
    null: np.ndarray
    """(replicates, axes): the same for tables with independent columns."""
    level: float
    words: str

    @property
    def p_values(self) -> np.ndarray:
        """The table counts as one of the replicates, so none is 0."""
        beaten = self.null >= self.explained * (1 - 1e-9)
        return (1 + beaten.sum(axis=0)) / (1 + len(self.null))

    @property
    def thresholds(self) -> np.ndarray:
        """The `level` quantile of each axis's share under independence."""
        return np.quantile(self.null, self.level, axis=0)

    @property
    def rank(self) -> int:
        """The number of axes before the first that does not stand out."""
        return int(np.cumprod(self.p_values <= 1 - self.level + 1e-12).sum())

    def to_dict(self) -> dict[str, Any]:
        names = "explained", "thresholds", "p_values"
        return {"rank": self.rank} | plain_values(self, *names)

    def plot(self, ax: Any = None) -> Display:
        """Draw the shares against their thresholds."""
        from .. import plot

        return plot.scree_thresholds(self, ax)

    def sheet(self) -> Sheet:
        rows = [["Axis", "Explained", f"{100 * self.level:g}% threshold", "p", ""]]
        for i, parts in enumerate(zip(self.explained, self.thresholds, self.p_values, strict=True)):
            share, limit, p = parts
            kept = "kept" * (i < self.rank)
            rows.append([str(i + 1), f"{share:.2%}", f"{limit:.2%}", f"{p:.3g}", kept])
        more = ", which is all that were tested" * (self.rank == len(self.explained))
        found = f"{counted(self.rank, 'axis stands', 'axes stand')} out from {self.words}{more}."
        return Sheet("", [rows], [found])


def permutation_test(
    fit: Biplot | LinearModel,
    replicates: int = 999,
    seed: int | None = 0,
    data: Any = None,
    *,
    axes: int = 10,
    level: float = 0.95,
    normal: bool = False,
    weights: Any = None,
    term: Any = None,
    statistic: str = "pillai",
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> Any:
    """Test the leading `axes` against tables whose columns are shuffled, each on its own.

    A constrained fit gets a `ConstraintTest` instead, which shuffles the rows of its constraints,
    and a linear model gets a `TermTest`.

    Args:
        fit: The fit of one table, or the result of `jb.mlm`.
        replicates: The number of shuffled tables.
        seed: The same seed gives the same tables. None picks one at random.
        data, weights: The fitted table and its cell weights, which a loaded fit needs again.
        axes: How many to test, whatever the fit's rank.
        level: An axis stands out if its p-value is at most 1 - `level`.
        normal: Draw the columns from normal laws instead.
        term, statistic: For a linear model, as for `bootstrap_test`.
        device, dtype, progress: As for `pca`.
    """
    normal, axes = flag(normal, "normal"), whole_number(axes, "axes")
    level = probability(level, "level")
    if isinstance(fit, LinearModel):
        unused = {"data": data, "weights": weights, "normal": normal}
        refuse_unused(unused, {"normal": False}, "a linear model's test")
        how = device, dtype, progress
        return resample_terms(fit, replicates, seed, term, statistic, "permutation", how)
    unused = {"term": term, "statistic": statistic}
    refuse_unused(unused, {"statistic": "pillai"}, "a test of anything but the result of jb.mlm")
    count, seed = checked_count(replicates), checked_seed(seed)
    source = Data.of(fit, data, weights, device, "A test of the axes")
    runtime = Runtime.choose(source.table.cells, device, dtype, progress)
    if isinstance(fit, Constrained) and not normal:
        return permute_constraints(fit, source, count, seed, runtime)
    if not is_plain_pca(fit):
        raise InputError(
            f"There is no such test for {fit.words.title}. Use jb.bootstrap's intervals."
        )
    if (count + 1) * (1 - level) < 1 - 1e-9:
        least = int(np.ceil(1 / (1 - level) - 1 - 1e-9))
        raise InputError(f"A test at level {level:g} needs at least {least:,} replicates.")
    return _test_axes(fit, _NullTables(fit, source, normal), axes, count, seed, level, runtime)


def _test_axes(
    fit: Biplot,
    tables: _NullTables,
    axes: int,
    count: int,
    seed: int,
    level: float,
    runtime: Runtime,
) -> AxisTest:
    how = runtime.how
    own = Table(tables.columns.T, range(tables.columns.shape[1]), fit.column_names)
    observed = refit(fit, Rows(own, None, tables.row_weights), how, axes, robust=False)
    check_room(count, 8 * count * observed.rank)
    null, size = np.zeros((count, observed.rank)), stack_size(tables.shape)
    with runtime.running(), one_off(count * math.prod(tables.shape)):
        runtime.progress.begin("resampling", count)
        for start in range(0, count, size):
            numbers = np.arange(start, min(start + size, count))
            stack = tables.make(generators(seed, numbers), runtime)
            weights = tables.row_weights
            weights = None if weights is None else np.broadcast_to(weights, stack.shape[:-1])
            changes: dict[str, Any] = {"center": "none"} if tables.triangular else {}
            shares = refit(observed, Rows(as_table(stack), None, weights), how, **changes).explained
            null[numbers, : shares.shape[1]] = shares
            runtime.progress.advance(len(numbers))
    kind = "normal noise" if tables.normal else "shuffled columns"
    words = f"{counted(count, 'table')} of {'randomly signed cells' if tables.flips else kind}"
    return AxisTest(observed.explained, frozen(null), level, words)


def parallel_analysis(fit: Biplot, *arguments: Any, **options: Any) -> AxisTest:
    """Horn's method: `permutation_test` against normal columns of the same variances.

    It takes the same arguments, apart from `normal`.
    """
    return permutation_test(fit, *arguments, normal=True, **options)


class _NullTables:
    """A weighted fit's ranks are not nested, so its test is of the plain fit to its deviations
    from the means, times the roots of their weights. Gaps are 0 there, and keep their places."""

    def __init__(self, fit: Biplot, data: Data, normal: bool) -> None:
        weighting, active = fit.weighting, np.ones(len(fit.row_names), bool)
        self.row_weights, self.normal = fit.row_weights, normal
        if fit.row_weights is not None:
            active = fit.row_weights > 0
            self.row_weights = fit.row_weights[active]
        means = fit.transform if weighting is None else weighting.baseline
        z = np.asarray(data.cells, np.float64)
        z = (z if means.row_offset is None else z - means.row_offset[:, None]) - means.offset
        w = data.observed()
        if fit.robust_weights is not None:
            # The fit's own weights favour its axes, even in noise. Clipping each column does not.
            seen = np.where(w > 0, z, np.nan)
            z = z - (middle := np.nanmedian(seen, axis=0))
            reach = 4.5 * np.nanmedian(abs(seen - middle), axis=0)
            z = np.clip(z, *np.outer([-1, 1], np.where(reach > 0, reach, np.inf)))
        # Weighted cells are not exchangeable, but their signs are.
        self.flips = data.weights is not None
        self.present = (w > 0)[active].T
        self.columns = (np.where(w > 0, z, 0) * np.sqrt(w / w.max()))[active].T.copy()
        self.columns *= (fit.transform.scale > 0)[:, None]

        (p, n), self.whole = self.columns.shape, bool(self.present.all())
        cells = self.present.sum(axis=1, keepdims=True)
        self.mean = divide(self.columns.sum(axis=1, keepdims=True), cells)
        squares = np.square((self.columns - self.mean) * self.present).sum(axis=1, keepdims=True)
        self.deviation = np.sqrt(divide(squares, cells - 1))
        is_wishart = self.whole and self.row_weights is None and means.center == "columns"
        self.triangular = normal and not self.flips and is_wishart and n > p > 1
        self.shape = (p if self.triangular else n), p

    def make(self, streams: list[np.random.Generator], runtime: Runtime) -> Table:
        cells = np.empty((len(streams), *self.shape))
        lanes = min(runtime.workers if cells[0].size > 2**12 else 1, len(streams))

        def work(lane: Lane) -> None:
            for i in range(lane.number, len(cells), lanes):
                lane.check()
                cells[i] = self._one(streams[i]).T

        in_lanes(work, lanes, runtime)
        return Table(cells, *map(range, self.shape))

    def _one(self, stream: np.random.Generator) -> np.ndarray:
        p, n = self.columns.shape
        if self.triangular:
            # Bartlett's factor has the sums of products of n centred normal rows, in only p.
            factor = np.tril(stream.standard_normal((p, p)), -1)
            factor[np.diag_indices(p)] = np.sqrt(stream.chisquare(n - 1 - np.arange(p)))
            return factor * self.deviation
        if self.flips:
            return self.columns * stream.choice([-1, 1], (p, n))
        if self.normal:
            return (self.mean + self.deviation * stream.standard_normal((p, n))) * self.present
        if self.whole:
            return stream.permuted(self.columns, axis=1)
        shuffled = np.zeros((p, n))
        for new, old, present in zip(shuffled, self.columns, self.present, strict=True):
            new[present] = stream.permutation(old[present])
        return shuffled
