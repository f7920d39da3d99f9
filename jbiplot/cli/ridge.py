"""jbiplot ridge"""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..inference import RidgeBootstrap
from ..results import Ridge
from ..tables import InputError
from ..tables.align import find_name
from .common import Engine, Job, RowWeights, columns, find_columns, one_of
from .drawing import Drawing
from .outcome import Outcome
from .resampling import Resampling

_VIEWS = {
    "ellipses": Ridge.plot,
    "trace": Ridge.plot_trace,
    "pairs": Ridge.pairs,
    "biplot": Ridge.biplot,
    "precision": Ridge.plot_precision,
}
_OF_ALL_PREDICTORS = "trace", "precision"


def _listed(help: str) -> Any:
    return Option(metavar="A,B,...", help=help)


@dataclass(frozen=True)
class RidgeDrawing(Drawing):
    title = "ridge"
    draws = Ridge, RidgeBootstrap

    view: Annotated[str | None, one_of(_VIEWS, "What -o draws:")] = None
    dims: Annotated[str | None, _listed("The predictors to draw, or axes such as PC5,PC6.")] = None

    def __post_init__(self) -> None:
        self._choose("view", _VIEWS)
        if self.dims and self.view in _OF_ALL_PREDICTORS:
            raise InputError(f"The {self.view} view shows all predictors, so it takes no --dims.")

    def figure(self, outcome: Outcome) -> Any:
        fit = outcome.fit
        view = self.view or ("ellipses" if len(fit.column_names) > 1 else "trace")
        draw: Any = _VIEWS[view]
        if view in _OF_ALL_PREDICTORS:
            return draw(fit)
        return draw(fit, boot=outcome.boot, **self._dimensions(fit.column_names))

    def _dimensions(self, predictors: Any) -> dict[str, Any]:
        if not self.dims:
            return {}
        chosen = [name.strip() for name in self.dims.split(",")]
        known = {str(name).upper() for name in predictors}
        axes = [name.upper() for name in chosen]
        if all(re.fullmatch(r"PC\d+", name) and name not in known for name in axes):
            return {"space": "principal", "dims": axes}
        return {"dims": [find_name(predictors, name, "predictor") for name in chosen]}


def ridge(
    *,
    response: Annotated[
        list[str] | None, columns("The response; all others are predictors.", "--response", "-y")
    ] = None,
    formula: Annotated[
        str | None, Option(metavar="TEXT", help="Or the model, such as 'y ~ a + log(b)'.")
    ] = None,
    penalties: Annotated[str | None, _listed("The penalties; by default a whole path.")] = None,
    df: Annotated[str | None, _listed("Or their effective degrees of freedom.")] = None,
    scale: Annotated[bool, Option("--scale/--no-scale", help="Scale the predictors.")] = True,
    row_weights: RowWeights = None,
    resampling: Resampling,
    drawing: RidgeDrawing,
    job: Job,
    engine: Engine,
) -> None:
    """The ridge trace of a table's response on its other columns.

    jbiplot ridge longley.csv -y Employed --penalties 0,0.005,0.02,0.08 -o longley.png
    """
    if bool(response) == bool(formula):
        raise InputError("Name the response with --response COLUMN, or else give a --formula.")
    if formula and "~" not in formula:
        raise InputError(f"--formula needs the form 'y ~ a + b', not {formula!r}.")
    if len(response or []) > 1 and (job.to.output or resampling.wanted):
        raise InputError("A figure or a bootstrap is of one response. Give --response once.")
    if drawing.given() and not (job.to.output or job.to.save):
        raise InputError("--view and --dims need -o FIGURE.")
    resampling.check()
    options: dict[str, Any] = {"penalties": _numbers(penalties, "--penalties")}
    options |= {"df": _numbers(df, "--df"), **vars(engine)}

    read = job.source.variables if formula else job.source.read
    table, (by_row, strata, clusters) = read(row_weights, *resampling.columns)
    job.to.preload()
    X, y = (formula, table) if formula else with_responses(table, response)
    fit = methods.ridge(X, y, scale=scale, row_weights=by_row, **options)
    job.write(resampling.run(fit, strata, clusters, **vars(engine)), drawing)


def with_responses(table: Any, asked: list[str] | None) -> tuple[Any, Any]:
    """The table and the responses' names. Numbers would be taken for the responses themselves."""
    names = find_columns(table, asked) or []
    if not isinstance(names[0], str):
        if hasattr(table, "columns"):
            table = table.add_prefix("x")
        else:
            table = replace(table, column_names=tuple(f"x{j}" for j in table.column_names))
        names = [f"x{j}" for j in names]
    return table, names if len(names) > 1 else names[0]


def _numbers(text: str | None, option: str) -> list[float] | None:
    try:
        return None if text is None else [float(x) for x in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} needs numbers separated by commas, not {text!r}.") from None
