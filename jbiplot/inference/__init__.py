"""Judging fits: so far, the choice of rank."""

from .rank import RankChoice, choose_rank

__all__ = ["RankChoice", "choose_rank"]
