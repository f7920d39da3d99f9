"""The multivariate linear model."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError
from ..tables.arguments import choice, probability
from ..tables.formula import Columns
from ..transforms.bases import triangle_of
from ..transforms.design import INTERCEPT, Design
from . import contrasts, linear_report
from .ellipsoid import Ellipsoid
from .hypotheses import Hypothesis, Test
from .observations import Cells, Observations
from .radii import f_radius
from .records import frozen, within_range
from .reduced import Reduced
from .storage import Saved, storable
from .summary import Sheet, Summarised, Text
from .variates import CanonicalTerm

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display


def _title(name: Any, otherwise: str) -> str:
    if not isinstance(name, str | None):
        raise InputError(f"name must be text, not {name!r:.60}.")
    return name or otherwise


@storable
@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Summarised, Saved):
    """The result of `jb.mlm`: a linear model of several responses, with the tests of its terms.

    Wherever a `term` is asked for, a contrast's name or a `Hypothesis` will do as well.
    """

    formula: str
    response_names: tuple[str, ...]
    design: Design
    reduced: Reduced
    cells: Cells
    ss_type: int
    count: int
    """Of the rows with a positive weight."""
    weighted: bool = False
    contrast_names: tuple[str, ...] = ()
    """One for each of the `contrast_rows`."""
    contrast_rows: np.ndarray | None = None
    robust_weights: np.ndarray | None = None
    """(n,): from 0 to 1."""
    inflation: float = 1.0
    """What a robust fit's H is divided by, since its weights come from the data."""
    row_names: Any = ()
    notes: tuple[str, ...] = ()
    source: Observations | None = field(default=None, metadata={"stored": False})

    @property
    def terms(self) -> tuple[str, ...]:
        """Those of the MANOVA table, which has the intercept only under type III or if alone."""
        names = self.design.term_names
        return tuple(x for x in names if x != INTERCEPT or self.ss_type == 3 or len(names) == 1)

    @cached_property
    def span(self) -> tuple[np.ndarray, np.ndarray]:
        return self.reduced.span(np.ones(len(self.design.owners), bool))

    @property
    def error_df(self) -> int:
        return self.count - self.span[0].shape[1]

    @property
    def divisor(self) -> float:
        """Turns E into the covariance of a row of mean weight."""
        return self.error_df * float(self.cells.mass.sum()) / self.count

    @cached_property
    def error_root(self) -> np.ndarray:
        basis, y = self.span[0], self.reduced.y
        return triangle_of(y - basis @ (basis.T @ y))

    @property
    def E(self) -> np.ndarray:
        """(p, p): the residuals' weighted sums of squares and products."""
        return frozen(self.error_root.T @ self.error_root)

    @property
    def H(self) -> dict[str, np.ndarray]:
        """The same for each term and named contrast."""
        return {name: self[name].H for name in self.tested}

    @property
    def tested(self) -> tuple[str, ...]:
        return *self.terms, *dict.fromkeys(self.contrast_names)

    @property
    def center(self) -> np.ndarray:
        """(p,): the responses' means."""
        return frozen(self.reduced.y[0] / np.sqrt(self.cells.mass.sum()))

    @cached_property
    def solution(self) -> np.ndarray:
        """(q, p): coefficients of the design's own columns."""
        return self.span[1] @ (self.span[0].T @ self.reduced.y)

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        return self.design.coefficient_names

    @cached_property
    def dependences(self) -> tuple[np.ndarray, Any]:
        return self.reduced.aliased(self.span[1], self.design.reported)

    @property
    def aliased(self) -> tuple[str, ...]:
        """The coefficients that the data cannot tell from earlier ones, and which are set to 0."""
        return tuple(self.coefficient_names[j] for j in sorted(self.dependences[1]))

    @cached_property
    def coef(self) -> np.ndarray:
        """(q, p): in the formula's coding, which by default is against each first level."""
        found = np.linalg.solve(self.design.reported, self.solution)
        null, places = self.dependences
        return frozen(found - null.T @ found[places])

    @property
    def rows(self) -> Observations:
        if self.source is None:
            raise InputError("This model was saved without its rows. Fit it again to use them.")
        return self.source

    @cached_property
    def residuals(self) -> np.ndarray:
        """(n, p): for the `row_names`."""
        return frozen(self.rows.residuals(self.design, self.cells, self.solution))

    @property
    def fitted(self) -> np.ndarray:
        return frozen(self.rows.responses() - self.residuals)

    @within_range
    def predict(self, data: Any) -> np.ndarray:
        """(m, p): the fitted values for the rows of another frame."""
        x = self.design.rows_of(self.rows.formula.variables(Columns(data), fitting=False))
        contrasts.check_estimable(self, x, "A row of the new data")
        return x @ self.solution

    def means(self, term: str) -> pd.DataFrame:
        """The observed means for each level of a term's factors."""
        import pandas as pd

        labels, means, _ = self.cells.grouped(self.design, self.design.find(term))
        return pd.DataFrame(means, pd.Index(labels, name=term), self.response_names)

    def columns_of(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the design's columns that a term's test takes as given, and of its own."""
        design = self.design
        own = design.term_names.index(term)
        if self.ss_type == 1:
            given = design.owners < own
        else:
            above = [set(design.terms[own]) < set(x) and self.ss_type == 2 for x in design.terms]
            given = (design.owners != own) & ~np.array(above)[design.owners]
        return given, design.owners == own

    @cached_property
    def _known(self) -> dict[str, Hypothesis]:
        return {}

    def __getitem__(self, term: Any) -> Hypothesis:
        """A term's H, E, degrees of freedom and eigenvalues. None stands for the only term."""
        if isinstance(term, Hypothesis):
            is_own = term.mixing is not None or np.array_equal(term.E, self.E)
            if not is_own or len(term.basis) != len(self.reduced.rows):
                raise InputError(f"The hypothesis {term.name!r} belongs to another model.")
            return term
        if term is None:
            own = [x for x in self.terms if x != INTERCEPT] or self.terms
            if len(own) > 1:
                raise InputError(f"Name one of the terms: {', '.join(own)}.")
            term = own[0]
        name = self.design.find(term, "term", dict.fromkeys(self.contrast_names))
        if name not in self._known:
            if name in self.contrast_names and self.contrast_rows is not None:
                rows = self.contrast_rows[np.array(self.contrast_names) == name]
                self._known[name] = contrasts.general(self, name, rows)
            else:
                known, added = self.reduced.beyond(*self.columns_of(name))
                factor = added.T @ (self.reduced.y - known @ (known.T @ self.reduced.y))
                factor /= np.sqrt(self.inflation)
                self._known[name] = Hypothesis(name, factor, self.error_root, self.error_df, added)
        return self._known[name]

    def test(self, term: Any = None, statistic: str = "pillai") -> Test:
        """By "pillai", "wilks", "hotelling_lawley" or "roy"."""
        return self[term].test(statistic)

    def contrast(self, factor: str, weights: Any, name: str | None = None) -> Hypothesis:
        """That a weighted sum of a factor's means is 0. `weights` is a dict by level, a list in
        the levels' order, or a list of either for a joint hypothesis."""
        rows, words = contrasts.of_levels(self, factor, weights)
        return contrasts.general(self, _title(name, words), rows)

    def hypothesis(
        self, L: Any, M: Any = None, rhs: Any = None, name: str | None = None
    ) -> Hypothesis:
        """That L `coef` M = `rhs`. L is a matrix, or names of or equations in the coefficients."""
        rows, constants = contrasts.of_coefficients(self, L)
        if rhs is not None and np.any(constants):
            raise InputError("The equations have their own right-hand sides, so leave rhs out.")
        words = L if isinstance(L, str) else "hypothesis"
        rhs = constants if rhs is None else rhs
        return contrasts.general(self, _title(name, words), rows, M, rhs)

    def ellipsoid(
        self,
        term: Any = None,
        dims: Any = None,
        *,
        size: str = "significance",
        level: float = 0.68,
        alpha: float = 0.05,
    ) -> Ellipsoid:
        """A term's H ellipsoid in the responses `dims`, or without a term the E ellipsoid.

        Args:
            size: By "significance", H protrudes from E exactly if Roy's test rejects at `alpha`. By
                "effect", it is the data ellipsoid of the term's fitted values.
            level: The share of normal residuals that E holds.
        """
        matrix, divisor = self.E, self.divisor
        size = choice(size, "size", ("significance", "evidence", "effect"))
        alpha = probability(alpha, "alpha")
        if term is not None:
            if (own := self[term]).mixing is not None:
                raise InputError(f"{own.name!r} is about combinations of the responses.")
            matrix = own.H
            divisor *= 1 if size == "effect" else own.critical_root(alpha)
        whole = Ellipsoid(self.center, matrix / divisor, names=self.response_names)
        found = whole if dims is None else whole.shadow(dims)
        return found.resized(f_radius(probability(level, "level"), found.dimension, self.error_df))

    def canonical(self, term: Any = None) -> CanonicalTerm:
        """The combinations of the responses in which a term's H is largest against E."""
        return CanonicalTerm(self, self.test(term).hypothesis)

    def to_frame(self, statistic: str = "pillai") -> pd.DataFrame:
        """The MANOVA table."""
        return linear_report.to_frame(self, statistic)

    def to_dict(self) -> dict[str, Any]:
        return linear_report.to_dict(self)

    def sheet(self, statistic: str = "pillai") -> Sheet:
        return linear_report.sheet(self, statistic)

    def summary(self, statistic: str = "pillai") -> Text:
        return self.sheet(statistic).as_text()

    def plot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw the HE plot of 2 or 3 responses. `jbiplot.plot.he_plot` has the options."""
        from .. import plot

        return plot.he_plot(self, ax, dims, **options)

    def pairs(self, dims: Any = None, **options: Any) -> Display:
        """Draw it for every pair of responses."""
        from .. import plot

        return plot.he_pairs(self, dims, **options)

    def plot_weights(self, ax: Any = None) -> Display:
        """Draw a robust fit's weight for each row."""
        from .. import plot

        return plot.row_weights(self, ax)
