"""The fits of the simple models that a diagnosis chooses among, and their parameters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import axis_signs
from ..engine.twoway import MODELS
from .records import divide, frozen, plain, plain_values

if TYPE_CHECKING:
    from .diagnosis import Diagnosis

MEASURES = "loss", "df", "gof", "F", "p_value"
FORMULAS = {
    "additive": "m + aᵢ + bⱼ",
    "multiplicative": "aᵢbⱼ",
    "concurrent": "m + aᵢbⱼ",
    "rows regression": "aᵢ + cᵢbⱼ",
    "columns regression": "bⱼ + aᵢdⱼ",
}


@dataclass(frozen=True, eq=False, repr=False)
class Candidate:
    """One model's least-squares fit."""

    diagnosis: Diagnosis
    model: str

    def _own(self, values: np.ndarray, axes: int = 0) -> Any:
        return frozen(np.take(values, MODELS.index(self.model), axis=-1 - axes)[...])

    @property
    def loss(self) -> Any:
        return self._own(self.diagnosis.evidence.loss)

    @property
    def df(self) -> Any:
        return self._own(self.diagnosis.evidence.df)

    @property
    def gof(self) -> Any:
        """1 - loss / the sum of squares about the mean."""
        return 1 - self.loss / self.diagnosis.evidence.left[..., 0]

    @property
    def F(self) -> Any:
        return self._own(self.diagnosis.evidence.tests[0])

    @property
    def p_value(self) -> Any:
        return self._own(self.diagnosis.evidence.tests[1])

    @property
    def converged(self) -> Any:
        return self._own(self.diagnosis.settled)

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own = self.diagnosis
        offset = np.asarray(self._own(own.offsets))[..., None]
        return offset, self._own(own.rows, 2), self._own(own.columns, 2)

    @property
    def fitted(self) -> np.ndarray:
        """(n, p), gaps included."""
        offset, rows, columns = self._parts
        return offset[..., None] + rows.mT @ columns

    @property
    def residuals(self) -> np.ndarray:
        return np.asarray(self.diagnosis.table.cells) - self.fitted

    @property
    def parameters(self) -> dict[str, Any]:
        """By name, as in the manual's table."""
        offset, rows, columns = self._parts
        row_means, column_means = _mean(rows), _mean(columns)
        mean = offset + (row_means * column_means).sum(axis=-2)
        a = (rows * column_means).sum(axis=-2) - (mean - offset)
        b = (columns * row_means).sum(axis=-2) - (mean - offset)
        if self.model == "additive":
            found = {"mean": mean[..., 0], "rows": a, "columns": b}
        elif self.model == "multiplicative":
            unit = _typical(columns[..., 0, :])
            found = {"rows": rows[..., 0, :] * unit, "columns": columns[..., 0, :] / unit}
        elif self.model == "concurrent":
            u, v = (rows - row_means)[..., 1, :], (columns - column_means)[..., 1, :]
            found = _concurrent(mean, a, b, u, v)
        elif self.model == "rows regression":
            found = _regression(mean + a, rows[..., 1, :], columns[..., 1, :])
        else:
            found = _regression(mean + b, columns[..., 1, :], rows[..., 1, :])
        return {name: frozen(x) for name, x in found.items()}

    def to_dict(self) -> dict[str, Any]:
        parameters = {name: plain(x) for name, x in self.parameters.items()}
        return plain_values(self, *MEASURES) | {"parameters": parameters}

    def __repr__(self) -> str:
        gof = np.median(self.gof)
        return f"<{self.model} fit, {FORMULAS[self.model]}: goodness of fit {gof:.6f}>"


def _mean(values: np.ndarray) -> np.ndarray:
    return values.mean(axis=-1, keepdims=True)


def _dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x * y).sum(axis=-1, keepdims=True)


def _typical(values: np.ndarray) -> np.ndarray:
    """The mean, or where signs cancel most of it the root mean square."""
    mean, size = _mean(values), np.sqrt(_mean(np.square(values)))
    signed = np.where(size > 0, size, 1) * axis_signs(values[..., None])[..., 0]
    return np.where(abs(mean) > 0.1 * size, mean, signed)


def _regression(intercepts: np.ndarray, slopes: np.ndarray, scores: np.ndarray) -> dict:
    unit = _typical(slopes)
    scores = (scores - _mean(scores)) * unit
    return {"intercepts": intercepts, "slopes": slopes / unit, "scores": scores}


def _concurrent(
    mean: np.ndarray, a: np.ndarray, b: np.ndarray, u: np.ndarray, v: np.ndarray
) -> dict:
    """From the main effects and the interaction u v', to which they are parallel."""
    uu, vv = _dot(u, u), _dot(v, v)
    k, h = divide(_dot(b, v), vv), divide(_dot(a, u), uu)
    rows, columns = u + k, v + h
    unit = _typical(columns)
    # Without an interaction, the point of concurrence is at infinity.
    is_additive = uu * vv <= 1e-20 * (_dot(a, a) + _dot(b, b))
    found = {"point": mean - k * h, "rows": rows * unit, "columns": columns / unit}
    found = {name: np.where(is_additive, np.nan, x) for name, x in found.items()}
    return found | {"point": found["point"][..., 0]}
