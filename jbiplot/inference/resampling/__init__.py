"""The bootstrap: schemes make resamples, refitters fit them, and a `Bootstrap` summarises them."""

from .entry import bootstrap
from .result import Bootstrap

__all__ = ["Bootstrap", "bootstrap"]
