"""Fits with cell weights, gaps or adaptive weights, by alternating regressions."""

from .fit import Options, WeightedComponents, fit_weighted
from .folds import held_out_errors
from .placing import Frame, fingerprint, place_lines

__all__ = [
    "Frame",
    "Options",
    "WeightedComponents",
    "fingerprint",
    "fit_weighted",
    "held_out_errors",
    "place_lines",
]
