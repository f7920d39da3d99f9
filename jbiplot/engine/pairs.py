"""Passes over the distances or kernel values of all pairs of rows, which are made tile by tile."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np
from jax import Array

from jbiplot_kernels.numerics import highest_precision
from jbiplot_kernels.pairs import DISTANCES, KERNELS, guttman, pairwise, relational_som
from jbiplot_kernels.portable import xnp
from jbiplot_kernels.tiles import times

from . import host
from .blocks import Blocks
from .executor import sweep
from .layout import power_of_two
from .runtime import Runtime
from .steps import living

__all__ = ["DISTANCES", "KERNELS", "Pairs", "train_som"]


class Pairs:
    """Of `rows` with `others`, by `pairwise`. Without others, `rows` are the values."""

    def __init__(
        self, rows: np.ndarray, others: Any, given: Any, kind: str, runtime: Runtime
    ) -> None:
        self.count, self.runtime = rows.shape[1] if others is None else len(others), runtime
        self.tile = int(np.clip(power_of_two(2**20 / self.count), 32, 256))
        # A block's values must fit a device, however few numbers its rows are made from.
        most = max(self.tile, power_of_two((2**23 if runtime.on_cpu else 2**27) / self.count))
        self.blocks, self.kind = Blocks(rows, runtime, at_most=most, host_room=2**24), kind
        self.blocks.work = max(1, self.count // rows.shape[1])
        self.shared, self._streamed = None, math.inf if others is None else 0
        self.takes_any_width = host.streams(self.blocks, self._streamed)
        if others is not None:
            self.shared = tuple(np.asarray(x, runtime.wide, order="C") for x in (others.T, given))

    def _run(
        self, step: Any, label: str, along: Any = None, extra: Any = None, **static: Any
    ) -> Any:
        along, extra = jax.tree.map(lambda x: np.asarray(x, self.runtime.wide), (along, extra))
        tile = 8 if along is not None else self.tile
        if static.get("streamed") and self.takes_any_width:
            # Products make no copy of a tile, unless it is squared or widened first.
            tile = 8 if static["squared"] or self.blocks.dtype != self.runtime.wide else 1024
        # Values made from rows take a pass for each column, and SMACOF a few for each start.
        effort = 1 if self.shared is None else len(self.shared[0]) / 4
        effort = self.blocks.work * (effort + (0 if along is None else along.shape[1]))
        options: dict[str, Any] = {
            "along": along,
            "shared": (self.shared, extra),
            "kind": self.kind,
        }
        with self.runtime.running():
            return sweep(step, [self.blocks], tile, label, effort=effort, **options, **static)[1]

    def values(self) -> np.ndarray:
        return self._run(_values, "distances").astype(float, copy=False)

    def times(self, vectors: np.ndarray, squared: bool) -> np.ndarray:
        """(rows, k): the values, or with `squared` minus half their squares, times `vectors`'."""
        options: dict[str, Any] = {"squared": squared, "streamed": self._streamed}
        found = self._run(_products, "iterating", extra=vectors, **options)
        return np.multiply(found, -0.5 if squared else 1, dtype=float)

    def survey(self, probe: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
        """Of square values V, in one pass: `probe` V, V `probe`, and whether any is negative."""
        options: dict[str, Any] = {"along": probe, "shared": probe, "streamed": math.inf}
        with self.runtime.running():
            left, (right, low) = sweep(_survey, [self.blocks], 8, "checking", effort=1, **options)
        return left, right, not (low >= 0).all()

    def guttman(self, own: np.ndarray, every: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._run(_guttman, "scaling", own, every)


def _made(tile: Array, shared: Any, kind: str) -> Array:
    return (
        tile
        if shared is None
        else pairwise(tile.astype(shared[0].dtype), shared[0], shared[1], kind)
    )


def _survey(tiles: list[Array], live: Array, own: Array, probe: Array) -> tuple:
    z, own = living(live, (tiles[0], own))
    return times(z.T, own[None], True)[0], (times(z, probe[None])[0], z.min(axis=1))


def _values(tiles: list[Array], live: Array, _: None, shared: tuple, kind: str) -> tuple:
    return None, _made(tiles[0], shared[0], kind)


@highest_precision
def _products(
    tiles: list[Array], live: Array, _: None, shared: tuple, kind: str, squared: bool
) -> tuple:
    values = xnp.asarray(_made(tiles[0], shared[0], kind), shared[1].dtype)
    return None, times(xnp.square(values) if squared else values, shared[1]).T


def _guttman(tiles: list[Array], live: Array, own: Array, shared: tuple, kind: str) -> tuple:
    return None, guttman(_made(tiles[0], shared[0], kind).astype(own.dtype), own, shared[1])


def train_som(
    squares: np.ndarray, winners: Any, apart: np.ndarray, radii: np.ndarray, runtime: Runtime
) -> tuple:
    with runtime.running():
        squares, apart, radii = (x.astype(runtime.dtype) for x in (squares, apart, radii))
        arguments = squares, winners.astype(np.int32), apart, radii
        found = host.call(runtime, relational_som, *arguments, cells=squares.size)
        return tuple(np.asarray(x, float) for x in found)
