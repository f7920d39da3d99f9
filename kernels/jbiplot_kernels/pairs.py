"""Distances and kernels between rows, and the steps of the methods that start from them."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from .numerics import highest_precision, reciprocal

DISTANCES = "euclidean", "clark", "sqrt-manhattan", "bray-curtis", "gower", "sqrt-gower"
KERNELS = "rbf", "laplacian", "polynomial", "linear"


@highest_precision
def pairwise(x: Array, columns: Array, given: Array, kind: str) -> Array:
    """(m, n): the distances or kernel values of rows x (m, p) and `columns` (p, n).

    `given` is (gamma, degree, constant) for a kernel, and marks the categories for Gower's
    distances. Kernels that are 1 at distance 0 come less 1, which keeps their digits.
    """

    def total(term: object) -> Array:
        def add(j: Array, sums: Array) -> Array:
            return sums + term(x[:, j, None], columns[j], j)  # type: ignore[operator]

        zeros = jnp.zeros((len(x), columns.shape[1]), x.dtype)
        return lax.fori_loop(0, len(columns), add, zeros, unroll=min(len(columns), 8))

    if kind in ("linear", "polynomial"):
        return (
            x @ columns if kind == "linear" else (given[0] * (x @ columns) + given[2]) ** given[1]
        )
    if kind == "rbf":
        # The squared lengths join the product, so that it gives gamma d^2 at once.
        lengths = (x * x).sum(axis=1, keepdims=True), (columns * columns).sum(axis=0, keepdims=True)
        left = given[0] * jnp.concatenate([-2 * x, lengths[0], jnp.ones_like(lengths[0])], axis=1)
        return _less_one(left @ jnp.concatenate([columns, jnp.ones_like(lengths[1]), lengths[1]]))
    if kind == "euclidean":
        return jnp.sqrt(total(lambda a, b, _: jnp.square(a - b)))
    if kind == "clark":
        return jnp.sqrt(total(lambda a, b, _: jnp.square((a - b) * reciprocal(a + b))))
    if kind.endswith("gower"):
        counts = (x == x).astype(x.dtype) @ (columns == columns).astype(x.dtype)
        sums = total(
            lambda a, b, j: jnp.nan_to_num(
                jnp.where(given[j] > 0, jnp.minimum(abs(a - b), 1), abs(a - b))
            )
        )
        return sums / counts if kind == "gower" else jnp.sqrt(sums / counts)
    sums = total(lambda a, b, _: abs(a - b))
    if kind == "bray-curtis":
        return sums * reciprocal(x.sum(axis=1)[:, None] + columns.sum(axis=0))
    return jnp.sqrt(sums) if kind == "sqrt-manhattan" else _less_one(given[0] * sums)


def _less_one(t: Array) -> Array:
    """exp(-t) - 1, several times quicker than `expm1`."""
    series = -t * (1 - t / 2 * (1 - t / 3 * (1 - t / 4 * (1 - t / 5))))
    return jnp.where(t < 1e-3, series, jnp.exp(-t) - 1)


def guttman(distances: Array, own: Array, every: Array) -> tuple[Array, Array]:
    """For rows of `distances` (m, n) with points `own` (m, s, k) in s maps `every` (s, k, n): their
    squared errors (m, s), and n times their Guttman transforms (m, s, k)."""
    moves = [own[:, :, k, None] - every[:, k] for k in range(every.shape[1])]
    squares = sum(x * x for x in moves)
    inverse = jnp.where(squares > 0, lax.rsqrt(squares), 0)
    errors = jnp.square(distances[:, None] - squares * inverse).sum(axis=2)
    return errors, jnp.stack(
        [(distances[:, None] * inverse * x).sum(axis=2) for x in moves], axis=2
    )


@highest_precision
def relational_som(
    squares: Array, winners: Array, apart: Array, radii: Array
) -> tuple[Array, Array]:
    """The batch self-organising map of squared distances (n, n), from the objects' first `winners`.

    `apart` (u, u) holds the units' squared distances on the grid. Returns, for each of the `radii`,
    the prototypes' weights (u, n), and at the end their squared distances from the objects.
    """

    def distances(weights: Array) -> Array:
        products = weights @ squares
        return products - (products * weights).sum(axis=1, keepdims=True) / 2

    def epoch(winners: Array, radius: Array) -> tuple[Array, Array]:
        weights = jax.nn.softmax(-apart[:, winners] / (2 * radius**2), axis=1)
        return distances(weights).argmin(axis=0).astype(winners.dtype), weights

    history = lax.scan(epoch, winners, radii)[1]
    return history, distances(history[-1])
