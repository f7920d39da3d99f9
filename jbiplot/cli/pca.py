"""jbiplot pca"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from typer import Option

from .. import inference, methods
from ..results import Biplot
from ..tables import InputError, Table, as_table
from ..tables.arguments import choice
from .biplots import Study
from .common import RowWeights, Scale, Supplementary, Varimax, one_of

_CENTERS = "columns", "none", "grand", "rows", "both"


def pca(
    *,
    rank: Annotated[
        str | None,
        Option(metavar="N", help="The number of axes, by default 2; 'auto' cross-validates it."),
    ] = None,
    center: Annotated[str, one_of(_CENTERS)] = "columns",
    scale: Scale = False,
    row_weights: RowWeights = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="A like file of cell weights.")
    ] = None,
    penalty: Annotated[
        float | None, Option(metavar="X", help="The pull on missing cells; 0 for none.")
    ] = None,
    robust: Annotated[bool, Option("--robust", help="Weigh outlying cells and rows down.")] = False,
    supplementary: Supplementary = None,
    varimax: Varimax = False,
    study: Study,
) -> None:
    """The principal component biplot of a table.

    jbiplot pca wine.csv --scale --groups cultivar --ellipses 0.68 -o wine.png
    jbiplot pca usarrests.csv --scale --bootstrap 1000 --csv intervals.csv
    """
    center = choice(center.lower(), "--center", _CENTERS)
    is_chosen = rank is not None and rank.lower() == "auto"
    if not (rank is None or is_chosen or rank.isdecimal()):
        raise InputError(f"--rank must be a whole number or 'auto', not {rank!r}.")
    options = study.options(None if rank is None or is_chosen else int(rank))
    axes = options.pop("rank")

    table, labels, (by_row, *added) = study.read(row_weights, *supplementary or [])
    options |= {"center": False if center == "none" else center, "scale": scale}
    options |= {"weights": weights and study.job.source.like(weights), "row_weights": by_row}
    further = {"rank_choice": inference.choose_rank(table, **options)} if is_chosen else {}
    if is_chosen:
        axes = max(further["rank_choice"].rank, axes if study.job.to.output else 1)
    fit = methods.pca(table, axes, penalty=penalty, robust=robust, **options)
    if supplementary:
        extra = _joined(added, supplementary, fit)
        fit = fit.supplement(columns=extra, device=study.engine.device)
    study.finish(fit.varimax() if varimax else fit, labels, **further)


def _joined(columns: list[Any], asked_as: list[str], fit: Biplot) -> Table:
    """The columns are pandas series, or from an array plain vectors."""
    tables = [as_table(x.to_frame() if hasattr(x, "name") else x[:, None]) for x in columns]
    names = [getattr(x, "name", f"x{j}") for x, j in zip(columns, asked_as, strict=True)]
    return Table(np.hstack([np.asarray(x.cells) for x in tables]), fit.row_names, tuple(names))
