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
from .elimination import packed_products, solve_packed, unpacked
from .numerics import highest_precision, reciprocal
from .replicates import MOST_CANCELLATION


class Cells(NamedTuple):
    """A table z in tiles of rows, (tiles, m, p), centred and scaled as in its fit."""

    w: Array
    """0 at the gaps."""
    wz: Array
    wzz: Array
    plain: tuple[Array, Array, Array] | None
    """If there are cell weights: the same three with weights of 1."""
    row_weights: Array
    """(tiles, m): 0 beyond the last row."""

    @classmethod
    def of(cls, z: Array, weights: Array | None, row_weights: Array) -> Cells:
        """NaN or a weight of 0 marks a gap."""
        present = ~jnp.isnan(z) if weights is None else ~jnp.isnan(z) & (weights > 0)
        z = jnp.where(present, z, 0)
        plain = present.astype(z.dtype), z, z * z
        if weights is None:
            return cls(*plain, None, row_weights)
        return cls(*(weights * x for x in plain), plain, row_weights)  # type: ignore[call-arg, arg-type]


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
    loss: Array
    """With the gaps' penalty."""
    penalty: Array
    sweeps: Array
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
    plain = cells.plain or cells[:3]
    observed = _over_rows(drawn, plain[0])

    def columns(powers: tuple, scale: bool) -> tuple[Any, Array]:
        mass, first, raw = (_over_rows(weights, power) for power in powers)
        drift = first * reciprocal(mass)
        moments = Moments(drift, jnp.maximum(raw - first * drift, 0))
        found = column_transform(
            moments, mass, observed, None, "columns" if centred else "none", scale
        )
        return found, (raw <= MOST_CANCELLATION * (moments.squares if centred else raw)).all()

    (found, sound), (spread, even) = (
        columns(cells[:3], False),
        columns(plain if scale else cells[:3], scale),
    )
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
    # A gap's weight is pull (1 - present), so only the cells that are there need a product.
    if tile.plain is None:
        sums = (on_cells - pull * products) @ tile.w.T
    else:
        sums = on_cells @ tile.w.T - pull * products @ tile.plain[0].T
    sums += pull * products.sum(axis=1)[:, None]
    right = scaled @ tile.wz.T
    scores = solve_packed(sums, right - sums[pairs:] if centred else right)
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
    """`als.axis_sums` over all rows."""

    def of_tile(tile: Cells, counts: Array) -> tuple:
        factors, weights = _factors(tile, standard, axes, pull, centred), counts * tile.row_weights
        packed = packed_products(factors) * weights
        present = None if tile.plain is None else packed @ tile.plain[0]
        return packed @ tile.w, present, packed.sum(axis=1), (factors * weights) @ tile.wz

    observed, present, moments, right = _summed(of_tile, cells, counts)
    at_gaps = moments[:, None] - (observed if present is None else present)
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
    limit: Array | int,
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
    # The sweeps cut only these into tiles.
    cells = cells._replace(wzz=None, plain=cells.plain and cells.plain[:1])  # type: ignore[arg-type]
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
        new = jnp.where(choose, penalty.on_grid(step), state.penalty)
        # Under an unchanged penalty the search goes on with its history, to the full tolerance.
        searches = (
            anderson.start_search(search.axes),
            search._replace(converged=search.converged & ~tuning),
        )
        return _State(
            search=jax.tree.map(lambda a, b: jnp.where(new != state.penalty, a, b), *searches),
            look=look,
            penalty=new,
            rounds=jnp.where(
                choose, (state.rounds - 1) * penalty.is_far(new, state.penalty), state.rounds
            ),
            doubt=jnp.minimum(state.doubt, jnp.where(choose, 0.5 - abs(step - step.round()), 1)),
            limit=state.limit - 1,
        )

    automatic = (given_penalty < 0) & has_gaps
    state = _State(
        search=anderson.start_search(als.orthonormalized(start * standard.factor, across, centred)),
        look=Look(start[0], packed_products(start)[:, 0], start),
        penalty=jnp.where(automatic, penalty.FIRST_GUESS, jnp.maximum(given_penalty, 0)),
        rounds=automatic * jnp.int32(penalty.MOST_ROUNDS),
        doubt=jnp.ones_like(total),
        limit=jnp.asarray(limit),
    )
    state = lax.while_loop(lambda x: ~x.search.converged & (x.limit > 0), once, state)

    def by_group(tile: Cells, member: Array, counts: Array) -> Array:
        pull, weights = state.penalty * standard.mean_weight, counts * tile.row_weights
        scores = _factors(tile, standard, state.look.axes, pull, centred)[:rank]
        return als.stacked(scores * weights, weights) @ member

    groups = None if member is None else _summed(by_group, cells, member, counts)
    search, sweeps = state.search, limit - state.limit
    outcome = search.converged, search.loss, state.penalty, sweeps, state.doubt
    return ResampledFit(standard, state.look, *outcome, groups)
