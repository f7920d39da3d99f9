"""Figures: geometry as plain arrays, then matplotlib's drawing of it, and pages of that."""

from .bimodels import BimodelDisplay, bimodel
from .clouds import cloud, cloud_pairs, row_distances, smallest_components
from .diagnostics import rank_errors, weight_map
from .homogeneity import covariance_ellipses, covariance_pairs
from .hypotheses import he_pairs, he_plot, row_weights
from .interactive import Page
from .lines import diagnostic_biplot, reexpressions
from .markers import asymmetry_plane, comparison_values, marker_plane, symmetric_markers
from .multiples import GridDisplay, grid
from .networks import dendrograms, graph_views, prototype_paths, unit_polygons
from .page import Display, as_page
from .pursuit import line_up, pursuit_diagnostics
from .ridges import ridge_biplot, ridge_ellipses, ridge_pairs
from .shapes import ellipsoids
from .shares import ScreeDisplay, scree, scree_intervals, scree_thresholds
from .single import BiplotDisplay, biplot
from .threeway import crossings, flat_triplot, lattice, triplot
from .tours import TourDisplay
from .traces import ridge_precision, ridge_trace
from .trajectories import nonlinear_biplot
from .variability import stability
from .variates import canonical_he, canonical_scores, correlation_circle, paired_variates

__all__ = [
    "BimodelDisplay",
    "BiplotDisplay",
    "Display",
    "GridDisplay",
    "Page",
    "ScreeDisplay",
    "TourDisplay",
    "as_page",
    "asymmetry_plane",
    "bimodel",
    "biplot",
    "canonical_he",
    "canonical_scores",
    "cloud",
    "cloud_pairs",
    "comparison_values",
    "correlation_circle",
    "covariance_ellipses",
    "covariance_pairs",
    "crossings",
    "dendrograms",
    "diagnostic_biplot",
    "ellipsoids",
    "flat_triplot",
    "graph_views",
    "grid",
    "he_pairs",
    "he_plot",
    "lattice",
    "line_up",
    "marker_plane",
    "nonlinear_biplot",
    "paired_variates",
    "prototype_paths",
    "pursuit_diagnostics",
    "rank_errors",
    "reexpressions",
    "ridge_biplot",
    "ridge_ellipses",
    "ridge_pairs",
    "ridge_precision",
    "ridge_trace",
    "row_distances",
    "row_weights",
    "scree",
    "scree_intervals",
    "scree_thresholds",
    "smallest_components",
    "stability",
    "symmetric_markers",
    "triplot",
    "unit_polygons",
    "weight_map",
]
