"""One file for each analysis."""

from .pca import pca

__all__ = ["pca"]
