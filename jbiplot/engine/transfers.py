"""Moving blocks to an accelerator and results back.

Pageable memory is copied by the thread that sends it, so several threads take a piece each.
"""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .lanes import side_by_side
from .layout import Layout, power_of_two

PIECE_BYTES = 2**23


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
    return jax.tree.map(lambda x: x[:count], on_the_host(arrays))


def on_the_host(arrays: Any) -> Any:
    """An accelerator sends all of the `arrays` at once."""
    if jax.default_device.value.platform == "cpu":
        return jax.tree.map(np.asarray, jax.block_until_ready(arrays))
    return jax.device_get(arrays)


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
