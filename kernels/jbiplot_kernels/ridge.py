"""Ridge regression from Z = U S V', the SVD of the centred, scaled and weighted predictors."""

from typing import NamedTuple

from jax import Array

from .numerics import AnyArray, highest_precision, namespace, reciprocal
from .portable import xnp


def project_responses(left: AnyArray, y: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The effects U'y (..., m, r) of responses y (..., m, n), and the squares that they leave.

    `left` (..., r, n) is U', whose rows are orthonormal but for rounding, or zero.
    """
    effects = 0
    # The second round mends what the rounding in U's weakest axes let through.
    for _ in range(2):
        more = (y[..., None, :] * left[..., None, :, :]).sum(axis=-1)
        effects, y = effects + more, y - (more[..., None] * left[..., None, :, :]).sum(axis=-2)
    return effects, (y * y).sum(axis=-1)


def inverses(s: AnyArray, penalties: AnyArray) -> AnyArray:
    """(..., penalties, r): 1 / (s^2 + penalty), and 0 where s is."""
    squares = namespace(s).where(s > 0, s * s, float("inf"))
    return 1 / (squares[..., None, :] + penalties[..., None])


def trace(axes: AnyArray, s: AnyArray, effects: AnyArray, penalties: AnyArray) -> tuple:
    """For each penalty: the coefficients, their degrees of freedom and the squares that it costs.

    `axes` (..., p, r) is V, with its rows in whichever units the coefficients should have.
    """
    shares = inverses(s, penalties)
    coef = shares @ (axes * (s * effects)[..., None, :]).mT
    lost = shares * penalties[..., None] * effects[..., None, :]
    return coef, (shares * (s * s)[..., None, :]).sum(axis=-1), (lost * lost).sum(axis=-1)


class Path(NamedTuple):
    axes: AnyArray
    """(p, r)"""
    singular_values: AnyArray
    effects: AnyArray
    """(m, r)"""
    penalties: AnyArray
    saturated: AnyArray
    """A row whose least-squares leverage is within this of 1 is taken to be fitted exactly."""


class Weights(NamedTuple):
    """What `leave_one_out` multiplies by. The last row of each is for least squares itself."""

    to_left: Array
    of_squares: Array
    """(penalties + 1, r)"""
    of_left: Array
    """(m (penalties + 1), r)"""
    penalties: Array
    saturated: Array

    @classmethod
    def of(cls, path: Path) -> Weights:
        s = path.singular_values
        xp = namespace(s)
        rows = xp.concatenate([inverses(s, path.penalties), xp.ones_like(s)[None]])
        of_left = (path.effects[:, None] * rows).reshape(-1, len(s))
        return cls((path.axes * reciprocal(s)).T, rows, of_left, path.penalties, path.saturated)


class LeftOut(NamedTuple):
    """Sums over rows."""

    squares: Array
    """(m, penalties): of the leave-one-out errors."""
    effects: Array
    lengths: Array
    """(r,): squared, of U's columns. With `effects`, they show whether the data is the fit's."""


@highest_precision
def leave_one_out(z: Array, y: Array, shares: Array, path: Weights) -> LeftOut:
    """For weighted rows z (n, p) and y (m, n) that have these `shares` of the total weight.

    A row's error is its residual over 1 - leverage. Both are taken as their least-squares values
    plus what the penalty adds, so that nothing cancels where the fit is nearly exact.
    """
    left = path.to_left @ z.T
    squares = left * left
    leverages = path.of_squares @ squares
    fitted = (path.of_left @ left).reshape(len(y), *leverages.shape)
    slack = 1 - shares - leverages[-1]
    free = slack > path.saturated
    pull = xnp.where(free, path.penalties[:, None], 1)
    errors = xnp.where(free, y - fitted[:, -1], 0)[:, None] + pull * fitted[:, :-1]
    errors /= xnp.where(free, slack, 0) + (shares == 0) + pull * leverages[:-1]
    return LeftOut(
        (errors * errors).sum(axis=2), (y[:, None] * left).sum(axis=2), squares.sum(axis=1)
    )
