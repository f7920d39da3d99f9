"""Transformers for counts and categories: CA and MCA."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Tags
from sklearn.utils.validation import check_non_negative

from .. import methods
from ..tables import InputError, Table, as_table
from ..tables.arguments import choice
from ..tables.arrays import Sparse
from ..tables.errors import listing, named, quietly, warn
from ..tables.groups import MISSING_LEVEL, as_groups
from ..tables.table import pick
from ..tables.variables import Frame, as_frame
from .base import BiplotTransformer


class _MeetsUnknowns(BiplotTransformer):
    """New rows may hold what the training rows did not, as happens in cross-validation."""

    handle_unknown: str

    def _fit(self, X: Any, y: Any, **more: Any) -> None:
        choice(self.handle_unknown, "handle_unknown", ("warn", "ignore", "error"))
        super()._fit(X, y, **more)

    def _report(self, unknown: str) -> None:
        if self.handle_unknown == "error":
            raise InputError(f"{unknown}. With handle_unknown='ignore', they are left out.")
        if self.handle_unknown != "ignore":
            warn(f"{unknown}: left out.")


class CA(_MeetsUnknowns):
    """Correspondence analysis: the principal coordinates of the rows of a table of counts.

    `inverse_transform` gives profiles, whose rows add up to 1.

    Args:
        n_components: The number of axes. `n_components_` is lower if the table has fewer.
        handle_unknown: "warn", "ignore" or "error", for counts in a column that was empty in the
            fit. The first two leave those counts out.
        device, dtype: As for `jb.pca`.
    """

    _least_features = 2

    def __init__(
        self,
        n_components: int = 2,
        *,
        handle_unknown: str = "warn",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.n_components = n_components
        self.handle_unknown = handle_unknown
        self.device = device
        self.dtype = dtype

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _array(self, X: Any, reset: bool, dtype: Any) -> Any:
        X = super()._array(X, reset, dtype)
        check_non_negative(X, "CA")
        return X

    def _analyse(self, table: Table, y: Any, rank: int) -> Any:
        return methods.ca(table, rank, **self._how)

    def _fitted_scores(self, X: Any) -> np.ndarray:
        if hasattr(type(X), "columns") and len(X) > len(self.biplot_.row_names):
            return self._project(self._read(X, reset=False))  # The fit left out a row of totals.
        return super()._fitted_scores(X)

    def _project(self, table: Table) -> np.ndarray:
        names = self.biplot_.column_names
        if len(names) < table.shape[1]:  # The fit left out a last column of totals.
            table = table.take(columns=slice(len(names)))
        if not (known := self.biplot_.column_masses > 0).all():
            table = self._only(known, table)
        return super()._project(table)

    def _only(self, known: np.ndarray, table: Table) -> Table:
        """With zeros in the other columns."""
        cells = table.cells.lines(0) if isinstance(table.cells, Sparse) else np.asarray(table.cells)
        unknown = np.flatnonzero(~known & (cells.sum(axis=0) > 0))
        if not len(unknown) or cells.min() < 0:
            return table
        columns = named("column", pick(self.biplot_.column_names, unknown))
        self._report(f"There are counts in {columns}, where the fit had none")
        return as_table(cells * known)


class MCA(_MeetsUnknowns):
    """Multiple correspondence analysis of categories, with any measurements among them.

    A missing label is a category. `inverse_transform` gives the predicted categories.

    Args:
        n_components: The number of axes. `n_components_` is lower if the table has fewer.
        metric, numeric, device, dtype: As for `jb.mca`.
        handle_unknown: "warn", "ignore" or "error", for a category that the fit has not seen.
            With the first two it adds nothing to the scores, as if it were the average one.

    Attributes:
        components_: A column for each measurement, then each category: `biplot_.column_names`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: str = "chi-square",
        numeric: Any = None,
        handle_unknown: str = "warn",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.numeric = numeric
        self.handle_unknown = handle_unknown
        self.device = device
        self.dtype = dtype

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.input_tags.sparse = False
        return tags

    def _read(self, X: Any, reset: bool) -> Frame:
        if hasattr(type(X), "columns"):
            self._check_features(X, reset)
            return as_frame(X)
        # NumPy would turn the numbers in a list that also holds text into text.
        X = self._array(np.array(X, object) if isinstance(X, list | tuple) else X, reset, None)
        if X.dtype == object:
            try:
                set(X.flat)
            except TypeError as error:
                raise TypeError(
                    f"Each cell of the argument must be a string or a number: {error}."
                ) from None
        return as_frame(X)

    def _analyse(self, frame: Frame, y: Any, rank: int) -> Any:
        return methods.mca(frame, rank, self.metric, numeric=self.numeric, **self._how)

    def _project(self, frame: Frame) -> np.ndarray:  # type: ignore[override]
        """An unknown label stands in as its variable's first category, whose point is taken off."""
        fit, coding = self.biplot_, self.biplot_.categories
        data = frame.data.set_axis(range(len(coding.positions)), axis=1)
        unknown, found = np.zeros(data.shape, bool), []
        for j, place in list(enumerate(coding.positions))[coding.numbers :]:
            codes, unseen = _codes_in(coding.levels[j], data[place])
            unknown[:, j] = codes < 0
            data[place] = pd.Categorical.from_codes(codes.clip(0), coding.levels[j])
            found += [f"{listing(unseen)} in column {coding.variables[j]!r}"] * bool(unseen)
        if not found:
            return fit.project(data, **self._how)
        self._report(f"The fit has not seen the categories {'; '.join(found)}")
        # Only the scores of a row without gaps are the sum of its points.
        for j, place in enumerate(coding.positions[: coding.numbers]):
            if data[place].dtype.kind in "fiu":
                column = data[place].to_numpy(np.float64, na_value=np.nan)
                data[place] = np.where(
                    np.isnan(column) & unknown.any(axis=1), self.mean_[j], column
                )
        return fit.project(data, **self._how) - unknown @ fit.category_points[coding.places == 0]

    def _rows_at(self, scores: np.ndarray) -> np.ndarray:
        fit, coding = self.biplot_, self.biplot_.categories
        rows = np.empty((len(scores), len(coding.variables)), object)
        for j, place in enumerate(coding.positions):
            if j < coding.numbers:
                rows[:, place] = scores @ fit.axes[j] * fit.transform.scale[j] + self.mean_[j]
                continue
            given = coding.values[j]
            others = (np.nan if x == MISSING_LEVEL else x for x in coding.levels[j][len(given) :])
            labels = np.array([*given, *others], object)
            rows[:, place] = labels[fit.rule([coding.variables[j]]).predict(scores)]
        return rows


def _codes_in(levels: tuple[str, ...], column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each label's position among the `levels` or -1, and the labels that are not there."""
    with quietly():
        own = as_groups(column.reset_index(drop=True), range(len(column)))
    places = pd.Index(levels).get_indexer(own.labels)
    return places[own.codes], [own.labels[i] for i in np.flatnonzero(places < 0)]
