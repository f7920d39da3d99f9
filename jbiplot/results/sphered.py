"""Views of sphered data: invariant coordinates, projection pursuit and tours."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime, axis_signs
from ..tables import InputError, Names, Table
from ..tables.align import dimensions_of
from ..tables.arguments import probability, whole_number
from ..tables.errors import counted
from ..transforms import Standardization
from .biplot import Biplot
from .parts import Points, Spectrum
from .radii import chi_squared
from .records import frozen, plain, plain_values
from .storage import Saved, storable
from .summary import Report, Sheet, Summarised, cells

if TYPE_CHECKING:
    from ..plot import Display, Page


@storable
@dataclass(frozen=True, eq=False)
class Sphering:
    transform: Standardization
    whitening: np.ndarray
    """(p, p): turns the standardised rows into rows whose scatter is the identity."""
    row_names: Names
    column_names: Names

    def view(
        self,
        kind: Any,
        method: str,
        axes: np.ndarray,
        table: Table,
        runtime: Runtime,
        /,
        **own: Any,
    ) -> Any:
        """The biplot of the sphered `table` on orthonormal `axes` (p, k)."""
        loadings, (n, p) = np.linalg.solve(self.whitening.T, axes), table.shape
        signs = axis_signs(loadings)
        projector, k = frozen(self.whitening @ axes * signs), axes.shape[1]
        scores, squares = self.transform.project_rows(table, projector, runtime)
        s, null = frozen(np.full(k, np.sqrt(n - 1))), frozen(np.zeros(k, bool))
        loss = float((n - 1) * (p - np.square(loadings).sum()))
        return kind(
            method,
            "form",
            self.transform,
            Spectrum(s, 0.0, loss, 0.0, "sphered", null, runtime.dtype.name),
            Points(table.row_names, frozen(scores), frozen(squares)),
            Points(table.column_names, frozen(loadings * signs), frozen(np.full(p, n - 1.0))),
            projector=projector,
            **own,
        )


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Projection(Biplot):
    """Scores have variance 1, and loadings are the variables' correlations with them."""

    values: np.ndarray
    whole: float
    description: str

    is_terminal = True

    @property
    def eigenvalues(self) -> np.ndarray:  # type: ignore[override]
        return self.values if self.rotation is None else frozen(self.values @ self.rotation**2)

    @property
    def explained(self) -> np.ndarray:  # type: ignore[override]
        return frozen(self.eigenvalues / self.whole)

    def axis_note(self, i: int) -> str:
        return f"{self.words.eigenvalue.lower()} {self.eigenvalues[i]:.3g}"

    def near_ties(self) -> np.ndarray:
        return np.zeros(self.rank, bool)

    def details(self) -> list[str]:
        return [self.description]


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class InvariantCoordinates(Projection):
    kurtoses: np.ndarray
    """(p,): of all components, decreasing."""
    unmixing: np.ndarray
    """(p, p): a row for each, in the data's own units."""
    components: tuple[int, ...]
    """Those that are the axes."""
    table: Table | None = field(default=None, metadata={"stored": False})

    def all_scores(self, components: Any = None) -> np.ndarray:
        """(n, k): of any components, by default all."""
        if self.table is None:
            raise InputError("This result was saved without its rows. Use project, or unmixing.")
        chosen = self.unmixing[self._components(components)]
        runtime = Runtime.choose(self.table.cells, None, None, False)
        projector = (chosen * self.transform.scale).T
        return self.transform.project_rows(self.table, projector, runtime)[0]

    def _components(self, components: Any) -> np.ndarray:
        return dimensions_of(components, range(len(self.kurtoses)))

    def nonnormal(self, alpha: float = 0.05) -> list[int]:
        """The components at either end that D'Agostino and Pearson's test finds not normal.

        The jth from an end is tested at alpha / j. Extreme components look less normal than
        others by chance, so this is liberal where there are few rows for each column.
        """
        from scipy.stats import normaltest

        if len(self.row_names) < 20:
            raise InputError("The test of normality needs at least 20 rows.")
        limits = probability(alpha, "alpha") / np.arange(1, len(self.kurtoses) + 1)
        p = normaltest(self.all_scores()).pvalue
        first, last = np.cumprod(p < limits), np.cumprod(p[::-1] < limits)
        return np.flatnonzero(first | last[::-1]).tolist()

    def outlier_distances(self, components: Any = None) -> np.ndarray:
        """(n,): squared distances from the centre in some components, by default the axes."""
        scores = self.scores if components is None else self.all_scores(components)
        return np.square(scores).sum(axis=1)

    def outliers(self, level: float = 0.975, components: Any = None) -> np.ndarray:
        """(n,): which of those pass the chi-squared quantile."""
        count = self.rank if components is None else len(self._components(components))
        return self.outlier_distances(components) > chi_squared(probability(level, "level"), count)

    def report(self) -> Report:
        shown = np.unique([*range(len(self.kurtoses))[:6], *range(len(self.kurtoses))[-6:]])
        rows = [
            ["Component", *(str(i + 1) for i in shown)],
            ["Kurtosis", *cells(self.kurtoses[shown])],
        ]
        remark = f"The axes are components {', '.join(str(i + 1) for i in self.components)}."
        return Report([rows], [remark], ("kurtoses", "unmixing", "components"))


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Pursuit(Summarised, Saved):
    """The solutions are in order, the best first."""

    index: str
    sphering: Sphering
    bases: np.ndarray
    """(starts, dimensions, p): orthonormal in the sphered space."""
    values: np.ndarray
    traces: np.ndarray
    """(starts, steps): the index during each climb, and then NaN."""
    converged: np.ndarray
    source: Table | None = field(default=None, metadata={"stored": False})

    @cached_property
    def cosines(self) -> np.ndarray:
        """(starts, starts): between solutions; for planes, the root mean square of their two."""
        s, d, p = self.bases.shape
        products = np.square(self.bases.reshape(-1, p) @ self.bases.reshape(-1, p).T)
        return frozen(np.sqrt(products.reshape(s, d, s, d).sum(axis=(1, 3)) / d).clip(0, 1))

    @cached_property
    def distinct(self) -> np.ndarray:
        """The first of each set of solutions with cosines above 0.99."""
        return frozen(np.flatnonzero(~np.tril(self.cosines > 0.99, -1).any(axis=1)))

    def _view(self, axes: np.ndarray, values: np.ndarray, description: str) -> Projection:
        if self.source is None:
            raise InputError("This result was saved without its rows. Fit it again to draw them.")
        runtime = Runtime.choose(self.source.cells, None, None, False)
        own = {
            "values": frozen(values),
            "whole": float(self.bases.shape[1]),
            "description": description,
        }
        return self.sphering.view(Projection, "pursuit", axes, self.source, runtime, **own)

    def view(self, solution: int = 0) -> Projection:
        """The biplot of one solution."""
        (i,) = dimensions_of([solution], range(len(self.bases)))
        return self._view(
            self.bases[i].T, np.ones(self.bases.shape[1]), f"{self.index} {self.values[i]:.4g}"
        )

    def average(self, rank: int | None = None) -> Projection:
        """The biplot on the leading eigenvectors of the solutions' mean projector.

        The default rank is that whose projector, over the root of its rank, is closest to theirs.
        """
        rows = self.bases.reshape(-1, self.bases.shape[2])
        values, axes = (x[..., ::-1] for x in np.linalg.eigh(rows.T @ rows / len(self.bases)))
        best = int((values.cumsum() / np.sqrt(np.arange(len(values)) + 1)).argmax()) + 1
        rank = best if rank is None else min(whole_number(rank, "rank"), int((values > 1e-9).sum()))
        return self._view(
            axes[:, :rank], values[:rank], f"the mean of {len(self.bases):,} solutions"
        )

    def to_dict(self) -> dict[str, Any]:
        unmixing = (self.sphering.whitening / self.sphering.transform.scale[:, None]).T
        found = plain_values(self, "values", "converged", "distinct")
        return found | {"index": self.index, "directions": plain(self.bases @ unmixing)}

    def sheet(self) -> Sheet:
        rows = [["Solution", "Index", "Starts", "Cosine with the best"]]
        for i in self.distinct[:10]:
            starts = (self.cosines[i] > 0.99).sum()
            rows.append([str(i), f"{self.values[i]:.5g}", str(starts), f"{self.cosines[i, 0]:.2f}"])
        remarks = [f"{len(self.distinct):,} distinct. Noise has optima too: see jb.pursuit_test."]
        if stuck := int((~self.converged).sum()):
            remarks.append(f"{counted(stuck, 'start')} did not converge.")
        starts, dimensions = self.bases.shape[:2]
        size = f"{counted(dimensions, 'dimension')}, from {counted(starts, 'start')}"
        return Sheet(f"Projection pursuit by {self.index} in {size}", [rows], remarks)

    def plot(self) -> Display:
        """Draw the climbs, the ordered index values and the cosines between solutions."""
        from .. import plot

        return plot.pursuit_diagnostics(self)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class Tour(Saved):
    """Unlike other results it is saved with its rows, since they are what it shows."""

    _format_version = 3

    cells: np.ndarray
    """(n, p): standardised, or for a guided tour sphered."""
    row_names: Names
    column_names: Names
    bases: np.ndarray
    """(frames, p, 2), orthonormal."""
    values: np.ndarray | None = None
    """A guided tour's index in each frame."""
    index: str = ""

    def animate(self, groups: Any = None) -> Any:
        """An animation to show in a notebook, or to `.save` as .gif or .html."""
        from .. import plot

        return plot.TourDisplay(self, groups)

    def interactive(self, groups: Any = None) -> Page:
        """The tour as a page for a browser or a notebook."""
        from .. import plot

        return plot.as_page(self.animate, groups=groups)

    def __repr__(self) -> str:
        kind = "Guided" if self.index else "Grand"
        return f"<{kind} tour of {len(self.bases):,} frames: use .animate()>"
