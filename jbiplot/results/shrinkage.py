"""The decomposition behind a ridge trace, and what it says about any penalties."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime, Together
from ..engine.regression import Path, inverses, left_out_errors, traces
from ..tables import InputError
from ..tables.model import Model
from .records import divide, map_arrays, per_table
from .storage import storable

if TYPE_CHECKING:
    from .ridge import Ridge


@storable
@dataclass(frozen=True, eq=False)
class Decomposition:
    """Z = U S V' for the weighted, centred and scaled predictors. Arrays may have leading axes."""

    offset: np.ndarray
    factor: np.ndarray
    """(p,): 1 over each predictor's scale, and 0 for a constant one."""
    squares: np.ndarray
    """(p,): of Z's columns."""
    singular_values: np.ndarray
    axes: np.ndarray
    """(p, r): V."""
    rows: Any
    """The number that have weight."""
    mass: Any
    mean: Any
    """Of the response."""
    effects: np.ndarray
    """(r,): U'y, and 0 on null axes."""
    residual: Any
    """The sum of squares that least squares leaves."""
    dtype: str

    @property
    def rank(self) -> Any:
        return np.count_nonzero(self.singular_values, axis=-1)

    @property
    def freedom(self) -> Any:
        """Of the least-squares residuals."""
        return self.rows - 1 - self.rank

    @property
    def least_squares(self) -> np.ndarray:
        """(r,): the shortest such coefficients, on the principal axes."""
        return divide(self.effects, self.singular_values)

    @property
    def tangled(self) -> np.ndarray:
        """(p,): which predictors take part in an exact dependence."""
        inside = np.einsum("...pr,...r->...p", np.square(self.axes), self.singular_values > 0)
        return (inside < 1 - 1e3 * np.finfo(self.dtype).eps) & (self.factor > 0)

    def inverses(self, penalties: np.ndarray) -> np.ndarray:
        """(penalties, r): 1 / (s^2 + penalty), and 0 on null axes."""
        return inverses(self.singular_values, penalties)

    def trace(self, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients in the data's units, the degrees of freedom, and the rss."""
        axes = self.axes * self.factor[..., None]
        coef, df, lost = traces(axes, self.singular_values, self.effects, penalties)
        return coef, df, per_table(self.residual) + lost

    def fair_gcv(self, penalties: np.ndarray) -> np.ndarray:
        """For a table that least squares fits exactly: rss / (n - 1 - df)^2, finite at 0 too."""
        shares = self.inverses(penalties)
        shares = divide(shares, shares.sum(axis=-1, keepdims=True))
        return np.square(shares * self.effects[..., None, :]).sum(axis=-1)

    def grid(self, count: int) -> np.ndarray:
        """Penalties at even ratios, from next to no shrinkage to nearly all.

        The first is 0 if least squares has one solution and leaves residuals.
        """
        s = self.singular_values
        top = np.where(self.rank > 0, s[..., 0], 1)
        least = np.minimum(np.where(s > 0, s, np.inf).min(axis=-1), top)
        low = np.maximum(least, 1e-6 * top) ** 2 / 100
        grid = np.exp(np.linspace(np.log(low), np.log(10 * top * top), count, axis=-1))
        grid[..., 0] *= (self.freedom < 1) | (self.rank < np.count_nonzero(self.factor, axis=-1))
        return grid

    def penalties_for(self, df: np.ndarray) -> np.ndarray:
        """The penalties with these degrees of freedom, by bisection on their logarithms."""
        s, rank = self.singular_values, per_table(self.rank)
        logs = np.log(np.maximum(s[..., :1] ** 2, 1e-300)) - 128 + 0 * df
        for step in 0.5 ** np.arange(-7, 48):
            found = (self.inverses(np.exp(logs + step)) * s[..., None, :] ** 2).sum(axis=-1)
            logs += step * (found > df)
        return np.where(df >= rank, 0, np.exp(logs))


@dataclass(frozen=True, eq=False)
class RidgeSource:
    """A trace's reference to its data, and the `device`, `dtype` and `progress` it was given."""

    model: Model
    row_weights: np.ndarray | None
    how: dict[str, Any]

    def runtime(self, together: bool) -> Runtime:
        how = self.how | {"device": Together(self.how["device"])} if together else self.how
        return Runtime.choose(self.model.predictors.cells, **how)

    def of_table(self, i: int) -> RidgeSource:
        own = self.model
        model = own._replace(predictors=own.predictors.member(i), responses=own.responses[i])
        weights = None if self.row_weights is None else self.row_weights[i]
        return RidgeSource(model, weights, self.how)

    def of_response(self, i: int) -> RidgeSource:
        own, one = self.model, slice(i, i + 1)
        model = own._replace(responses=own.responses[one], names=own.names[one], several=False)
        return replace(self, model=model)


def noise_variance(parts: Decomposition) -> np.ndarray:
    """Where least squares leaves no residuals, those of the penalty with the least fair gcv serve.

    Penalties that leave less than one residual degree of freedom are passed over.
    """
    usual = divide(parts.residual, np.maximum(parts.freedom, 0))
    if np.all(parts.freedom >= 1):
        return usual
    grid = parts.grid(100)
    lost = np.square(parts.inverses(grid) * grid[..., None])
    freedom, rss = lost.sum(axis=-1), (lost @ np.square(parts.effects)[..., None])[..., 0]
    allowed = freedom >= np.minimum(1, freedom[..., -1:])
    best = np.where(allowed, parts.fair_gcv(grid), np.inf).argmin(axis=-1, keepdims=True)
    found = np.take_along_axis(divide(rss, freedom), best, axis=-1)
    return np.where(parts.freedom >= 1, usual, found[..., 0])


def centred_responses(y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """y (..., m, n) about its means, times the roots of the weights, over its sizes; those two."""
    w = np.ones(y.shape[-1]) if weights is None else weights[..., None, :]
    first = y[..., :1]
    if weights is not None:
        first = np.take_along_axis(y, w.argmax(axis=-1, keepdims=True), axis=-1)
    y = y - first
    sums = (y if weights is None else y * w).sum(axis=-1, keepdims=True)
    drift = sums / w.sum(axis=-1, keepdims=True)
    y -= drift
    y = y if weights is None else y * np.sqrt(w)
    size = abs(y).max(axis=-1, keepdims=True)
    y /= np.where(size > 0, size, 1)
    return y, (first + drift)[..., 0], size[..., 0]


def left_out(
    fit: Ridge, source: RidgeSource | None, penalties: slice = slice(None), together: bool = False
) -> np.ndarray:
    """The mean squared leave-one-out errors. The same pass checks that the data is the fit's."""
    if source is None:
        raise InputError("A loaded fit holds no data. Pass (X, y) as data=.")
    (table, responses, _, several, _), weights = source.model, source.row_weights
    first = (slice(None),) * fit.is_stack + (0,) * several
    parts = map_arrays(lambda x: x[first], fit.parts)
    y, mean, size = centred_responses(responses, weights)
    effects = divide(fit.parts.effects.reshape(*size.shape, -1), size[..., None])

    # The largest singular value is the unit, so that nothing overflows in single precision.
    s, eps = parts.singular_values, np.finfo(parts.dtype).eps
    top, chosen = np.maximum(s[..., :1], 1e-150), fit.penalties[first][..., penalties]
    condition = divide(top, s).max(axis=-1)
    path = Path(
        axes=parts.axes,
        singular_values=s / top,
        effects=effects,
        penalties=chosen / top**2,
        saturated=np.where(parts.freedom < 1, 2, np.minimum(200 * eps * condition, 1e-4)),
    )
    weights = np.ones(table.shape[:-1]) if weights is None else weights
    runtime = source.runtime(together)
    found = left_out_errors(table, y, weights, (parts.offset, parts.factor / top), path, runtime)

    level = 1 + np.sqrt(parts.mass) * np.linalg.norm(parts.offset * parts.factor / top, axis=-1)
    allowed = per_table(np.sqrt(eps) / 100 + 100 * eps * level * condition)
    same = (
        abs(found.lengths - (s > 0)) <= allowed,
        abs(found.effects - effects) <= (allowed * np.linalg.norm(y, axis=-1))[..., None],
        abs(mean - np.reshape(fit.parts.mean, mean.shape)) <= 1e-9 * (size + abs(mean)),
    )
    if not all(x.all() for x in same):
        raise InputError("The data is not what was fitted: it has changed since. Fit it again.")
    errors = found.squares * size[..., None] ** 2 / per_table(parts.mass, 2)
    return errors if several else errors[..., 0, :]
