"""The `jbiplot` command: parse, call, print."""

import gc
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

from .. import __version__
from ..engine import cache, is_first_process, join_cluster, stop_cluster
from . import diagnostics, ellipsoids, family, linear, maps, pca, pursuit, ridge, saved, tools
from .commands import new_app, register
from .formats import printable
from .status import Status, explained

COMMANDS: tuple[Callable, ...] = (
    pca.pca,
    *family.COMMANDS,
    ridge.ridge,
    *linear.COMMANDS,
    *ellipsoids.COMMANDS,
    *diagnostics.COMMANDS,
    *maps.COMMANDS,
    *pursuit.COMMANDS,
    *saved.COMMANDS,
    *tools.COMMANDS,
)
_UNCACHED = {command.__name__ for command in tools.COMMANDS}

_EPILOG = """\b
To begin:
  jbiplot example wine
  jbiplot pca wine.csv --scale --groups cultivar -o wine.png
  jbiplot pca --help

\b
Exit status:
  0 done               3 file system      70 a fault in jbiplot
  1 input refused      4 no convergence  130 interrupted
  2 unknown usage      5 out of memory   141 closed pipe
"""


def options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither use nor keep compiled kernels.")
    ] = False,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Share the job among SLURM's or MPI's processes.")
    ] = False,
    coordinator: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Or name process 0 of a cluster.")
    ] = None,
    processes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many it has.")
    ] = None,
    process: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="This one's number, from 0.")
    ] = None,
) -> None:
    """Biplots of tables in files."""
    if version:
        print(f"jbiplot {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        context.fail("Missing command.")
    if "--help" in context.obj:
        return
    if not no_cache and context.invoked_subcommand not in _UNCACHED:
        _use_cache()
    if cluster or (coordinator, processes, process) != (None, None, None):
        join_cluster(coordinator, processes, process)


def _use_cache() -> None:
    """Trouble with the cache costs only time, so it is passed over unless it is a danger."""
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
    try:
        cache.start()
    except cache.UnsafeFolder as error:
        warnings.warn(f"Compiled kernels are not kept. {error}", stacklevel=1)
    except OSError:
        pass


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    if is_first_process():
        print(printable(f"warning: {message}"), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run a command line, and exit with its `Status`."""
    words = sys.argv[1:] if arguments is None else arguments
    app = new_app(no_args_is_help=True)
    app.callback(invoke_without_command=True, epilog=_EPILOG)(options)
    for command in COMMANDS:
        register(app, command, words)
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="jbiplot", obj=words)
        except Exception as error:
            if os.environ.get("JBIPLOT_TRACEBACK"):
                traceback.print_exc()
            status, message = explained(error)
            print(printable(f"error: {message}"), file=sys.stderr)
            stop_cluster()
            sys.exit(int(status))


def run() -> None:
    """`main` for a process of its own, without the half second spent on collecting garbage."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(500_000)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(int(Status.INTERRUPTED))
    finally:
        gc.freeze()
