"""Reading a file of any supported format as a frame."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from .delimited import read_csv

if TYPE_CHECKING:
    import pandas as pd


def read_table(
    path: str | os.PathLike, row_names: str | bool | None = None, **options: Any
) -> pd.DataFrame:
    """A file as a pandas frame."""
    return read_csv(path, row_names, **options)
