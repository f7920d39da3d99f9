"""One file for each kind of analysis: its transformation, on the shared path."""

from .adopted import from_sklearn
from .again import Rows, refit
from .association import box_m, cancor
from .bimodels import diagnose_bimodel
from .canonical import cva
from .categorical import mca, nonlinear_pca
from .constrained import cca, rda
from .correspondence import ca, log_ratio
from .diagnosis import diagnose
from .ellipsoids import data_ellipsoid
from .exploring import median_polish, reexpress, residual_biplot
from .given import from_factors
from .invariant import ics
from .linear import mlm
from .models import biadditive, factor_analysis
from .networks import graph, som
from .pca import pca
from .pursuits import pursuit, tour
from .ridge import confidence_ellipsoid, ridge
from .scaling import kernel_pca, mds
from .square import hermitian, skew, symmetric
from .subtables import diagnose_subtable
from .threeway import three_way, triadditive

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
    "diagnose",
    "diagnose_bimodel",
    "diagnose_subtable",
    "factor_analysis",
    "from_factors",
    "from_sklearn",
    "graph",
    "hermitian",
    "ics",
    "kernel_pca",
    "log_ratio",
    "mca",
    "mds",
    "median_polish",
    "mlm",
    "nonlinear_pca",
    "pca",
    "pursuit",
    "rda",
    "reexpress",
    "refit",
    "residual_biplot",
    "ridge",
    "skew",
    "som",
    "symmetric",
    "three_way",
    "tour",
    "triadditive",
]
