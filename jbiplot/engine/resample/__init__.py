"""Resamples as vectors of counts, and their principal axes in batches."""

from jbiplot_kernels.draws import Urns

from .counts import Counts, Drawn, LeftOut, Listed
from .resampler import Fits, Fitted, Resampler
from .spread import marker_moments

__all__ = [
    "Counts",
    "Drawn",
    "Fits",
    "Fitted",
    "LeftOut",
    "Listed",
    "Resampler",
    "Urns",
    "marker_moments",
]
