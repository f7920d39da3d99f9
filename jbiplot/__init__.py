"""High-throughput biplots on JAX."""

from . import datasets
from .inference import (
    AxisTest,
    Bootstrap,
    RankChoice,
    bootstrap,
    choose_rank,
    parallel_analysis,
    permutation_test,
)
from .methods import pca
from .results import Biplot, load
from .tables import ConvergenceError, DataWarning, InputError
from .tables.delimited import read_csv

__version__ = "0.1.0"

__all__ = [
    "AxisTest",
    "Biplot",
    "Bootstrap",
    "ConvergenceError",
    "DataWarning",
    "InputError",
    "RankChoice",
    "bootstrap",
    "choose_rank",
    "datasets",
    "load",
    "parallel_analysis",
    "pca",
    "permutation_test",
    "read_csv",
]
