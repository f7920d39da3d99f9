"""Maps of distances and kernels, with their variables."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..engine import Runtime
from ..tables import InputError
from ..tables.align import dimensions_of, positions_of
from ..tables.errors import counted
from ..transforms.similarity import Similarity
from .biplot import Biplot
from .parts import Points
from .quality import Quality
from .records import divide, frozen
from .storage import storable
from .summary import Report

if TYPE_CHECKING:
    from ..plot import Display

_GRID = 601
_NAMES = {x: x for x in ("precomputed", "polynomial", "linear")} | {
    "rbf": "RBF",
    "sqrt-manhattan": "square-root Manhattan",
    "sqrt-gower": "square-root Gower",
}


class Trajectory(NamedTuple):
    """The places of a row that has its means in all other variables."""

    name: str
    values: np.ndarray
    points: np.ndarray
    """(m, dims)"""
    feet: np.ndarray
    """Where the circle on a point and the origin cuts this curve, it predicts that value."""
    squares: np.ndarray
    """Each row's squared distance from the centroid, in all dimensions."""
    observed: np.ndarray
    """Which values lie within the data's range, or a twentieth past it."""

    def predict(self, points: np.ndarray) -> np.ndarray:
        """The value whose row is nearest to each of the `points` (n, dims), in all dimensions."""
        costs = self.squares - 2 * points @ self.points.T
        best = costs.argmin(axis=1)
        i = best.clip(1, len(self.values) - 2)
        low, middle, high = (costs[np.arange(len(i)), i + step] for step in (-1, 0, 1))
        shift = divide(low - high, 2 * (low - 2 * middle + high)).clip(-1, 1)
        return self.values[best] + np.where(best == i, shift, 0) * (self.values[1] - self.values[0])


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Map(Biplot):
    """`loadings` are the regressions of any variables on the scores."""

    similarity: Similarity
    trace: float
    row_means: np.ndarray
    """(n,): of the products, before they are centred."""
    all_eigenvalues: np.ndarray | None = None
    lowest_eigenvalue: float = 0.0
    """Without `all_eigenvalues`, the lowest is no higher than this."""
    correction: str = ""
    constant: float = 0.0
    stress: float | None = None
    """Kruskal's: the root of the squared errors over the squared distances."""
    stresses: np.ndarray | None = None
    """Of each start."""
    settled: bool = True

    is_terminal = True

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """Of the doubly centred matrix: the axes' sums of squares."""
        return frozen(self._axis_squares)

    @cached_property
    def quality(self) -> MapQuality:
        return MapQuality(self)

    @property
    def total(self) -> Any:
        return self.trace

    @property
    def converged(self) -> Any:
        return self.settled

    @property
    def negative_eigenvalues(self) -> np.ndarray:
        if (every := self.all_eigenvalues) is None:
            raise InputError("For so many objects, ask for all eigenvalues with spectrum=True.")
        return every[every < -1e-9 * every[0]]

    @property
    def gof(self) -> tuple[float, float]:
        """The axes' shares of all eigenvalues' sizes, and of the positive ones, as in R."""
        negative, held = self.negative_eigenvalues.sum(), self.eigenvalues.sum()
        return float(held / (self.trace - 2 * negative)), float(held / (self.trace - negative))

    def place_rows(self, data: Any, weights: Any, how: tuple) -> Points:
        if weights is not None:
            raise InputError(f"{self.words.title} places rows without cell weights.")
        rows, names = self.similarity.encode(data)
        return Points(names, *map(frozen, self._placed(rows, Runtime.choose(rows, *how))))

    def _placed(self, rows: np.ndarray, runtime: Runtime) -> tuple[np.ndarray, np.ndarray]:
        """Gower's formula for adding a point, from which a stress map then iterates."""
        own, scores = self.similarity, self.rows.coordinates
        averaging = np.full(len(scores), 1 / len(scores))
        vectors = np.vstack([(scores / np.square(self.singular_values)).T, averaging])
        products = own.products(rows, vectors, runtime)
        if not np.isfinite(products).all():
            raise InputError("A new row has no variable in common with one of the fitted rows.")
        found = products[:, :-1] - vectors[:-1] @ self.row_means
        squares = own.own_values(rows) - 2 * products[:, -1] + self.row_means.mean()
        if self.stress is not None:
            pairs = own.pairs(rows, runtime)
            # The stress of one point has several minima, so its nearest neighbour is a start too.
            points = np.stack([found, scores[pairs.values().argmin(axis=1)]], axis=1)
            for _ in range(2000):
                errors, moved = pairs.guttman(points, np.stack([scores.T] * 2))
                before, points = points, moved / len(scores)
                if abs(points - before).max() < 1e-9 * abs(scores).max():
                    break
            found = points[np.arange(len(points)), errors.argmin(axis=1)]
        return found, squares

    def trajectories(self, columns: Any = None, dims: Any = None) -> dict[str, Trajectory]:
        """Gower's nonlinear axes of the numeric `columns`, well past their observed ranges."""
        own = self.similarity
        if own.features is None or self.stress is not None or self.rotation is not None:
            raise InputError(
                "Trajectories need an unrotated classical map that was made from data."
            )
        x, dims = own.features, dimensions_of(slice(2) if dims is None else dims, range(self.rank))
        marks = np.array([bool(known) for known in own.levels] or [False] * x.shape[1])
        usable = np.flatnonzero(~marks & (np.fmax.reduce(x) > np.fmin.reduce(x)))
        chosen = usable if columns is None else positions_of(columns, own.names, "column")
        if not len(chosen) or not np.isin(chosen, usable).all():
            raise InputError("Trajectories are of numeric columns that vary.")
        typical = np.array(list(map(_typical, x.T, marks.tolist(), strict=True)))
        runtime = Runtime.choose(x, None, None, False)
        found = (self._trajectory(j, x[:, j], typical, dims, runtime) for j in chosen.tolist())
        return {trajectory.name: trajectory for trajectory in found}

    def _trajectory(
        self, j: int, column: np.ndarray, typical: np.ndarray, dims: Any, runtime: Runtime
    ) -> Trajectory:
        own = self.similarity
        low, high = np.nanmin(column), np.nanmax(column)
        start = low - (high - low) / 2
        if own.kind in ("clark", "bray-curtis"):
            start = max(start, min(1e-3 * high, low))
        values = np.linspace(start, high + (high - low) / 2, _GRID)
        rows = np.tile(typical, (_GRID, 1))
        rows[:, j] = values
        points, squares = self._placed(rows, runtime)
        points = points[:, dims]
        # Distances with kinks have no derivative at the data, so take it over a stretch.
        reach = 18 if own.kind.endswith(("manhattan", "gower", "curtis", "laplacian")) else 1
        before, after = np.clip(np.arange(_GRID) + np.array([[-reach], [reach]]), 0, _GRID - 1)
        along = points[after] - points[before]
        steps = divide(squares[after] - squares[before], 2 * np.square(along).sum(axis=1))
        return Trajectory(
            name=f"x{j}" if isinstance(own.names, range) else str(own.names[j]),
            values=values / own.factor[j] + own.offset[j],
            points=points,
            feet=along * steps[:, None],
            squares=squares,
            observed=abs(values - (low + high) / 2) <= 0.55 * (high - low),
        )

    def plot_trajectories(self, ax: Any = None, dims: Any = (0, 1), **options: Any) -> Display:
        """Draw the nonlinear biplot. `jbiplot.plot.nonlinear_biplot` has the options."""
        from .. import plot

        return plot.nonlinear_biplot(self, ax, dims, **options)

    def details(self) -> list[str]:
        own = self.similarity
        name = _NAMES.get(own.kind, own.kind.title())
        details = [f"{name} {'distances' if own.is_distance else 'kernel'}"]
        details += ["least stress"] * (self.stress is not None)
        if self.correction:
            details.append(f"{self.correction.title()} constant {self.constant:.6g}")
        return details

    def report(self) -> Report:
        remarks, values = [], ["lowest_eigenvalue", "constant"]
        if self.stresses is not None:
            hits = int((self.stresses <= self.stresses.min() * (1 + 1e-4) + 1e-9).sum())
            remarks.append(
                f"Stress {self.stress:.5f}, reached by {hits} of "
                f"{counted(len(self.stresses), 'start')}."
            )
            values = ["stress", "stresses"]
        elif self.lowest_eigenvalue < -1e-9 * self.eigenvalues[0]:
            if self.all_eigenvalues is None:
                found = f"An eigenvalue is {self.lowest_eigenvalue:.3g} or lower"
            else:
                count = counted(len(self.negative_eigenvalues), "eigenvalue is", "eigenvalues are")
                found = f"{count} negative, down to {self.lowest_eigenvalue:.5g}"
            remarks.append(
                f"{found}: no Euclidean map is exact, and shares of the trace can pass 100%."
            )
        if self.all_eigenvalues is not None:
            values.append("all_eigenvalues")
        return Report((), remarks, values)


def _typical(column: np.ndarray, is_category: bool) -> float:
    """The commonest code, or the mean."""
    known = column[~np.isnan(column)]
    if is_category:
        return float(np.bincount(known.astype(int)).argmax())
    return float(known.mean()) if len(known) else 0.0


class MapQuality(Quality):
    @cached_property
    def sample_predictivity(self) -> np.ndarray:
        """NaN for an object that the map puts farther from the centroid than it is."""
        held, whole = np.square(self._fit.scores).sum(axis=1), self._fit.rows.squares
        is_share = held <= whole * (1 + 1e-6) + 1e-12 * whole.max()
        return frozen(np.where(is_share, divide(held, whole).clip(0, 1), np.nan))
