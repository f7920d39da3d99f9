"""One file for each kind of analysis: its transformation, on the shared path."""

from .again import Rows, refit
from .association import box_m, cancor
from .canonical import cva
from .categorical import mca, nonlinear_pca
from .constrained import cca, rda
from .correspondence import ca, log_ratio
from .ellipsoids import data_ellipsoid
from .linear import mlm
from .models import biadditive, factor_analysis
from .pca import pca
from .ridge import confidence_ellipsoid, ridge

__all__ = [
    "Rows",
    "biadditive",
    "box_m",
    "ca",
    "cancor",
    "cca",
    "confidence_ellipsoid",
    "cva",
    "data_ellipsoid",
    "factor_analysis",
    "log_ratio",
    "mca",
    "mlm",
    "nonlinear_pca",
    "pca",
    "rda",
    "refit",
    "ridge",
]
