"""Which simple model a two-way table supports, judged against its own noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.twoway import MODELS
from .records import divide
from .storage import storable

NONE = "none"
NEGLIGIBLE = 1e-3
"""Structure outside the plane with a smaller share of the total does not undo a diagnosis,"""
_MINOR = 0.25
"""if it also has a smaller share of the interaction."""


def parameter_counts(n: int, p: int) -> np.ndarray:
    return np.array([n + p - 1, n + p - 1, n + p, 2 * n + p - 2, n + 2 * p - 2])


def axis_p_value(held: Any, left: Any, n: int, p: int, gaps: Any = 0) -> Any:
    """A bound on the chance that the first axis of n x p noise holds so much beside what it leaves.

    It is the first term of the tube formula, which is close to exact where an axis dominates. An
    F test would overlook that the axis was chosen for its size.
    """
    from scipy.special import betainc, gammaln

    rest = (n - 1) * (p - 1) - gaps
    if min(n, p) < 2:
        return np.ones(np.shape(held))
    volume = np.log(np.pi) / 2 + gammaln((n + p - 1) / 2) - gammaln(n / 2) - gammaln(p / 2)
    tail = betainc(np.maximum(rest, 1) / 2, (n + p - 1) / 2, 1 - divide(held, held + left))
    bound = np.exp(np.minimum(volume + np.log(np.maximum(tail, 1e-300)), 0)) * (tail > 0)
    return np.where(rest > 0, bound, 1)


@storable
@dataclass(frozen=True, eq=False)
class Evidence:
    """Sums of squares, with a leading axis for a stack."""

    shape: tuple[int, int]
    alpha: float
    gaps: np.ndarray
    loss: np.ndarray
    """(..., 5): what each of the `MODELS` leaves."""
    left: np.ndarray
    """(..., 4): what the mean leaves, and then the fits of rank 1, 2 and 3 about it."""
    uncentred: np.ndarray
    """(..., 2): what the fits of rank 2 and 3 to the table itself leave."""
    second: np.ndarray
    """(..., 5): the second squared singular value of each model's fit about the mean."""
    slack: np.ndarray
    """Differences below this are rounding."""

    @property
    def error_df(self) -> Any:
        return (self.shape[0] - 2) * (self.shape[1] - 2) - self.gaps

    @property
    def df(self) -> np.ndarray:
        """(..., 5): of each model's residuals."""
        n, p = self.shape
        return (n * p - self.gaps)[..., None] - parameter_counts(n, p)

    @cached_property
    def plane(self) -> Any:
        """The loss of the rank-2 fit: about the mean, unless that about 0 is clearly better."""
        n, p = self.shape
        own, centred = np.maximum(self.uncentred[..., 0], self.slack), self.left[..., 2]
        chance = axis_p_value(np.maximum(centred - own, 0), own, n - 1, p - 1, self.gaps)
        return np.where(chance < self.alpha, own, centred)

    @property
    def noise(self) -> Any:
        """The mean square that it leaves."""
        return np.maximum(self.plane, self.slack) / self.error_df

    @cached_property
    def axis_p_values(self) -> np.ndarray:
        """(..., 3): that each axis is only the largest of the noise."""
        (n, p), left = self.shape, np.maximum(self.left, self.slack[..., None])
        held = np.maximum(left[..., :-1] - left[..., 1:], 0)
        each = (
            axis_p_value(held[..., k], left[..., k + 1], n - k, p - k, self.gaps) for k in range(3)
        )
        return np.stack(list(each), axis=-1)

    @cached_property
    def tests(self) -> tuple[np.ndarray, np.ndarray]:
        """F and p (..., 5), against the rank-2 fit."""
        return self._tested(False)

    def _tested(self, to_decide: bool) -> tuple[np.ndarray, np.ndarray]:
        """If they are only `to_decide`, p-values that are plainly high or low are 1 or 0."""
        from scipy.special import fdtrc, fdtri

        (n, p), noise, freedom = self.shape, self.noise[..., None], self.error_df[..., None]
        gain = np.maximum(self.loss - (self.plane + self.slack)[..., None], 0)
        first = self.df - freedom
        # A weak second axis takes up noise as if it had more parameters.
        second = (self.left[..., 1] - self.plane)[..., None] / noise
        extra = freedom / np.maximum(second - n - p - np.sqrt(freedom), np.sqrt(freedom) + 1)
        ratio, needed = gain / (first + extra) / noise * (1 - extra / freedom), np.True_
        if to_decide and self.alpha <= 0.05:
            needed = (ratio > 1) & (ratio < fdtri(1, freedom.min() / 2, 1 - self.alpha))
        found = fdtrc(first + extra, freedom - extra, ratio, out=(ratio <= 1) * 1.0, where=needed)

        # If neither the table nor the model has a second axis, the fit's is chosen freely in noise.
        weak = (self.axis_p_values[..., 1] > self.alpha) & (self.plane == self.left[..., 2])
        weak = weak[..., None] & ((found < self.alpha) | (not to_decide))
        own = self.second / (max(n, p) - 1) * self.df / np.maximum(self.loss, self.slack[..., None])
        weak[weak] = fdtrc(max(n, p) - 1, self.df[weak], own[weak]) > self.alpha
        left = np.broadcast_to(noise * freedom, weak.shape)[weak]
        gaps = np.broadcast_to(self.gaps[..., None], weak.shape)[weak]
        found[weak] = np.maximum(found[weak], axis_p_value(gain[weak], left, n - 1, p - 1, gaps))
        return gain / first / noise, found

    @property
    def is_noise(self) -> Any:
        """Whether neither an axis nor the main effects stand out."""
        from scipy.special import fdtrc

        first, second = sum(self.shape) - 2, self.df[..., 0]
        left = np.maximum(self.loss[..., 0], self.slack)
        held = np.maximum(self.left[..., 0] - left, 0)
        effects = fdtrc(first, second, held / first * second / left)
        return np.minimum(self.axis_p_values.min(axis=-1), effects) > self.alpha

    @cached_property
    def third_axis(self) -> Any:
        """Its sum of squares if it stands out, about the mean or about 0, and otherwise 0."""
        (n, p), left = self.shape, np.maximum(self.uncentred, self.slack[..., None])
        held = np.maximum(left[..., 0] - left[..., 1], 0)
        chance = axis_p_value(held, left[..., 1], n - 2, p - 2, self.gaps)
        about_zero = held * (chance < self.alpha / 2)
        is_real = (self.axis_p_values[..., 2] < self.alpha / 2) & (self.plane == self.left[..., 2])
        return np.maximum(about_zero, (self.left[..., 2] - self.left[..., 3]) * is_real)

    @property
    def is_beyond_plane(self) -> Any:
        return self.third_axis > np.minimum(
            NEGLIGIBLE * self.left[..., 0], _MINOR * self.loss[..., 0]
        )

    @cached_property
    def chosen(self) -> Any:
        """The position in `MODELS` of the simplest that is not rejected, or 5 for none."""
        kept, scaled = self._tested(True)[1] >= self.alpha, self.loss / self.noise[..., None]
        tiers = np.where(kept, [0, 0, 1, 2, 2], 3)
        # Far from 0, sums and products look alike, and the sum is the plainer account.
        costs = scaled + 2 * parameter_counts(*self.shape) + [0, 4, 0, 0, 0]
        best = np.where(tiers == tiers.min(axis=-1, keepdims=True), costs, np.inf).argmin(axis=-1)
        return np.where(
            kept.any(axis=-1) & ~self.is_noise & ~self.is_beyond_plane, best, len(MODELS)
        )
