"""Options and steps that every command on a CSV file shares."""

from __future__ import annotations

import importlib
import threading
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from ..tables import InputError
from ..tables.delimited import find_column
from ..tables.errors import warn

File = Annotated[Path, Argument(help="A CSV file with one row for each sample.", metavar="FILE")]
RowNames = Annotated[
    str | None,
    Option(
        metavar="COLUMN",
        help="The column of row names, or 'none'. By default the first, if it is unique text.",
    ),
]
Drop = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")]
Separator = Annotated[str | None, Option(help="The separator, if not the one detected.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, '.' or ','.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether columns have headings.")
]
Encoding = Annotated[str, Option(help="The file's text encoding.")]
Groups = Annotated[str | None, Option(metavar="COLUMN", help="Colour the points by this column.")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FIGURE", help="Write the figure: .png, .pdf, .svg."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, not as a summary.")]
Save = Annotated[
    Path | None, Option(metavar="PATH", help="Write the fit or its bootstrap, for jb.load.")
]
Device = Annotated[str | None, Option(help="cpu, gpu, gpu:1 or tpu.")]
Dtype = Annotated[str | None, Option(help="float64 or float32.")]


def take_out(frame: Any, names: list[str | None]) -> tuple[Any, list[Any]]:
    """The frame without the named columns, and those columns."""
    index = frame.index.name
    whole = frame.reset_index() if index is not None and index not in frame else frame
    found = [None if name is None else find_column(whole, name) for name in names]
    taken = [None if name is None else whole[name].set_axis(frame.index) for name in found]
    rest = frame.drop(columns=[name for name in found if name in frame])
    if rest.shape[1] > 1 and len(rest) > 5:
        first = rest.iloc[:, 0]
        if first.dtype.kind == "i" and (np.diff(first) == 1).all():
            warn(
                f"Column {first.name!r} counts the rows but is analysed as a variable. "
                f"If it only names them, add --row-names {first.name!r}."
            )
    return rest, taken


def preload_figures() -> None:
    """Import matplotlib on another core while this one compiles the kernels."""
    threading.Thread(target=importlib.import_module, args=["jbiplot.plot"]).start()


def check_targets(sources: list[Path | None], targets: list[Path | None]) -> None:
    """Refuse, before any work, outputs that would overwrite the input or each other."""
    seen = {source.resolve() for source in sources if source}
    for target in filter(None, targets):
        if target.resolve() in seen:
            raise InputError(
                f"{target} is already the input or another output. Choose another name."
            )
        seen.add(target.resolve())
