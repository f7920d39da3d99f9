"""Frozen results, with their scalings, fit measures and storage."""

from . import canonical, categorical, constrained, counts, models  # noqa: F401 (they are storable)
from .biplot import Biplot
from .cloud import DataEllipsoid
from .ellipsoid import Ellipsoid
from .kissing import osculation
from .quality import Quality
from .ridge import Ridge
from .storage import load

__all__ = ["Biplot", "DataEllipsoid", "Ellipsoid", "Quality", "Ridge", "load", "osculation"]
