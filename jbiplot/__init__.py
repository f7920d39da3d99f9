"""High-throughput biplots on JAX."""

from . import datasets
from .engine import join_cluster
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
from .tables import ClusterError, ConvergenceError, DataWarning, InputError
from .tables.binary import open_table
from .tables.delimited import read_csv

__version__ = "0.2.0"

__all__ = [
    "AxisTest",
    "Biplot",
    "Bootstrap",
    "ClusterError",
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
    "join_cluster",
    "load",
    "open_table",
    "osculation",
    "parallel_analysis",
    "pca",
    "permutation_test",
    "read_csv",
    "ridge",
]
