"""Figures: geometry as plain arrays, then matplotlib's drawing of it."""

from .diagnostics import rank_errors, weight_map
from .multiples import GridDisplay, grid
from .page import Display
from .shares import ScreeDisplay, scree
from .single import BiplotDisplay, biplot

__all__ = [
    "BiplotDisplay",
    "Display",
    "GridDisplay",
    "ScreeDisplay",
    "biplot",
    "grid",
    "rank_errors",
    "scree",
    "weight_map",
]
