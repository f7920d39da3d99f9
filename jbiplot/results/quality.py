"""Gower's measures of how accurately a biplot presents its table."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .records import divide, frozen

if TYPE_CHECKING:
    from .biplot import Biplot


class Quality:
    """Shares between 0 and 1, over all fitted axes. Each is computed when first read.

    A row or column with nothing to explain, such as a constant column, has a share of 0.
    """

    def __init__(self, fit: Biplot) -> None:
        self._fit = fit

    @cached_property
    def overall(self) -> Any:
        """The share of the whole table's sum of squares that the axes hold."""
        return frozen(np.minimum(self._fit.explained.sum(axis=-1), 1)[...])

    @cached_property
    def adequacy(self) -> np.ndarray:
        """(p,): the squared length of each column's unit vector within the fitted axes."""
        return frozen(np.square(self._fit.loadings * self._fit.root_weights).sum(axis=-1))

    @cached_property
    def axis_predictivity(self) -> np.ndarray:
        """(p,): the share of each column's sum of squares that the fit reproduces."""
        return frozen(self._fit.columns.predictivity(self._column_parts.sum(axis=-1)))

    @cached_property
    def sample_predictivity(self) -> np.ndarray:
        """(n,): the share of each row's sum of squares that the fit reproduces."""
        return frozen(self._fit.rows.predictivity(np.square(self._fit.scores).sum(axis=-1)))

    @cached_property
    def column_cos2(self) -> np.ndarray:
        """(p, rank): `axis_predictivity`, axis by axis."""
        return frozen(_by_axis(self.axis_predictivity, self._column_parts))

    @cached_property
    def row_cos2(self) -> np.ndarray:
        """(n, rank): `sample_predictivity`, axis by axis."""
        return frozen(_by_axis(self.sample_predictivity, np.square(self._fit.scores)))

    @cached_property
    def column_contributions(self) -> np.ndarray:
        """(p, rank): each column's share of each axis. They sum to 1 over the columns."""
        return _shares(self._column_parts)

    @cached_property
    def row_contributions(self) -> np.ndarray:
        """(n, rank): each row's weighted share of each axis. They sum to 1 over the rows."""
        weights = self._fit.row_weights
        return _shares(np.square(self._fit.scores) * (1 if weights is None else weights[..., None]))

    @property
    def _column_parts(self) -> np.ndarray:
        return np.square(self._fit.markers("principal")[1] * self._fit.root_weights)

    def __repr__(self) -> str:
        overall = np.array2string(np.asarray(self.overall), precision=4, threshold=6)
        return f"Quality(overall={overall}, with {', '.join(MEASURES[1:])})"


MEASURES = (
    "overall",
    "adequacy",
    "axis_predictivity",
    "sample_predictivity",
    "column_cos2",
    "row_cos2",
    "column_contributions",
    "row_contributions",
)


def _by_axis(whole: np.ndarray, parts: np.ndarray) -> np.ndarray:
    return parts * divide(whole, parts.sum(axis=-1))[..., None]


def _shares(parts: np.ndarray) -> np.ndarray:
    return frozen(divide(parts, parts.sum(axis=-2, keepdims=True)))
