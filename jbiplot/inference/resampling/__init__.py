"""The bootstrap: schemes make resamples, refitters fit them, and a `Bootstrap` summarises them."""

from .entry import bootstrap
from .result import Bootstrap
from .traces import RidgeBootstrap

__all__ = ["Bootstrap", "RidgeBootstrap", "bootstrap"]
