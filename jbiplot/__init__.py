"""High-throughput biplots on JAX."""

from . import datasets
from .inference import (
    AxisTest,
    Bootstrap,
    RankChoice,
    RidgeBootstrap,
    bootstrap,
    choose_rank,
    parallel_analysis,
    permutation_test,
)
from .methods import confidence_ellipsoid, data_ellipsoid, pca, ridge
from .results import Biplot, DataEllipsoid, Ellipsoid, Ridge, load, osculation
from .tables import ConvergenceError, DataWarning, InputError
from .tables.delimited import read_csv

__version__ = "0.1.0"

__all__ = [
    "AxisTest",
    "Biplot",
    "Bootstrap",
    "ConvergenceError",
    "DataEllipsoid",
    "DataWarning",
    "Ellipsoid",
    "InputError",
    "RankChoice",
    "Ridge",
    "RidgeBootstrap",
    "bootstrap",
    "choose_rank",
    "confidence_ellipsoid",
    "data_ellipsoid",
    "datasets",
    "load",
    "osculation",
    "parallel_analysis",
    "pca",
    "permutation_test",
    "read_csv",
    "ridge",
]
