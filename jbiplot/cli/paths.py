"""Checking a command's files first, so that no input is overwritten and no work is wasted."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..engine import is_first_process
from ..tables import InputError
from ..tables.files import check_writable, is_stream, real_path

STANDARD_OUTPUT = Path("-")

_FIGURES = "output", "scree", "trajectories"
_OUTPUTS = *_FIGURES, "save", "csv", "checkpoint"
"""Any other option that is a path counts as an input."""


def check_paths(options: dict[str, Any]) -> None:
    paths = {name: x for name, x in options.items() if isinstance(x, Path)}
    if paths.get("csv") == STANDARD_OUTPUT:
        del paths["csv"]
    inputs = [path for name, path in paths.items() if name not in _OUTPUTS]
    outputs: list[Path] = []
    for name in filter(paths.get, _OUTPUTS):
        path = paths[name]
        if path == STANDARD_OUTPUT:
            raise InputError(f"--{name} needs the name of a file. Only --csv and --json print.")
        if any(_overwrites(path, source) for source in inputs):
            raise InputError(f"{path} is already the input, or part of it. Choose another name.")
        if not is_stream(path) and any(_overwrites(path, other) for other in outputs):
            raise InputError(f"{path} is already another output. Choose another name.")
        if name in _FIGURES:
            _check_format(path)
        if is_first_process():
            check_writable(path)
        outputs.append(path)


def _overwrites(target: Path, other: Path) -> bool:
    """Whether `target` is `other` under any name, or lies in that folder."""
    other = real_path(other)
    for place in _places(target):
        if place == other or (os.path.exists(place) and other.exists() and place.samefile(other)):
            return True
    return False


def _places(target: Path) -> Iterator[Path]:
    yield real_path(target)
    # A link inside a store may lead out of it, so its own folders count as well.
    for folder in real_path(target).parent, real_path(target.parent):
        yield from (folder, *folder.parents)


def _check_format(figure: Path) -> None:
    suffix = figure.suffix[1:].lower()
    if suffix in ("png", "pdf", "svg", "gif"):
        return
    if suffix in ("html", "htm"):
        from ..plot.interactive import require_plotly

        require_plotly()
        return
    import matplotlib
    from matplotlib.backend_bases import FigureCanvasBase

    if suffix not in (known := FigureCanvasBase.get_supported_filetypes()):
        suffixes = ", .".join(sorted({*known, "html"}))
        raise InputError(f"Cannot tell the format of {figure}. End it in .{suffixes}.")
    if suffix == "pgf" and not shutil.which(tex := matplotlib.rcParams["pgf.texsystem"]):
        raise InputError(f"A .pgf figure needs {tex}. Install it, or write a .pdf.")
