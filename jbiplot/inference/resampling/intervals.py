"""Statistics of replicates, and their percentile, BCa and jackknife intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...results.records import divide
from .regions import influence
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
            return reference.lengths(found)
        if name in OF_AXES:
            variances = np.square(found.singular_values) / found.divisor[:, None]
            values = found.explained if name == "explained" else variances
            if fit.rotation is None:
                return values
            turn = fit.turned(reference.maps(found, fit.default_scaling)[2])
            return (values[:, :, None] * np.square(turn)).sum(axis=1)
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
    values = statistic.of(boot, boot.draws)
    count = np.count_nonzero(~np.isnan(values), axis=0)
    squares = np.nansum(np.square(values - divide(np.nansum(values, axis=0), count)), axis=0)
    is_jackknife = boot.scheme.name == "jackknife"
    variance = divide(squares, count - (not is_jackknife)) * (count - 1 if is_jackknife else 1)
    return np.sqrt(np.where(count > 1, variance, np.nan))[None]


def ends(boot: Bootstrap, statistic: Statistic, level: float, method: str) -> np.ndarray:
    """(4, ...): the interval's two ends, then their Monte Carlo standard errors."""
    from scipy.special import ndtr, ndtri, stdtrit

    estimate = statistic.of(boot, boot.reference.own)[0]
    tails = np.reshape([1 - level, 1 + level], (2,) + (1,) * estimate.ndim) / 2
    if method == "t":
        found = estimate + stdtrit(boot.scheme.units - 1, tails) * standard_error(boot, statistic)
        return np.concatenate([found, 0 * found])

    ordered = np.moveaxis(statistic.of(boot, boot.draws), 0, -1).copy()
    ordered.sort(axis=-1)
    count = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=-1), 1)
    from_bias = 0.0
    if method == "bca":
        below = (ordered < estimate[..., None]).sum(-1) + (ordered <= estimate[..., None]).sum(-1)
        below = np.clip(below / (2 * count), 0.5 / count, 1 - 0.5 / count)
        bias, acceleration = ndtri(below), _acceleration(boot, statistic)
        z = bias + ndtri(tails)
        z = bias + z / np.maximum(1 - acceleration * z, 1e-3)
        # The bias is estimated from the replicates too, and enters twice.
        tails, slope = ndtr(z), 2 * np.exp((bias**2 - z**2) / 2)
        shared = np.minimum(tails, below) - tails * below
        from_bias = slope * (slope * below * (1 - below) - 2 * shared)
    error = np.sqrt(abs(tails * (1 - tails) + from_bias) / count)

    def quantile(share: np.ndarray) -> np.ndarray:
        place = np.clip(share, 0, 1) * (count - 1)
        low, high = (
            np.take_along_axis(ordered[None], index.astype(np.intp)[..., None], axis=-1)[..., 0]
            for index in (np.floor(place), np.ceil(place))
        )
        return low + (place % 1) * (high - low)

    error = np.maximum(error, 1 / count)
    return np.concatenate(
        [quantile(tails), (quantile(tails + error) - quantile(tails - error)) / 2]
    )


def _acceleration(boot: Bootstrap, statistic: Statistic) -> Any:
    if boot.left_out is None:
        return 0.0
    values = influence(boot, statistic.of(boot, boot.left_out))
    values = divide(values, abs(values).max(axis=0))
    return divide((values**3).sum(axis=0), 6 * np.square(values).sum(axis=0) ** 1.5)
