"""Arrays, frames and files become one checked table with names. Errors are worded here."""

from .convert import as_table
from .errors import ConvergenceError, DataWarning, InputError
from .table import ColumnStore, Names, Table

__all__ = [
    "ColumnStore",
    "ConvergenceError",
    "DataWarning",
    "InputError",
    "Names",
    "Table",
    "as_table",
]
