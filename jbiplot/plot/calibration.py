"""Calibrated axes as plain arrays: where each value of a variable lies in the plane."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from ..results import Biplot
from ..results.records import divide
from ..tables import InputError
from ..transforms.codings import LogRatios, Quantified


class Axis(NamedTuple):
    """A point y has the reading `level` + `gradient` @ y, on a scale that may be logarithmic."""

    name: str
    column: int
    gradient: np.ndarray
    level: float
    base: float | None
    """If readings are logarithms to it, and the ticks are their powers."""
    reach: tuple[float, float]
    """The readings at its ends."""
    readings: np.ndarray
    """(m,): at its ticks."""
    labels: list[str]
    shift: float = 0.0
    """Its distance from the origin, to the left as one looks towards higher values."""
    has_categories: bool = False

    @property
    def direction(self) -> np.ndarray:
        return self.gradient / np.hypot(*self.gradient)

    @property
    def normal(self) -> np.ndarray:
        return self.direction[::-1] * [-1, 1]

    @property
    def values(self) -> np.ndarray:
        """(m,): at its ticks, in the variable's own units."""
        return self.readings if self.base is None else self.base**self.readings

    @property
    def ticks(self) -> np.ndarray:
        """(m, 2)"""
        return self.at(self.readings)

    @property
    def ends(self) -> np.ndarray:
        return self.at(np.array(self.reach))

    def at(self, readings: Any) -> np.ndarray:
        steps = (np.asarray(readings)[..., None] - self.level) / np.hypot(*self.gradient)
        return steps * self.direction + self.shift * self.normal

    def reading(self, points: np.ndarray) -> np.ndarray:
        return self.level + points @ self.gradient

    def value(self, points: np.ndarray) -> np.ndarray:
        """What is read off at the feet of `points` (..., 2)."""
        return self.reading(points) if self.base is None else self.base ** self.reading(points)


def calibrate(
    fit: Biplot,
    j: int,
    name: str,
    vector: np.ndarray,
    points: np.ndarray | None,
    base: float | None,
) -> Axis:
    """The axis of column j, across the `points` (2, n), on which y predicts `vector` @ y.

    Without points it is an interpolation axis, on which one transformed unit lies at `vector`.
    """
    t, coding = fit.transform, fit.coding
    level, unit = t.offset[j], t.scale[j]
    if points is None:
        # A CVA's squares are those between its classes, in units of the variance within them.
        spread = 2.2 * np.sqrt(fit.columns.squares[j] / fit.divisor + (fit.method == "cva"))
        gradient, low, high = unit * vector / (vector @ vector), -spread * unit, spread * unit
    else:
        gradient = (
            vector * unit * (1 if fit.column_weights is None else fit.column_weights[j] ** 0.5)
        )
        low, high = np.min(along := gradient @ points, initial=0), np.max(along, initial=0)
        low, high = low - 0.06 * (high - low), high + 0.06 * (high - low)
    if isinstance(coding, LogRatios):
        level, gradient, low, high = (x / coding.roots[j] for x in (level, gradient, low, high))
        base = math.e
    low, high = level + low, level + high
    if base is not None and max(-low, high) * np.log(base) > 300:
        raise InputError(
            f"Column {name!r} reaches {max(-low, high):.3g}, so it holds no logarithms."
        )
    levels = coding.categories.levels[j] if isinstance(coding, Quantified) else ()
    if isinstance(coding, Quantified) and levels:
        readings, labels = _category_ticks(levels, coding.values[j, : len(levels)])
        margin = (high - low) / 3
        shown = (low - margin < readings) & (readings < high + margin)
        readings, labels = readings[shown], list(itertools.compress(labels, shown))
        low = (readings - margin / 6).min(initial=low)
        high = (readings + margin / 6).max(initial=high)
    else:
        values = _round(low, high) if base is None else _round_on_logs(base**low, base**high)
        readings = values if base is None else np.log(values) / np.log(base)
        labels = [number(x, 12) for x in values]
    axis = Axis(name, j, gradient, float(level), base, (low, high), readings, labels)
    return axis._replace(has_categories=bool(levels))


def number(value: float, digits: int) -> str:
    return f"{value:z,.{digits}g}".replace("-", "−")


def _round(low: float, high: float) -> np.ndarray:
    for count in 6, 9, 14:
        found = np.asarray(MaxNLocator(count, steps=[1, 2, 5, 10]).tick_values(low, high))
        step, found = found[1] - found[0], found[(low <= found) & (found <= high)]
        if len(found) >= 3:
            break
    return found.round(1 - int(np.floor(np.log10(step))))


def _round_on_logs(low: float, high: float) -> np.ndarray:
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1)
    for steps in (1,), (1, 2, 5):
        found = np.outer(powers, steps).ravel()
        if len(found := found[(low <= found) & (found <= high)]) >= 4:
            return found[:: len(found) // 9 + 1]
    return _round(low, high)


def _category_ticks(levels: tuple, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Categories with one value share a tick."""
    distinct, which = np.unique(values.round(6), return_inverse=True)
    own = [np.flatnonzero(which == i) for i in range(len(distinct))]
    return values[[x[0] for x in own]], [", ".join(levels[k] for k in x) for x in own]


def out_of_the_cloud(axes: list[Axis], points: np.ndarray) -> list[Axis]:
    """Each axis moved past the points, to the side where it is nearest and least crowded."""
    size = np.ptp(points, axis=1).max()
    placed: list[tuple[Axis, np.ndarray]] = []
    for axis in axes:
        options = []
        for side in 1, -1:
            outward = side * axis.normal
            distance = np.max(outward @ points, initial=0) + size / 25
            crowd = 0.0
            for other, direction in placed:
                nearness = float(outward @ direction)
                crowd += max(nearness, 0) ** 6
                if nearness > 0.94:
                    distance = max(distance, abs(other.shift) + size / 11)
            options.append((divide(distance, size) + crowd / 2, side * distance, outward))
        _, shift, outward = min(options, key=lambda option: option[0])
        placed.append((axis._replace(shift=float(shift)), outward))
    return [axis for axis, _ in placed]
