"""One file for each analysis."""

from .again import refit
from .ellipsoids import data_ellipsoid
from .pca import pca
from .ridge import confidence_ellipsoid, ridge

__all__ = ["confidence_ellipsoid", "data_ellipsoid", "pca", "refit", "ridge"]
