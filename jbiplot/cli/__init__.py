"""The `jbiplot` command: parse, call, print."""

import gc
import sys
import warnings
from typing import Annotated, Any

import typer

from .. import __version__
from ..tables import ConvergenceError, InputError
from .pca import pca
from .ridge import ridge

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(pca)
app.command()(ridge)


@app.callback(invoke_without_command=True)
def options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Biplots of CSV files."""
    if version:
        print(f"jbiplot {__version__}")
        raise typer.Exit


def main(arguments: list[str] | None = None) -> None:
    def show(message: Any, *_: Any, **__: Any) -> None:
        print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            app(arguments, prog_name="jbiplot")
        except (InputError, ConvergenceError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(1)


def run() -> None:
    """`main` for a process of its own, without the half second spent on collecting garbage."""
    gc.set_threshold(500_000)
    try:
        main()
    finally:
        gc.freeze()
