"""The options that say where a result goes, which all commands share."""

import importlib
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from typer import Option

from ..engine import is_first_process
from ..tables import ConvergenceError, InputError
from ..tables.files import replacing
from .drawing import Drawing
from .formats import csv_bytes, emit, json_text, printable
from .outcome import Outcome
from .paths import STANDARD_OUTPUT

Figure = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FIGURE",
        help="Write the figure: .png, .pdf, .svg, or .html for an interactive page.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON, not a summary.")]


@dataclass(frozen=True)
class Printing:
    as_json: AsJson = False
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write the main table. '-' prints it instead.")
    ] = None
    part: Annotated[str | None, Option(metavar="TABLE", help="Another table for --csv.")] = None

    def __post_init__(self) -> None:
        if self.part and not self.csv:
            raise InputError("--part needs --csv FILE, or --csv - to print the table.")
        if self.as_json and self.csv == STANDARD_OUTPUT:
            raise InputError("--json and --csv - would both print. Give --csv a file's name.")

    def print(self, outcome: Outcome) -> None:
        if self.csv:
            table = outcome.table(self.part and self.part.lower())
            if self.csv == STANDARD_OUTPUT:
                return emit(csv_bytes(table, mark=False))
            with replacing(self.csv) as file:
                file.write(csv_bytes(table, mark=True))
        emit(json_text(outcome.to_dict()) if self.as_json else printable(outcome.summary()))


@dataclass(frozen=True)
class Output(Printing):
    output: Figure = None
    save: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the result, for jbiplot plot, jbiplot show and jb.load."),
    ] = None

    def preload(self) -> None:
        """Import matplotlib on another core while this one compiles the kernels."""
        if self.output and is_first_process():
            threading.Thread(target=importlib.import_module, args=["jbiplot.plot"]).start()

    def write(self, outcome: Outcome, drawing: Drawing) -> None:
        """The result is saved first, so that a figure's failure does not lose a long job."""
        if not is_first_process():
            return
        if self.save:
            replace(outcome, drawn_with=drawing.given()).save(self.save)
        drawing.draw(outcome, self.output)
        self.print(outcome)
        if not outcome.converged:
            raise ConvergenceError("The fit did not converge. The results are of its last step.")
