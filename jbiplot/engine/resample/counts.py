"""Where resamples come from. Each is a vector of counts, made when its batch is due."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from jbiplot_kernels.draws import MOST_DRAWS, SEGMENT, Urns, draw_counts, segment_counts

from ..layout import bucket, power_of_two
from ..runtime import Runtime


@dataclass(frozen=True)
class ByRow:
    """The counts (rows, resamples) of a batch, made for a stretch of rows when it is sliced."""

    shape: tuple[int, int]
    dtype: np.dtype
    make: Callable[[int, int], np.ndarray]

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.make(rows.start, rows.stop)


@dataclass(eq=False)
class Counts:
    rows: int

    is_local = False
    """Whether some rows' counts can be made without those of all the others."""

    def by_row(self, numbers: np.ndarray, runtime: Runtime) -> ByRow:
        distinct, order = np.unique(numbers, return_inverse=True)
        step, parts = power_of_two(2**22 / self.rows), []
        for i in range(0, len(distinct), step):
            part = self.on_host(distinct[i : i + step], runtime)
            parts.append(part.astype(np.min_scalar_type(part.max())))

        def make(start: int, stop: int) -> np.ndarray:
            return np.concatenate([part[:, start:stop] for part in parts])[order].T

        return ByRow((self.rows, len(numbers)), np.result_type(*parts), make)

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

    is_local = True

    def by_row(self, numbers: np.ndarray, runtime: Runtime) -> ByRow:
        def make(start: int, stop: int) -> np.ndarray:
            return self.part[start:stop, None] != numbers.astype(self.part.dtype)

        return ByRow((self.rows, len(numbers)), np.dtype(np.uint8), make)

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

        urns = Urns(*map(pad, self.urns, (0, width - 1, 1), strict=True))
        return key_of(self.seed), urns, None if self.unit is None else pad(self.unit, 0)


@dataclass(eq=False)
class Segmented(Counts):
    """Plain draws from a long table. A multinomial says how many fall on each segment of rows."""

    seed: int

    is_local = True

    @property
    def arrays(self) -> tuple:
        return ()

    def by_row(self, numbers: np.ndarray, runtime: Runtime) -> ByRow:
        sizes = np.minimum(self.rows - np.arange(0, self.rows, SEGMENT), SEGMENT).astype(np.int32)
        draws = np.empty((len(numbers), len(sizes)), np.int16)
        for own, number in zip(draws, numbers.tolist(), strict=True):
            # Unlike Generator, RandomState keeps its stream in every version of NumPy.
            stream = np.random.RandomState(np.random.PCG64([number, self.seed]))
            own[:] = stream.multinomial(self.rows, sizes / self.rows)
        assert draws.max() <= MOST_DRAWS
        fixed = key_of(self.seed), numbers.astype(np.int64)
        step = max(1, (2**9 if runtime.on_cpu else 2**14) // len(numbers))
        size = int(np.gcd(len(numbers), 16)) if runtime.on_cpu else len(numbers)

        def make(start: int, stop: int) -> np.ndarray:
            first, parts = start // SEGMENT, [np.empty((0, len(numbers)), np.uint8)]
            for i in range(first, -(-stop // SEGMENT), step):
                own = np.minimum(np.arange(i, i + step), len(sizes) - 1)
                given = own, draws[:, own].T, sizes[own]
                parts.append(runtime.call(_draw_segments, *fixed, *given, size=size))
            return np.concatenate(parts)[start - first * SEGMENT : stop - first * SEGMENT]

        return ByRow((self.rows, len(numbers)), np.dtype(np.uint8), make)

    def batch(self, numbers: np.ndarray, width: int, runtime: Runtime) -> np.ndarray:
        counts = np.zeros((len(numbers), width), np.int32)
        counts[:, : self.rows] = self.by_row(numbers, runtime)[0 : self.rows].T
        return counts


def key_of(seed: int) -> np.uint64:
    return np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]


def _draw_segments(key: Array, numbers: Array, *segments: Array, size: int) -> Array:
    def one(segment: tuple) -> Array:
        def some(piece: tuple) -> Array:
            return segment_counts(key, piece[0], segment[0], piece[1], segment[2]).astype(np.uint8)

        counts = lax.map(some, (numbers.reshape(-1, size), segment[1].reshape(-1, size)))
        return counts.reshape(len(numbers), SEGMENT).T

    return lax.map(one, segments).reshape(-1, len(numbers))


def _draw(numbers: Array, key: Array, urns: Urns, unit: Array | None, size: int) -> Array:
    def some(numbers: Array) -> Array:
        counts = draw_counts(key, numbers, urns, len(urns.size))
        return counts if unit is None else counts.at[:, unit].get(mode="promise_in_bounds")

    return lax.map(some, numbers.reshape(-1, min(size, len(numbers)))).reshape(len(numbers), -1)
