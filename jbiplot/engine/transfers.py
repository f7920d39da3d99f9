"""Moving blocks to an accelerator and results back, at the speed of its link.

One thread copies pageable memory at a fifth of that speed, so several take a piece each.
"""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import make_single_device_sharding

from .lanes import side_by_side
from .layout import Layout, bucket, power_of_two

PIECE_BYTES = 2**23
_LEAST_PINNED = 2**20


def upload(items: np.ndarray, layout: Layout, dtype: np.dtype, device: Any) -> Array:
    """A block's buffer on `device`. Only the pieces that hold `items` travel."""
    item_bytes = dtype.itemsize * np.prod(layout.item)
    size = min(layout.capacity, power_of_two(PIECE_BYTES / item_bytes))

    def send(start: int) -> Array:
        piece = part = items[start : start + size]
        if len(part) < size or part.dtype != dtype:
            piece = np.empty((size, *layout.item), dtype, "F" if layout.by_column else "C")
            piece[: len(part)] = part
        with jax.enable_x64(True):
            sent = jax.device_put(piece.T if layout.by_column else piece, device)
        return sent.block_until_ready()

    pieces = side_by_side(send, range(0, max(len(items), 1), size))
    pieces += pieces[-1:] * (-(-layout.capacity // size) - len(pieces))
    return _joined(pieces, layout.by_column)


@functools.partial(jax.jit, static_argnums=1)
def _joined(pieces: list[Array], by_column: bool) -> Array:
    return jnp.concatenate(pieces, axis=1) if by_column else jnp.concatenate(pieces).ravel()


def download(arrays: Any, count: int) -> Any:
    """The first `count` entries of each of the `arrays`, read-only and meant to be copied."""
    device = jax.default_device.value
    if device.platform == "gpu" and sum(x.nbytes for x in jax.tree.leaves(arrays)) > _LEAST_PINNED:
        arrays = _pinned(device)(arrays, bucket(count))
    return jax.tree.map(lambda x: x[:count], on_the_host(arrays))


def on_the_host(arrays: Any) -> Any:
    """An accelerator sends all of the `arrays` at once."""
    if jax.default_device.value.platform == "cpu":
        return jax.tree.map(np.asarray, jax.block_until_ready(arrays))
    return jax.device_get(arrays)


@functools.cache
def _pinned(device: Any) -> Any:
    """The card writes to pinned memory by itself, and NumPy then reads that in place."""
    return jax.jit(
        lambda arrays, count: jax.tree.map(lambda x: x[:count], arrays),
        static_argnums=1,
        out_shardings=make_single_device_sharding(device, memory_kind="pinned_host"),
    )


def copy_into(targets: list[np.ndarray], sources: list[np.ndarray]) -> None:
    """Fresh memory costs more to touch than to fill, and threads touch it side by side."""
    if sum(x.nbytes for x in targets) <= PIECE_BYTES:
        for target, source in zip(targets, sources, strict=True):
            target[...] = source
        return
    pieces = []
    for target, source in zip(targets, sources, strict=True):
        step = max(1, len(target) * PIECE_BYTES // 4 // max(target.nbytes, 1))
        pieces += [
            (target[i : i + step], source[i : i + step]) for i in range(0, len(target), step)
        ]
    side_by_side(lambda piece: np.copyto(*piece), pieces)
