"""The leading axes of many resamples of a table with many columns, iterated side by side.

This is Knyazev's locally optimal block preconditioned conjugate gradient method. A resample's Gram
matrix is known on the table's own leading axes, where a little work gives it, and taken to be a
multiple of the identity elsewhere. That model supplies the start and the preconditioner.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from .elimination import eliminate
from .numerics import certify, generic_vectors, gram_schmidt, highest_precision, reciprocal
from .replicates import Axes, Shift, recentred
from .tridiagonal import leading_eigh

_MODEL_ERROR = 1e-3


class Model(NamedTuple):
    inverses: Array
    """(b, k, m, m): for each axis, the preconditioner on the leading axes less `elsewhere`."""
    elsewhere: Array
    """(b, k, 1)"""
    following: Array
    """(b, 1): the eigenvalue after the wanted ones."""


class Descent(NamedTuple):
    basis: Array
    """(b, 2 k, p): the best axes so far, then the directions in which they last moved."""
    images: Array
    block: Array
    """(b, k, p): the rows to multiply next."""
    shares: Array
    certified: Array

    @property
    def axes(self) -> Axes:
        return Axes(self.shares, self.basis[:, : self.block.shape[1]], self.certified)


@highest_precision
def start_descent(shift: Shift, cross: Array, leading: Array, rank: int) -> tuple[Descent, Model]:
    """From the sums of products `cross` (b, m, m) on the orthonormal `leading` axes (m, p)."""
    (m, p), batch, dtype = leading.shape, len(cross), leading.dtype
    gram = recentred(cross, shift.drift @ leading.T, shift.lift @ leading.T, shift.mass)
    scaled = leading * shift.factor[:, None]
    rescale = scaled @ leading.T
    gram = (rescale @ gram @ rescale).astype(dtype)
    values, small = leading_eigh(gram, rank)
    wanted, identity = values[:, :rank, None], jnp.eye(m, dtype=dtype)

    # Without its wanted eigenpairs, the model shifted by one of their values is positive definite.
    rest = gram - (small * wanted).mT @ small
    systems = (1 + _MODEL_ERROR) * wanted[..., None] * identity - rest[:, None]
    systems = jnp.concatenate([systems, jnp.broadcast_to(identity, systems.shape)], axis=3)
    inverses = eliminate(systems.reshape(-1, m, 2 * m).transpose(1, 2, 0), m)[:, m:]
    level = (1 - gram.diagonal(axis1=1, axis2=2).sum(axis=1))[:, None, None] / (p - m)
    elsewhere = reciprocal(jnp.maximum(wanted - level, 0.1 * wanted))
    inverses = inverses.transpose(2, 0, 1).reshape(batch, rank, m, m)
    model = Model(inverses - elsewhere[..., None] * identity, elsewhere, values[:, rank:])

    # A little of every direction keeps a larger eigenvalue from hiding outside the model.
    block = gram_schmidt((small @ scaled).astype(dtype)) + 1e-4 * generic_vectors((rank, p), dtype)
    empty = jnp.zeros((batch, 2 * rank, p), dtype)
    return Descent(empty, empty, gram_schmidt(block), wanted[..., 0], jnp.zeros(batch, bool)), model


@highest_precision
def descend(state: Descent, product: Array, shift: Shift, model: Model, leading: Array) -> Descent:
    """Take in the `resample_product` of `state.block` times `shift.factor`, and take a step."""
    rank, dtype = state.block.shape[1], leading.dtype
    trial, mass = state.block * shift.factor[:, None], shift.mass[:, None, None]
    for sign, offset in (-1, shift.drift[:, None]), (1, shift.lift[:, None]):
        product += sign * mass * (trial * offset).sum(axis=2, keepdims=True) * offset
    basis = jnp.concatenate([state.basis, state.block], axis=1)
    images = jnp.concatenate([state.images, (product * shift.factor[:, None]).astype(dtype)], 1)

    projected = _inner(basis, images)
    values, best = leading_eigh((projected + projected.mT) / 2, rank)
    mix = gram_schmidt(gram_schmidt(jnp.concatenate([best, best.at[..., :rank].set(0)], axis=1)))
    basis, images = _combine(mix, basis), _combine(mix, images)

    axes, shares = basis[:, :rank], values[:, :rank]
    errors = images[:, :rank] - shares[..., None] * axes
    # The search's own next value is only a lower bound, which would overstate the gap.
    values = jnp.concatenate([shares, jnp.maximum(values[:, rank:], model.following)], axis=1)
    whole = abs(_inner(axes, axes) - jnp.eye(rank, dtype=dtype)) < 1e3 * jnp.finfo(dtype).eps
    passed = certify(values, jnp.linalg.norm(errors, axis=2)).all(axis=1) & whole.all(axis=(1, 2))

    inside = (model.inverses * (errors @ leading.T)[:, :, None]).sum(axis=3)
    block = model.elsewhere * errors + inside @ leading
    for _ in range(2):
        block = gram_schmidt(block - _combine(_inner(block, basis), basis))
    new = Descent(basis, images, block, shares, passed & shift.sound)
    return Descent(
        *(jnp.where(state.certified, a.T, b.T).T for a, b in zip(state, new, strict=True))
    )


def _inner(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None]).sum(axis=3)


def _combine(weights: Array, rows: Array) -> Array:
    return (weights[..., None] * rows[:, None]).sum(axis=2)
