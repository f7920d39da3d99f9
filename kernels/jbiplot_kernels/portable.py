"""What lets one kernel be either compiled by JAX or run at once by NumPy.

Compiling takes some tenths of a second, and a small table's arithmetic a thousandth of that. Inside
`on_host`, a kernel that is written with `xnp` and these loops runs op by op on NumPy arrays. It
must then change none of its arguments in place. NumPy's `@` keeps Python's lock unless its result
has over 500 entries, so products that threads share and that sum over a tile use `dot`.
"""

import contextvars
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .lapack import top_eigenpairs

_ON_HOST = contextvars.ContextVar("on_host", default=False)
is_on_host = _ON_HOST.get


def on_host[T](kernel: Callable[..., T], /, *args: Any, **options: Any) -> T:
    """The result of a portable `kernel`, from NumPy."""
    token = _ON_HOST.set(True)
    try:
        return kernel(*args, **options)
    finally:
        _ON_HOST.reset(token)


class _Library:
    def __getattribute__(self, name: str) -> Any:
        return getattr(np if is_on_host() else jnp, name)


if TYPE_CHECKING:
    xnp = jnp
else:
    xnp = _Library()


def barrier(x: Array) -> Array:
    """x, with no fusion across it."""
    return x if is_on_host() else lax.optimization_barrier(x)


def rsqrt(x: Any) -> Array:
    return 1 / xnp.sqrt(x) if is_on_host() else lax.rsqrt(x)


def inner(a: Any, b: Any) -> Any:
    """Sums of products along the last axis, which XLA fuses only if they are written as sums."""
    if not is_on_host():
        return (a * b).sum(axis=-1)
    return np.vecdot(a, b) if a.strides[-1] == a.itemsize else np.einsum("...i,...i->...", a, b)


def in_use(rows: Array, count: Any) -> Array:
    """`rows` whose first `count` matter and whose others are 0. Compiled code keeps them all."""
    return rows[:count] if is_on_host() else rows


def largest_eigenpairs(matrix: Array, count: int) -> tuple[Any, Any]:
    """Up to `count` decreasing eigenvalues of symmetric (..., d, d), and their vectors as rows."""
    d = matrix.shape[-1]
    if is_on_host() and d > max(128, 8 * count) and xnp.isfinite(matrix).all():
        # This spares two thirds of the work, which only from this size on is worth SciPy's import.
        found: list = [top_eigenpairs(x, count) for x in matrix.reshape(-1, d, d)]
        if all(found):
            values, vectors = map(np.array, zip(*found, strict=True))
            return values.reshape(*matrix.shape[:-2], -1), vectors.reshape(
                *matrix.shape[:-2], -1, d
            )
    values, vectors = xnp.linalg.eigh(matrix)
    return values[..., ::-1][..., :count], vectors.mT[..., ::-1, :][..., :count, :].copy()


def orthonormal_rows(rows: Any) -> Any:
    """With the span of `rows`. A few get it from their products, and so need a second round."""
    if is_on_host() and len(rows) <= 4:
        values, turn = np.linalg.eigh(np.vecdot(rows, rows[:, None]))
        if values[0] > 1e4 * np.finfo(rows.dtype).eps * values[-1] > 1e-30:
            return (turn.conj() / np.sqrt(values)).T @ rows
    return xnp.linalg.qr(rows.T)[0].T


def cummin(x: Array, axis: int) -> Any:
    return np.minimum.accumulate(x, axis) if is_on_host() else lax.cummin(x, axis % x.ndim)


def replaced(x: Array, index: Any, values: Any) -> Array:
    """A copy of x with `values` at a constant `index`."""
    if not is_on_host():
        return x.at[index].set(values)
    x = x.copy()
    x[index] = values
    return x


def overwritten(x: Array, rows: Array, start: Any) -> Array:
    """x with `rows`, short ones too, from `start` on. The old x may not be used again."""
    if not is_on_host():
        return lax.dynamic_update_slice_in_dim(x, rows, start, axis=0)
    x[start : start + len(rows), : rows.shape[1]] = rows
    return x


def rows_at(x: Array, index: np.ndarray) -> Array:
    """x[index], for constant indices that are known to be in range."""
    return x[index] if is_on_host() else x.at[index].get(mode="promise_in_bounds")


def segment_sum(rows: Array, codes: Array, count: int) -> Any:
    """(count, d): the sums of the `rows` (m, d) that have each code."""
    if not is_on_host():
        return jax.ops.segment_sum(rows, codes, count)
    if count <= 32:
        return np.dot((codes == np.arange(count)[:, None]).astype(rows.dtype), rows)
    places = codes[:, None] + count * np.arange(d := rows.shape[1])
    sums = np.bincount(places.T.ravel(), rows.T.ravel(), count * d)
    return sums.reshape(d, count).T.astype(rows.dtype)


def cond[T](test: Any, then: Callable[[], T], otherwise: Callable[[], T]) -> T:
    if not is_on_host():
        return lax.cond(test, then, otherwise)
    return then() if test else otherwise()


def while_loop[T](goes_on: Callable[[T], Any], step: Callable[[T], T], state: T) -> T:
    if not is_on_host():
        return lax.while_loop(goes_on, step, state)
    while goes_on(state):
        state = step(state)
    return state


def fori_loop[T](count: Any, step: Callable[[Any, T], T], state: T, unroll: int = 1) -> T:
    if not is_on_host():
        return lax.fori_loop(0, count, step, state, unroll=unroll)
    for i in range(count):
        state = step(i, state)
    return state


def scan[T](step: Callable[[T, Any], tuple[T, Any]], state: T, items: Any) -> tuple[T, Any]:
    if not is_on_host():
        return lax.scan(step, state, items)
    leaves, structure = jax.tree.flatten(items)
    outputs = []
    for parts in zip(*leaves, strict=True):
        state, output = step(state, jax.tree.unflatten(structure, parts))
        outputs.append(output)
    return state, jax.tree.map(lambda *parts: np.array(parts), *outputs)


def in_turn(function: Callable, *stacks: Any) -> Any:
    """`function` of each item of the `stacks`, one after another."""
    return scan(lambda _, items: (None, function(*items)), None, stacks)[1]


def side_by_side(function: Callable, *stacks: Any) -> Any:
    """`in_turn`, but vectorised where it is compiled."""
    return in_turn(function, *stacks) if is_on_host() else jax.vmap(function)(*stacks)
