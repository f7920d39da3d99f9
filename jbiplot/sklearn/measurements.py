"""Transformers for tables of measurements: PCA and CVA."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .. import methods
from ..results.expectations import expected_rows
from ..results.records import divide
from ..tables import InputError, Table, as_table
from ..tables.arguments import flag
from ..tables.convert import as_numbers
from ..tables.errors import counted, warn
from ..tables.groups import as_groups
from . import gaps
from .base import BiplotTransformer


class PCA(BiplotTransformer):
    """Principal components of a dense or sparse table, which may have missing cells.

    Args:
        n_components: The number of axes. `n_components_` is lower if the table has fewer.
        center: Subtract the column means.
        scale: Divide by the standard deviations, with the divisor n - 1.
        whiten: Give the outputs variance 1.
        penalty, robust, device, dtype: As for `jb.pca`.

    Attributes:
        components_: (n_components_, p), orthonormal, for the table `(X - mean_) / scale_`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        center: bool = True,
        scale: bool = False,
        whiten: bool = False,
        penalty: float | None = None,
        robust: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.n_components = n_components
        self.center = center
        self.scale = scale
        self.whiten = whiten
        self.penalty = penalty
        self.robust = robust
        self.device = device
        self.dtype = dtype

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the axes of X. Weights that are all whole numbers count repeated rows."""
        whiten = flag(self.whiten, "whiten")
        weights = None if sample_weight is None else as_numbers(sample_weight, "sample_weight")
        if weights is not None and not weights.any():
            raise InputError("Every sample_weight is zero. At least 2 must be positive.")
        self._fit(X, y, weights=weights)
        fit = self.biplot_
        self.components_ = np.array(fit.loadings.T)
        # The method's divisor ignores the unit of the weights, but counts have one.
        are_counts = weights is not None and not self.robust and (weights % 1 == 0).all()
        divisor = weights.sum() - 1 if weights is not None and are_counts else fit.divisor
        unit = np.sqrt(fit.divisor / divisor) if self.scale else 1.0
        self.scale_ = np.where(fit.transform.scale > 0, fit.transform.scale * unit, 1)
        self.singular_values_ = fit.singular_values / unit
        self.explained_variance_ = self.singular_values_**2 / divisor
        deviations = np.sqrt(self.explained_variance_) * ~fit.spectrum.null
        self._divisors = unit * (deviations if whiten else 1)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _analyse(self, table: Table, y: Any, rank: int, weights: Any = None) -> Any:
        center = flag(self.center, "center")

        def analyse(table: Table) -> Any:
            options: Any = {"penalty": self.penalty, "robust": self.robust, **self._how}
            return methods.pca(table, rank, center, self.scale, row_weights=weights, **options)

        try:
            return analyse(table)
        except InputError:
            thin = gaps.rows_with_fewer(table, min(rank, table.shape[0] - center))
            if not len(thin):
                raise
        fit = analyse(gaps.with_means(table, thin, weights))
        warn(
            f"{counted(len(thin), 'row has', 'rows have')} fewer observed cells than there are "
            "components: the gaps there were filled with the columns' means."
        )
        return fit

    def _fitted_scores(self, X: Any) -> np.ndarray:
        if self.biplot_.weighting is None:
            return divide(self.biplot_.scores, self._divisors)
        return self._project(self._read(X, reset=False))

    def _project(self, table: Table) -> np.ndarray:
        fit = self.biplot_
        # A fit to a complete table has no penalty that would steady the scores of rows with gaps.
        needed = fit.rank if fit.weighting and fit.weighting.gaps else table.shape[1]
        if not len(rows := gaps.rows_with_fewer(table, needed)):
            return divide(super()._project(table), self._divisors)
        cells = np.array(table.cells, np.float64)
        thin, cells[rows] = as_table(cells[rows]), self.mean_
        scores = np.array(super()._project(replace(table, cells=cells)))
        scores[rows] = expected_rows(fit, thin, None, clear=np.inf).coordinates
        return divide(scores, self._divisors)

    def _rows_at(self, scores: np.ndarray) -> np.ndarray:
        return super()._rows_at(scores * self._divisors)


class CVA(BiplotTransformer):
    """Canonical variates: the axes that best separate the classes in `y`.

    Args:
        n_components: The number of axes. `n_components_` is at most one less than the classes.
        weighted, device, dtype: As for `jb.cva`.

    Attributes:
        classes_: The distinct labels, sorted.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        weighted: bool | str = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        self.n_components = n_components
        self.weighted = weighted
        self.device = device
        self.dtype = dtype

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _analyse(self, table: Table, y: Any, rank: int) -> Any:
        if y is None:
            raise InputError("CVA requires y to be passed, but the target y is None.")
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        title = str(getattr(y, "name", None) or "")
        groups = as_groups(labels, table.row_names, what="y")._replace(title=title)
        self.classes_ = np.unique(labels)
        return methods.cva(table, groups, rank, self.weighted, **self._how)
