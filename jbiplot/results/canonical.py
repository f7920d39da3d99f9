"""The result of a canonical variate analysis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime
from ..tables import InputError, Table
from ..tables.align import dimensions_of
from ..tables.arguments import probability
from ..tables.groups import Groups
from .biplot import Biplot
from .categorical import Rule
from .ellipsoid import Ellipsoid
from .quality import Quality
from .radii import chi_squared
from .records import divide, frozen
from .storage import storable
from .summary import MOST_LINES, Report

if TYPE_CHECKING:
    import pandas as pd


@storable
@dataclass(frozen=True, eq=False)
class Classes:
    labels: tuple[str, ...]
    title: str
    codes: np.ndarray
    """(n,): a row without a class has the code after the last."""
    sizes: np.ndarray
    whitening: np.ndarray
    """(p, r): turns transformed rows into r with the identity as their within-class covariance."""
    means: np.ndarray
    """(g, r): of those."""
    freedom: Any
    total: Any
    weighted: bool | str
    values: tuple = ()
    """The labels as they were given, unless that was as text."""


@storable
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CanonicalVariates(Biplot):
    """Scores have variance 1 within the classes, and loadings are correlations within them."""

    classes: Classes
    sample_shares: np.ndarray | None = None

    @cached_property
    def divisor(self) -> Any:
        return self.classes.freedom

    @property
    def total(self) -> Any:
        return self.classes.total

    @cached_property
    def quality(self) -> CanonicalQuality:
        return CanonicalQuality(self)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.classes.labels

    @property
    def groups(self) -> Groups:
        own = self.classes
        lacking = bool(own.codes.max() == len(own.labels))
        return Groups(own.codes, [*own.labels, *["(missing)"] * lacking], own.title, lacking)

    @property
    def coefficients(self) -> np.ndarray:
        """(p, rank): scores are the centred data times these; the `scaling` of R's `lda`."""
        return frozen(self.turned(divide(self.projection, self.transform.scale[..., None])))

    @property
    def turn(self) -> np.ndarray:
        """(r, rank): from whitened rows to unrotated scores."""
        return self.classes.whitening.mT @ self.columns.coordinates

    @property
    def class_means(self) -> np.ndarray:
        """(g, rank)"""
        return frozen(self.turned(self.classes.means @ self.turn))

    def class_regions(self, level: float = 0.95, dims: Any = None) -> Ellipsoid:
        """Circles or spheres for the `class_means`, of squared radius chi-squared / class size."""
        means = self.class_means[..., dimensions_of(dims, range(self.rank))]
        k = means.shape[-1]
        matrix = np.eye(k) * divide(1, self.classes.sizes)[..., None, None]
        return Ellipsoid(means, matrix, np.sqrt(chi_squared(probability(level, "level"), k)))

    def rule(self, variable: None = None) -> Rule:
        """The nearest class mean."""
        if self.is_stack or variable is not None:
            raise InputError("Only the classes are predicted, by the fit of one table.")
        means = self.classes.means @ self.turn
        levels = np.where(self.classes.sizes > 0, -np.square(means).sum(axis=1) / 2, -np.inf)
        return Rule(self.classes.title, self.class_names, means, levels)

    def observed(self, variable: None = None) -> np.ndarray:
        if variable is not None:
            raise InputError("Only the classes are observed, so name no variable.")
        return self.classes.codes

    def classify(self, new_rows: Any = None) -> np.ndarray:
        """The class of the nearest mean on the fitted axes, for new rows or the fitted ones."""
        found = self.rule().predict(self.fitted_or_placed(new_rows).coordinates)
        return np.array(self.classes.values or self.class_names)[found]

    def confusion(self) -> pd.DataFrame:
        """The fitted rows by their class and by the one that they are given."""
        import pandas as pd

        names = (pd.Index(self.class_names, name=x) for x in ("class", "predicted"))
        return pd.DataFrame(self._confusion, *names)

    @cached_property
    def _confusion(self) -> np.ndarray:
        g, found = len(self.class_names), self.rule().predict(self.rows.coordinates)
        return np.bincount(self.classes.codes * g + found, minlength=g * g)[: g * g].reshape(g, g)

    @property
    def accuracy(self) -> float:
        """The share of the fitted rows that `classify` gets right. New rows will do worse."""
        return float(self._confusion.trace() / self._confusion.sum())

    def within_sample_shares(self) -> np.ndarray:
        """A pass over the data, which costs more than the fit."""
        if self.source is None:
            raise InputError("This large fit was saved without its rows' predictivities.")
        own, turn = self.classes, self.turn
        codes = np.minimum(own.codes, len(own.labels) - 1)

        def shares(part: slice, white: np.ndarray, _: Any) -> np.ndarray:
            means, onto = (x[part] if self.is_stack else x for x in (own.means, turn))
            members = (np.arange(len(means))[:, None],) if self.is_stack else ()
            left = white - means[*members, codes[part]]
            return divide(*(np.einsum("...i,...i", x, x) for x in (left @ onto, left)))

        runtime = Runtime.choose(self.source.table.cells, **self.source.how)
        return frozen(
            self.transform.project_rows(self.source.table, own.whitening, runtime, shares)
        )

    def read(self, data: Any) -> tuple[Table, Any]:
        return self.encoded(data), self.classes.codes

    def details(self) -> list[str]:
        kind = "weighted by size" if self.classes.weighted is True else "weighted equally"
        return [f"{len(self.class_names):,} classes, {kind}"]

    def report(self) -> Report:
        rows = [["Class means", *(f"CV{i + 1}" for i in range(min(self.rank, 6))), "Size", "Right"]]
        right = divide(self._confusion.diagonal(), self._confusion.sum(axis=1))
        for i, name in enumerate(self.class_names[:MOST_LINES]):
            means = (f"{x:z.3f}" for x in self.class_means[i, :6])
            rows.append([name, *means, f"{self.classes.sizes[i]:,.8g}", f"{right[i]:.1%}"])
        remark = (
            f"The nearest class mean is the right one for {self.accuracy:.1%} of the fitted rows."
        )
        return Report([rows], [remark], ("class_names", "class_means", "coefficients", "accuracy"))


def _share(held: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Of each row's squared length."""
    return frozen(divide(np.square(held).sum(-1), np.square(whole).sum(-1)))


class CanonicalQuality(Quality):
    """`overall` and `axis_predictivity` are between classes, and `sample_predictivity` within."""

    _fit: CanonicalVariates

    @cached_property
    def original(self) -> Any:
        """`overall`, in the variables' own units."""
        squares = self._fit.columns.squares * self._fit.transform.scale**2
        return frozen(divide((squares * self.axis_predictivity).sum(-1), squares.sum(-1)))

    @cached_property
    def adequacy(self) -> np.ndarray:
        return _share(self._fit.projection, self._fit.classes.whitening)

    @cached_property
    def class_predictivity(self) -> np.ndarray:
        return _share(self._fit.class_means, self._fit.classes.means)

    @cached_property
    def within_axis_predictivity(self) -> np.ndarray:
        return frozen(np.square(self._fit.loadings).sum(axis=-1))

    @cached_property
    def sample_predictivity(self) -> np.ndarray:
        known = self._fit.sample_shares
        return self._fit.within_sample_shares() if known is None else known

    @property
    def within_sample_predictivity(self) -> np.ndarray:
        return self.sample_predictivity
