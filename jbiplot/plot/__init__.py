"""Figures: geometry as plain arrays, then matplotlib's drawing of it."""

from .diagnostics import rank_errors, weight_map
from .multiples import GridDisplay, grid
from .page import Display
from .shares import ScreeDisplay, scree, scree_intervals, scree_thresholds
from .single import BiplotDisplay, biplot
from .variability import stability

__all__ = [
    "BiplotDisplay",
    "Display",
    "GridDisplay",
    "ScreeDisplay",
    "biplot",
    "grid",
    "rank_errors",
    "scree",
    "scree_intervals",
    "scree_thresholds",
    "stability",
    "weight_map",
]
