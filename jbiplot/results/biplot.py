"""The result of every decomposition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..tables import InputError, Table
from ..tables.align import match, new_rows
from ..tables.arguments import choice, flag
from . import export, incomplete, rotation, storage, summary, supplementary
from .approximation import Approximation
from .members import Members
from .parts import Points, Source
from .quality import Quality
from .records import frozen

if TYPE_CHECKING:
    import pandas as pd

    from ..plot import Display, Page


@storage.storable
@dataclass(frozen=True, eq=False, repr=False)
class Biplot(Approximation, Members, storage.Saved):
    """A table approximated as scores @ loadings.T, after its `transform`.

    The fit of a stack has a leading axis on every array, and `fits[i]` is the fit of one table.
    """

    source: Source | None = field(default=None, metadata={"stored": False})

    tabled_scaling: ClassVar[str] = "form"
    """Of the coordinates in summaries and frames."""
    is_terminal: ClassVar[bool] = False
    """Whether its axes are not an SVD's, and so cannot be refitted to other rows."""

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
        if self.row_weights is not None and self.robust_weights is None:
            details.append("rows weighted")
        if self.weighting is not None and self.weighting.has_weights:
            details.append("cells weighted")
        return details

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
        fit, how = self, (device, dtype, progress)
        if rows is None and columns is None:
            raise InputError("supplement needs rows= or columns=.")
        if rows is not None:
            fit = replace(fit, supplementary_rows=self.place_rows(rows, weights, how))
        if columns is not None:
            placed = supplementary.place_columns(self, columns, weights, how)
            fit = replace(fit, supplementary_columns=placed)
        return fit

    def fitted_or_placed(self, new_rows: Any) -> Points:
        """The points of `new_rows`, or for None those of the fitted rows."""
        return self.rows if new_rows is None else self.place_rows(new_rows, None, (None,) * 3)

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
        if not isinstance(target, Biplot):
            raise InputError(f"align needs another Biplot, not {type(target).__name__}.")
        side = int(choice(on, "on", ("columns", "rows")) == "columns")
        own, theirs = self.singular_values.shape, target.singular_values.shape
        if theirs not in (own, own[-1:]):
            raise InputError(f"The fits' ranks or stack lengths differ: {own} and {theirs}.")
        if not len(names := getattr(self, on).names):
            raise InputError("This map has no variables. Align it with on='rows'.")
        scaling = self.scaling_of(scaling)
        order = match(getattr(target, on).names, names, on[:-1], "The target")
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
        if not self.is_stack and np.array(dims, object).size == 3:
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

    def __getitem__(self, index: Any) -> Biplot:
        """One member of a stack, or a shorter stack."""
        index = self._selection(index)
        return replace(self._arrays_at(index), source=self.source and self.source.member(index))

    def __repr__(self) -> str:
        return summary.one_line(self)

    def _repr_html_(self) -> str:
        return summary.sheet_of(self).as_html()
