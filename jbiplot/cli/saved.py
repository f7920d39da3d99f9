"""jbiplot plot, show and project: what to do with a saved result, where its data need not be."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..results import Biplot
from ..tables import InputError
from ..tables.arguments import probability
from ..tables.groups import Groups, as_groups
from .biplots import BiplotDrawing
from .commands import new_app
from .common import Engine, Job
from .drawing import DRAWINGS, Drawing, drawing_for
from .grouping import with_groups
from .outcome import Outcome
from .output import Figure, Printing
from .paths import check_paths
from .source import Input

Saved = Annotated[
    Path, Argument(metavar="SAVED", help="Written by --save, or by a result's .save() in Python.")
]


def plot(
    *,
    saved: Saved,
    options: Annotated[list[str] | None, Argument(metavar="DRAWING", help="See below.")] = None,
    output: Figure = None,
    plain: Annotated[
        bool, Option("--plain", help="Forget the drawing options that were saved.")
    ] = False,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Colour by another column of --data, or 'none'.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="A table with that column.")] = None,
) -> None:
    """Draw a saved result again, without its data.

    The figure has the groups and the drawing options that the saving command was given. After
    SAVED, add any of that command's drawing options, which its own --help explains.

    jbiplot pca wine.csv --scale --rank 3 --groups cultivar --save wine.fit
    jbiplot plot wine.fit --dims 1 3 --ellipses 0.68 -o wine.pdf
    """
    if str(saved).startswith("-") and not saved.exists():
        raise typer.BadParameter(f"name the saved file before {saved}.", param_hint="SAVED")
    outcome = Outcome.load(saved)
    files = {"saved": saved, "data": data, "output": output}
    remembered = {} if plain else outcome.drawn_with
    try:
        drawing = _parse(drawing_for(outcome.result), options or [], remembered, files)
    except InputError as error:
        advice = " Drawing options were saved too, and --plain leaves those out." * bool(remembered)
        raise InputError(f"{error}{advice}") from error
    if not (output or drawing.files()):
        raise InputError("Name the figure with -o FIGURE. jbiplot show prints a saved result.")
    drawing.draw(replace(outcome, groups=_groups(outcome, groups, data)), output)


def _flags(drawing: type[Drawing]) -> str:
    inherited = getattr(drawing.__base__, "__dataclass_fields__", {})
    own = [f"--{x.name.replace('_', '-')}" for x in fields(drawing) if x.name not in inherited]
    return " ".join(["Those of pca, and"] * (drawing.__base__ is not Drawing) + own)


def _drawing_help() -> list[tuple[str, str]]:
    kinds = sorted(set(DRAWINGS.values()), key=lambda kind: (kind is not BiplotDrawing, kind.title))
    return [(kind.title, _flags(kind)) for kind in kinds if fields(kind)]


plot.passed_on = _drawing_help  # type: ignore[attr-defined]


def _parse(kind: type[Drawing], words: list[str], defaults: Any, files: dict[str, Any]) -> Drawing:
    app = new_app()
    app.command()(with_groups(kind, lambda given: check_paths(given | files)))
    return app(words, "jbiplot plot SAVED", standalone_mode=False, default_map=dict(defaults))


def _groups(outcome: Outcome, name: str | None, data: Path | None) -> Groups | None:
    if data is not None:
        if name is None:
            raise InputError("--data needs --groups COLUMN.")
        if outcome.row_names is None:
            raise InputError("The figure of this result has no groups.")
        labels = Input(data).read(name, text=True, every=False)[1][0]
        return as_groups(labels, outcome.row_names, getattr(outcome.fit, "rows_aside", ()))
    if name is None or (outcome.groups and name.casefold() == outcome.groups.title.casefold()):
        return outcome.groups
    if name.lower() != "none":
        raise InputError(f"The column {name!r} was not saved. Name its table with --data FILE.")
    return None


def show(
    *,
    saved: Saved,
    level: Annotated[
        float | None, Option(metavar="P", help="Of a bootstrap's intervals, if not the saved one.")
    ] = None,
    to: Printing,
) -> None:
    """Print a saved result, or write one of its tables.

    jbiplot pca usarrests.csv --scale --save arrests.fit
    jbiplot show arrests.fit --csv loadings.csv --part columns
    """
    outcome = Outcome.load(saved)
    to.print(outcome if level is None else replace(outcome, level=probability(level, "--level")))


def project(*, saved: Saved, job: Job, drawing: BiplotDrawing, engine: Engine) -> None:
    """Place the rows of FILE in a saved biplot, as supplementary points.

    Columns are matched by name, and further ones are ignored.

    jbiplot pca usarrests.csv --scale --save arrests.fit
    jbiplot project arrests.fit usarrests.csv --csv placed.csv
    """
    outcome = Outcome.load(saved)
    if not isinstance(fit := outcome.fit, Biplot):
        raise InputError(f"{saved} holds a {type(fit).__name__}, but only a biplot takes new rows.")
    table = job.read(text=bool(getattr(fit, "variables", None)), every=False)[0]
    job.write(fit.supplement(rows=table, **vars(engine)), drawing, groups=outcome.groups)


COMMANDS = plot, show, project
