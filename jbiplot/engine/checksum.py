"""A hash of a table that is the same however its rows are shared out."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jbiplot_kernels.draws import checksum

from .blocks import Blocks
from .executor import Numbered, sweep
from .runtime import Runtime
from .view import lines_per_tile


def table_checksum(cells: Any, runtime: Runtime) -> int:
    blocks = Blocks(cells, runtime)
    along = Numbered(blocks.count)
    return int(sweep(_step, [blocks], lines_per_tile(blocks, 1), "hashing", along=along)[0][0])


def _step(tiles: list[Array], live: Array, numbers: Array, _: None) -> tuple:
    rows = checksum(tiles[0].astype(np.float64), numbers * tiles[0].shape[1])
    return jnp.where(live, rows, 0).sum(keepdims=True), None
