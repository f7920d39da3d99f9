"""Figures: geometry as plain arrays, then matplotlib's drawing of it."""

from .clouds import cloud, cloud_pairs, row_distances, smallest_components
from .diagnostics import rank_errors, weight_map
from .multiples import GridDisplay, grid
from .page import Display
from .shapes import ellipsoids
from .shares import ScreeDisplay, scree, scree_intervals, scree_thresholds
from .single import BiplotDisplay, biplot
from .solid import BimodelDisplay, bimodel
from .traces import ridge_biplot, ridge_ellipses, ridge_pairs, ridge_precision, ridge_trace
from .variability import stability

__all__ = [
    "BimodelDisplay",
    "BiplotDisplay",
    "Display",
    "GridDisplay",
    "ScreeDisplay",
    "bimodel",
    "biplot",
    "cloud",
    "cloud_pairs",
    "ellipsoids",
    "grid",
    "rank_errors",
    "ridge_biplot",
    "ridge_ellipses",
    "ridge_pairs",
    "ridge_precision",
    "ridge_trace",
    "row_distances",
    "scree",
    "scree_intervals",
    "scree_thresholds",
    "smallest_components",
    "stability",
    "weight_map",
]
