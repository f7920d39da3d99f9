"""Truncated singular value decompositions of stacks of tables that fit in memory."""

from typing import NamedTuple

from jax import Array

from .numerics import Status, certify, highest_precision, reciprocal, tolerances, transposed
from .portable import cond, cummin, rsqrt, xnp
from .tridiagonal import leading_eigh

RESOLVED_LOSS = 1e-4
"""Below this share of the total, a loss found by subtraction has too few digits."""


class TruncatedSVD(NamedTuple):
    scores: Array
    """(..., n, rank): U S."""
    singular_values: Array
    """(..., rank), decreasing."""
    loadings: Array
    """(..., p, rank): V."""
    next_singular_value: Array
    """(...): the first one left out, or 0."""
    loss: Array
    """(...): the sum of squares that the axes leave."""
    residual: Array
    """(...): the largest |Z'u - s v| / s_1 of the axes."""
    status: Array
    """(...): a `Status`."""


@highest_precision
def unexplained(z: Array, axes: Array) -> Array:
    """The sum of squares of z (..., n, p) outside the span of orthonormal `axes` (..., k, p)."""
    return xnp.square(z - (z @ axes.mT) @ axes).sum(axis=(-2, -1))


class Eigen(NamedTuple):
    values: Array
    """(b, rank + 1), or (b, rank) if there are no more."""
    axes: Array
    """(b, rank, p)"""
    residual: Array
    """(b,): as in `TruncatedSVD`."""
    certified: Array


@highest_precision
def certified_eigh(gram: Array, rank: int) -> Eigen:
    """`leading_eigh` of Gram matrices (b, p, p), and which of its answers are accurate."""
    total = gram.diagonal(axis1=1, axis2=2).sum(axis=1)
    values, axes = leading_eigh(gram, rank)

    # One Newton-Schulz step squares the loss of orthogonality between close eigenvalues.
    identity = xnp.eye(rank, dtype=gram.dtype)
    overlap = (axes[:, None] * axes[:, :, None]).sum(axis=3) - identity
    distinct = abs(overlap).max(axis=(1, 2)) < xnp.finfo(gram.dtype).eps ** 0.5
    axes = axes - 0.5 * (overlap[..., None] * axes[:, None]).sum(axis=2)
    errors = axes @ gram - values[:, :rank, None] * axes
    shares = values / total[:, None]
    residuals = xnp.linalg.norm(errors / total[:, None, None], axis=2)
    residual = (residuals * rsqrt(shares[:, :1] * shares[:, :rank])).max(axis=1)
    return Eigen(values, axes, residual, distinct & certify(shares, residuals).all(axis=1))


@highest_precision
def gram_svd(z: Array, rank: int) -> TruncatedSVD:
    """The leading axes of each table of z (..., n, p), from the Gram matrix of its short side.

    Members that it cannot certify, such as those with tied or tiny singular values among the
    leading ones, get `Status.UNCERTIFIED`: pass them to `exact_svd`.
    """
    batch, wide = z.shape[:-2], z.shape[-2] < z.shape[-1]
    z = z.reshape(-1, *z.shape[-2:])
    short = z if wide else transposed(z)
    gram = short @ short.mT
    total = gram.diagonal(axis1=1, axis2=2).sum(axis=1)
    values, axes, residual, certified = certified_eigh(gram, rank)

    # Lengths of the projections keep the digits of small singular values that their squares lose.
    long = axes @ short
    s = cummin(xnp.linalg.norm(long, axis=2), 1)
    scores, loadings = (axes * s[..., None], long / s[..., None]) if wide else (long, axes)
    loss = total - (s * s).sum(axis=1)
    if rank == gram.shape[-1]:
        following = loss = xnp.zeros_like(total)
    else:
        following = xnp.sqrt(xnp.maximum(values[:, rank], 0))
        unresolved = (loss < RESOLVED_LOSS * total).any()
        loss = cond(unresolved, lambda: unexplained(short.mT, axes), lambda: loss)
    status = _status(xnp.isfinite(total), certified)
    parts = scores.mT, s, loadings.mT, following, loss, residual, status
    return TruncatedSVD(*(part.reshape(batch + part.shape[1:]) for part in parts))


@highest_precision
def exact_svd(z: Array, rank: int) -> TruncatedSVD:
    """The leading axes of each table of z (..., n, p), by QR and a full SVD of the triangle.

    Only the square triangle reaches the SVD, because CUDA's solver would otherwise build the full
    n x n factor of a tall table.
    """
    # LAPACK's SVD can hang on an infinite entry.
    finite = xnp.isfinite(z).all(axis=(-2, -1))
    z = xnp.where(finite[..., None, None], z, 0)
    if z.shape[-2] < z.shape[-1]:
        q, r = xnp.linalg.qr(z.mT)
        u, s, vt = xnp.linalg.svd(r.mT)
        loadings, core = q @ vt[..., :rank, :].mT, r.mT
    else:
        core = xnp.linalg.qr(z, mode="r") if z.shape[-2] > z.shape[-1] else z
        u, s, vt = xnp.linalg.svd(core)
        loadings = vt[..., :rank, :].mT
    u, v, kept = u[..., :rank], vt[..., :rank, :].mT, s[..., None, :rank]
    errors = xnp.concatenate([core @ v - u * kept, core.mT @ u - v * kept], axis=-1)
    residual = xnp.linalg.norm(errors * reciprocal(s[..., None, :1]), axis=-2).max(axis=-1)
    rest = s[..., rank:]
    return TruncatedSVD(
        scores=z @ loadings,
        singular_values=s[..., :rank],
        loadings=loadings,
        next_singular_value=rest.max(axis=-1, initial=0),
        loss=(rest * rest).sum(axis=-1),
        residual=residual,
        status=_status(finite, residual <= tolerances(z.dtype).backward),
    )


def _status(valid: Array, certified: Array) -> Array:
    status = xnp.where(certified, Status.CERTIFIED.value, Status.UNCERTIFIED.value)
    return xnp.where(valid, status, Status.INVALID.value).astype(xnp.int8)
