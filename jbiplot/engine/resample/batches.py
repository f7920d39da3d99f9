"""What the resamplers share: their result, and the spreading of batches over the cores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jbiplot_kernels.centering import Center, Scale

from ..lanes import Lane, in_lanes
from ..runtime import Runtime


class Fitted(NamedTuple):
    """The fit that is resampled."""

    center: Center
    scaled: Scale
    row_offset: np.ndarray | None
    offset: np.ndarray
    scale: np.ndarray
    total: float
    loadings: np.ndarray
    root_masses: np.ndarray | None = None
    """Of the columns, if resamples' loadings are wanted in standard coordinates."""


class Fits(NamedTuple):
    """One entry for each resample. Those not `certified` need a fit of their own."""

    singular_values: np.ndarray
    explained: np.ndarray
    divisor: np.ndarray
    loadings: np.ndarray
    """(rank, d) each, in the resampler's basis if it has one."""
    means: np.ndarray | None
    """(rank, groups) each: mean scores, NaN for a group that was not drawn."""
    constant: np.ndarray
    certified: np.ndarray


def fit_batches(fit: Callable, batches: list[tuple], runtime: Runtime, lanes: int) -> list[Fits]:
    """`fit`(lane, source, numbers) for each batch, without the padding that it may return."""
    found: list[Any] = [None] * len(batches)
    waiting = iter(enumerate(batches))

    def work(lane: Lane) -> None:
        for i, (source, numbers) in waiting:
            lane.check()
            fits = fit(lane, source, numbers)
            found[i] = Fits._make(x if x is None else x[: len(numbers)] for x in fits)
            runtime.progress.advance(len(numbers))

    in_lanes(work, min(lanes, len(batches)), runtime)
    return found
