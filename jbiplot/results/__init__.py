"""Frozen results, with their scalings, fit measures and storage."""

from .biplot import Biplot
from .quality import Quality
from .storage import load

__all__ = ["Biplot", "Quality", "load"]
