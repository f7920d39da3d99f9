"""The weighted fit of a resample, from the table's own cells and the resample's counts.

A resample's means, scales and penalty are applied to the factors and never to the cells. Under
`vmap` over the counts, all resamples therefore share each product with the table.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from . import als, anderson, penalty
from .centering import Moments, column_transform
from .elimination import packed_products, solve, unpacked
from .numerics import highest_precision, reciprocal
from .replicates import MOST_CANCELLATION


class Cells(NamedTuple):
    """A table in tiles of rows, (tiles, m, p), centred and scaled as in its fit."""

    z: Array
    """0 at the gaps."""
    w: Array
    """0 at the gaps."""
    gaps: Array | None
    """1 at the gaps. None stands for 1 - w."""
    row_weights: Array
    """(tiles, m): 0 beyond the last row."""


class Standard(NamedTuple):
    """The resample's own table is (z - drift) * factor."""

    drift: Array
    factor: Array
    squares: Array
    """(p,): of that table, weighted."""
    counts: Array
    """(p,): the observed cells in each column."""
    rows: Array
    mass: Array
    mean_weight: Array
    sound: Array


class Look(NamedTuple):
    """Sums over the rows, whose scores are regressed on given axes."""

    residuals: Array
    """(p,): over the observed cells."""
    moments: Array
    """The packed products of [scores; 1], or of the scores alone if there are no offsets."""
    axes: Array


class ResampledFit(NamedTuple):
    standard: Standard
    look: Look
    converged: Array
    doubt: Array
    """How near a penalty's choice came to another, in steps of the grid."""
    group_sums: Array | None


class _State(NamedTuple):
    search: anderson.Search
    look: Look
    penalty: Array
    rounds: Array
    """Left for choosing the penalty."""
    doubt: Array
    limit: Array


def _over_rows(weights: Array, cells: Array) -> Array:
    return weights.reshape(-1) @ cells.reshape(-1, cells.shape[-1])


def _standardize(cells: Cells, counts: Array, centred: bool, scale: bool) -> Standard:
    weights, drawn = counts * cells.row_weights, counts * (cells.row_weights > 0)
    present = cells.w if cells.gaps is None else 1 - cells.gaps
    observed = _over_rows(drawn, present)

    def columns(w: Array, scale: bool) -> tuple[Any, Array]:
        mass, first, raw = (_over_rows(weights, w * cells.z**power) for power in range(3))
        drift = first * reciprocal(mass)
        moments = Moments(drift, jnp.maximum(raw - first * drift, 0))
        found = column_transform(
            moments, mass, observed, None, "columns" if centred else "none", scale
        )
        return found, (raw <= MOST_CANCELLATION * (moments.squares if centred else raw)).all()

    (found, sound), (spread, even) = columns(cells.w, False), columns(present, scale)
    factor = reciprocal(spread.scale)
    return Standard(
        drift=found.offset,
        factor=factor,
        squares=found.squares * factor * factor,
        counts=observed,
        rows=drawn.sum(),
        mass=weights.sum(),
        mean_weight=_over_rows(drawn, cells.w).sum() / observed.sum(),
        sound=sound & even,
    )


def _factors(tile: Cells, standard: Standard, axes: Array, pull: Array, centred: bool) -> Array:
    """`als.regress_lines` for a tile whose gaps weigh `pull`, with a row of ones if `centred`."""
    rank = len(axes) - centred
    products, scaled = (
        packed_products(axes)[: rank * (rank + 1) // 2],
        axes[:rank] * standard.factor,
    )
    pairs, on_cells = len(products), products
    if centred:
        products = als.stacked(products, axes[:rank] * axes[rank])
        on_cells = products.at[pairs:].add(scaled * standard.drift)
    if tile.gaps is None:
        sums = (on_cells - pull * products) @ tile.w.T + pull * products.sum(axis=1)[:, None]
    else:
        sums = on_cells @ tile.w.T + pull * products @ tile.gaps.T
    right = scaled @ tile.z.T
    scores = solve(unpacked(sums[:pairs]), right - sums[pairs:] if centred else right)
    return als.stacked(scores, jnp.ones_like(scores[0]) if centred else None)


def _summed(function: Any, *tiled: Any) -> Any:
    first = jax.tree.map(lambda x: x[0], tiled)
    if len(tiled[-1]) == 1:
        return function(*first)
    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(function, *first))
    return lax.scan(
        lambda sums, x: (jax.tree.map(jnp.add, sums, function(*x)), None), zeros, tiled
    )[0]


