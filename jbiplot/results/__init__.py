"""Frozen results, with their scalings, fit measures and storage."""

from . import canonical, categorical, constrained, counts, models  # noqa: F401 (they are storable)
from .biplot import Biplot
from .cloud import DataEllipsoid
from .diagnosis import Diagnosis
from .ellipsoid import Ellipsoid
from .homogeneity import BoxM
from .hypotheses import Hypothesis
from .kissing import osculation
from .linear import LinearModel
from .quality import Quality
from .ridge import Ridge
from .storage import load
from .variates import CanonicalCorrelation

__all__ = [
    "Biplot",
    "BoxM",
    "CanonicalCorrelation",
    "DataEllipsoid",
    "Diagnosis",
    "Ellipsoid",
    "Hypothesis",
    "LinearModel",
    "Quality",
    "Ridge",
    "load",
    "osculation",
]
