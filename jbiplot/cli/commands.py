"""Making a command of a function: its help, and the checks that come before any work.

In a command's docstring, a paragraph that begins with "jbiplot " holds its examples. A command
that parses further options itself has a function `passed_on`, which lists them for the help.
"""

import inspect
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from .. import datasets
from ..tables.arguments import choice
from . import grouping
from .common import Engine
from .drawing import Drawing
from .frames import table_names
from .output import Printing
from .paths import check_paths
from .resampling import Resampling
from .source import Input

_SECTIONS = {
    "Bootstrap": Resampling,
    "Figure": Drawing,
    "Results": Printing,
    "Reading the file": Input,
    "Device": Engine,
}


def new_app(**settings: Any) -> typer.Typer:
    plain: dict[str, Any] = {"pretty_exceptions_enable": False, "rich_markup_mode": None}
    return typer.Typer(add_completion=False, **plain, **settings)


def name_of(command: Callable) -> str:
    return command.__name__.replace("_", "-")


def examples_of(command: Callable) -> list[str]:
    """With a first line that fetches the bundled tables that they read."""
    lines = [x for x in (inspect.getdoc(command) or "").splitlines() if x.startswith("jbiplot ")]
    words = (word for line in lines for word in shlex.split(line) if word.endswith(".csv"))
    tables = dict.fromkeys(Path(x).stem for x in words if Path(x).stem in datasets.NAMES)
    return [f"jbiplot example {' '.join(tables)}"] * bool(tables) + lines


def drawing_of(command: Callable) -> type[Drawing] | None:
    return next((x for x in grouping.groups(command) if issubclass(x, Drawing)), None)


def register(app: typer.Typer, command: Callable, words: list[str]) -> None:
    """Options take a while to set up, so a command that is not among the `words` is only listed."""
    name, paragraphs = name_of(command), (inspect.getdoc(command) or "").split("\n\n")
    if name not in words:
        app.command(name, short_help=paragraphs[0])(lambda: None)
        return
    drawing = drawing_of(command)
    tables = table_names(drawing.draws + drawing.beside) if drawing else table_names()

    def check(given: dict[str, Any]) -> None:
        check_paths(given)
        if given.get("part"):
            choice(given["part"].lower(), "--part", tables)

    text = [x for x in paragraphs if not x.startswith("jbiplot ")]
    text += [f"Tables for --csv and --part: {', '.join(tables)}."] * bool(drawing)
    app.command(
        name,
        cls=_with_help_of(command),
        help="\n\n".join(text),
        short_help=text[0],
        context_settings={"ignore_unknown_options": hasattr(command, "passed_on")},
    )(grouping.with_groups(command, check))


def _with_help_of(command: Callable) -> type[TyperCommand]:
    declared_by = {x.name: group for group, x in grouping.leaves(command)}

    def section_of(parameter: Any) -> str:
        group = declared_by.get(parameter.name)
        if parameter.param_type_name == "argument":
            return "Arguments"
        kinds = _SECTIONS.items() if isinstance(group, type) else ()
        return next((title for title, kind in kinds if issubclass(group, kind)), "Options")  # type: ignore[arg-type]

    class Command(TyperCommand):
        def format_options(self, ctx: Any, formatter: Any) -> None:
            with formatter.section("Examples"):
                formatter.write("".join(f"  {line}\n" for line in examples_of(command)))
            sections: dict[str, list] = {x: [] for x in ("Arguments", "Options", *_SECTIONS)}
            for parameter in self.get_params(ctx):
                if record := parameter.get_help_record(ctx):
                    sections[section_of(parameter)].append(record)
            if hasattr(command, "passed_on"):
                sections["Drawing options"] = command.passed_on()
            for title in filter(sections.get, sections):
                with formatter.section(title):
                    formatter.write_dl(sections[title])

    return Command
