"""A ridge trace. Everything in it follows from one decomposition, when it is first read."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..tables import InputError, Names
from ..tables.align import dimensions_of, positions_of
from ..tables.arguments import choice, flag, is_number, probability
from ..tables.coverage import check_complete
from ..tables.model import new_predictors
from ..tables.table import pick
from . import ridge_report, shrinkage, storage
from .collinearity import Precision, inflation_factors, precision_of
from .covariances import covariances
from .ellipsoid import Ellipsoid
from .members import Members
from .radii import f_radius
from .records import divide, frozen, per_table, within_range
from .shrinkage import Decomposition, RidgeSource
from .summary import Text

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display


@storage.storable
@dataclass(frozen=True, eq=False, repr=False)
class Ridge(Members, storage.Saved):
    """The result of `jb.ridge`: coefficients, covariances and errors for each penalty.

    It minimises sum w (y - a - z'b)^2 + penalty |b|^2, for centred and scaled predictors z.

    A stack adds a leading axis to every array, and several responses one after that. `fit[i]`
    takes one entry of the first.
    """

    parts: Decomposition
    penalties: np.ndarray
    scaled: bool
    column_names: Names
    response_names: tuple
    is_stack: bool
    given_noise: float | None = None
    notes: tuple[str, ...] = ()
    saved_loo: np.ndarray | None = None
    source: RidgeSource | None = field(default=None, metadata={"stored": False})

    @cached_property
    def principal_coef(self) -> np.ndarray:
        """(penalties, r): `scaled_coef` on the predictors' principal axes."""
        return frozen(self._gains * self.parts.effects[..., None, :])

    @cached_property
    def scaled_coef(self) -> np.ndarray:
        """(penalties, p)"""
        return frozen(divide(self.coef, self.parts.factor[..., None, :]))

    @cached_property
    def coef(self) -> np.ndarray:
        """(penalties, p), in the data's units."""
        return frozen(self._trace[0])

    @cached_property
    def intercept(self) -> np.ndarray:
        at_means = (self.coef @ self.parts.offset[..., None])[..., 0]
        return frozen(per_table(self.parts.mean) - at_means)

    @property
    def scaled_cov(self) -> Any:
        """(penalties, p, p): the sandwich covariance. If large, it is formed as it is indexed."""
        return covariances(self.parts.axes, self.principal_variances)

    @property
    def cov(self) -> Any:
        return covariances(self.parts.axes * self.parts.factor[..., None], self.principal_variances)

    @cached_property
    def principal_variances(self) -> np.ndarray:
        """(penalties, r): the eigenvalues of `scaled_cov`."""
        return frozen(per_table(self.noise_variance, 2) * np.square(self._gains))

    @cached_property
    def standard_errors(self) -> np.ndarray:
        """(penalties, p): of `coef`."""
        variances = self.principal_variances @ np.square(self.parts.axes).mT
        return frozen(np.sqrt(variances) * self.parts.factor[..., None, :])

    @property
    def singular_values(self) -> np.ndarray:
        """(r,): of the scaled predictors; 0 for each exact dependence among them."""
        return self.parts.singular_values

    @property
    def loadings(self) -> np.ndarray:
        """(p, r): their principal axes."""
        return self.parts.axes

    @cached_property
    def df(self) -> np.ndarray:
        """(penalties,): the trace of the hat matrix, without the intercept."""
        return frozen(self._trace[1])

    @cached_property
    def rss(self) -> np.ndarray:
        return frozen(self._trace[2])

    @cached_property
    def gcv(self) -> np.ndarray:
        """(penalties,): rss / (n - df)^2, as in R's genridge and MASS."""
        return frozen(self.rss / np.square(per_table(self.parts.rows) - self.df))

    @cached_property
    def loo(self) -> np.ndarray:
        """(penalties,): the mean squared leave-one-out error at fixed scaling, from the data."""
        if self.saved_loo is not None:
            return self.saved_loo
        return frozen(shrinkage.left_out(self, self.source))

    @cached_property
    def noise_variance(self) -> Any:
        """From the least-squares residuals, or if there are none from those of the best penalty."""
        found: Any = self.given_noise
        if found is None:
            found = shrinkage.noise_variance(self.parts)
        return frozen(np.broadcast_to(found, np.shape(self.parts.residual)))

    @property
    def hkb(self) -> Any:
        """The penalty that Hoerl, Kennard and Baldwin suggest."""
        return self._suggested(np.square(self.parts.least_squares).sum(axis=-1))

    @property
    def lw(self) -> Any:
        """Lawless and Wang's."""
        spread = self.parts.squares.sum(axis=-1) / np.count_nonzero(self.parts.squares, axis=-1)
        return self._suggested(np.square(self.parts.effects).sum(axis=-1) / spread)

    def best(self, by: str = "gcv") -> Any:
        """The position of the penalty with the least "gcv" or "loo"."""
        errors = self.loo if choice(by, "by", ("gcv", "loo")) == "loo" else self.criterion
        return frozen(np.asarray(errors.argmin(axis=-1)))

    @property
    def criterion(self) -> np.ndarray:
        """`gcv`; but where that falls to 0 with an exact fit, it counts the intercept in df."""
        exact = per_table(self.parts.freedom) < 1
        if not exact.any():
            return self.gcv
        return np.where(exact, self.parts.fair_gcv(self.penalties), self.gcv)

    def vif(self, kind: str = "marquardt") -> np.ndarray:
        """(penalties, p): variance inflation factors.

        Marquardt's compare each variance with that under orthogonal predictors. Those of "genridge"
        are the diagonal of the inverse of the coefficients' correlation matrix.
        """
        return inflation_factors(self, self._gains, kind)

    @cached_property
    def precision(self) -> Precision:
        return precision_of(self)

    @within_range
    def predict(self, new_rows: Any) -> np.ndarray:
        """(penalties, rows). Columns are matched by name, and coded by the fit's formula."""
        coding = self.source and self.source.model.coding
        table = new_predictors(new_rows, self.column_names, coding)
        if table.is_stack and (not self.is_stack or table.shape[0] != len(self.penalties)):
            raise InputError("The new stack needs one table for each member of the fit.")
        check_complete(table, "A prediction")
        pieces = [np.asarray(table.cells)] if table.is_stack else (x for _, x in table.chunks())
        several = table.is_stack and self.penalties.ndim == 3
        offset = self.parts.offset[..., None, :]
        found = [self.coef @ ((x[:, None] if several else x) - offset).mT for x in pieces]
        return per_table(self.parts.mean, 2) + np.concatenate(found, axis=-1)

    def coordinates(self, dims: Any, space: str) -> tuple[np.ndarray, Names]:
        """The map (k, r) from `principal_coef` to some "scaled", "data" or "principal" ones."""
        axes, names = self.parts.axes, self.column_names
        if choice(space, "space", ("scaled", "data", "principal")) == "principal":
            names = tuple(f"PC{i + 1}" for i in range(axes.shape[-1]))
            axes = np.eye(len(names))
        elif space == "data":
            axes = axes * self.parts.factor[..., None]
        chosen = dimensions_of(dims, names)
        return axes[..., chosen, :], pick(names, chosen)

    def ellipsoids(
        self,
        dims: Any = None,
        level: float | None = None,
        radius: Any = None,
        space: str = "scaled",
    ) -> Ellipsoid:
        """The covariance ellipsoid of some coefficients for each penalty, by default of radius 1.

        With a `level` it is a confidence region for the coefficients' expectation, which is biased.
        """
        linear, names = self.coordinates(dims, space)
        size = self.radius_for(len(names), level, radius)
        matrix = np.asarray(covariances(linear, self.principal_variances))
        return Ellipsoid(self.principal_coef @ linear.mT, matrix, size, None, names)

    def radius_for(self, k: int, level: float | None, radius: Any) -> Any:
        """Of ellipsoids in k dimensions, if there is room for one at each penalty."""
        if self.penalties.size * k**2 > 2**28:
            raise InputError(f"{k:,} dimensions at every penalty take over 2 GB. Choose dims.")
        if level is None:
            if radius is not None and not (is_number(radius) and radius > 0):
                raise InputError(f"radius must be a positive number, not {radius!r}.")
            return 1.0 if radius is None else radius
        if radius is not None:
            raise InputError("Give a level or a radius, not both.")
        return per_table(f_radius(probability(level, "level"), k, self.noise_freedom))

    @property
    def noise_freedom(self) -> Any:
        """The degrees of freedom of `noise_variance`."""
        freedom = np.where(self.parts.freedom < 1, self.parts.rows - 1, self.parts.freedom)
        return freedom if self.given_noise is None else 1e9 + 0 * freedom

    def summary(self) -> Text:
        return Text(ridge_report.as_text(self))

    def to_frame(self, scaled: bool = False) -> pd.DataFrame:
        """A row for each penalty, with its df, gcv, intercept and coefficients."""
        return ridge_report.to_frame(self, flag(scaled, "scaled"))

    def to_dict(self) -> dict[str, Any]:
        """The result as plain lists and numbers, under its attributes' names."""
        return ridge_report.to_dict(self)

    def detached(self) -> Ridge:
        return replace(self, saved_loo=self.loo, source=None)

    def plot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw the ellipses of two coefficients, or the ellipsoids of three, along the trace."""
        return self._draw("ridge_ellipses", ax, dims, **options)

    def pairs(self, dims: Any = None, **options: Any) -> Display:
        """Draw those ellipses for every pair of coefficients."""
        return self._draw("ridge_pairs", dims, **options)

    def biplot(self, ax: Any = None, dims: Any = None, **options: Any) -> Display:
        """Draw them on the two smallest principal axes, with the predictors as arrows."""
        return self._draw("ridge_biplot", ax, dims, **options)

    def plot_trace(self, ax: Any = None, against: str = "penalty", **options: Any) -> Display:
        """Draw each coefficient against the "penalty" or the "df"."""
        return self._draw("ridge_trace", ax, against, **options)

    def plot_precision(self, ax: Any = None, size: str = "log_det") -> Display:
        """Draw the covariance's "log_det", "trace" or "max_eig" against the shrinkage."""
        return self._draw("ridge_precision", ax, size)

    def single(self, what: str) -> Ridge:
        if self.penalties.ndim > 1:
            raise InputError(f"{what} needs one table and one response, such as fit[0].")
        return self

    def _draw(self, name: str, *arguments: Any, **options: Any) -> Display:
        from .. import plot

        return getattr(plot, name)(self.single("A figure"), *arguments, **options)

    @cached_property
    def _trace(self) -> tuple[np.ndarray, ...]:
        return self.parts.trace(self.penalties)

    @cached_property
    def _gains(self) -> np.ndarray:
        return self.parts.inverses(self.penalties) * self.singular_values[..., None, :]

    def _suggested(self, size: np.ndarray) -> Any:
        return frozen(divide(np.maximum(self.parts.rank - 2, 0) * self.noise_variance, size))

    def __len__(self) -> int:
        if self.penalties.ndim == 1:
            raise TypeError("This is one trace; only a stack or several responses have members.")
        return len(self.penalties)

    def __getitem__(self, index: Any) -> Ridge:
        """One table of a stack, or else one response, by position or name."""
        if isinstance(index, str) and not self.is_stack:
            index = positions_of(index, self.response_names, "response")[0]
        i = self._selection(operator.index(index))
        if self.is_stack:
            names, source = self.response_names, self.source and self.source.of_table(i)
        else:
            names, source = (
                self.response_names[i : i + 1],
                self.source and self.source.of_response(i),
            )
        return replace(self._arrays_at(i), response_names=names, is_stack=False, source=source)

    def __repr__(self) -> str:
        return f"<Ridge: {ridge_report.subject(self)}>"
