"""Judging fits: their variability, and the number of axes."""

from .axes import AxisTest, parallel_analysis, permutation_test
from .constraints import ConstraintTest
from .lineups import pursuit_test
from .rank import RankChoice, choose_rank
from .resampling import Bootstrap, RidgeBootstrap, bootstrap
from .terms import TermTest, bootstrap_test

__all__ = [
    "AxisTest",
    "Bootstrap",
    "ConstraintTest",
    "RankChoice",
    "RidgeBootstrap",
    "TermTest",
    "bootstrap",
    "bootstrap_test",
    "choose_rank",
    "parallel_analysis",
    "permutation_test",
    "pursuit_test",
]
