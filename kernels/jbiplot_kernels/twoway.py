"""Least-squares fits of the five simple models of a two-way table.

Each is held as  offset + rows' columns  with two terms, in the order of `MODELS`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from . import als
from .elimination import solve
from .numerics import generic_vectors, highest_precision, reciprocal, transposed
from .portable import replaced, while_loop, xnp
from .tridiagonal import leading_eigh

MODELS = "additive", "multiplicative", "concurrent", "rows regression", "columns regression"
MOST_STEPS = 1000

# Which terms each side may change, in the models other than the concurrent one, and then in the
# fits of rank 1 and 2 about the mean and of rank 2 about 0.
_FREE_ROWS = np.array([[1, 0], [1, 0], [1, 1], [0, 1], [1, 0], [1, 1], [1, 1]])
_FREE_COLUMNS = np.array([[0, 1], [1, 0], [0, 1], [1, 1], [1, 0], [1, 1], [1, 1]])


class Fits(NamedTuple):
    """With a leading axis for the tables, and then one for the models."""

    offset: Array
    rows: Array
    """(b, models, 2, n)"""
    columns: Array
    loss: Array
    converged: Array
    second: Array
    """The second squared singular value of each fit about the mean."""
    plane: Array
    """(b, 2): the losses of the fits of rank 2 and 3 without centring, or a little more."""


@highest_precision
def fit_complete(y: Array, exact: bool = False) -> Fits:
    """The five models of each table of y (b, n, p). What fails may succeed with `exact`."""
    b, n, p = y.shape
    if n < p:
        fits, order = fit_complete(transposed(y), exact), np.array([0, 1, 2, 4, 3])
        offset, *sides, loss, converged, second = (x[:, order] for x in fits[:-1])
        left, right = (replaced(x, np.s_[:, 0], x[:, 0, ::-1]) for x in sides[::-1])
        return Fits(offset, left, right, loss, converged, second, fits.plane)
    z = y - y[:, :1, :1]
    z -= (mean := z.mean(axis=(1, 2), keepdims=True))
    mean, rows, columns = (y[:, :1, :1] + mean)[:, 0], z.mean(axis=2), z.mean(axis=1)
    rest = transposed(z - rows[..., None] - columns[:, None])
    gram, link = rest @ rest.mT, (rest * rows[:, None]).sum(axis=2)

    # Three models are the leading axis of a Gram matrix that differs from the interaction's by
    # terms of rank one.
    def outer(x: Array) -> Array:
        return n * x[:, None] * x[..., None]

    size = _dot(rows, rows)
    centred = gram + link[:, None] + link[..., None] + size[..., None]
    grams = xnp.stack([centred + outer(mean + columns), gram + outer(columns), centred])
    axes, following, solved = _leading(grams.reshape(-1, p, p), exact)
    axes, solved = axes.reshape(3, b, p), solved.reshape(3, b)
    w, weights, settled = _concurrent(gram, link * p**0.5, size * p, columns * n**0.5, axes[1:])
    axes = xnp.insert(axes, 1, w, axis=0)
    scores = (axes[..., None] * rest).sum(axis=2)

    u = weights[0] * rows * p**0.5 + weights[1] * scores[1]
    u = _unit(u - u.mean(axis=1, keepdims=True))
    one, ones, sums = xnp.ones_like(rows), xnp.ones_like(columns), axes.sum(axis=2, keepdims=True)
    level = _dot(axes, columns)
    terms = [
        ([rows, one], [ones, columns]),
        ([scores[0] + (rows + mean) * sums[0] + level[0], 0 * one], [axes[0], 0 * ones]),
        ([one, u], [level[1] * w, _dot(u, rows) + _dot(u, scores[1]) * w]),
        ([rows, scores[2] + level[2]], [ones, axes[2]]),
        ([one, scores[3] + rows * sums[3]], [columns, axes[3]]),
    ]
    left, right = (xnp.stack([xnp.stack(x[i], axis=1) for x in terms], axis=1) for i in (0, 1))
    offset = mean * np.array([1, 0, 1, 1, 1], y.dtype)
    errors = z[:, None] + (mean - offset)[..., None, None] - _product(left, right)
    converged = xnp.stack([settled | True, solved[0], settled, *solved[1:]], axis=1)
    loss = xnp.square(errors).sum(axis=(2, 3))
    second = _second_axes(left, right, mean)
    return Fits(
        offset, left, right, loss, converged, second, loss[:, 1:2] - following[:b].cumsum(axis=1)
    )


def _dot(x: Array, y: Array) -> Array:
    return (x * y).sum(axis=-1, keepdims=True)


def _unit(x: Array) -> Array:
    return x * reciprocal(xnp.sqrt(_dot(x, x)))


def _product(rows: Array, columns: Array) -> Array:
    return (
        rows[..., 0, :, None] * columns[..., 0, None, :]
        + rows[..., 1, :, None] * columns[..., 1, None, :]
    )


def _second_axes(rows: Array, columns: Array, mean: Array) -> Array:
    """From the trace and determinant of the product of two 2 x 2 Gram matrices."""
    # Only the multiplicative fit holds the mean, and its second term is free to take it out.
    is_spare = (np.arange(rows.shape[1]) == 1)[:, None]
    (a, b, c), (d, e, f) = (
        (_dot(x, x), _dot(x, y), _dot(y, y))
        for x, y in (
            (z[:, :, 0], xnp.where(is_spare, fill, z[:, :, 1]))
            for z, fill in ((rows, 1), (columns, -mean[..., None]))
        )
    )
    scale = reciprocal(trace := a * d + 2 * b * e + c * f)
    share = xnp.clip((a * c - b * b) * scale * ((d * f - e * e) * scale), 0, 0.25)
    return (trace * (0.5 - xnp.sqrt(0.25 - share)))[..., 0]


def _leading(grams: Array, exact: bool) -> tuple[Array, Array, Array]:
    """The leading eigenvectors, lower bounds of the next two eigenvalues, and success."""
    trace, eps = grams.diagonal(axis1=1, axis2=2).sum(axis=1), xnp.finfo(grams.dtype).eps
    grams *= reciprocal(trace)[:, None, None]
    if exact:
        values, axes = (x[..., ::-1] for x in xnp.linalg.eigh(xnp.nan_to_num(grams)))
        axes = axes.mT
    else:
        values, axes = leading_eigh(grams, 2)
    axes = xnp.where(trace[:, None] > 0, axes[:, 0], 0)
    errors = _dot(grams, axes[:, None])[..., 0] - values[:, :1] * axes
    following = xnp.pad(values, ((0, 0), (0, 1)))[:, 1:3] - 64 * eps
    following = xnp.where(trace[:, None] > 0, following * trace[:, None], 0)
    return axes, following, (trace == 0) | (_dot(errors, errors)[:, 0] < (1e4 * eps) ** 2)


def _mix(xx: Array, xy: Array, yy: Array) -> tuple[Array, Array, Array]:
    """The unit vector s x + t y that is most correlated with x and y: s, t and that eigenvalue."""
    half, scale = (xx - yy) / 2, reciprocal(xx + yy)
    root = xnp.sqrt(xnp.square(half * scale) + xnp.square(xy * scale))
    s = xnp.where(half >= 0, half * scale + root + (root == 0), xy * scale)
    t = xnp.where(half >= 0, xy * scale, root - half * scale)
    top = (xx + yy) * (0.5 + root)
    length = reciprocal(xnp.sqrt((s * s + t * t) * top))
    return s * length, t * length, top


def _concurrent(gram: Array, link: Array, size: Array, effects: Array, guesses: Array) -> tuple:
    """For effects a, b and interaction W, unit u and w maximise (a'u)^2 + (b'w)^2 + (u'Ww)^2.

    In that form the additive limit is an ordinary point. Either vector follows from the other in
    closed form. `link` is W'a and `size` a'a. Returns w, the weights of a and Ww in u, and success.
    """
    tolerance, own = xnp.finfo(gram.dtype).eps ** 1.3, _dot(effects, effects)

    def given(w: Array) -> tuple[Array, Array, Array, Array]:
        image = _dot(gram, w[..., None, :])[..., 0]
        s, t, top = _mix(size, _dot(link, w), xnp.maximum(_dot(image, w), 0))
        return s, t, s * link + t * image, top + xnp.square(_dot(effects, w))

    def step(state: tuple) -> tuple:
        *_, back, held = given(w := state[0])
        s, t, _ = _mix(own, _dot(effects, back), _dot(back, back))
        new = s * effects + t * back
        new = xnp.where(_dot(new, w) < 0, -new, new)
        moved = xnp.where(held == held.max(axis=0), _dot(new - w, new - w), 0).max(axis=0)
        # Without a gain, as among equally good fits, it makes no difference where w moves.
        best = held.max(axis=0)[:, 0]
        return new, ~(moved[:, 0] > tolerance) | (best <= state[3]), state[2] + 1, best

    def unfinished(state: tuple) -> Array:
        return (state[2] < 4) | (~state[1].all() & (state[2] < MOST_STEPS))

    starts = _unit(xnp.stack([effects, *(guesses - guesses.mean(axis=2, keepdims=True))]))
    none = xnp.zeros(len(gram), gram.dtype)
    w, settled, *_ = while_loop(unfinished, step, (starts, none > 0, 0, none))
    s, t, _, held = given(w)
    w, s, t = (xnp.take_along_axis(x, held.argmax(axis=0)[None], axis=0)[0] for x in (w, s, t))
    return w, (s, t), settled


@highest_precision
def fit_incomplete(y: Array, exact: bool = False) -> Fits:
    """For tables with NaN: the five models, the fits of rank 1 and 2 about the mean, and that of
    rank 2 about 0.

    Alternating regressions start from the fits of the table with its gaps filled, first by the mean
    and then by the best model so far.
    """
    seen = y == y
    w, first = seen.astype(y.dtype), jnp.nanmax(y, axis=(1, 2), keepdims=True)
    mean = first + jnp.nanmean(y - first, axis=(1, 2), keepdims=True)
    (b, n, p), others = y.shape, np.array([0, 1, 3, 4, 5, 6, 7])
    counts = np.array([-1, -1, 0, n - 2, p - 2, n + p, n + p - 4, n + p - 4], y.dtype)
    centres = mean * np.array([1, 1, 0], y.dtype)[:, None]
    guess, across = generic_vectors((2, p), y.dtype), als.Across(jnp.ones(p, y.dtype))
    each = jax.vmap(jax.vmap(_alternate, (0, None, 0, 0, 0)), (0, 0, 0, 0, None))
    # The last three fits only measure the noise, so they may stop sooner.
    rules = [np.asarray(x, y.dtype) for x in (_FREE_ROWS, _FREE_COLUMNS, [1] * 4 + [1e7] * 3)]

    def attempt(best: Fits, _: None) -> tuple[Fits, None]:
        noise = best.loss.min(axis=1, keepdims=True) / ((n - 2) * (p - 2) + 1)
        chosen = (best.loss + 4 * counts * noise).argmin(axis=1)
        offset, *factors = (x[jnp.arange(b), chosen] for x in best[:3])
        filled = jnp.where(seen, y, offset[:, None, None] + _product(*factors))
        start, planes = fit_complete(filled, exact), filled[:, None] - centres[..., None]
        axes = jax.vmap(jax.vmap(lambda z: als.power_steps(z, jnp.asarray(guess), 12, across)))(
            planes
        )
        axes = axes.at[:, 0, 1].set(0)
        offset = jnp.concatenate([start.offset, centres[..., 0]], axis=1)
        rows = jnp.concatenate([start.rows, axes @ planes.mT], axis=1)
        columns = jnp.concatenate([start.columns, axes], axis=1)
        z = jnp.where(seen[:, None], y[:, None] - offset[..., None, None], 0)
        found = each(z[:, others], w, rows[:, others], columns[:, others], rules)
        own = jax.vmap(_alternate_concurrent)(z[:, 2], w, rows[:, 2], columns[:, 2])
        rows, columns, loss, converged = (
            jnp.insert(x, 2, one, axis=1) for x, one in zip(found, own, strict=True)
        )
        new, gains = Fits(offset, rows, columns, loss, converged, loss, loss), loss < best.loss
        return jax.tree.map(lambda x, old: jnp.where(gains.T, x.T, old.T).T, new, best), None

    zeros = jnp.zeros((b, len(counts)), y.dtype)
    none, worst = zeros[..., None, None].repeat(2, 2), zeros + jnp.finfo(y.dtype).max / 2**20
    start = Fits(
        zeros + mean[:, 0], none.repeat(n, 3), none.repeat(p, 3), worst, zeros > 0, worst, worst
    )
    best = lax.scan(attempt, start, length=2)[0]
    return best._replace(
        second=_second_axes(best.rows, best.columns, mean[:, 0]),
        plane=best.loss[:, np.array([-1, -1])],
    )


def regress(errors: Array, w: Array, design: Array) -> Array:
    """(k, n): each row's coefficients on the `design` (k, p), under cell weights."""
    lines = als.Lines(errors, w, w * errors, jnp.ones(len(w), w.dtype))
    return als.regress_lines(lines, als.Across(jnp.ones(w.shape[1], w.dtype)), design)


def descend(
    step: Callable, loss_of: Callable, start: Any, total: Array, loose: Any, limit: int
) -> tuple:
    """The state after `step`s that lower the loss by more than rounding, its loss, and success."""
    eps = jnp.finfo(total.dtype).eps

    def once(state: tuple) -> tuple:
        loss = loss_of(new := step(state[0]))
        gain = state[1] - loss
        return new, loss, ~(gain > eps**0.8 * loose * loss + (16 * eps) ** 2 * total), state[3] + 1

    first = start, loss_of(start), jnp.asarray(False), 0
    return lax.while_loop(lambda x: ~x[2] & (x[3] < limit), once, first)[:3]


def _alternate(z: Array, w: Array, rows: Array, columns: Array, rules: list) -> tuple:
    by_row, by_column, loose = rules

    def step(state: tuple) -> tuple:
        rows, columns = state
        rows += regress(z - _product(rows, columns), w, columns * by_row[:, None])
        return rows, columns + regress(
            (z - _product(rows, columns)).T, w.T, rows * by_column[:, None]
        )

    def loss_of(state: tuple) -> Array:
        return (w * jnp.square(z - _product(*state))).sum()

    state, *rest = descend(step, loss_of, (rows, columns), (z * z).sum(), loose, MOST_STEPS)
    return *state, *rest


def _alternate_concurrent(z: Array, w: Array, rows: Array, columns: Array) -> tuple:
    """z is [1, u]' M [1, v]."""

    def basis(x: Array) -> Array:
        return jnp.stack([jnp.ones_like(x), _unit(x - x.mean())])

    def core(left: Array, right: Array) -> Array:
        normal = jnp.einsum("aci,ij,bdj->abcd", left[:, None] * left, w, right[:, None] * right)
        return solve(normal.reshape(4, 4, 1), (left @ z @ right.T).reshape(4, 1)).reshape(2, 2)

    def step(state: tuple) -> tuple:
        left, middle, right = state
        left = basis(
            left[1] + regress(z - _product(left, middle @ right), w, middle[1:] @ right)[0]
        )
        middle = core(left, right)
        change = regress((z - _product(left, middle @ right)).T, w.T, middle.T[1:] @ left)
        return left, core(left, right := basis(right[1] + change[0])), right

    def loss_of(state: tuple) -> Array:
        return (w * jnp.square(z - _product(state[0], state[1] @ state[2]))).sum()

    def most_varied(terms: Array) -> Array:
        terms -= terms.mean(axis=1, keepdims=True)
        return basis(terms[_dot(terms, terms).argmax()])

    left, right = most_varied(rows), most_varied(columns)
    start = left, core(left, right), right
    (left, middle, right), *rest = descend(step, loss_of, start, (z * z).sum(), 1, MOST_STEPS)
    return left, middle @ right, *rest
