"""Ridge regression from a decomposition Z = U S V' of the centred, scaled and weighted predictors."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from .numerics import AnyArray, highest_precision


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


class Path(NamedTuple):
    to_left: AnyArray
    """(r, p): S^-1 V', with zeros for null axes."""
    effects: AnyArray
    """(m, r)"""
    inverses: AnyArray
    """(penalties, r): 1 / (s^2 + penalty)."""
    penalties: AnyArray
    saturated: AnyArray
    """A row whose least-squares leverage is within this of 1 is taken to be fitted exactly."""


class LeftOut(NamedTuple):
    """Sums over rows."""

    squares: Array
    """(m, penalties): of the leave-one-out errors."""
    effects: Array
    lengths: Array
    """(r,): squared, of U's columns. With `effects`, they show whether the data is the fit's."""


@highest_precision
def leave_one_out(z: Array, y: Array, shares: Array, path: Path) -> LeftOut:
    """For weighted rows z (n, p) and y (m, n) that have these `shares` of the total weight.

    A row's error is its residual over 1 - leverage. Both are taken as their least-squares values
    plus what the penalty adds, so that nothing cancels where the fit is nearly exact.
    """
    left = path.to_left @ z.T
    squares = left * left
    slack = 1 - shares - squares.sum(axis=0)
    free = slack > path.saturated
    residuals = jnp.where(free, y - (path.effects[..., None] * left).sum(axis=1), 0)
    pull = jnp.where(free, path.penalties[:, None], 1)
    added = (path.effects[:, None] * path.inverses).reshape(-1, len(left)) @ left
    errors = residuals[:, None] + pull * added.reshape(len(y), *pull.shape)
    errors /= jnp.where(free, slack, 0) + pull * (path.inverses @ squares) + (shares == 0)
    return LeftOut(
        (errors * errors).sum(axis=2), (y[:, None] * left).sum(axis=2), squares.sum(axis=1)
    )
