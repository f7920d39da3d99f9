"""jbiplot pca"""

import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from .. import inference, methods
from ..engine import is_first_process
from ..tables import InputError, Table, as_table
from ..tables.arguments import choice
from .common import Engine, Output, RowWeights
from .report import Report
from .resampling import Resampling
from .source import Input


def pca(
    *,
    rank: Annotated[
        str | None,
        Option(metavar="N", help="The number of axes, or 'auto' to cross-validate.  [default: 2]"),
    ] = None,
    center: Annotated[str, Option(help="columns, none, grand, rows or both.")] = "columns",
    scale: Annotated[bool, Option("--scale", help="Scale columns to unit variance.")] = False,
    row_weights: RowWeights = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="A like file of cell weights.")
    ] = None,
    penalty: Annotated[float | None, Option(help="The pull on missing cells; 0 for none.")] = None,
    robust: Annotated[
        bool, Option("--robust", help="Down-weight outlying cells and rows.")
    ] = False,
    supplementary: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Show a column without fitting it. Repeatable."),
    ] = None,
    varimax: Annotated[bool, Option("--varimax", help="Rotate the axes.")] = False,
    resampling: Resampling,
    report: Report,
    to: Output,
    source: Input,
    engine: Engine,
) -> None:
    """The principal component biplot of a table."""
    center = choice(center.lower(), "--center", ("columns", "none", "grand", "rows", "both"))
    automatic = rank is not None and rank.lower() == "auto"
    if not (rank is None or automatic or rank.isdecimal()):
        raise InputError(f"--rank must be a whole number or 'auto', not {rank!r}.")
    axes = report.check(None if rank is None or automatic else int(rank), resampling)
    to.prepare([source.file, weights], [report.scree, resampling.checkpoint])

    extra = supplementary or []
    table, (by_row, *columns) = source.read(row_weights, report.groups, *resampling.columns, *extra)
    model: dict[str, Any] = {"center": False if center == "none" else center, "scale": scale}
    model |= {"weights": weights and source.like(weights), "row_weights": by_row, **vars(engine)}
    to.preload()
    if automatic:
        chosen = inference.choose_rank(table, **model)
        if is_first_process():
            print(f"{chosen}\n", file=sys.stderr if to.as_json else sys.stdout)
        axes = max(chosen.rank, axes if to.output else 1)
    fit = methods.pca(table, axes, penalty=penalty, robust=robust, **model)
    if extra:
        added = [as_table(x.to_frame() if hasattr(x, "name") else x[:, None]) for x in columns[3:]]
        names = tuple(getattr(x, "name", f"x{y}") for x, y in zip(columns[3:], extra, strict=True))
        cells = np.hstack([np.asarray(x.cells) for x in added])
        fit = fit.supplement(columns=Table(cells, fit.row_names, names), device=engine.device)
    report.write(fit.varimax() if varimax else fit, columns[:3], resampling, engine, to)
