"""Statistics of replicates, and their intervals."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import quantiles
from .replicates import Replicates

if TYPE_CHECKING:
    from .result import Bootstrap

OF_AXES = ("singular_values", "eigenvalues", "explained")
OF_COLUMNS = ("loadings", "column_markers", "lengths", "angles")
ALIASES = {"shares": "explained", "arrow_lengths": "lengths"}


class Statistic(NamedTuple):
    name: str
    scaling: Any
    dims: list[int]
    columns: np.ndarray
    others: np.ndarray
    """The columns to which angles are measured."""

    def of(self, boot: Bootstrap, found: Replicates) -> np.ndarray:
        """Its values, with the replicates along the first axis."""
        fit, reference, name = boot.fit, boot.reference, self.name
        if name == "singular_values":
            return reference.lengths(found)[:, self.dims]
        if name in OF_AXES:
            variances = np.square(found.singular_values) / found.divisor[:, None]
            values = found.explained if name == "explained" else variances
            if fit.rotation is None:
                return values[:, self.dims]
            turn = fit.turned(reference.maps(found, fit.default_scaling)[2])
            return (values[:, :, None] * np.square(turn)).sum(axis=1)[:, self.dims]
        markers = self._markers(boot, found, self.columns)
        if name == "lengths":
            return np.linalg.norm(markers, axis=2)
        if name != "angles":
            return markers
        left, right = map(_unit, (markers, self._markers(boot, found, self.others)))
        angles = np.degrees(np.arccos(np.clip(left @ right.mT, -1, 1)))
        return angles * (self.columns[:, None] != self.others)

    def _markers(self, boot: Bootstrap, found: Replicates, columns: np.ndarray) -> np.ndarray:
        found = boot.reference.of_columns(found, columns)
        maps = boot.reference.maps(found, "form" if self.name == "loadings" else self.scaling)[1]
        return found.loadings.mT @ boot.fit.turned(maps)[:, :, self.dims]

    def pieces(self, replicates: int) -> list[Statistic]:
        """The statistic for a few columns at a time, so that their values fit in cache."""
        each = len(self.others) if self.name == "angles" else len(self.dims)
        step = max(1, 2**21 // (replicates * each))
        starts = [0] if self.name in OF_AXES else range(0, len(self.columns), step)
        return [self._replace(columns=self.columns[j : j + step]) for j in starts]


def _unit(markers: np.ndarray) -> np.ndarray:
    """An arrow that is no more than rounding error has no direction."""
    lengths = np.linalg.norm(markers, axis=2, keepdims=True)
    return markers / np.where(lengths > 0, lengths, np.nan)


def summarize(boot: Bootstrap, statistic: Statistic, measure: Any, *arguments: Any) -> np.ndarray:
    """`measure`(boot, piece, *arguments) -> (m, ...) for all columns together."""
    pieces = statistic.pieces(len(boot.draws.loadings))
    return np.concatenate([measure(boot, piece, *arguments) for piece in pieces], axis=1)


def standard_error(boot: Bootstrap, statistic: Statistic) -> np.ndarray:
    return quantiles.standard_error(boot.scheme, statistic.of(boot, boot.draws))[None]


def ends(boot: Bootstrap, statistic: Statistic, level: float, method: str) -> np.ndarray:
    values, estimate = statistic.of(boot, boot.draws), statistic.of(boot, boot.reference.own)[0]
    left_out = (
        None if boot.left_out is None else functools.partial(statistic.of, boot, boot.left_out)
    )
    found = quantiles.ends(boot.scheme, values, estimate, left_out, level, method)
    if statistic.name in ("loadings", "column_markers"):
        return found
    return np.clip(found, 0, {"explained": 1, "angles": 180}.get(statistic.name))
