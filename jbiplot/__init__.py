"""High-throughput biplots on JAX."""

from . import datasets
from .engine import join_cluster
from .inference import (
    AxisTest,
    Bootstrap,
    ConstraintTest,
    RankChoice,
    RidgeBootstrap,
    bootstrap,
    choose_rank,
    parallel_analysis,
    permutation_test,
)
from .methods import (
    biadditive,
    ca,
    cca,
    confidence_ellipsoid,
    cva,
    data_ellipsoid,
    factor_analysis,
    log_ratio,
    mca,
    nonlinear_pca,
    pca,
    rda,
    ridge,
)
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
    "ConstraintTest",
    "ConvergenceError",
    "DataEllipsoid",
    "DataWarning",
    "Ellipsoid",
    "InputError",
    "RankChoice",
    "Ridge",
    "RidgeBootstrap",
    "biadditive",
    "bootstrap",
    "ca",
    "cca",
    "choose_rank",
    "confidence_ellipsoid",
    "cva",
    "data_ellipsoid",
    "datasets",
    "factor_analysis",
    "join_cluster",
    "load",
    "log_ratio",
    "mca",
    "nonlinear_pca",
    "open_table",
    "osculation",
    "parallel_analysis",
    "pca",
    "permutation_test",
    "rda",
    "read_csv",
    "ridge",
]
