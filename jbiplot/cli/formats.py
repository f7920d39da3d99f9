"""JSON, CSV and text that other programs read as it was meant."""

from __future__ import annotations

import csv
import json
import math
import os
import re
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
import typer

from .status import Status

if TYPE_CHECKING:
    import pandas as pd

# Spreadsheets skip leading blanks, and in East Asian locales take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def json_text(data: Any) -> str:
    """Strict JSON, with null for a number that is not finite."""
    try:
        return json.dumps(data, allow_nan=False, default=_plain)
    except ValueError:
        return json.dumps(_finite(data), allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _finite(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _finite(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(x) for x in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def csv_bytes(frame: pd.DataFrame, mark: bool) -> bytes:
    """UTF-8, in which no cell is a formula.

    With `mark`, text beyond ASCII gets the byte-order mark without which Excel would garble it.
    """
    headings = [*(name or "name" for name in frame.index.names), *frame.columns]
    cells = frame.set_axis(range(frame.shape[1]), axis=1)
    cells = cells.rename_axis([f"level {i}" for i in range(frame.index.nlevels)]).reset_index()
    for name in cells.select_dtypes(exclude=["number", "bool"]):
        cells[name] = cells[name].astype(object).map(_literal)
    text = cells.to_csv(
        index=False,
        header=[_literal(str(x)) for x in headings],
        quoting=csv.QUOTE_NONNUMERIC,
        lineterminator="\n",
    )
    return text.encode("utf-8-sig" if mark and not text.isascii() else "utf-8", "backslashreplace")


def _literal(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def printable(text: str) -> str:
    """With control characters spelt out, so that a label cannot command the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def emit(content: str | bytes) -> None:
    """Print a text as lines, or bytes as they are. A reader that has left ends the command."""
    try:
        if isinstance(content, str):
            print(content, flush=True)
        else:
            typer.echo(content, nl=False)
    except OSError as error:
        # Python would otherwise fail once more, when it flushes at the exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(int(Status.CLOSED_PIPE)) from None
        raise OSError(f"Cannot print the result: {error.strerror}.") from error
