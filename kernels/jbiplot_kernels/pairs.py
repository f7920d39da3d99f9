"""Distances and kernels between rows, and the steps of the methods that start from them."""

from jax import Array

from .numerics import decay, highest_precision, reciprocal
from .portable import fori_loop, inner, scan, xnp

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

        zeros = xnp.zeros((len(x), columns.shape[1]), x.dtype)
        return fori_loop(len(columns), add, zeros, unroll=min(len(columns), 8))

    if kind in ("linear", "polynomial"):
        return (
            x @ columns if kind == "linear" else (given[0] * (x @ columns) + given[2]) ** given[1]
        )
    if kind == "rbf":
        # The squared lengths join the product, so that it gives gamma d^2 at once.
        lengths = (x * x).sum(axis=1, keepdims=True), (columns * columns).sum(axis=0, keepdims=True)
        left = given[0] * xnp.concatenate([-2 * x, lengths[0], xnp.ones_like(lengths[0])], axis=1)
        return decay(left @ xnp.concatenate([columns, xnp.ones_like(lengths[1]), lengths[1]]))
    if kind == "euclidean":
        return xnp.sqrt(total(lambda a, b, _: xnp.square(a - b)))
    if kind == "clark":
        return xnp.sqrt(total(lambda a, b, _: xnp.square((a - b) * reciprocal(a + b))))
    if kind.endswith("gower"):
        counts = (x == x).astype(x.dtype) @ (columns == columns).astype(x.dtype)
        sums = total(
            lambda a, b, j: xnp.nan_to_num(
                xnp.where(given[j] > 0, xnp.minimum(abs(a - b), 1), abs(a - b))
            )
        )
        return sums / counts if kind == "gower" else xnp.sqrt(sums / counts)
    sums = total(lambda a, b, _: abs(a - b))
    if kind == "bray-curtis":
        return sums * reciprocal(x.sum(axis=1)[:, None] + columns.sum(axis=0))
    return xnp.sqrt(sums) if kind == "sqrt-manhattan" else decay(given[0] * sums)


def guttman(distances: Array, own: Array, every: Array) -> tuple[Array, Array]:
    """For rows of `distances` (m, n) with points `own` (m, s, k) in s maps `every` (s, k, n): their
    squared errors (m, s), and n times their Guttman transforms (m, s, k)."""
    moves = [own[:, :, k, None] - every[:, k] for k in range(every.shape[1])]
    squares = sum((x * x for x in moves[1:]), moves[0] * moves[0])
    fitted = xnp.sqrt(squares)
    # XLA would turn a division by the roots into its own rsqrt, which AVX2 does not vectorise.
    ratios = distances[:, None] * fitted / (squares + xnp.finfo(squares.dtype).tiny)
    misses = distances[:, None] - fitted
    return inner(misses, misses), xnp.stack([inner(ratios, x) for x in moves], axis=2)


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
        gaps = apart[:, winners]
        weights = xnp.exp((gaps.min(axis=1, keepdims=True) - gaps) / (2 * radius**2))
        weights /= weights.sum(axis=1, keepdims=True)
        return distances(weights).argmin(axis=0).astype(winners.dtype), weights

    history = scan(epoch, winners, radii)[1]
    return history, distances(history[-1])
