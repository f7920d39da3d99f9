"""Principal components of stacks of tables: standardise, decompose, orient."""

from typing import Any, NamedTuple

from jax import Array

from .centering import Center, Scale, apply_transform, remove_row_means, standardize
from .numerics import Status, axis_signs, highest_precision, reciprocal
from .portable import inner, is_on_host, xnp
from .svd import TruncatedSVD, exact_svd, gram_svd


class Components(NamedTuple):
    svd: TruncatedSVD
    """Of the weighted table, except that `scores` project the unweighted rows."""
    row_offset: Array | None
    """(..., n), if rows are centred."""
    offset: Array
    """(..., p)"""
    scale: Array
    """(..., p)"""
    row_squares: Array
    """(..., n): unweighted sums of squares of the transformed rows."""
    column_squares: Array
    """(..., p): weighted sums of squares of the transformed columns."""


@highest_precision
def pca(
    x: Array,
    weights: Array | None = None,
    *,
    rank: int = 2,
    center: Center = "columns",
    scale: Scale = False,
    exact: bool = False,
    dtype: Any = None,
) -> Components:
    """Principal components of each table of x (..., n, p), with `weights` (..., n) on its rows.

    Tables are standardised in their own precision and only then narrowed to `dtype` for the
    decomposition, which is `exact_svd` if `exact` and `gram_svd` otherwise. Check `svd.status`.
    """
    z, row_offset, columns = standardize(x, weights, center, scale)
    norm = xnp.sqrt(columns.squares.sum(axis=-1))
    weighted = z if weights is None else z * xnp.sqrt(weights)[..., None]
    unit = xnp.asarray(weighted * reciprocal(norm)[..., None, None], dtype or x.dtype)
    svd = (exact_svd if exact else gram_svd)(unit, rank)

    signs = axis_signs(svd.loadings)
    loadings = (svd.loadings * signs).astype(x.dtype)
    scores = (svd.scores * signs).astype(x.dtype) * norm[..., None, None]
    svd = TruncatedSVD(
        scores=scores if weights is None else z @ loadings,
        singular_values=svd.singular_values.astype(x.dtype) * norm[..., None],
        loadings=loadings,
        next_singular_value=svd.next_singular_value.astype(x.dtype) * norm,
        loss=svd.loss.astype(x.dtype) * norm * norm,
        residual=svd.residual.astype(x.dtype),
        status=xnp.where(columns.in_range, svd.status, Status.INVALID.value),
    )
    if not is_on_host():
        # Compiled code sums the rows quicker from x than from z, which it holds by column.
        rows = x if row_offset is None else x - row_offset[..., None]
        z = apply_transform(rows, columns.offset, columns.scale)
    return Components(svd, row_offset, columns.offset, columns.scale, inner(z, z), columns.squares)


@highest_precision
def project_rows(
    x: Array, offset: Array, scale: Array, loadings: Array, *, center: Center
) -> tuple[Array, Array]:
    """Scores (..., m, rank) and sums of squares (..., m) of new rows x (..., m, p)."""
    z = apply_transform(remove_row_means(x, center)[0], offset, scale)
    return z @ loadings, (z * z).sum(axis=-1)


@highest_precision
def project_columns(
    x: Array, weights: Array, left: Array, *, center: Center, scale: Scale
) -> tuple[Array, Array]:
    """Z'W left (..., q, rank) and the sums of squares (..., q) of new columns x (..., n, q)."""
    z, _, columns = standardize(x, weights, center, scale)
    return z.mT @ (weights[..., None] * left), columns.squares
