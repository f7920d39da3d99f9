"""The bootstrap: schemes make resamples, refitters fit them, and a `Bootstrap` summarises them."""

from .entry import bootstrap
from .intervals import Interval
from .result import Bootstrap

__all__ = ["Bootstrap", "Interval", "bootstrap"]
