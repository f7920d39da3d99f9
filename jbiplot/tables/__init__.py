"""Arrays, frames and files become one checked table with names. Errors are worded here."""

from .convert import as_table
from .errors import ClusterError, ConvergenceError, DataWarning, InputError
from .sources import Source
from .table import ColumnStore, Names, Table

__all__ = [
    "ClusterError",
    "ColumnStore",
    "ConvergenceError",
    "DataWarning",
    "InputError",
    "Names",
    "Source",
    "Table",
    "as_table",
]
