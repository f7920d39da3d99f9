"""jbiplot ridge"""

import json
import re
from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..engine import is_first_process
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import choice
from ..tables.binary import format_of
from ..tables.errors import listing
from .common import Engine, Output, RowWeights
from .resampling import Resampling
from .source import Input, column_names

VIEWS = {
    "ellipses": "plot",
    "trace": "plot_trace",
    "pairs": "pairs",
    "biplot": "biplot",
    "precision": "plot_precision",
}
Numbers = Annotated[str | None, Option(metavar="A,B,...", help="Separated by commas.")]


def ridge(
    *,
    response: Annotated[
        list[str] | None,
        Option("--response", "-y", metavar="COLUMN", help="All others are predictors. Repeatable."),
    ] = None,
    formula: Annotated[str | None, Option(help="Instead, such as 'y ~ a + log(b)'.")] = None,
    penalties: Numbers = None,
    df: Numbers = None,
    scale: Annotated[bool, Option("--scale/--no-scale", help="Scale the predictors.")] = True,
    row_weights: RowWeights = None,
    view: Annotated[str | None, Option(help=f"{', '.join(VIEWS)}.  [default: ellipses]")] = None,
    dims: Annotated[
        str | None, Option(metavar="A,B,...", help="The predictors to draw, or PC5,PC6.")
    ] = None,
    resampling: Resampling,
    to: Output,
    source: Input,
    engine: Engine,
) -> None:
    """The ridge trace of a table's response on its other columns."""
    if bool(response) == bool(formula):
        raise InputError("Name the response with --response COLUMN, or else give a --formula.")
    if formula and "~" not in formula:
        raise InputError(f"--formula needs the form 'y ~ a + b', not {formula!r}.")
    if len(response or []) > 1 and (to.output or resampling.wanted):
        raise InputError("A figure or a bootstrap is of one response. Give --response once.")
    if (view or dims) and not to.output:
        raise InputError("--view and --dims need -o FIGURE.")
    view = view and choice(view.lower(), "--view", VIEWS)
    if dims and view in ("trace", "precision"):
        raise InputError(f"The {view} view shows all predictors, so it takes no --dims.")
    if formula and format_of(source.file):
        raise InputError("--formula needs a text file. Name the --response, and --drop the rest.")
    to.prepare([source.file], [resampling.checkpoint])
    resampling.check()
    path: dict[str, Any] = {
        "penalties": _numbers(penalties, "--penalties"),
        "df": _numbers(df, "--df"),
    }

    table, (by_row, *columns) = source.read(row_weights, *resampling.columns)
    to.preload()
    names = [find_name(column_names(table), name) for name in response or []]
    if names and not isinstance(names[0], str):
        table = replace(table, column_names=tuple(f"x{j}" for j in table.column_names))
        names = [f"x{j}" for j in names]
    X, y = (formula, table) if formula else (table, names if len(names) > 1 else names[0])
    fit = methods.ridge(X, y, scale=scale, row_weights=by_row, **path, **vars(engine))
    boot = resampling.run(fit, columns, **vars(engine))
    if not is_first_process():
        return

    if to.save:
        (boot or fit).save(to.save)
    if to.output:
        _figure(fit, boot, view, dims).save(to.output)
    if to.as_json:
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
