"""Where resamples come from. Each is a vector of counts, made when its batch is due."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jbiplot_kernels.draws import Urns, draw_counts

from ..blocks import power_of_two
from ..runtime import Runtime


def bucket(count: int) -> int:
    """`count` rounded up by at most an eighth or to 32, so that few lengths need compiling."""
    step = max(32, power_of_two(count) // 8)
    return -(-count // step) * step


@dataclass(eq=False)
class Counts:
    rows: int

    @property
    def arrays(self) -> tuple:
        """With the seed, these decide the resamples."""
        raise NotImplementedError

    def batch(self, numbers: np.ndarray, width: int, runtime: Runtime) -> Any:
        """(len(numbers), width) for a width above `rows`, with anything after the last row."""
        raise NotImplementedError

    def on_host(self, numbers: np.ndarray, runtime: Runtime) -> np.ndarray:
        """(len(numbers), rows)"""
        width = bucket(self.rows + 1)
        size = min(256, power_of_two(2**18 / width))
        with runtime.active():
            parts = [
                np.asarray(self.batch(np.resize(numbers[i : i + size], size), width, runtime))
                for i in range(0, len(numbers), size)
            ]
        return np.concatenate(parts)[: len(numbers), : self.rows]


@dataclass(eq=False)
class Listed(Counts):
    indices: np.ndarray
    """(replicates, rows)"""

    @property
    def arrays(self) -> tuple:
        return (self.indices,)

    def batch(self, numbers: np.ndarray, width: int, runtime: Runtime) -> np.ndarray:
        cells = self.indices[numbers].astype(np.intp) + width * np.arange(len(numbers))[:, None]
        counts = np.bincount(cells.ravel(), minlength=len(numbers) * width)
        return counts.astype(np.int32).reshape(-1, width)


@dataclass(eq=False)
class LeftOut(Counts):
    """Resample r is the table without its part r."""

    part: np.ndarray
    """(rows,)"""

    @property
    def arrays(self) -> tuple:
        return (self.part,)

    def batch(self, numbers: np.ndarray, width: int, runtime: Runtime) -> np.ndarray:
        return (np.pad(self.part, (0, width - self.rows)) != numbers[:, None]).astype(np.int32)


@dataclass(eq=False)
class Drawn(Counts):
    seed: int
    urns: Urns
    unit: np.ndarray | None
    """(rows,): the unit whose count each row takes, if that is not its own number."""
    _resident: dict[tuple, Any] = field(default_factory=dict)

    @property
    def arrays(self) -> tuple:
        return *self.urns, self.unit

    def batch(self, numbers: np.ndarray, width: int, runtime: Runtime) -> Array:
        if (place := (width, runtime.device)) not in self._resident:
            self._resident[place] = jax.device_put(self._padded(width))
        # A CPU is fastest while the counts that it is adding to stay in its nearest cache.
        size = power_of_two(2**14 / width) if runtime.on_cpu else len(numbers)
        return runtime.call(_draw, numbers.astype(np.int64), *self._resident[place], size=size)

    def _padded(self, width: int) -> tuple:
        """Spare draws fall on the last unit, which is no row's."""

        def pad(values: np.ndarray, fill: int) -> np.ndarray:
            return np.pad(values, (0, width - len(values)), constant_values=fill).astype(np.int32)

        key = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)[0]
        urns = Urns(*map(pad, self.urns, (0, width - 1, 1)))
        return key, urns, None if self.unit is None else pad(self.unit, 0)


def _draw(numbers: Array, key: Array, urns: Urns, unit: Array | None, size: int) -> Array:
    def some(numbers: Array) -> Array:
        counts = draw_counts(key, numbers, urns, len(urns.size))
        return counts if unit is None else counts.at[:, unit].get(mode="promise_in_bounds")

    return lax.map(some, numbers.reshape(-1, min(size, len(numbers)))).reshape(len(numbers), -1)
