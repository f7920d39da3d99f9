"""The result of every decomposition."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..engine import variance_divisor
from ..tables import InputError, Names, Table
from ..tables.align import match, new_rows
from ..tables.arguments import flag, is_number
from ..transforms import Standardization
from . import export, incomplete, rotation, storage, summary, supplementary
from .parts import Points, Source, Spectrum, Weighting
from .quality import Quality
from .records import divide, frozen, map_arrays, per_table
from .scaling import gower_lambda, parse_scaling
from .words import WORDS, Words

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display, Page


@storage.storable
@dataclass(frozen=True, eq=False, repr=False)
class Biplot(storage.Saved):
    """A table approximated as scores @ loadings.T, after its `transform`.

    The fit of a stack has a leading axis on every array, and `fits[i]` is the fit of one table.
    """

    method: str
    default_scaling: str
    transform: Standardization
    spectrum: Spectrum
    rows: Points
    columns: Points
    row_weights: np.ndarray | None = None
    weighting: Weighting | None = None
    supplementary_rows: Points | None = None
    supplementary_columns: Points | None = None
    rows_aside: tuple[int, ...] = ()
    """Where supplementary rows stood in the table that was given."""
    rotation: np.ndarray | None = None
    """(rank, rank): turns the principal axes into the ones that are reported."""
    rotation_name: str = ""
    notes: tuple[str, ...] = ()
    coding: Any = None
    """What the method made of the data before its `transform`."""
    column_weights: np.ndarray | None = None
    """(p,): the masses under which the loadings are orthonormal. Rows then have masses too."""
    projector: np.ndarray | None = None
    """(p, rank): turns transformed rows into scores, if the loadings do not."""
    source: Source | None = field(default=None, metadata={"stored": False})

    tabled_scaling: ClassVar[str] = "form"
    """Of the coordinates in summaries and frames."""
    is_terminal: ClassVar[bool] = False
    """Whether its axes are not an SVD's, and so cannot be refitted to other rows."""

    @property
    def singular_values(self) -> np.ndarray:
        """(rank,): of the transformed table. A rotation leaves them as they are."""
        return self.spectrum.singular_values

    @cached_property
    def eigenvalues(self) -> np.ndarray:
        """(rank,): the variance of the scores on each axis."""
        return frozen(self._axis_squares / per_table(self.divisor))

    @cached_property
    def explained(self) -> np.ndarray:
        """(rank,): each axis's share of the whole transformed table's sum of squares."""
        return frozen(self.share_of(self._axis_squares))

    @cached_property
    def scores(self) -> np.ndarray:
        """(n, rank): the rows in principal coordinates."""
        return frozen(self.turned(self.rows.coordinates))

    @cached_property
    def loadings(self) -> np.ndarray:
        """(p, rank): the columns in standard coordinates; for PCA, orthonormal."""
        return frozen(self.turned(self.columns.coordinates))

    @property
    def words(self) -> Words:
        return WORDS[self.method]

    @property
    def root_weights(self) -> Any:
        """(p, 1) or 1"""
        return 1 if self.column_weights is None else np.sqrt(self.column_weights)[..., None]

    @property
    def axes(self) -> np.ndarray:
        """(p, rank): the unrotated loadings of the transformed table itself."""
        coordinates = self.columns.coordinates
        return coordinates if self.column_weights is None else coordinates * self.root_weights

    @property
    def projection(self) -> np.ndarray:
        """(p, rank): what turns transformed rows into unrotated scores."""
        return self.axes if self.projector is None else self.projector

    @property
    def projected_rows(self) -> np.ndarray:
        """Where the `projection` puts the fitted rows."""
        return self.rows.coordinates

    @property
    def total(self) -> Any:
        """The sum of squares of which the axes have shares: for CA, the total inertia."""
        return frozen(self.columns.squares.sum(axis=-1)[...])

    def encoded(self, data: Any) -> Table:
        """New rows as the method analyses them."""
        if self.coding is None:
            return new_rows(data, self.column_names)
        return self.coding.encode(data, self.column_names)

    def read(self, data: Any) -> tuple[Table, Any]:
        """The analysed table and the source's `extra`, from the `data` that a loaded fit needs."""
        return self.encoded(data), None

    def details(self) -> list[str]:
        """How the table was transformed, for the summary's heading."""
        details = [self.transform.describe()]
        details += ["rows weighted"] * (
            self.row_weights is not None and self.robust_weights is None
        )
        return details + ["cells weighted"] * bool(self.weighting and self.weighting.has_weights)

    def axis_note(self, i: int) -> str:
        """What follows an axis's name in a figure."""
        return f"{self.explained[i]:.1%}"

    def near_ties(self) -> np.ndarray:
        return summary.near_ties(self)

    def place_rows(self, data: Any, weights: Any, how: tuple) -> Points:
        return supplementary.place_rows(self, data, weights, how)

    def report(self) -> summary.Report:
        """What the method adds to the summary and to `to_dict`."""
        return summary.Report()

    @cached_property
    def quality(self) -> Quality:
        return Quality(self)

    @property
    def row_names(self) -> Names:
        return self.rows.names

    @property
    def column_names(self) -> Names:
        return self.columns.names

    @property
    def loss(self) -> Any:
        """The weighted residual sum of squares, in the transformed table's units."""
        return self.spectrum.loss

    @property
    def converged(self) -> Any:
        """False only for a weighted fit with a given `penalty`; other failures raise an error."""
        return self._weighted("converged", True)

    @property
    def iterations(self) -> Any:
        """The sweeps and Newton steps of a weighted fit's best start; 0 for an SVD."""
        return self._weighted("iterations", 0)

    @property
    def penalty(self) -> Any:
        """The relative weight with which gaps were drawn towards the means."""
        return self._weighted("penalty", 0.0)

    @property
    def robust_weights(self) -> np.ndarray | None:
        """(n, p): the weights between 0 and 1 that a robust fit gave its cells."""
        return None if self.weighting is None else self.weighting.robust_cells

    @property
    def robust_row_weights(self) -> np.ndarray | None:
        """(n,): those that it gave whole rows. They are part of `row_weights`."""
        return None if self.weighting is None else self.weighting.robust_rows

    def _weighted(self, name: str, otherwise: Any) -> Any:
        if self.weighting is None:
            return frozen(np.full(self.singular_values.shape[:-1], otherwise))
        return getattr(self.weighting, name)

    @property
    def rank(self) -> int:
        return self.singular_values.shape[-1]

    @property
    def is_stack(self) -> bool:
        return self.singular_values.ndim == 2

    @cached_property
    def active_rows(self) -> Any:
        """The number of rows with a positive weight."""
        if self.row_weights is None:
            return len(self.row_names)
        return np.count_nonzero(self.row_weights, axis=-1)

    @cached_property
    def divisor(self) -> Any:
        """Turns sums of squares into variances: n - 1, times the mean row weight.

        Masses are their own divisor.
        """
        weights = self.row_weights
        if weights is not None and self.column_weights is not None:
            return weights.sum(-1)
        return variance_divisor(
            self.active_rows if weights is None else weights.sum(-1), self.active_rows
        )

    @property
    def _axis_squares(self) -> np.ndarray:
        squares = np.square(self.singular_values)
        return squares if self.rotation is None else (squares[..., None] * self.rotation**2).sum(-2)

    def share_of(self, squares: np.ndarray) -> np.ndarray:
        """Axes' sums of squares (..., k) as shares of the total.

        A weighted fit's axes are not orthogonal under its weights, so they divide its whole share.
        """
        total = per_table(self.total)
        if self.weighting is None:
            return divide(squares, total)
        held = np.clip(divide(total - per_table(self.loss), total), 0, 1)
        return held * divide(squares, np.square(self.singular_values).sum(axis=-1, keepdims=True))

    def turned(self, coordinates: np.ndarray) -> np.ndarray:
        """Coordinates on the principal axes, carried over to the reported ones."""
        return coordinates if self.rotation is None else coordinates @ self.rotation

    def marker_maps(self, scaling: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Matrices (rank, rank) that turn the `coordinates` of rows and columns into markers."""
        chosen = parse_scaling(self.default_scaling if scaling is None else scaling)
        factors = chosen.factors(self.singular_values, self.spectrum.null, self.divisor)
        axes = np.eye(self.rank) if self.rotation is None else self.rotation
        return factors[0][..., None] * axes, factors[1][..., None] * axes

    def markers(
        self, scaling: Any = None, *, balance: Any = None, supplementary: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Row markers (n, rank) and column markers (p, rank).

        `scaling` is "form", "covariance", "sqrt", "principal" or (alpha, beta), for rows U S^alpha
        and columns V S^beta; `ca` has more. `balance` is Gower's lambda, which multiplies the rows
        and divides the columns: a number, or "gower" for equal mean squared lengths. With
        `supplementary`, the markers are those of the supplementary rows and columns.
        """
        row_map, column_map = self.marker_maps(scaling)
        if isinstance(balance, str) and balance == "gower":
            balance = per_table(gower_lambda(*self.markers(scaling)), 2)
        elif balance is None:
            balance = 1
        elif not is_number(balance) or balance <= 0:
            raise InputError(f"balance must be 'gower' or a positive number, not {balance!r}.")
        sides = self.rows, self.columns
        rows, columns = (side.coordinates for side in sides)
        if supplementary:
            extra = self.supplementary_rows, self.supplementary_columns
            rows, columns = (rows[..., :0, :] if x is None else x.coordinates for x in extra)
        by_row, by_column = self.mass_factors(scaling, supplementary)
        rows, columns = rows @ (row_map * balance), columns @ (column_map / balance)
        return rows * by_row, columns * by_column

    def mass_factors(self, scaling: Any, supplementary: bool = False) -> tuple[Any, Any]:
        """(n, 1) and (p, 1), or 1 for a scaling without masses."""
        chosen = parse_scaling(self.default_scaling if scaling is None else scaling)
        if not any(chosen.masses):
            return 1, 1
        if self.column_weights is None or self.row_weights is None or supplementary:
            lacking = "supplementary points have" if supplementary else f"{self.words.title} has"
            raise InputError(f"The {chosen.name!r} scaling needs masses, and {lacking} none.")
        return np.sqrt(self.row_weights)[..., None] if chosen.masses[0] else 1, self.root_weights

    def reconstruct(self) -> np.ndarray:
        """(n, p): the fitted table in the data's own units."""
        return self.decoded(self.transform.invert(self.rows.coordinates @ self.axes.mT))

    def decoded(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.coding is None else self.coding.decode(cells)

    def impute(self, data: Any = None, weights: Any = None) -> np.ndarray:
        """(n, p): the data, with fitted values where cells are missing or weigh 0.

        A loaded fit needs its `data` again, and its `weights` if some were 0.
        """
        return incomplete.impute(self, data, weights)

    def downweighted(self) -> pd.DataFrame:
        """The cells, and the whole rows (with no column), whose robust weight is below one half."""
        return incomplete.downweighted(self)

    def project(
        self,
        new_rows: Any,
        weights: Any = None,
        *,
        device: Any = None,
        dtype: Any = None,
        progress: bool | None = None,
    ) -> np.ndarray:
        """(m, rank): the scores of new rows, which may have gaps. Columns are matched by name."""
        points = self.place_rows(new_rows, weights, (device, dtype, progress))
        return self.turned(points.coordinates)

    def project_columns(
        self,
        new_columns: Any,
        weights: Any = None,
        *,
        device: Any = None,
        dtype: Any = None,
        progress: bool | None = None,
    ) -> np.ndarray:
        """(q, rank): the loadings of further columns measured on the fitted rows."""
        points = supplementary.place_columns(self, new_columns, weights, (device, dtype, progress))
        return self.turned(points.coordinates)

    def supplement(
        self,
        rows: Any = None,
        columns: Any = None,
        weights: Any = None,
        *,
        device: Any = None,
        dtype: Any = None,
        progress: bool | None = None,
    ) -> Biplot:
        """This fit with supplementary rows or columns, in place of any earlier ones."""
        if rows is not None and columns is not None and weights is not None:
            raise InputError("With weights, add the rows and the columns in two calls.")
        fit, how = self, (weights, (device, dtype, progress))
        if rows is not None:
            fit = replace(fit, supplementary_rows=self.place_rows(rows, *how))
        if columns is not None:
            fit = replace(
                fit, supplementary_columns=supplementary.place_columns(self, columns, *how)
            )
        return fit

    def varimax(self, normalize: bool = True) -> Biplot:
        """This fit with its axes turned so that each column lies near as few of them as possible.

        The criterion is applied to the covariance markers, with Kaiser's `normalize` as in R.
        """
        if not len(self.column_names):
            raise InputError("Varimax needs variables, and this map has none.")
        markers = self.columns.coordinates * self.singular_values[..., None, :]
        turn = rotation.varimax(markers, flag(normalize, "normalize"))
        return replace(self, rotation=frozen(turn), rotation_name="varimax")

    def align(self, target: Biplot, on: str = "columns", scaling: Any = None) -> Biplot:
        """This fit turned or reflected so that its "columns" or "rows" best match `target`'s."""
        if not isinstance(target, Biplot) or on not in ("rows", "columns"):
            raise InputError("align needs another Biplot, and on='columns' or on='rows'.")
        shapes = self.singular_values.shape, target.singular_values.shape
        if shapes[1] not in (shapes[0], shapes[0][-1:]):
            raise InputError(
                f"The fits' ranks or stack lengths differ: {shapes[0]} and {shapes[1]}."
            )
        scaling, side = scaling or self.default_scaling, int(on == "columns")
        order = match(getattr(target, on).names, getattr(self, on).names, on[:-1], "The target")
        goal = target.markers(scaling)[side][..., slice(None) if order is None else order, :]
        turn = rotation.procrustes(replace(self, rotation=None).markers(scaling)[side], goal)
        return replace(self, rotation=frozen(turn), rotation_name="Procrustes")

    def check_data(self, data: Any = None) -> Table:
        """The fitted table, from `data` or the fit's own reference, if it has not changed since."""
        return supplementary.checked_data(self, data)[0]

    def summary(self) -> summary.Text:
        """The fit in words and small tables."""
        return summary.sheet_of(self).as_text()

    def to_frame(self, part: str = "rows", scaling: Any = None) -> pd.DataFrame:
        """The "rows", "columns" or "axes" as a pandas frame, with their measures of fit.

        Coordinates are scores and loadings, or the markers of `scaling` if one is given.
        """
        return export.to_frame(self, part, scaling)

    def to_dict(self) -> dict[str, Any]:
        """The result as plain lists and numbers, under its attributes' names."""
        return export.to_dict(self)

    def plot(
        self,
        ax: Any = None,
        dims: Any = (0, 1),
        scaling: Any = None,
        groups: Any = None,
        **options: Any,
    ) -> Any:
        """Draw the biplot, or small multiples of a stack. `jbiplot.plot.biplot` has the options."""
        from .. import plot

        draw: Callable = plot.grid if self.is_stack else plot.biplot
        if not self.is_stack and np.size(dims) == 3:
            draw = plot.bimodel
        return draw(self, ax, dims, scaling, groups, **options)

    def interactive(self, **options: Any) -> Page:
        """The figure of `plot(**options)` as a page for a browser or a notebook."""
        from .. import plot

        return plot.as_page(self.plot, **options)

    def scree(self, ax: Any = None, axes: int = 10) -> Display:
        """Draw the shares of up to `axes` leading axes, past the rank if the data is at hand."""
        from .. import plot

        return plot.scree(self, ax, axes)

    def plot_weights(self, ax: Any = None) -> Display:
        """Draw a robust fit's weights as an image of the table."""
        from .. import plot

        return plot.weight_map(self, ax)

    def __len__(self) -> int:
        if not self.is_stack:
            raise TypeError("This is the fit of one table; only the fit of a stack has members.")
        return len(self.singular_values)

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Biplot]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> Biplot:
        """One member of a stack, or a shorter stack."""
        count = len(self)
        if not isinstance(index, slice) and np.ndim(index) != 1:
            index = range(count)[operator.index(index)]
        elif not len(np.arange(count)[index]):
            raise IndexError("The selection holds no member of the stack.")
        fit = map_arrays(lambda array: frozen(np.asarray(array[index])), self)
        return replace(fit, source=self.source and self.source.member(index))

    def __repr__(self) -> str:
        return summary.one_line(self)

    def _repr_html_(self) -> str:
        return summary.sheet_of(self).as_html()
