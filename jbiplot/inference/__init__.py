"""Judging fits: their variability, and the number of axes."""

from .axes import AxisTest, parallel_analysis, permutation_test
from .constraints import ConstraintTest
from .rank import RankChoice, choose_rank
from .resampling import Bootstrap, RidgeBootstrap, bootstrap

__all__ = [
    "AxisTest",
    "Bootstrap",
    "ConstraintTest",
    "RankChoice",
    "RidgeBootstrap",
    "bootstrap",
    "choose_rank",
    "parallel_analysis",
    "permutation_test",
]
