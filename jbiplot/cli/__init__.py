"""The `jbiplot` command: parse, call, print."""

import gc
import sys
import warnings
from typing import Annotated, Any

import typer

from .. import __version__
from ..engine import is_first_process, join_cluster, stop_cluster
from ..tables import ClusterError, ConvergenceError, InputError
from . import diagnostics, maps
from .family import COMMANDS
from .grouping import with_groups
from .info import info
from .linear import cancor, mlm
from .pca import pca
from .ridge import ridge

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in pca, *COMMANDS, ridge, mlm, cancor, *diagnostics.COMMANDS, *maps.COMMANDS, info:
    app.command()(with_groups(command))


@app.callback(invoke_without_command=True)
def options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Share the job among SLURM's or MPI's processes.")
    ] = False,
    coordinator: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Or name process 0 of a cluster.")
    ] = None,
    processes: Annotated[int | None, typer.Option(min=1, help="How many it has.")] = None,
    process: Annotated[int | None, typer.Option(min=0, help="This one's number, from 0.")] = None,
) -> None:
    """Biplots of tables in files."""
    if version:
        print(f"jbiplot {__version__}")
        raise typer.Exit
    if cluster or (coordinator, processes, process) != (None, None, None):
        join_cluster(coordinator, processes, process)


def main(arguments: list[str] | None = None) -> None:
    def show(message: Any, *_: Any, **__: Any) -> None:
        if is_first_process():
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        try:
            app(arguments, prog_name="jbiplot")
        except (InputError, ConvergenceError, ClusterError, OSError, MemoryError) as error:
            print(f"error: {error}", file=sys.stderr)
            stop_cluster()
            sys.exit(1)


def run() -> None:
    """`main` for a process of its own, without the half second spent on collecting garbage."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(500_000)
    try:
        main()
    finally:
        gc.freeze()
