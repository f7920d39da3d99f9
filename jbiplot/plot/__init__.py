"""Figures: geometry as plain arrays, then matplotlib's drawing of it."""

from .multiples import GridDisplay, grid
from .page import Display
from .shares import ScreeDisplay, scree
from .single import BiplotDisplay, biplot

__all__ = ["BiplotDisplay", "Display", "GridDisplay", "ScreeDisplay", "biplot", "grid", "scree"]
