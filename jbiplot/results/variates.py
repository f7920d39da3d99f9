"""Canonical variates: of one term of a linear model, and of two sets of variables."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime, axis_signs, project_rows
from ..tables import InputError, Names, Table
from ..tables.align import new_rows
from ..tables.groups import Groups
from .hypotheses import Hypothesis, dimension_table, dimension_tests
from .records import divide, frozen, plain_values
from .storage import Saved, storable
from .summary import Rows, Sheet, Summarised, cells

if TYPE_CHECKING:
    from ..plot import Display
    from .linear import LinearModel

_SEQUENTIAL = "Each test is that this axis and all later ones are 0."


def structure_of(root: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The correlations (p, k) of variables with their combinations, from a `root` of their sums."""
    scores = root @ coefficients
    return divide(root.T @ scores, np.outer(*(np.linalg.norm(x, axis=0) for x in (root, scores))))


def _listed(title: str, names: Names, values: np.ndarray) -> Rows:
    head = [title, *(f"Can{k + 1}" for k in range(min(6, values.shape[1])))]
    each = zip(names[:30], values, strict=False)
    return [head, *([str(name), *cells(own[:6], ".3f")] for name, own in each)]


@dataclass(frozen=True, eq=False, repr=False)
class CanonicalTerm(Summarised):
    """As in R's candisc. The variates have variance 1 in the residuals."""

    model: LinearModel
    hypothesis: Hypothesis

    def __post_init__(self) -> None:
        if self.hypothesis.mixing is not None:
            raise InputError("A canonical analysis needs a hypothesis without M.")

    @property
    def eigenvalues(self) -> np.ndarray:
        return self.hypothesis.eigenvalues

    @property
    def explained(self) -> np.ndarray:
        return frozen(divide(self.eigenvalues, self.eigenvalues.sum()))

    @property
    def correlations(self) -> np.ndarray:
        return frozen(np.sqrt(self.eigenvalues / (1 + self.eigenvalues)))

    @cached_property
    def coefficients(self) -> np.ndarray:
        """(p, k): the scores are the centred responses times these."""
        found = self.hypothesis.eigenvectors * np.sqrt(self.model.divisor)
        return frozen(found * axis_signs(structure_of(self.model.reduced.y[1:], found)))

    @property
    def standardized_coefficients(self) -> np.ndarray:
        deviations = np.sqrt(self.model.E.diagonal() / self.model.divisor)
        return frozen(self.coefficients * deviations[:, None])

    @cached_property
    def structure(self) -> np.ndarray:
        """(p, k): the responses' correlations with the scores, over all rows."""
        return frozen(structure_of(self.model.reduced.y[1:], self.coefficients))

    @cached_property
    def scores(self) -> np.ndarray:
        """(n, k)"""
        rows = self.model.rows
        weights = np.pad(self.coefficients, ((rows.slopes, 0), (0, 0)))
        return frozen(rows.combined(weights, np.r_[rows.origin[: rows.slopes], self.model.center]))

    @cached_property
    def _grouped(self) -> tuple | None:
        design, name = self.model.design, self.hypothesis.name
        term = name if name in design.term_names else None
        parts = design.factors if term is None else design.terms[design.term_names.index(name)]
        return self.model.cells.grouped(design, term) if set(parts) & set(design.factors) else None

    @property
    def group_names(self) -> tuple[str, ...]:
        """The levels of the term's factors; for a contrast, the model's cells."""
        return tuple(self._grouped[0]) if self._grouped else ()

    @property
    def means(self) -> np.ndarray:
        """(groups, k): of the scores."""
        means = self._grouped[1] if self._grouped else self.model.cells.means[:0]
        return frozen((means - self.model.center) @ self.coefficients)

    @property
    def groups(self) -> Groups | None:
        if self._grouped is None:
            return None
        title = self.hypothesis.name * (self.hypothesis.name in self.model.terms)
        return Groups(self._grouped[2][self.model.rows.codes], self._grouped[0], title)

    @property
    def tests(self) -> np.ndarray:
        """(k, 5): Wilks's statistic, F, its two df and p, that an axis and all later ones are 0."""
        own = self.hypothesis
        return dimension_tests(self.eigenvalues, len(own.error_root), own.df, own.error_df)

    def to_dict(self) -> dict[str, Any]:
        names = "eigenvalues", "explained", "correlations", "coefficients", "structure", "means"
        found = plain_values(self, *names, "tests")
        return found | {"group_names": list(self.group_names)}

    def sheet(self) -> Sheet:
        tables = [
            dimension_table("Can", self.eigenvalues, self.tests),
            _listed("Structure", self.model.response_names, self.structure),
            *[_listed("Means", self.group_names, self.means)] * bool(self.group_names),
        ]
        return Sheet(f"Canonical analysis of {self.hypothesis.name}", tables, [_SEQUENTIAL])

    def plot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw the scores by group, with the structure. See `jbiplot.plot.canonical_scores`."""
        from .. import plot

        return plot.canonical_scores(self, ax, dims, **options)

    def plot_he(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw the HE plot of the scores, with the structure. See `jbiplot.plot.canonical_he`."""
        from .. import plot

        return plot.canonical_he(self, ax, dims, **options)


