"""The rules that every kernel shares: precision, certificates, signs and status codes."""

import enum
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .portable import is_on_host

AnyArray = Any
"""A JAX or a NumPy array. Functions that take one also run on the host, with no compilation."""

_NUMPY = np.ndarray, np.generic
SIGN_TIE = 1e-4
UNCHECKED: dict = {"mode": "promise_in_bounds", "wrap_negative_indices": False}
"""For gathers and scatters whose indices are known to be in range."""


class Status(enum.IntEnum):
    CERTIFIED = 0
    UNCERTIFIED = 1
    """The residual is too large: take the exact route."""
    INVALID = 2
    """The input is not finite, or its squares leave the floating-point range."""


class Tolerances(NamedTuple):
    backward: float
    """Largest change to the table, relative to its norm, that would make an axis exact."""
    angle: float
    """Largest sine of the angle between an axis and the true one."""
    rounding: float
    """Error of a Gram matrix, relative to its norm, that no residual of it can show."""


def namespace(x: AnyArray) -> Any:
    """NumPy for its own arrays, and otherwise `jax.numpy`."""
    return np if isinstance(x, _NUMPY) else jnp


@functools.cache
def tolerances(dtype: Any) -> Tolerances:
    rounding = 4 * float(np.finfo(dtype).eps)
    if np.dtype(dtype) == np.float64:
        return Tolerances(1e-12, 1e-10, rounding)
    return Tolerances(3e-5, 1e-4, rounding)


def highest_precision[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Trace `function` with true float32 products, which GPUs and TPUs do not use unasked."""

    @functools.wraps(function)
    def traced(*args: P.args, **kwargs: P.kwargs) -> T:
        if is_on_host():
            return function(*args, **kwargs)
        with jax.default_matmul_precision("highest"):
            return function(*args, **kwargs)

    return traced


def certify(values: AnyArray, residuals: AnyArray) -> AnyArray:
    """Which eigenpairs of a Gram matrix Z'Z are accurate enough to be axes of Z.

    `values` (..., m) decrease and `residuals` (..., k), k <= m, are the norms of G v - value v.
    An axis passes on its backward error, residual / (s_1 s_j), or on the Davis-Kahan bound of its
    angle, residual / gap.
    """
    xp = namespace(values)
    tolerance, k = tolerances(values.dtype), residuals.shape[-1]
    values = xp.maximum(values, 0)
    top = values[..., :1]
    steps = values - xp.concatenate([values[..., 1:], xp.zeros_like(top)], axis=-1)
    gaps = xp.minimum(steps, xp.concatenate([top, steps[..., :-1]], axis=-1))
    allowed = xp.maximum(tolerance.backward * xp.sqrt(top * values), tolerance.angle * gaps)
    return residuals + tolerance.rounding * top < allowed[..., :k]


def axis_signs(loadings: AnyArray) -> AnyArray:
    """Signs (..., 1, k) that make each axis's largest loading positive.

    Loadings within `SIGN_TIE` of the largest count as tied and the first of them decides, so that
    rounding cannot flip an axis whose loadings are equal by symmetry.
    """
    xp = namespace(loadings)
    axes = loadings.mT.copy()
    size = abs(axes)
    tied = size >= size.max(axis=-1, keepdims=True) * (1 - SIGN_TIE)
    is_first = xp.arange(axes.shape[-1]) == tied.argmax(axis=-1, keepdims=True)
    return (1 - 2 * (is_first & (axes < 0)).any(axis=-1, keepdims=True)).astype(axes.dtype).mT


def reciprocal(x: AnyArray) -> AnyArray:
    """1 / x, and 0 where x is 0."""
    xp = namespace(x)
    if xp is np and x.ndim and np.count_nonzero(x) == x.size:
        return 1 / x
    return xp.where(is_zero := x == 0, 0, 1 / (x + is_zero))


def logarithm(x: AnyArray) -> AnyArray:
    """Of positive numbers. On a CPU, XLA would call the C library for each float64."""
    if namespace(x) is np or x.dtype != np.float64:
        return namespace(x).log(x)
    return lax.platform_dependent(x, cpu=_series_logarithm, default=jnp.log)


def _series_logarithm(x: Array) -> Array:
    """x is m 2^e with m^2 between 1/2 and 2, and log m is 2 artanh((m - 1) / (m + 1))."""
    bits = lax.bitcast_convert_type(x, jnp.int64)
    e = (bits - np.float64(0.5**0.5).view(np.int64)) >> 52
    m = lax.bitcast_convert_type(bits - (e << 52), x.dtype)
    s = (m - 1) / (m + 1)
    series = jnp.zeros_like(s)
    for power in range(21, 1, -2):
        series = series * (s * s) + 2 / power
    found = e.astype(jnp.int32) * np.log(2) + (2 * s + s * (s * s) * series)
    return jnp.where(x < np.inf, found, x)


def decay(t: AnyArray) -> AnyArray:
    """exp(-t) - 1 for t from about 0 on. On a CPU, XLA's own is several times slower in float64."""
    if namespace(t) is np or t.dtype != np.float64:
        return namespace(t).expm1(-t)
    return lax.platform_dependent(-t, cpu=_series_expm1, default=jnp.expm1)


def _series_expm1(x: Array) -> Array:
    """x is k log 2 + r with r below 0.35, and adding 2^52 leaves k in the lowest bits."""
    x = jnp.clip(x, -40, 700)
    k = jnp.round(x * (1 / math.log(2)))
    r = x - k * math.log(2)
    bits = lax.bitcast_convert_type(k + (2.0**52 + 1023), jnp.int64) << 52
    power, series = lax.bitcast_convert_type(bits, x.dtype), jnp.zeros_like(r)
    for order in range(13, 1, -1):
        series = series * r + 1 / math.factorial(order)
    return power * (r + r * r * series) + (power - 1)


def gram_schmidt(rows: AnyArray) -> AnyArray:
    """A few rows (..., k, p) made orthonormal in turn. One that adds next to nothing becomes 0."""
    xp = namespace(rows)
    floors = float(np.finfo(rows.dtype).eps) * (rows * rows).sum(axis=-1, keepdims=True)
    done = []
    for j in range(rows.shape[-2]):
        row, rows = rows[..., :1, :], rows[..., 1:, :]
        square = (row * row).sum(axis=-1, keepdims=True)
        row = row * reciprocal(xp.sqrt(xp.where(square > floors[..., j : j + 1, :], square, 0)))
        rows = rows - (rows * row).sum(axis=-1, keepdims=True) * row
        done.append(row)
    return xp.concatenate(done, axis=-2)


def generic_vectors(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Fixed pseudo-random unit rows, so that starts are generic and results still repeat."""
    return (_few_unit_rows if math.prod(shape) <= 2**12 else _unit_rows)(shape).astype(dtype)


def _unit_rows(shape: tuple[int, ...]) -> np.ndarray:
    rows = np.random.default_rng(shape).standard_normal(shape)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


_few_unit_rows = functools.lru_cache(64)(_unit_rows)


def transposed(z: Array) -> Array:
    """z.mT, really stored that way: XLA's fast products want the summed axis last in memory."""
    return z.mT if is_on_host() else lax.optimization_barrier(z.mT.reshape(-1)).reshape(z.mT.shape)
