"""Judging fits: their variability, and the number of axes."""

from .rank import RankChoice, choose_rank
from .resampling import Bootstrap, Interval, bootstrap

__all__ = ["Bootstrap", "Interval", "RankChoice", "bootstrap", "choose_rank"]
