"""Resamples as vectors of counts, and their principal axes in batches."""

from jbiplot_kernels.draws import Urns

from .batches import Fits, Fitted
from .counts import Counts, Drawn, LeftOut, Listed, Segmented
from .resampler import Resampler
from .spread import marker_moments
from .weighted import Given, WeightedResampler

__all__ = [
    "Counts",
    "Drawn",
    "Fits",
    "Fitted",
    "Given",
    "LeftOut",
    "Listed",
    "Resampler",
    "Segmented",
    "Urns",
    "WeightedResampler",
    "marker_moments",
]