@storable
@dataclass(frozen=True, eq=False, repr=False)
class CanonicalCorrelation(Summarised, Saved):
    """The result of `jb.cancor`: pairs of variates of two tables, each with variance 1."""

    eigenvalues: np.ndarray
    """(k,): r^2 / (1 - r^2) for each of the `correlations`."""
    x_names: Names
    y_names: Names
    x_center: np.ndarray
    y_center: np.ndarray
    x_coef: np.ndarray
    y_coef: np.ndarray
    x_structure: np.ndarray
    """(columns, k): their correlations with their own set's variates."""
    y_structure: np.ndarray
    tests: np.ndarray
    """(k, 5): Wilks's statistic, F, its two df and p, that an axis and all later ones are 0."""
    count: int
    notes: tuple[str, ...] = ()
    source: tuple[Table, Table, dict] | None = field(default=None, metadata={"stored": False})

    @property
    def correlations(self) -> np.ndarray:
        return frozen(np.sqrt(self.eigenvalues / (1 + self.eigenvalues)))

    @property
    def p_values(self) -> np.ndarray:
        return self.tests[:, 4]

    @property
    def redundancy(self) -> np.ndarray:
        """(2, k): the share of X's and of Y's standardised variance in the other set's variates."""
        held = [np.square(x).mean(axis=0) for x in (self.x_structure, self.y_structure)]
        return frozen(held * self.correlations**2)

    @cached_property
    def x_scores(self) -> np.ndarray:
        return self._scores(0, None)

    @cached_property
    def y_scores(self) -> np.ndarray:
        return self._scores(1, None)

    def project(self, X: Any, Y: Any) -> tuple[np.ndarray, np.ndarray]:
        """The variates of new rows."""
        x, y = new_rows(X, self.x_names), new_rows(Y, self.y_names)
        if x.is_stack or y.is_stack:
            raise InputError("New rows come as one table for X and one for Y, not as stacks.")
        return self._scores(0, x), self._scores(1, y)

    def _scores(self, side: int, table: Any) -> np.ndarray:
        if table is None and self.source is None:
            raise InputError("This result was saved without its rows. Use project(X, Y).")
        table = self.source[side] if table is None and self.source else table
        how = self.source[2] if self.source else dict.fromkeys(["device", "dtype", "progress"])
        center, coef = (self.y_center, self.y_coef) if side else (self.x_center, self.x_coef)
        runtime = Runtime.choose(table.cells, **how)
        return frozen(project_rows(table, runtime, "columns", center, 1 + 0 * center, coef)[0])

    def to_dict(self) -> dict[str, Any]:
        names = "correlations", "x_coef", "y_coef", "x_structure", "y_structure", "redundancy"
        found = plain_values(self, *names, "tests", "p_values")
        return found | {name: list(getattr(self, name)) for name in ("x_names", "y_names", "notes")}

    def sheet(self) -> Sheet:
        tables = [
            dimension_table("Can", self.eigenvalues, self.tests),
            _listed("Structure of X", self.x_names, self.x_structure),
            _listed("Structure of Y", self.y_names, self.y_structure),
        ]
        sizes = f"{len(self.x_names):,} and {len(self.y_names):,} columns in {self.count:,} rows"
        return Sheet(f"Canonical correlation of {sizes}", tables, [_SEQUENTIAL, *self.notes])

    def plot(self, ax: Any = None, dims: Any = None) -> Display:
        """Draw both sets' correlations with Y's variates."""
        from .. import plot

        return plot.correlation_circle(self, ax, dims)

    def plot_scores(self, ax: Any = None, dim: int = 0) -> Display:
        """Draw one pair of variates against each other."""
        from .. import plot

        return plot.paired_variates(self, ax, dim)
