"""Whether a pursuit's best projection is more than normal noise would give."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine import Runtime
from ..engine.sphered import climb, sign_of
from ..results.records import frozen, plain
from ..results.sphered import Pursuit
from ..results.storage import Saved, storable
from ..results.summary import Sheet, Summarised
from ..tables import InputError
from .arguments import checked_count, checked_seed
from .resampling.simulate import generators

if TYPE_CHECKING:
    from ..plot import Display

PANELS, MOST_POINTS = 20, 2000


@storable
@dataclass(frozen=True, eq=False, repr=False)
class PursuitTest(Summarised, Saved):
    """The result of `jb.pursuit_test`: the best index against those of normal tables."""

    _format_version = 3

    index: str
    value: float
    null: np.ndarray
    """The best index of each normal table."""
    p_value: float
    views: np.ndarray
    """(panels, points, dimensions): best projections of normal tables, and of the data."""
    position: int
    """Of the data's panel, counted from 1."""

    def to_dict(self) -> dict[str, Any]:
        return {
            "value": self.value,
            "p_value": self.p_value,
            "null": plain(self.null),
            "position": self.position,
        }

    def sheet(self) -> Sheet:
        span = f"from {self.null.min():.4g} to {self.null.max():.4g}"
        against = f"{span} in {len(self.null):,} normal tables"
        best = f"Best {self.index}: {self.value:.4g}"
        return Sheet(f"{best}, against {against}; p = {self.p_value:.3g}.", [], [])

    def plot(self) -> Display:
        """Draw the line-up. If you can pick out the data's `position`, its structure is real."""
        from .. import plot

        return plot.line_up(self)


def pursuit_test(
    found: Pursuit,
    replicates: int = 99,
    seed: int | None = 0,
    *,
    device: Any = None,
    dtype: Any = None,
    progress: bool | None = None,
) -> PursuitTest:
    """Repeat the whole search, with as many starts, on normal tables of the data's size.

    Args:
        found: The result of `jb.pursuit`.
        replicates: The number of normal tables.
        seed: The same seed gives the same tables and starts. None picks one at random.
        device, dtype, progress: As for `pca`.
    """
    if not isinstance(found, Pursuit):
        raise InputError(
            f"pursuit_test needs the result of jb.pursuit, not {type(found).__name__}."
        )
    count, seed, own = checked_count(replicates), checked_seed(seed), found.view().scores
    n, sign = len(own), sign_of(found.index)
    runtime, step = Runtime.choose(own, device, dtype, progress), -(-n // MOST_POINTS)
    quiet, null = Runtime.choose(own, **runtime.how), []
    views: list[np.ndarray] = []
    with runtime.running():
        runtime.progress.begin("simulating", count)
        for number in range(count):
            (stream,) = generators(seed, np.array([number]))
            z = stream.standard_normal((n, found.bases.shape[2]))
            z = np.linalg.qr(z - z.mean(axis=0))[0] * np.sqrt(n)
            best = climb(z, stream.standard_normal(found.bases.shape), found.index, quiet)
            null.append(best.values.max())
            if len(views) < PANELS - 1:
                views.append(z[::step] @ best.bases[best.values.argmax()].T)
            runtime.progress.advance()
    position = int(np.random.default_rng(seed).integers(len(views) + 1))
    views.insert(position, own[::step] * np.sqrt(n / (n - 1)))
    p = (1 + int((np.array(null) >= sign * found.values[0]).sum())) / (1 + count)
    arrays = frozen(sign * np.array(null, float)), p, frozen(np.array(views))
    return PursuitTest(found.index, float(found.values[0]), *arrays, position + 1)
