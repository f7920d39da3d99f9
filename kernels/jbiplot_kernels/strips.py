"""Products with a sparse table whose lines are cut into strips of equal length.

A panel is a fixed number of strips that hold whole lines, padded with zeros. A strip's product is
a short dense sum, which is several times faster than adding each entry to its line on its own.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax, vmap

from .numerics import UNCHECKED


class Panel(NamedTuple):
    values: Array
    """(strips, width)"""
    places: Array
    """(strips, width): where across its line each value stands."""
    line: Array
    """(strips,): the line, numbered within the panel, that each strip is part of."""


def cut(entries: Array, starts: Array, fill: Array, width: int) -> Array:
    """Strips (strips, width) of a CSR matrix's values or indices, with `fill` entries each."""
    strips = vmap(
        lambda start: lax.dynamic_slice_in_dim(entries, start, width, allow_negative_indices=False)
    )(starts)
    return lax.optimization_barrier(
        jnp.where(
            jnp.arange(width, dtype=fill.dtype) < fill[:, None], lax.optimization_barrier(strips), 0
        )
    )


def _powers(panel: Panel, count: int, squared: bool) -> Array:
    values = panel.values[..., None]
    return jnp.where(jnp.arange(count) == count - 1, values * values, values) if squared else values


def along_lines(panel: Panel, vectors: Array, lines: int, squared: bool = False) -> Array:
    """X `vectors` (d, k): (lines, k). If `squared`, the last vector meets the squares of X."""
    count = vectors.shape[1]
    terms = _powers(panel, count, squared) * vectors.at[panel.places].get(**UNCHECKED)
    empty = jnp.zeros((lines, count), vectors.dtype)
    return empty.at[panel.line].add(terms.sum(axis=1), **UNCHECKED)


def across_lines(panel: Panel, vectors: Array, total: Array, squared: bool = False) -> Array:
    """`total` (d, k) + X' `vectors` (lines, k), with `squared` as for `along_lines`."""
    own = vectors.at[panel.line].get(**UNCHECKED)[:, None]
    terms = _powers(panel, vectors.shape[1], squared) * own
    return total.at[panel.places].add(terms, **UNCHECKED)