def _sweep(
    cells: Cells, counts: Array, standard: Standard, axes: Array, pull: Array, centred: bool
) -> tuple[als.Sums, Look]:
    """`als.axis_sums` over all rows. `cells.z` is already multiplied by its weights."""

    def of_tile(tile: Cells, counts: Array) -> tuple:
        factors, weights = _factors(tile, standard, axes, pull, centred), counts * tile.row_weights
        packed = packed_products(factors) * weights
        at_gaps = None if tile.gaps is None else packed @ tile.gaps
        return packed @ tile.w, at_gaps, packed.sum(axis=1), (factors * weights) @ tile.z

    observed, at_gaps, moments, right = _summed(of_tile, cells, counts)
    at_gaps = moments[:, None] - observed if at_gaps is None else at_gaps
    right = (right - centred * standard.drift * observed[-len(axes) :]) * standard.factor
    fitted = (unpacked(observed) * axes).sum(axis=1)
    residuals = standard.squares - (axes * (2 * right - fitted)).sum(axis=0)
    return als.Sums(observed + pull * at_gaps, right), Look(residuals, moments, axes)


@highest_precision
def resampled_als(
    cells: Cells,
    counts: Array,
    start: Array,
    given_penalty: Array,
    tolerance: Array,
    limit: Array,
    member: Array | None = None,
    *,
    centred: bool,
    scale: bool,
) -> ResampledFit:
    """Fit the rows drawn `counts` (tiles, m) times, from the table's own [axes; offsets] `start`.

    A negative `given_penalty` is chosen as a plain fit would choose it. There are at most `limit`
    sweeps. `member` (tiles, m, groups) asks for each group's weighted sums of [scores; 1].
    """
    standard, rank = _standardize(cells, counts, centred, scale), len(start) - centred
    cells = cells._replace(z=cells.z * cells.w)
    across, total = als.Across(jnp.ones_like(start[0])), standard.squares.sum()
    has_gaps = standard.counts.min() < standard.rows

    def once(state: _State) -> _State:
        pull, tuning = state.penalty * standard.mean_weight, state.rounds > 0
        sums, look = _sweep(cells, counts, standard, state.search.trial, pull, centred)
        accuracy = jnp.where(tuning, penalty.LOOSE / 4, tolerance)
        search = anderson.advance(state.search, sums, across, total, accuracy, centred)

        axes = als.orthonormalized(look.axes, across, centred)[:rank]
        evidence = penalty.Evidence(
            axes, look.residuals, standard.counts, across.weights, standard.rows, total
        )
        step, choose = (
            penalty.suggested_step(evidence, rank, False, centred),
            search.converged & tuning,
        )
        new = penalty.on_grid(step)
        chosen = _State(
            search=anderson.start_search(search.axes),
            look=look,
            penalty=new,
            rounds=jnp.where(penalty.is_far(new, state.penalty), state.rounds - 1, 0),
            doubt=jnp.minimum(state.doubt, 0.5 - abs(step - step.round())),
            limit=state.limit - 1,
        )
        going = state._replace(search=search, look=look, limit=state.limit - 1)
        return jax.tree.map(lambda a, b: jnp.where(choose, a, b), chosen, going)

    automatic = (given_penalty < 0) & has_gaps
    state = _State(
        search=anderson.start_search(als.orthonormalized(start * standard.factor, across, centred)),
        look=Look(start[0], packed_products(start)[:, 0], start),
        penalty=jnp.where(automatic, penalty.FIRST_GUESS, jnp.maximum(given_penalty, 0)),
        rounds=automatic * jnp.int32(penalty.MOST_ROUNDS),
        doubt=jnp.ones_like(total),
        limit=limit,
    )
    state = lax.while_loop(lambda x: ~x.search.converged & (x.limit > 0), once, state)

    def by_group(tile: Cells, member: Array, counts: Array) -> Array:
        pull, weights = state.penalty * standard.mean_weight, counts * tile.row_weights
        scores = _factors(tile, standard, state.look.axes, pull, centred)[:rank]
        return als.stacked(scores * weights, weights) @ member

    groups = None if member is None else _summed(by_group, cells, member, counts)
    return ResampledFit(standard, state.look, state.search.converged, state.doubt, groups)
