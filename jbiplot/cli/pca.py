"""jbiplot pca"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import inference, methods
from ..results.scaling import NAMED
from ..tables import InputError
from ..tables.arguments import choice, probability
from ..tables.delimited import read_csv
from . import common, resampling


def pca(
    file: common.File,
    rank: Annotated[
        str | None,
        Option(metavar="N", help="The number of axes, or 'auto' to cross-validate.  [default: 2]"),
    ] = None,
    center: Annotated[str, Option(help="columns, none, grand, rows or both.")] = "columns",
    scale: Annotated[bool, Option("--scale", help="Scale columns to unit variance.")] = False,
    row_weights: Annotated[str | None, Option(metavar="COLUMN", help="Weigh the rows.")] = None,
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
    bootstrap: resampling.Replicates = None,
    seed: resampling.Seed = None,
    scheme: resampling.Scheme = None,
    strata: resampling.Strata = None,
    clusters: resampling.Clusters = None,
    block_length: resampling.BlockLength = None,
    partial: resampling.Partial = False,
    align: resampling.Align = None,
    level: resampling.Level = None,
    clouds: resampling.Clouds = False,
    checkpoint: resampling.Checkpoint = None,
    permutations: resampling.Permutations = None,
    groups: common.Groups = None,
    output: common.Output = None,
    scaling: Annotated[str, Option(help="covariance, form, sqrt or principal.")] = "covariance",
    dims: Annotated[tuple[int, int], Option(min=1, help="The axes to draw, from 1.")] = (1, 2),
    ellipses: Annotated[float | None, Option(metavar="LEVEL", help="Draw data ellipses.")] = None,
    scree: Annotated[Path | None, Option(metavar="FIGURE", help="Write the scree plot.")] = None,
    as_json: common.Json = False,
    save: common.Save = None,
    row_names: common.RowNames = None,
    drop: common.Drop = None,
    separator: common.Separator = None,
    decimal: common.Decimal = None,
    header: common.Header = None,
    encoding: common.Encoding = "utf-8-sig",
    device: common.Device = None,
    dtype: common.Dtype = None,
) -> None:
    """The principal component biplot of a CSV file."""
    center = choice(center.lower(), "--center", ("columns", "none", "grand", "rows", "both"))
    scaling = choice(scaling.lower(), "--scaling", NAMED)
    ellipses = None if ellipses is None else probability(ellipses, "--ellipses")
    if dims[0] == dims[1]:
        raise InputError("--dims needs two different axes.")
    automatic = rank is not None and rank.lower() == "auto"
    if not (rank is None or automatic or rank.isdecimal()):
        raise InputError(f"--rank must be a whole number or 'auto', not {rank!r}.")
    axes = max(dims) if rank is None or automatic else int(rank)
    if max(dims) > max(axes, 2):
        raise InputError(f"--dims asks for axis {max(dims)}, but --rank is {axes}.")
    common.check_targets([file, weights], [output, scree, save, checkpoint])
    study = resampling.Study(bootstrap, permutations, seed, level, clouds)
    design: dict[str, Any] = {"scheme": scheme and scheme.lower(), "align": align and align.lower()}
    design |= {"block_length": block_length, "partial": partial or None, "checkpoint": checkpoint}
    study.check(design | {"strata": strata, "clusters": clusters})

    reading: dict[str, Any] = {"separator": separator, "decimal": decimal, "header": header}
    index = False if row_names and row_names.lower() == "none" else row_names
    frame = read_csv(file, index, encoding=encoding, **reading)
    extra = supplementary or []
    frame, (labels, by_row, design["strata"], design["clusters"], *taken) = common.take_out(
        frame, [groups, row_weights, strata, clusters, *extra, *(drop or [])]
    )
    by_cell = read_csv(weights, index, encoding=encoding, **reading) if weights else None
    model: dict[str, Any] = {"center": False if center == "none" else center, "scale": scale}
    model |= {"weights": by_cell, "row_weights": by_row, "device": device, "dtype": dtype}
    if output or scree:
        common.preload_figures()
    if automatic:
        chosen = inference.choose_rank(frame, **model)
        print(f"{chosen}\n", file=sys.stderr if as_json else sys.stdout)
        axes = max(chosen.rank, axes if output else 1)
    fit = methods.pca(frame, axes, penalty=penalty, robust=robust, **model)
    if extra:
        fit = fit.supplement(
            columns=frame.iloc[:, :0].assign(**{x.name: x.array for x in taken[: len(extra)]}),
            device=device,
        )
    if varimax:
        fit = fit.varimax()

    drawing = {"dims": (dims[0] - 1, dims[1] - 1), "scaling": scaling, "ellipses": ellipses}
    targets = resampling.Targets(output, scree, save, as_json)
    study.report(fit, labels, design, {"device": device, "dtype": dtype}, drawing, targets)
