"""jbiplot ridge"""

import json
import re
from typing import Annotated, Any

from typer import Option

from .. import inference, methods
from ..tables import InputError
from ..tables.arguments import choice
from ..tables.delimited import find_column, read_csv
from ..tables.errors import listing
from . import common, resampling

VIEWS = {
    "ellipses": "plot",
    "trace": "plot_trace",
    "pairs": "pairs",
    "biplot": "biplot",
    "precision": "plot_precision",
}
Numbers = Annotated[str | None, Option(metavar="A,B,...", help="Separated by commas.")]


def ridge(
    file: common.File,
    response: Annotated[
        list[str] | None,
        Option("--response", "-y", metavar="COLUMN", help="All others are predictors. Repeatable."),
    ] = None,
    formula: Annotated[str | None, Option(help="Instead, such as 'y ~ a + log(b)'.")] = None,
    penalties: Numbers = None,
    df: Numbers = None,
    scale: Annotated[bool, Option("--scale/--no-scale", help="Scale the predictors.")] = True,
    row_weights: Annotated[str | None, Option(metavar="COLUMN", help="Weigh the rows.")] = None,
    output: common.Output = None,
    view: Annotated[str | None, Option(help=f"{', '.join(VIEWS)}.  [default: ellipses]")] = None,
    dims: Annotated[
        str | None, Option(metavar="A,B,...", help="The predictors to draw, or PC5,PC6.")
    ] = None,
    bootstrap: resampling.Replicates = None,
    seed: resampling.Seed = None,
    scheme: resampling.Scheme = None,
    strata: resampling.Strata = None,
    clusters: resampling.Clusters = None,
    block_length: resampling.BlockLength = None,
    checkpoint: resampling.Checkpoint = None,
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
    """The ridge trace of a CSV file's response on its other columns."""
    if bool(response) == bool(formula):
        raise InputError("Name the response with --response COLUMN, or else give a --formula.")
    if formula and "~" not in formula:
        raise InputError(f"--formula needs the form 'y ~ a + b', not {formula!r}.")
    if len(response or []) > 1 and (output or bootstrap or scheme):
        raise InputError("A figure or a bootstrap is of one response. Give --response once.")
    if (view or dims) and not output:
        raise InputError("--view and --dims need -o FIGURE.")
    view = view and choice(view.lower(), "--view", VIEWS)
    if dims and view in ("trace", "precision"):
        raise InputError(f"The {view} view shows all predictors, so it takes no --dims.")
    common.check_targets([file], [output, save, checkpoint])
    study = resampling.Study(bootstrap, None, seed, None, False)
    design: dict[str, Any] = {"scheme": scheme and scheme.lower(), "checkpoint": checkpoint}
    design |= {"block_length": block_length, "strata": strata, "clusters": clusters}
    study.check(design)
    path: dict[str, Any] = {
        "penalties": _numbers(penalties, "--penalties"),
        "df": _numbers(df, "--df"),
    }

    index = False if row_names and row_names.lower() == "none" else row_names
    reading: dict[str, Any] = {"separator": separator, "decimal": decimal, "header": header}
    frame = read_csv(file, index, encoding=encoding, **reading)
    frame, (by_row, design["strata"], design["clusters"], *_) = common.take_out(
        frame, [row_weights, strata, clusters, *(drop or [])]
    )
    if output:
        common.preload_figures()
    names = [find_column(frame, name) for name in response or []]
    X, y = (formula, frame) if formula else (frame, names if len(names) > 1 else names[0])
    how: dict[str, Any] = {"device": device, "dtype": dtype}
    fit, boot = methods.ridge(X, y, scale=scale, row_weights=by_row, **path, **how), None
    if study.resamples(design):
        options = {name: value for name, value in design.items() if value is not None}
        boot = inference.bootstrap(fit, bootstrap, seed or 0, **options, **how)

    if save:
        (boot or fit).save(save)
    if output:
        _figure(fit, boot, view, dims).save(output)
    if as_json:
        print(json.dumps(fit.to_dict() | ({"bootstrap": boot.to_dict()} if boot else {})))
    else:
        print(*(x.summary() for x in (fit, boot) if x), sep="\n\n")


def _numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(x) for x in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} needs numbers separated by commas, not {text!r}.") from None


def _figure(fit: Any, boot: Any, view: str | None, dims: str | None) -> Any:
    view = view or ("ellipses" if len(fit.column_names) > 1 else "trace")
    options: dict[str, Any] = {} if view in ("trace", "precision") else {"boot": boot}
    if dims:
        chosen = [name.strip() for name in dims.split(",")]
        known = {str(name).lower(): name for name in fit.column_names}
        if all(
            re.fullmatch(r"pc\d+", name.lower()) and name.lower() not in known for name in chosen
        ):
            options |= {"space": "principal", "dims": [name.upper() for name in chosen]}
        elif lacking := [name for name in chosen if name.lower() not in known]:
            raise InputError(
                f"There is no predictor {lacking[0]!r}, only {listing(fit.column_names, 12)}."
            )
        else:
            options["dims"] = [known[name.lower()] for name in chosen]
    return getattr(fit, VIEWS[view])(**options)
