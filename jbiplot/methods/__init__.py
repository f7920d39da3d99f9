"""One file for each analysis."""

from .again import refit
from .pca import pca

__all__ = ["pca", "refit"]
