"""High-throughput biplots on JAX."""

from . import datasets
from .inference import Bootstrap, RankChoice, bootstrap, choose_rank
from .methods import pca
from .results import Biplot, load
from .tables import ConvergenceError, DataWarning, InputError
from .tables.delimited import read_csv

__version__ = "0.1.0"

__all__ = [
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
    "pca",
    "read_csv",
]
