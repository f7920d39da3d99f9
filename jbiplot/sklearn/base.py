"""What makes a transformer of any method: checked input, fitted attributes and pickling."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..results.records import divide
from ..tables import InputError, Table, as_table
from ..tables.arguments import whole_number
from ..tables.convert import is_pandas
from ..tables.errors import counted


class BiplotTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A subclass supplies `_analyse`, and overrides the steps in which it differs."""

    n_components: int
    device: Any
    dtype: Any
    biplot_: Any

    _least_features = 1

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the axes of X. Only CVA uses `y`."""
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """(n, n_components_): the same as `fit(X, y).transform(X)`, mostly in one pass less."""
        self.fit(X, y, **fit_params)
        return self._fitted_scores(X)

    def transform(self, X: Any) -> np.ndarray:
        """(m, n_components_): the scores of any rows."""
        check_is_fitted(self)
        return np.array(self._project(self._read(X, reset=False)))

    def inverse_transform(self, X: Any) -> np.ndarray:
        """(m, n_features_in_): the rows that these scores stand for."""
        check_is_fitted(self)
        scores = check_array(X, dtype=np.float64, estimator=self)
        if scores.shape[1] != self.n_components_:
            raise InputError(
                f"X has {counted(scores.shape[1], 'column')}, but this {type(self).__name__} has "
                f"{counted(self.n_components_, 'component')}."
            )
        return self._rows_at(scores)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "biplot_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Like a saved fit, a pickle holds no reference to the training table."""
        state = dict(super().__getstate__())
        if (fit := state.get("biplot_")) is not None:
            unsaved = (x.name for x in fields(fit) if not x.metadata.get("stored", True))
            state["biplot_"] = replace(fit, **dict.fromkeys(unsaved))
        return state

    def _analyse(self, data: Any, y: Any, rank: int) -> Any:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, **more: Any) -> None:
        # A fit that fails must not leave the old axes under the new feature names.
        self.__dict__.pop("biplot_", None)
        rank = whole_number(self.n_components, "n_components")
        fit = self._analyse(self._read(X, reset=True), y, rank, **more)
        self.n_components_ = self._n_features_out = fit.rank
        self.explained_variance_ = np.array(fit.eigenvalues)
        self.explained_variance_ratio_ = np.array(fit.explained)
        self.mean_ = np.array(fit.transform.offset)
        self.components_ = divide(fit.projection.T, fit.transform.scale)
        self.biplot_ = fit

    def _read(self, X: Any, reset: bool) -> Any:
        """X as a table. A frame keeps its names, and its text is never read as numbers."""
        if hasattr(type(X), "columns"):
            self._check_features(X, reset)
            table = as_table(X.infer_objects() if is_pandas(X, "DataFrame") else X)
        else:
            table = as_table(self._array(X, reset, "numeric"))
        # The features have been checked, and by scikit-learn's rule go by position.
        return table if reset else replace(table, column_names=range(table.shape[1]))

    def _check_features(self, frame: Any, reset: bool) -> None:
        validate_data(self, frame, reset=reset, skip_check_array=True)

    def _array(self, X: Any, reset: bool, dtype: Any) -> Any:
        accepted = get_tags(self).input_tags
        X = check_array(
            X,
            accept_sparse=accepted.sparse and ("csr", "csc"),
            dtype=dtype,
            # A method that takes gaps names an infinite cell in the pass that it makes anyway.
            ensure_all_finite=not accepted.allow_nan,
            ensure_min_samples=2 if reset else 1,
            ensure_min_features=self._least_features if reset else 1,
            estimator=self,
            input_name="X",
        )
        self._check_features(X, reset)
        return X

    @property
    def _how(self) -> dict[str, Any]:
        return {"device": self.device, "dtype": self.dtype}

    def _fitted_scores(self, X: Any) -> np.ndarray:
        return np.array(self.biplot_.scores)

    def _project(self, table: Table) -> np.ndarray:
        return self.biplot_.project(table, **self._how)

    def _rows_at(self, scores: np.ndarray) -> np.ndarray:
        return self.biplot_.transform.invert(scores @ self.biplot_.axes.T)
